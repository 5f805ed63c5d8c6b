"""The experimental extension io.modelcontextprotocol/files, played as its draft describes a host.

A test's docstring names the server cases of the extension's conformance list that it follows.
"""

import base64
import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from fixtures import contract
from fixtures.hosted import App, Remote, Service
from fixtures.messages import compose
from mailstack.user import Delivery, User
from tests.assistant import digests, digests_of, received

NAME = "io.modelcontextprotocol/files"
BOTH: dict[str, Any] = {"upload": {}, "download": {}}


class Host:
    """Declares `settings` for the extension, or nothing."""

    def __init__(self, remote: Remote, settings: object = None) -> None:
        self.remote = remote
        self.capabilities = {} if settings is None else {"extensions": {NAME: settings}}

    def ask(self, method: str, **params: object) -> Any:
        """The result, or the error."""
        answer = self.remote.stateless(method, self.capabilities, **params).json()
        return answer.get("result") or answer["error"]

    def offer(self, files: list[Any], **more: object) -> Any:
        return self.ask("tools/call", name="create_upload_link", arguments={"files": files}, **more)

    def put(self, target: Any, data: bytes) -> int:
        url, headers = target["url"], target["headers"]
        return self.remote.http.put(url, headers=headers, content=data).status_code


def digest(data: bytes) -> dict[str, str]:
    value = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return {"algorithm": "sha-256", "value": value}


def described(name: str, content: bytes, /, **more: object) -> dict[str, object]:
    kind = "application/octet-stream"
    return {"id": f"of {name}", "name": name, "mimeType": kind, "size": len(content), **more}


def inline(name: str, data: bytes, /, **more: object) -> dict[str, object]:
    return described(name, data, data=base64.b64encode(data).decode(), **more)


def refusal(result: Any) -> str:
    assert (result["resultType"], result["isError"], "uploads" in result) == ("complete", 1, 0)
    return str(result["content"][0]["text"])


def send(host: Host, user: User, result: Any) -> Any:
    """What arrives when every upload in a result is sent."""
    files = [{"uploadId": each} for each in contract.upload_ids(result["content"][0]["text"])]
    host.remote.call("send_email", to=[user.address], subject="Files", body=".", attachments=files)
    return digests(received(user, "Files"))


@pytest.fixture
def alice(service: Service) -> User:
    return service.stack.user("alice")


@pytest.fixture
def host(service: Service, alice: User) -> Host:
    return Host(App(service.http, service.start("--open-signup").url).connect(alice), BOTH)


def test_only_a_host_that_declares_it_sees_it(host: Host) -> None:
    advertised = host.ask("server/discover")["capabilities"]["extensions"][NAME]
    assert advertised == {**BOTH, "maxInlineBytes": 1 << 20}
    plain, fitted = (each.ask("tools/list")["tools"] for each in (Host(host.remote), host))
    assert plain == list(host.remote.tools().values())
    assert "x-mcp-file" not in str(plain)
    (changed,) = (tool for tool in fitted if tool not in plain)
    marked = changed["inputSchema"]["properties"]["files"]["items"]["x-mcp-file"]
    assert (changed["name"], marked) == ("create_upload_link", {"maxSize": 20 << 20})
    assert "openai/fileParams" not in changed["_meta"]

    error = Host(host.remote).offer([described("a.txt", b"abc")])
    required: object = {"extensions": {NAME: {"upload": {}}}}
    assert (error["code"], error["data"]["requiredCapabilities"]) == (-32021, required)


def test_an_inline_file_needs_no_declaration(host: Host, alice: User) -> None:
    """S01."""
    result = Host(host.remote).offer([inline("a.txt", b"abc", digest=digest(b"abc"))])
    assert send(host, alice, result) == digests_of({"a.txt": b"abc"})


def test_files_go_to_their_targets_and_any_replica_confirms(
    service: Service, host: Host, alice: User
) -> None:
    """S06. S15 does not apply, since the retry is safe to repeat."""
    sent = {"Größe #1%.bin": random.Random(1).randbytes(3_000_000), "b.txt": b"second file"}
    files = [described(name, data, digest=digest(data)) for name, data in sent.items()]
    files += [described("empty.txt", b""), inline("small.txt", b"inline")]
    asked = host.offer(files)
    assert asked["resultType"] == "upload_required"
    assert [target["fileId"] for target in asked["uploads"]] == [f"of {name}" for name in sent]
    for target in asked["uploads"]:
        assert set(target) == {"fileId", "url", "headers", "credentials", "expiresAt"}
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(host.put, asked["uploads"], sent.values())) == [200, 200]

    other = service.start("--open-signup", "--public-url", host.remote.url)
    for each in (host, Host(host.remote.at(other), BOTH)):
        result = each.offer(files, requestState=asked["requestState"])
        assert (result["resultType"], "prk" in str(result)) == ("complete", False)
    whole = sent | {"empty.txt": b"", "small.txt": b"inline"}
    assert send(host, alice, result) == digests_of(whole)


def test_what_metadata_shows_is_refused_before_any_target(host: Host, alice: User) -> None:
    """S05, by size: no type is refused."""
    good, halves = described("a.txt", b"abc"), [described(n, b"", size=11 << 20) for n in "ab"]
    for files, cause in [
        (halves, "the limit is 20"),
        ([described(str(number), b"a") for number in range(21)], "20 at most"),
        ([inline("a.bin", bytes((1 << 20) + 1))], "inline data"),
        ([good, described("b", b"abc", data="a?c")], "not base64"),
        ([good, inline("b", b"abc", size=4)], "3 bytes arrived"),
        ([good, inline("b", b"abc", digest=digest(b"abd"))], "another SHA-256"),
        ([described("a", b"", size=-1)], "-1"),
    ]:
        assert cause in refusal(host.offer(files))
    assert host.offer([good, good])["code"] == -32602
    assert alice.uids("drafts") == []


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [(b"ab", 200, "2 bytes arrived"), (b"abd", 200, "another SHA"), (b"abcd", 413, "not arrived")],
)
def test_other_bytes_than_were_described_keep_no_file(
    host: Host, alice: User, data: bytes, status: int, cause: str
) -> None:
    """S12."""
    files = [described("good.txt", b"good"), described("a.txt", b"abc", digest=digest(b"abc"))]
    asked = host.offer(files)
    assert list(map(host.put, asked["uploads"], [b"good", data])) == [200, status]
    text = refusal(host.offer(files, requestState=asked["requestState"]))
    assert (cause in text, "upl_" in text, alice.uids("drafts")) == (True, False, [])


def test_a_request_state_belongs_to_its_user_and_its_call(service: Service, host: Host) -> None:
    app, files = App(service.http, host.remote.url), [described("a.txt", b"abc")]
    asked = host.offer(files)
    host.put(asked["uploads"][0], b"abc")
    state, bob = asked["requestState"], service.stack.user("bob")
    assert Host(app.connect(bob), BOTH).offer(files, requestState=state)["code"] == -32602
    assert host.offer([described("b.txt", b"abc")], requestState=state)["code"] == -32602
    assert host.offer(files, requestState="unknown")["code"] == -32602
    reader = app.connect(service.stack.user("carol"), access="read")
    assert "needs draft access" in refusal(Host(reader, BOTH).offer(files))
    assert not host.offer(files, requestState=state).get("isError")


def test_a_download_is_offered_while_it_can_be_fetched(host: Host, alice: User) -> None:
    """S20."""
    data = random.Random(2).randbytes(100_001)
    letter = compose("Orders", ".", to=alice.address, files={"orders.bin": data})
    alice.deliver("INBOX", [Delivery(letter)])
    ref = contract.file_ref(host.remote.call("search_emails", hasAttachment=True), "orders.bin")

    def offered(to: Host) -> Any:
        result = to.ask("tools/call", name="create_download_link", arguments={"refs": [ref]})
        return result.get("_meta", {}).get(NAME)

    assert offered(Host(host.remote, {"upload": {}})) is None
    (target,) = offered(host)["downloads"]
    assert (target["name"], target["size"]) == ("orders.bin", len(data))
    assert (target["digest"], target["credentials"]) == (digest(data), "omit")
    assert host.remote.http.get(target["url"]).content == data
    alice.change_uid_validity("INBOX")
    assert offered(host) is None
