"""A calendar of 5,000 events, and the people in an INBOX of 10,000 messages."""

import json
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial

from bench.arena import Arena
from bench.connectors.postroom import Postroom
from bench.figures import POSTROOM, Figures, Metric, Results, require
from bench.row import Row
from bench.stdio import Server
from bench.targets import Better, Limit
from bench.timing import Job, repeat
from bench.tokens import count_tokens
from fixtures.inbox import RARE_WORDS, Letter

EVENTS = 5_000
A_DAY = 5
FIRST_DAY = datetime(2026, 1, 1, 8)
TITLES = [
    "Budget review",
    "Call with the printer",
    "Lunch with Dana",
    "Planning for the spring fair",
]
PLACES = ["", "Room 4", "", "Harbour Street 12"]
TOOLS = {
    *("find_contacts", "list_events", "find_free_time"),
    *("save_event", "cancel_event", "respond_to_invite"),
}
BODY_SEARCH = "postroom, searching for a word"


def week(arena: Arena) -> Results:
    """Round trips are requests to Radicale, and tokens are those of one event."""
    dav, figures = arena.stack.dav(arena.owner), Figures()
    dav.put("work", {f"{number}.ics": _event(number) for number in range(EVENTS)})
    requests = []

    def job(server: Server, number: int) -> Job:
        start, before = FIRST_DAY + timedelta(weeks=number), dav.requests()

        def check(text: str) -> None:
            require(text.count("evt_") == 7 * A_DAY, "events are missing")
            requests.append(dav.requests() - before)

        return Job(partial(server.call, "list_events", **{"from": f"{start:%F}"}), check)

    with closing(_with_calendar(arena)) as server:
        job(server, 0).run()
        repeat(figures, (job(server, 1 + index) for index in range(arena.most_repeats)))
    if not figures.failure:
        figures.values[Metric.TOKENS] /= 7 * A_DAY
        figures.values[Metric.ROUND_TRIPS] = max(requests)
    return {POSTROOM: figures}


def contacts(arena: Arena) -> Results:
    """Another name each time, once the mailbox has been looked through."""
    connector = arena.pair(POSTROOM).direct
    assert isinstance(connector, Postroom)
    call = connector.server.call

    def find(index: int) -> Job:
        name, address = Letter(index).sender
        return Job(
            partial(call, "find_contacts", query=name),
            lambda text: require(address in text and "partial" not in text, "not found"),
        )

    def search(word: str) -> Job:
        return Job(
            partial(connector.search_body, word), lambda text: require("msg_" in text, "none")
        )

    results = {POSTROOM: Figures(), BODY_SEARCH: Figures()}
    connector.catch_up("INBOX")
    find(0).run()
    repeat(results[POSTROOM], map(find, range(1, 1 + arena.most_repeats)))
    repeat(results[BODY_SEARCH], map(search, RARE_WORDS[: min(5, arena.most_repeats)]))
    return results


def tool_list(arena: Arena) -> Results:
    """The six tools, as compact JSON."""
    with closing(_with_calendar(arena)) as server:
        tools = [tool for tool in server.tools if tool["name"] in TOOLS]
    text = json.dumps(tools, separators=(",", ":"), ensure_ascii=False)
    failure = None if len(tools) == len(TOOLS) else "tools are missing"
    return {POSTROOM: Figures({Metric.TOKENS: count_tokens(text)}, failure)}


def _with_calendar(arena: Arena) -> Server:
    account = arena.account()
    settings = arena.owner.environment() | arena.stack.dav(arena.owner).environment()
    settings |= {"POSTROOM_HOME": str(account.home / "state"), "TZ": "Europe/Berlin"}
    return Server([arena.binary, "mcp"], account.home, settings)


def _event(number: int) -> str:
    start = FIRST_DAY + timedelta(days=number // A_DAY, hours=2 * (number % A_DAY))
    return (
        f"BEGIN:VCALENDAR|VERSION:2.0|PRODID:bench|BEGIN:VEVENT|UID:{number}|"
        f"DTSTAMP:20260101T000000Z|DTSTART:{start:%Y%m%dT%H%M%S}Z|DURATION:PT45M|"
        f"SUMMARY:{TITLES[number % 4]}|LOCATION:{PLACES[number % 4]}|END:VEVENT|END:VCALENDAR|"
    ).replace("|", "\r\n")


ROWS = [
    Row(
        "calendar-week",
        "list a week of 5,000 events (tokens an event)",
        week,
        [Limit(Metric.ROUND_TRIPS, 1), Limit(Metric.TOKENS, 40)],
    ),
    Row("contacts", "find a contact", contacts, [Better(Metric.DIRECT, 10, BODY_SEARCH)]),
    Row("calendar-tools", "list the calendar's tools", tool_list, [Limit(Metric.TOKENS, 1_200)]),
]
