"""What a row measures."""

from dataclasses import dataclass, field
from enum import Enum

POSTROOM = "postroom"
FLOOR = "floor"


class Metric(Enum):
    """Less is better in all of them. The value heads the column."""

    DIRECT = "ms direct"
    SLOW = "ms at 40 ms"
    ROUND_TRIPS = "round trips"
    DOWNLOADED = "kB down"
    TOKENS = "tokens"
    MEMORY = "MiB"

    def show(self, value: float) -> str:
        """The figure, with no more digits than it deserves."""
        counted = self in (Metric.ROUND_TRIPS, Metric.TOKENS)
        return f"{value:,.{0 if counted or value >= 100 else 1 if value >= 1 else 2}f}"


@dataclass
class Figures:
    """One contender on one row. With a failure, its figures are compared with nothing."""

    values: dict[Metric, float] = field(default_factory=dict)
    failure: str | None = None


Results = dict[str, Figures]


class NotDoneError(Exception):
    """An operation did not do its job."""


def require(done: object, failure: str) -> None:
    """Check an operation's result."""
    if not done:
        raise NotDoneError(failure)
