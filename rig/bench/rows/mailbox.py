"""Large folders, large batches and long threads."""

from functools import partial

from bench.arena import Arena
from bench.connectors import Connector
from bench.connectors.floor import Floor
from bench.connectors.postroom import Postroom
from bench.figures import FLOOR, POSTROOM, Metric, Results, require
from bench.row import Row
from bench.rows.finding import listing
from bench.targets import Better, Limit
from bench.timing import Job, race
from fixtures import contract
from fixtures.threads import add_thread

SMALL_FOLDER = f"{POSTROOM}, 1,000 messages"
ONE_BY_ONE = f"{POSTROOM}, one by one"


def move(arena: Arena) -> Results:
    """From a new folder each time, just listed."""

    def prepare(connector: Connector, _: int) -> Job:
        source, target = f"From{arena.reference()}", f"To{arena.reference()}"
        arena.fill(source, 500)
        arena.owner.create_folder(target)

        def check(_: str) -> None:
            counts = [len(arena.owner.uids(folder)) for folder in (source, target)]
            require(counts == [0, 500], f"{counts[1]} were moved and {counts[0]} left")

        if isinstance(connector, Floor):
            connector.catch_up(source)
            return Job(partial(connector.move, source, target), check)
        assert isinstance(connector, Postroom)
        ids = contract.message_ids(connector.every_page("search_emails", folder=source, limit=100))
        return Job(partial(connector.server.call, "move_emails", ids=ids, folder=target), check)

    return race(arena, 3, prepare, [POSTROOM, FLOOR])


def thread(arena: Arena) -> Results:
    """Another thread each time, half in INBOX and half in Sent."""

    def prepare(whole: bool, connector: Connector, _: int) -> Job:
        reference = arena.reference()
        phrases = add_thread(arena.owner, f"Lease {reference}", 20)

        def check(text: str) -> None:
            require(all(phrase in text for phrase in phrases), "text is missing")

        if isinstance(connector, Floor):
            root = f"0.Lease.{reference}@mail.test"
            return Job(partial(connector.read_thread, f"Lease {reference}", root), check)
        assert isinstance(connector, Postroom)
        ids = [
            each
            for folder in ("Sent", "INBOX")
            for each in contract.message_ids(
                connector.server.call("search_emails", subject=reference, folder=folder)
            )
        ]

        def run() -> str:
            if whole:
                return connector.every_page("read_thread", id=ids[-1])
            return "\n".join(connector.every_page("read_email", ids=[each]) for each in ids)

        return Job(run, check)

    whole = race(arena, 5, partial(prepare, True), [POSTROOM, FLOOR])
    return whole | {ONE_BY_ONE: race(arena, 3, partial(prepare, False), [POSTROOM])[POSTROOM]}


def large_folder(arena: Arena) -> Results:
    """The same listing in two folders, each with its floor."""

    def measure(folder: str, count: int) -> Results:
        arena.fill(folder, count)
        return race(arena, 9, partial(listing, arena, folder), [POSTROOM, FLOOR])

    large, small = measure("Large", 100_000), measure("Small", 1_000)
    return large | {SMALL_FOLDER: small[POSTROOM], f"{FLOOR}, 1,000 messages": small[FLOOR]}


ROWS = [
    Row(
        "thread",
        "read a thread of 20",
        thread,
        [Limit(Metric.ROUND_TRIPS, 6), Better(Metric.TOKENS, 2, than=ONE_BY_ONE)],
    ),
    Row("move", "move 500 messages", move, [Limit(Metric.ROUND_TRIPS, 3)]),
    Row(
        "list-large",
        "list a folder of 100,000",
        large_folder,
        [Better(metric, 1 / 2, than=SMALL_FOLDER) for metric in (Metric.DIRECT, Metric.SLOW)],
    ),
]
