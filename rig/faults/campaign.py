"""Lists every case, and runs many at once."""

import random
import threading
import traceback
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from faults.desk import Desk
from faults.fault import CALL, Fault, Kind, Moment, Step
from faults.judge import Attempt, Claim, Story, claim_of
from faults.operations import OPERATIONS
from mailstack.stack import Stack

# The second has no extensions, so it stores and moves mail in other steps.
SETUPS = {
    "dovecot": list(OPERATIONS),
    "bare-dovecot": ["send", "edit a draft", "upload and send", "move"],
}
MOST_ATTEMPTS = 4
MOST_WORKING = 8
MOST_AT_ONCE = 128
TELLING_ANSWERS = ("FETCH", "MOVE", "COPY", "end of message", "final dot")


@dataclass(frozen=True)
class Case:
    """One run. Its seed decides its files and its fault's share."""

    operation: str
    setup: str
    fault: Fault | None = None
    seed: int = 0

    @property
    def kind(self) -> Kind | None:
        """That of its fault."""
        return self.fault.kind if self.fault else None

    def __str__(self) -> str:
        return f"seed {self.seed}: {self.operation} on {self.setup}, {self.fault or 'no fault'}"


@dataclass(frozen=True)
class Run:
    """How a case went. There is no story if the run itself broke, or postroom crashed or hung."""

    case: Case
    story: Story | None = None
    has_struck: bool = False
    steps: Sequence[Step] = ()
    error: str = ""

    def failures(self) -> list[str]:
        """Empty if all is well."""
        return sorted(self.story.breaches()) if self.story else [self.error]

    def __str__(self) -> str:
        lines = [f"{self.case}{'' if self.has_struck or self.error else ' (none struck)'}"]
        for attempt in self.story.attempts if self.story else []:
            held = ", ".join(f"{len(mail)} in {place}" for place, mail in attempt.scene.items())
            lines += [f"  {attempt.claim}: {attempt.text!r}", f"    then {held}"]
        return "\n".join([*lines, *(f"  FAILED: {failure}" for failure in self.failures())])


class Campaign:
    """Runs `binary` on the stacks that `stacks` gives for each of `SETUPS`."""

    def __init__(self, binary: Path, stacks: Callable[[str], Stack]) -> None:
        self._binary = binary
        self._stacks = {setup: stacks(setup) for setup in SETUPS}
        self._turns = threading.Semaphore(MOST_WORKING)

    def cases(self) -> list[Case]:
        """Every fault at every step that a rehearsal shows."""
        cases: list[Case] = []
        for rehearsal in self.run(Case(name, setup) for setup in SETUPS for name in SETUPS[setup]):
            if rehearsal.error:
                raise RuntimeError(str(rehearsal))
            # The set-ups differ only in IMAP.
            is_first = rehearsal.case.setup == "dovecot"
            steps = (step for step in rehearsal.steps if is_first or step.protocol != "SMTP")
            faults = Counter(f for step in sorted(steps, key=str) for f in _faults_at(step))
            for fault, times in faults.items():
                cases += [_seeded(replace(rehearsal.case, fault=fault), n) for n in range(times)]
        return cases

    def run(self, cases: Iterable[Case]) -> Iterator[Run]:
        """A few at a time, not counting those that have begun to wait out a stall."""
        under_way: deque[Future[Run]] = deque()
        with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
            for case in cases:
                self._turns.acquire()
                under_way.append(pool.submit(self._run_in_turn, case))
                while under_way and under_way[0].done():
                    yield under_way.popleft().result()
            yield from (run.result() for run in under_way)

    def _run_in_turn(self, case: Case) -> Run:
        with ExitStack() as turn:
            turn.callback(self._turns.release)
            try:
                return self._run(case, on_stall=turn.close)
            except Exception:
                return Run(case, error=traceback.format_exc())

    def _run(self, case: Case, on_stall: Callable[[], None]) -> Run:
        stack, kind = self._stacks[case.setup], case.kind
        with Desk(self._binary, stack, case.seed, kind, on_stall) as desk:
            job = OPERATIONS[case.operation](desk)
            desk.postroom()
            start = desk.witness.look()

            def attempt() -> Attempt:
                text = job.call()
                desk.settle()
                return Attempt(claim_of(text), text or "", desk.witness.look())

            desk.proxy.arm(case.fault)
            attempts = [attempt()]
            steps = list(desk.proxy.steps)
            # A host repeats a call whatever came of it, at first while the fault still lasts.
            while len(attempts) == 1 or _is_worth_repeating(attempts):
                desk.postroom()
                attempts.append(attempt())
                desk.mend()

            if any("still being filed" in each.text for each in attempts):
                desk.let_finish()
            if job.has_upload:
                desk.expire_uploads()
            desk.stop()
            story = Story(job.goal, start, attempts, desk.witness.look())
            return Run(case, story, desk.proxy.has_struck, steps)


def _seeded(case: Case, variant: int) -> Case:
    """The seed comes from what the case is, so it stays the same when other steps come or go."""
    assert case.fault
    seed = zlib.crc32(f"{case} {variant}".encode())
    share = random.Random(f"share {seed}").random()
    return replace(case, fault=replace(case.fault, share=share), seed=seed)


def _is_worth_repeating(attempts: Sequence[Attempt]) -> bool:
    if len(attempts) == MOST_ATTEMPTS or any(each.claim == Claim.DONE for each in attempts):
        return False
    return attempts[-1].claim != Claim.UNKNOWN or "again: true" not in attempts[-1].text


def _faults_at(step: Step) -> Iterator[Fault]:
    if step == CALL:
        yield from [Fault(Kind.KILL, Moment.LATER, step), Fault(Kind.DISK, Moment.BEFORE, step)] * 4
        return
    for kind in Kind:
        # What a full disk spoils comes after an answer.
        if kind != Kind.DISK:
            yield Fault(kind, Moment.BEFORE, step)
        if step.has_answer:
            yield Fault(kind, Moment.AFTER, step)
    if step.has_answer:
        yield Fault(Kind.KILL, Moment.LATER, step)
    if step.name in TELLING_ANSWERS:
        for kind in (Kind.CUT, Kind.RESET, Kind.STALL):
            yield Fault(kind, Moment.ANSWERING, step)
