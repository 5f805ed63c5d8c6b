"""Just enough of IMAP and SMTP to tell where each request and each answer ends."""

import re
from abc import ABC, abstractmethod
from asyncio import StreamReader
from collections.abc import AsyncIterator
from typing import NamedTuple

LITERAL = re.compile(rb"\{(\d+)(\+?)\}\r\n$")
FINAL_DOT = b".\r\n"


class Request(NamedTuple):
    """A command, or a stretch of a message. One with no name is no step of its own."""

    name: str
    data: bytes
    has_answer: bool = True


class Protocol(ABC):
    """Both methods raise `EOFError` once the other side has left."""

    name: str

    @abstractmethod
    def requests(self, client: StreamReader) -> AsyncIterator[Request]:
        """All that a client sends."""

    @abstractmethod
    async def response(self, server: StreamReader) -> tuple[bytes, bool]:
        """The server's next response, and whether it ends an answer."""


class Imap(Protocol):
    name = "IMAP"

    async def requests(self, client: StreamReader) -> AsyncIterator[Request]:
        while True:
            line = await client.readuntil()
            words = [word for word in line.decode().split() if word != "UID"]
            name = words[1] if len(words) > 1 else "password"
            if not (literal := LITERAL.search(line)):
                yield Request(name, line)
                continue
            size = int(literal[1])
            yield Request(name, line, has_answer=not literal[2])
            yield Request("message", await client.readexactly(size // 2), has_answer=False)
            rest = await client.readexactly(size - size // 2)
            yield Request("end of message", rest + await client.readuntil())

    async def response(self, server: StreamReader) -> tuple[bytes, bool]:
        data = line = await server.readuntil()
        while literal := LITERAL.search(line):
            data += await server.readexactly(int(literal[1]))
            data += (line := await server.readuntil())
        return data, not data.startswith(b"* ")


class Smtp(Protocol):
    name = "SMTP"

    async def requests(self, client: StreamReader) -> AsyncIterator[Request]:
        size = 0
        while True:
            line = await client.readuntil()
            yield Request(line[:4].decode(), line)
            if declared := re.search(rb" SIZE=(\d+)", line):
                size = int(declared[1])
            if line == b"DATA\r\n":
                for name in ("message", "middle of message"):
                    yield Request(name, await client.readexactly(size // 3), has_answer=False)
                rest = await client.readuntil(b"\r\n" + FINAL_DOT)
                yield Request("", rest.removesuffix(FINAL_DOT), has_answer=False)
                yield Request("final dot", FINAL_DOT)

    async def response(self, server: StreamReader) -> tuple[bytes, bool]:
        line = await server.readuntil()
        return line, line[3:4] != b"-"
