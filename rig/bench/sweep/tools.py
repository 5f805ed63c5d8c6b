"""A job for every tool. Each repeat is given another message, word or file."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from bench.figures import require
from bench.sweep.world import World
from fixtures import contract
from fixtures.agenda import FIRST_DAY, invitation
from fixtures.inbox import RARE_WORDS, Letter
from fixtures.talk import curl

Ask = Callable[..., str]
Prepared = tuple[Mapping[str, object], str]
"""The arguments, and a phrase that the result must hold."""


@dataclass(frozen=True)
class Case:
    """`size` is formatted with a `Size`. With `whole`, every page of the result is fetched."""

    tool: str
    what: str
    size: str
    prepare: Callable[[World, Ask], Prepared]
    whole: bool = False

    @property
    def title(self) -> str:
        """Its name in the table."""
        return f"`{self.tool}` {self.what}".strip()


def ids(ask: Ask, reference: str) -> list[str]:
    return contract.message_ids(ask("search_emails", folder="Desk", subject=reference, limit=100))


def refs(world: World, ask: Ask, files: Mapping[str, bytes]) -> list[str]:
    return contract.file_refs(ask("read_email", ids=ids(ask, world.add(files=files))))


def batch(world: World, ask: Ask) -> list[str]:
    return ids(ask, world.add(copies=world.size.batch))


def letter(world: World) -> dict[str, object]:
    """A message to one person, with no files."""
    return {"to": world.people[:1], "subject": f"Job {world.arena.reference()}", "body": "Hello"}


def with_files(world: World, ask: Ask, files: Mapping[str, bytes]) -> dict[str, object]:
    return letter(world) | {"attachments": [{"fileRef": ref} for ref in refs(world, ask, files)]}


def by_sender(*_: object) -> Prepared:
    name, address = Letter(next(TURNS)).sender
    return {"from": address}, name


def by_word(*_: object) -> Prepared:
    return {"query": RARE_WORDS[next(TURNS) % len(RARE_WORDS)]}, "msg_"


def everywhere(*_: object) -> Prepared:
    reference = Letter(next(TURNS)).reference
    return {"subject": reference, "folder": "*"}, reference


def newest_letters(world: World, ask: Ask) -> Prepared:
    return {"ids": batch(world, ask)[:50]}, "Hello"


def thread(world: World, ask: Ask) -> Prepared:
    found = contract.message_ids(ask("search_emails", folder="sent", subject=world.thread))
    return {"id": found[0]}, f"Point {world.size.thread} of"


def last_page(world: World, ask: Ask) -> Prepared:
    return {"refs": refs(world, ask, world.pdf), "pages": str(world.size.pages)}, "The end"


def finished_upload(world: World, ask: Ask) -> Prepared:
    link = ask("create_upload_link")
    require(curl(link, world.save(world.video)).returncode == 0, "the upload failed")
    return {"uploadId": contract.upload_id(link)}, "site.mp4"


def save(world: World, ask: Ask) -> Prepared:
    directory = world.folder / world.arena.reference()
    directory.mkdir()
    return {"refs": refs(world, ask, world.notes), "directory": str(directory)}, "note-0.txt"


def reply(world: World, ask: Ask) -> Prepared:
    headers = {"From": world.people[0], "Cc": ", ".join(world.people[1:])}
    (parent,) = ids(ask, world.add(world.text, headers=headers))
    return {"id": parent, "body": "Agreed", "all": True}, "Sent"


def forward(world: World, ask: Ask) -> Prepared:
    (parent,) = ids(ask, world.add(files=world.notes))
    return {"id": parent, "to": world.people[:1]}, "Sent"


def draft(world: World, ask: Ask) -> Prepared:
    saved = ask("save_draft", **with_files(world, ask, world.video))
    return {"id": contract.message_ids(saved)[0], "to": world.people[:1]}, "Sent"


def unsubscribe(world: World, ask: Ask) -> Prepared:
    address = world.arena.stack.user("list").address
    headers = {"From": address, "List-Unsubscribe": f"<mailto:{address}>"}
    return {"id": ids(ask, world.add(headers=headers))[0]}, address


def meeting(world: World, *_: object) -> Prepared:
    start = FIRST_DAY + timedelta(days=800 + next(TURNS))
    title = f"Job {world.arena.reference()}"
    return {"title": title, "start": start.isoformat(), "attendees": world.people}, "evt_"


def booked(world: World, ask: Ask) -> Prepared:
    return {"id": re.findall(r"evt_\w+", ask("save_event", **meeting(world)[0]))[0]}, "ancel"


def invited(world: World, ask: Ask) -> Prepared:
    organiser = world.people[0]
    file = invitation(world.arena.reference(), organiser, [world.user.address, *world.people[1:]])
    reference = world.add(files={"invite.ics": file.encode()}, headers={"From": organiser})
    return {"id": ids(ask, reference)[0], "response": "accept"}, organiser


TURNS = count()
FOLDER, BATCH = "{0.messages:,} messages", "{0.batch} messages"
FILES, HEAVY, PEOPLE = "{0.files} files", "{0.megabytes} MB", "{0.people} people"
EVENTS, TEXT = "{0.events:,} events", "{0.paragraphs:,} paragraphs"
MONTH = {"from": f"{FIRST_DAY:%F}", "to": f"{FIRST_DAY + timedelta(days=30):%F}"}

CASES = [
    Case("list_folders", "", "{0.folders} more folders", lambda *_: ({}, "Project 2")),
    Case("search_emails", "the newest", FOLDER, lambda *_: ({}, "msg_")),
    Case("search_emails", "with previews", FOLDER, lambda *_: ({"preview": True}, "Hello")),
    Case("search_emails", "unread", FOLDER, lambda *_: ({"unread": True}, "msg_")),
    Case("search_emails", "by sender", FOLDER, by_sender),
    Case("search_emails", "by subject, in `*`", FOLDER, everywhere),
    Case("search_emails", "for a word", FOLDER, by_word),
    Case("find_contacts", "", FOLDER, lambda *_: ({"query": "Priya Raman"}, "p.raman@")),
    Case("read_email", "a batch of up to 50", BATCH, newest_letters, whole=True),
    Case(
        "read_email",
        "a long body",
        TEXT,
        lambda world, ask: ({"ids": ids(ask, world.add(world.text))}, "Yours"),
        whole=True,
    ),
    Case(
        "read_email",
        "with files",
        FILES,
        lambda world, ask: ({"ids": ids(ask, world.add(files=world.notes))}, "note-2.txt"),
        whole=True,
    ),
    Case("read_thread", "", "{0.thread} of {0.messages:,} messages", thread, whole=True),
    Case(
        "read_attachment",
        "notes",
        FILES,
        lambda world, ask: ({"refs": refs(world, ask, world.notes)}, "Note 2."),
        whole=True,
    ),
    Case("read_attachment", "a PDF's last page", "{0.pages:,} pages", last_page),
    Case(
        "read_attachment",
        "a sheet's first rows",
        "{0.rows:,} rows",
        lambda world, ask: ({"refs": refs(world, ask, world.sheet)}, "Amount"),
    ),
    Case(
        "create_download_link",
        "",
        FILES,
        lambda world, ask: ({"refs": refs(world, ask, world.notes)[:20]}, "/d/"),
    ),
    Case("create_upload_link", "", "", lambda *_: ({}, "upl_")),
    Case("check_upload", "", HEAVY, finished_upload),
    Case("save_attachment", "", FILES, save),
    Case(
        "move_emails",
        "",
        BATCH,
        lambda world, ask: ({"ids": batch(world, ask), "folder": "Project 1"}, "Moved"),
    ),
    Case(
        "mark_emails",
        "",
        BATCH,
        lambda world, ask: ({"ids": batch(world, ask), "flagged": True}, "arked"),
    ),
    Case("delete_emails", "", BATCH, lambda world, ask: ({"ids": batch(world, ask)}, "Trash")),
    Case(
        "manage_folder",
        "",
        "",
        lambda world, _: ({"action": "create", "name": world.arena.reference()}, "reated"),
    ),
    Case("save_draft", "", HEAVY, lambda w, ask: (with_files(w, ask, w.video), "msg_")),
    Case("send_draft", "", HEAVY, draft),
    Case("send_email", "a long body", TEXT, lambda w, _: (letter(w) | {"body": w.text}, "Sent")),
    Case("send_email", "with files", FILES, lambda w, ask: (with_files(w, ask, w.notes), "Sent")),
    Case("reply_email", "to all", f"{PEOPLE}, {TEXT}", reply),
    Case("forward_email", "", FILES, forward),
    Case("unsubscribe", "", "", unsubscribe),
    Case("list_events", "a month", EVENTS, lambda *_: (MONTH, "evt_"), whole=True),
    Case("find_free_time", "a month", EVENTS, lambda *_: (MONTH | {"minutes": 30}, "2026-01")),
    Case("save_event", "", f"{PEOPLE}, {EVENTS}", meeting),
    Case("cancel_event", "", f"{PEOPLE}, {EVENTS}", booked),
    Case("respond_to_invite", "", f"{PEOPLE}, {EVENTS}", invited),
]
