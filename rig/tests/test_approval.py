"""Approval, progress and cancellation over HTTP, and through the official client."""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2 as httpx
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult

from bench.tokens import count_tokens
from fixtures import contract
from fixtures.hosted import Account, App, Remote, Service, wait_until
from fixtures.messages import compose
from fixtures.talk import Talk
from hosts.slow_link import SlowLink
from mailstack.sandbox import HOST
from mailstack.stack import Stack
from mailstack.user import Delivery, User
from tests.assistant import text_of

FORMS: dict[str, object] = {"elicitation": {"form": {}}}
YES = {"approval": {"action": "accept", "content": {"send": True}}}


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_shows_the_form(binary: Path, stack: Stack, mode: str) -> None:
    alice, sam = stack.user("alice"), stack.user("sam")
    answers = [False, True]

    async def person(_: object, form: ElicitRequestParams) -> ElicitResult:
        assert f"To: {sam.address}" in form.message
        return ElicitResult(action="accept", content={"send": answers.pop(0)})

    server = StdioServerParameters(command=str(binary), args=["mcp"], env=alice.environment())
    async with Client(server, mode=mode, elicitation_callback=person) as client:  # type: ignore[arg-type]
        for start, delivered in [("Not sent", 0), ("Sent", 1)]:
            result = await client.call_tool("send_email", {"to": [sam.address], "body": "Hi"})
            assert text_of(result).startswith(start)
            assert len(sam.messages("INBOX")) == delivered


def test_a_yes_works_once_at_any_replica_and_only_for_its_own_app(service: Service) -> None:
    alice, sam = service.stack.user("alice"), service.stack.user("sam")
    url, (first, second) = service.on_postgres().behind_proxy(2, "--open-signup")
    hers, her_other, his = (App(service.http, url).connect(user) for user in (alice, alice, sam))
    call = {"name": "send_email", "arguments": {"to": [sam.address], "again": True}}

    def post(remote: Remote, **more: object) -> Any:
        return remote.stateless("tools/call", FORMS, **call, **more).json()["result"]

    answered = {"requestState": post(hers.at(first))["requestState"], "inputResponses": YES}
    for stranger in (her_other, his):
        assert post(stranger, **answered)["resultType"] == "input_required"
    assert not sam.messages("INBOX")
    assert post(hers.at(second), **answered)["content"][0]["text"].startswith("Sent")
    assert post(hers.at(first), **answered)["resultType"] == "input_required"
    assert len(sam.messages("INBOX")) == 1
    assert "asked yet" not in Account(service.http, url, alice).text()


@dataclass
class SlowSend:
    """Two replicas behind the documented proxy, and a message that takes 20 seconds to leave."""

    remote: Remote
    elsewhere: Remote
    link: SlowLink
    sam: User
    call: dict[str, Any]

    @contextmanager
    def under_way(self, request: httpx.Request) -> Iterator[Iterator[Any]]:
        """The rest of the request's messages, once one has said that bytes are leaving."""
        body = json.loads(request.content)
        body["params"].setdefault("_meta", {})["progressToken"] = "p"
        headers = {name: value for name, value in request.headers.items() if "length" not in name}
        with self.remote.http.stream("POST", request.url, headers=headers, json=body) as response:
            lines = (line for line in response.iter_lines() if line.startswith("data: {"))
            messages = (json.loads(line.removeprefix("data:")) for line in lines)
            assert any("Sending: " in each["params"].get("message", "") for each in messages)
            yield messages

    def old_request(self, request_id: int = 7) -> httpx.Request:
        return self.remote.request({"id": request_id, "method": "tools/call", "params": self.call})

    def cancel(self, request_id: int) -> None:
        message = {"method": "notifications/cancelled", "params": {"requestId": request_id}}
        assert self.remote.http.send(self.elsewhere.request(message)).status_code == 202

    def repeat(self) -> str:
        return self.elsewhere.attempt("send_email", **self.call["arguments"])[0]


@pytest.fixture
def slow(service: Service) -> Iterator[SlowSend]:
    alice, sam = service.stack.user("alice"), service.stack.user("sam")
    files = {"big.bin": random.Random(1).randbytes(1_500_000)}
    alice.deliver("INBOX", [Delivery(compose("Big", "Hi", to=alice.address, files=files))])
    with SlowLink(alice.ports.smtps, 100_000) as link:
        service.settings["POSTROOM_SMTP"] = f"smtps://{HOST}:{link.port}"
        url, (_, second) = service.on_postgres().operated_by(alice).behind_proxy(2)
        remote = Remote(service.http, url, service.token())
        refs = contract.file_refs(remote.call("search_emails", hasAttachment=True))
        call = {"name": "send_email", "arguments": {"to": [sam.address], "attachments": refs}}
        yield SlowSend(remote, remote.at(second), link, sam, call)
        link.shutdown()


def test_a_notification_at_any_replica_cancels_a_send(slow: SlowSend) -> None:
    for _ in range(2):  # The proxy takes the replicas in turn.
        with slow.under_way(slow.old_request()) as messages:
            slow.cancel(7)
            assert "cancelled" in [*messages][-1]["result"]["content"][0]["text"]
    assert not slow.sam.messages("INBOX")


def test_closing_the_response_cancels_a_send_in_the_current_revision(slow: SlowSend) -> None:
    with slow.under_way(slow.remote.stateless_request("tools/call", {}, **slow.call)):
        pass
    with slow.under_way(slow.old_request()) as messages:
        assert not slow.sam.messages("INBOX")
        slow.cancel(7)
        assert "cancelled" in str([*messages])


def test_neither_a_hang_up_nor_a_stale_notification_cancels_in_an_old_one(slow: SlowSend) -> None:
    slow.cancel(7)
    with slow.under_way(slow.old_request()):
        slow.cancel(8)
    assert slow.repeat().startswith("Still sending")
    wait_until(lambda: slow.repeat().startswith("Already sent"))
    assert len(slow.sam.messages("INBOX")) == 1


def test_revoking_a_token_stops_the_send_that_it_began(slow: SlowSend, service: Service) -> None:
    with slow.under_way(slow.old_request()) as messages:
        service.sql("UPDATE consents SET expires = 0")
        assert "cancelled" in str([*messages])
    assert not slow.sam.messages("INBOX")


def test_a_call_that_is_cancelled_while_it_waits_for_a_permit_does_nothing(
    service: Service,
) -> None:
    alice, sam = service.stack.user("alice"), service.stack.user("sam")
    remote = Remote(service.http, service.operated_by(alice).start().url, service.token())
    upload = contract.upload_id(remote.call("create_upload_link"))
    wait = {"name": "check_upload", "arguments": {"uploadId": upload, "waitSeconds": 50}}
    send = {"name": "send_email", "arguments": {"to": [sam.address]}}

    def post(request_id: int, call: dict[str, Any], stream: bool = False) -> httpx.Response:
        message = {"id": request_id, "method": "tools/call", "params": call}
        return service.http.send(remote.request(message), stream=stream)

    def cancel(request_id: int) -> None:
        message = {"method": "notifications/cancelled", "params": {"requestId": request_id}}
        service.http.send(remote.request(message)).raise_for_status()

    # A response begins with its first progress notification, so each of these holds a permit.
    holders = [post(n, wait | {"_meta": {"progressToken": n}}, stream=True) for n in range(6)]
    with ThreadPoolExecutor(1) as pool:
        queued = pool.submit(post, 9, send)
        for _ in range(20):  # Until the send has surely arrived.
            time.sleep(0.1)
            cancel(9)
        cancel(0)
        assert "cancelled" in queued.result().text
    for holder in holders:
        holder.close()
    assert not sam.messages("INBOX")


def test_the_record_names_everyone_who_got_an_invitation(service: Service) -> None:
    alice, sam = service.stack.user("alice"), service.stack.user("sam")
    service.operated_by(alice).settings |= service.stack.dav(alice).environment()
    remote = Remote(service.http, service.start().url, service.token())
    remote.call("save_event", title="Review", start="2040-03-19T10:00", attendees=[sam.address])
    line = f"A message about an event: sent from {alice.address} to {sam.address}, with no file."
    assert line in Account(service.http, remote.url, alice).text()


def test_half_an_emoji_gets_a_json_rpc_error(service: Service) -> None:
    service.operated_by(service.stack.user("alice"))
    remote = Remote(service.http, service.start().url, service.token())
    request = remote.request({"id": 3, "method": "tools/call", "params": {"name": "HALF"}})
    headers = {name: value for name, value in request.headers.items() if "length" not in name}
    body = request.content.replace(b"HALF", rb"\ud83d")
    answer = service.http.post(request.url, headers=headers, content=body).json()
    assert (answer["id"], answer["error"]["code"]) == (3, -32602)


def test_the_whole_tool_list_is_under_4400_tokens(binary: Path, stack: Stack) -> None:
    user = stack.user("alice")
    settings = user.environment() | stack.dav(user).environment()
    with Talk([binary, "mcp"], user.home, settings | {"POSTROOM_ALLOW_DIRS": "/srv"}) as talk:
        tools = talk.greet().tools()
    assert {"save_event", "save_attachment"} <= tools.keys()
    assert count_tokens(json.dumps([*tools.values()], separators=(",", ":"))) < 4400
