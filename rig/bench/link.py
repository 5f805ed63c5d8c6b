"""A slow network between a contender and the mail servers. It cannot see inside TLS."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import astuple

from mailstack.sandbox import HOST
from mailstack.servers import Ports

ONE_WAY_SECONDS = 0.020


class Link:
    """Delays every byte, and counts over IMAP and SMTP together."""

    def __init__(self, servers: Ports) -> None:
        self.round_trips = 0
        self.downloaded = 0
        self.ports = Ports(*map(self._listen, astuple(servers)))

    def reset(self) -> None:
        """Count from nothing."""
        self.round_trips = self.downloaded = 0

    def _listen(self, upstream: int) -> int:
        listener = socket.create_server((HOST, 0))

        def accept() -> None:
            while True:
                self._join(listener.accept()[0], socket.create_connection((HOST, upstream)))

        _spawn(accept)
        return int(listener.getsockname()[1])

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        answered = True

        def client_spoke(_: int) -> None:
            nonlocal answered
            self.round_trips += answered
            answered = False

        def client_heard(size: int) -> None:
            nonlocal answered
            self.downloaded += size
            answered = True

        _carry(client, server, on_entry=client_spoke)
        _carry(server, client, on_exit=client_heard)


def _carry(
    source: socket.socket,
    sink: socket.socket,
    on_entry: Callable[[int], None] = lambda _: None,
    on_exit: Callable[[int], None] = lambda _: None,
) -> None:
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take() -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 18):
                on_entry(len(chunk))
                in_flight.put((time.monotonic() + ONE_WAY_SECONDS, chunk))
        in_flight.put((0, b""))

    def give() -> None:
        with contextlib.suppress(OSError):
            for due, chunk in iter(in_flight.get, (0, b"")):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                on_exit(len(chunk))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    _spawn(take)
    _spawn(give)


def _spawn(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
