// Sends files one at a time. Each answer brings the ticket for the next, and Done spends the last.

/**
 * @typedef {{ filename: string, size: number }} Arrived
 * @typedef {{ maxBytes: number, maxFiles: number, accept: string[], secondsLeft: number, files: Arrived[] }} Terms
 * @typedef {{ status: number, body: Terms & Arrived & { error?: string, nextTicket?: string } }} Answer
 */

const card = element("card", HTMLElement);
const picker = element("picker", HTMLInputElement);
const doneButton = element("done", HTMLButtonElement);
const address = location.pathname;

let ticket = location.hash.slice(1);
/** @type {Terms} */
let terms = { maxBytes: 0, maxFiles: 0, accept: [], secondsLeft: 0, files: [] };
let deadline = 0;
let pending = 0;
let queue = Promise.resolve();

async function start() {
  if (!ticket) {
    close("This link is incomplete", "Its last part, after the #, is missing. Open the whole link.");
    return;
  }
  const answer = await request("GET", "terms");
  // After Done the ticket is spent, so only this tab's history knows what was uploaded.
  /** @type {Arrived[]} */
  const files = answer.status === 200 ? answer.body.files : (history.state?.finished ?? []);
  for (const file of files) mark(addRow(file.filename, file.size), "done", "Uploaded");
  if (answer.status === 200) open(answer.body);
  else if (files.length > 0) showFinished();
  else if (answer.status === 404) showExpired();
  else close("The server is not answering", `${reason(answer)} Reload this page to try again.`);
}

/** @param {Terms} granted */
function open(granted) {
  terms = granted;
  deadline = Date.now() + terms.secondsLeft * 1000;
  picker.multiple = terms.maxFiles > 1;
  picker.accept = terms.accept.join(",");
  write("choose", picker.multiple ? "Choose files" : "Choose a file");
  const title = picker.multiple ? "Upload files" : "Upload a file";
  show("open", title, "Your assistant asked for this. Files arrive exactly as they are.");
  refresh();
  setInterval(refresh, 1000);
}

/** @param {FileList | null | undefined} files */
function add(files) {
  if (card.dataset.state !== "open") return;
  for (const file of files ?? []) {
    const row = addRow(file.name, file.size);
    mark(row, "waiting", "Waiting");
    enqueue(() => send(file, row));
  }
}

/** @param {() => Promise<void>} step */
function enqueue(step) {
  pending += 1;
  refresh();
  queue = queue.then(step).finally(() => {
    pending -= 1;
    refresh();
  });
}

/**
 * @param {File} file
 * @param {HTMLElement} row
 */
async function send(file, row) {
  const objection = objectionTo(file);
  if (objection) {
    mark(row, "refused", `Not uploaded. ${objection}`);
    return;
  }
  mark(row, "sending", "Uploading…");
  const answer = await request("PUT", `${encodeURIComponent(file.name)}?more=1`, file, row);
  if (!answer.body.nextTicket) {
    mark(row, "refused", `Not uploaded. ${reason(answer)}`);
    if (answer.status === 404 && (await request("GET", "terms")).status === 404) showExpired();
    return;
  }
  ticket = answer.body.nextTicket;
  history.replaceState(null, "", `#${ticket}`);
  terms.files.push({ filename: answer.body.filename, size: answer.body.size });
  mark(row, "done", "Uploaded");
  if (terms.files.length === terms.maxFiles) await finish();
}

/** @param {File} file */
function objectionTo(file) {
  if (terms.files.length >= terms.maxFiles) return "This link takes no more files.";
  if (file.size === 0) return "It is empty, or a folder.";
  if (file.size > room()) return `It is larger than the ${sizeText(room())} that there is room for.`;
  return "";
}

async function finish() {
  const answer = await request("POST", "done");
  if (answer.status === 200) {
    history.replaceState({ finished: terms.files }, "");
    showFinished();
  } else if (answer.status === 404) {
    showExpired();
  } else {
    write("lead", `${reason(answer)} Press Done to try again.`);
  }
}

/**
 * Uses XMLHttpRequest because fetch does not report an upload's progress.
 * @param {string} method
 * @param {string} path
 * @param {File} [file]
 * @param {HTMLElement} [row]
 * @returns {Promise<Answer>}
 */
function request(method, path, file, row) {
  return new Promise((resolve) => {
    const call = new XMLHttpRequest();
    call.open(method, `${address}/${path}`);
    call.responseType = "json";
    call.setRequestHeader("X-Upload-Ticket", encodeURIComponent(ticket));
    call.upload.onprogress = ({ loaded, total }) =>
      row?.querySelector("progress")?.setAttribute("value", String(loaded / total));
    call.onloadend = () => resolve({ status: call.status, body: call.response ?? {} });
    call.send(file);
  });
}

function refresh() {
  if (card.dataset.state !== "open") return;
  const minutes = Math.ceil((deadline - Date.now()) / 60000);
  if (minutes <= 0 && pending === 0) {
    showExpired();
    return;
  }
  const started = terms.files.length > 0;
  const space = started ? `Room for ${sizeText(room())} more` : `Up to ${sizeText(room())}`;
  const kinds = terms.accept.map((type) => type.replace("/*", "s").replace("application/pdf", "PDF"));
  write("limits", [...kinds, space, `${Math.max(minutes, 0)} min left`].join(" · "));
  const advice = started ? "Add more, or press Done to hand these over." : "";
  write("next", pending > 0 ? "Keep this page open." : advice);
  doneButton.hidden = !started;
  doneButton.disabled = pending > 0;
}

function showFinished() {
  show("done", "Upload complete", "Go back to your assistant and say that it is uploaded.");
  write("next", "You can close this page.");
}

function showExpired() {
  close("This link has expired", "Its time ran out, or it was already used. Ask your assistant for a new upload link.");
  for (const row of card.querySelectorAll("li")) mark(row, "refused", "Not handed over");
}

/**
 * @param {string} title
 * @param {string} lead
 */
function close(title, lead) {
  show("closed", title, lead);
  write("next", "");
}

/**
 * @param {"open" | "done" | "closed"} state
 * @param {string} title
 * @param {string} lead
 */
function show(state, title, lead) {
  card.dataset.state = state;
  document.title = title;
  write("title", title);
  write("lead", lead);
  element("zone", HTMLElement).hidden = state !== "open";
  doneButton.hidden = true;
  element("title", HTMLElement).focus();
}

/**
 * @param {string} name
 * @param {number} size
 */
function addRow(name, size) {
  const list = element("files", HTMLElement);
  list.append(element("row", HTMLTemplateElement).content.cloneNode(true));
  const row = /** @type {HTMLElement} */ (list.lastElementChild);
  row.querySelector(".name")?.replaceChildren(name);
  row.querySelector(".size")?.replaceChildren(sizeText(size));
  return row;
}

/**
 * @param {HTMLElement} row
 * @param {"waiting" | "sending" | "done" | "refused"} state
 * @param {string} note
 */
function mark(row, state, note) {
  row.dataset.state = state;
  row.querySelector(".note")?.replaceChildren(note);
}

/** @param {Answer} answer */
function reason({ body: { error } }) {
  if (!error) return "The connection failed. Is your assistant still running?";
  return `${error.charAt(0).toUpperCase()}${error.slice(1)}.`;
}

function room() {
  return terms.files.reduce((left, file) => left - file.size, terms.maxBytes);
}

/** @param {number} bytes */
function sizeText(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes / 1024 < 999.5 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/**
 * Leaves unchanged text alone, or a screen reader would say it again.
 * @param {string} id
 * @param {string} text
 */
function write(id, text) {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`The page has no #${id}`);
}

picker.addEventListener("change", () => {
  add(picker.files);
  picker.value = "";
});
doneButton.addEventListener("click", () => enqueue(finish));
addEventListener("paste", (event) => add(event.clipboardData?.files));
addEventListener("dragover", (event) => {
  event.preventDefault();
  card.classList.add("dragging");
});
addEventListener("dragleave", () => card.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  card.classList.remove("dragging");
  add(event.dataTransfer?.files);
});
addEventListener("beforeunload", (event) => {
  if (pending > 0) event.preventDefault();
});

void start();

export {};
