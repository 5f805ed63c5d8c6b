"""Checks passwords for Cyrus SASL, which Cyrus and Postfix both use, in saslauthd's protocol."""

import socketserver
from pathlib import Path


class Passwords(socketserver.ThreadingUnixStreamServer):
    """Knows each login's password."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, socket_path: Path) -> None:
        super().__init__(str(socket_path), _Check)
        self.known: dict[str, str] = {}


class _Check(socketserver.StreamRequestHandler):
    server: Passwords

    def handle(self) -> None:
        name, password, _service, realm = (self._field() for _ in range(4))
        login = name if "@" in name or not realm else f"{name}@{realm}"
        self.wfile.write(b"\0\2OK" if self.server.known.get(login) == password else b"\0\2NO")

    def _field(self) -> str:
        return self.rfile.read(int.from_bytes(self.rfile.read(2))).decode(errors="replace")
