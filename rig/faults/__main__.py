"""Runs the fault campaign, or replays some of its seeds."""

import argparse
import random
import sys
from contextlib import ExitStack
from pathlib import Path

from faults.campaign import Campaign
from faults.report import report
from fixtures.binary import build
from mailstack.stack import Stack


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, help="replay these, and show each call")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose line holds this")
    parser.add_argument("--list", action="store_true", help="print each case's line, and stop")
    parser.add_argument("--binary", type=Path, help="test this binary, not a new release build")
    options = parser.parse_args()
    binary = (options.binary or build("release")).resolve()

    with ExitStack() as cleanup:
        campaign = Campaign(binary, lambda setup: cleanup.enter_context(Stack(setup)))
        cases = [case for case in campaign.cases() if options.only in str(case)]
        cases = [case for case in cases if case.seed in options.seeds or not options.seeds]
        if not cases:
            parser.error("there is no such case")
        if options.list:
            print(*cases, sep="\n")
            return 0
        # Spreads the stalls, so that there is always work to do while they last.
        random.Random(0).shuffle(cases)
        runs = []
        for run in campaign.run(cases):
            runs.append(run)
            if options.seeds or run.failures():
                print(run, flush=True)
            if len(runs) % 100 == 0:
                print(f"{len(runs)} of {len(cases)}", file=sys.stderr)
    if not options.seeds:
        print(report(runs))
    return any(run.failures() for run in runs)


sys.exit(main())
