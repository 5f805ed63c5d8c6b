"""A calendar of 5,000 events, and the people in an INBOX of 10,000 messages."""

import base64
import json
from contextlib import closing
from datetime import timedelta
from functools import partial
from urllib.request import Request

from bench.arena import Arena
from bench.connectors.floor import Floor
from bench.connectors.postroom import Postroom
from bench.figures import FLOOR, POSTROOM, Figures, Metric, Results, require
from bench.row import Row
from bench.stdio import Server
from bench.targets import Better, Limit
from bench.timing import Job, repeat
from bench.tokens import count_tokens
from fixtures.agenda import A_DAY, FIRST_DAY, event
from fixtures.inbox import RARE_WORDS, Letter
from mailstack.dav import Dav
from mailstack.redmine import HTTP
from mailstack.user import User

EVENTS = 5_000
TOOLS = {
    *("find_contacts", "list_events", "find_free_time"),
    *("save_event", "cancel_event", "respond_to_invite"),
}
BODY_SEARCH = "postroom, searching for a word"


def week(arena: Arena) -> Results:
    """Round trips are requests to Radicale, and tokens are those of one event."""
    dav, figures = arena.stack.dav(arena.owner), Figures()
    dav.put("work", {f"{number}.ics": event(number) for number in range(EVENTS)})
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
    floor = Figures()
    repeat(floor, (_bare_week(dav, arena.owner, 1 + n) for n in range(arena.most_repeats)))
    floor.values.pop(Metric.TOKENS, None)
    return {POSTROOM: figures, FLOOR: floor}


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

    floor = arena.pair(FLOOR).direct
    assert isinstance(floor, Floor)
    floor.catch_up("INBOX")
    folders = [name for name in arena.owner.folders() if name not in ("Drafts", "Junk", "Trash")]
    count = Job(partial(floor.count, folders), lambda text: require("MESSAGES" in text, "none"))

    results = {POSTROOM: Figures(), FLOOR: Figures(), BODY_SEARCH: Figures()}
    repeat(results[FLOOR], [count] * arena.most_repeats)
    results[FLOOR].values.pop(Metric.TOKENS, None)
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


def _bare_week(dav: Dav, user: User, number: int) -> Job:
    start, end = (f"{FIRST_DAY + timedelta(weeks=number + n):%Y%m%d}T000000Z" for n in (0, 1))
    query = (
        '<c:calendar-query xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"><d:prop>'
        '<d:getetag/><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR">'
        f'<c:comp-filter name="VEVENT"><c:time-range start="{start}" end="{end}"/>'
        "</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"
    )
    login = base64.b64encode(f"{user.address}:{user.password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Depth": "1", "Content-Type": "text/xml"}
    request = Request(f"{dav.url}{user.address}/work/", query.encode(), headers, method="REPORT")
    return Job(
        lambda: HTTP.open(request).read().decode(),
        lambda text: require(text.count("BEGIN:VEVENT") == 7 * A_DAY, "events are missing"),
    )


def _with_calendar(arena: Arena) -> Server:
    account = arena.account()
    settings = arena.owner.environment() | arena.stack.dav(arena.owner).environment()
    settings |= {"POSTROOM_HOME": str(account.home / "state"), "TZ": "Europe/Berlin"}
    return Server([arena.binary, "mcp"], account.home, settings)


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
