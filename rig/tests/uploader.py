"""A person at the upload page, and the service behind it.

With SCREENSHOTS set to a folder, each state that a test looks at is saved there.
"""

import json
import os
import random
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser, FilePayload, FrameLocator, Locator, Page, expect

from fixtures import contract
from fixtures.flaky import FlakyRelay, Snag
from fixtures.hosted import Remote, Service
from mailstack.sandbox import HOST
from tests.assistant import digests, digests_of, received

MEGABYTE = 1 << 20
DEVICES = ["phone", "desktop"]
NOT_FOR_PEOPLE = re.compile(
    r"POSTROOM_|upl_|prk|uploadId|curl|_upload|\b(application|image|text)/|\[[A-Z]{4,}\]|127\.0\."
)
FRAME_FITS = "frame.clientHeight === frame.contentDocument.body.offsetHeight"

# The machine may be busy.
expect.set_options(timeout=45_000)


class Mailroom:
    """A hosted service, with a relay in front of it and another in front of its mail server."""

    def __init__(self, service: Service, cleanup: ExitStack, *options: str) -> None:
        self.service = service
        self.user = service.stack.user("alice")
        self.network = cleanup.enter_context(FlakyRelay())
        self.mail = cleanup.enter_context(FlakyRelay(self.user.ports.imaps))
        service.settings |= self.user.environment(replace(self.user.ports, imaps=self.mail.port))
        service.settings["POSTROOM_HOME"] = str(service.home)
        self.url = f"http://{HOST}:{self.network.port}"
        self.replica = service.start("--public-url", self.url, *options)
        self.network.target = int(self.replica.address.rpartition(":")[2])
        self.assistant = Remote(service.http, self.replica.url, service.token())

    def link(self) -> str:
        """The text of a new upload link."""
        return self.assistant.call("create_upload_link")

    def status(self, link: str) -> str:
        return self.assistant.call("check_upload", uploadId=contract.upload_id(link))

    def expect_sent(self, link: str, *files: FilePayload) -> None:
        """Send the upload, and check that exactly these files arrive and that no draft stays."""
        upload = contract.upload_id(link)
        letter = {"to": [self.user.address], "subject": upload, "body": "."}
        self.assistant.call("send_email", **letter, attachments=[{"uploadId": upload}])
        message = received(self.user, upload)
        assert len(message.files) == len(files)
        assert digests(message) == digests_of({one["name"]: one["buffer"] for one in files})
        assert self.user.uids("drafts") == []

    def run_out(self) -> None:
        """Let the time of every link end now."""
        past = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
        with closing(sqlite3.connect(self.service.home / "state.db")) as state, state:
            patch = "UPDATE {} SET record = json_patch(record, ?)"
            state.execute(patch.format("grants"), [json.dumps({"ticket_expires": past})])
            state.execute(patch.format("downloads"), [json.dumps({"expires": past})])


class Uploader:
    """One tab, or one frame in a tab."""

    def __init__(self, page: Page, device: str, frame: FrameLocator | None = None) -> None:
        self.page = page
        self.device = device
        self.root = frame or page

    def visit(self, link: str) -> "Uploader":
        self.page.goto(contract.upload_page(link))
        expect(self.root.locator("#drop")).to_be_visible()
        return self

    def new_tab(self) -> "Uploader":
        return Uploader(self.page.context.new_page(), self.device)

    def pick(self, *files: FilePayload) -> None:
        self.root.locator("input[type=file]").set_input_files(files)

    def row(self, name: str) -> Locator:
        return self.root.get_by_role("listitem").filter(has_text=name)

    def press(self, label: str, name: str | None = None) -> None:
        """Press a button of the page, or of the row of the file `name`."""
        within = self.row(name) if name else self.root
        within.get_by_role("button", name=label, exact=True).click()

    def finish(self) -> None:
        self.press("Done")
        self.expect_title("Upload complete")

    def wait_for(self, snag: Snag) -> None:
        """Playwright does its work only while it is being called."""
        for _ in range(1200):
            if snag.reached.is_set():
                return
            self.page.wait_for_timeout(50)
        raise AssertionError(f"no request reached {snag}")

    def expect_title(self, title: str) -> None:
        expect(self.root.get_by_role("heading")).to_have_text(title)

    def expect_row(self, name: str, words: str) -> None:
        expect(self.row(name)).to_contain_text(words)

    def expect_alert(self, words: str) -> None:
        expect(self.root.get_by_role("alert")).to_contain_text(words)

    def expect_uploaded(self, *names: str) -> None:
        """The list holds these files and nothing else."""
        rows = [re.compile(rf"{re.escape(name)}.*Uploaded", re.S) for name in names]
        expect(self.root.get_by_role("listitem")).to_have_text(rows)

    def look(self, state: str) -> None:
        """Check that this state fits the screen, and speaks to a person."""
        assert not NOT_FOR_PEOPLE.findall(self.root.locator("body").inner_text())
        if self.root is not self.page:
            self.page.wait_for_function(FRAME_FITS)
        widths = "html => [html.scrollWidth, html.clientWidth]"
        needed, given = self.root.locator("html").evaluate(widths)
        assert needed <= given <= (320 if self.device == "phone" else 900)
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{state}-{self.device}.png"), full_page=True)


@contextmanager
def at(browser: Browser, device: str) -> Iterator[Uploader]:
    """A new device, on which no script may fail, break the policy or leave this computer."""
    is_phone = device == "phone"
    faults: list[str] = []
    logged: list[str] = []
    requested: list[str] = []
    with browser.new_context(
        viewport={"width": 320, "height": 568} if is_phone else {"width": 900, "height": 640},
        is_mobile=is_phone,
        has_touch=is_phone,
        color_scheme="dark" if is_phone else "light",
        ignore_https_errors=True,
    ) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda message: logged.append(message.text))
        context.on("request", lambda request: requested.append(request.url))
        context.on("dialog", lambda dialog: dialog.accept())
        yield Uploader(context.new_page(), device)
    faults += [text for text in logged if "Content Security Policy" in text]
    faults += [url for url in requested if not re.match(r"https?://127\.0\.0\.1:\d+/", url)]
    assert faults == []


def file(name: str, size: int = 2000, start: bytes = b"") -> FilePayload:
    content = start + random.Random(f"{name} {size}").randbytes(size)
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}
