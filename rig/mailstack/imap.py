"""A bare IMAP client. It uses LITERAL+, which every server here takes, offered or not."""

import base64
import re
import socket
import ssl
from dataclasses import dataclass

from mailstack.sandbox import HOST

LITERAL = re.compile(rb"\{(\d+)\}\r\n$")


@dataclass(frozen=True)
class Response:
    """One untagged response, with its literals set apart."""

    text: str
    literals: list[bytes]


class Imap:
    """A logged-in connection over implicit TLS."""

    def __init__(self, port: int, tls: ssl.SSLContext, address: str, password: str) -> None:
        self._socket = connect(port, tls)
        self._reader = self._socket.makefile("rb", 1 << 16)
        self._read()
        self.run(f'LOGIN "{address}" "{password}"')

    def run(self, *commands: str | bytes) -> list[Response]:
        """Send the commands in one write, and return what they yield. Each must end in OK."""
        lines = (line.encode() if isinstance(line, str) else line for line in commands)
        self._socket.sendall(b"".join(b"t%d %s\r\n" % tagged for tagged in enumerate(lines)))
        responses: list[Response] = []
        pending = len(commands)
        while pending:
            response = self._read()
            if response.text.startswith("* "):
                responses.append(response)
            elif response.text.split()[1] == "OK":
                pending -= 1
            else:
                raise RuntimeError(f"IMAP refused {commands[0][:80]!r}: {response.text}")
        return responses

    def close(self) -> None:
        """Hang up."""
        self._reader.close()
        self._socket.close()

    def _read(self) -> Response:
        text = b""
        literals: list[bytes] = []
        while line := self._reader.readline():
            text += line
            if not (literal := LITERAL.search(line)):
                return Response(text.decode(errors="replace").rstrip(), literals)
            literals.append(self._reader.read(int(literal[1])))
        raise ConnectionError("the IMAP server closed the connection")


def connect(port: int, tls: ssl.SSLContext) -> ssl.SSLSocket:
    """A verified TLS connection to a port on loopback."""
    plain = socket.create_connection((HOST, port), timeout=120)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(plain, server_hostname=HOST)


def encode_name(name: str) -> str:
    """A folder name as a quoted string in modified UTF-7 (RFC 3501, 5.1.3)."""

    def shift(run: re.Match[str]) -> str:
        return "&" + base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    encoded = re.sub(r"[^ -~]+", shift, name.replace("&", "&-"))
    return '"' + re.sub(r'["\\]', r"\\\g<0>", encoded) + '"'


def decode_name(name: str) -> str:
    """The reverse of `encode_name`, for a quoted string or an atom."""

    def unshift(run: re.Match[str]) -> str:
        return base64.b64decode(run[1] + "==", b"+,").decode("utf-16-be") or "&"

    return re.sub(r"&([^-]*)-", unshift, re.sub(r'\\(.)|"', r"\1", name))
