"""`gateway --listen`, in front of the reference servers and a scripted one."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import httpx2 as httpx

from fixtures import contract
from fixtures.hosted import HELLO, Remote, Service, wait_until
from fixtures.talk import EVERYTHING, FILESYSTEM, Message
from tests import scripted


class Caller:
    """A client of revision 2025-11-25, with a session."""

    def __init__(self, remote: Remote, **capabilities: object) -> None:
        self.remote = remote
        greeting = remote.post("initialize", **{**HELLO, "capabilities": capabilities})
        self.session = {"Mcp-Session-Id": greeting.headers["Mcp-Session-Id"]}

    def tell(self, message: Message) -> None:
        assert self.remote.http.send(self.remote.request(message, self.session)).status_code == 202

    def call(self, tool: str, /, **arguments: object) -> httpx.Request:
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": "same"}}
        message = {"id": 7, "method": "tools/call", "params": params}
        return self.remote.request(message, self.session)


@contextmanager
def hearing(remote: Remote, request: httpx.Request) -> Iterator[Iterator[Any]]:
    """The messages of a stream, as they come."""
    with closing(remote.http.send(request, stream=True)) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def start(service: Service, *upstream: str) -> Remote:
    service.settings["PATH"] = os.environ["PATH"]
    replica = service.start("--", *upstream, command="gateway")
    return Remote(service.http, replica.url, service.token())


def received(service: Service, method: str | None) -> list[Any]:
    """The scripted server's messages of one kind."""
    log = service.home / "received.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [each for each in map(json.loads, lines) if each.get("method") == method]


def said(method: str, **rest: object) -> str:
    return json.dumps({"jsonrpc": "2.0", "method": method, **rest}) + "\n"


def test_callers_share_one_upstream_and_upload_to_it(service: Service) -> None:
    folder = service.home / "files"
    folder.mkdir()
    service.settings["PATH"] = os.environ["PATH"]
    replica = service.start("--", FILESYSTEM, str(folder), command="gateway")
    for token in ("unknown", service.token(POSTROOM_ACCESS="read")):
        assert Remote(service.http, replica.url, token).post().status_code == 401
    remote = Remote(service.http, replica.url, service.token())

    def write(number: int) -> str:
        assert remote.post("initialize", **HELLO).json()["id"] == 1
        path = str(folder / f"{number}.txt")
        link = remote.call("write_file_upload", path=path)
        page, ticket = contract.upload_page(link).split("#")
        assert page.startswith(replica.url)
        headers = {"X-Upload-Ticket": ticket}
        service.http.put(f"{page}/a.txt", headers=headers, content=f"File {number}")
        remote.call("write_file", path=path, content=contract.upload_id(link))
        return remote.call("read_text_file", path=path)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write, range(8))) == [f"File {number}" for number in range(8)]
    with hearing(remote, remote.request(None)) as unasked:
        replica.process.terminate()
        assert (list(unasked), replica.process.wait(30)) == ([], 0)


def test_each_caller_hears_their_own_progress_and_is_asked(service: Service) -> None:
    remote = start(service, EVERYTHING)
    first = Caller(remote, sampling={})

    def work(steps: int) -> None:
        call = Caller(remote).call("trigger-long-running-operation", duration=1, steps=steps)
        with hearing(remote, call) as messages:
            *progress, answer = (each for each in messages if "params" in each or "id" in each)
        assert [each["params"] for each in progress] == [
            {"progress": step + 1, "total": steps, "progressToken": "same"} for step in range(steps)
        ]
        assert (answer["id"], f"Steps: {steps}" in str(answer)) == (7, True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [2, 3, 5]))

    with hearing(remote, first.call("trigger-sampling-request", prompt="Say")) as messages:
        question = next(each for each in messages if each["method"] == "sampling/createMessage")
        text = {"type": "text", "text": "As you wish"}
        reply = {"role": "assistant", "content": text, "model": "test"}
        first.tell({"id": question["id"], "result": reply})
        assert "As you wish" in str(list(messages)[-1]["result"])


def test_a_cancellation_and_a_question_reach_no_other_caller(service: Service) -> None:
    remote = start(service, *scripted.command(service.home, [scripted.tool("work")]))
    ann, bob = Caller(remote, roots={}, elicitation={}), Caller(remote)
    (hello,) = received(service, "initialize")
    assert hello["params"]["capabilities"] == {"elicitation": {}}

    question = said("elicitation/create", id="first")
    with hearing(remote, ann.call("work", fault="hang", raw=question)) as anns:
        assert next(anns)["id"] == "first"
        # With two callers waiting, nothing says whose this question is.
        answer = service.http.send(bob.call("work", raw=said("elicitation/create", id="second")))
        assert answer.json()["id"] == 7
        cancel = {"method": "notifications/cancelled", "params": {"requestId": 7}}
        bob.tell(cancel)
        ann.tell({"id": "first", "result": {"action": "decline"}})
        wait_until(lambda: len(received(service, None)) == 2)
        outcomes = {each["id"]: "error" in each for each in received(service, None)}
        assert outcomes == {"first": False, "second": True}
        assert received(service, "notifications/cancelled") == []
        ann.tell(cancel)
        assert list(anns) == []
    wait_until(lambda: received(service, "notifications/cancelled"))
    (cancelled,) = received(service, "notifications/cancelled")
    assert cancelled["params"]["requestId"] == received(service, "tools/call")[0]["id"]

    with hearing(remote, bob.call("work", fault="hang", raw=said("elicitation/create", id=3))):
        pass
    wait_until(lambda: "has gone" in str(received(service, None)))


def test_listeners_hear_of_changes_while_their_token_lasts(service: Service) -> None:
    remote = start(service, *scripted.command(service.home, [scripted.tool("work")]))
    listener = Remote(service.http, remote.url, service.token())
    with hearing(listener, listener.request(None)) as unasked:
        remote.call("work", tools=[])
        assert next(unasked)["method"] == "notifications/tools/list_changed"
        service.run("token", "revoke", listener.token)
        remote.call("work", tools=[])
        assert list(unasked) == []
    assert service.http.send(listener.request(None)).status_code == 401


def test_a_subscription_keeps_its_id_and_ends_by_hanging_up(service: Service) -> None:
    remote = start(service, *scripted.command(service.home, [scripted.tool("work")]))
    field = "io.modelcontextprotocol/subscriptionId"
    subscribe = remote.stateless_request("subscriptions/listen", {}, arguments={"fault": "hang"})

    def first_notice() -> Any:
        with hearing(remote, subscribe) as messages:
            return next(messages)

    with ThreadPoolExecutor() as pool:
        notice = pool.submit(first_notice)
        wait_until(lambda: received(service, "subscriptions/listen"))
        key = received(service, "subscriptions/listen")[0]["id"]
        raw = said("notifications/tools/list_changed", params={"_meta": {field: key}})
        remote.call("work", raw=raw)
        assert notice.result()["params"] == {"_meta": {field: 1}}
    wait_until(lambda: received(service, "notifications/cancelled"))
    assert received(service, "notifications/cancelled")[0]["params"] == {"requestId": key}
