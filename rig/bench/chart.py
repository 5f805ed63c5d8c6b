"""A bar chart of how many times faster postroom is than the best peer, on a logarithmic scale."""

import math
from collections.abc import Sequence
from html import escape

from bench.figures import POSTROOM, Metric
from bench.row import Outcome
from bench.targets import best_peer

SERIES = {Metric.DIRECT: ("direct", "#2563eb"), Metric.SLOW: ("through a 40 ms link", "#d97706")}
TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 820, 250, 750, 72, 14, 12


def draw(outcomes: Sequence[Outcome]) -> str:
    """The chart as SVG."""
    bars, y = [], TOP
    for outcome in outcomes:
        if not (ratios := _ratios(outcome)):
            continue
        title = outcome[0].title.replace("`", "")
        bars.append(_text(LEFT - 8, y + BAR * len(ratios) / 2 + 4, title, "end"))
        for metric, ratio in ratios.items():
            start, end = sorted((_x(1), _x(ratio)))
            bars.append(_rectangle(start, y, end - start, BAR - 2, SERIES[metric][1]))
            bars.append(_text(end + 5, y + 11, f"{ratio:.{1 if ratio < 10 else 0}f}x"))
            y += BAR
        y += GAP

    frame = [_rectangle(0, 0, WIDTH, y + 28, "#fff")]
    frame.append(_text(LEFT, 24, "Times faster than the best peer that did the job"))
    for index, (label, colour) in enumerate(SERIES.values()):
        frame.append(_rectangle(LEFT + 90 * index, 38, 12, 12, colour))
        frame.append(_text(LEFT + 90 * index + 18, 49, label))
    for tick in TICKS:
        frame.append(_rectangle(_x(tick), TOP - 6, 1, y - TOP + 6, "#555" if tick == 1 else "#ddd"))
        frame.append(_text(_x(tick), y + 16, f"{tick}x", "middle"))
    head = f'viewBox="0 0 {WIDTH} {y + 28}" font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *frame, *bars, "</svg>\n"]
    )


def _ratios(outcome: Outcome) -> dict[Metric, float]:
    _, results = outcome
    ours = results[POSTROOM]
    return {
        metric: results[peer].values[metric] / ours.values[metric]
        for metric in SERIES
        if not ours.failure and (peer := best_peer(results, metric))
    }


def _x(ratio: float) -> float:
    shown = min(max(ratio, TICKS[0]), TICKS[-1])
    return LEFT + (RIGHT - LEFT) * math.log(shown / TICKS[0], TICKS[-1] / TICKS[0])


def _rectangle(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{fill}"/>'


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'
