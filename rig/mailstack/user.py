"""One mailbox on a stack, seen and changed without any of postroom's code."""

import re
import ssl
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from imaplib import Time2Internaldate
from pathlib import Path

from mailstack.imap import Imap, Response, decode_name, encode_name
from mailstack.sandbox import HOST
from mailstack.servers import Ports, Servers

APPEND_BATCH = 2_000


@dataclass(frozen=True)
class Delivery:
    """A message to put in a folder. `received` is in Unix seconds, and defaults to now."""

    raw: bytes
    flags: Sequence[str] = ()
    received: float | None = None


@dataclass(frozen=True)
class Stored:
    """A message as the server holds it."""

    uid: int
    flags: list[str]
    raw: bytes


@dataclass(frozen=True)
class User:
    """A folder is named by its path with `/` between levels, or by a role such as `sent`."""

    address: str
    password: str
    home: Path
    ca_file: Path
    tls: ssl.SSLContext
    ports: Ports
    servers: Servers

    def environment(self, ports: Ports | None = None) -> dict[str, str]:
        """postroom's settings for this mailbox, reached directly or through other ports."""
        ports = ports or self.ports
        return {
            "POSTROOM_ADDRESS": self.address,
            "POSTROOM_PASSWORD": self.password,
            "POSTROOM_IMAP": f"imaps://{HOST}:{ports.imaps}",
            "POSTROOM_SMTP": f"smtps://{HOST}:{ports.smtps}",
            "POSTROOM_CA_FILE": str(self.ca_file),
            "POSTROOM_HOME": str(self.home),
        }

    def deliver(self, folder: str, messages: Sequence[Delivery]) -> None:
        """Append the messages in order."""
        for start in range(0, len(messages), APPEND_BATCH):
            batch = map(_append_argument, messages[start : start + APPEND_BATCH])
            self._run(b" ".join([f"APPEND {self._quoted(folder)}".encode(), *batch]))

    def create_folder(self, folder: str) -> None:
        """Create a folder, and those above it."""
        self._run(f"CREATE {self._quoted(folder)}")

    def folders(self) -> list[str]:
        """The path of every folder, sorted."""
        names = (re.sub(r'^\* LIST \(.*?\) "." ', "", row.text) for row in self._run('LIST "" *'))
        paths = (decode_name(name).removeprefix(self.servers.prefix) for name in names)
        return sorted(path.replace(self.servers.separator, "/") for path in paths)

    def uids(self, folder: str, search: str = "ALL") -> list[int]:
        """The UIDs that match an IMAP search."""
        responses = self._run(f"EXAMINE {self._quoted(folder)}", f"UID SEARCH {search}")
        found = next(row for row in responses if row.text.startswith("* SEARCH"))
        return sorted(int(uid) for uid in found.text.split()[2:])

    def messages(self, folder: str, uids: str = "1:*") -> list[Stored]:
        """The messages of a folder, oldest first, those marked as deleted included."""
        examine = f"EXAMINE {self._quoted(folder)}"
        responses = self._run(examine, f"UID FETCH {uids} (UID FLAGS BODY.PEEK[])")
        return [_stored(response) for response in responses if response.literals]

    def wait_for(self, folder: str, subject: str) -> Stored:
        """The one message whose subject holds this ASCII text, once it has arrived."""
        deadline = time.monotonic() + 20
        while not (found := self.uids(folder, f'SUBJECT "{subject}"')):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{subject!r} did not arrive in {folder} of {self.address}")
            time.sleep(0.05)
        if len(found) > 1:
            raise RuntimeError(f"{subject!r} arrived {len(found)} times")
        return self.messages(folder, str(found[0]))[0]

    def add_flag(self, folder: str, uid: int, flag: str) -> None:
        """Set a flag, as another mail program would."""
        self._run(f"SELECT {self._quoted(folder)}", f"UID STORE {uid} +FLAGS ({flag})")

    def delete(self, folder: str, uid: int) -> None:
        """Erase one message."""
        self.add_flag(folder, uid, "\\Deleted")
        self._run(f"SELECT {self._quoted(folder)}", f"UID EXPUNGE {uid}")

    def change_uid_validity(self, folder: str) -> None:
        """Make every earlier UID of the folder stale."""
        self.servers.change_uid_validity(self.address, self._server_name(folder))

    def _run(self, *commands: str | bytes) -> list[Response]:
        with closing(Imap(self.ports.imaps, self.tls, self.address, self.password)) as imap:
            return imap.run(*commands)

    def _server_name(self, folder: str) -> str:
        name = self.servers.folders.get(folder, folder).replace("/", self.servers.separator)
        return name if name == "INBOX" else self.servers.prefix + name

    def _quoted(self, folder: str) -> str:
        return encode_name(self._server_name(folder))


def _append_argument(message: Delivery) -> bytes:
    date = Time2Internaldate(time.time() if message.received is None else message.received)
    return f"({' '.join(message.flags)}) {date} {{{len(message.raw)}+}}\r\n".encode() + message.raw


def _stored(response: Response) -> Stored:
    (uid,) = re.findall(r"UID (\d+)", response.text)
    (flags,) = re.findall(r"FLAGS \((.*?)\)", response.text)
    lasting = [flag for flag in flags.split() if flag != "\\Recent"]
    return Stored(int(uid), lasting, response.literals[0])
