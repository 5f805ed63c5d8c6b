"""A link that carries a client's bytes slowly, and the server's at once."""

import contextlib
import socket
import socketserver
import threading
import time

from mailstack.sandbox import HOST, in_background

SEGMENT_BYTES = 1400


class SlowLink(socketserver.ThreadingTCPServer):
    """Passes at most `rate` bytes a second on to the port `upstream`."""

    daemon_threads = True

    def __init__(self, upstream: int, rate: float) -> None:
        super().__init__((HOST, 0), _Handler)
        self.upstream = upstream
        self.rate = rate
        self.port = self.server_address[1]
        in_background(self)

    def server_bind(self) -> None:
        # With loopback's huge segments, the kernel would take megabytes from the client at once.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, SEGMENT_BYTES)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * SEGMENT_BYTES)
        super().server_bind()


class _Handler(socketserver.BaseRequestHandler):
    server: SlowLink

    def handle(self) -> None:
        with socket.create_connection((HOST, self.server.upstream)) as upstream:
            answers = (upstream, self.request, float("inf"))
            threading.Thread(target=_carry, args=answers, daemon=True).start()
            _carry(self.request, upstream, self.server.rate)


def _carry(source: socket.socket, sink: socket.socket, rate: float) -> None:
    with contextlib.suppress(OSError):  # Either side may hang up.
        while chunk := source.recv(8 * SEGMENT_BYTES):
            time.sleep(len(chunk) / rate)
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
