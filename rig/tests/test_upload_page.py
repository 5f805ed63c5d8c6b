"""The upload page and the download error pages in Chromium, on a phone and on a desktop."""

import base64
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import Browser, FilePayload, expect

from fixtures import contract
from fixtures.flaky import Moment
from fixtures.hosted import Service, wait_until
from fixtures.messages import compose
from fixtures.talk import Talk, peak_memory
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.scripted import STRING, Scripted, tool
from tests.uploader import DEVICES, MEGABYTE, Mailroom, Uploader, at, file

A, B = file("agenda.pdf", 300_000), file("budget.xlsx", 400_000)


@pytest.fixture
def room(service: Service) -> Iterator[Mailroom]:
    with ExitStack() as cleanup:
        yield Mailroom(service, cleanup)


@pytest.fixture(params=DEVICES)
def person(browser: Browser, request: pytest.FixtureRequest) -> Iterator[Uploader]:
    with at(browser, request.param) as uploader:
        yield uploader


@pytest.fixture
def phone(browser: Browser) -> Iterator[Uploader]:
    with at(browser, "phone") as uploader:
        yield uploader


def test_a_wrong_file_is_removed_and_a_corrected_one_replaces(
    person: Uploader, room: Mailroom
) -> None:
    link, kept = room.link(), [file("Résumé #2 100%.pdf", 3 * MEGABYTE), file("done"), file("请求")]
    person.visit(link)
    expect(person.page.locator("#lead")).to_contain_text(f"an email from {room.user.address}")
    person.look("page-empty")
    person.pick(file("payslip.pdf"), file("done", 10), kept[0], kept[2])
    expect(person.page.locator("#next")).to_contain_text("4 files uploaded")
    person.look("page-uploaded")
    attachments = [{"uploadId": contract.upload_id(link)}]
    letter = {"to": [room.user.address], "body": ".", "attachments": attachments}
    assert "presses Done" in room.assistant.refusal("send_email", **letter)

    snag = room.network.snag("DELETE", "before")
    person.press("Remove", "payslip.pdf")
    person.expect_row("payslip.pdf", "Removing")
    person.look("page-removing")
    snag.release()
    person.pick(kept[1])
    person.expect_row("in place of the earlier file", "done")
    person.expect_uploaded(kept[0]["name"], "请求", "done")
    person.look("page-replaced")
    person.finish()
    person.look("page-complete")
    room.expect_sent(link, *kept)

    person.page.reload()
    person.expect_title("This upload has been used")
    person.expect_uploaded(kept[0]["name"], "请求", "done")
    person.look("page-used")


def test_another_device_shows_the_true_list_and_done_takes_no_other(
    person: Uploader, room: Mailroom, browser: Browser
) -> None:
    link = room.link()
    person.visit(link).pick(A)
    person.expect_uploaded(A["name"])
    with at(browser, "phone") as other:
        other.visit(link).expect_uploaded(A["name"])
        done = room.network.snag("POST", "before")
        person.press("Done")
        person.wait_for(done)
        person.look("page-finishing")
        other.pick(B)
        other.expect_uploaded(A["name"], B["name"])
        done.release()
        person.expect_alert("The list was changed")
        person.expect_uploaded(A["name"], B["name"])
        person.look("page-list-changed")
        assert "is complete," not in room.status(link)

        slow = room.network.snag("PUT", "midway")
        other.pick(file("film.mov", MEGABYTE))
        person.expect_row("film.mov", "On its way")
        expect(person.page.get_by_role("button", name="Done")).to_be_disabled()
        person.look("page-arriving-from-elsewhere")
        person.press("Cancel", "film.mov")
        person.expect_uploaded(A["name"], B["name"])
        slow.release()
        other.expect_row("film.mov", "cancelled or replaced somewhere else")

        tab = person.new_tab().visit(link)
        tab.press("Remove", A["name"])
        tab.expect_uploaded(B["name"])
        tab.finish()
        for each in (person, other):
            each.expect_title("Upload complete")
        person.expect_uploaded(B["name"])
    room.expect_sent(link, B)


@pytest.mark.parametrize("reloads", [False, True], ids=["cut", "reload"])
@pytest.mark.parametrize(
    ("step", "moment"),
    [(step, moment) for step in ("add", "replace") for moment in ("before", "midway", "answer")]
    + [(step, moment) for step in ("remove", "done") for moment in ("before", "answer")],
)
def test_every_step_survives_a_cut_or_a_reload(
    phone: Uploader, room: Mailroom, step: str, moment: Moment, reloads: bool
) -> None:
    link, newer = room.link(), file(B["name"], 500_000)
    extra, has_happened = file("extra.bin", 500_000), moment == "answer"
    phone.visit(link).pick(A, B)
    phone.expect_uploaded(A["name"], B["name"])
    steps: dict[str, tuple[str, Callable[[], None], list[FilePayload]]] = {
        "add": ("PUT", lambda: phone.pick(extra), [A, B, extra]),
        "replace": ("PUT", lambda: phone.pick(newer), [A, newer]),
        "remove": ("DELETE", lambda: phone.press("Remove", B["name"]), [A]),
        "done": ("POST", lambda: phone.press("Done"), [A, B]),
    }
    method, act, files = steps[step]

    snag = room.network.snag(method, moment)
    act()
    phone.wait_for(snag)
    if reloads:
        phone.page.reload()
    snag.cut()

    if not has_happened and not reloads and method == "PUT":
        phone.press("Try again")
    elif not has_happened:
        if not reloads:
            phone.expect_alert("The connection was lost")
        phone.expect_uploaded(A["name"], B["name"])
        act()
    if step == "replace":
        phone.expect_row("in place of the earlier file", B["name"])
    phone.expect_uploaded(*(each["name"] for each in files))
    if step != "done":
        phone.press("Done")
    phone.expect_title("Upload complete")
    room.expect_sent(link, *files)


def test_a_file_that_is_being_stored_survives_a_reload(person: Uploader, room: Mailroom) -> None:
    link = room.link()
    person.visit(link)
    room.mail.flowing.clear()
    person.pick(A)
    person.expect_row(A["name"], "Storing")
    wait_until(lambda: room.mail.clients)
    person.look("page-storing")
    person.page.reload()
    person.expect_row(A["name"], "On its way")
    room.mail.flowing.set()
    person.expect_uploaded(A["name"])
    person.finish()
    room.expect_sent(link, A)


def test_progress_shows_and_a_file_can_be_cancelled(person: Uploader, room: Mailroom) -> None:
    link, snag = room.link(), room.network.snag("PUT", "midway")
    person.visit(link).pick(file("scan.tiff", 19 * MEGABYTE), file("unwanted.txt"), A)
    expect(person.row("scan.tiff").locator("progress")).not_to_have_attribute("value", "0")
    expect(person.page.get_by_role("button", name="Done")).to_be_disabled()
    person.look("page-uploading")
    person.press("Cancel", "unwanted.txt")
    person.press("Cancel", "scan.tiff")
    person.expect_uploaded(A["name"])
    person.finish()
    snag.cut()
    room.expect_sent(link, A)


def test_a_file_that_began_in_time_is_finished_and_an_idle_link_expires(
    person: Uploader, room: Mailroom
) -> None:
    link, idle, snag = room.link(), room.link(), room.network.snag("PUT", "midway")
    person.visit(link).pick(A, B)
    person.wait_for(snag)
    wait_until(lambda: "arriving" in room.status(link))
    room.run_out()
    expect(person.page.locator("#expiry")).to_contain_text("can still finish")
    person.look("page-overtime")
    snag.release()
    person.expect_uploaded(A["name"], B["name"])
    person.finish()
    room.expect_sent(link, A, B)

    person.page.goto(contract.upload_page(idle))
    person.expect_title("This link has expired")
    person.look("page-expired")


def test_a_silent_network_is_named_and_the_upload_goes_on(person: Uploader, room: Mailroom) -> None:
    link = room.link()
    person.visit(link).pick(A)
    person.expect_uploaded(A["name"])
    room.network.flowing.clear()
    person.pick(B)
    person.expect_row(B["name"], "The connection was lost")
    person.expect_alert("No connection")
    person.look("page-network-silent")
    room.network.go_down()
    room.network.flowing.set()
    room.network.is_down = False
    expect(person.page.get_by_role("alert")).to_be_hidden()
    person.pick(B)
    person.expect_uploaded(A["name"], B["name"])
    person.finish()
    room.expect_sent(link, A, B)


def test_a_mailbox_that_is_full_or_down_is_named(person: Uploader, room: Mailroom) -> None:
    room.user.servers.set_quota(room.user.address, 600_000)
    link = room.link()
    room.mail.go_down()
    person.visit(link).pick(A)
    person.expect_row(A["name"], "The mail server cannot be reached. Try again")
    person.look("page-mail-server-down")
    room.mail.is_down = False
    person.press("Try again")
    person.pick(B)
    person.expect_row(B["name"], "The mailbox is full. Delete some mail")
    person.look("page-mailbox-full")
    person.press("Remove", A["name"])
    wait_until(lambda: room.user.uids("drafts") == [])
    person.press("Try again")
    person.expect_uploaded(B["name"])


def test_a_file_that_changed_after_the_pick_is_named(
    person: Uploader, room: Mailroom, tmp_path: Path
) -> None:
    paths = [tmp_path / name for name in ("first.txt", "notes.txt", "moved.txt")]
    snag = room.network.snag("PUT", "before")
    for path in paths:
        path.write_text("As picked")
    person.visit(room.link()).page.locator("input[type=file]").set_input_files(paths)
    person.wait_for(snag)
    paths[1].write_text("Saved again since")
    paths[2].unlink()
    snag.release()
    for path in paths[1:]:
        person.expect_row(path.name, "changed or moved after you chose it")
    person.look("page-file-changed")


def test_a_program_that_has_ended_is_named(person: Uploader, binary: Path, stack: Stack) -> None:
    alice = stack.user("alice")
    with Talk([str(binary), "mcp"], alice.home, alice.environment()).greet() as postroom:
        person.visit(postroom.call("create_upload_link"))
    person.pick(A)
    person.expect_title("This link has stopped working")
    expect(person.page.locator("#lead")).to_contain_text("The app that made it has closed")
    person.look("page-program-ended")


def test_a_refused_file_says_why_and_stops_no_other(person: Uploader, room: Mailroom) -> None:
    link, markup = room.link(), "<img src=x onerror=alert(1)>" + "long" * 20
    person.visit(link).pick(file("film.mov", 21 * MEGABYTE), file("empty.txt", 0), file(markup))
    person.expect_row("film.mov", "larger than the limit of 20.0 MB")
    person.expect_row("empty.txt", "It is empty")
    person.expect_row("_img src=x", "Uploaded")
    person.pick(file("almost.mov", 20 * MEGABYTE))
    person.expect_row("almost.mov", "ask for a second link")
    expect(person.page.locator("#next")).to_contain_text("1 file uploaded, 3 not")
    person.look("page-refused")
    person.finish()
    expect(person.page.locator("#lead")).to_contain_text("3 files were not uploaded")
    person.look("page-complete-in-part")
    assert "is complete, with 1 file" in room.status(link)


def test_a_gateways_file_can_be_swapped_until_done(
    person: Uploader, binary: Path, tmp_path: Path
) -> None:
    rules = """rule = [
      { tool = "update_customer", field = "contract", record = "id", types = ["application/pdf"] },
      { tool = "write_note", field = "text", encoding = "text" },
    ]"""
    tools = tool("update_customer", id=STRING, contract=STRING), tool("write_note", text=STRING)
    right = file("contract.pdf", start=b"%PDF-1.7\n")
    with Scripted(binary, tmp_path, *tools, rules=rules) as gateway:
        link = gateway.call("update_customer_upload", id="7")
        person.visit(link).pick(file("photo.gif", start=b"GIF89a"))
        person.expect_row("photo.gif", "takes only PDF files")
        expect(person.page.locator("#lead")).to_contain_text("“contract” in “update customer”")
        person.look("gateway-wrong-type")
        person.pick(file("draft.pdf", start=b"%PDF-1.7\n"))
        person.expect_uploaded("draft.pdf")
        call = {"id": "7", "contract": contract.upload_id(link)}
        assert "presses Done" in gateway.refusal("update_customer", **call)
        person.pick(right)
        person.expect_uploaded("contract.pdf")
        person.look("gateway-replaced")
        person.finish()
        gateway.call("update_customer", **call)
        assert base64.b64decode(gateway.calls()[0]["contract"]) == right["buffer"]

        person.visit(gateway.call("write_note_upload")).pick(file("a.jpg", start=b"\xff\xd8\xff"))
        person.expect_row("a.jpg", "takes only plain text")
        person.look("gateway-not-text")


def test_a_link_is_tidied_where_that_is_safe(person: Uploader, room: Mailroom) -> None:
    address, ticket = contract.upload_page(room.link()).split("#")
    for url in (
        *(f"{address}#{ticket}{ending}" for ending in (".", "/", ").", "_")),
        *(f"{address}{joint}{ticket}" for joint in ("/#", ".#", "%23")),
    ):
        person.page.goto("about:blank")
        person.page.goto(url)
        expect(person.page.locator("#drop")).to_be_visible()
    for url, title, state in (
        (address, "This link is incomplete", "page-incomplete"),
        (f"{address}#{ticket[:-1]}", "This link is incomplete", "page-incomplete"),
        (f"{address}#{ticket}0", "This link does not work", "page-wrong-link"),
    ):
        person.page.goto("about:blank")
        person.page.goto(url)
        person.expect_title(title)
        person.look(state)


def test_a_page_that_cannot_start_keeps_trying(person: Uploader, room: Mailroom) -> None:
    person.page.route("**/terms", lambda route: route.abort())
    person.page.goto(contract.upload_page(room.link()))
    person.expect_title("No connection")
    person.look("page-no-connection")
    person.page.route("**/terms", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    person.expect_title("The service is not working just now")
    person.look("page-service-down")
    person.page.unroute("**/terms")
    person.expect_title("Upload files")


def test_the_keyboard_is_enough(browser: Browser, room: Mailroom) -> None:
    with at(browser, "desktop") as person:
        keyboard = person.page.keyboard
        # Playwright does not wait until it intercepts the chooser, and a key can come sooner.
        with person.page.expect_file_chooser() as chooser:
            person.visit(room.link())
            keyboard.press("Tab")
            person.look("page-focus")
            keyboard.press("Space")
        chooser.value.set_files([A, B])
        expect(person.page.locator("#next")).to_contain_text("2 files uploaded")
        for key in ("Tab", "Enter"):
            keyboard.press(key)
        expect(person.page.locator("#next")).to_contain_text("1 file uploaded")
        for key in ("Tab", "Tab", "Enter"):
            keyboard.press(key)
        person.expect_title("Upload complete")
        expect(person.page.get_by_role("heading")).to_be_focused()


def test_files_dropped_or_pasted_under_one_name_are_all_kept(
    phone: Uploader, room: Mailroom
) -> None:
    phone.visit(room.link()).page.evaluate(
        """() => {
          const holding = (...names) => {
            const data = new DataTransfer();
            for (const name of names) data.items.add(new File([`${Math.random()}`], name));
            return data;
          };
          dispatchEvent(new DragEvent("drop", { dataTransfer: holding("a.txt", "a.txt") }));
          dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("image.png") }));
          dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("image.png") }));
        }"""
    )
    phone.expect_uploaded("a.txt", "a (2).txt", "image.png", "image (2).png")


def test_a_download_that_fails_gets_a_page(person: Uploader, room: Mailroom) -> None:
    alice, assistant = room.user, room.assistant
    letter = compose("Bill", ".", to=alice.address, files={"bill.pdf": b"%PDF-1.7"})
    alice.deliver("INBOX", [Delivery(letter)])
    ref = contract.file_ref(assistant.call("search_emails", hasAttachment=True), "bill.pdf")
    url = contract.download_link(assistant.call("create_download_link", refs=[ref]))

    def expect_page(url: str, status: int, title: str, state: str) -> None:
        response = person.page.goto(url)
        assert response
        assert response.status == status
        person.expect_title(title)
        person.look(state)

    expect_page(url.replace("/prk", "/pr"), 404, "This link does not work", "download-mistyped")
    room.mail.go_down()
    expect_page(url, 503, "The file cannot be fetched just now", "download-mail-server-down")
    room.mail.is_down = False
    alice.change_uid_validity("INBOX")
    expect_page(url, 410, "This file is no longer there", "download-gone")
    room.run_out()
    expect_page(url, 404, "This link does not work", "download-expired")


def test_an_upload_adds_little_memory(phone: Uploader, room: Mailroom) -> None:
    link, large = room.link(), file("survey.bin", 19 * MEGABYTE)
    phone.visit(link).pick(file("survey.bin"))
    phone.expect_uploaded("survey.bin")
    before = peak_memory(room.replica.process.pid)
    phone.pick(large)
    phone.expect_row("in place of the earlier file", "19.0 MB")
    phone.finish()
    added = peak_memory(room.replica.process.pid) - before
    print(f"An upload of 19 MB added {added:.1f} MiB.")
    assert added < 16
