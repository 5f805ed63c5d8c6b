"""Signing in to `postroom serve`: OAuth's rules, and who is let in."""

import json
from collections.abc import Iterable, Iterator

import httpx2 as httpx
import pytest

from fixtures.hosted import CALLBACK, HELLO, Account, App, Remote, Service
from fixtures.mock_servers import MockServer, smtp_without_login
from fixtures.web import Web
from mailstack.sandbox import DOMAIN, HOST
from mailstack.user import User


@pytest.fixture
def alice(service: Service) -> User:
    return service.stack.user("alice")


@pytest.fixture
def app(service: Service, alice: User) -> App:
    return App(service.http, service.operated_by(alice).start().url)


def error_of(response: httpx.Response) -> str:
    return str(response.json()["error"])


def test_a_refresh_can_be_repeated_until_its_consent_ends(app: App, alice: User) -> None:
    """test_released.py has a token that is used again after the time for that."""
    first = app.redeem(app.code(alice))
    second = app.refresh(first.json()["refresh_token"])
    assert alice.address in app.remote(second).post("initialize", **HELLO).text
    repeat = app.refresh(first.json()["refresh_token"])
    assert repeat.json()["refresh_token"] == second.json()["refresh_token"]
    assert app.remote(repeat).post().status_code == 200

    revocation = {"client_id": app.id, "token": second.json()["refresh_token"]}
    app.http.post(f"{app.url}/revoke", data=revocation)
    assert error_of(app.refresh(first.json()["refresh_token"])) == "invalid_grant"


def test_a_level_is_granted_with_those_below_it(app: App, alice: User) -> None:
    levels = ("read", "draft", "send")
    scopes = [app.redeem(app.code(alice, access=level)).json()["scope"] for level in levels]
    assert [set(scope.split()) for scope in scopes] == [set(levels[:n]) for n in (1, 2, 3)]


def test_an_app_that_gets_no_token_is_forgotten_after_an_hour(
    service: Service, app: App, alice: User
) -> None:
    unused = App(service.http, app.url)
    app.connect(alice)
    service.sql(f"UPDATE credentials SET expires = expires - {61 * 60 * 1000}")
    assert [service.http.get(each.page()).status_code for each in (app, unused)] == [200, 400]


def test_a_code_needs_its_verifier_and_works_once(app: App, alice: User) -> None:
    code = app.code(alice)
    assert error_of(app.redeem(code, code_verifier="x" * 43)) == "invalid_grant"
    assert error_of(app.redeem(code, resource="https://other.example.test/mcp")) == "invalid_target"
    remote = app.remote(app.redeem(code))
    assert remote.post().status_code == 200
    assert error_of(app.redeem(code)) == "invalid_grant"
    assert remote.post().status_code == 401


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_token_can_be_revoked(app: App, alice: User, kind: str) -> None:
    tokens = app.redeem(app.code(alice))
    form = {"client_id": app.id, "token": tokens.json()[kind]}
    assert app.http.post(f"{app.url}/revoke", data=form).status_code == 200
    assert app.remote(tokens).post().status_code == 401
    assert error_of(app.refresh(tokens.json()["refresh_token"])) == "invalid_grant"


def test_a_token_works_only_at_the_address_it_is_for(
    service: Service, app: App, alice: User
) -> None:
    remote = app.connect(alice)
    assert remote.at(service.start("--public-url", app.url)).post().status_code == 200
    assert remote.at(service.start()).post().status_code == 401


def test_a_faulty_request_redirects_nobody(app: App) -> None:
    for change in (
        {"redirect_uri": f"{CALLBACK}/more"},
        {"redirect_uri": "http://localhost.example.test/callback"},
        {"code_challenge_method": "plain"},
        {"resource": "https://other.example.test/mcp"},
        {"client_id": "unknown"},
    ):
        assert app.http.get(app.page(**change)).status_code == 400, change
    for redirect in ("http://other.example.test/", "javascript:alert(1)"):
        assert error_of(app.register([redirect])) == "invalid_redirect_uri"

    on_a_port = "http://localhost:4321/callback"
    denied = app.http.post(app.page(redirect_uri=on_a_port), data={"decision": "deny"})
    assert denied.headers["Location"].startswith(f"{on_a_port}?")
    query = httpx.URL(denied.headers["Location"]).params
    assert (query["error"], query["state"], query["iss"]) == ("access_denied", "as it was", app.url)


def test_the_person_picks_the_access_and_the_recipients(
    service: Service, app: App, alice: User
) -> None:
    sam, eve = service.stack.user("sam"), service.stack.user("eve")
    tokens = app.redeem(app.code(alice, access="read"))
    assert tokens.json()["scope"] == "read"
    assert "save_draft" not in app.remote(tokens).tools()
    assert 'value="send"' not in app.http.get(app.page(scope="draft")).text.partition("<body>")[2]
    assert app.submit(alice, send_to="sam").status_code == 400

    remote = app.connect(alice, send_to=sam.address)
    remote.call("send_email", to=[sam.address], subject="Yes", body=".")
    remote.refusal("send_email", to=[eve.address], subject="No", body=".")
    assert (len(sam.uids("INBOX")), eve.uids("INBOX")) == (1, [])


def test_a_bearer_token_signs_in_with_no_more_than_its_access(
    service: Service, app: App, alice: User
) -> None:
    tools = app.connect(alice, password=service.token(POSTROOM_ACCESS="draft")).tools()
    assert ("save_draft" in tools, "send_email" in tools) == (True, False)


def test_an_app_ends_with_the_token_that_signed_it_in(
    service: Service, app: App, alice: User
) -> None:
    token, other = service.token(), app.connect(alice, password=service.token())
    tokens = app.redeem(app.code(alice, password=token))
    assert service.run("token", "revoke", token).returncode == 0
    assert (app.remote(tokens).post().status_code, other.post().status_code) == (401, 200)
    assert error_of(app.refresh(tokens.json()["refresh_token"])) == "invalid_grant"


def test_a_person_can_narrow_a_tokens_recipients_and_not_widen_them(
    service: Service, app: App, alice: User
) -> None:
    sam, eve = service.stack.user("sam"), service.stack.user("eve")
    token = service.token(POSTROOM_SEND_TO=f"@{DOMAIN}")
    for wider in ("@elsewhere.test", f"{sam.address},a@elsewhere.test"):
        assert "may mail only" in app.submit(alice, password=token, send_to=wider).text
    remote = app.connect(alice, password=token, send_to=sam.address)
    remote.refusal("send_email", to=[eve.address], subject="No", body=".")
    remote.call("send_email", to=[sam.address], subject="Yes", body=".")


def test_guesses_at_one_login_count_under_any_address(service: Service, alice: User) -> None:
    app = App(service.http, service.start("--open-signup").url)
    login = {"user": alice.address.upper()}
    for number, password in enumerate(["", f"{alice.password}\0", *"12345678"]):
        guess = app.submit(alice, address=f"a{number}@{DOMAIN}", password=password, **login)
        assert guess.status_code == 403
    assert app.submit(alice, address=f"another@{DOMAIN}", **login).status_code == 429


def test_guesses_from_one_network_count_together(service: Service, app: App, alice: User) -> None:
    """The addresses are only text in the proxy's header, of which the last entry is its own."""

    def status(forwarded_for: str, **changes: str) -> int:
        service.http.headers["X-Forwarded-For"] = forwarded_for
        return app.submit(alice, **changes).status_code

    for number in range(40):
        assert status(f"192.0.2.{number}, 2001:db8::{number}", address=f"a{number}@{DOMAIN}") == 403
    assert (status("2001:db8::ffff"), status("2001:db8:0:1::1")) == (429, 303)


def test_retries_at_a_locked_address_lock_out_nobody_else(app: App, alice: User) -> None:
    retries = [app.submit(alice, address=f"locked@{DOMAIN}").status_code for _ in range(45)]
    assert retries == [403] * 10 + [429] * 35
    assert app.submit(alice).status_code == 303


def test_strangers_and_guessers_stay_out(service: Service, app: App, alice: User) -> None:
    assert app.submit(service.stack.user("stranger")).status_code == 403
    wrong = [app.submit(alice, password="postroom_token_wrong").status_code for _ in range(9)]
    assert [*wrong, app.submit(alice, password="wrong").status_code] == [403] * 10
    assert app.submit(alice).status_code == 429


def test_an_app_can_be_known_by_its_metadata_document(service: Service, alice: User) -> None:
    web = Web(service.stack)
    service.operated_by(alice)
    url = f"https://{web.authority}/app.json"
    document = {"client_id": url, "client_name": "<b>Notes</b>", "redirect_uris": [CALLBACK]}
    document |= {"token_endpoint_auth_method": "private_key_jwt", "jwks_uri": f"{url}.keys"}
    web.publish("app.json", json.dumps(document).encode())
    guarded = App(service.http, service.reaching(web.authority).start().url, url)
    assert "not at a public address" in service.http.get(guarded.page()).text

    app = App(service.http, service.start("--client-host", web.authority).url, url)
    other_port = Web(service.stack).publish("app.json", b"{}")
    assert "not at a public address" in service.http.get(app.page(client_id=other_port)).text
    assert "&lt;b&gt;Notes&lt;/b&gt;" in service.http.get(app.page()).text
    assert app.connect(alice).post().status_code == 200
    impostor = web.publish("copy.json", json.dumps(document).encode())
    assert service.http.get(app.page(client_id=impostor)).status_code == 400
    web.redirects["/app.json"] = impostor
    assert "not at the address that the app gave" in service.http.get(app.page()).text


def test_a_stored_document_stands_in_while_its_site_refuses(service: Service, alice: User) -> None:
    statuses = [200]

    def site(heard: Iterable[str]) -> Iterator[str]:
        next(line for line in heard if not line.strip())
        body = json.dumps({"client_id": url, "redirect_uris": [CALLBACK]})
        yield f"HTTP/1.0 {statuses[-1]} \r\nContent-Length: {len(body) + 2}\r\n\r\n{body}"

    authority = MockServer(service.stack.root, site).authority
    url = f"https://{authority}/app.json"
    app = App(service.http, service.operated_by(alice).start("--client-host", authority).url, url)
    for status, expected in ((403, 400), (200, 200), (403, 200), (503, 200), (404, 400)):
        statuses.append(status)
        assert service.http.get(app.page()).status_code == expected, statuses


def test_an_operator_can_leave_only_registration(service: Service, alice: User) -> None:
    url = service.operated_by(alice).start("--no-client-documents").url
    metadata = service.http.get(f"{url}/.well-known/oauth-authorization-server").json()
    assert metadata["client_id_metadata_document_supported"] is False
    by_document = App(service.http, url, Web(service.stack).publish("app.json", b"{}"))
    assert "must register" in service.http.get(by_document.page()).text
    assert App(service.http, url).connect(alice).post().status_code == 200


def test_a_guest_can_name_only_public_servers(service: Service, alice: User) -> None:
    app, ports = App(service.http, service.start("--open-signup").url), alice.ports
    for unlisted in (
        {"imap": f"localhost:{ports.imaps}"},
        {"imap": f"imap://{HOST}:{ports.imap}"},
        {"smtp": f"smtp://{HOST}:{ports.smtp}"},
    ):
        assert "not at a public address" in app.submit(alice, **unlisted).text, unlisted
    for field in ("imap", "smtp"):
        assert app.submit(alice, **{field: f"maildir:{service.home}"}).status_code == 400
    assert alice.password not in app.submit(alice, imap="a b").text


def test_a_guest_cannot_send_through_a_server_that_takes_no_login(
    service: Service, alice: User
) -> None:
    server = MockServer(service.stack.root, smtp_without_login).authority
    app = App(service.http, service.reaching(server).start("--open-signup").url)
    assert "switched off" in app.submit(alice, smtp=server).text


def test_a_guest_has_a_calendar_at_a_public_address(service: Service, alice: User) -> None:
    dav = service.stack.dav(alice)
    dav.put("calendar", {})
    guarded, port = App(service.http, service.start("--open-signup").url), httpx.URL(dav.url).port
    for field, url in (("caldav", dav.url), ("carddav", f"http://localhost:{port}")):
        assert "may reach" in guarded.submit(alice, **{field: url}).text
    assert "list_events" not in guarded.connect(alice).tools()

    service.settings["POSTROOM_FETCH_ALLOW"] += f",{HOST}:{port}"
    url = service.start("--open-signup", "--public-url", guarded.url).url
    remote = App(service.http, url).connect(alice, caldav=dav.url)
    times = {"start": "2030-01-07T10:00", "end": "2030-01-07T11:00", "timeZone": "Europe/Berlin"}
    remote.call("save_event", title="Dentist", **times)
    assert ["Dentist" in event for event in dav.events()] == [True]
    week = {"from": "2030-01-06", "to": "2030-01-12"}
    assert "Dentist" in remote.call("list_events", **week)
    # The guard holds at each use, and not only at the sign-in.
    assert "may reach" in Remote(service.http, guarded.url, remote.token).refusal(
        "list_events", **week
    )


def test_a_guest_is_served_only_while_admitted(service: Service, alice: User) -> None:
    closed = service.start("--allow-domain", "elsewhere.test")
    assert App(service.http, closed.url).submit(alice).status_code == 403

    url = service.start("--allow-domain", DOMAIN.upper()).url
    remote = App(service.http, url).connect(alice)
    assert "INBOX" in remote.call("list_folders")
    narrowed = service.start("--public-url", url, "--allow-domain", "elsewhere.test")
    service.settings["POSTROOM_SECRET_KEY"] = "another key, of a sufficient length"
    rekeyed = service.start("--public-url", url, "--open-signup")
    assert [remote.at(each).post().status_code for each in (narrowed, rekeyed)] == [401, 401]


def test_one_user_cannot_disconnect_another(service: Service, alice: User) -> None:
    bob, url = service.stack.user("bob"), service.start("--open-signup").url
    remote, _ = (App(service.http, url).connect(user) for user in (alice, bob))
    (app,) = Account(service.http, url, alice).apps()
    for user, answer, status in ((bob, 409, 200), (alice, 303, 401)):
        assert Account(service.http, url, user).do("disconnect", app=app).status_code == answer
        assert remote.post().status_code == status
