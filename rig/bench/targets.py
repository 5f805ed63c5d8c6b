"""What postroom must reach on a row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bench.figures import FLOOR, POSTROOM, Metric, Results


@dataclass(frozen=True)
class Verdict:
    """`met` is None when there was nothing to compare with."""

    met: bool | None
    measured: str

    def __str__(self) -> str:
        return {True: "met", False: "**missed**", None: "not judged"}[self.met]


class Target(ABC):
    """Its string is the target in words."""

    def judge(self, results: Results) -> Verdict:
        """A job that was not done misses every target."""
        ours = results[POSTROOM]
        return Verdict(False, ours.failure) if ours.failure else self._compare(results)

    @abstractmethod
    def _compare(self, results: Results) -> Verdict: ...


class Done(Target):
    """Only that the result is right."""

    def __str__(self) -> str:
        return "every result is right"

    def _compare(self, results: Results) -> Verdict:
        return Verdict(True, "right")


@dataclass(frozen=True)
class Limit(Target):
    """Under a figure. Round trips may also equal it."""

    metric: Metric
    limit: float

    def __str__(self) -> str:
        bound = "at most" if self.metric is Metric.ROUND_TRIPS else "under"
        return f"{self.metric.value}: {bound} {self.limit:,}"

    def _compare(self, results: Results) -> Verdict:
        value = results[POSTROOM].values[self.metric]
        met = value <= self.limit if self.metric is Metric.ROUND_TRIPS else value < self.limit
        return Verdict(met, self.metric.show(value))


@dataclass(frozen=True)
class Better(Target):
    """So many times better than the best peer, or than the line of the row named `than`."""

    metric: Metric
    factor: float
    than: str | None = None

    def __str__(self) -> str:
        other = f"“{self.than}”" if self.than else "the best peer"
        if self.factor < 1:
            return f"{self.metric.value}: within {1 / self.factor:.3g}x of {other}"
        if self.factor == 1:
            return f"{self.metric.value}: no worse than {other}"
        return f"{self.metric.value}: {self.factor:g}x better than {other}"

    def _compare(self, results: Results) -> Verdict:
        other = self.than or best_peer(results, self.metric)
        if other is None or results[other].failure:
            return Verdict(None, "nothing to compare with")
        ours, theirs = (results[name].values[self.metric] for name in (POSTROOM, other))
        against = f"{self.metric.show(ours)} against {self.metric.show(theirs)}"
        return Verdict(theirs >= self.factor * ours, f"{against} ({theirs / ours:.2f}x)")


@dataclass(frozen=True)
class Pace:
    """A row's time beside the best peer's and the floor's. One of those may be missing."""

    ours: float
    peer: float | None
    floor: float | None

    @classmethod
    def of(cls, results: Results, metric: Metric) -> "Pace | None":
        """None if there is nothing to compare."""

        def value(name: str | None) -> float | None:
            line = results.get(name or "")
            return line.values.get(metric) if line and not line.failure else None

        ours, peer, floor = value(POSTROOM), value(best_peer(results, metric)), value(FLOOR)
        return cls(ours, peer, floor) if ours and (peer or floor) else None

    @property
    def verdict(self) -> Verdict:
        """Every row must be twice as fast as the best peer, or within 20% of its floor."""
        ahead, above = (self.peer or 0) / self.ours, self.ours / (self.floor or self.ours) - 1
        words = [f"{ahead:.2f}x the peer"] * bool(self.peer)
        words += [f"floor {above:+.0%}"] * bool(self.floor)
        return Verdict(ahead >= 2 or (bool(self.floor) and above <= 0.2), ", ".join(words))


def best_peer(results: Results, metric: Metric) -> str | None:
    """Of the other programs that did the job, the one with the least of a metric."""
    peers = {
        name: figures.values[metric]
        for name, figures in results.items()
        if not name.startswith((POSTROOM, FLOOR)) and not figures.failure
        if metric in figures.values
    }
    return min(peers, key=peers.__getitem__, default=None)
