"""The tables, and their place in docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from bench.chart import draw
from bench.figures import Metric
from bench.row import Outcome
from fixtures.binary import PROJECT

PAGE = PROJECT / "docs/performance.md"
BEGIN, END = "<!-- scripts/bench writes from here -->", "<!-- to here -->"


def tables(outcomes: Sequence[Outcome]) -> str:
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
    return (
        f"## Targets\n\n{_table(['Work', 'Target', 'Measured', 'Verdict'], [], verdicts)}\n"
        f"## Figures\n\n{_table(['Work', 'By'], [each.value for each in Metric], figures)}"
    )


def write_page(outcomes: Sequence[Outcome]) -> None:
    """Replace the page's figures and its chart."""
    PAGE.with_suffix(".svg").write_text(draw(outcomes), encoding="utf-8")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}"
    chart = "![How many times faster postroom is than the best peer](performance.svg)"
    written = (
        f"{chart}\n\nMeasured on {date.today()}, on Linux with {machine}.\n\n{tables(outcomes)}"
    )
    page = PAGE.read_text(encoding="utf-8")
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    PAGE.write_text(f"{before}{BEGIN}\n\n{written}\n{after}", encoding="utf-8")


def _table(words: list[str], numbers: list[str], rows: Iterable[Sequence[object]]) -> str:
    rule = ["---"] * len(words) + ["--:"] * len(numbers)
    lines = (
        [str(cell).replace("|", "/") for cell in row] for row in [words + numbers, rule, *rows]
    )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
