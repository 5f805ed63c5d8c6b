"""An MCP server on stdio, driven with as little client as possible."""

import json
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.figures import NotDoneError, require
from fixtures.talk import peak_memory

# The newest revision that every peer speaks.
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
PATIENCE_SECONDS = 120


def text_of(tool: str, result: Mapping[str, Any]) -> str:
    """A result's text and embedded resources. A refusal is a job that was not done."""
    blocks = (block.get("resource", block) for block in result["content"])
    text = "\n".join(block.get("text") or block.get("blob", "") for block in blocks)
    require(not result.get("isError"), f"{tool} refused: {text[:120]}")
    return text


class Server:
    """A process with a bare environment. It has answered `tools/list` once this is made."""

    def __init__(self, command: Sequence[str | Path], home: Path, env: Mapping[str, str]) -> None:
        with (home / "stderr.log").open("ab") as log:
            self._process = subprocess.Popen(
                command,
                env={"PATH": os.environ["PATH"], "HOME": str(home), **env},
                cwd=home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.pid = self._process.pid
        self._closed = threading.Event()
        self._requests = 0
        threading.Thread(target=self._end_if_stuck, daemon=True).start()
        self._request("initialize", HELLO)
        self._send({"method": "notifications/initialized"})
        self.tools: list[dict[str, object]] = self._request("tools/list", {})["tools"]

    def call(self, tool: str, **arguments: object) -> str:
        """What the model would be given."""
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        return text_of(tool, result)

    def peak_memory(self) -> float:
        """The most that the process has had resident, in MiB."""
        require(self._process.poll() is None, "the server has exited")
        return peak_memory(self._process.pid)

    def close(self) -> None:
        """End the process."""
        self._closed.set()
        self._process.kill()
        self._process.wait()

    def _request(self, method: str, params: object) -> dict[str, Any]:
        self._requests += 1
        self._send({"id": self._requests, "method": method, "params": params})
        assert self._process.stdout
        for line in self._process.stdout:
            answer = json.loads(line)
            if answer.get("id") == self._requests and "method" not in answer:
                self._requests += 1
                require("error" not in answer, f"{method} failed: {answer.get('error')}"[:160])
                return dict(answer["result"])
        raise NotDoneError("the server exited, or hung and was stopped")

    def _send(self, message: dict[str, object]) -> None:
        assert self._process.stdin
        require(self._process.poll() is None, "the server has exited")
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _end_if_stuck(self) -> None:
        """The count is odd while a request is open."""
        seen = 0
        while not self._closed.wait(PATIENCE_SECONDS):
            if seen == self._requests and seen % 2:
                self._process.kill()
            seen = self._requests
