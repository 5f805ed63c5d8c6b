"""The servers, the mailbox and the contenders of one run. Each is made when first needed."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench.connectors import Account, Connector, McpConnector, Sample
from bench.connectors.floor import Floor
from bench.connectors.peers import EmailMcp, McpEmailServer, Owlpost
from bench.connectors.postroom import Postroom
from bench.figures import POSTROOM, require
from bench.link import Link
from fixtures.inbox import Letter
from fixtures.messages import compose
from fixtures.web import Web
from mailstack.imap import Imap
from mailstack.parse import parse
from mailstack.redmine import Redmine
from mailstack.stack import Stack
from mailstack.user import Delivery, User

# Listings add to it, and mcp-email-server refuses to list more than 10,000.
INBOX_SIZE = 9_900


@dataclass(frozen=True)
class Pair:
    """One contender twice: beside the servers, and behind a slow link."""

    direct: Connector
    slow: Connector
    link: Link


@dataclass
class Arena:
    """What rows are measured with."""

    binary: Path
    with_peers: bool
    most_repeats: int
    corpus: Path | None
    cleanup: ExitStack
    _pairs: dict[str, Pair] = field(default_factory=dict)
    _letters: dict[str, int] = field(default_factory=dict)
    _references: int = 700_000

    @cached_property
    def stack(self) -> Stack:
        """Dovecot as it comes."""
        return self.cleanup.enter_context(Stack())

    @cached_property
    def redmine(self) -> Redmine:
        """What stands behind the gateway."""
        return self.cleanup.enter_context(closing(Redmine()))

    @cached_property
    def web(self) -> Web:
        """Where postroom may fetch from."""
        return Web(self.stack)

    @cached_property
    def owner(self) -> User:
        """Whose mailbox every contender opens."""
        return self.stack.user("alice")

    @cached_property
    def recipient(self) -> User:
        """Whom every contender writes to."""
        return self.stack.user("sam")

    @cached_property
    def programs(self) -> dict[str, Callable[[Account], McpConnector]]:
        """How to start each MCP server, postroom first."""
        peers = (McpEmailServer, EmailMcp, Owlpost) if self.with_peers else ()
        return {POSTROOM: self.start_postroom, **{peer.name: peer for peer in peers}}

    def start_postroom(self, account: Account) -> Postroom:
        """A new process, which the caller closes."""
        return Postroom(account, self.binary, self.web.authority)

    def account(self, link: Link | None = None) -> Account:
        """The owner's mailbox, with a new home folder."""
        home = Path(tempfile.mkdtemp(dir=self.stack.root))
        ports = link.ports if link else self.stack.ports
        return Account(self.owner, ports, home, self.recipient.address)

    def pair(self, name: str) -> Pair:
        """A contender that has listed the full INBOX once, and stays for the whole run."""
        if name not in self._pairs:
            self._fill_inbox()
            start, link = self.programs.get(name, Floor), Link(self.stack.ports)
            both = [start(self.account()), start(self.account(link))]
            for connector in both:
                self.cleanup.callback(connector.close)
                connector.list_newest()
            self._pairs[name] = Pair(both[0], both[1], link)
        return self._pairs[name]

    def fill(self, folder: str, count: int) -> None:
        """Seed a folder, and have Dovecot index it, so that the first contender does not pay."""
        if folder != "INBOX":
            self.owner.create_folder(folder)
        self.add_letters(folder, count)
        owner = self.owner
        with closing(Imap(owner.ports.imaps, owner.tls, owner.address, owner.password)) as imap:
            newest = f"{max(1, count - INBOX_SIZE)}:*"
            imap.run(
                f"EXAMINE {folder}",
                f"FETCH {newest} (INTERNALDATE RFC822.SIZE ENVELOPE BODYSTRUCTURE)",
            )
            imap.run(f"SEARCH {newest} FROM nobody SUBJECT nothing")

    def add_letters(self, folder: str, count: int) -> None:
        """Deliver a folder's next letters."""
        first = self._letters.get(folder, 0)
        letters = map(Letter, range(first, first + count))
        self.owner.deliver(folder, [letter.delivery(self.owner.address) for letter in letters])
        self._letters[folder] = first + count

    def letters(self, folder: str) -> list[Letter]:
        """A folder's letters, newest first."""
        return [Letter(number) for number in reversed(range(self._letters[folder]))]

    def reference(self) -> str:
        """A number that no message holds yet."""
        self._references += 1
        return str(self._references)

    def add_sample(
        self, subject: str, body: str, *, subtype: str = "plain", name: str = "", file: bytes = b""
    ) -> Sample:
        """Deliver a message to INBOX, on top of the letters."""
        self._fill_inbox()
        reference, files = self.reference(), {name: file} if name else {}
        to = self.owner.address
        raw = compose(f"{subject} {reference}", body, to=to, subtype=subtype, files=files)
        self.owner.deliver("INBOX", [Delivery(raw)])
        return Sample(self.owner.uids("INBOX", "UID *")[-1], reference, name, file)

    def check_arrival(self, files: list[bytes]) -> None:
        """Check that one message with these files has reached the recipient, and remove it."""
        arrived = self.recipient.messages("INBOX")
        for message in arrived:
            self.recipient.delete("INBOX", message.uid)
        require(len(arrived) == 1, f"{len(arrived)} messages arrived")
        received = [file.data for file in parse(arrived[0].raw).files]
        require(received == files, "the file was damaged" if received else "the file was dropped")

    def _fill_inbox(self) -> None:
        if "INBOX" not in self._letters:
            self.fill("INBOX", INBOX_SIZE)
