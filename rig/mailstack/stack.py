"""Starts the servers of one set-up, and makes users on them."""

import itertools
import secrets
import ssl
import threading
import time
from collections.abc import Callable
from typing import Self

from mailstack.certificates import write_certificates
from mailstack.cyrus import CyrusPostfix
from mailstack.dav import Dav, Radicale
from mailstack.dovecot import BareDovecot, Dovecot
from mailstack.imap import connect
from mailstack.oauth import OAuthDovecot
from mailstack.postgres import Postgres
from mailstack.sandbox import DOMAIN, Sandbox
from mailstack.servers import Ports, Servers
from mailstack.user import User

DEFAULT_SIZE = 40_000_000
SETUPS: dict[str, Callable[[Sandbox, Ports, int], Servers]] = {
    "dovecot": Dovecot,
    "bare-dovecot": BareDovecot,
    "oauth-dovecot": OAuthDovecot,
    "cyrus-postfix": CyrusPostfix,
}


class Stack:
    """Running servers, whose SMTP takes messages of up to `size` bytes."""

    def __init__(self, setup: str = "dovecot", size: int = DEFAULT_SIZE) -> None:
        self._sandbox = Sandbox()
        self._numbers = itertools.count(1)
        self._radicales: dict[bool, Radicale] = {}
        self._dav_lock = threading.Lock()
        self._postgres: Postgres | None = None
        self._postgres_lock = threading.Lock()
        self.root = self._sandbox.root
        write_certificates(self.root)
        self.ca_file = self.root / "ca.pem"
        self.tls = ssl.create_default_context(cafile=self.ca_file)
        self.ports = Ports(*(self._sandbox.reserve_port() for _ in range(4)))
        self.servers = SETUPS[setup](self._sandbox, self.ports, size)
        self._wait_until_ready()

    def user(self, name: str = "user") -> User:
        """A fresh, empty mailbox whose address begins with `name`."""
        local_part = f"{name}{next(self._numbers)}"
        address, password = f"{local_part}@{DOMAIN}", secrets.token_hex(8)
        self.servers.add_user(address, password)
        home = self.root / "homes" / local_part
        home.mkdir(parents=True)
        return User(address, password, home, self.ca_file, self.tls, self.ports, self.servers)

    def dav(self, user: User, *, claims_to_schedule: bool = False) -> Dav:
        """The user's calendars and address books, on a Radicale that starts on first use."""
        with self._dav_lock:
            if claims_to_schedule not in self._radicales:
                started = Radicale(self._sandbox, claims_to_schedule=claims_to_schedule)
                self._radicales[claims_to_schedule] = started
            return self._radicales[claims_to_schedule].admit(user.address, user.password)

    def postgres(self) -> Postgres:
        """A PostgreSQL, which starts on first use."""
        with self._postgres_lock:
            self._postgres = self._postgres or Postgres(self._sandbox)
            return self._postgres

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + 60
        while not (self._greets(self.ports.imaps) and self._greets(self.ports.smtps)):
            if self._sandbox.has_stopped() or time.monotonic() > deadline:
                log = self._sandbox.log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"the servers did not start; scripts/test installs them\n{log}")
            time.sleep(0.02)

    def _greets(self, port: int) -> bool:
        try:
            with connect(port, self.tls) as server:
                return server.recv(512).startswith((b"* OK", b"220"))
        except OSError:
            return False
