"""A model on loopback that follows a script."""

import json
import threading
from collections.abc import Generator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from fixtures import contract
from hosts.dialects import Call, Dialect, Json
from mailstack.sandbox import HOST, in_background

Script = Generator[Call, str, None]
"""Yields each call, and is sent its result as the host passed it on."""


def open_message(word: str) -> Generator[Call, str, str]:
    """The part of a script that finds the message with this word, and returns what it reads."""
    found = yield Call("search_emails", {"query": word})
    return (yield Call("read_email", {"ids": contract.message_ids(found)}))


class Model(ThreadingHTTPServer):
    """Answers a host's requests with the calls of one script."""

    def __init__(self, dialect: Dialect, script: Script) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.results: list[str] = []
        self.call: Call | None = next(script, None)
        self._dialect = dialect
        self._script = script
        self._lock = threading.Lock()
        in_background(self)

    def answer(self, path: str, request: Json) -> list[Json]:
        """The events that answer a request. One that is repeated gets the same answer."""
        if not self._dialect.is_turn(path, request):
            return self._dialect.saying("Mail")
        with self._lock:
            if self.call and (result := self._dialect.result(request, self._call_id())) is not None:
                self.results.append(result)
                self.call = self._next_call(result)
            if self.call:
                return self._dialect.calling(self.call, self._call_id())
        return self._dialect.saying("That is all.")

    def _call_id(self) -> str:
        return f"call_{len(self.results):04}"

    def _next_call(self, result: str) -> Call | None:
        try:
            return self._script.send(result)
        except StopIteration:
            return None


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = self.server.answer(urlsplit(self.path).path, request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: object) -> None:
        """Say nothing about each request."""
