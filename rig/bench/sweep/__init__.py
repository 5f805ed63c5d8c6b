"""Times every tool through stdio, HTTP and `call`, and every command, on usual and large inputs."""

import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from bench.arena import Arena
from bench.figures import NotDoneError, require
from bench.sweep.commands import COMMANDS
from bench.sweep.interfaces import Http, Interface, Shell, Stdio
from bench.sweep.tools import CASES, Case
from bench.sweep.world import LARGE, USUAL, Size, World
from bench.tokens import count_tokens

REPEATS = 3
NAMES = sorted({case.tool for case in CASES} | {"commands"})


@dataclass
class Line:
    """One job at one size. A cell is a figure, or why there is none."""

    work: str
    size: str
    cells: dict[str, float | str] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        """Whether the job was not done, through some interface."""
        return any(isinstance(cell, str) for cell in self.cells.values())


@dataclass
class Sweep:
    """What was measured."""

    tools: list[Line]
    commands: list[Line]


def run(arena: Arena, wanted: Collection[str]) -> Sweep:
    """Measure the tools that are named, and the commands if `commands` is."""
    cases = [case for case in CASES if case.tool in wanted]
    sweep = Sweep([], [])
    for size in (USUAL, LARGE):
        with ExitStack() as cleanup:
            world = World(arena, size, cleanup)
            if cases:
                sweep.tools += _tools(world, cases, cleanup)
            if "commands" in wanted:
                sweep.commands += _commands(world)
    order = [case.title for case in CASES] + [command.title for command in COMMANDS]
    for lines in (sweep.tools, sweep.commands):
        lines.sort(key=lambda line: order.index(line.work))
    return sweep


def _tools(world: World, cases: list[Case], cleanup: ExitStack) -> Iterator[Line]:
    stdio = Stdio(world, cleanup)
    interfaces = [stdio, Http(world, cleanup), Shell(world, stdio)]
    unmeasured = {tool["name"] for tool in stdio.server.tools} - {case.tool for case in CASES}
    require(not unmeasured, f"the sweep has no case for {unmeasured}")
    for case in (case for case in cases if _applies(case.size, world.size)):
        line = Line(case.title, case.size.format(world.size))
        for interface in interfaces:
            if case.tool != "save_attachment" or not isinstance(interface, Http):
                line.cells |= _through(interface, world, case)
        print(line, file=sys.stderr)
        yield line


def _through(interface: Interface, world: World, case: Case) -> dict[str, float | str]:
    times, busy, text = [], [], ""
    try:
        for _ in range(min(REPEATS, world.arena.most_repeats)):
            arguments, phrase = case.prepare(world, interface.ask)
            before, start = interface.processor_time(), time.perf_counter()
            call: Callable[..., str] = interface.every_page if case.whole else interface.call
            text = call(case.tool, **arguments)
            times.append(1000 * (time.perf_counter() - start))
            busy.append(1000 * (interface.processor_time() - before))
            require(phrase in text, f"“{phrase}” is not in: {text[:120]}")
    except NotDoneError as failure:
        return {interface.name: " ".join(str(failure).split())}
    cells: dict[str, float | str] = {interface.name: statistics.median_high(times)}
    if isinstance(interface, Stdio):
        cells |= {"first": times[0], "own": statistics.median_high(busy)}
        cells["tokens"] = count_tokens(text)
    return cells


def _commands(world: World) -> Iterator[Line]:
    for command in (each for each in COMMANDS if _applies(each.size, world.size)):
        line = Line(command.title, command.size.format(world.size))
        try:
            runs = [command.time(world) for _ in range(min(REPEATS, world.arena.most_repeats))]
            line.cells["ms"] = statistics.median_high(runs)
        except NotDoneError as failure:
            line.cells["ms"] = " ".join(str(failure).split())
        print(line, file=sys.stderr)
        yield line


def _applies(template: str, size: Size) -> bool:
    """A job whose input has no size is run once."""
    return size is USUAL or "{" in template
