"""The tables, and their place in docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from bench.chart import draw
from bench.figures import Metric
from bench.row import Outcome, Row
from bench.sweep import Line, Sweep
from bench.targets import Pace
from fixtures.binary import PROJECT

PAGE = PROJECT / "docs/performance.md"
BEGIN, END = "<!-- scripts/bench writes from here -->", "<!-- to here -->"


def paces(outcomes: Sequence[Outcome]) -> Iterator[tuple[Row, Metric, Pace]]:
    """Each time that has a peer or a floor."""
    for row, results in outcomes:
        for metric in (Metric.DIRECT, Metric.SLOW):
            if pace := Pace.of(results, metric):
                yield row, metric, pace


def tables(outcomes: Sequence[Outcome], sweep: Sweep) -> str:
    """The verdicts and the figures, in Markdown."""
    verdicts, figures = [], []
    for row, results in outcomes:
        for index, target in enumerate(row.targets):
            verdict = target.judge(results)
            verdicts.append(["" if index else row.title, target, verdict.measured, verdict])
        for index, (name, line) in enumerate(results.items()):
            cells = [each.show(line.values[each]) if each in line.values else "" for each in Metric]
            who = f"{name} (**not done:** {line.failure})" if line.failure else name
            figures.append(["" if index else f"{row.title} (`{row.name}`)", who, *cells])
    speeds = [
        [
            *(row.title, "direct" if metric is Metric.DIRECT else "40 ms"),
            f"{pace.verdict}: {pace.verdict.measured}",
            *(metric.show(each) if each else "" for each in (pace.ours, pace.peer, pace.floor)),
        ]
        for row, metric, pace in paces(outcomes)
    ]
    sections = {
        "Speed": _table(["Work", "Link", "Verdict"], ["postroom", "best peer", "floor"], speeds),
        "Targets": _table(["Work", "Target", "Measured", "Verdict"], [], verdicts),
        "Figures": _table(["Work", "By"], [each.value for each in Metric], figures),
        "Every tool": _swept(sweep.tools, ["stdio", "HTTP", "call", "first", "own", "tokens"]),
        "Every command": _swept(sweep.commands, ["ms"]),
    }
    return "\n".join(f"## {title}\n\n{table}" for title, table in sections.items() if table)


def write_page(outcomes: Sequence[Outcome], sweep: Sweep) -> None:
    """Replace the page's figures and its chart."""
    PAGE.with_suffix(".svg").write_text(draw(outcomes), encoding="utf-8")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}"
    chart = "![How many times faster postroom is than the best peer](performance.svg)"
    written = f"{chart}\n\nMeasured on {date.today()}, on Linux with {machine}.\n\n"
    written += tables(outcomes, sweep)
    page = PAGE.read_text(encoding="utf-8")
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    PAGE.write_text(f"{before}{BEGIN}\n\n{written}\n{after}", encoding="utf-8")


def _swept(lines: list[Line], columns: list[str]) -> str:
    def show(cell: float | str | None) -> str:
        if isinstance(cell, str):
            return f"**not done:** {cell}"
        return "" if cell is None else f"{cell:,.{int(cell < 10)}f}"

    rows = [[line.work, line.size, *map(show, map(line.cells.get, columns))] for line in lines]
    return _table(["Work", "Size"], columns, rows)


def _table(words: list[str], numbers: list[str], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    rule = ["---"] * len(words) + ["--:"] * len(numbers)
    lines = (
        [str(cell).replace("|", "/") for cell in row] for row in [words + numbers, rule, *rows]
    )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
