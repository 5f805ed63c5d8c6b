// The upload as the page knows it. The list is the server's, and is asked for again every few
// seconds. All that the page itself knows is which files it is sending, or has failed to send.

/** @import { Entry, Held, Link, Terms } from "./link.js" */
import { Refusal } from "./link.js";

export const MAKE_ROOM = "Remove a file, or ask for a second link for this one.";
const CHANGED = "The file was changed or moved after you chose it. Choose it again.";
const POLL_EVERY = 2000;
/** How many failed looks at the list are made at the full pace. */
const PATIENT_AFTER = 30;
/** How long a transfer may go without any sign that the server is there. */
const SILENCE_LIMIT = 20_000;

/** A file that was chosen on this page, until the server lists it. */
export class Transfer {
  /** @type {"waiting" | "sending" | "sent" | "failed"} */
  stage = "waiting";
  /** Names this try in the server's list. */
  key = crypto.getRandomValues(new Uint32Array(3)).join("-");
  request = new XMLHttpRequest();
  fraction = 0;
  lastSign = 0;
  failure = "";
  mayPass = false;

  /**
   * @param {File} file
   * @param {string} name
   */
  constructor(file, name) {
    this.file = file;
    this.name = name;
    this.size = file.size;
    // A slice is of the file as it is now, and cannot be read once that has changed.
    this.firstByte = file.slice(0, 1);
  }

  /** Whether leaving the page would lose it. */
  get isUnsent() {
    return this.stage === "waiting" || (this.stage === "sending" && this.fraction < 1);
  }

  /** Whether the server has taken some of it just now. */
  get isMoving() {
    return this.stage === "sending" && Date.now() - this.lastSign < POLL_EVERY;
  }

  /**
   * @param {string} failure
   * @param {boolean} mayPass
   */
  fail(failure, mayPass = false) {
    this.stage = "failed";
    this.failure = failure;
    this.mayPass = mayPass;
  }

  /** @param {Refusal} refusal */
  async refuse({ status, message, mayPass }) {
    if (status === 404) {
      this.fail("The link ran out of time. Ask for a new one for this file.");
    } else if (status === 0 && !(await this.isAsChosen())) {
      this.fail(CHANGED);
    } else {
      this.fail(message, mayPass);
    }
  }

  /** A browser reports a file that has changed on disk as a lost connection, or not at all. */
  async isAsChosen() {
    try {
      await this.firstByte.arrayBuffer();
      return true;
    } catch {
      return false;
    }
  }
}

/** The upload, as the server last told it, and this page's part in it. */
export class Upload {
  /** @type {Terms | undefined} */
  terms;
  /** @type {"complete" | "used" | "expired" | "invalid" | "partial" | undefined} It is final. */
  ending;
  /** @type {Transfer[]} */
  transfers = [];
  /** @type {Set<string>} The files that this page is removing. */
  removing = new Set();
  /** How many looks at the list have failed since the last that worked. */
  misses = 0;
  /** Whether the last of those got no answer at all. */
  isCutOff = false;
  isConfirming = false;
  problem = "";
  deadline = 0;

  /**
   * @param {Link} link
   * @param {(upload: Upload) => void} show
   */
  constructor(link, show) {
    this.link = link;
    this.show = () => show(this);
    if (!link.isWhole) this.ending = "partial";
  }

  /** Whether files are on their way, from here or from anywhere else. */
  get isBusy() {
    const isOwnBusy = this.transfers.some(({ stage }) => stage !== "failed");
    return isOwnBusy || this.removing.size > 0 || Boolean(this.terms?.arriving.length);
  }

  /** Follows the server until the upload has ended. */
  async watch() {
    this.show();
    while (!this.ending) {
      if (!document.hidden || !this.terms || this.isBusy) await this.refresh();
      // A frame in an old chat may never get through.
      const pause = this.misses > PATIENT_AFTER ? 15 * POLL_EVERY : POLL_EVERY;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  async refresh() {
    if (this.ending) return;
    const answered = this.transfers.filter(({ stage }) => stage === "sent");
    const answer = await this.link.ask("GET", "terms");
    if (!(answer instanceof Refusal)) this.#learn(/** @type {Terms} */ (answer), answered);
    else if (answer.status === 404) this.ending ??= "invalid";
    else [this.misses, this.isCutOff] = [this.misses + 1, answer.status === 0];

    for (const { stage, lastSign, request } of this.transfers) {
      const isSilent = Date.now() - lastSign > SILENCE_LIMIT;
      if (stage === "sending" && (isSilent || this.ending)) request.abort();
    }
    this.show();
  }

  /** @param {Iterable<File>} files */
  add(files) {
    if (this.ending || !this.terms || this.isConfirming) return;
    const takesOne = this.terms.maxFiles === 1;
    const held = this.terms.files.map(({ filename }) => filename);
    /** @type {string[]} */
    const added = [];
    for (const file of files) {
      // A browser calls every pasted picture and every new photo "image", so none is a correction.
      const isUnnamed = !takesOne && /^image\.\w+$/i.test(file.name);
      const taken = isUnnamed ? [...held, ...this.transfers.map(({ name }) => name)] : added;
      const transfer = new Transfer(file, unusedName(file.name, taken));
      const outdated = this.transfers.filter(({ name }) => takesOne || name === transfer.name);
      if (takesOne && added.length > 0) transfer.fail("This link takes only 1 file.");
      else outdated.forEach((earlier) => this.cancel(earlier));
      this.transfers.push(transfer);
      added.push(transfer.name);
    }
    this.#sendNext();
  }

  /** @param {Transfer} failed */
  retry(failed) {
    const again = new Transfer(failed.file, failed.name);
    this.transfers = this.transfers.map((transfer) => (transfer === failed ? again : transfer));
    this.#sendNext();
  }

  /** @param {Transfer} transfer */
  cancel(transfer) {
    this.transfers = this.transfers.filter((other) => other !== transfer);
    const { key, name, request } = transfer;
    const hasBegun = request.readyState !== XMLHttpRequest.UNSENT || transfer.fraction > 0;
    request.abort();
    if (hasBegun) this.remove(key, name, { transfer: key });
    this.show();
  }

  /**
   * @param {string} id
   * @param {string} name
   * @param {Record<string, string>} query
   */
  async remove(id, name, query) {
    this.removing.add(id);
    this.#act();
    const answer = await this.link.ask("DELETE", name, { query });
    await this.refresh();
    this.removing.delete(id);
    const isStillThere = this.terms?.files.some((file) => idOf(file) === id);
    if (answer instanceof Refusal && isStillThere) {
      this.problem = `${name} may still be there. ${answer.message}`;
    }
    this.show();
  }

  /** The server refuses, unless its list is the one that is shown here. */
  async confirm() {
    this.isConfirming = true;
    this.#act();
    const answer = await this.link.ask("POST", "done", { list: this.terms?.list });
    if (answer instanceof Refusal) {
      await this.refresh();
      this.problem = answer.message;
    } else {
      this.ending = "complete";
      if (this.terms) this.terms.files = /** @type {Terms} */ (answer).files;
    }
    this.isConfirming = false;
    this.show();
  }

  /**
   * @param {Terms} terms
   * @param {Transfer[]} answered Those that had been stored before these terms were asked for.
   */
  #learn(terms, answered) {
    this.misses = 0;
    // Answers can overtake each other.
    if (this.ending || (this.terms && terms.version < this.terms.version)) return;
    this.terms = terms;
    this.deadline = Date.now() + terms.secondsLeft * 1000;
    for (const transfer of this.transfers) {
      if (terms.arriving.some(isOf(transfer))) transfer.lastSign = Date.now();
    }
    for (const transfer of this.transfers.filter((one) => terms.files.some(isOf(one)))) {
      // Its answer may never come.
      transfer.request.abort();
      answered.push(transfer);
    }
    this.transfers = this.transfers.filter((transfer) => !answered.includes(transfer));
    if (terms.used) this.ending = "used";
    else if (terms.status === "complete" || terms.status === "expired") this.ending = terms.status;
  }

  #act() {
    this.problem = "";
    this.show();
  }

  /** Files go one after another, so that each is judged against a list that holds the last. */
  async #sendNext() {
    this.#act();
    const next = this.transfers.find(({ stage }) => stage === "waiting");
    if (!next || this.ending || this.transfers.some(({ stage }) => stage === "sending")) return;
    next.stage = "sending";
    next.lastSign = Date.now();
    const obstacle = this.#obstacle(next) ?? ((await next.isAsChosen()) ? undefined : CHANGED);
    if (obstacle) next.fail(obstacle);
    else if (this.transfers.includes(next)) await this.#send(next);
    this.#sendNext();
  }

  /** @param {Transfer} transfer */
  async #send(transfer) {
    const { file, name, key, request } = transfer;
    request.upload.onprogress = ({ loaded, total }) => {
      transfer.fraction = loaded / total;
      transfer.lastSign = Date.now();
      this.show();
    };
    const [displaced] = this.#displacedBy(transfer);
    const query = { more: "1", transfer: key, ...(displaced && { replaces: displaced.filename }) };
    this.show();
    const answer = await this.link.ask("PUT", name, { query, file, request });
    if (answer instanceof Refusal) await transfer.refuse(answer);
    else transfer.stage = "sent";
    this.show();
    await this.refresh();
  }

  /**
   * What the server would refuse anyway, said before any byte is sent.
   * @param {Transfer} transfer
   */
  #obstacle(transfer) {
    if (!this.terms) return undefined;
    const { maxFiles, maxBytes, files } = this.terms;
    const { size } = transfer;
    const displaced = this.#displacedBy(transfer);
    const kept = files.filter((file) => !displaced.includes(file));
    const left = kept.reduce((bytes, file) => bytes - file.size, maxBytes);
    if (size === 0) return "It is empty, or a folder.";
    if (size > maxBytes) return `It is larger than the limit of ${humanSize(maxBytes)}.`;
    if (size > left) return `It does not fit beside the other files. ${MAKE_ROOM}`;
    if (kept.length >= maxFiles) return `This link takes only ${countFiles(maxFiles)}. ${MAKE_ROOM}`;
    return undefined;
  }

  /** @param {Transfer} transfer */
  #displacedBy({ name }) {
    const { files = [], maxFiles } = this.terms ?? {};
    return files.filter(({ filename }) => maxFiles === 1 || filename === name);
  }
}

/** @param {Held} file */
export function idOf({ filename, sha256 }) {
  return `${sha256} ${filename}`;
}

/** @param {Transfer} own */
export function isOf(own) {
  return (/** @type {Entry} */ { transfer }) => transfer === own.key;
}

/**
 * `image.png`, or else `image (2).png`.
 * @param {string} name
 * @param {string[]} taken
 */
function unusedName(name, taken) {
  let unused = name;
  for (let number = 2; taken.includes(unused); number += 1) {
    unused = name.replace(/(\.[^.]*)?$/, (extension) => ` (${number})${extension}`);
  }
  return unused;
}

/** @param {number} bytes */
export function humanSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 999.5 * 1024 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** @param {number} count */
export function countFiles(count) {
  return count === 1 ? "1 file" : `${count} files`;
}
