"""The gateway in front of the scripted server."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fixtures import upstream
from fixtures.talk import Message, Talk

STRING = {"type": "string"}


def tool(name: str, /, required: Sequence[str] = (), **properties: object) -> Message:
    """A tool's listing."""
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": f"About {name}.", "inputSchema": schema}


def command(home: Path, tools: Sequence[Message], page_size: int = 1000) -> list[str]:
    """What starts the scripted server with these tools."""
    (home / "tools.json").write_text(json.dumps(tools))
    files = [str(home / "tools.json"), str(home / "received.log")]
    return [sys.executable, "-S", upstream.__file__, *files, str(page_size)]


class Scripted(Talk):
    """A client of the gateway, which can also see what reached the server."""

    def __init__(
        self,
        binary: Path,
        home: Path,
        *tools: Message,
        rules: str = "",
        options: Sequence[str] = (),
        page_size: int = 1000,
        env: Mapping[str, str] | None = None,
    ) -> None:
        (home / "rules.toml").write_text(rules)
        gateway = [str(binary), "gateway", "--rules", "rules.toml", *options, "--"]
        super().__init__([*gateway, *command(home, tools, page_size)], home, env)
        self.greet()

    def received(self) -> list[str]:
        """Each line that the server got."""
        return (self.home / "received.log").read_text().splitlines()

    def calls(self) -> list[Message]:
        """The arguments of each call that the server got."""
        messages = map(json.loads, self.received())
        return [one["params"]["arguments"] for one in messages if one["method"] == "tools/call"]
