"""Runs a stack for the Rust test kit until standard input closes.

    python3 -m mailstack SETUP [SIZE]

It prints one line of JSON that describes the stack. Each connection to its `control` port carries
one request and one answer: a line of JSON, then the blobs whose lengths it lists under `blobs`.
"""

import json
import socketserver
import sys
import traceback
from dataclasses import asdict
from typing import Any

from mailstack.dav import Dav, read_calendars
from mailstack.oauth import OAuthDovecot
from mailstack.parse import parse
from mailstack.sandbox import HOST, in_background
from mailstack.stack import DEFAULT_SIZE, Stack
from mailstack.user import Delivery, User

Answer = tuple[object, list[bytes]]


class Control(socketserver.ThreadingTCPServer):
    """Answers the test kit's requests."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, stack: Stack) -> None:
        super().__init__((HOST, 0), Exchange)
        self._stack = stack
        self._users: dict[str, User] = {}

    def answer(self, request: dict[str, Any], blobs: list[bytes]) -> Answer:
        """Carry out one request."""
        match request["do"]:
            case "user":
                user = self._stack.user()
                self._users[user.address] = user
                return [user.address, user.password, str(user.home)], []
            case "database":
                return self._stack.postgres().database(), []
            case "parse":
                parsed = parse(blobs[0])
                files = [{**vars(file), "data": [], "sha256": file.sha256} for file in parsed.files]
                return {**vars(parsed), "files": files}, [file.data for file in parsed.files]
            case "read_calendars":
                return read_calendars(request["texts"]), []
            case "dav":
                user = self._users[request["address"]]
                dav = self._stack.dav(user, claims_to_schedule=request["claims_to_schedule"])
                return _act_on_dav(dav, request), []
            case _:
                return _act(self._users[request["address"]], request, blobs)


def _act(user: User, request: dict[str, Any], blobs: list[bytes]) -> Answer:
    folder = request.get("folder", "")
    match request["do"]:
        case "folders":
            return user.folders(), []
        case "uids":
            return user.uids(folder), []
        case "messages":
            stored = user.messages(folder)
            return [[each.uid, each.flags] for each in stored], [each.raw for each in stored]
        case "issue_token":
            assert isinstance(user.servers, OAuthDovecot), "only that set-up takes tokens"
            return user.servers.issue_token(user.address), []
        case "deliver":
            pairs = zip(blobs, request["messages"], strict=True)
            user.deliver(folder, [Delivery(raw, *details) for raw, details in pairs])
        case "create_folder":
            user.create_folder(folder)
        case "add_flag":
            user.add_flag(folder, request["uid"], request["flag"])
        case "delete":
            user.delete(folder, request["uid"])
        case "change_uid_validity":
            user.change_uid_validity(folder)
        case "set_quota":
            user.servers.set_quota(user.address, request["size"])
        case unknown:
            raise ValueError(f"unknown request {unknown}")
    return None, []


def _act_on_dav(dav: Dav, request: dict[str, Any]) -> object:
    match request["step"]:
        case "url":
            return dav.url
        case "events":
            return dav.events()
        case "requests":
            return dav.requests()
        case "put":
            dav.put(request["collection"], request["files"])
            return None
        case unknown:
            raise ValueError(f"unknown step {unknown}")


class Exchange(socketserver.StreamRequestHandler):
    """One request and its answer."""

    server: Control

    def handle(self) -> None:
        request = json.loads(self.rfile.readline())
        received = [self.rfile.read(length) for length in request["blobs"]]
        try:
            value, blobs = self.server.answer(request, received)
            head = {"value": value, "blobs": [len(blob) for blob in blobs]}
        except Exception:  # The test that asked fails with the traceback.
            head, blobs = {"error": traceback.format_exc()}, []
        line = json.dumps(head, ensure_ascii=False).encode(errors="replace")
        self.wfile.write(b"".join([line, b"\n", *blobs]))


def main(setup: str, size: str = str(DEFAULT_SIZE)) -> None:
    """Serve until the process that started this one is gone."""
    with Stack(setup, int(size)) as stack:
        control = Control(stack)
        in_background(control)
        description = {
            "root": str(stack.root),
            "control": control.server_address[1],
            "separator": stack.servers.separator,
            "prefix": stack.servers.prefix,
            "folders": stack.servers.folders,
            **asdict(stack.ports),
        }
        print(json.dumps(description), flush=True)
        sys.stdin.read()


main(*sys.argv[1:])
