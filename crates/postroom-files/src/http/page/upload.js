// Sends files one after another. Each answer brings the ticket for the next, and Done spends the
// last. Names and the server's words only ever reach the page as text.

/**
 * @typedef {{filename: string, size: number}} Arrived
 * @typedef {{files: Arrived[], secondsLeft: number, maxBytes: number, maxFiles: number,
 *   accept: string[]}} Terms
 * @typedef {{ticket: string, expires: number, complete?: boolean}} Progress
 */

const ASK_AGAIN = "Go back to your conversation and ask for a new upload link.";
const RETRY_PAUSES = [100, 400, 1000];

/** The title, the text and the tone of each way in which the page can end. */
const ENDINGS = {
  complete: [
    "Upload complete",
    "Go back to your conversation and say that the upload is done. You can close this page.",
    "good",
  ],
  expired: ["This link has expired", `Nothing from this page will be used. ${ASK_AGAIN}`, "bad"],
  invalid: ["This link no longer works", `It has been used, or has expired. ${ASK_AGAIN}`, "bad"],
  partial: [
    "This link is incomplete",
    "The part after the # is missing. Copy the whole link from your conversation.",
    "bad",
  ],
  unreachable: [
    "No connection",
    "The server cannot be reached. Reload this page, or ask for a new link in your conversation.",
    "bad",
  ],
};

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`The page has no ${selector}`);
}

/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);
const picker = find("#picker", HTMLInputElement);
const doneButton = find("#done", HTMLButtonElement);

/** An answer other than success. A status of 0 means that none came. */
class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} [reason]
   */
  constructor(status, reason = "the connection was lost") {
    super(`${reason.charAt(0).toUpperCase()}${reason.slice(1).replace(/\.$/, "")}.`);
    this.status = status;
  }
}

/** The chain of tickets. It is stored, so that a reload or the same link opened again goes on. */
class Link {
  #key = `upload ${address.pathname}${address.hash}`;
  /** @type {Progress} */
  #progress = { ticket: address.hash.slice(1), expires: Infinity };

  get progress() {
    withStorage((storage) => {
      this.#progress = JSON.parse(storage.getItem(this.#key) ?? "null") ?? this.#progress;
    });
    return this.#progress;
  }

  /** @param {Partial<Progress>} change */
  update(change) {
    this.#progress = { ...this.progress, ...change };
    withStorage((storage) => {
      for (const [key, value] of Object.entries(storage)) {
        const isOld = key.startsWith("upload /") && JSON.parse(value).expires < Date.now();
        if (isOld) storage.removeItem(key);
      }
      storage.setItem(this.#key, JSON.stringify(this.#progress));
    });
  }

  /**
   * A request that spends the ticket. After a cancelled file or a reload, the server may hold the
   * ticket for a moment longer, and refuses it as it would a dead one. Only its terms tell which.
   * @param {Parameters<Link["request"]>} details
   */
  async spend(...details) {
    for (const pause of RETRY_PAUSES) {
      try {
        return await this.request(...details);
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 404)) throw error;
        await this.request("GET", "terms");
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
    throw new Refusal(503, "the link is busy with another file");
  }

  /**
   * Only XMLHttpRequest reports an upload's progress in every browser.
   * @param {string} method
   * @param {string} path
   * @param {File} [body]
   * @returns {Promise<any>}
   */
  request(method, path, body, request = new XMLHttpRequest()) {
    return new Promise((resolve, reject) => {
      request.open(method, `${address.origin}${address.pathname}/${path}`);
      request.setRequestHeader("X-Upload-Ticket", encodeURIComponent(this.progress.ticket));
      request.responseType = "json";
      request.onloadend = () => {
        const { status, response } = request;
        if (status === 200) resolve(response);
        else if (status === 0) reject(new Refusal(0));
        else reject(new Refusal(status, response?.error ?? `the server answered ${status}`));
      };
      request.send(body);
    });
  }
}

/** One file's line in the list. */
class Row {
  /**
   * @param {string} name
   * @param {number} size
   */
  constructor(name, size) {
    const template = find("#row", HTMLTemplateElement).content;
    this.element = find("li", HTMLElement, document.importNode(template, true));
    this.name = name;
    this.size = size;
    this.tone = "";
    this.#part(".name").textContent = name;
    this.#part(".size").textContent = humanSize(size);
    part("files").append(this.element);
  }

  /**
   * @param {string} detail
   * @param {{tone?: string, fraction?: number, action?: [string, () => void]}} look
   */
  show(detail, { tone = "", fraction, action } = {}) {
    this.#part(".badge").dataset.tone = this.tone = tone;
    write(this.#part(".detail"), detail);
    const bar = find("progress", HTMLProgressElement, this.element);
    bar.hidden = fraction === undefined;
    bar.value = fraction ?? 0;
    const button = this.#part("button");
    button.hidden = !action;
    write(button, action?.[0] ?? "");
    button.onclick = action?.[1] ?? null;
  }

  showArrived() {
    this.show("Uploaded", { tone: "good" });
  }

  /** @param {string} selector */
  #part(selector) {
    return find(selector, HTMLElement, this.element);
  }
}

/** An open upload. */
class Upload {
  /** @type {Row[]} */
  #rows = [];
  #queue = Promise.resolve();
  #pending = 0;
  #ended = false;

  /** @param {Terms} terms */
  constructor(terms) {
    this.terms = terms;
    link.update({ expires: Date.now() + terms.secondsLeft * 1000 });
    for (const { filename, size } of terms.files) this.#addRow(filename, size).showArrived();

    const several = terms.maxFiles > 1;
    part("title").textContent = several ? "Upload files" : "Upload a file";
    part("lead").textContent = "Your assistant can use what you add here.";
    part("limits").textContent = [
      terms.accept.map(typeName).join(", "),
      several ? `${terms.maxFiles} files at most` : "",
      `up to ${humanSize(terms.maxBytes)}${several ? " in all" : ""}`,
    ]
      .filter(Boolean)
      .join(" · ");
    picker.multiple = several;
    picker.accept = terms.accept.join(",");
    part("drop").hidden = false;
    doneButton.onclick = () => this.#enqueue(() => this.#finish());
    addEventListener("beforeunload", (event) => {
      if (this.#pending > 0) event.preventDefault();
    });
    setInterval(() => this.#refresh(), 1000);
    this.#refresh();
  }

  /** @param {Iterable<File>} files */
  add(files) {
    if (this.#ended) return;
    for (const file of files) {
      // A failure is history once another file takes its place.
      const isReplaced = (/** @type {Row} */ row) => this.terms.maxFiles === 1 || row.name === file.name;
      for (const row of this.#failed.filter(isReplaced)) row.element.remove();
      this.#enqueueFile(file, this.#addRow(file.name, file.size));
    }
  }

  /**
   * @param {string} name
   * @param {number} size
   */
  #addRow(name, size) {
    const row = new Row(name, size);
    this.#rows.push(row);
    return row;
  }

  /**
   * @param {File} file
   * @param {Row} row
   */
  #enqueueFile(file, row) {
    const request = new XMLHttpRequest();
    const cancel = () => {
      row.element.remove();
      request.abort();
      // It may be between two tries.
      request.upload.onloadstart = () => request.abort();
      picker.focus();
    };
    row.show("Waiting", { action: ["Cancel", cancel] });
    request.upload.onprogress = ({ loaded, total }) => {
      if (loaded < total) row.show("Uploading…", { fraction: loaded / total, action: ["Cancel", cancel] });
      else row.show("Storing…", { fraction: 1 });
    };
    this.#enqueue(async () => {
      if (row.element.isConnected) await this.#send(file, row, request);
    });
  }

  /** @param {() => Promise<void>} step */
  #enqueue(step) {
    this.#pending += 1;
    part("problem").hidden = true;
    this.#refresh();
    this.#queue = this.#queue.then(async () => {
      if (!this.#ended) await step();
      this.#pending -= 1;
      this.#refresh();
    });
  }

  /**
   * @param {File} file
   * @param {Row} row
   * @param {XMLHttpRequest} request
   */
  async #send(file, row, request) {
    const obstacle = this.#obstacle(file);
    if (obstacle) return row.show(`Refused. ${obstacle}`, { tone: "bad" });
    // The last file that fits needs no Done, unless others are still in line.
    const isLast = this.#arrived.length + 1 === this.terms.maxFiles && this.#pending === 1;
    const path = encodeURIComponent(file.name) + (isLast ? "" : "?more=1");
    try {
      const { nextTicket } = await link.spend("PUT", path, file, request);
      row.showArrived();
      if (isLast) this.#end("complete");
      else link.update({ ticket: nextTicket });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 404) return this.#end("invalid");
      const mayPass = error.status === 0 || error.status === 408 || error.status >= 500;
      /** @type {[string, () => void]} */
      const retry = ["Try again", () => this.#enqueueFile(file, row)];
      const verdict = mayPass ? "Not uploaded" : "Refused";
      row.show(`${verdict}. ${error.message}`, { tone: "bad", action: mayPass ? retry : undefined });
    }
  }

  /**
   * What the server would refuse anyway, said before any byte is sent.
   * @param {File} file
   */
  #obstacle(file) {
    const { maxFiles, maxBytes } = this.terms;
    const left = this.#arrived.reduce((bytes, row) => bytes - row.size, maxBytes);
    if (this.#arrived.length >= maxFiles) return `This link takes only ${countFiles(maxFiles)}.`;
    if (file.size === 0) return "It is empty, or a folder.";
    if (file.size > maxBytes) return `It is larger than the limit of ${humanSize(maxBytes)}.`;
    if (file.size > left) return `Only ${humanSize(left)} of the limit is left.`;
    return undefined;
  }

  async #finish() {
    try {
      await link.spend("POST", "done");
      this.#end("complete");
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 404) return this.#end("invalid");
      part("problem").textContent = `${error.message} Press Done again in a moment.`;
      part("problem").hidden = false;
    }
  }

  /** @param {keyof ENDINGS} ending */
  #end(ending) {
    this.#ended = true;
    if (ending === "complete") link.update({ ticket: "", complete: true });
    else for (const row of this.#rows) row.element.remove();
    end(ending === "invalid" && link.progress.expires <= Date.now() ? "expired" : ending);
    const failed = this.#failed.length;
    if (failed) part("lead").prepend(`${countFiles(failed)} ${failed > 1 ? "were" : "was"} not uploaded. `);
  }

  get #arrived() {
    return this.#rows.filter((row) => row.tone === "good");
  }

  get #failed() {
    return this.#rows.filter((row) => row.tone === "bad" && row.element.isConnected);
  }

  #refresh() {
    if (this.#ended) return;
    const minutes = Math.ceil((link.progress.expires - Date.now()) / 60_000);
    const isBusy = this.#pending > 0;
    if (minutes <= 0 && !isBusy) return this.#end("expired");

    const count = this.#arrived.length;
    const left = minutes > 1 ? `${minutes} minutes` : "less than a minute";
    const failed = this.#failed.length ? `, ${this.#failed.length} not` : "";
    const next = isBusy
      ? "Keep this page open while files upload."
      : `${countFiles(count)} uploaded${failed}. Press Done when you have added everything.`;
    write(part("next"), next);
    part("expiry").textContent = `This link expires in ${left}.`;
    part("choose").textContent = count ? "Add more files" : `Choose ${picker.multiple ? "files" : "a file"}`;
    part("drop").hidden = count >= this.terms.maxFiles;
    part("actions").hidden = count === 0 && !isBusy;
    doneButton.disabled = isBusy;
  }
}

/** @param {keyof ENDINGS} ending */
function end(ending) {
  const [title, text, tone] = ENDINGS[ending];
  document.title = part("title").textContent = title;
  part("lead").textContent = text;
  part("badge").dataset.tone = tone;
  part("badge").hidden = false;
  find("main", HTMLElement).dataset.state = ending === "complete" ? "done" : "closed";
  for (const id of ["drop", "actions", "problem", "expiry"]) part(id).hidden = true;
  for (const button of document.querySelectorAll("button")) button.hidden = true;
  part("title").focus();
}

/**
 * Leaves unchanged text alone, or a screen reader would say it again.
 * @param {HTMLElement} element
 * @param {string} text
 */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Where a browser forbids storage, the upload works until the page is left.
 * @param {(storage: Storage) => void} use
 */
function withStorage(use) {
  try {
    use(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** @param {number} bytes */
function humanSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 999.5 * 1024 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** @param {number} count */
function countFiles(count) {
  return count === 1 ? "1 file" : `${count} files`;
}

/**
 * `application/pdf` is "PDF", and `image/*` is "any image".
 * @param {string} type
 */
function typeName(type) {
  const [kind, format = "*"] = type.split("/");
  if (format === "*") return `any ${kind}`;
  return format.length <= 4 ? format.toUpperCase() : type;
}

async function start() {
  if (!address.hash.slice(1)) return end("partial");
  if (link.progress.complete) return end("complete");
  try {
    const upload = new Upload(await link.request("GET", "terms"));
    picker.onchange = () => {
      upload.add(picker.files ?? []);
      picker.value = "";
    };
    addEventListener("paste", (event) => upload.add(event.clipboardData?.files ?? []));
    addEventListener("drop", (event) => upload.add(event.dataTransfer?.files ?? []));
  } catch (error) {
    end(error instanceof Refusal && error.status !== 404 ? "unreachable" : "invalid");
  }
}

// The whole window takes a drop. Otherwise a near miss would replace the page with the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
  });
}
addEventListener("hashchange", () => location.reload());

/** @type {URL} Inside a chat, frame.js gets it from the host. */
const address = await (Reflect.get(globalThis, "uploadAddress") ?? new URL(location.href));
const link = new Link();
start();
