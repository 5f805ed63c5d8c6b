"""The gateway in front of real servers."""

import base64
import hashlib
import json
import random
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from fixtures import contract, sdk_server
from fixtures.documents import invoice, picture
from fixtures.messages import compose
from fixtures.talk import (
    EVERYTHING,
    FILESYSTEM,
    STATELESS,
    Message,
    Talk,
    bare,
    curl,
    free_port,
    listening,
    peak_memory,
)
from mailstack.redmine import HTTP, MCP_SERVER, Redmine
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.assistant import Assistant, connect, digests, digests_of, received, text_of
from tests.scripted import STRING, Scripted, tool

ADDED = {"create_upload_link", "check_upload", "read_attachment", "create_download_link"}


@pytest.fixture(scope="module")
def redmine() -> Iterator[Redmine]:
    with closing(Redmine()) as started:
        yield started


def exchange(client: Talk, steps: Callable[[Talk], None]) -> list[Message]:
    """All that the client hears, less the gateway's tools, the pointers to them and to pictures."""
    with client:
        steps(client)
    for message in client.heard:
        if tools := message.get("result", {}).get("tools"):
            tools[:] = [one for one in tools if one["name"] not in {*ADDED, "write_file_upload"}]
            for one in tools:
                one["description"] = re.sub(r"\AFor a .*_upload .*\n\n", "", one["description"])
        if blocks := message.get("result", {}).get("content"):
            blocks[:] = [one for one in blocks if "this picture" not in one.get("text", "")]
    return client.heard


def tour_everything(client: Talk) -> None:
    client.answers = {
        "sampling/createMessage": {
            "role": "assistant",
            "model": "none",
            "content": {"type": "text", "text": "Hello."},
        },
        "elicitation/create": {"action": "decline"},
    }
    client.greet(sampling={}, elicitation={})
    client.request("ping")
    client.tools()
    client.call("echo", message="Grüße 😀\n")
    client.call("get-tiny-image")
    client.call("get-structured-content", location="Chicago")
    client.request(
        "tools/call",
        name="trigger-long-running-operation",
        arguments={"duration": 0.2, "steps": 3},
        _meta={"progressToken": "p"},
    )
    assert "Hello." in client.call("trigger-sampling-request", prompt="Greet me")
    client.call("trigger-elicitation-request")
    client.request("tools/call", name="no-such-tool")
    for method in ("prompts/list", "resources/list", "resources/templates/list", "no/such"):
        client.request(method)


def test_the_everything_server_message_for_message(binary: Path, tmp_path: Path) -> None:
    direct = exchange(Talk([EVERYTHING], tmp_path), tour_everything)
    methods = {message.get("method") for message in direct}
    assert {"notifications/progress", "sampling/createMessage", "elicitation/create"} <= methods
    through = exchange(Talk([binary, "gateway", "--", EVERYTHING], tmp_path), tour_everything)

    def settled(heard: list[Message]) -> tuple[list[Message], int]:
        """The server announces its tools on a timer of its own, so only their number is fixed."""
        rest = [one for one in heard if one.get("method") != "notifications/tools/list_changed"]
        return rest, len(heard)

    assert settled(through) == settled(direct)


def test_progress_keeps_a_long_call_alive(binary: Path, tmp_path: Path) -> None:
    with Talk([binary, "gateway", "--timeout", "5", "--", EVERYTHING], tmp_path).greet() as gateway:
        response = gateway.request(
            "tools/call",
            name="trigger-long-running-operation",
            arguments={"duration": 7, "steps": 7},
            _meta={"progressToken": 1},
        )
    assert "completed" in response["result"]["content"][0]["text"]


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-11-25"])
def test_the_filesystem_server_message_for_message(
    binary: Path, tmp_path: Path, revision: str
) -> None:
    (tmp_path / "dot.png").write_bytes(picture(1, 32))

    def tour(client: Talk) -> None:
        client.greet(revision).tools()
        client.call("write_file", path=str(tmp_path / "a.txt"), content="About fref_ ids\n")
        client.call("read_text_file", path=str(tmp_path / "a.txt"))
        client.call("read_media_file", path=str(tmp_path / "dot.png"))
        client.refusal("read_text_file", path=str(tmp_path / "missing"))

    server = [FILESYSTEM, str(tmp_path)]
    through = exchange(Talk([binary, "gateway", "--", *server], tmp_path), tour)
    assert through == exchange(Talk(server, tmp_path), tour)


def test_a_file_that_comes_out_twice_is_not_held_in_memory(binary: Path, tmp_path: Path) -> None:
    data = random.Random(1).randbytes(12_000_001)
    (tmp_path / "plan.dwg").write_bytes(data)
    with Talk([binary, "gateway", "--", FILESYSTEM, tmp_path], tmp_path).greet() as gateway:
        upload = gateway.upload("write_file_upload", "a.csv", b"a,b\n", path=f"{tmp_path}/b.csv")
        gateway.call("write_file", path=f"{tmp_path}/b.csv", content=upload)
        assert (tmp_path / "b.csv").read_bytes() == b"a,b\n"

        before = peak_memory(gateway.process.pid)
        result = json.dumps(gateway.result("read_media_file", path=str(tmp_path / "plan.dwg")))
        assert peak_memory(gateway.process.pid) - before < 12
        assert len(result) < 1000
        (ref,) = contract.file_refs(result)
        link = contract.download_link(gateway.call("create_download_link", refs=[ref]))
        with HTTP.open(link) as response:
            assert response.read() == data


@pytest.mark.parametrize("revision", [STATELESS, "2025-11-25"])
def test_http_in_each_revision(binary: Path, tmp_path: Path, revision: str) -> None:
    port, data = free_port(), random.Random(1).randbytes(3_000_000)
    server = [sys.executable, sdk_server.__file__, str(port)]
    options = ["--url", f"http://127.0.0.1:{port}/mcp", "--header-env", "X-Api-Key=KEY"]
    with Talk([binary, "gateway", *options], tmp_path, {"KEY": "hush"}) as gateway:
        with listening(server, port, tmp_path, {}):
            upload = gateway.greet(revision).upload("store_upload", "a.bin", data)
            arguments = {"region": "Zürich", "content_base64": upload}
            meta = {"progressToken": 1}
            result = gateway.request("tools/call", name="store", arguments=arguments, _meta=meta)
            expected = f"Zürich {hashlib.sha256(data).hexdigest()} hush"
            assert result["result"]["content"][0]["text"] == expected
            assert gateway.heard[-2]["method"] == "notifications/progress"
            assert "HTTP 413" in gateway.refusal("store", region="a", note="a " * 2_200_000)

            stuck = gateway.begin("tools/call", name="linger", arguments={}, _meta=meta)
            gateway.hear()
            gateway.send({"method": "notifications/cancelled", "params": {"requestId": stuck}})
            assert gateway.call("await_cancellation") == "cancelled"
            if revision != STATELESS:
                gateway.begin("tools/call", name="announce", arguments={})
                methods = {gateway.hear().get("method") for _ in range(2)}
                assert "notifications/tools/list_changed" in methods

        assert "cannot be reached" in gateway.refusal("store", region="a", content_base64="")
        with listening(server, port, tmp_path, {}):
            assert "hush" in gateway.call("store", region="a", content_base64="")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_files_reach_redmine_unseen(
    binary: Path, tmp_path: Path, stack: Stack, redmine: Redmine, mode: str
) -> None:
    alice, issue = stack.user("alice"), redmine.new_issue()
    files = {"roof.png": picture(1, 32), "invoice.pdf": invoice(1)}
    (tmp_path / "roof.png").write_bytes(files["roof.png"])
    pdf = {"invoice.pdf": files["invoice.pdf"]}
    alice.deliver("INBOX", [Delivery(compose("Invoice", "Attached.", to=alice.address, files=pdf))])
    async with connect(binary, alice) as mail:
        ref = contract.file_ref(await mail.open_message(subject="Invoice"), "invoice.pdf")

    tapped = ["-c", 'tee sent.log | "$0" gateway -- "$1" | tee heard.log', str(binary), MCP_SERVER]
    env = bare(alice.home, {**alice.environment(), **redmine.environment()})
    server = StdioServerParameters(command="sh", args=tapped, env=env, cwd=tmp_path)
    async with Client(server, mode=mode, read_timeout_seconds=120) as client:
        tracker = Assistant(client)
        await client.list_tools()
        link = await tracker.call("update_redmine_issue_upload", issue_id=issue)
        curl(link, tmp_path / "roof.png").check_returncode()
        for handle in (contract.upload_id(link), ref):
            uploads = [{"content_base64": handle}]
            await tracker.call("update_redmine_issue", issue_id=issue, fields={}, uploads=uploads)

        talk = "".join((tmp_path / name).read_text() for name in ("sent.log", "heard.log"))
        assert ref in talk
        assert not any(base64.b64encode(data)[400:440].decode() in talk for data in files.values())
        typed = base64.b64encode(files["roof.png"]).decode()
        uploads = [{"filename": "again.png", "content_base64": typed[:2000] + typed[2032:]}]
        arguments = {"issue_id": issue, "fields": {}, "uploads": uploads}
        refusal = await client.call_tool("update_redmine_issue", arguments)
        assert refusal.is_error
        assert "damaged" in text_of(refusal)
    assert digests_of(redmine.files(issue)) == digests_of(files)


def test_redmine_over_http(binary: Path, tmp_path: Path, redmine: Redmine) -> None:
    port, issue = free_port(), redmine.new_issue()
    url, data = f"http://127.0.0.1:{port}/mcp", random.Random(1).randbytes(3_100_000)
    with (
        listening([MCP_SERVER], port, tmp_path, redmine.environment(port)),
        Talk([binary, "gateway", "--url", url], tmp_path).greet(STATELESS) as gateway,
    ):
        (tmp_path / "large.bin").write_bytes(data * 2)
        link = gateway.call("update_redmine_issue_upload", issue_id=issue)
        assert "3.0 MB" in curl(link, tmp_path / "large.bin").stdout
        upload = gateway.upload("update_redmine_issue_upload", "a.bin", data, issue_id=issue)
        call = {"issue_id": issue, "fields": {}}
        twice = [{"content_base64": upload}] * 2
        assert "too large" in gateway.refusal("update_redmine_issue", **call, uploads=twice)
        gateway.call("update_redmine_issue", **call, uploads=twice[:1])
        audit = [str(binary), "audit", "--url", url]
        report = subprocess.check_output(audit, env=bare(tmp_path), text=True)
    assert redmine.files(issue) == {"a.bin": data}
    assert "update_redmine_issue: uploads[].content_base64" in report


@pytest.mark.anyio
async def test_references_cross_both_ways(binary: Path, tmp_path: Path, stack: Stack) -> None:
    alice, sam, pdf = stack.user("alice"), stack.user("sam"), {"invoice.pdf": invoice(2)}
    alice.deliver("INBOX", [Delivery(compose("Invoice", "Attached.", to=alice.address, files=pdf))])
    search = tool("search", query_base64=STRING) | {"annotations": {"readOnlyHint": True}}
    env = {**alice.environment(), "HOME": str(alice.home)}
    async with connect(binary, alice) as mail:
        ref = contract.file_ref(await mail.open_message(subject="Invoice"), "invoice.pdf")
        with Scripted(binary, tmp_path, search, tool("fetch", url=STRING), env=env) as gateway:
            assert "read-only" in gateway.refusal("search", query_base64=ref)
            assert "known file field" in gateway.refusal("fetch", url=f"base64:{ref}")
            assert not gateway.calls()
            blob = {"uri": "a://b/invoice.pdf", "blob": base64.b64encode(invoice(2)).decode()}
            result = {"content": [{"type": "resource", "resource": blob}]}
            (kept,) = contract.file_refs(gateway.call("fetch", result=result))
        letter = {"to": [sam.address], "subject": "From the tracker", "body": "Here."}
        await mail.call("send_email", **letter, attachments=[{"fileRef": kept}])
    sent = {"invoice.pdf": base64.b64decode(blob["blob"])}
    assert digests(received(sam, "From the tracker")) == digests_of(sent)
