"""The three ways to call a tool."""

import http.client
import json
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from typing import ClassVar

from bench.figures import require
from bench.stdio import Server, text_of
from bench.sweep.world import World
from fixtures import contract
from fixtures.hosted import Service
from fixtures.talk import bare


class Interface(ABC):
    """A refusal is a job that was not done."""

    name: ClassVar[str]

    @abstractmethod
    def call(self, tool: str, **arguments: object) -> str:
        """What the model would be given."""

    def every_page(self, tool: str, **arguments: object) -> str:
        """A whole result, however many calls it takes."""
        return contract.every_page(self.call, tool, **arguments)

    def ask(self, tool: str, **arguments: object) -> str:
        """A whole result that a job needs beforehand. Not timed."""
        return self.every_page(tool, **arguments)

    def processor_time(self) -> float:
        """The seconds that postroom has computed for, where they are known."""
        return 0


class Stdio(Interface):
    """`postroom mcp`."""

    name = "stdio"

    def __init__(self, world: World, cleanup: ExitStack) -> None:
        server = Server([world.arena.binary, "mcp"], world.folder, world.settings)
        self.server = cleanup.enter_context(closing(server))

    def call(self, tool: str, **arguments: object) -> str:
        return self.server.call(tool, **arguments)

    def processor_time(self) -> float:
        # Linux's id for the CPU clock of another process, as clock_getcpuclockid makes it.
        return time.clock_gettime(~self.server.pid << 3 | 2)


class Http(Interface):
    """`postroom serve`, with a bearer token."""

    name = "HTTP"

    def __init__(self, world: World, cleanup: ExitStack) -> None:
        service = Service(world.arena.binary, world.arena.stack, cleanup)
        service.settings = world.settings | {"POSTROOM_HOME": str(service.home)}
        self._token, self._address = service.token(), service.start().address

    def call(self, tool: str, **arguments: object) -> str:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"
        call = {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        with closing(http.client.HTTPConnection(self._address)) as connection:
            connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **call}), headers)
            return text_of(tool, json.load(connection.getresponse())["result"])


class Shell(Interface):
    """`postroom call`: a new process and a new login each time."""

    name = "call"

    def __init__(self, world: World, beside: Stdio) -> None:
        self._world, self._beside = world, beside

    def call(self, tool: str, **arguments: object) -> str:
        pipe, env = subprocess.PIPE, bare(self._world.folder, self._world.settings)
        command = [str(self._world.arena.binary), "call", tool, "-"]
        with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as process:
            assert process.stdin
            assert process.stdout
            assert process.stderr
            with process.stdin:
                process.stdin.write(json.dumps(arguments).encode())
            if tool.endswith("_link"):
                # Having printed the link, it says that it stays up for it.
                require(b"stays up" in process.stderr.readline(), f"{tool} gave no link")
                process.kill()
            text = process.stdout.read().decode()
        require(tool.endswith("_link") or not process.returncode, f"{tool} refused: {text[:120]}")
        return text

    def ask(self, tool: str, **arguments: object) -> str:
        return self._beside.ask(tool, **arguments)
