"""Measure postroom beside its peers. Exits with 1 if a target is missed."""

import argparse
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from bench import report, sweep
from bench.arena import Arena
from bench.row import Outcome
from bench.rows import ROWS
from fixtures.binary import build

SWEEP = "sweep"


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    names = [*(row.name for row in ROWS), SWEEP, *sweep.NAMES]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)} (default: all)")
    add("--corpus", type=Path, metavar="DIR", help="documents with an INDEX.tsv, for their rows")
    add("--alone", action="store_true", help="leave out the peers")
    add("--binary", type=Path, metavar="FILE", help="measure this one, not a new release build")
    add("--repeats", type=int, default=15, metavar="N", help="repeat a job at most this often")
    add("--write", action="store_true", help="put the results in docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if not options.corpus and any(row.needs_corpus and row.name in options.rows for row in ROWS):
        parser.error("the rows on documents need --corpus")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if options.write and (options.rows or options.alone or not options.corpus):
        parser.error("--write needs a whole run: every row, the peers and --corpus")
    return options


def main() -> int:
    """Run the rows that were asked for."""
    options = parse_arguments()
    wanted = set(
        options.rows or (row.name for row in ROWS if options.corpus or not row.needs_corpus)
    )
    wanted |= {name for row in ROWS if row.name in wanted for name in row.after}
    binary = (options.binary or build("release")).resolve()

    outcomes: list[Outcome] = []
    with ExitStack() as cleanup:
        arena = Arena(binary, not options.alone, options.repeats, options.corpus, cleanup)
        for row in (row for row in ROWS if row.name in wanted):
            start = time.monotonic()
            outcomes.append((row, row.measure(arena)))
            print(f"{row.name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        whole_sweep = not options.rows or SWEEP in wanted
        swept = sweep.run(arena, sweep.NAMES if whole_sweep else wanted)

    print(report.tables(outcomes, swept))
    if options.write:
        report.write_page(outcomes, swept)
    verdicts = [target.judge(results) for row, results in outcomes for target in row.targets]
    verdicts += [pace.verdict for _, _, pace in report.paces(outcomes)]
    has_failed = any(line.has_failed for line in swept.tools + swept.commands)
    return int(has_failed or any(verdict.met is False for verdict in verdicts))


sys.exit(main())
