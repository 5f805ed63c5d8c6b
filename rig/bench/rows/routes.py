"""The ways in and out that only postroom has: upload, web address and download."""

import random
import urllib.request
from collections.abc import Callable
from contextlib import closing
from functools import partial

from bench.arena import Arena
from bench.connectors import Connector
from bench.connectors.postroom import Postroom
from bench.figures import POSTROOM, Metric, Results, require
from bench.row import Row
from bench.rows.sending import add_drawings
from bench.targets import Better, Limit
from bench.timing import Job, once, race
from fixtures import contract

ONE_SOURCE = f"{POSTROOM}, one address"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def upload(arena: Arena, postroom: Postroom, size: int) -> None:
    """Upload a file, and send it."""
    data = random.Random(size).randbytes(size)
    link = postroom.server.call("create_upload_link")
    page, ticket = contract.upload_page(link).split("#")
    headers = {"X-Upload-Ticket": ticket, "Content-Type": "application/octet-stream"}
    HTTP.open(urllib.request.Request(f"{page}/survey.bin", data, headers, method="PUT")).close()
    postroom.send_sources(f"Survey {arena.reference()}", [{"uploadId": contract.upload_id(link)}])
    arena.check_arrival([data])


def fetch(arena: Arena, postroom: Postroom, size: int) -> None:
    """Send a file from the web."""
    data = random.Random(size).randbytes(size)
    url = arena.web.publish("survey.bin", data)
    postroom.send_sources(f"Survey {arena.reference()}", [{"url": url}])
    arena.check_arrival([data])


def download(arena: Arena, postroom: Postroom, size: int) -> None:
    """Download a file from the mailbox."""
    sample = add_drawings(arena, size, size)
    postroom.look_up(sample)
    refs = contract.file_refs(postroom.read(sample))
    link = contract.download_link(postroom.server.call("create_download_link", refs=refs))
    with HTTP.open(link) as response:
        require(response.read() == sample.file, "the file was damaged")


def added_memory(route: Callable[[Arena, Postroom, int], None], arena: Arena) -> Results:
    """How far 19 MB raises the peak of a new process that has only listed INBOX."""

    def measure() -> dict[Metric, float]:
        with closing(arena.start_postroom(arena.account())) as postroom:
            postroom.list_newest()
            before = postroom.server.peak_memory()
            route(arena, postroom, 19_000_000)
            return {Metric.MEMORY: postroom.server.peak_memory() - before}

    return {POSTROOM: once(measure)}


def slow_sources(arena: Arena) -> Results:
    """Four addresses that take 200 ms each should take as long as one."""

    def prepare(count: int, connector: Connector, _: int) -> Job:
        assert isinstance(connector, Postroom)
        files = [random.Random(arena.reference()).randbytes(10_000) for _ in range(count)]
        urls = [arena.web.publish(f"part-{n}.bin", data, 0.2) for n, data in enumerate(files)]
        sources = [{"url": url} for url in urls]
        run = partial(connector.send_sources, f"Parts {arena.reference()}", sources)
        return Job(run, lambda _: arena.check_arrival(files))

    return {
        name: race(arena, 3, partial(prepare, count), [POSTROOM])[POSTROOM]
        for name, count in ((POSTROOM, 4), (ONE_SOURCE, 1))
    }


ROWS = [
    *(
        Row(
            route.__name__,
            f"memory added to {route.__name__} 19 MB",
            partial(added_memory, route),
            [Limit(Metric.MEMORY, 16)],
        )
        for route in (upload, fetch, download)
    ),
    Row(
        "sources",
        "send from four slow web addresses",
        slow_sources,
        [Better(Metric.DIRECT, 1 / 1.5, than=ONE_SOURCE)],
    ),
]
