"""What the servers hold, seen directly and without any of postroom's code."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from mailstack.imap import Imap, encode_name
from mailstack.parse import parse
from mailstack.user import User

RECIPIENT = "the recipient's inbox"
FOLDERS = ("INBOX", "drafts", "sent", "trash", "archive")


@dataclass(frozen=True)
class Message:
    """`files` holds the name and digest of each file."""

    digest: str
    text: str
    files: tuple[tuple[str, str], ...]
    holds_upload: bool = False


Scene = Mapping[str, tuple[Message, ...]]
"""The messages in each of the sender's `FOLDERS` and with the `RECIPIENT`."""


class Witness:
    """Logged in to both mailboxes of a run."""

    def __init__(self, sender: User, recipient: User) -> None:
        self._sender, self._recipient = (
            Imap(user.ports.imaps, user.tls, user.address, user.password)
            for user in (sender, recipient)
        )
        self._names = {
            role: encode_name(sender.servers.folders.get(role, role)) for role in FOLDERS
        }
        self._parsed: dict[bytes, Message] = {}

    def put(self, folder: str, raw: bytes) -> None:
        """Add a message to the sender's mailbox."""
        self._sender.run(f"APPEND {self._names[folder]} {{{len(raw)}+}}\r\n".encode() + raw)

    def look(self) -> Scene:
        """Mail that is marked as deleted counts as gone, since any program may expunge it."""
        scene = {role: self._messages(self._sender, name) for role, name in self._names.items()}
        return scene | {RECIPIENT: self._messages(self._recipient, "INBOX")}

    def close(self) -> None:
        """Hang up."""
        self._sender.close()
        self._recipient.close()

    def _messages(self, imap: Imap, folder: str) -> tuple[Message, ...]:
        rows = imap.run(f"EXAMINE {folder}", "UID FETCH 1:* (FLAGS BODY.PEEK[])")
        kept = (row for row in rows if row.literals and "\\Deleted" not in row.text)
        return tuple(self._message(row.literals[0]) for row in kept)

    def _message(self, raw: bytes) -> Message:
        if raw not in self._parsed:
            parsed = parse(raw)
            self._parsed[raw] = Message(
                digest=hashlib.sha256(raw).hexdigest(),
                text=parsed.text or "",
                files=tuple(sorted((file.name, file.sha256) for file in parsed.files)),
                holds_upload=parsed.header("X-Postroom-Upload") is not None,
            )
        return self._parsed[raw]
