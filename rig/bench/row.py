"""A row of the benchmark, and what came of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.arena import Arena
from bench.figures import Results
from bench.targets import Target


@dataclass(frozen=True)
class Row:
    """Its results hold a line named `postroom`. Other lines of postroom's begin with that name."""

    name: str
    title: str
    measure: Callable[[Arena], Results]
    targets: Sequence[Target] = ()
    after: Sequence[str] = ()
    """Rows that must run before it."""
    needs_corpus: bool = False


Outcome = tuple[Row, Results]
