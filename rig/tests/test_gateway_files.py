"""Grants, references and rules, in front of the scripted server."""

import base64
import hashlib
import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from fixtures import contract
from fixtures.documents import invoice, picture
from fixtures.talk import Message, bare, curl, peak_memory
from mailstack.redmine import HTTP
from tests.scripted import STRING, Scripted, command, tool

PNG = picture(1, 32)
BYTES = {"type": "string", "format": "byte"}
PUT = tool(
    "put", ["id"], id={"type": "integer"}, data=BYTES, filename=STRING, sha256=STRING, note=STRING
)
PLAIN = tool("plain", payload=STRING)
BY_RECORD = '[[rule]]\ntool = "put"\nfield = "data"\nrecord = "id"\n'


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def returning(data: bytes, uri: str = "demo://files/report.pdf") -> Message:
    return {"content": [{"type": "resource", "resource": {"uri": uri, "blob": encoded(data)}}]}


def test_a_grant_is_for_one_use_of_one_field_and_record(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, PUT, PUT | {"name": "other"}, rules=BY_RECORD) as gateway:
        tools = gateway.tools()
        assert tools["put"]["description"].index("put_upload") < 60
        assert tools["put_upload"]["inputSchema"]["required"] == ["id"]
        assert "`id` is needed" in gateway.refusal("put_upload")
        assert "1 to 60" in gateway.refusal("put_upload", id=7, minutes=61)
        assert "put_upload" in gateway.refusal("create_upload_link", tool="put")

        upload = gateway.upload("put_upload", "dot.png", PNG, id="7")
        assert hashlib.sha256(PNG).hexdigest() in gateway.call("check_upload", uploadId=upload)
        misuses: list[tuple[str, Message]] = [
            ("put", {"id": 8, "data": upload}),
            ("put", {"id": 8, "data": f"base64:{upload}"}),
            ("put", {"data": upload}),
            ("put", {"id": 7, "note": f"base64:{upload}"}),
            ("put", {"id": 7, "note": f"text:{upload}"}),
            ("other", {"id": 7, "data": upload}),
        ]
        for name, arguments in misuses:
            assert "granted for data of put, id 7" in gateway.refusal(name, **arguments)
        assert "mistyped" in gateway.refusal("put", id=7, data=upload[:-1])
        assert not gateway.calls()

        gateway.refusal("put", id=7, data=upload, result={"content": [{"text": ""}], "isError": 1})
        failure = {"content": [{"type": "text", "text": '{"error": "no such record"}'}]}
        gateway.call("put", id=7, data=upload, result=failure)
        gateway.call("put", id=7, data=upload, filename="")
        assert gateway.calls()[-1] == {"id": 7, "data": encoded(PNG), "filename": "dot.png"}
        assert "has been used" in gateway.refusal("put", id=7, data=upload)
        assert not list(tmp_path.glob(".postroom/staged/*.staged"))


def test_a_grant_is_for_one_server(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, PUT) as first:
        upload = first.upload("put_upload", "dot.png", PNG)
    with Scripted(binary, tmp_path, PUT, page_size=5) as second:
        assert "another server" in second.refusal("put", data=upload)
    with Scripted(binary, tmp_path, PUT) as restarted:
        restarted.call("put", data=upload)


@pytest.mark.parametrize("seed", range(3))
def test_any_file_arrives_whole_at_any_depth(binary: Path, tmp_path: Path, seed: int) -> None:
    chance = random.Random(seed)
    text = "".join(chance.choices('a"\\\n\r\t\x01é€😀 ', k=chance.choice([5, 300_000]) + seed))
    data = chance.randbytes(600_000 + seed)
    with Scripted(binary, tmp_path, PLAIN) as gateway:
        words = gateway.upload("create_upload_link", "a.txt", text.encode(), tool="plain")
        noise = gateway.upload("create_upload_link", "b.bin", data, tool="plain")
        assert f"base64:{words}" in gateway.refusal("plain", payload=json.dumps([{"a": words}]))
        assert "not UTF-8" in gateway.refusal("plain", payload=f"text:{noise}")

        inner = json.dumps({"text": f"text:{words}", "file": f"base64:{noise}", "n": 10**30})
        gateway.call("plain", payload=json.dumps([inner, f"about {words}"]), top=f"text:{words}")
        (call,) = gateway.calls()
    arrived, mention = json.loads(call["payload"])
    assert json.loads(arrived) == {"text": text, "file": encoded(data), "n": 10**30}
    assert (call["top"], mention) == (text, f"about {words}")


def test_fields_are_found_through_references_and_unions(binary: Path, tmp_path: Path) -> None:
    listed = tool(
        "save",
        name=STRING,
        logo_base64={"anyOf": [STRING, {"type": "null"}]},
        logo_filename=STRING,
        as_base64={"type": "boolean"},
        files={"type": "array", "items": {"$ref": "#/$defs/File"}},
    )
    content = STRING | {"contentEncoding": "base64", "pattern": "^[A-Za-z0-9+/=]*$"}
    members = {"content": content, "name": STRING, "mimeType": STRING, "in": {"$ref": "#"}}
    listed["inputSchema"]["$defs"] = {"File": {"properties": members}}
    with Scripted(binary, tmp_path, listed) as gateway:
        tools = gateway.tools()
        fields = tools["save_upload"]["inputSchema"]["properties"]["field"]["enum"]
        assert fields[:2] == ["logo_base64", "files[].content"]
        assert "pattern" not in json.dumps(tools["save"])
        logo = gateway.upload("save_upload", "logo.png", PNG, field="logo_base64")
        file = gateway.upload("save_upload", "file.png", PNG, field="files[].content")
        assert "granted for" in gateway.refusal("save", logo_base64=file)
        gateway.call("save", logo_base64=logo, files=[{"content": file}])
        assert gateway.calls() == [
            {
                "logo_base64": encoded(PNG),
                "files": [{"content": encoded(PNG), "name": "file.png", "mimeType": "image/png"}],
                "logo_filename": "logo.png",
            }
        ]


def test_built_in_rules_tell_tools_of_one_name_apart(binary: Path, tmp_path: Path) -> None:
    def push_files(**members: object) -> Message:
        return tool("push_files", files={"items": {"properties": {"content": STRING, **members}}})

    with Scripted(binary, tmp_path, push_files(encoding=STRING)) as gitlab:
        upload = gitlab.upload("push_files_upload", "dot.png", PNG)
        gitlab.call("push_files", files=[{"content": upload}, {"content": "base64 is " * 9}])
        assert gitlab.calls()[0]["files"][0] == {"content": encoded(PNG), "encoding": "base64"}
    with Scripted(binary, tmp_path, push_files()) as github:
        assert curl(github.call("push_files_upload"), tmp_path / "dot.png").returncode
        (ref,) = contract.file_refs(github.call("push_files", result=returning(PNG)))
        assert "not UTF-8" in github.refusal("push_files", files=[{"content": ref}])
        upload = github.upload("push_files_upload", "a.txt", b"Words")
        assert "takes text" in github.refusal("push_files", files=[{"content": f"base64:{upload}"}])


def test_a_rule_holds_on_every_route(binary: Path, tmp_path: Path) -> None:
    rules = """
        [[rule]]
        tool = "plain"
        field = "payload"
        encoding = "data-uri"
        max_bytes = 5000
        types = ["image/*"]
    """
    with Scripted(binary, tmp_path, PLAIN, rules=rules) as gateway:
        link = gateway.call("plain_upload")
        assert "waiting" in gateway.refusal("plain", payload=contract.upload_id(link))
        unfit = [("a.pdf", b"%PDF-1.4", "only image/*"), ("b.png", picture(1, 64), "5 KB")]
        for name, data, cause in unfit:
            (tmp_path / name).write_bytes(data)
            assert cause in curl(link, tmp_path / name).stdout
            (ref,) = contract.file_refs(gateway.call("plain", result=returning(data, name)))
            assert cause in gateway.refusal("plain", payload=ref)
        assert "ceiling" in gateway.refusal("plain", payload=f"data:a/b;base64,{'A' * 8000}")
        assert len(gateway.calls()) == 2

        gateway.call("plain", payload=gateway.upload("plain_upload", "dot.png", PNG))
        assert gateway.calls()[-1] == {"payload": f"data:image/png;base64,{encoded(PNG)}"}


def test_typed_base64_is_checked(binary: Path, tmp_path: Path) -> None:
    whole = encoded(PNG)
    with Scripted(binary, tmp_path, PUT) as gateway:
        for damaged in (whole[:2000] + whole[2032:], whole[:-3], f"{whole[:90]}..."):
            assert "put_upload" in gateway.refusal("put", data=damaged)
        assert "0" * 64 in gateway.refusal("put", data=encoded(b"hello"), sha256="0" * 64)
        assert not gateway.calls()
        gateway.call("put", data=whole, sha256=hashlib.sha256(PNG).hexdigest())
        assert gateway.calls()[0]["data"] == whole


def test_files_in_results_become_references(binary: Path, tmp_path: Path) -> None:
    pdf = invoice(7)
    record = {"name": "bill.pdf", "contentBytes": encoded(pdf), "size": len(pdf)}
    texts = [
        json.dumps(record),
        f"The file:\n{encoded(pdf)}\nEnd",
        base64.encodebytes(pdf).decode(),
    ]
    with Scripted(binary, tmp_path, PUT) as gateway:
        for text in texts:
            result = {"content": [{"type": "text", "text": text}], "structuredContent": record}
            answer = gateway.result("put", result=result)
            assert len(json.dumps(answer)) < 900
            assert answer["structuredContent"].keys() == record.keys()
            ref = contract.file_refs(answer["content"][0]["text"])[0]
            link = contract.download_link(gateway.call("create_download_link", refs=[ref]))
            with HTTP.open(link) as response:
                assert response.read() == pdf

        ref = contract.file_ref(gateway.call("put", result=returning(pdf)), "report.pdf")
        assert "Print proofs" in gateway.call("read_attachment", refs=[ref])
        gateway.call("put", data=ref)
        assert gateway.calls()[-1] == {"data": encoded(pdf), "filename": "report.pdf"}

        with closing(sqlite3.connect(tmp_path / ".postroom/state.db")) as state, state:
            state.execute("UPDATE file_refs SET expires = expires - 3600001")
        assert "expired" in gateway.refusal("put", data=ref)


def test_what_a_crash_left_is_swept(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, PUT) as gateway:
        gateway.upload("put_upload", "dot.png", PNG)
        gateway.process.kill()
    (left,) = tmp_path.glob(".postroom/staged/*.staged")
    assert left.parent.stat().st_mode & 0o777 == 0o700
    os.utime(left, (time.time() - 3 * 3600,) * 2)
    with Scripted(binary, tmp_path, PUT):
        assert not left.exists()


def test_memory_does_not_grow_with_a_file_going_in(binary: Path, tmp_path: Path) -> None:
    data = random.Random(1).randbytes(24_000_000)
    with Scripted(binary, tmp_path, PUT) as gateway:
        gateway.call("put", data=gateway.upload("put_upload", "dot.png", PNG))
        before = peak_memory(gateway.process.pid)
        gateway.call("put", data=gateway.upload("put_upload", "large.bin", data))
        assert peak_memory(gateway.process.pid) - before < 12
        assert gateway.calls()[-1]["data"] == encoded(data)


def test_the_audit_says_only_what_a_schema_shows(binary: Path, tmp_path: Path) -> None:
    tools = [
        tool("good", file_id=STRING, url=STRING, data=BYTES | {"maxLength": 4096}, sha256=STRING),
        tool("bad", content_base64=STRING, source_url=STRING),
        tool("vague", files={"type": "array", "description": "Files, as base64"}),
        PLAIN,
    ]
    server = command(tmp_path, tools, page_size=2)

    def audit(*options: str) -> str:
        words = [str(binary), "audit", *options, "--", *server]
        return subprocess.check_output(words, env=bare(tmp_path), text=True)

    questions = ["reference", "url", "upload", "ceiling", "checksum", "safeRouteFirst"]
    found = json.loads(audit("--json"))["arguments"]
    assert {one["tool"]: [one[each]["answer"] for each in questions] for one in found} == {
        "good": ["yes", "yes", "no", "yes", "yes", "yes"],
        "bad": ["no", "yes", "no", "cannot tell", "no", "no"],
        "vague": ["cannot tell"] * 6,
    }
    assert audit().splitlines()[-1] == f"postroom gateway -- {' '.join(server)}"
    assert "tools/call" not in (tmp_path / "received.log").read_text()
