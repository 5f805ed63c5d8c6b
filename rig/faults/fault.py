"""What goes wrong in a run, and where."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """What goes wrong."""

    CUT = "cut"
    RESET = "reset"
    STALL = "stall"
    OUTAGE = "outage"
    KILL = "kill"
    DISK = "full disk"


class Moment(StrEnum):
    """When in a step it does."""

    BEFORE = "before"
    """The server has seen nothing of the step."""
    AFTER = "after"
    """The server has acted, and postroom has heard nothing."""
    ANSWERING = "amid the answer to"
    LATER = "a little after"
    """postroom has its answer, and is somewhere in its own work."""


@dataclass(frozen=True)
class Step:
    """The `count`th time in a call that postroom sends `name`."""

    protocol: str
    name: str
    count: int
    has_answer: bool

    def __str__(self) -> str:
        return f"{self.protocol} {self.name} #{self.count}"


CALL = Step("MCP", "call", 1, has_answer=False)


@dataclass(frozen=True)
class Fault:
    """`share`, from 0 to 1, is how much of an answer passes, how long a kill waits, and so on."""

    kind: Kind
    moment: Moment
    step: Step
    share: float = 0

    def __str__(self) -> str:
        return f"{self.kind} {self.moment} {self.step}"
