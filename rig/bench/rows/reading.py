"""Reading a message or its file. Every repeat reads another one."""

import random
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial

from bench.arena import Arena
from bench.connectors import Connector, Sample
from bench.connectors.floor import Floor
from bench.connectors.postroom import Postroom
from bench.figures import FLOOR, POSTROOM, Metric, Results, require
from bench.newsletter import newsletter
from bench.row import Row
from bench.targets import Better, Limit
from bench.timing import Job, race
from fixtures.documents import invoice
from fixtures.inbox import prose

Make = Callable[[int], tuple[Sample, str]]
Read = Callable[[Connector, Sample], str]


def plain(arena: Arena) -> Results:
    """A short message."""

    def make(index: int) -> tuple[Sample, str]:
        phrase = f"Gate code {arena.reference()}"
        return arena.add_sample("Delivery", f"{phrase}\n\n{prose(index, 5)}\n"), phrase

    return _race(arena, 15, make, lambda connector, sample: connector.read(sample))


def large(arena: Arena) -> Results:
    """A short message that carries 15 MB."""
    return _race(arena, 5, partial(_large, arena), lambda connector, sample: connector.read(sample))


def large_unlisted(arena: Arena) -> Results:
    """The same, with an id that another process handed out."""

    def prepare(connector: Connector, index: int) -> Job:
        sample, phrase = make(index)
        if isinstance(connector, Floor):
            return Job(partial(connector.read_unlisted, sample), partial(_check_holds, phrase))
        assert isinstance(connector, Postroom)
        with closing(arena.start_postroom(connector.account)) as other:
            other.look_up(sample)
        connector.listings |= other.listings
        return Job(partial(connector.read, sample), partial(_check_holds, phrase))

    make = cache(partial(_large, arena))
    return race(arena, 3, prepare, [POSTROOM, FLOOR])


def html(arena: Arena) -> Results:
    """A newsletter with no plain part."""

    def make(index: int) -> tuple[Sample, str]:
        return arena.add_sample("Northgate weekly", newsletter(index), subtype="html"), "ends here"

    def read(connector: Connector, sample: Sample) -> str:
        return connector.read_html(sample)

    return _race(arena, 5, make, read)


def pdf(arena: Arena) -> Results:
    """The job is done when the model has the invoice's text."""

    def make(index: int) -> tuple[Sample, str]:
        file = invoice(4100 + index)
        sample = arena.add_sample("Invoice", prose(index, 2), name="invoice.pdf", file=file)
        return sample, f"INV-{4100 + index}"

    def read(connector: Connector, sample: Sample) -> str:
        return connector.read_file(sample)

    return _race(arena, 5, make, read)


def _large(arena: Arena, index: int) -> tuple[Sample, str]:
    phrase, file = f"Take {arena.reference()}", random.Random(index).randbytes(15_000_000)
    body = f"{phrase}\n\n{prose(index, 3)}\n"
    return arena.add_sample("Site video", body, name="walkthrough.mp4", file=file), phrase


def _race(arena: Arena, repeats: int, make: Make, read: Read) -> Results:
    made = cache(make)

    def prepare(connector: Connector, index: int) -> Job:
        sample, phrase = made(index)
        connector.look_up(sample)
        if isinstance(connector, Floor) and sample.filename.endswith(".pdf"):
            phrase = "JVBERi0"  # How a PDF begins in base64: the floor opens no file.
        return Job(partial(read, connector, sample), partial(_check_holds, phrase))

    return race(arena, repeats, prepare)


def _check_holds(phrase: str, text: str) -> None:
    require(phrase in text, "the text is not in the result")


ROWS = [
    Row(
        "read",
        "read a message just listed",
        plain,
        [Limit(Metric.ROUND_TRIPS, 1), Better(Metric.SLOW, 2)],
    ),
    Row("read-newsletter", "read a 60 KB newsletter", html, [Limit(Metric.TOKENS, 2_000)]),
    Row("read-invoice", "read a 50 KB PDF invoice", pdf, [Limit(Metric.TOKENS, 500)]),
    Row(
        "read-large",
        "read a message with 15 MB on it",
        large,
        [Limit(Metric.ROUND_TRIPS, 1), Limit(Metric.DOWNLOADED, 64), Better(Metric.SLOW, 8)],
    ),
    Row(
        "read-unlisted",
        "read such a message, not just listed",
        large_unlisted,
        [Limit(Metric.ROUND_TRIPS, 2), Limit(Metric.DOWNLOADED, 64)],
    ),
]
