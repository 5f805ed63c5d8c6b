"""Sending files. The job is done when the recipient has the same bytes."""

import random
from contextlib import closing
from functools import cache, partial

from bench.arena import Arena
from bench.connectors import Connector, McpConnector, Sample
from bench.figures import POSTROOM, Metric, Results
from bench.row import Row
from bench.targets import Better
from bench.timing import Job, once, race

SMALL_FILE = f"{POSTROOM}, 1 MB"


def forward(arena: Arena) -> Results:
    """Another message each time."""
    make = cache(lambda index: add_drawings(arena, index, 10_000_000))

    def prepare(connector: Connector, index: int) -> Job:
        sample = make(index)
        connector.look_up(sample)
        run = partial(connector.forward, sample, f"For job {arena.reference()}")
        return Job(run, lambda _: arena.check_arrival([sample.file]))

    return race(arena, 5, prepare)


def send(arena: Arena) -> Results:
    """Another file each time."""

    def prepare(connector: Connector, index: int) -> Job:
        data = random.Random(index).randbytes(1_000_000)
        file = connector.account.home / "files" / f"recording-{index}.mp3"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(data)
        run = partial(connector.send, f"Recording {arena.reference()}", file)
        return Job(run, lambda _: arena.check_arrival([data]))

    return race(arena, 9, prepare)


def memory(arena: Arena) -> Results:
    """The peak of each server that has run the rows so far."""

    def peak(name: str) -> dict[Metric, float]:
        pair = arena.pair(name)
        servers = [
            each.server for each in (pair.direct, pair.slow) if isinstance(each, McpConnector)
        ]
        return {Metric.MEMORY: max(server.peak_memory() for server in servers)}

    return {name: once(partial(peak, name)) for name in arena.programs}


def memory_by_size(arena: Arena) -> Results:
    """The peak of a new process that forwards one file."""

    def peak(size: int) -> dict[Metric, float]:
        sample = add_drawings(arena, size, size)
        with closing(arena.start_postroom(arena.account())) as postroom:
            postroom.look_up(sample)
            postroom.forward(sample, "As promised")
            arena.check_arrival([sample.file])
            return {Metric.MEMORY: postroom.server.peak_memory()}

    return {POSTROOM: once(partial(peak, 19_000_000)), SMALL_FILE: once(partial(peak, 1_000_000))}


def add_drawings(arena: Arena, seed: int, size: int) -> Sample:
    """Deliver a message with a file of `size` bytes."""
    file = random.Random(seed).randbytes(size)
    return arena.add_sample("Drawings", "The latest set.\n", name="drawings.dwg", file=file)


ROWS = [
    Row(
        "forward",
        "forward a 10 MB file",
        forward,
        [Better(Metric.DIRECT, 5), Better(Metric.SLOW, 3)],
    ),
    Row("send", "send a 1 MB local file", send, [Better(Metric.DIRECT, 3), Better(Metric.SLOW, 3)]),
    Row(
        "memory",
        "peak memory over the rows above",
        memory,
        [Better(Metric.MEMORY, 6)],
        after=["list", "search-sender", "read", "read-large", "forward"],
    ),
    Row(
        "memory-by-size",
        "peak memory to forward 19 MB",
        memory_by_size,
        [Better(Metric.MEMORY, 1 / 1.1, than=SMALL_FILE)],
    ),
]
