"""A mailbox, a calendar and files of one size. Each part is made when it is first needed."""

import random
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.arena import Arena
from fixtures import documents
from fixtures.agenda import event
from fixtures.inbox import Letter, prose
from fixtures.messages import compose
from fixtures.threads import add_thread
from mailstack.user import Delivery, User


@dataclass(frozen=True)
class Size:
    """How many there are of each thing."""

    messages: int
    folders: int
    batch: int
    thread: int
    files: int
    megabytes: int
    paragraphs: int
    pages: int
    rows: int
    events: int
    people: int


USUAL = Size(2_000, 3, 5, 5, 3, 1, 20, 20, 2_000, 100, 3)
LARGE = Size(200_000, 30, 500, 300, 100, 19, 2_000, 2_000, 200_000, 1_000, 30)


@dataclass
class World:
    """One user's things."""

    arena: Arena
    size: Size
    cleanup: ExitStack

    @cached_property
    def user(self) -> User:
        """INBOX holds the letters. Whatever a job adds goes to the folder `Desk`."""
        user = self.arena.stack.user("sweep")
        letters = map(Letter, range(self.size.messages))
        user.deliver("INBOX", [letter.delivery(user.address) for letter in letters])
        for name in ["Desk", *(f"Project {number}" for number in range(self.size.folders))]:
            user.create_folder(name)
        return user

    @cached_property
    def folder(self) -> Path:
        """Where the files are, and where postroom may save."""
        folder = self.arena.account().home / "files"
        folder.mkdir()
        return folder

    @cached_property
    def settings(self) -> dict[str, str]:
        """postroom's environment."""
        dav = self.arena.stack.dav(self.user)
        dav.put("work", {f"{number}.ics": event(number) for number in range(self.size.events)})
        more = {"POSTROOM_FETCH_ALLOW": self.arena.web.authority, "TZ": "Europe/Berlin"}
        more["POSTROOM_ALLOW_DIRS"] = str(self.folder)
        return self.user.environment() | dav.environment() | {"POSTROOM_HOST_ASKS": "1"} | more

    @cached_property
    def people(self) -> list[str]:
        """Addresses that take mail."""
        return [self.arena.stack.user("guest").address for _ in range(self.size.people)]

    @cached_property
    def thread(self) -> str:
        """The subject of a conversation, half of which is in Sent."""
        subject = f"Lease {self.arena.reference()}"
        add_thread(self.user, subject, self.size.thread)
        return subject

    @cached_property
    def text(self) -> str:
        """A long body, which ends in `Yours`."""
        return "\n\n".join([*(prose(n, 4) for n in range(self.size.paragraphs)), "Yours"])

    @cached_property
    def notes(self) -> dict[str, bytes]:
        """Many short files."""
        return {
            f"note-{n}.txt": f"Note {n}. {prose(n, 3)}".encode() for n in range(self.size.files)
        }

    @cached_property
    def video(self) -> dict[str, bytes]:
        """One heavy file."""
        return {"site.mp4": random.Random(1).randbytes(self.size.megabytes * 1_000_000)}

    @cached_property
    def pdf(self) -> dict[str, bytes]:
        """A report whose last page says `The end`."""
        return {"report.pdf": documents.report(self.size.pages)}

    @cached_property
    def sheet(self) -> dict[str, bytes]:
        """A ledger whose last row says `The end`."""
        return {"ledger.xlsx": documents.ledger(self.size.rows)}

    def add(
        self,
        body: str = "Hello",
        files: Mapping[str, bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        copies: int = 1,
    ) -> str:
        """Deliver a message, and give the number that is in its subject."""
        reference = self.arena.reference()
        raw = compose(f"Job {reference}", body, to=self.user.address, files=files, headers=headers)
        self.user.deliver("Desk", [Delivery(raw)] * copies)
        return reference

    def save(self, files: Mapping[str, bytes]) -> Path:
        """Write a file, and give its path."""
        ((name, data),) = files.items()
        (self.folder / name).write_bytes(data)
        return self.folder / name
