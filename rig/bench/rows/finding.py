"""Listing and searching an INBOX of 10,000 messages."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count, islice

from bench.arena import Arena
from bench.connectors import Connector
from bench.figures import Metric, Results, require
from bench.row import Row
from bench.targets import Better, Done, Limit
from bench.timing import Job, race
from fixtures.inbox import RARE_WORDS, Letter


def listing(arena: Arena, folder: str, connector: Connector, _: int) -> Job:
    """A message arrives before each listing, so that no listing is the last one over again."""
    arena.add_letters(folder, 1)
    connector.catch_up(folder)
    return Job(partial(connector.list_newest, folder), _shows_first_20(arena.letters(folder)))


def search_sender(arena: Arena) -> Results:
    """Each sender has written 100 messages, and is searched for once in the whole row.

    Dovecot caches the headers that it has fetched, so a second contender would have them cheaper.
    """

    senders = count()

    def prepare(connector: Connector, _: int) -> Job:
        connector.catch_up("INBOX")
        sender = Letter(next(senders)).sender
        wanted = (letter for letter in arena.letters("INBOX") if letter.sender == sender)
        return Job(partial(connector.search_sender, sender[1]), _shows_first_20(wanted))

    return race(arena, 9, prepare)


def search_body(arena: Arena) -> Results:
    """Another word each time, which 10 or 11 messages hold."""

    def prepare(connector: Connector, index: int) -> Job:
        connector.catch_up("INBOX")
        word = RARE_WORDS[index]
        wanted = (letter for letter in arena.letters("INBOX") if letter.rare_word == word)
        return Job(partial(connector.search_body, word), _shows_first_20(wanted))

    return race(arena, 5, prepare)


def _shows_first_20(letters: Iterable[Letter]) -> Callable[[str], None]:
    wanted = [letter.reference for letter in islice(letters, 20)]
    return lambda text: require(all(each in text for each in wanted), "messages are missing")


ROWS = [
    Row(
        "list",
        "list the newest 20",
        lambda arena: race(arena, 15, partial(listing, arena, "INBOX")),
        [
            Limit(Metric.ROUND_TRIPS, 1),
            Better(Metric.DIRECT, 2),
            Better(Metric.SLOW, 2),
            Limit(Metric.TOKENS, 950),
        ],
    ),
    Row(
        "search-sender",
        "search by sender",
        search_sender,
        [Limit(Metric.ROUND_TRIPS, 2), Better(Metric.DIRECT, 2), Better(Metric.SLOW, 1)],
    ),
    Row("search-body", "search for a word", search_body, [Done()]),
]
