"""What another calendar program finds in iCalendar text, by the icalendar package.

It reads a JSON list of texts on standard input, and fails on the first that is not valid.
"""

import json
import sys
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any

import recurring_ical_events
from icalendar import Calendar

MOST_OCCURRENCES = 60


def describe(text: str) -> dict[str, object]:
    """The method, and the first occurrences in order."""
    calendar: Any = Calendar.from_ical(text)
    assert all(len(line.encode()) <= 75 for line in text.split("\r\n")), "a line is not folded"
    assert not calendar.get_missing_tzids(), "a zone is not defined"
    for event in calendar.walk("VEVENT"):
        assert not event.errors, event.errors
        assert all(name in event for name in ("UID", "DTSTAMP", "DTSTART")), event
    occurrences = islice(recurring_ical_events.of(calendar).all(), MOST_OCCURRENCES)
    return {
        "method": calendar.get("METHOD"),
        "occurrences": [_occurrence(event) for event in occurrences],
    }


def _occurrence(event: Any) -> dict[str, object]:
    answers = {each.email: each.params.get("PARTSTAT", "") for each in event.attendees}
    return {
        "title": event.get("SUMMARY", ""),
        "start": _time(event.start),
        "end": _time(event.end),
        "answers": answers,
    }


def _time(time: date) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%MZ}" if isinstance(time, datetime) else str(time)


if __name__ == "__main__":
    json.dump([describe(text) for text in json.load(sys.stdin)], sys.stdout)
