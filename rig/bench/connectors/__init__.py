"""The same jobs, as each contender does them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bench.stdio import Server
from mailstack.servers import Ports
from mailstack.user import User


@dataclass(frozen=True)
class Account:
    """A contender's mailbox, the way to it, a folder of its own and whom it may write to."""

    user: User
    ports: Ports
    home: Path
    recipient: str


@dataclass(frozen=True)
class Sample:
    """A message in INBOX. Its reference is in its subject, and in no other."""

    uid: int
    reference: str
    filename: str = ""
    file: bytes = b""


class Connector(ABC):
    """Each job returns what the model would be shown."""

    name: ClassVar[str]

    def __init__(self, account: Account) -> None:
        self.account = account

    def catch_up(self, folder: str) -> None:  # noqa: B027
        """Let a kept connection hear of new mail, which not every peer does alone. Not timed."""

    def look_up(self, sample: Sample) -> None:
        """Learn how to name a message, as a listing would have told the model. Not timed."""
        self.catch_up("INBOX")

    @abstractmethod
    def list_newest(self, folder: str = "INBOX") -> str:
        """The newest 20."""

    @abstractmethod
    def search_sender(self, address: str) -> str:
        """The newest 20 from a sender."""

    @abstractmethod
    def search_body(self, word: str) -> str:
        """The newest 20 that hold a word."""

    @abstractmethod
    def read(self, sample: Sample) -> str:
        """A message's headers and body."""

    def read_html(self, sample: Sample) -> str:
        """The same for a message that has only HTML."""
        return self.read(sample)

    @abstractmethod
    def read_file(self, sample: Sample) -> str:
        """What the message's file says."""

    @abstractmethod
    def forward(self, sample: Sample, note: str) -> str:
        """Forward a message with its file."""

    @abstractmethod
    def send(self, subject: str, file: Path) -> str:
        """Send a file from the account's folder."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the process or the connections."""


class McpConnector(Connector):
    """A connector that is an MCP server."""

    server: Server

    def close(self) -> None:
        self.server.close()
