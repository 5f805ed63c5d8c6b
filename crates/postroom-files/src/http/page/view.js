// Draws the upload. Names and the server's words only ever reach the page as text.

/** @import { Terms } from "./link.js" */
/** @import { Transfer, Upload } from "./upload.js" */
import { MAKE_ROOM, countFiles, humanSize, idOf, isOf } from "./upload.js";

/**
 * @typedef {{name: string, size: number | null, detail: string, tone?: string, fraction?: number,
 *   actions: Record<string, () => void>}} Line
 */

export const picker = find("#picker", HTMLInputElement);
export const doneButton = find("#done", HTMLButtonElement);
const main = find("main", HTMLElement);
const isFramed = parent !== window;

const ASK_AGAIN = `${isFramed ? "Ask" : "Go back to your conversation and ask"} for a new upload link.`;

/** The title, the text and the tone of each state in which the page takes no files. */
const NOTICES = {
  complete: [
    "Upload complete",
    isFramed
      ? "Tell your assistant that the upload is done."
      : "Go back to your conversation and say that the upload is done. You can close this page.",
    "good",
  ],
  used: [
    "This upload has been used",
    "Your assistant has already used it. To add more, ask for a new upload link.",
    "good",
  ],
  expired: ["This link has expired", `Nothing from this page will be used. ${ASK_AGAIN}`, "bad"],
  invalid: [
    "This link does not work",
    `It is old, was withdrawn, or was not copied exactly. ${ASK_AGAIN}`,
    "bad",
  ],
  partial: [
    "This link is incomplete",
    "Its end is missing. Copy the whole link from your conversation.",
    "bad",
  ],
  ended: [
    "This link has stopped working",
    `The app that made it has closed or stopped answering. ${ASK_AGAIN}`,
    "bad",
  ],
  unreachable: ["No connection", "Check your network. This page keeps trying.", "bad"],
  down: ["The service is not working just now", "This page keeps trying.", "bad"],
  blocked: ["Files cannot be added here", "Open the upload page in your browser instead.", ""],
};

/** Keeps each row's element, so that focus and a screen reader keep their place. */
export class View {
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();

  /** @param {Upload} upload */
  show(upload) {
    const notice = noticeFor(upload);
    const isOpen = !notice && upload.terms !== undefined;
    const lines = isOpen ? openLines(upload) : closedLines(upload);
    this.#showRows(lines);
    for (const id of ["drop", "actions", "problem", "expiry"]) if (!isOpen) part(id).hidden = true;
    part("badge").hidden = !notice;
    const failed = [...lines.values()].filter(({ tone }) => tone === "bad").length;
    if (notice) this.#showNotice(notice, failed);
    else if (upload.terms) this.#showOpen(upload, upload.terms, failed);
  }

  /**
   * @param {keyof NOTICES} notice
   * @param {number} failed
   */
  #showNotice(notice, failed) {
    const [title, text, tone] = NOTICES[notice];
    const isNew = part("title").textContent !== title;
    const shortfall = failed ? `${countFiles(failed)} ${failed > 1 ? "were" : "was"} not uploaded. ` : "";
    write(part("title"), (document.title = title));
    write(part("lead"), shortfall + text);
    part("badge").dataset.tone = tone;
    const isPassing = ["unreachable", "down", "blocked"].includes(notice);
    main.dataset.state = tone === "good" ? "done" : isPassing ? "unreachable" : "closed";
    // A frame that took the focus would take it from someone who is typing in the chat.
    if (isNew && (!isFramed || document.hasFocus())) part("title").focus();
  }

  /**
   * @param {Upload} upload
   * @param {Terms} terms
   * @param {number} failed
   */
  #showOpen(upload, terms, failed) {
    const { maxFiles, maxBytes, kinds, purpose } = terms;
    const several = maxFiles > 1;
    const count = terms.files.length;
    const trouble = connectionTrouble(upload);
    main.dataset.state = trouble ? "unreachable" : "open";
    write(part("title"), (document.title = several ? "Upload files" : "Upload a file"));
    const promise = "Nothing is used until you press Done.";
    write(part("lead"), purpose ? `For ${purpose}. ${promise}` : promise);

    picker.multiple = several;
    picker.accept = terms.accept.join(",");
    if (count === 0) write(part("choose"), several ? "Choose files" : "Choose a file");
    else write(part("choose"), several ? "Add more files" : "Choose another file");
    const cap = several ? `${maxFiles} files, ${humanSize(maxBytes)} in all` : humanSize(maxBytes);
    write(part("limits"), kinds ? `Only ${kinds}, up to ${cap}` : `Up to ${cap}`);
    const minutes = Math.ceil((upload.deadline - Date.now()) / 60_000);
    const isLate = minutes <= 0 && upload.isBusy;
    part("drop").hidden = isLate;

    write(part("problem"), trouble || upload.problem);
    part("problem").hidden = !part("problem").textContent;
    const ready = several ? "Press Done when the list is right." : "Press Done if it is the right one.";
    const tally = `${countFiles(count)} uploaded${failed ? `, ${failed} not` : ""}. ${ready}`;
    write(part("next"), upload.isBusy ? "Keep this page open until the list is ready." : tally);
    part("actions").hidden = count === 0 && !upload.isBusy;
    doneButton.disabled = upload.isBusy || upload.isConfirming;
    write(doneButton, upload.isConfirming ? "Finishing…" : "Done");

    const left = `This link expires in ${minutes > 1 ? `${minutes} minutes` : "less than a minute"}.`;
    write(part("expiry"), isLate ? "The time is up, but a file on its way can still finish." : left);
    part("expiry").hidden = Boolean(trouble);
  }

  /** @param {Map<string, Line>} lines */
  #showRows(lines) {
    const list = part("files");
    for (const [id, row] of this.#rows) {
      if (lines.has(id)) continue;
      if (row.contains(document.activeElement)) picker.focus({ preventScroll: true });
      row.remove();
      this.#rows.delete(id);
    }
    [...lines].forEach(([id, line], place) => {
      const row = this.#rows.get(id) ?? newRow();
      this.#rows.set(id, row);
      if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
      fillRow(row, line);
    });
  }
}

/**
 * The server's files, then what is on its way from elsewhere, then this page's own.
 * @param {Upload} upload
 */
function openLines(upload) {
  const { terms, transfers, removing } = upload;
  /** @type {Map<string, Line>} */
  const lines = new Map();
  terms?.files.forEach((file, place) => {
    const { filename: name, size, sha256, replaced } = file;
    const id = idOf(file);
    const actions = { Remove: () => upload.remove(id, name, { sha256 }) };
    const detail = replaced ? "Uploaded in place of the earlier file" : "Uploaded";
    const look = removing.has(id)
      ? { detail: "Removing…", tone: "leaving", actions: {} }
      : { detail, tone: "good", actions };
    lines.set(lines.has(id) ? `${id} ${place}` : id, { name, size, ...look });
  });
  for (const { filename: name, size, transfer } of terms?.arriving ?? []) {
    const key = transfer ?? "";
    if (removing.has(key) || transfers.some((own) => own.key === key)) continue;
    const actions = { Cancel: () => upload.remove(key, name, { transfer: key }) };
    lines.set(key, { name, size, detail: "On its way…", actions });
  }
  for (const transfer of transfers) lines.set(transfer.key, ownLine(upload, transfer));
  return lines;
}

/**
 * @param {Upload} upload
 * @param {Transfer} transfer
 * @returns {Line}
 */
function ownLine(upload, transfer) {
  const { name, stage, fraction } = transfer;
  const line = { name, size: transfer.size, actions: { Cancel: () => upload.cancel(transfer) } };
  // After a lost answer, the server may still be storing it.
  const isAwaited = upload.misses === 0 && upload.terms?.arriving.some(isOf(transfer));
  if (stage === "waiting") return { ...line, detail: "Waiting" };
  if (stage === "sent") return { ...line, detail: "Storing…", fraction: 1, actions: {} };
  if (stage === "sending" || (isAwaited && fraction === 1)) {
    return { ...line, detail: fraction < 1 ? "Uploading…" : "Storing…", fraction };
  }
  const mayRetry = transfer.mayPass || transfer.failure.endsWith(MAKE_ROOM);
  const retry = mayRetry && { "Try again": () => upload.retry(transfer) };
  const actions = { ...retry, Remove: line.actions.Cancel };
  return { ...line, detail: `Not uploaded. ${transfer.failure}`, tone: "bad", actions };
}

/**
 * What was confirmed, and what was chosen here and is not among it.
 * @param {Upload} upload
 */
function closedLines({ ending, terms, transfers }) {
  /** @type {Map<string, Line>} */
  const lines = new Map();
  if (ending !== "complete" && ending !== "used") return lines;
  terms?.files.forEach(({ filename: name, size }, place) => {
    lines.set(`held ${place}`, { name, size, detail: "Uploaded", tone: "good", actions: {} });
  });
  for (const { key, name, size } of transfers.filter(({ stage }) => stage !== "sent")) {
    lines.set(key, { name, size, detail: "Not uploaded", tone: "bad", actions: {} });
  }
  return lines;
}

/**
 * @param {Upload} upload
 * @returns {keyof NOTICES | undefined}
 */
function noticeFor({ ending, terms, misses, isCutOff }) {
  if (ending || misses === 0) return ending;
  // No network lies between the page and a link on this computer.
  if (terms) return terms.local && navigator.onLine && isCutOff && misses > 1 ? "ended" : undefined;
  if (!isCutOff) return "down";
  return isFramed ? "blocked" : "unreachable";
}

/**
 * One miss can be chance, and a slow upload can crowd out the looks at the list.
 * @param {Upload} upload
 */
function connectionTrouble(upload) {
  if (upload.misses < 2 || upload.transfers.some(({ isMoving }) => isMoving)) return "";
  const cause = upload.isCutOff ? "No connection. Check your network." : `${NOTICES.down[0]}.`;
  return `${cause} What was uploaded is kept, and this page keeps trying.`;
}

function newRow() {
  const template = find("#row", HTMLTemplateElement).content;
  return find("li", HTMLElement, document.importNode(template, true));
}

/**
 * @param {HTMLElement} row
 * @param {Line} line
 */
function fillRow(row, { name, size, detail, tone = "", fraction, actions }) {
  find(".badge", HTMLElement, row).dataset.tone = tone;
  write(find(".name", HTMLElement, row), name);
  write(find(".size", HTMLElement, row), size === null ? "" : humanSize(size));
  write(find(".detail", HTMLElement, row), detail);
  const bar = find("progress", HTMLProgressElement, row);
  bar.hidden = fraction === undefined;
  bar.value = fraction ?? 0;
  const entries = Object.entries(actions);
  row.querySelectorAll("button").forEach((button, place) => {
    const [label = "", action = null] = entries[place] ?? [];
    button.hidden = !action;
    button.onclick = action;
    button.title = `${label}: ${name}`;
    write(button, label);
  });
}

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
function part(id) {
  return find(`#${id}`, HTMLElement);
}

/**
 * Leaves unchanged text alone, or a screen reader would say it again.
 * @param {HTMLElement} element
 * @param {string} text
 */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
