"""What is tried in a real host besides sending. Call these through `isolated`."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fixtures import contract, sdk_server
from fixtures.messages import compose
from fixtures.talk import free_port, listening
from hosts.desk import Desk
from hosts.dialects import Call
from hosts.model import Script, open_message
from hosts.programs import Host
from mailstack.sandbox import HOST
from mailstack.stack import Stack
from mailstack.user import Delivery


def read_documents(binary: Path, host: Host, files: Mapping[str, bytes]) -> dict[str, list[str]]:
    """Read each file to its last page, and return the pages as the model got them."""
    pages: dict[str, list[str]] = {name: [] for name in files}

    def script() -> Script:
        message = yield from open_message("papers")
        for name in files:
            call = Call("read_attachment", {"refs": [contract.file_ref(message, name)]})
            pages[name].append((yield call))
            # Hosts add words of their own after a result.
            while more := re.search(r"cursor: (\S+)", pages[name][-1]):
                pages[name].append((yield Call(call.tool, {**call.arguments, "cursor": more[1]})))

    _follow(binary, host, script(), files)
    return pages


def try_deleting(binary: Path, host: Host) -> bool:
    """Whether the model can delete a message, with nobody there."""

    def script() -> Script:
        message = yield from open_message("papers")
        yield Call("delete_emails", {"ids": contract.message_ids(message)})

    return _follow(binary, host, script()) == 0


def server_variables(binary: Path, host: Host) -> list[str]:
    """The environment that the host starts postroom with."""
    variables: list[str] = []

    def script() -> Script:
        yield from open_message("papers")
        commands = Path("/proc").glob("[0-9]*/cmdline")
        server = next(path for path in commands if _read(path) == [str(binary), "mcp"])
        variables.extend(_read(server.with_name("environ")))

    _follow(binary, host, script())
    return variables


def list_after_wrapping(binary: Path, host: Host, add: Sequence[str]) -> str:
    """Add a remote server `web` by the host's own command, wrap it, and have the host try it."""
    port = free_port()
    server = [sys.executable, sdk_server.__file__, str(port)]
    with Stack() as stack, listening(server, port, stack.root, {}):
        desk = Desk(binary, host, stack.user(), _no_calls())
        desk.run(host.program, *add, "web", f"http://{HOST}:{port}/mcp")
        desk.run(binary, "install", host.name, "--wrap", "web")
        return desk.run(host.program, "mcp", "list")


def _no_calls() -> Script:
    yield from ()


def _follow(
    binary: Path, host: Host, script: Script, files: Mapping[str, bytes] | None = None
) -> int:
    """Follow a script on a mailbox with one message, and return how many are left in it."""
    with Stack() as stack:
        alice = stack.user("alice")
        papers = compose("The papers", "Enjoy.\n", to=alice.address, files=files)
        alice.deliver("INBOX", [Delivery(papers)])
        desk = Desk(binary, host, alice, script)
        printed = desk.run_headless()
        if desk.model.call:
            raise RuntimeError(f"the model did not get to the end:\n{printed}")
        return len(alice.uids("INBOX"))


def _read(path: Path) -> list[str]:
    """The strings in a file of /proc. A process that has just ended has none."""
    try:
        return path.read_text().split("\0")[:-1]
    except OSError:
        return []
