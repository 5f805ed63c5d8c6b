"""The figures of a campaign, as the Markdown of docs/reliability.md."""

from collections import Counter
from collections.abc import Iterable, Sequence

from faults.campaign import Run
from faults.fault import Kind
from faults.judge import Breach, Claim, Cost
from faults.operations import OPERATIONS


def report(runs: Sequence[Run]) -> str:
    """Outcomes count only the runs in which the fault struck."""
    stories = [run.story for run in runs if run.story]
    breaches = Counter(breach for story in stories for breach in story.breaches())
    costs = Counter(cost for story in stories for cost in story.costs())
    promises = [[breach, breaches[breach]] for breach in Breach]
    promises.append(["postroom crashed or hung, or the run itself broke", len(runs) - len(stories)])

    by_kind = {kind: [run for run in runs if run.case.kind == kind] for kind in Kind}
    totals = [
        [name, len(some), sum(run.has_struck for run in some), *_claims(some)]
        for name, some in [*by_kind.items(), ("all", runs)]
    ]
    cells = [
        [name, *(_cell(r for r in some if r.case.operation == name) for some in by_kind.values())]
        for name in OPERATIONS
    ]
    return "\n\n".join(
        [
            _table(["Broken promise", "Runs"], promises),
            _table(["Fault", "Runs", "Struck", *(claim.capitalize() for claim in Claim)], totals),
            _table(["Operation", *(kind.capitalize() for kind in Kind)], cells),
            _table(["Cost", "Runs"], [[cost, costs[cost]] for cost in Cost]),
        ]
    )


def _claims(runs: Iterable[Run]) -> list[int]:
    first = Counter(run.story.attempts[0].claim for run in runs if run.story and run.has_struck)
    return [first[claim] for claim in Claim]


def _cell(runs: Iterable[Run]) -> str:
    return "/".join(map(str, _claims(runs)))


def _table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
