// Makes the upload page an MCP App: the host shows it in a frame, and hands it the tool's result,
// which holds the link.

/** @param {object} message */
const tell = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @type {Promise<URL>} */
const uploadAddress = new Promise((resolve) => {
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    if (data.method === "ui/notifications/tool-result") takeLink(data.params, resolve);
    else if (data.method && "id" in data) tell({ id: data.id, result: {} });
    else if (data.id === "hello") begin();
  });
});
Object.assign(globalThis, { uploadAddress });

function begin() {
  tell({ method: "ui/notifications/initialized" });
  new ResizeObserver(tellSize).observe(document.body);
}

function tellSize() {
  tell({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } });
}

/**
 * A host may keep the frame off the network, so the page itself stays one press away.
 * @param {{content?: {text?: string}[]}} result
 * @param {(address: URL) => void} use
 */
function takeLink(result, use) {
  const url = result.content?.[0]?.text?.match(/https?:\/\/\S+\/u\/upl_\w+#[\w-]+/)?.[0];
  if (!url) return;
  const button = Object.assign(document.createElement("button"), { id: "tab", className: "quiet" });
  button.textContent = "Open in a browser tab";
  button.onclick = () => tell({ id: "open", method: "ui/open-link", params: { url } });
  document.querySelector("main")?.append(button);
  document.body.hidden = false;
  // A browser may not draw a frame that has no height, and so not call the observer.
  tellSize();
  use(new URL(url));
}

// A refusal, or an upload that is already complete, needs no drop zone.
document.body.hidden = true;
Object.assign(document.body.style, { minHeight: "0", padding: "0.75rem" });
const appInfo = { name: "upload", version: "1" };
const params = { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" };
tell({ id: "hello", method: "ui/initialize", params });
