"""With no file involved the gateway changes nothing, and no fault leaves a call waiting."""

import base64
import json
import random
import subprocess
import time
from pathlib import Path

import pytest

from fixtures.talk import Talk, bare, free_port
from tests.scripted import STRING, Scripted, tool

ECHO = tool("echo", text=STRING)


def test_odd_messages_pass_as_they_were_written(binary: Path, tmp_path: Path) -> None:
    odd = '{"big":123456789012345678901234567890,"float":1.10,"half":"\\ud83d", "new":[]}'
    notice = f'{{"jsonrpc":"2.0","method":"notifications/unheard-of","params":{odd}}}'
    arguments = (
        f'{{"text":"see fref_1 and upl_2","odd":{odd},"raw":{json.dumps(notice + chr(10))}}}'
    )
    call = f'"method":"tools/call","params":{{"name":"echo","arguments":{arguments}}}'
    line = f'{{"jsonrpc":"2.0","id":"\\u00e9",{call},"extra":1}}'
    with Scripted(binary, tmp_path, ECHO) as gateway:
        gateway.write(line)
        assert gateway.read() == notice
        assert json.loads(gateway.read())["id"] == "é"
        assert gateway.received()[-1] == line


def test_large_text_pictures_and_resources_pass(binary: Path, tmp_path: Path) -> None:
    data = base64.b64encode(random.Random(1).randbytes(900_000)).decode()
    texts = ["x" * 700_000, "0a1B" * 2000, f'<img src="data:image/png;base64,{data}">']
    image = {"type": "image", "mimeType": "image/png", "data": data}
    result = {
        "content": [image, *({"type": "text", "text": text} for text in texts)],
        "structuredContent": {"content": [image], "nextPageToken": data[:2000]},
    }
    resource = {"contents": [{"uri": "demo://a", "blob": data}]}
    with Scripted(binary, tmp_path, ECHO) as gateway:
        passed = gateway.result("echo", result=result)
        assert "this picture" in passed["content"].pop(1)["text"]
        assert passed == result
        read = gateway.request("resources/read", arguments={"result": resource})
        assert read["result"] == resource


def test_a_batch_is_answered_as_one(binary: Path, tmp_path: Path) -> None:
    batch = [{"jsonrpc": "2.0", "id": number, "method": "ping"} for number in (7, 8)]
    with Scripted(binary, tmp_path, ECHO) as gateway:
        gateway.write(json.dumps([*batch, {"jsonrpc": "2.0", "method": "notifications/x"}]))
        assert [answer["id"] for answer in json.loads(gateway.read())] == [7, 8]
        gateway.write("{oops")
        assert json.loads(gateway.read())["error"]["code"] == -32700


def test_paged_and_changed_lists_keep_the_servers_names(binary: Path, tmp_path: Path) -> None:
    theirs = [tool("put", data_base64=STRING), ECHO, tool("put_upload"), tool("read_attachment")]
    with Scripted(binary, tmp_path, *theirs, page_size=1) as gateway:
        tools = gateway.tools()
        assert all(tools[one["name"]] == one for one in theirs[1:])
        assert {"postroom_put_upload", "postroom_read_attachment", "check_upload"} < set(tools)
        assert gateway.call("put_upload") == gateway.call("read_attachment") == "done"
        assert "upl_" in gateway.call("postroom_put_upload")

        gateway.call("echo", tools=[ECHO])
        assert gateway.heard[-2]["method"] == "notifications/tools/list_changed"
        assert "upl_" not in gateway.call("postroom_put_upload")
        assert "one of the upstream" in gateway.refusal("create_upload_link", tool="put")


def test_a_cancellation_reaches_the_server(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, ECHO) as gateway:
        stuck = gateway.begin("tools/call", name="echo", arguments={"fault": "hang"})
        gateway.send({"method": "notifications/cancelled", "params": {"requestId": stuck}})
        gateway.call("echo")
        assert json.loads(gateway.received()[-2])["params"] == {"requestId": stuck}


@pytest.mark.parametrize("noise", ["Listening!\n", '{"level":"info"}\n\n[1]\n', "Loading... "])
def test_noise_stays_out_of_the_protocol(binary: Path, tmp_path: Path, noise: str) -> None:
    with Scripted(binary, tmp_path, ECHO) as gateway:
        assert gateway.call("echo", raw=noise) == "done"
        assert len(gateway.heard) == 2
        assert noise.split()[0] in gateway.log.read_text()


def test_a_server_that_hangs_is_given_up(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, ECHO, options=["--timeout", "2"]) as gateway:
        refusal = gateway.refusal("echo", fault="hang")
        assert "no answer and no progress for 2 s" in refusal
        assert "unknown" in refusal
        assert gateway.call("echo") == "done"
        assert "notifications/cancelled" in gateway.received()[-2]


def test_a_server_that_dies_fails_every_open_call(binary: Path, tmp_path: Path) -> None:
    with Scripted(binary, tmp_path, ECHO) as gateway:
        gateway.begin("prompts/get", arguments={"fault": "hang"})
        gateway.begin("tools/call", name="echo", arguments={"fault": "die"})
        assert all("exit status: 3" in gateway.read() for _ in range(2))
        assert gateway.process.wait(10) == 1


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_the_child_has_no_secrets_and_ends_too(binary: Path, tmp_path: Path, ending: str) -> None:
    env = {"POSTROOM_SECRET_KEY": "hush" * 16, "TRACKER_KEY": "theirs"}
    with Scripted(binary, tmp_path, ECHO, env=env) as gateway:
        child = gateway.request("environment")["result"]
        assert env.keys() & set(child["variables"]) == {"TRACKER_KEY"}
        notice = '{"jsonrpc":"2.0","method":"notifications/busy"}\n'
        gateway.begin("tools/call", name="echo", arguments={"fault": "deaf", "raw": notice})
        gateway.hear()
        if ending == "signal":
            gateway.process.terminate()
            gateway.process.wait(10)
        assert gateway.close() == 0
    status = Path(f"/proc/{child['pid']}/status")
    time.sleep(0.5)
    assert not status.exists() or "zombie" in status.read_text()


def test_an_address_where_nothing_listens(binary: Path, tmp_path: Path) -> None:
    url = f"http://127.0.0.1:{free_port()}/mcp?key=hush"
    with Talk([binary, "gateway", "--url", url], tmp_path) as gateway:
        error = gateway.request("initialize")["error"]["message"]
        assert "cannot be reached" in error
        assert "hush" not in error


@pytest.mark.parametrize(
    ("rules", "arguments", "cause"),
    [
        ("", ["--", "no-such-program"], "no-such-program"),
        ("", ["--url", "http://127.0.0.1:1", "--header-env", "A=UNSET"], "is not set"),
        ('[[rule]]\ntool = "a"\nfeild = "b"', ["--", "cat"], "feild"),
        ('[[rule]]\ntool = "a"\nfield = "b[0].c"', ["--", "cat"], "uploads[].content"),
        ('[[rule]]\ntool = "a"\nfield = "b"\ntypes = "pdf"', ["--", "cat"], "application/pdf"),
    ],
)
def test_a_bad_start_names_its_cause(
    binary: Path, tmp_path: Path, rules: str, arguments: list[str], cause: str
) -> None:
    (tmp_path / "rules.toml").write_text(rules)
    command = [str(binary), "gateway", "--rules", str(tmp_path / "rules.toml"), *arguments]
    done = subprocess.run(command, env=bare(tmp_path), input="", capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr
