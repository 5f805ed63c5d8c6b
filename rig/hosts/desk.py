"""One person's computer: an empty home folder, postroom, and a host that is set up for it."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from hosts.isolation import require_isolation
from hosts.model import Model, Script
from hosts.programs import Host
from hosts.terminal import TIMEOUT_SECONDS, Terminal
from mailstack.sandbox import HOST
from mailstack.user import User

# Inside the namespaces we are root, for whom Claude Code has no bypass mode.
AS_ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
# Most hosts pass their variables on to a server. `install` must keep these from counting.
LEFT_IN_THE_SHELL = {"POSTROOM_UNATTENDED": "1", "POSTROOM_HOST_ASKS": "1"}


class Desk:
    """It is set up as the README says: `postroom account add`, then `postroom install`."""

    def __init__(
        self, binary: Path, host: Host, user: User, script: Script, smtps: int | None = None
    ) -> None:
        require_isolation()
        self.model = Model(host.dialect, script)
        self._host = host
        self._home = user.home
        self._folder = user.home / "work"
        self._folder.mkdir()
        self._variables = {
            **host.prepare(self._home, self._folder, self.model.url),
            **LEFT_IN_THE_SHELL,
            # Nothing listens there, so there is no keyring.
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self._home}/bus",
        }

        servers = [
            f"--imap=imaps://{HOST}:{user.ports.imaps}",
            f"--smtp=smtps://{HOST}:{smtps or user.ports.smtps}",
            f"--ca-file={user.ca_file}",
        ]
        self.run(
            f"POSTROOM_PASSWORD={user.password}", binary, "account", "add", user.address, *servers
        )
        self.run(binary, "install", host.name)

    def run_headless(self, options: Sequence[str] = ()) -> str:
        """Run the host to its end, and return what it printed. It may fail after a refusal."""
        return self.run(self._host.program, *self._host.headless, *options, check=False)

    def open_terminal(self, options: Sequence[str] = ()) -> Terminal:
        """Start the host in a terminal."""
        command = self._command([self._host.program, *self._host.in_terminal, *options])
        return Terminal(command, self._folder, self._home.parent / "tmux")

    def run(self, *words: str | Path, check: bool = True) -> str:
        """Run a command as the person, and return what it printed."""
        done = subprocess.run(
            self._command(words),
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        if check and done.returncode:
            raise RuntimeError(done.stdout)
        return done.stdout

    def _command(self, words: Sequence[str | Path]) -> list[str | Path]:
        variables = (f"{name}={value}" for name, value in self._variables.items())
        return [*AS_ORDINARY_USER, "env", "-i", *variables, *words]
