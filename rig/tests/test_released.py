"""What each release stored opens whole, on SQLite and on PostgreSQL."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from fixtures.hosted import Account, App, Remote
from fixtures.released import FOLDER, PUBLIC_URL, World, world
from tests.assistant import digests, digests_of, received

RELEASES = [file.parent.name for file in FOLDER.glob("*/sqlite.json")]
Given = dict[str, Any]
pytestmark = [
    pytest.mark.parametrize("release", RELEASES),
    pytest.mark.parametrize("database", ["sqlite", "postgres"]),
]


@pytest.fixture
def place(binary: Path) -> Iterator[World]:
    with world(binary) as made:
        yield made


@pytest.fixture
def given(place: World, release: str, database: str) -> Given:
    return place.restore(release, database)


def start(place: World, given: Given) -> App:
    url = place.service.start("--open-signup", "--public-url", PUBLIC_URL).url
    return App(place.service.http, url, given["client"])


def test_settings_ids_references_links_and_the_send_record_hold(place: World, given: Given) -> None:
    service, sam = place.service, place.users["sam"]
    read = service.run("call", "read_email", json.dumps({"ids": [given["owner"]["message"]]}))
    assert "See the file." in read.stdout, read.stderr

    url = start(place, given).url
    for name, sender in (("owner", b"Olive Owner"), ("guest", b"Gus Guest")):
        held = given[name]
        remote = Remote(service.http, url, held["token"])
        assert "See the file." in remote.call("read_email", ids=[held["message"]])
        assert service.http.get(url + held["download"]).content == b"the plan"
        repeat = remote.refusal("send_email", to=[sam.address], subject="Once", body=".")
        assert "Already sent" in repeat

        address, ticket = (
            f"{url}/u/{held['upload']}/second.txt",
            {"X-Upload-Ticket": held["ticket"]},
        )
        service.http.put(address, headers=ticket, content="second").raise_for_status()
        files = [{"fileRef": held["ref"]}, {"uploadId": held["upload"]}]
        remote.call("send_email", to=[sam.address], subject=name, body=".", attachments=files)
        expected = {"plan.txt": b"the plan", "first.txt": b"first", "second.txt": b"second"}
        assert digests(received(sam, name)) == digests_of(expected)
        assert sender in sam.wait_for("INBOX", name).raw
    assert "send_email" not in Remote(service.http, url, given["owner_by_password"]).tools()


def test_a_refresh_token_works_and_a_spent_one_ends_its_consent(place: World, given: Given) -> None:
    app = start(place, given)
    remote = app.remote(app.refresh(given["refresh"]))
    other = Remote(app.http, app.url, given["guest_typed_otherwise"])
    assert "INBOX" in remote.call("list_folders")
    assert app.refresh(given["spent"]).json()["error"] == "invalid_grant"
    assert (remote.post().status_code, other.post().status_code) == (401, 200)


def test_each_mailbox_has_one_page_with_all_of_its_apps(place: World, given: Given) -> None:
    service, users = place.service, place.users
    # A start under the wrong key must lose nothing.
    key, service.settings["POSTROOM_SECRET_KEY"] = service.settings["POSTROOM_SECRET_KEY"], "x" * 32
    start(place, given)
    service.settings["POSTROOM_SECRET_KEY"] = key
    url = start(place, given).url

    for name, apps in (("owner", 2), ("guest", 2), ("former", 0)):
        account = Account(service.http, url, users[name])
        assert len(account.apps()) == apps, name
        assert f"Sent from {users[name].address} to {users['sam'].address}" in account.text()

    assert "Erased" in Account(service.http, url, users["guest"]).do("erase").text
    tokens = (given["guest"]["token"], given["guest_typed_otherwise"], given["owner"]["token"])
    assert [Remote(service.http, url, each).post().status_code for each in tokens] == [
        401,
        401,
        200,
    ]
    assert users["guest"].address not in service.stored()
    assert users["guest"].uids("drafts") == []
