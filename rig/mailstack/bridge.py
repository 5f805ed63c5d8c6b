"""SMTP in front of an LMTP socket.

Dovecot's submission service relays only in SMTP, and its LMTP service refuses EHLO.
"""

import contextlib
import io
import socket
import threading
from pathlib import Path

from mailstack.sandbox import HOST

FINAL_DOT = b"\r\n.\r\n"
EXTENSIONS = b"250-8BITMIME\r\n250-ENHANCEDSTATUSCODES\r\n250 PIPELINING\r\n"


def start_bridge(lmtp_socket: Path) -> int:
    """Serve in the background, and return the port."""
    listener = socket.create_server((HOST, 0))

    def accept() -> None:
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_serve, args=(client, lmtp_socket), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def read_reply(server: io.BufferedIOBase) -> list[bytes]:
    """The lines of one SMTP or LMTP reply."""
    lines = [server.readline()]
    while lines[-1][3:4] == b"-":
        lines.append(server.readline())
    if not lines[-1]:
        raise ConnectionError("the server closed the connection")
    return lines


def _serve(client: socket.socket, lmtp_socket: Path) -> None:
    with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as lmtp:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        lmtp.connect(str(lmtp_socket))
        commands = io.BufferedReader(socket.SocketIO(client, "rb"), 1 << 18)
        with commands, lmtp.makefile("rb") as replies:
            client.sendall(b"".join(read_reply(replies)))
            recipients = 0
            for line in commands:
                verb = line[:4].upper()
                lmtp.sendall(b"LHLO" + line[4:] if verb == b"EHLO" else line)
                reply = read_reply(replies)
                code = reply[0][:3]
                if (verb, code) == (b"EHLO", b"250"):
                    reply = [reply[0], EXTENSIONS]
                elif (verb, code) == (b"MAIL", b"250"):
                    recipients = 0
                elif (verb, code) == (b"RCPT", b"250"):
                    recipients += 1
                elif code == b"354":
                    client.sendall(b"".join(reply))
                    _copy_message(commands, lmtp)
                    # LMTP answers once for each recipient. SMTP gets the worst of them.
                    reply = max(read_reply(replies) for _ in range(recipients))
                client.sendall(b"".join(reply))
                if verb == b"QUIT":
                    return


def _copy_message(source: "io.BufferedReader[socket.SocketIO]", sink: socket.socket) -> None:
    """Copy the payload of DATA, its final dot included."""
    tail = b"\r\n"
    while tail != FINAL_DOT:
        window = tail + source.peek()
        if window == tail:
            raise ConnectionError("the client left during DATA")
        end = window.find(FINAL_DOT)
        chunk = source.read((len(window) if end < 0 else end + len(FINAL_DOT)) - len(tail))
        sink.sendall(chunk)
        tail = (tail + chunk[-5:])[-5:]
