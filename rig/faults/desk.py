"""All that one run has to itself: two mailboxes, a proxy, a disk and a postroom."""

import contextlib
import http.client
import json
import random
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from faults.disk import SmallDisk
from faults.fault import Fault, Kind
from faults.proxy import Proxy
from faults.witness import Witness
from fixtures import contract
from fixtures.talk import Talk
from mailstack.stack import Stack

MOST_ROOM_LEFT = 400_000


class Desk(ExitStack):
    """`on_stall` is told when the run begins to do nothing but wait."""

    def __init__(
        self, binary: Path, stack: Stack, seed: int, kind: Kind | None, on_stall: Callable[[], None]
    ) -> None:
        super().__init__()
        self.random = random.Random(seed)
        self.sender, self.recipient = stack.user("sender"), stack.user("recipient")
        self.files = self.sender.home / "files"
        self.files.mkdir()
        self._state = self.sender.home / "state"
        for user in (self.sender, self.recipient):
            mail = stack.root / "mail" / user.address.partition("@")[0]
            self.callback(shutil.rmtree, mail, ignore_errors=True)
            self.callback(shutil.rmtree, user.home)
        self.witness = self.enter_context(closing(Witness(self.sender, self.recipient)))
        self.proxy = self.enter_context(closing(Proxy(stack, self._strike)))
        self._disk = SmallDisk(self._state) if kind == Kind.DISK else None
        if self._disk:
            self.callback(self._disk.close)
        self.settings = self.sender.environment(self.proxy.ports) | {
            "POSTROOM_ALLOW_DIRS": str(self.files),
            "POSTROOM_HOME": str(self._state),
            "POSTROOM_UNATTENDED": "1",
            "TMPDIR": str(self._state),
        }
        self._state.mkdir(exist_ok=True)
        self._command = [*(self._disk.prefix if self._disk else []), str(binary), "mcp"]
        self._on_stall = on_stall
        self._talk: Talk | None = None
        self._was_killed = False
        self.callback(self.stop)

    def postroom(self) -> Talk:
        """The running process. As a host does, this starts another if there is none."""
        if self._was_killed:
            self.stop()
        if not self._talk:
            self._talk = Talk(self._command, self.sender.home, self.settings).greet()
        return self._talk

    def attempt(self, tool: str, /, **arguments: object) -> str | None:
        """A tool's result or refusal, or nothing if the process was killed first."""
        assert self._talk
        try:
            return str(self._talk.result(tool, **arguments)["content"][0]["text"])
        except (AssertionError, BrokenPipeError):
            if self._was_killed:
                return None
            raise

    def upload(self, link: str, name: str, data: bytes) -> tuple[int, str] | None:
        """The status and body of the answer, or nothing if nobody gave one."""
        page = urlsplit(contract.upload_page(link))
        ticket = {"X-Upload-Ticket": page.fragment}
        server = http.client.HTTPConnection(page.netloc, timeout=120)
        with closing(server), contextlib.suppress(ConnectionError, http.client.IncompleteRead):
            server.request("PUT", f"{page.path}/{name}", data, ticket)
            answer = server.getresponse()
            return answer.status, answer.read().decode()
        return None

    def settle(self) -> None:
        """Wait until nothing is under way."""
        self.proxy.disarm()
        if self._was_killed:
            self.stop()
        self.proxy.settle(client_has_left=False)

    def mend(self) -> None:
        """End an outage, and make room on the disk."""
        self.proxy.is_down = False
        if self._disk:
            self._disk.free()

    def let_finish(self) -> None:
        """Close the process's input, as a host does, and wait until it has ended by itself."""
        if (talk := self._talk) and talk.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                talk.process.stdin.close()
            talk.process.wait(180)

    def stop(self) -> None:
        """End the process, and wait until the servers have done all that it asked."""
        if talk := self._talk:
            talk.process.kill()
            talk.process.wait()
            with contextlib.suppress(BrokenPipeError):
                talk.close()
            self.proxy.settle(client_has_left=True)
        self._talk, self._was_killed = None, False

    def expire_uploads(self) -> None:
        """Backdate every upload in the state, and let a new process clear them away."""
        self.stop()
        if self._disk:
            # SQLite would resolve the link that leads into the namespace, so it gets a copy.
            shutil.copytree(self._disk.outside, self._state, dirs_exist_ok=True)
            del self._command[: len(self._disk.prefix)]
        past = json.dumps(dict.fromkeys(["expires", "claimed_until"], "2001-01-01T00:00:00Z"))
        with closing(sqlite3.connect(self._state / "state.db")) as state, state:
            state.execute("UPDATE grants SET expires = 0, record = json_patch(record, ?)", [past])
        self.postroom().call("list_folders")

    def _strike(self, fault: Fault) -> None:
        if fault.kind == Kind.KILL and self._talk:
            self._was_killed = True
            self._talk.process.kill()
        elif fault.kind == Kind.DISK and self._disk:
            self._disk.fill(room=int(MOST_ROOM_LEFT * max(2 * fault.share - 1, 0) ** 3))
        elif fault.kind == Kind.STALL:
            self._on_stall()
