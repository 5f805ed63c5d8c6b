"""The sign-in page and the account page in Chromium, on a phone's screen and a desktop's."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import httpx2 as httpx
import pytest
from playwright.sync_api import Browser, Page, expect

from fixtures import contract
from fixtures.hosted import App, Remote, Service, with_password
from fixtures.messages import compose
from fixtures.mock_servers import MockServer, imap_that_answers, smtp_without_login
from fixtures.relay import Relay
from mailstack.sandbox import DOMAIN
from mailstack.user import Delivery, User
from tests.screens import SCREENS, fill_in, look

ZONE = "Pacific/Kiritimati"


@pytest.fixture(params=SCREENS)
def page(request: pytest.FixtureRequest, browser: Browser) -> Iterator[Page]:
    """A page on which no script may fail or break the policy."""
    faults: list[str] = []
    logged: list[str] = []
    with browser.new_context(viewport=SCREENS[request.param], timezone_id=ZONE) as context:
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda message: logged.append(message.text))
        yield context.new_page()
    assert faults + [line for line in logged if "Content Security Policy" in line] == []


@pytest.fixture
def alice(service: Service) -> User:
    return service.stack.user("alice")


def open_to_all(service: Service, *servers: str) -> App:
    url = service.reaching(*servers).start("--open-signup").url
    # The browser is sent back to a page of our own that takes any query.
    return App(service.http, url, callback=f"{url}/healthz")


def press(page: Page, button: str) -> None:
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name=button, exact=True).first.click()


def submit(page: Page, app: App, user: User, /, **changes: str) -> None:
    page.goto(app.page())
    page.get_by_label("Read, draft and send").check()
    fill_in(page, user, **changes)
    press(page, "Connect")


def connect(page: Page, app: App) -> Remote:
    """Press Connect, and follow the browser back to the app."""
    press(page, "Connect")
    page.wait_for_url(f"{app.callback}?*")
    return app.remote(app.redeem(httpx.URL(page.url).params["code"]))


def sign_in(page: Page, url: str, user: User, /, **changes: str) -> None:
    page.context.clear_cookies()
    page.goto(f"{url}/account")
    fill_in(page, user, **changes)
    press(page, "Sign in")
    expect(page.locator("h1")).not_to_have_text("Sign in")


def erase(page: Page) -> None:
    page.get_by_text("Erase what this service holds").click()
    press(page, "Erase")


def test_a_refusal_names_the_server_and_the_cause(
    service: Service, alice: User, page: Page
) -> None:
    keys = service.stack.root
    down = MockServer(keys, imap_that_answers("NO [UNAVAILABLE] backend down")).authority
    no_login = MockServer(keys, smtp_without_login).authority
    app = open_to_all(service, down, no_login)
    page.goto(app.page())
    look(page, "connect-new")
    other = {"address": f"ceo@{DOMAIN}", "user": alice.address}
    for state, changes, words in (
        ("wrong-password", {"password": "wrong"}, "The address or password is wrong"),
        ("server-unavailable", {"imap": down}, f"incoming server {down} is unavailable"),
        ("login-switched-off", {"smtp": no_login}, f"outgoing server {no_login} has signing in"),
        ("no-outgoing-server", {"smtp": ""}, "Sending needs your outgoing server"),
        ("address-not-proved", other, "Nothing shows that"),
    ):
        submit(page, app, alice, **changes)
        expect(page.get_by_role("alert")).to_contain_text(words)
        look(page, f"connect-{state}")

    for _ in range(10):
        assert app.submit(alice, imap=down).status_code == 503
    page.goto(app.page())
    fill_in(page, alice, smtp=no_login)
    assert "save_draft" in connect(page, app).tools()

    for _ in range(9):
        app.submit(alice, password="wrong")
    submit(page, app, alice)
    expect(page.get_by_role("alert")).to_contain_text("too many attempts")
    look(page, "connect-too-many-attempts")


def test_a_long_host_wraps_and_a_faulty_app_is_explained(service: Service, page: Page) -> None:
    host = f"accounts.{'x' * 46}.example.test"
    app = App(service.http, open_to_all(service).url, callback=f"https://{host}/back")
    page.goto(app.page())
    box, main = (page.locator(part).bounding_box() for part in ("header strong", "main"))
    assert box
    assert main
    assert box["x"] + box["width"] <= main["x"] + main["width"]
    look(page, "connect-long-host")
    page.goto(app.page(code_challenge_method="plain"))
    expect(page.locator("h1")).to_have_text("This app cannot connect")
    look(page, "connect-faulty-request")
    page.goto(app.page(client_id=f"{app.url}/app.json".replace("http:", "https:")))
    expect(page.get_by_role("alert")).to_contain_text("not at a public address")
    look(page, "connect-unusable-description")


def test_the_page_shows_who_can_really_be_mailed(service: Service, alice: User, page: Page) -> None:
    service.settings["POSTROOM_SEND_TO"] = f"@{DOMAIN},kim@partner.test"
    app = open_to_all(service)
    submit(page, app, alice, send_to="@elsewhere.test")
    expect(page.get_by_role("alert")).to_contain_text("may mail only kim@partner.test and anyone")
    expect(page.locator(".for-sending")).to_contain_text("This service mails only kim@partner.test")
    expect(page.get_by_placeholder("Anyone", exact=True)).to_have_count(0)
    look(page, "connect-beyond-the-services-list")
    submit(page, app, alice, send_to=f"s*@{DOMAIN}")
    expect(page.get_by_role("alert")).to_contain_text("whole addresses or domains")

    fill_in(page, alice)
    page.get_by_label("Read and draft").check()
    assert "send_email" not in connect(page, app).tools()
    remote = app.connect(alice, send_to=f"*@{DOMAIN}")
    remote.call("send_email", to=[alice.address], subject="Matched", body=".")
    app.connect(alice)
    sign_in(page, app.url, alice)
    lists = ["May read and draft.", f"to anyone at {DOMAIN}.", "to kim@partner.test and anyone"]
    expect(page.locator("section").first.locator("li")).to_contain_text(lists)


def test_wider_access_ends_unless_it_is_kept(service: Service, alice: User, page: Page) -> None:
    app, narrow = open_to_all(service), f"sam@{DOMAIN}"
    equal = app.connect(alice, send_to=narrow)
    ended, kept = app.connect(alice), app.connect(alice)
    another_app = App(service.http, app.url, name="Other").connect(alice)
    remotes = (equal, ended, kept, another_app)

    submit(page, app, alice, send_to=narrow)
    expect(page.locator("li")).to_contain_text(["send to anyone"] * 2)
    press(page, "Cancel")
    page.wait_for_url(f"{app.callback}?*error=access_denied*")
    assert [each.post().status_code for each in remotes] == [200] * 4

    submit(page, app, alice, send_to=narrow)
    page.get_by_label("Keep").last.check()
    look(page, "connect-wider-access")
    pending = {"pending": page.locator("[name=pending]").input_value()}
    new = connect(page, app)
    assert [each.post().status_code for each in (new, *remotes)] == [200, 200, 401, 200, 200]
    assert "has expired" in service.http.post(app.page(), data=pending).text

    submit(page, app, alice, send_to=narrow)
    service.sql(f"UPDATE credentials SET expires = expires - {11 * 60 * 1000}")
    press(page, "Connect")
    expect(page.get_by_role("alert")).to_contain_text("has expired")
    look(page, "connect-page-expired")
    assert kept.post().status_code == 200


def test_the_record_is_in_plain_words_and_the_browsers_time(
    service: Service, alice: User, page: Page
) -> None:
    dav = service.stack.dav(alice)
    dav.put("calendar", {})
    app = open_to_all(service, httpx.URL(dav.url).netloc.decode())
    page.goto(app.page())
    page.get_by_label("Read, draft and send").check()
    fill_in(page, alice, send_to=alice.address, caldav=dav.url)
    look(page, "connect-filled-in")
    remote = connect(page, app)
    began = datetime.now(ZoneInfo(ZONE))

    alice.create_folder("Trash/Old")
    letters = [compose(each, ".", to=alice.address, files={"plan.txt": b"a"}) for each in "abc"]
    alice.deliver("INBOX", [Delivery(letter) for letter in letters])
    ids = contract.message_ids(remote.call("search_emails"))
    ref = contract.file_ref(remote.call("read_email", ids=ids[:1]), "plan.txt")
    service.http.get(contract.download_link(remote.call("create_download_link", refs=[ref])))
    for message, folder in zip(ids, ("archive", "TRASH", "Trash/Old"), strict=True):
        remote.call("move_emails", ids=[message], folder=folder)
    remote.refusal("send_email", to=["eve@elsewhere.test"], subject="No", body=".")
    remote.call("send_email", to=[alice.address], subject="Yes", body=".")
    remote.call("save_event", title="Dentist", start="2030-01-07T10:00", end="2030-01-07T11:00")

    sign_in(page, app.url, alice)
    record = page.locator("section").last.locator("li")
    expect(record).to_contain_text(
        [
            "An event: saved.",
            f"Sent from {alice.address} to {alice.address}",
            "Sending a message: not done.",
            "Deleting mail: moved 1 of 1 to Trash/Old.",
            "Deleting mail: moved 1 of 1 to Trash.",
            "Downloaded plan.txt (1 ",
        ]
    )
    expect(record).to_have_count(6)
    shown = record.first.locator("small").inner_text().partition(" · ")[0]
    at = datetime.strptime(shown, "%d %b %Y, %H:%M").replace(tzinfo=ZoneInfo(ZONE))
    assert began - timedelta(minutes=1) <= at <= datetime.now(ZoneInfo(ZONE))
    page.get_by_text("Erase what this service holds").click()
    look(page, "account-with-a-record")
    assert [ZONE in event for event in dav.events()] == [True]


def test_each_button_acts_on_the_mailbox_shown_or_says_that_it_did_not(
    service: Service, alice: User, page: Page
) -> None:
    other_name = f"localhost:{alice.ports.imaps}"
    bob, app = service.stack.user("bob"), open_to_all(service, other_name)
    page.goto(f"{app.url}/account")
    look(page, "account-sign-in")
    fill_in(page, alice, password="wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    look(page, "account-wrong-password")
    sign_in(page, app.url, alice)
    expect(page.locator("h1")).to_have_text("Nothing is held")
    look(page, "account-nothing-held")
    remotes = [app.connect(user) for user in (alice, alice, bob)]

    sign_in(page, app.url, alice)
    sign_in(page.context.new_page(), app.url, bob)
    erase(page)
    expect(page.locator("h1")).to_have_text("Nothing was erased")
    look(page, "account-another-mailbox")

    sign_in(page, app.url, alice)
    service.sql(f"UPDATE credentials SET expires = expires - {16 * 60 * 1000}")
    press(page, "Disconnect")
    expect(page.locator("h1")).to_have_text("Nothing was disconnected")
    look(page, "account-sign-in-expired")
    assert [each.post().status_code for each in remotes] == [200] * 3

    sign_in(page, app.url, alice, imap=other_name, user=alice.address)
    press(page, "Disconnect")
    expect(page.get_by_role("status")).to_contain_text("is disconnected")
    look(page, "account-disconnected")
    assert [each.post().status_code for each in remotes] == [401, 200, 200]
    erase(page)
    expect(page.locator("h1")).to_have_text("Erased")
    look(page, "account-erased")
    assert [each.post().status_code for each in remotes] == [401, 401, 200]


def test_the_page_says_what_it_could_not_clear_away(
    service: Service, alice: User, page: Page
) -> None:
    with Relay(alice.ports.imaps) as relay:
        app = open_to_all(service, relay.authority)
        for remote in [app.connect(alice, imap=relay.authority) for _ in range(2)]:
            link, ticket = contract.upload_page(remote.call("create_upload_link")).split("#")
            service.http.put(f"{link}/a.txt", headers={"X-Upload-Ticket": ticket}, content="a")
        # Another replica, which has no connection to the mailbox.
        url = service.start("--open-signup").url
        sign_in(page, url, alice, imap=relay.authority)
        relay.is_open = False
        press(page, "Disconnect")
        expect(page.get_by_role("alert")).to_contain_text("could not be removed from your Drafts")
        look(page, "account-disconnected-drafts-stay")
        erase(page)
        expect(page.get_by_role("alert")).to_contain_text("could not be removed from your Drafts")
        look(page, "account-erased-drafts-stay")
    assert (len(alice.uids("drafts")), remote.post().status_code) == (2, 401)

    service.sql("DROP TABLE credentials")
    page.goto(f"{url}/account")
    expect(page.get_by_role("alert")).to_contain_text("cannot reach its records")
    look(page, "account-database-down")


def test_a_new_password_empties_the_list_of_apps(service: Service, alice: User, page: Page) -> None:
    app = open_to_all(service)
    remote = app.connect(alice)
    sign_in(page, app.url, with_password(alice, "a new and longer password"))
    expect(page.locator("main")).to_contain_text("None. This service keeps no password")
    look(page, "account-no-apps")
    assert remote.post().status_code == 401


def test_the_operator_has_one_page_for_every_app(service: Service, alice: User, page: Page) -> None:
    url, token = service.operated_by(alice).start().url, service.token()
    app = App(service.http, url)
    page.goto(app.page())
    look(page, "connect-operators-own-service")
    remotes = [app.connect(alice), app.connect(alice, password=token), Remote(app.http, url, token)]
    for number, remote in enumerate(remotes):
        remote.call("send_email", to=[alice.address], subject=f"Number {number}", body=".")

    for password, buttons, state in ((token, 0, "by-token"), (alice.password, 3, "by-password")):
        sign_in(page, url, alice, password=password)
        expect(page.locator("li")).to_have_count(3 + 3)
        expect(page.get_by_role("button", name="Disconnect")).to_have_count(buttons)
        look(page, f"account-operator-{state}")
    erase(page)
    expect(page.locator("h1")).to_have_text("Erased")
    assert [each.post().status_code for each in remotes] == [401] * 3
    assert app.connect(alice).post().status_code == 200
    sign_in(page, url, alice)
    expect(page.locator("li")).to_have_count(1)
