"""The drop zone in Chromium, inside a page that plays an MCP Apps host."""

import html
import json

from playwright.sync_api import Browser, expect

from fixtures import contract
from fixtures.hosted import Remote, Service
from fixtures.web import Web
from mailstack.sandbox import HOST
from tests.assistant import digests, digests_of, received

CHAT = """<!doctype html><html><script>
addEventListener("message", ({source, data}) => {
  const tell = (message) => source.postMessage({jsonrpc: "2.0", ...message}, "*");
  if (data.method === "ui/initialize") tell({id: data.id, result: {}});
  if (data.method === "ui/notifications/initialized")
    tell({method: "ui/notifications/tool-result", params: RESULT});
  if (data.method === "ui/notifications/size-changed") frame.height = data.params.height;
  if (data.method === "ui/open-link") document.title = data.params.url;
});
</script><iframe id="frame" width="700" sandbox="allow-scripts allow-same-origin" srcdoc="APP">
</iframe>"""


def test_a_file_dropped_in_the_chat_is_sent(service: Service, browser: Browser) -> None:
    alice, web = service.stack.user("alice"), Web(service.stack)
    url = service.operated_by(alice).start("--file-host", HOST).url
    remote = Remote(service.http, url, service.token())
    uri = remote.tools()["create_upload_link"]["_meta"]["ui"]["resourceUri"]
    (app,) = remote.post("resources/read", uri=uri).json()["result"]["contents"]
    assert app["_meta"]["ui"]["csp"] == {"connectDomains": [url]}
    link = remote.call("create_upload_link")
    chat = CHAT.replace("RESULT", json.dumps({"content": [{"type": "text", "text": link}]}))

    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(web.publish("chat", chat.replace("APP", html.escape(app["text"])).encode()))
        frame = page.frame_locator("iframe")
        expect(frame.locator("#drop")).to_be_visible()
        frame.get_by_role("button", name="Open in a browser tab").click()
        expect(page).to_have_title(contract.upload_page(link))
        picker = frame.locator("input[type=file]")
        picker.set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Dropped"})
        frame.get_by_role("button", name="Done").click()
        expect(frame.locator("h1")).to_have_text("Upload complete")

    files = [{"uploadId": contract.upload_id(link)}]
    remote.call("send_email", to=[alice.address], subject="Mine", body=".", attachments=files)
    assert digests(received(alice, "Mine")) == digests_of({"a.txt": b"Dropped"})
    from_frame = {"Origin": f"https://{web.authority}"}
    assert service.http.post(f"{url}/account", headers=from_frame).status_code == 403
