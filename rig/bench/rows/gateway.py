"""The gateway: what it adds to a call, and how it moves a file of 40 MB."""

import hashlib
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bench.arena import Arena
from bench.figures import POSTROOM, Figures, Metric, Results, require
from bench.row import Row
from bench.stdio import Server
from bench.targets import Better, Limit
from bench.timing import once
from fixtures import contract
from fixtures.talk import EVERYTHING, FILESYSTEM, Talk, curl, free_port, listening, peak_memory
from mailstack.redmine import HTTP, MCP_SERVER, Redmine

SIZE = 40_000_000
CALLS = 1000
PEER = "redmine-mcp-server"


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
    redmine = arena.redmine
    with folder() as home, gateway_to(redmine, arena.binary, home) as gateway:

        def by_grant(file: Path) -> Callable[[], str]:
            link = gateway.call("update_redmine_issue_upload", issue_id=1)
            return lambda: curl(link, file).stdout

        results = {POSTROOM: timed_uploads(arena, home, by_grant, gateway.process.pid)}
        if not arena.with_peers:
            return results
        port = free_port()
        client = [str(arena.binary), "gateway", "--url", f"http://127.0.0.1:{port}/mcp"]
        with (
            listening([MCP_SERVER], port, home, redmine.environment(port)) as pid,
            Talk(client, home).greet() as peer,
        ):

            def by_ticket(file: Path) -> Callable[[], str]:
                ticket = json.loads(peer.call("create_upload_ticket", filename=file.name))
                header = f"X-Upload-Ticket: {ticket['ticket']}"
                command = ["curl", "-sS", "--noproxy", "*", "-X", "POST", "-H", header]
                command += ["-T", str(file), ticket["upload_url"]]
                return lambda: subprocess.check_output(command, text=True)

            return results | {PEER: timed_uploads(arena, home, by_ticket, pid)}


def timed_uploads(
    arena: Arena, home: Path, prepare: Callable[[Path], Callable[[], str]], pid: int
) -> Figures:
    """Each repeat has another file."""

    def measure() -> dict[Metric, float]:
        times = []
        for seed in range(min(7, arena.most_repeats)):
            data = random.Random(seed).randbytes(SIZE)
            (home / "survey.bin").write_bytes(data)
            send = prepare(home / "survey.bin")
            start = time.perf_counter()
            answer = send()
            times.append(1000 * (time.perf_counter() - start))
            require(hashlib.sha256(data).hexdigest() in answer, f"the upload failed: {answer}")
        return {Metric.DIRECT: statistics.median_high(times), Metric.MEMORY: peak_memory(pid)}

    return once(measure)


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
