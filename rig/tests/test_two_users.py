"""Two people on two replicas behind nginx, with the official TypeScript client and Chromium."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, expect

from fixtures import contract
from fixtures.documents import invoice
from fixtures.hosted import Remote, Service
from fixtures.messages import compose
from fixtures.web import Web
from mailstack.user import Delivery, User
from tests.assistant import digests, digests_of, received
from tests.screens import fill_in


class Person:
    """Someone with a browser, who connects their assistant."""

    def __init__(self, user: User, page: Page, host: "subprocess.Popen[str]") -> None:
        self.user = user
        self.page = page
        self.host = host
        page.goto(self._hear())
        expect(page.locator("h1")).to_have_text("Notes <i>& more</i> wants to use your mail")
        page.get_by_label("Read, draft and send").check()
        self.sign_in("Connect")
        page.wait_for_url("**/callback?*")
        self.tokens = self._ask(page.url)

    def sign_in(self, button: str) -> None:
        fill_in(self.page, self.user)
        self.page.get_by_role("button", name=button).click()

    def call(self, tool: str, *, refused: bool = False, **arguments: object) -> str:
        result = self._ask(json.dumps({"name": tool, "arguments": arguments}))
        assert bool(result.get("isError")) == refused, result
        return str(result["content"][0]["text"])

    def race(self, copies: int, tool: str) -> list[str]:
        results = self._ask(json.dumps({"race": copies, "name": tool}))
        return [result["content"][0]["text"] for result in results]

    def upload(self, name: str, data: bytes) -> str:
        link = self.call("create_upload_link")
        self.page.goto(contract.upload_page(link))
        expect(self.page.locator("#drop")).to_be_visible()
        picker = self.page.locator("input[type=file]")
        picker.set_input_files({"name": name, "mimeType": "text/plain", "buffer": data})
        self.page.get_by_role("button", name="Done").click()
        upload = contract.upload_id(link)
        assert "is complete" in self.call("check_upload", uploadId=upload, waitSeconds=30)
        return upload

    def _ask(self, line: str) -> Any:
        print(line, file=self.host.stdin, flush=True)
        return self._hear()

    def _hear(self) -> Any:
        assert self.host.stdout
        return json.loads(self.host.stdout.readline())


@pytest.fixture
def url(service: Service) -> str:
    return service.on_postgres().behind_proxy(2, "--open-signup")[0]


@pytest.fixture
def people(service: Service, url: str, browser: Browser) -> Iterator[list[Person]]:
    script, pipe = Path(__file__).with_name("remote_host.mjs"), subprocess.PIPE
    command = ["node", str(script), f"{url}/mcp", Web(service.stack).publish("callback", b"Back.")]
    env = {"PATH": os.environ["PATH"], "NODE_EXTRA_CA_CERTS": str(service.stack.ca_file)}
    with ExitStack() as cleanup:

        def person(name: str) -> Person:
            context = cleanup.enter_context(browser.new_context(ignore_https_errors=True))
            host = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True)
            cleanup.enter_context(host)
            cleanup.callback(host.kill)
            return Person(service.stack.user(name), context.new_page(), host)

        yield [person("alice"), person("bob")]


def test_the_client_stays_connected_through_ten_racing_refreshes(
    service: Service, people: list[Person]
) -> None:
    for person in people:
        assert ["INBOX" in text for text in person.race(10, "list_folders")] == [True] * 10
        # It still holds the refresh token that they all used.
        assert "INBOX" in person.call("list_folders")
    logs = [log.read_text() for log in service.home.glob("*.log")]
    assert sum(log.count('"route":"/token","status":200') for log in logs) == 2 * (1 + 10 + 1)
    assert not any('"route":"/token","status":4' in log for log in logs)


def test_each_has_their_own_mail_and_nothing_of_the_others(
    service: Service, url: str, people: list[Person]
) -> None:
    sam, (alice, bob) = service.stack.user("sam"), people
    secrets = ["Confidential"]
    for number, (own, other) in enumerate([(alice, bob), (bob, alice)], 4711):
        files = {"invoice.pdf": invoice(number), "note.txt": own.user.address.encode()}
        pdf = {"invoice.pdf": files["invoice.pdf"]}
        letter = compose("Confidential", "See the file.", to=own.user.address, files=pdf)
        own.user.deliver("INBOX", [Delivery(letter)])
        (message,) = contract.message_ids(own.call("search_emails", subject="Confidential"))
        ref = contract.file_ref(own.call("read_email", ids=[message]), "invoice.pdf")
        assert str(number) in own.call("read_attachment", refs=[ref])
        link = contract.download_link(own.call("create_download_link", refs=[ref]))
        assert service.http.get(link).content == files["invoice.pdf"]
        upload = own.upload("note.txt", files["note.txt"])

        other.call("read_email", ids=[message], refused=True)
        other.call("read_attachment", refs=[ref], refused=True)
        other.call("create_download_link", refs=[ref], refused=True)
        other.call("check_upload", uploadId=upload, refused=True)
        sources = [{"fileRef": ref}, {"uploadId": upload}]
        for source in sources:
            other.call("save_draft", attachments=[source], refused=True)

        subject = f"Confidential {number}"
        own.call("send_email", to=[sam.address], subject=subject, body=".", attachments=sources)
        assert digests(received(sam, subject)) == digests_of(files)
        secrets += [own.user.password, own.tokens["access_token"], own.tokens["refresh_token"]]
        secrets.append(link.split("/")[4])

    database = service.settings["POSTROOM_DATABASE_URL"]
    logs = [log.read_text() for log in service.home.glob("*.log")]
    assert [("/mcp" in log) for log in logs] == [True] * 3
    held = "".join(logs) + service.stack.postgres().dump(database)
    assert [secret for secret in secrets if secret in held] == []

    alice.page.goto(f"{url}/account")
    alice.sign_in("Sign in")
    record = alice.page.locator("main")
    expect(record).to_contain_text(f"Sent from {alice.user.address} to {sam.address}")
    expect(record).to_contain_text("Downloaded invoice.pdf")
    expect(record).not_to_contain_text(bob.user.address)
    alice.page.get_by_text("Erase what this service holds").click()
    alice.page.get_by_role("button", name="Erase").click()
    expect(alice.page.locator("h1")).to_have_text("Erased")
    assert alice.user.address not in service.stack.postgres().dump(database)
    remotes = [Remote(service.http, url, each.tokens["access_token"]) for each in people]
    assert [each.post().status_code for each in remotes for _ in range(2)] == [401, 401, 200, 200]
