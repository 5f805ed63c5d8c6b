"""The gateway: what it adds to a call, and how it moves a file of 40 MB."""

import hashlib
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from bench.arena import Arena
from bench.figures import FLOOR, POSTROOM, Figures, Metric, Results, require
from bench.row import Row
from bench.sink import Sink
from bench.stdio import Server
from bench.targets import Better, Limit
from bench.timing import once
from fixtures import contract
from fixtures.talk import EVERYTHING, FILESYSTEM, Talk, curl, free_port, listening, peak_memory
from mailstack.redmine import HTTP, MCP_SERVER, Redmine

SIZE = 40_000_000
CALLS = 1000
PEER = "redmine-mcp-server"

Route = Callable[[Path], Callable[[], str]]
"""Gets leave to upload a file, and gives the upload to be timed."""


def added_time(arena: Arena) -> Results:
    """The median of an echo through the gateway, less that of the same echo directly."""
    with folder() as home:
        commands = [EVERYTHING], [str(arena.binary), "gateway", "--", EVERYTHING]
        direct, through = (Server(command, home, {}) for command in commands)
        times: dict[Server, list[float]] = {direct: [], through: []}
        with closing(direct), closing(through):
            for number in range(CALLS):
                for server, taken in times.items():
                    start = time.perf_counter()
                    text = server.call("echo", message=f"Call {number}")
                    taken.append(1000 * (time.perf_counter() - start))
                    require(f"Call {number}" in text, "the echo is wrong")
    added = statistics.median(times[through]) - statistics.median(times[direct])
    return {POSTROOM: Figures({Metric.DIRECT: added})}


def uploads(arena: Arena) -> Results:
    """curl's whole run, and the peak of the process that takes the file."""
    with ExitStack() as cleanup:
        home = cleanup.enter_context(folder())
        gateway = cleanup.enter_context(gateway_to(arena.redmine, arena.binary, home))

        def by_grant(file: Path) -> Callable[[], str]:
            link = gateway.call("update_redmine_issue_upload", issue_id=1)
            return lambda: curl(link, file).stdout

        routes: dict[str, Route] = {POSTROOM: by_grant}
        pids = {POSTROOM: gateway.process.pid}
        if arena.with_peers:
            routes[PEER], pids[PEER] = peer_route(arena, home, cleanup)
        sink = cleanup.enter_context(Sink(home))
        routes[FLOOR] = lambda file: partial(bare_curl, "-T", str(file), sink.url)

        results = timed_uploads(arena, home, routes)
        for name, pid in pids.items():
            results[name].values[Metric.MEMORY] = peak_memory(pid)
        return results


def peer_route(arena: Arena, home: Path, cleanup: ExitStack) -> tuple[Route, int]:
    """The peer's own ticket route, and its process."""
    port = free_port()
    env = arena.redmine.environment(port)
    pid = cleanup.enter_context(listening([MCP_SERVER], port, home, env))
    client = [str(arena.binary), "gateway", "--url", f"http://127.0.0.1:{port}/mcp"]
    peer = cleanup.enter_context(Talk(client, home).greet())

    def by_ticket(file: Path) -> Callable[[], str]:
        ticket = json.loads(peer.call("create_upload_ticket", filename=file.name))
        header = f"X-Upload-Ticket: {ticket['ticket']}"
        return partial(bare_curl, "-X", "POST", "-H", header, "-T", str(file), ticket["upload_url"])

    return by_ticket, pid


def bare_curl(*arguments: str) -> str:
    return subprocess.check_output(["curl", "-sS", "--noproxy", "*", *arguments], text=True)


def timed_uploads(arena: Arena, home: Path, routes: Mapping[str, Route]) -> Results:
    """Each round has another file, and another route goes first.

    In a virtual machine, memory that was never used is several times slower to write to, and
    whoever went first every time would pay for that alone.
    """
    results = {name: Figures() for name in routes}
    times: dict[str, list[float]] = {name: [] for name in routes}
    order = deque(routes)
    for seed in range(min(9, arena.most_repeats)):
        data = random.Random(seed).randbytes(SIZE)
        (home / "survey.bin").write_bytes(data)
        for name in order:
            send = routes[name](home / "survey.bin")
            start = time.perf_counter()
            answer = send()
            times[name].append(1000 * (time.perf_counter() - start))
            if hashlib.sha256(data).hexdigest() not in answer:
                results[name].failure = f"the upload failed: {answer}"
        order.rotate()
    for name, taken in times.items():
        results[name].values[Metric.DIRECT] = statistics.median_high(taken)
    return results


def memory_in(arena: Arena) -> Results:
    """How far the peak rises while a file goes by grant onto an issue."""
    redmine, data = arena.redmine, random.Random(1).randbytes(SIZE)

    def measure() -> dict[Metric, float]:
        with folder() as home, gateway_to(redmine, arena.binary, home) as gateway:
            issue, before = redmine.new_issue(), peak_memory(gateway.process.pid)
            upload = gateway.upload("update_redmine_issue_upload", "a.bin", data, issue_id=issue)
            files = [{"content_base64": upload}]
            gateway.call("update_redmine_issue", issue_id=issue, fields={}, uploads=files)
            require(redmine.files(issue) == {"a.bin": data}, "the file was damaged")
            return {Metric.MEMORY: peak_memory(gateway.process.pid) - before}

    return {POSTROOM: once(measure)}


def memory_out(arena: Arena) -> Results:
    """The same while one comes out of the filesystem server, which sends it twice."""
    data = random.Random(1).randbytes(SIZE)

    def measure() -> dict[Metric, float]:
        with (
            folder() as home,
            Talk([arena.binary, "gateway", "--", FILESYSTEM, home], home).greet() as gateway,
        ):
            (home / "a.bin").write_bytes(data)
            before = peak_memory(gateway.process.pid)
            refs = contract.file_refs(gateway.call("read_media_file", path=str(home / "a.bin")))
            link = contract.download_link(gateway.call("create_download_link", refs=refs))
            with HTTP.open(link) as response:
                require(response.read() == data, "the file was damaged")
            return {Metric.MEMORY: peak_memory(gateway.process.pid) - before}

    return {POSTROOM: once(measure)}


@contextmanager
def folder() -> Iterator[Path]:
    """A home folder for one measurement."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def gateway_to(redmine: Redmine, binary: Path, home: Path) -> Talk:
    """The gateway in front of Redmine's MCP server on stdio."""
    return Talk([binary, "gateway", "--", MCP_SERVER], home, redmine.environment()).greet()


ROWS = [
    Row("gateway-call", "time the gateway adds to a call", added_time, [Limit(Metric.DIRECT, 0.3)]),
    Row(
        "gateway-upload",
        "upload 40 MB to the gateway",
        uploads,
        [Better(Metric.DIRECT, 2), Better(Metric.MEMORY, 4)],
    ),
    Row(
        "gateway-in",
        "memory added to put 40 MB on a Redmine issue",
        memory_in,
        [Limit(Metric.MEMORY, 16)],
    ),
    Row(
        "gateway-out",
        "memory added to take 40 MB out of a result",
        memory_out,
        [Limit(Metric.MEMORY, 2 * SIZE // 2**20)],
    ),
]
