"""The drop zone in Chromium, inside a page that plays an MCP Apps host."""

import html
import json
from collections.abc import Iterator
from contextlib import ExitStack

import pytest
from playwright.sync_api import Browser, expect

from fixtures import contract
from fixtures.hosted import Service
from fixtures.web import Web
from mailstack.sandbox import HOST
from tests.uploader import DEVICES, Mailroom, Uploader, at, file

CHAT = """<!doctype html><html><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<body style="margin: 0"><script>
addEventListener("message", ({source, data}) => {
  const tell = (message) => source.postMessage({jsonrpc: "2.0", ...message}, "*");
  if (data.method === "ui/initialize") tell({id: data.id, result: {}});
  if (data.method === "ui/notifications/initialized")
    tell({method: "ui/notifications/tool-result", params: RESULT});
  if (data.method === "ui/notifications/size-changed") frame.height = data.params.height;
  if (data.method === "ui/open-link") document.title = data.params.url;
});
</script><iframe id="frame" style="width: 100%; border: 0"
sandbox="allow-scripts allow-same-origin" srcdoc="APP">
</iframe>"""
TAB = "Open in a browser tab"


@pytest.fixture(params=DEVICES)
def zone(browser: Browser, request: pytest.FixtureRequest) -> Iterator[Uploader]:
    with at(browser, request.param) as tab:
        yield Uploader(tab.page, tab.device, tab.page.frame_locator("iframe"))


def open_chat(zone: Uploader, room: Mailroom) -> str:
    """Show the result of a new link, and give its text."""
    remote = room.assistant
    uri = remote.tools()["create_upload_link"]["_meta"]["ui"]["resourceUri"]
    (app,) = remote.post("resources/read", uri=uri).json()["result"]["contents"]
    assert app["_meta"]["ui"]["csp"] == {"connectDomains": [room.url]}
    link = room.link()
    chat = CHAT.replace("RESULT", json.dumps({"content": [{"type": "text", "text": link}]}))
    chat = chat.replace("APP", html.escape(app["text"]))
    zone.page.goto(Web(room.service.stack).publish("chat", chat.encode()))
    return link


def test_files_in_the_chat_and_in_a_tab_are_one_list(service: Service, zone: Uploader) -> None:
    right, other = file("letter.pdf"), file("photo.jpg")
    with ExitStack() as cleanup:
        room = Mailroom(service, cleanup, "--file-host", HOST)
        link = open_chat(zone, room)
        expect(zone.root.locator("#drop")).to_be_visible()
        zone.look("zone-empty")
        zone.press(TAB)
        expect(zone.page).to_have_title(contract.upload_page(link))

        lost = room.network.snag("PUT", "answer")
        lost.cut()
        zone.pick(file("letter.pdf", 9), file("payslip.pdf"))
        zone.expect_uploaded("letter.pdf", "payslip.pdf")
        zone.page.reload()
        zone.press("Remove", "payslip.pdf")
        zone.pick(right)
        zone.expect_row("in place of the earlier file", "letter.pdf")
        zone.new_tab().visit(link).pick(other)
        zone.expect_uploaded("letter.pdf", "photo.jpg")
        zone.look("zone-uploaded")

        room.network.go_down()
        zone.expect_alert("No connection")
        expect(zone.root.get_by_role("button", name=TAB)).to_be_visible()
        zone.look("zone-connection-lost")
        room.network.is_down = False
        zone.finish()
        expect(zone.root.get_by_role("button", name=TAB)).to_be_hidden()
        zone.look("zone-complete")
        room.expect_sent(link, right, other)
        zone.page.reload()
        zone.expect_title("This upload has been used")
        zone.look("zone-used")

        from_frame = {"Origin": zone.page.url.rpartition("/")[0]}
        assert service.http.post(f"{room.url}/account", headers=from_frame).status_code == 403
        open_chat(zone, room)
        room.run_out()
        zone.expect_title("This link has expired")
        zone.look("zone-expired")


def test_a_frame_that_cannot_reach_the_server_offers_a_tab(
    service: Service, zone: Uploader
) -> None:
    with ExitStack() as cleanup:
        link = open_chat(zone, Mailroom(service, cleanup))
        zone.expect_title("Files cannot be added here")
        zone.look("zone-blocked")
        zone.press(TAB)
        expect(zone.page).to_have_title(contract.upload_page(link))
