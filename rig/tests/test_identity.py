"""One mailbox is one user, nobody else is, and each consent has a login of its own."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures import contract
from fixtures.hosted import KEY, Account, App, Remote, Service, wait_until, with_password
from fixtures.messages import compose
from fixtures.mock_servers import MockServer, imap_that_answers, write_own_certificate
from fixtures.relay import Relay
from fixtures.web import Web
from mailstack.sandbox import DOMAIN, HOST
from mailstack.user import Delivery, User


@pytest.fixture
def alice(service: Service) -> User:
    return service.stack.user("alice")


def open_to_all(service: Service, *servers: str) -> App:
    return App(service.http, service.reaching(*servers).start("--open-signup").url)


def statuses(*remotes: Remote) -> list[int]:
    return [remote.post().status_code for remote in remotes]


def user_ids(service: Service) -> set[str]:
    logs = "".join(log.read_text() for log in service.home.glob("*.log"))
    return set(re.findall(r'"user":"(\w+)"', logs))


def test_a_mailbox_is_one_user_however_it_is_typed(service: Service, alice: User) -> None:
    ports, short = alice.ports, alice.address.partition("@")[0]
    with_password(alice, alice.password, beside=short)
    alice.deliver("sent", [Delivery(compose("Hi", ".", to="a@b.test", sender=alice.address))])
    other_name, other_port = f"localhost:{ports.imaps}", Relay(ports.imaps).authority
    app = open_to_all(service, other_name, other_port, f"{HOST}:{ports.imap}")
    ways = [
        {},
        {"user": alice.address},
        {"address": alice.address.upper()},
        {"user": short},
        {"imap": other_name},
        {"imap": other_port},
        {"imap": f"imap://{HOST}:{ports.imap}"},
    ]
    for way in ways:
        first = app.connect(alice)
        assert "Erased" in Account(service.http, app.url, alice, **way).do("erase").text, way
        assert statuses(first) == [401], way

    remotes = [app.connect(alice, **way) for way in ways]
    for remote in remotes:
        remote.attempt("send_email", to=[alice.address], subject="Once", body=".")
    assert len(user_ids(service)) == 1
    assert len(Account(service.http, app.url, alice).apps()) == len(ways)


def test_two_users_once_joined_are_erased_by_either_spelling(service: Service, alice: User) -> None:
    other_name = f"localhost:{alice.ports.imaps}"
    app = open_to_all(service, other_name)
    app.connect(alice, imap=other_name).call(
        "send_email", to=[alice.address], subject="A", body="."
    )
    account = Account(service.http, app.url, alice, imap=other_name)
    account.do("disconnect", app=account.apps()[0])
    app.connect(alice)
    assert "Sent from" not in Account(service.http, app.url, alice).text()

    assert len(Account(service.http, app.url, alice, imap=other_name).apps()) == 1
    Account(service.http, app.url, alice).do("erase")
    assert alice.address not in service.stored()


@pytest.mark.parametrize("stranger_is_first", [False, True])
def test_a_server_of_ones_own_leads_to_nobody_else(
    service: Service, alice: User, tmp_path: Path, stranger_is_first: bool
) -> None:
    """One has a certificate for the real server's name. The other gets the real password."""
    trusted = service.stack.ca_file.read_text() + write_own_certificate(tmp_path, "other.test")
    (tmp_path / "trusted.pem").write_text(trusted)
    service.settings["POSTROOM_CA_FILE"] = str(tmp_path / "trusted.pem")
    accepting = imap_that_answers("OK welcome")
    alike, unlike = (
        MockServer(keys, accepting).authority for keys in (service.stack.root, tmp_path)
    )
    app = open_to_all(service, alike, unlike)
    strangers = [{"imap": alike, "password": "anything"}]
    if stranger_is_first:
        app.connect(alice, access="read", **strangers[0])
    else:
        strangers.append({"imap": unlike})

    remote = app.connect(alice)
    remote.call("send_email", to=[alice.address], subject="Mine", body=".")
    assert len(Account(service.http, app.url, alice).apps()) == 1
    for stranger in strangers:
        account = Account(service.http, app.url, alice, **stranger)
        assert "kept apart" in account.text()
        assert "Sent from" not in account.text()
        account.do("erase")
    assert statuses(remote) == [200]


def test_passwords_cannot_be_tried_against_a_stored_one(service: Service, alice: User) -> None:
    server = MockServer(service.stack.root, imap_that_answers("OK welcome")).authority
    app = open_to_all(service, server)
    app.connect(alice)
    guesses = [
        Account(service.http, app.url, alice, imap=server, password=p) for p in "0123456789a"
    ]
    assert [guess.sign_in.status_code for guess in guesses] == [200] * 10 + [429]


def test_an_address_must_be_the_logins_own(service: Service, alice: User) -> None:
    bob, app = service.stack.user("bob"), open_to_all(service)
    remote = app.connect(alice)
    bob.deliver("INBOX", [Delivery(compose("To both", ".", to=f"{alice.address}, {bob.address}"))])
    as_alice = {"address": alice.address, "user": bob.address}
    assert "Nothing shows that" in app.submit(bob, **as_alice).text
    assert "Nothing is held" in Account(service.http, app.url, bob, **as_alice).text()
    assert statuses(remote) == [200]

    alias = f"sales@{DOMAIN}"
    bob.deliver("INBOX", [Delivery(compose("Hi", ".", to=alias, headers={"Delivered-To": alias}))])
    as_alias = app.connect(bob, address=alias, user=bob.address)
    assert f"from {alias}" in as_alias.call("send_email", to=[alice.address], subject="A", body=".")
    assert len(Account(service.http, app.url, bob).apps()) == 1


def test_a_login_of_another_domain_is_not_admitted(service: Service, alice: User) -> None:
    app = App(service.http, service.start("--allow-domain", "allowed.test").url)
    claimed = "sam@allowed.test"
    alice.deliver("sent", [Delivery(compose("Hi", ".", to=claimed, sender=claimed))])
    assert app.submit(alice, address=claimed, user=alice.address).status_code == 400


def test_one_app_never_changes_another(service: Service, alice: User) -> None:
    sam, app = service.stack.user("sam"), open_to_all(service)
    first, second = app.connect(alice, name="Alice Adams"), App(service.http, app.url, name="Other")
    assert "Sending needs your outgoing server" in second.submit(alice, smtp="").text
    assert "send_email" not in second.connect(alice, smtp="", access="draft").tools()
    first.call("send_email", to=[sam.address], subject="Named", body=".")
    assert b"Alice Adams" in sam.wait_for("INBOX", "Named").raw


def test_apps_with_equal_logins_share_their_connections(service: Service, alice: User) -> None:
    with Relay(alice.ports.imaps) as relay:
        app = open_to_all(service, relay.authority)
        first, *others = (app.connect(alice, imap=relay.authority) for _ in range(4))
        first.call("list_folders")
        before = relay.connections
        for other in others:
            other.call("list_folders")
        # One mailbox has at most three, of which one is open by now.
        assert relay.connections - before < len(others)


def test_a_new_password_ends_a_guests_earlier_consents(service: Service, alice: User) -> None:
    app = open_to_all(service)
    thief = app.connect(alice)
    thief.call("list_folders")
    owner = app.connect(with_password(alice, "a new and longer password"))
    assert statuses(thief, owner) == [401, 200]


def test_a_second_password_that_works_ends_nothing(service: Service, alice: User) -> None:
    server = MockServer(service.stack.root, imap_that_answers("OK welcome")).authority
    app = open_to_all(service, server)
    remotes = [app.connect(alice, imap=server, password=each, access="read") for each in "ab"]
    assert statuses(*remotes) == [200, 200]
    assert len(Account(service.http, app.url, alice, imap=server, password="c").apps()) == 2


@pytest.mark.parametrize("key", [KEY, "another key, of a sufficient length"])
def test_a_new_password_in_the_settings_ends_earlier_consents(
    service: Service, alice: User, key: str
) -> None:
    url = service.operated_by(alice).start().url
    thief, token = App(service.http, url).connect(alice), service.token()
    assert statuses(thief.at(service.start("--public-url", url))) == [200]

    alice = with_password(alice, "a new and longer password")
    service.settings |= {"POSTROOM_PASSWORD": alice.password, "POSTROOM_SECRET_KEY": key}
    restarted = service.start("--public-url", url)
    assert statuses(thief.at(restarted), Remote(service.http, restarted.url, token)) == [401, 200]
    assert statuses(App(service.http, restarted.url).connect(alice)) == [200]


def test_after_a_refused_login_every_replica_asks_for_a_sign_in(
    service: Service, alice: User
) -> None:
    app = open_to_all(service)
    other = service.start("--open-signup", "--public-url", app.url)
    tokens = app.redeem(app.code(alice))
    remote = app.remote(tokens)
    with_password(alice, "a new and longer password")
    assert not re.search("POSTROOM_|postroom account", remote.refusal("list_folders"))
    assert statuses(remote.at(other), remote) == [401, 401]
    assert app.refresh(tokens.json()["refresh_token"]).json()["error"] == "invalid_grant"


@pytest.mark.parametrize("way", ["page", "revocation"])
def test_an_apps_links_and_login_end_with_it(service: Service, alice: User, way: str) -> None:
    app = open_to_all(service)
    alice.deliver("INBOX", [Delivery(compose("A", ".", to=alice.address, files={"a.txt": b"a"}))])
    tokens = [app.redeem(app.code(alice)) for _ in range(2)]
    links = []
    for remote in map(app.remote, tokens):
        ref = contract.file_ref(remote.call("search_emails", hasAttachment=True), "a.txt")
        page, ticket = contract.upload_page(remote.call("create_upload_link")).split("#")
        headers = {"X-Upload-Ticket": ticket}
        put = service.http.put(f"{page}/a.txt?more=1", headers=headers, content="a")
        download = contract.download_link(remote.call("create_download_link", refs=[ref]))
        links.append((download, page, {"X-Upload-Ticket": put.json()["nextTicket"]}))

    account = Account(service.http, app.url, alice)
    if way == "page":
        account.do("disconnect", app=account.apps()[0])
    else:
        revocation = {"client_id": app.id, "token": tokens[0].json()["refresh_token"]}
        service.http.post(f"{app.url}/revoke", data=revocation)
    wait_until(lambda: len(alice.uids("drafts")) == 1)
    for (download, page, headers), works in zip(links, (False, True), strict=True):
        assert service.http.get(download).is_success == works
        assert service.http.put(f"{page}/b.txt", headers=headers, content="b").is_success == works


def test_a_password_leaves_the_file_with_the_last_app(service: Service, alice: User) -> None:
    app = open_to_all(service)
    app.connect(alice).call("send_email", to=[alice.address], subject="Kept", body=".")
    account = Account(service.http, app.url, alice)
    (id_,) = account.apps()
    with closing(sqlite3.connect(service.home / "state.db")) as database:
        ((login,),) = database.execute("SELECT login FROM consents")
    assert login in service.stored()
    account.do("disconnect", app=id_)
    assert login not in service.stored()
    assert "Sent from" in Account(service.http, app.url, alice).text()


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_erasing_during_a_send_leaves_nothing(service: Service, alice: User, database: str) -> None:
    web, bob = Web(service.stack), service.stack.user("bob")
    if database == "postgres":
        service.on_postgres()
    app = open_to_all(service, web.authority)
    remote = app.connect(alice).at(service.start("--open-signup", "--public-url", app.url))
    remote.call("send_email", to=[alice.address], subject="Earlier", body=".")
    (user,) = user_ids(service)
    bystander, account = app.connect(bob), Account(service.http, app.url, alice)
    assert (user in service.stored(), alice.address in service.stored()) == (True, True)

    files = [{"url": web.publish("slow.txt", b"late", delay=3)}]
    with ThreadPoolExecutor() as pool:
        message = {"to": [bob.address], "subject": "Late", "body": ".", "attachments": files}
        sending = pool.submit(lambda: remote.attempt("send_email", **message))
        wait_until(lambda: account.text().count("· ") == 2)
        assert "Erased" in account.do("erase").text
        text, _ = sending.result()
    assert text.startswith("Sent") == bool(bob.uids("INBOX"))
    assert alice.address not in service.stored()
    assert statuses(remote, bystander) == [401, 200]
    assert "Nothing is held" in Account(service.http, app.url, alice).text()


def test_repeated_erasing_puts_off_only_its_own_rewrites(service: Service, alice: User) -> None:
    app = open_to_all(service)

    def leaves_traces() -> bool:
        app.connect(alice)
        page = Account(service.http, app.url, alice).do("erase").text
        assert "Erased" in page
        return "Traces may remain" in page

    assert [leaves_traces() for _ in range(4)] == [False, False, False, True]
    with closing(sqlite3.connect(service.home / "state.db")) as database:
        due = "SELECT 1 FROM memos WHERE kind = 'compaction due'"
        assert database.execute(due).fetchall()
        service.start("--open-signup")
        wait_until(lambda: not database.execute(due).fetchall())
    # The address is only text in the proxy's header.
    service.http.headers["X-Forwarded-For"] = "192.0.2.1"
    assert not leaves_traces()


def test_a_user_has_only_so_many_apps(service: Service, alice: User) -> None:
    app = open_to_all(service)
    app.connect(alice)
    copy = "SELECT 'c{0}', owner, detail, 'c{0}', created, expires, login FROM consents LIMIT 1"
    service.sql("".join(f"INSERT INTO consents {copy.format(n)};" for n in range(99)))
    assert "has 100 apps connected" in app.submit(alice).text
    Account(service.http, app.url, alice).do("disconnect", app="c0")
    assert statuses(app.connect(alice)) == [200]


@pytest.mark.parametrize("way", ["revoke", "erase"])
def test_a_session_ends_with_its_token(service: Service, alice: User, way: str) -> None:
    url, token = service.operated_by(alice).start().url, service.token()
    session = Account(service.http, url, alice, password=token)
    assert "Your account" in session.text()
    if way == "revoke":
        service.run("token", "revoke", token).check_returncode()
    else:
        Account(service.http, url, alice).do("erase")
    assert "<h1>Sign in</h1>" in session.text()


def test_the_operator_can_erase_a_guest(service: Service, alice: User) -> None:
    app = open_to_all(service)
    remote, bystander = app.connect(alice), app.connect(service.stack.user("bob"))
    remote.call("send_email", to=[alice.address], subject="Mine", body=".")
    assert "Erased 1 guest" in service.run("guest", "erase", alice.address).stdout
    assert statuses(remote, bystander) == [401, 200]
    assert alice.address not in service.stored()
    assert "nothing is held" in service.run("guest", "erase", alice.address).stderr


def test_one_of_several_accounts_does_not_see_what_tokens_did(
    service: Service, alice: User
) -> None:
    bob = service.stack.user("bob")
    for user in (alice, bob):
        servers = replace(user, home=service.home).environment()
        add = ("account", "add", "--yes", "--caldav", "none", "--carddav", "none")
        service.run(*add, **servers).check_returncode()
    url, token = service.start().url, service.token()
    message = {"to": [bob.address], "subject": "His", "body": ".", "account": bob.address}
    Remote(service.http, url, token).call("send_email", **message)
    App(service.http, url).connect(bob)

    page = Account(service.http, url, alice).text()
    assert ("bearer token" in page, "Notes" in page, bob.address in page) == (True, False, False)
    assert f"Sent from {bob.address}" in Account(service.http, url, alice, password=token).text()
