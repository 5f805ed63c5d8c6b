"""Dovecot 2.3 for IMAP, submission and delivery."""

import itertools
import time
from dataclasses import asdict
from pathlib import Path

from mailstack.bridge import start_bridge
from mailstack.sandbox import Sandbox
from mailstack.servers import Ports, Servers

GERMAN_FOLDERS = {
    "drafts": "Entwürfe",
    "sent": "Gesendet",
    "trash": "Papierkorb",
    "junk": "Spam",
    "archive": "Archiv",
}


class Dovecot(Servers):
    """Dovecot as it comes."""

    def __init__(self, sandbox: Sandbox, ports: Ports, size: int) -> None:
        self._sandbox = sandbox
        self._validities = itertools.count(int(time.time()) + 1_000_000)
        (sandbox.root / "users").mkdir()
        self._config = sandbox.configure(
            "dovecot.conf",
            **asdict(ports),
            size=size,
            separator=self.separator,
            mailboxes="\n".join(
                f"mailbox {name} {{\nauto = subscribe\n{self._role_setting(role)}\n}}"
                for role, name in self.folders.items()
            ),
            relay=start_bridge(sandbox.root / "run" / "lmtp"),
            more=self._more_settings(),
        )
        sandbox.serve(["/usr/sbin/dovecot", "-F", "-c", self._config])

    def add_user(self, address: str, password: str) -> None:
        self._user_file(address).write_text(f"{address}:{{PLAIN}}{password}::::::")

    def set_quota(self, address: str, size: int) -> None:
        file = self._user_file(address)
        login = file.read_text().partition("userdb_")[0]
        file.write_text(f"{login}userdb_quota=count:User userdb_quota_rule=*:bytes={size}")
        time.sleep(1.05)  # Dovecot looks at the file again in the next second.

    def change_uid_validity(self, address: str, folder: str) -> None:
        validity = str(next(self._validities))
        update = ["mailbox", "update", "-u", address, "--uid-validity", validity, folder]
        self._sandbox.run(["doveadm", "-c", self._config, *update])

    def _role_setting(self, role: str) -> str:
        return f"special_use = \\{role.title()}"

    def _more_settings(self) -> str:
        return ""

    def _user_file(self, address: str) -> Path:
        return self._sandbox.root / "users" / address


class BareDovecot(Dovecot):
    """Offers IMAP4rev1 and nothing more, with German folder names that carry no role."""

    separator = "."
    folders = GERMAN_FOLDERS

    def _role_setting(self, role: str) -> str:
        return ""

    def _more_settings(self) -> str:
        return "imap_capability = IMAP4rev1\n"
