"""Stands inside the TLS between one postroom and its servers, and strikes at a chosen step."""

import asyncio
import contextlib
import logging
import socket
import ssl
import struct
import threading
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Coroutine
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from faults.fault import CALL, Fault, Kind, Moment, Step
from faults.framing import Imap, Protocol, Request, Smtp
from mailstack.sandbox import HOST
from mailstack.servers import Ports
from mailstack.stack import Stack

T = TypeVar("T")
LONGEST_MESSAGE = 4 << 20
LONGEST_DELAY_SECONDS = 0.03


class Proxy:
    """`on_strike` does whatever a fault does outside the network."""

    def __init__(self, stack: Stack, on_strike: Callable[[Fault], None]) -> None:
        self.stack = stack
        self.steps: list[Step] = []
        self.has_struck = False
        self.is_down = False
        self.fault: Fault | None = None
        self._on_strike = on_strike
        self._connections: set[Connection] = set()
        self._listeners = [
            _wait_for(asyncio.start_server(serve, HOST, limit=LONGEST_MESSAGE))
            for serve in (
                partial(self._serve, Imap(), stack.ports.imaps),
                partial(self._serve, Smtp(), stack.ports.smtps),
            )
        ]
        imaps, smtps = (listener.sockets[0].getsockname()[1] for listener in self._listeners)
        self.ports = Ports(imap=0, imaps=imaps, smtp=0, smtps=smtps)

    def arm(self, fault: Fault | None) -> None:
        """Count steps from here, where a call begins."""
        self.steps, self.fault = [CALL], fault
        if fault and fault.step == CALL:
            _wait_for(self.strike(fault))

    def disarm(self) -> None:
        """The call has ended, so a fault that is still to come would prove nothing."""

        async def disarm() -> None:
            self.fault = None

        _wait_for(disarm())

    def settle(self, *, client_has_left: bool) -> None:
        """Wait until the servers have done all that they were asked."""

        async def settle() -> None:
            while any(client_has_left or each.server_is_busy() for each in self._connections):
                await asyncio.sleep(0.005)

        _wait_for(settle())

    def close(self) -> None:
        """Stop listening."""
        for listener in self._listeners:
            _LOOP.call_soon_threadsafe(listener.close)

    def reach(self, protocol: Protocol, request: Request) -> Fault | None:
        """Count a step, and give the fault that is meant for it."""
        if not request.name:
            return None
        count = sum((s.protocol, s.name) == (protocol.name, request.name) for s in self.steps)
        self.steps.append(step := Step(protocol.name, request.name, count + 1, request.has_answer))
        return self.fault if self.fault and self.fault.step == step else None

    async def strike(self, fault: Fault) -> None:
        """Do all of a fault that does not concern one connection alone."""

        def now() -> None:
            if self.fault:
                self.fault, self.has_struck = None, True
                self._on_strike(fault)

        if fault.moment == Moment.LATER:
            _LOOP.call_later(LONGEST_DELAY_SECONDS * fault.share**3, now)
            return
        now()
        if fault.kind == Kind.OUTAGE:
            self.is_down = True
            for connection in self._connections:
                connection.reset()

    async def _serve(
        self, protocol: Protocol, port: int, reader: StreamReader, writer: StreamWriter
    ) -> None:
        self._connections.add(connection := Connection(self, protocol, reader, writer))
        try:
            with contextlib.suppress(OSError, EOFError):
                if not self.is_down:
                    await connection.serve(port)
        finally:
            connection.hang_up()
            self._connections.remove(connection)


class Connection:
    """One client, and its own connection to the server."""

    def __init__(
        self, proxy: Proxy, protocol: Protocol, reader: StreamReader, writer: StreamWriter
    ) -> None:
        self._answers_owed = 0
        self._server_has_left = False
        self._proxy, self._protocol = proxy, protocol
        self._from_client, self._writer = reader, writer
        self._tls: asyncio.Transport | None = None
        self._socket = writer.get_extra_info("socket")
        self._heard = asyncio.Event()
        self._withheld: bytearray | None = None

    async def serve(self, port: int) -> None:
        """Relay until either side leaves, or a fault ends the connection."""
        stack = self._proxy.stack
        fault = self._proxy.reach(self._protocol, Request("connect", b""))
        await self._strike(fault, Moment.BEFORE)
        await self._start_tls()
        from_server, to_server = await asyncio.open_connection(
            HOST, port, ssl=stack.tls, limit=LONGEST_MESSAGE
        )
        relaying = asyncio.create_task(self._relay(from_server))
        try:
            await self._expect_answer(fault)
            async for request in self._protocol.requests(self._from_client):
                fault = self._proxy.reach(self._protocol, request)
                await self._strike(fault, Moment.BEFORE)
                to_server.write(request.data)
                if request.has_answer:
                    await self._expect_answer(fault)
        finally:
            await self._all_answered()
            relaying.cancel()
            to_server.transport.abort()

    def server_is_busy(self) -> bool:
        """Whether it has a request that it has not answered."""
        return self._answers_owed > 0 and not self._server_has_left

    def reset(self) -> None:
        """End it with a TCP reset."""
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.hang_up()

    def hang_up(self) -> None:
        """End it at once."""
        self._writer.transport.abort()

    async def _start_tls(self) -> None:
        """Not `StreamWriter.start_tls`, which breaks if the connection is aborted meanwhile."""
        tcp = self._writer.transport
        identity, protocol = _identity(self._proxy.stack.root), tcp.get_protocol()
        self._tls = await _LOOP.start_tls(tcp, protocol, identity, server_side=True)
        if not self._tls:
            raise EOFError

    async def _expect_answer(self, fault: Fault | None) -> None:
        self._answers_owed += 1
        if not fault or fault.moment == Moment.BEFORE:
            return
        self._withheld = answer = bytearray()
        await self._all_answered()
        await self._strike(fault, Moment.AFTER)
        if fault.moment == Moment.ANSWERING:
            self._tell(answer[: int(len(answer) * fault.share)])
            await self._strike(fault, Moment.ANSWERING)
        self._withheld = None
        self._tell(answer)
        await self._strike(fault, Moment.LATER)

    async def _strike(self, fault: Fault | None, moment: Moment) -> None:
        if not fault or fault.moment != moment:
            return
        await self._proxy.strike(fault)
        if fault.kind == Kind.DISK or moment == Moment.LATER:
            return
        self._withheld = bytearray()
        if fault.kind == Kind.RESET:
            self.reset()
        elif fault.kind == Kind.CUT:
            self._socket.shutdown(socket.SHUT_WR)
        await self._from_client.read()
        raise EOFError

    async def _relay(self, from_server: StreamReader) -> None:
        is_greeting = True
        with contextlib.suppress(OSError, EOFError):
            while True:
                data, ends_answer = await self._protocol.response(from_server)
                if self._withheld is None:
                    self._tell(data)
                else:
                    self._withheld += data
                self._answers_owed -= ends_answer or is_greeting
                is_greeting = False
                self._heard.set()
        self._server_has_left = True
        self._heard.set()
        self._writer.close()

    async def _all_answered(self) -> None:
        while self.server_is_busy():
            self._heard.clear()
            await self._heard.wait()

    def _tell(self, data: bytes | bytearray) -> None:
        if self._tls and not self._writer.is_closing():
            self._tls.write(data)


@cache
def _identity(stack_root: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(stack_root / "server.pem", stack_root / "server.key")
    return context


# It warns of each write to a peer that has gone, which is the usual thing here.
logging.getLogger("asyncio").setLevel(logging.ERROR)
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, daemon=True).start()


def _wait_for(work: Coroutine[object, object, T]) -> T:
    """Run `work` on the one thread that serves every proxy."""
    return asyncio.run_coroutine_threadsafe(work, _LOOP).result(timeout=120)
