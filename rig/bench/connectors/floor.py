"""The floor: what postroom asks of the servers, asked by a bare client that is logged in."""

import base64
from pathlib import Path

from bench.connectors import Account, Connector, Sample
from bench.figures import FLOOR, require
from mailstack.bridge import read_reply
from mailstack.imap import Imap, connect

HEADERS = (
    "FROM TO CC BCC REPLY-TO SUBJECT DATE MESSAGE-ID IN-REPLY-TO REFERENCES DELIVERED-TO LIST-ID "
    "LIST-UNSUBSCRIBE LIST-UNSUBSCRIBE-POST X-POSTROOM-UPLOAD X-PRIORITY IMPORTANCE SENSITIVITY "
    "DISPOSITION-NOTIFICATION-TO"
)
SUMMARY = f"(UID FLAGS INTERNALDATE RFC822.SIZE BODYSTRUCTURE BODY.PEEK[HEADER.FIELDS ({HEADERS})])"
BODY = "(UID FLAGS BODY.PEEK[1])"
SEARCHED = ("INBOX", "Sent", "Archive")


class Floor(Connector):
    """Knows where everything is, parses nothing, and returns what the server said."""

    name = FLOOR

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        user = account.user
        self._imap = Imap(account.ports.imaps, user.tls, user.address, user.password)
        self._folder = ""
        self._count = 0
        self._smtp = connect(account.ports.smtps, user.tls)
        self._replies = self._smtp.makefile("rb")
        login = base64.b64encode(f"\0{user.address}\0{user.password}".encode())
        self._tell(b"", 1)
        self._tell(b"EHLO bench\r\n", 1)
        self._tell(b"AUTH PLAIN %s\r\n" % login, 1)

    def catch_up(self, folder: str) -> None:
        self._open(folder)
        self._ask("NOOP")

    def list_newest(self, folder: str = "INBOX") -> str:
        self._open(folder)
        return self._ask("UID SEARCH DELETED", f"FETCH {self._count - 19}:* {SUMMARY}")

    def search_sender(self, address: str) -> str:
        return self._search(f'HEADER FROM "{address}"')

    def search_body(self, word: str) -> str:
        return self._search(f'TEXT "{word}"')

    def read(self, sample: Sample) -> str:
        return self._ask(f"UID FETCH {sample.uid} {BODY}")

    def read_unlisted(self, sample: Sample) -> str:
        """Learn a message's structure, and then read it."""
        self._ask("EXAMINE INBOX", f"UID FETCH {sample.uid} {SUMMARY}")
        self._folder = "INBOX"
        return self.read(sample)

    def read_thread(self, subject: str, root: str) -> str:
        """Search three folders, then fetch the summaries, then the bodies."""
        keys = [f"HEADER {name} {root}" for name in ("MESSAGE-ID", "REFERENCES", "IN-REPLY-TO")]
        search = f'UID SEARCH UNDELETED OR {" OR ".join(keys)} SUBJECT "{subject}"'
        answer = self._ask(*(line for name in SEARCHED for line in (f"EXAMINE {name}", search)))
        lists = (line.split()[2:] for line in answer.splitlines() if line.startswith("* SEARCH"))
        found = {name: ",".join(uids) for name, uids in zip(SEARCHED, lists, strict=True) if uids}
        for items in (SUMMARY, BODY):
            visits = ((f"EXAMINE {name}", f"UID FETCH {found[name]} {items}") for name in found)
            answer = self._ask(*(line for visit in visits for line in visit))
        self._folder = ""
        return answer

    def move(self, source: str, target: str) -> str:
        """Open a folder for writing and see what is there, then move all of it."""
        self._folder = ""
        self._ask(f"SELECT {source}", "UID FETCH 1:* (UID FLAGS)")
        return self._ask(f"UID MOVE 1:* {target}")

    def count(self, folders: list[str]) -> str:
        """How much mail each folder holds."""
        return self._ask(*(f'STATUS "{name}" (MESSAGES UNSEEN)' for name in folders))

    def read_file(self, sample: Sample) -> str:
        return self._ask(f"UID FETCH {sample.uid} BODY.PEEK[2]")

    def forward(self, sample: Sample, note: str) -> str:
        fetched = self._imap.run(f"UID FETCH {sample.uid} BODY.PEEK[2]")
        return self._submit(note, fetched[0].literals[0])

    def send(self, subject: str, file: Path) -> str:
        return self._submit(subject, base64.encodebytes(file.read_bytes()).replace(b"\n", b"\r\n"))

    def close(self) -> None:
        self._imap.close()
        self._replies.close()
        self._smtp.close()

    def _open(self, folder: str) -> None:
        if folder != self._folder:
            self._ask(f"EXAMINE {folder}")
            self._folder = folder

    def _search(self, key: str) -> str:
        self._open("INBOX")
        newest = self._ask(f"UID SEARCH UNDELETED {key}").splitlines()[0].split()[2:][-20:]
        return self._ask(f"UID FETCH {','.join(newest)} {SUMMARY}")

    def _ask(self, *commands: str) -> str:
        responses = self._imap.run(*commands)
        for response in responses:
            if response.text.endswith(" EXISTS"):
                self._count = int(response.text.split()[1])
        return "\n".join(each.text + b"".join(each.literals).decode() for each in responses)

    def _submit(self, subject: str, encoded_file: bytes) -> str:
        """Send, and only then file the Sent copy."""
        head = f"Subject: {subject}\r\nContent-Type: application/octet-stream\r\n"
        message = f"{head}Content-Transfer-Encoding: base64\r\n\r\n".encode() + encoded_file
        sender, recipient = self.account.user.address, self.account.recipient
        self._tell(f"MAIL FROM:<{sender}>\r\nRCPT TO:<{recipient}>\r\nDATA\r\n".encode(), 3)
        self._tell(message + b"\r\n.\r\n", 1)
        self._imap.run(b"APPEND Sent {%d+}\r\n%s" % (len(message), message))
        return ""

    def _tell(self, commands: bytes, replies: int) -> None:
        self._smtp.sendall(commands)
        for _ in range(replies):
            reply = read_reply(self._replies)[0]
            require(reply.startswith((b"2", b"3")), reply.decode())
