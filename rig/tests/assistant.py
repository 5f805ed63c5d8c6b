"""Plays the assistant: the official MCP client, with `postroom mcp` on stdio."""

import hashlib
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent

from fixtures import contract
from mailstack.parse import Parsed, parse
from mailstack.user import User


class Assistant:
    """Calls tools, and fails the test if one refuses."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.calls = 0

    async def result(self, tool: str, **arguments: object) -> CallToolResult:
        """A tool's whole result."""
        self.calls += 1
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, f"{tool} refused: {text_of(result)}"
        return result

    async def call(self, tool: str, **arguments: object) -> str:
        """A tool's text, through to its last page."""
        pages = [text_of(await self.result(tool, **arguments))]
        while cursor := contract.cursor(pages[-1]):
            pages.append(text_of(await self.result(tool, **arguments, cursor=cursor)))
        return "\n".join(pages)

    async def open_message(self, **filters: object) -> str:
        """Find the one message that matches, and read it."""
        (message,) = contract.message_ids(await self.call("search_emails", **filters))
        return await self.call("read_email", ids=[message])


def connect(
    binary: Path, user: User, mode: str = "auto", settings: Mapping[str, str] | None = None
) -> AbstractAsyncContextManager[Assistant]:
    """Start postroom with a user's mailbox in its environment, in a host that does the asking."""
    own = {"HOME": str(user.home), "POSTROOM_HOST_ASKS": "1"}
    environment = {**user.environment(), **own, **(settings or {})}
    return launch(StdioServerParameters(command=str(binary), args=["mcp"], env=environment), mode)


@asynccontextmanager
async def launch(server: StdioServerParameters, mode: str = "auto") -> AsyncIterator[Assistant]:
    """Start a server. `mode` is how the client picks a protocol revision."""
    async with Client(server, mode=mode, read_timeout_seconds=120) as client:
        yield Assistant(client)


def text_of(result: CallToolResult) -> str:
    """The text blocks of a result."""
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


def received(user: User, subject: str, folder: str = "INBOX") -> Parsed:
    """The one message with this subject, once it is there."""
    return parse(user.wait_for(folder, subject).raw)


def digests(message: Parsed) -> dict[str, str]:
    """The SHA-256 of each file, by name."""
    return {file.name: file.sha256 for file in message.files}


def digests_of(files: Mapping[str, bytes]) -> dict[str, str]:
    """The same for files as they were before they were sent."""
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
