"""One client for both ways to reach a gateway, so that a test runs on each."""

import json
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import httpx2 as httpx
import pytest

from fixtures.hosted import KEY, wait_until
from fixtures.talk import Message, Talk, bare
from mailstack.sandbox import HOST
from tests.scripted import command

on_each_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


class Listening(Talk):
    """A caller of `gateway --listen`, with a session."""

    def __init__(
        self, binary: Path, words: Sequence[str], home: Path, env: Mapping[str, str]
    ) -> None:
        env = {**env, "POSTROOM_SECRET_KEY": KEY}
        limits = ("POSTROOM_ACCESS", "POSTROOM_SEND_TO")
        unlimited = bare(home, {name: value for name, value in env.items() if name not in limits})
        token = subprocess.check_output([binary, "token", "create"], env=unlimited, text=True)
        (home / "stderr.log").write_text("")
        super().__init__([binary, "gateway", "--listen", f"{HOST}:0", *words], home, env)
        wait_until(lambda: "listening" in self.log.read_text())
        address = re.findall(r'"address":"(.+?)"', self.log.read_text())[0]
        headers = {
            "Authorization": f"Bearer {token.strip()}",
            "Accept": "application/json, text/event-stream",
            "Mcp-Session-Id": "test",
        }
        self._http = httpx.Client(
            base_url=f"http://{address}", headers=headers, timeout=120, trust_env=False
        )

    def write(self, line: str) -> None:
        """Post a line. Only a request is not waited for."""
        if {"id", "method"} <= json.loads(line).keys():
            threading.Thread(target=self._post, args=[line], daemon=True).start()
        else:
            self._post(line)

    def close(self) -> int:
        """Stop it, and give its exit status."""
        self.process.terminate()
        status = super().close()
        self._http.close()
        return status

    def _post(self, line: str) -> None:
        # The gateway may be stopped while a request is open.
        with (
            suppress(httpx.TransportError),
            self._http.stream("POST", "/mcp", content=line) as sent,
        ):
            for heard in sent.iter_lines():
                if heard.startswith(("{", "data: ")):
                    self._lines.put(heard.removeprefix("data: "))


def start(
    transport: str, binary: Path, home: Path, *words: str, env: Mapping[str, str] | None = None
) -> Talk:
    """Run `postroom gateway` with these words, and greet it."""
    if transport == "http":
        return Listening(binary, words, home, env or {}).greet()
    return Talk([binary, "gateway", *words], home, env).greet()


def scripted(home: Path, *tools: Message) -> list[str]:
    """The words that put the scripted server behind it."""
    return ["--", *command(home, tools)]


def arrived(home: Path, method: str = "tools/call") -> list[Message]:
    """The parameters of each such message that reached the scripted server."""
    messages = map(json.loads, (home / "received.log").read_text().splitlines())
    return [each["params"] for each in messages if each.get("method") == method]


def cancel(gateway: Talk, request: int) -> None:
    """Cancel a request."""
    gateway.send({"method": "notifications/cancelled", "params": {"requestId": request}})
