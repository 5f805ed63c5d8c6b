"""Times a job over several repeats, and checks the result of each."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.arena import Arena
from bench.connectors import Connector
from bench.figures import FLOOR, Figures, Metric, NotDoneError, Results
from bench.link import ONE_WAY_SECONDS, Link
from bench.tokens import count_tokens

FEWEST_REPEATS = 3
SECONDS_FOR_MORE_REPEATS = 1.0


@dataclass(frozen=True)
class Job:
    """One repeat, made ready. Only `run` is timed; `check` is given what it returned."""

    run: Callable[[], str]
    check: Callable[[str], None]


Prepare = Callable[[Connector, int], Job]


def race(arena: Arena, repeats: int, prepare: Prepare, names: Iterable[str] = ()) -> Results:
    """Measure the contenders that are named, or else all of them and the floor."""
    results = {}
    for name in names or [*arena.programs, FLOOR]:
        pair, figures = arena.pair(name), Figures()
        for connector, link in ((pair.direct, None), (pair.slow, pair.link)):
            count = min(repeats, arena.most_repeats)
            repeat(figures, (prepare(connector, index) for index in range(count)), link)
        if name == FLOOR:
            figures.values.pop(Metric.TOKENS, None)
        results[name] = figures
    return results


def repeat(figures: Figures, jobs: Iterable[Job], link: Link | None = None) -> None:
    """Add the medians to `figures`. Slow jobs get fewer repeats, and a failure ends them."""
    taken: dict[Metric, list[float]] = {}
    times = taken.setdefault(Metric.SLOW if link else Metric.DIRECT, [])
    try:
        for job in jobs:
            if link:
                # What the last job left on the wire is not this one's.
                time.sleep(3 * ONE_WAY_SECONDS)
                link.reset()
            start = time.perf_counter()
            text = job.run()
            times.append(1000 * (time.perf_counter() - start))
            if link:
                taken.setdefault(Metric.ROUND_TRIPS, []).append(link.round_trips)
                taken.setdefault(Metric.DOWNLOADED, []).append(link.downloaded / 1000)
            elif text:
                taken.setdefault(Metric.TOKENS, []).append(count_tokens(text))
            job.check(text)
            if len(times) >= FEWEST_REPEATS and sum(times) > 1000 * SECONDS_FOR_MORE_REPEATS:
                break
    except NotDoneError as failure:
        figures.failure = " ".join(str(failure).split())
    figures.values |= {
        metric: statistics.median_high(each) for metric, each in taken.items() if each
    }


def once(measure: Callable[[], dict[Metric, float]]) -> Figures:
    """Figures that are taken in one go."""
    try:
        return Figures(measure())
    except NotDoneError as failure:
        return Figures(failure=" ".join(str(failure).split()))
