"""Draws the first scene of `postroom demo` as a terminal window.

python3 rig/demo_picture.py target/release/postroom > docs/demo.svg
"""

import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

COLUMNS = 104
CELL_WIDTH, LINE_HEIGHT, MARGIN, TITLE_BAR = 7.8, 18, 20, 34
# By the escape sequence with which the demo begins a line.
STYLES = {"1": "heading", "36": "call", "32": "good"}
CSS = """
text { font: 13px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre; }
.plain { fill: #c9d1d9; } .fence { fill: #8b949e; } .call { fill: #56d4dd; }
.heading { fill: #ffffff; font-weight: bold; } .good { fill: #56d364; font-weight: bold; }
"""


@dataclass(frozen=True)
class Row:
    """One row of the window."""

    text: str
    style: str


def first_scene(postroom: str) -> list[str]:
    """The demo's lines, with their colours, up to the person's second request."""
    shown = subprocess.run(
        [postroom, "demo"], env={"CLICOLOR_FORCE": "1"}, capture_output=True, text=True, check=True
    )
    lines = shown.stdout.splitlines()
    requests = [number for number, line in enumerate(lines) if line.startswith('\x1b[1m"')]
    return lines[: requests[1] - 1]


def rows(lines: list[str]) -> Iterator[Row]:
    """Each line in its style, wrapped to the window."""
    yield Row("$ postroom demo", "heading")
    for line in lines:
        code = re.match(r"\x1b\[(\d+)m", line)
        text = re.sub(r"\x1b\[\d*m", "", line)
        style = (
            STYLES[code[1]] if code else "fence" if re.search(r"untrusted \d", text) else "plain"
        )
        indent = "    " if text.startswith((" ", ">")) else ""
        for piece in textwrap.wrap(text, COLUMNS, subsequent_indent=indent) or [""]:
            yield Row(piece, style)


def window(content: list[Row]) -> str:
    """The SVG document."""
    width = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN
    height = TITLE_BAR + len(content) * LINE_HEIGHT + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" role="img">',
        "<title>postroom demo: an invoice is found, read and sent on by reference</title>",
        f"<style>{CSS}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
        *(f'<circle cx="{MARGIN + 6 + 20 * n}" cy="18" r="6" fill="#30363d"/>' for n in range(3)),
    ]
    for number, row in enumerate(content, 1):
        if row.text:
            place = f'x="{MARGIN}" y="{TITLE_BAR + number * LINE_HEIGHT}"'
            parts.append(f'<text {place} class="{row.style}">{escape(row.text, False)}</text>')
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(window(list(rows(first_scene(sys.argv[1])))))
