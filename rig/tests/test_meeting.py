"""Two people arrange a weekly meeting, each through their own assistant."""

import re
from pathlib import Path

import pytest

from fixtures import contract
from fixtures.messages import compose
from mailstack.dav import read_calendars
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.assistant import Assistant, connect, received

AGENDA = b"%PDF-1.4\n" + bytes(range(256)) * 40 + b"\n%%EOF\n"
DENTIST = (
    "BEGIN:VCALENDAR|VERSION:2.0|PRODID:test|BEGIN:VEVENT|UID:dentist|DTSTAMP:20400101T000000Z|"
    "DTSTART:20400312T070000Z|DTEND:20400312T090000Z|SUMMARY:Dentist|END:VEVENT|END:VCALENDAR|"
).replace("|", "\r\n")


async def accept(assistant: Assistant, subject: str) -> str:
    """Read the newest message with this subject, and accept what it says."""
    message = contract.message_ids(await assistant.call("search_emails", subject=subject))[0]
    text = await assistant.call("read_email", ids=[message])
    await assistant.call("respond_to_invite", id=message, response="accept")
    return text


@pytest.mark.anyio
async def test_a_meeting_is_booked_accepted_and_moved(binary: Path, stack: Stack) -> None:
    alice, sam = stack.user("alice"), stack.user("okafor")
    alices_dav, sams_dav = stack.dav(alice), stack.dav(sam)
    card = (
        f"BEGIN:VCARD|VERSION:3.0|UID:1|FN:Sam Okafor|N:Okafor;Sam|EMAIL:{sam.address}|END:VCARD|"
    )
    alices_dav.put("contacts", {"sam.vcf": card.replace("|", "\r\n")})
    alices_dav.put("work", {"dentist.ics": DENTIST})
    mail = compose("Agenda", "Here.", to=alice.address, files={"agenda.pdf": AGENDA})
    alice.deliver("INBOX", [Delivery(mail)])

    async with (
        connect(
            binary, alice, settings=alices_dav.environment() | {"TZ": "Europe/Berlin"}
        ) as alices,
        connect(binary, sam, settings=sams_dav.environment() | {"TZ": "America/New_York"}) as sams,
    ):
        (address,) = re.findall(r"<(\S+@\S+)>", await alices.call("find_contacts", query="sam"))
        monday = {"from": "2040-03-12", "to": "2040-03-12"}
        gaps = await alices.call("find_free_time", **monday, minutes=30)
        assert re.findall(r"\d\d:\d\d-\d\d:\d\d", gaps) == ["10:00-18:00"]
        (agenda,) = contract.file_refs(await alices.open_message(subject="Agenda"))
        saved = await alices.call(
            "save_event",
            title="Weekly review",
            start="2040-03-12T10:00",
            end="2040-03-12T10:30",
            recurrence="FREQ=WEEKLY;COUNT=3",
            attendees=[address],
            attachments=[{"fileRef": agenda}],
        )
        invitation = received(sam, "Invitation: Weekly review")
        assert [file.data for file in invitation.files if file.name == "agenda.pdf"] == [AGENDA]
        assert "Mon 2040-03-12 05:00-05:30 (America/New_York)" in await accept(sams, "Invitation")
        await accept(alices, "Accepted")

        # Berlin's clocks go forward on 25 March.
        (event,) = re.findall(r"evt_\w+", saved)
        await alices.call(
            "save_event", id=event, occurrence="2040-03-19T10:00", start="2040-03-27T10:00"
        )
        assert "Tue 2040-03-27 04:00-04:30" in await accept(sams, "Updated invitation")
        await accept(alices, "Accepted")

    texts = [text for dav in (alices_dav, sams_dav) for text in dav.events() if "Weekly" in text]
    hers, his = (calendar["occurrences"] for calendar in read_calendars(texts))
    assert hers == his
    assert [(each["start"], each["answers"][sam.address]) for each in hers] == [
        ("2040-03-12T09:00Z", "ACCEPTED"),
        ("2040-03-26T08:00Z", "ACCEPTED"),
        ("2040-03-27T08:00Z", "ACCEPTED"),
    ]
    assert len(sam.uids("INBOX")) == 2
