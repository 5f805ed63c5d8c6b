// Starts the page, and ties the browser's events to it.

import { Link } from "./link.js";
import { Upload } from "./upload.js";
import { View, doneButton, picker } from "./view.js";

/** @type {URL} Inside a chat, frame.js gets it from the host. */
const address = await (Reflect.get(globalThis, "uploadAddress") ?? new URL(location.href));
const view = new View();
const upload = new Upload(new Link(address), (now) => view.show(now));

picker.onchange = () => {
  upload.add([...(picker.files ?? [])]);
  picker.value = "";
};
doneButton.onclick = () => upload.confirm();
addEventListener("paste", (event) => upload.add(event.clipboardData?.files ?? []));
addEventListener("drop", (event) => upload.add(event.dataTransfer?.files ?? []));
// The whole window takes a drop. Otherwise a near miss would replace the page with the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
  });
}
addEventListener("beforeunload", (event) => {
  if (!upload.ending && upload.transfers.some(({ isUnsent }) => isUnsent)) event.preventDefault();
});
addEventListener("hashchange", () => location.reload());
addEventListener("online", () => upload.refresh());
document.addEventListener("visibilitychange", () => document.hidden || upload.refresh());
upload.watch();
