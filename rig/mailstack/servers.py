"""What a stack needs from the programs behind it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

ENGLISH_FOLDERS = {
    "drafts": "Drafts",
    "sent": "Sent",
    "trash": "Trash",
    "junk": "Junk",
    "archive": "Archive",
}


@dataclass(frozen=True)
class Ports:
    """Where a stack listens. `imap` and `smtp` offer STARTTLS; the others begin with TLS."""

    imap: int
    imaps: int
    smtp: int
    smtps: int


class Servers(ABC):
    """An IMAP server and a submission server that share their users."""

    separator = "/"
    prefix = ""
    folders = ENGLISH_FOLDERS

    @abstractmethod
    def add_user(self, address: str, password: str) -> None:
        """Make a mailbox that can log in and receive mail at once."""

    @abstractmethod
    def set_quota(self, address: str, size: int) -> None:
        """Limit a mailbox to `size` bytes, for connections opened from now on."""

    @abstractmethod
    def change_uid_validity(self, address: str, folder: str) -> None:
        """Give a folder, named as the server names it, a new UIDVALIDITY."""
