"""Radicale, and one user's calendars and cards in it, seen without any of postroom's code."""

import json
import socket
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mailstack.sandbox import CACHE, HOST, Sandbox

PYTHON = CACHE / "python" / "bin" / "python"

# Radicale sends no invitations. With this it says that it does, as RFC 6638 servers say it.
CLAIMS_TO_SCHEDULE = """
[headers]
DAV = 1, 2, 3, calendar-access, calendar-auto-schedule, addressbook
[hook]
itip_organizer_is_username = True
"""


@dataclass(frozen=True)
class Dav:
    """One login's collections, which are folders of Radicale's storage."""

    url: str
    address: str
    folder: Path
    log: Path

    def environment(self) -> dict[str, str]:
        """postroom's settings for this server."""
        return {"POSTROOM_CALDAV": self.url, "POSTROOM_CARDDAV": self.url}

    def put(self, collection: str, files: Mapping[str, str]) -> None:
        """Write files unchecked. A collection named `contacts` is an address book."""
        folder = self.folder / collection
        for each in (self.folder.parent, self.folder, folder):
            each.mkdir(exist_ok=True)
            each.chmod(0o777)
        tag = "VADDRESSBOOK" if collection == "contacts" else "VCALENDAR"
        for name, text in {".Radicale.props": json.dumps({"tag": tag}), **files}.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")

    def events(self) -> list[str]:
        """The text of every event, in every calendar."""
        return [path.read_bytes().decode() for path in sorted(self.folder.glob("*/*.ics"))]

    def requests(self) -> int:
        """How many requests have named this user's collections."""
        return self.log.read_text(errors="replace").count(f" request for '/{self.address}")


class Radicale:
    """A CalDAV and CardDAV server on plain http."""

    def __init__(self, sandbox: Sandbox, *, claims_to_schedule: bool) -> None:
        self._port, self._log = sandbox.reserve_port(), sandbox.log
        self._folder = sandbox.root / f"radicale-{self._port}"
        self._folder.mkdir()
        (self._folder / "passwords").touch()
        more = CLAIMS_TO_SCHEDULE if claims_to_schedule else ""
        config = sandbox.configure("radicale.conf", port=self._port, folder=self._folder, more=more)
        sandbox.serve([PYTHON, "-m", "radicale", "--config", config])
        deadline = time.monotonic() + 60
        while not self._listens():
            if sandbox.has_stopped() or time.monotonic() > deadline:
                log = self._log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"Radicale did not start; scripts/test installs it\n{log}")
            time.sleep(0.02)

    def admit(self, address: str, password: str) -> Dav:
        """Let a user log in. They have no calendar yet."""
        passwords = self._folder / "passwords"
        if f"{address}:{password}" not in passwords.read_text().splitlines():
            with passwords.open("a") as file:
                file.write(f"{address}:{password}\n")
        folder = self._folder / "collection-root" / address
        return Dav(f"http://{HOST}:{self._port}/", address, folder, self._log)

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0


def read_calendars(texts: list[str]) -> Any:
    """What `mailstack.ical` finds in each text. It runs where its packages are installed."""
    command = [str(PYTHON), "-P", str(Path(__file__).with_name("ical.py"))]
    done = subprocess.run(
        command, input=json.dumps(texts), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ValueError(f"not valid iCalendar:\n{done.stderr}")
    return json.loads(done.stdout)
