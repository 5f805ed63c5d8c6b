"""Every command that ends by itself, as a whole process. Other rows time the three servers."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.figures import require
from bench.sweep.world import World
from fixtures.documents import word
from fixtures.inbox import prose
from fixtures.talk import FILESYSTEM, bare

Words = Sequence[str | Path]


@dataclass(frozen=True)
class Command:
    """`words` gives the commands to run in an empty home folder. The last is timed."""

    title: str
    size: str
    words: Callable[[World], Sequence[Words]]
    phrase: str

    def time(self, world: World) -> float:
        """In milliseconds."""
        *before, timed = self.words(world)
        with tempfile.TemporaryDirectory() as home:
            settings = {"POSTROOM_CA_FILE": str(world.arena.stack.ca_file)}
            # No bus is there, which keeps the run out of the developer's own keyring.
            settings["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={home}/no-bus"
            env = bare(Path(home), settings)

            def run(words: Words) -> bytes:
                typed = world.user.password.encode() if "--password-stdin" in words else b""
                command = [world.arena.binary, *words]
                done = subprocess.run(command, env=env, input=typed, capture_output=True)
                require(not done.returncode, done.stderr.decode()[:120])
                return done.stdout + done.stderr

            for words in before:
                run(words)
            start = time.perf_counter()
            output = run(timed)
            taken = 1000 * (time.perf_counter() - start)
        require(self.phrase.encode() in output, f"“{self.phrase}” is not in the output")
        return taken


def add_account(world: World) -> Words:
    settings = world.user.environment()
    servers = ["--imap", settings["POSTROOM_IMAP"], "--smtp", settings["POSTROOM_SMTP"]]
    return ["account", "add", world.user.address, *servers, "--password-stdin"]


def reading(files: Callable[[World], dict[str, bytes]]) -> Callable[[World], Sequence[Words]]:
    return lambda world: [["read", world.save(files(world))]]


def csv(world: World) -> dict[str, bytes]:
    rows = (
        f"{number};{prose(number % 99, 1)};{number % 977},50" for number in range(world.size.rows)
    )
    return {"ledger.csv": "\n".join([*rows, "0;The end;0"]).encode()}


def html(world: World) -> dict[str, bytes]:
    paragraphs = (f'<p style="color:#222">{each}</p>' for each in world.text.split("\n\n"))
    return {"page.html": f"<html><body>{''.join(paragraphs)}</body></html>".encode()}


def docx(world: World) -> dict[str, bytes]:
    return {"letter.docx": word("Letter", world.text, ["The end"])}


ROWS, TEXT = "{0.rows:,} rows", "{0.paragraphs:,} paragraphs"
COMMANDS = [
    Command("`--help`", "", lambda _: [["--help"]], "demo"),
    Command("`completions`", "", lambda _: [["completions", "bash"]], "complete"),
    Command("`demo`", "", lambda _: [["demo"]], "Sent"),
    Command("`account add`", "", lambda world: [add_account(world)], "@"),
    Command("`account list`", "", lambda world: [add_account(world), ["account", "list"]], "@"),
    Command(
        "`account remove`",
        "",
        lambda world: [add_account(world), ["account", "remove", world.user.address]],
        "@",
    ),
    Command(
        "`doctor`", "{0.messages:,} messages", lambda world: [add_account(world), ["doctor"]], "ok"
    ),
    Command("`install`", "", lambda _: [["install", "cursor"]], "mcp.json"),
    Command("`token create`", "", lambda world: [add_account(world), ["token", "create"]], ""),
    Command(
        "`token list`",
        "",
        lambda world: [add_account(world), ["token", "create", "laptop"], ["token", "list"]],
        "laptop",
    ),
    Command(
        "`audit`, with its server's start",
        "",
        lambda world: [["audit", "--", FILESYSTEM, world.folder]],
        "write_file",
    ),
    Command("`read` a PDF", "{0.pages:,} pages", reading(lambda world: world.pdf), "The end"),
    Command("`read` a sheet", ROWS, reading(lambda world: world.sheet), "The end"),
    Command("`read` CSV", ROWS, reading(csv), "The end"),
    Command("`read` a Word file", TEXT, reading(docx), "The end"),
    Command("`read` HTML", TEXT, reading(html), "Yours"),
]
