"""What a connector costs before it is used."""

import json
from collections.abc import Callable
from contextlib import closing

from bench.arena import Arena
from bench.connectors import Account, McpConnector
from bench.figures import Figures, Metric, Results, require
from bench.row import Row
from bench.targets import Better, Limit
from bench.timing import Job, repeat


def start(arena: Arena) -> Results:
    """The tokens are those of the tool list, as compact JSON."""
    results = {}
    for name, program in arena.programs.items():
        account = arena.account()
        program(account).close()  # The first start installs it and makes its state.
        results[name] = Figures()
        repeat(results[name], (_job(program, account) for _ in range(arena.most_repeats)))
    return results


def _job(program: Callable[[Account], McpConnector], account: Account) -> Job:
    started = []

    def run() -> str:
        started.append(program(account))
        return json.dumps(started[0].server.tools, separators=(",", ":"), ensure_ascii=False)

    def check(tools: str) -> None:
        with closing(started[0]):
            require("send_email" in tools, "send_email is not listed")

    return Job(run, check)


ROWS = [
    Row(
        "start",
        "start to `tools/list`",
        start,
        [Better(Metric.DIRECT, 25), Limit(Metric.TOKENS, 5_000)],
    )
]
