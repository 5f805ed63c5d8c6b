"""No upstream can fill the gateway's memory or disk. Each test runs under a cap on memory."""

import json
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fixtures.talk import STATELESS, Talk, peak_memory
from fixtures.upstream import flood
from mailstack.sandbox import HOST
from tests.gateways import on_each_transport, scripted, start
from tests.scripted import STRING, tool

MIB = 1 << 20
CAP = 512 * MIB
TOO_LARGE = "more than one message may hold"


@contextmanager
def capped(gateway: Talk, peak_mib: int) -> Iterator[Talk]:
    with gateway:
        resource.prlimit(gateway.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
        yield gateway
        assert peak_memory(gateway.process.pid) < peak_mib


@on_each_transport
@pytest.mark.parametrize(("unit", "peak_mib"), [("a ", 150), ("QUJD", 80)])
def test_a_line_with_no_end(
    binary: Path, tmp_path: Path, transport: str, unit: str, peak_mib: int
) -> None:
    with capped(start(transport, binary, tmp_path, *scripted(tmp_path)), peak_mib) as gateway:
        refusal = gateway.refusal("any", flood=['{"a":"', unit, CAP + MIB, ""], fault="hang")
        assert TOO_LARGE in refusal
        assert gateway.call("any", raw="\n") == "done"


def test_base64_that_is_passed_on_counts_as_text(binary: Path, tmp_path: Path) -> None:
    parts = ['{"jsonrpc":"2.0","id":2,"result":{"blob":"', "QUJD", 70 * MIB, '"}}\n']
    with capped(start("stdio", binary, tmp_path, *scripted(tmp_path)), 80) as gateway:
        answer = gateway.request("resources/read", arguments={"flood": parts, "fault": "hang"})
        assert TOO_LARGE in answer["error"]["message"]


@on_each_transport
def test_millions_of_small_values(binary: Path, tmp_path: Path, transport: str) -> None:
    notice = '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":['
    with capped(start(transport, binary, tmp_path, *scripted(tmp_path)), 150) as gateway:
        for before, after in [("[", "0]\n"), (notice, "0]}}\n")]:
            assert gateway.call("any", flood=[before, "0,", 16 * MIB, after]) == "done"


def test_a_list_of_too_many_tools(binary: Path, tmp_path: Path) -> None:
    shared = {"$defs": {"a": STRING | {"description": "a" * 20_000}}}
    properties = {f"p{n}": {"$ref": "#/$defs/a"} for n in range(150)}
    swollen = [
        {"name": f"t{n}", "inputSchema": shared | {"properties": properties}} for n in range(300)
    ]
    for tools in ([tool(f"t{n}") for n in range(5001)], swollen):
        with capped(start("stdio", binary, tmp_path, *scripted(tmp_path, *tools)), 150) as gateway:
            assert "tool list has over" in gateway.request("tools/list")["error"]["message"]


@pytest.mark.parametrize(
    ("media_type", "before"), [("application/json", '"'), ("text/event-stream", 'data: "')]
)
def test_bodies_and_events_with_no_end(
    binary: Path, tmp_path: Path, media_type: str, before: str
) -> None:
    class Flooding(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in flood(before, "a ", CAP + MIB, ""):
                    self.wfile.write(piece.encode())

    with ThreadingHTTPServer((HOST, 0), Flooding) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        words = ["gateway", "--url", f"http://{HOST}:{server.server_port}"]
        with capped(Talk([binary, *words], tmp_path).greet(STATELESS), 250) as gateway:
            # Together they are over the cap, even if each stops at its limit.
            requests = [gateway.begin("resources/read") for _ in range(8)]
            assert all(TOO_LARGE in json.dumps(gateway.hear()) for _ in requests)
        server.shutdown()
