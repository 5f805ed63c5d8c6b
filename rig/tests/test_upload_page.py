"""The upload page in Chromium, served by the library's `upload_page` example.

With SCREENSHOTS set to a folder, each state is saved there: wide and light, narrow and dark.
"""

import hashlib
import os
import random
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

import pytest
from playwright.sync_api import Browser, FilePayload, Locator, Page, expect

from fixtures.binary import build

MEGABYTE = 1 << 20


class Link:
    """One upload link, and the process behind it."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.url = re.findall(r"http://\S+#\S+", self._paragraph())[0]

    def check(self) -> str:
        print(file=self.process.stdin, flush=True)
        return self._paragraph()

    def _paragraph(self) -> str:
        assert self.process.stdout
        return "".join(takewhile(str.strip, self.process.stdout))


Links = Callable[..., Link]


@pytest.fixture(scope="module")
def example() -> Path:
    return build("dev", "--example=upload_page")


@pytest.fixture
def links(example: Path) -> Iterator[Links]:
    with ExitStack() as cleanup:

        def start(*terms: str) -> Link:
            pipe = subprocess.PIPE
            process = subprocess.Popen([example, *terms], stdin=pipe, stdout=pipe, text=True)
            return Link(cleanup.enter_context(process))

        yield start


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page on which no script may fail, break the policy or reach beyond the upload's routes."""
    faults: list[str] = []
    logged: list[str] = []
    requested: list[str] = []
    with browser.new_context() as context:
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda message: logged.append(message.text))
        context.on("request", lambda request: requested.append(request.url))
        yield context.new_page()
    faults += [text for text in logged if not text.startswith("Failed to load resource")]
    faults += [url for url in requested if not re.match(r"http://127\.0\.0\.1:\d+/u/upl_", url)]
    assert faults == []


def file(name: str, size: int = 2000, start: bytes = b"") -> FilePayload:
    content = start + random.Random(name).randbytes(size)
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def digest(payload: FilePayload) -> str:
    return hashlib.sha256(payload["buffer"]).hexdigest()


def visit(page: Page, link: Link) -> None:
    page.goto(link.url)
    expect(page.locator("#drop")).to_be_visible()


def pick(page: Page, *files: FilePayload) -> None:
    page.locator("input[type=file]").set_input_files(files)


def row(page: Page, name: str) -> Locator:
    return page.get_by_role("listitem").filter(has_text=name)


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def expect_title(page: Page, title: str) -> None:
    expect(page.get_by_role("heading")).to_have_text(title)


def throttle(page: Page, bytes_a_second: int) -> None:
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send(
        "Network.emulateNetworkConditions", {**conditions, "uploadThroughput": bytes_a_second}
    )


def look(page: Page, state: str) -> None:
    """Check that this state fits a wide screen and the narrowest of phones."""
    for width, is_dark in ((320, True), (760, False)):
        page.set_viewport_size({"width": width, "height": 640})
        page.emulate_media(color_scheme="dark" if is_dark else "light")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{state}-{width}.png"), full_page=True)


def test_files_arrive_whole_across_a_reload_and_a_second_tab(page: Page, links: Links) -> None:
    link = links()
    files = [file("Résumé #2 100%.pdf", 3 * MEGABYTE), file("done"), file("请求.txt")]
    visit(page, link)
    look(page, "empty")
    pick(page, *files[:2])
    expect(page.locator("#next")).to_contain_text("2 files uploaded")
    look(page, "uploaded")
    assert "is complete," not in link.check()

    page.reload()
    expect(page.get_by_role("listitem")).to_have_count(2)
    other = page.context.new_page()
    visit(other, link)
    pick(other, files[2])
    expect(other.locator("#next")).to_contain_text("3 files uploaded")
    press(other, "Done")
    expect_title(other, "Upload complete")
    look(other, "complete")

    status = link.check()
    assert "is complete, with 3 files" in status
    for sent in files:
        assert re.search(f"{re.escape(sent['name'])} .* {digest(sent)}", status)
    page.reload()
    expect_title(page, "Upload complete")


def test_the_keyboard_is_enough(page: Page, links: Links) -> None:
    link = links()
    # Playwright does not wait until it intercepts the chooser, and a key press can come sooner.
    with page.expect_file_chooser() as chooser:
        visit(page, link)
        page.keyboard.press("Tab")
        look(page, "focus")
        page.keyboard.press("Space")
    chooser.value.set_files(file("notes.txt"))
    expect(page.locator("#next")).to_contain_text("1 file uploaded")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_title(page, "Upload complete")
    expect(page.get_by_role("heading")).to_be_focused()


def test_files_can_be_dropped_anywhere_or_pasted(page: Page, links: Links) -> None:
    link = links()
    visit(page, link)
    page.evaluate(
        """() => {
          const holding = (name) => {
            const data = new DataTransfer();
            data.items.add(new File([name], name));
            return data;
          };
          dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped.txt") }));
          dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("pasted.txt") }));
        }"""
    )
    expect(page.locator("#next")).to_contain_text("2 files uploaded")
    assert re.search("dropped.txt.*\npasted.txt", link.check())


def test_a_refused_file_says_why_and_stops_no_other(page: Page, links: Links) -> None:
    link = links()
    visit(page, link)
    markup = "<img src=x onerror=alert(1)>" + "long" * 20
    pick(page, file("film.mov", 21 * MEGABYTE), file("empty.txt", 0), file(markup))
    expect(row(page, "film.mov")).to_contain_text("larger than the limit of 20.0 MB")
    expect(row(page, "empty.txt")).to_contain_text("It is empty")
    expect(row(page, markup)).to_contain_text("Uploaded")
    expect(page.locator("#next")).to_contain_text("1 file uploaded, 2 not")
    look(page, "refused")
    press(page, "Done")
    expect(page.locator("#lead")).to_contain_text("2 files were not uploaded")
    look(page, "complete-in-part")
    assert "is complete, with 1 file" in link.check()


def test_a_link_for_one_pdf_ends_by_itself(page: Page, links: Links) -> None:
    link = links("1", "application/pdf")
    visit(page, link)
    expect(page.locator("#limits")).to_have_text("PDF · up to 20.0 MB")
    pick(page, file("photo.gif", start=b"GIF89a"))
    expect(row(page, "photo.gif")).to_contain_text("takes only application/pdf")
    look(page, "wrong-type")
    pick(page, file("contract.pdf", start=b"%PDF-1.7\n"))
    expect_title(page, "Upload complete")
    expect(page.get_by_role("listitem")).to_have_count(1)
    assert "is complete, with 1 file" in link.check()


def test_progress_shows_and_a_file_can_be_cancelled(page: Page, links: Links) -> None:
    link = links()
    visit(page, link)
    throttle(page, MEGABYTE // 2)
    pick(page, file("scan.tiff", 15 * MEGABYTE), file("unwanted.txt"), file("letter.docx"))
    expect(row(page, "scan.tiff").locator("progress")).to_have_attribute(
        "value", re.compile(r"^0\.\d")
    )
    expect(page.get_by_role("button", name="Done")).to_be_disabled()
    look(page, "uploading")
    press(row(page, "unwanted.txt"), "Cancel")
    press(row(page, "scan.tiff"), "Cancel")
    expect(page.get_by_role("listitem")).to_have_text([re.compile("letter.docx.*Uploaded", re.S)])
    press(page, "Done")
    expect_title(page, "Upload complete")
    assert "is complete, with 1 file" in link.check()


def test_a_passing_failure_can_be_tried_again(page: Page, links: Links) -> None:
    link = links()
    visit(page, link)
    full = {"error": "the mailbox is full"}
    page.route("**/a.txt*", lambda route: route.fulfill(status=507, json=full), times=1)
    page.route("**/b.txt*", lambda route: route.abort(), times=1)
    page.route("**/c.txt*", lambda route: route.fulfill(status=404), times=1)
    page.route("**/done", lambda route: route.abort(), times=1)
    pick(page, file("a.txt"), file("b.txt"), file("c.txt"))
    expect(row(page, "a.txt")).to_contain_text("The mailbox is full.")
    expect(row(page, "b.txt")).to_contain_text("The connection was lost.")
    expect(row(page, "c.txt")).to_contain_text("Uploaded")
    press(page, "Done")
    expect(page.get_by_role("alert")).to_contain_text("Press Done again")
    look(page, "failed")

    press(row(page, "a.txt"), "Try again")
    press(row(page, "b.txt"), "Try again")
    press(page, "Done")
    expect_title(page, "Upload complete")
    assert "is complete, with 3 files" in link.check()


def test_the_page_closes_when_its_time_is_up(page: Page, links: Links) -> None:
    page.clock.install()
    visit(page, links())
    expect(page.locator("#expiry")).to_contain_text("15 minutes")
    page.clock.fast_forward("15:01")
    expect_title(page, "This link has expired")
    expect(page.locator("#drop")).to_be_hidden()
    look(page, "expired")


def test_a_dead_link_says_what_to_do(page: Page, links: Links) -> None:
    link = links()
    page.goto(link.url.partition("#")[0])
    expect_title(page, "This link is incomplete")
    look(page, "partial")
    page.goto(link.url + "é")
    expect_title(page, "This link no longer works")
    look(page, "invalid")
    page.route("**/terms", lambda route: route.abort(), times=1)
    page.goto(link.url)
    expect_title(page, "No connection")
    look(page, "unreachable")


def test_it_works_where_storage_is_forbidden(page: Page, links: Links) -> None:
    page.add_init_script(
        """Object.defineProperty(window, "localStorage", {
          get() { throw new DOMException("denied", "SecurityError"); },
        });"""
    )
    visit(page, links())
    pick(page, file("a.txt"), file("b.txt"))
    press(page, "Done")
    expect_title(page, "Upload complete")
    expect(page.locator("#files")).not_to_contain_text("Not uploaded")
