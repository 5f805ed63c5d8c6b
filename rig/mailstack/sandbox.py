"""A temporary folder, ports and server processes that go when their owner does."""

import contextlib
import grp
import os
import pwd
import socket
import socketserver
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from string import Template

HOST = "127.0.0.1"
DOMAIN = "example.test"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "postroom-rig"

# Its input closes however the owner ends, SIGKILL included. Each line is a process group.
WATCHDOG = """
while read -r group; do groups="$groups -$group"; done
kill -KILL $groups
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"""


class Sandbox:
    """Owns everything that one stack leaves on the machine."""

    def __init__(self) -> None:
        # Not TMPDIR: the paths of Unix sockets below it must fit in about 100 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="mailstack-", dir="/tmp"))
        self.log = self.root / "servers.log"
        self.account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self._servers: list[subprocess.Popen[bytes]] = []
        self._sockets: list[socket.socket] = []
        self._watchdog = subprocess.Popen(
            ["sh", "-c", WATCHDOG, "watchdog", self.root],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def reserve_port(self) -> int:
        """A free port. It stays bound, so that no other run is given it before a server listens."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        self._sockets.append(holder)
        return int(holder.getsockname()[1])

    def configure(self, name: str, /, **values: object) -> Path:
        """Fill in a file of `config/`, and write it under the same name in the sandbox."""
        template = Template((Path(__file__).with_name("config") / name).read_text())
        settings = template.substitute(
            values,
            root=self.root,
            host=HOST,
            domain=DOMAIN,
            user=self.account.pw_name,
            group=grp.getgrgid(self.account.pw_gid).gr_name,
            uid=self.account.pw_uid,
            gid=self.account.pw_gid,
        )
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(settings, encoding="utf-8")
        return path

    def serve(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        """Start a server that stays in the foreground."""
        with self.log.open("ab") as log:
            server = subprocess.Popen(
                self._unprivileged(command),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._servers.append(server)
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % server.pid)

    def run(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        """Run one of a server's own tools, as the user that the server runs as."""
        done = subprocess.run(
            self._unprivileged(command), env=env, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed: {done.stdout}{done.stderr}")

    def has_stopped(self) -> bool:
        """Whether any server has exited."""
        return any(server.poll() is not None for server in self._servers)

    def close(self) -> None:
        """Stop the servers and remove the folder."""
        self._watchdog.communicate()
        for server in self._servers:
            server.wait()
        for holder in self._sockets:
            holder.close()

    def _unprivileged(self, command: Sequence[str | Path]) -> list[str | Path]:
        """Mail servers refuse to touch mail as root, so root runs them as nobody."""
        if os.geteuid():
            return list(command)
        uid, gid = self.account.pw_uid, self.account.pw_gid
        if _has_user_namespaces():
            return ["unshare", "--user", f"--map-user={uid}", f"--map-group={gid}", *command]
        for path in (self.root, *self.root.rglob("*")):
            with contextlib.suppress(FileNotFoundError):
                os.chown(path, uid, gid, follow_symlinks=False)
        return ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", *command]


def in_background(server: socketserver.BaseServer) -> None:
    """Serve until the process ends."""
    threading.Thread(target=server.serve_forever, daemon=True).start()


@cache
def _has_user_namespaces() -> bool:
    probe = ["unshare", "--user", "--map-user=1", "true"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0
