"""A slice of the fault campaign, and proof that its judge can fail."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytest

from faults.campaign import Campaign, Case
from faults.fault import CALL, Fault, Kind, Moment
from faults.judge import Attempt, Breach, Claim, Story, claim_of
from faults.witness import RECIPIENT, Message, Scene
from mailstack.stack import Stack

PER_KIND = 8


@pytest.fixture(scope="module")
def campaign(binary: Path, stacks: Callable[[str], Stack]) -> Campaign:
    return Campaign(binary, stacks)


@pytest.fixture(scope="module")
def forwarded(campaign: Campaign) -> Story:
    (run,) = campaign.run([Case("forward", "dovecot")])
    assert run.story, run
    return run.story


def test_a_slice_of_the_campaign_breaks_no_promise(campaign: Campaign) -> None:
    cases = campaign.cases()
    random.Random(0).shuffle(cases)
    chosen: dict[Kind, list[Case]] = {kind: [] for kind in Kind}
    for case in cases:
        assert case.fault
        # postroom waits 10 seconds for a greeting, and longer for everything else.
        if case.fault.kind != Kind.STALL or case.fault.step.name == "connect":
            chosen[case.fault.kind].append(case)

    kinds = sorted(Kind, key=lambda kind: kind != Kind.STALL)
    runs = list(campaign.run(case for kind in kinds for case in chosen[kind][:PER_KIND]))
    assert not [str(run) for run in runs if run.failures()]
    # Some need not strike: a timed kill can come too late, and a slow rehearsal has extra steps.
    assert {run.case.kind for run in runs if run.has_struck} == set(Kind)
    assert sum(run.has_struck for run in runs) > len(runs) / 2


def test_a_disk_with_no_room_for_a_new_state_is_named_at_once(campaign: Campaign) -> None:
    shares = (0.5 + step / 40 for step in range(4, 9))
    faults = (Fault(Kind.DISK, Moment.BEFORE, CALL, share) for share in shares)
    for run in campaign.run(Case("send", "dovecot", fault) for fault in faults):
        assert run.story, run
        assert not run.failures(), run
        assert "disk" in run.story.attempts[0].text, run


def test_the_judge_passes_a_true_story(forwarded: Story) -> None:
    assert not forwarded.breaches()
    assert [attempt.text.split()[0] for attempt in forwarded.attempts] == ["Sent", "Already"]


def test_the_judge_sees_what_was_done_to_the_mail(forwarded: Story) -> None:
    (arrived,) = forwarded.end[RECIPIENT]
    (name, _), *others = arrived.files
    upload = Message("0", "", (), holds_upload=True)
    changes: list[tuple[Scene, Breach]] = [
        ({RECIPIENT: (replace(arrived, files=tuple(others)),)}, Breach.DAMAGED),
        ({RECIPIENT: (replace(arrived, files=((name, "0" * 64), *others)),)}, Breach.DAMAGED),
        ({RECIPIENT: (arrived, arrived)}, Breach.TWICE),
        ({"sent": forwarded.end["sent"] * 2}, Breach.TWICE),
        ({"INBOX": ()}, Breach.LOST),
        ({RECIPIENT: (arrived, replace(arrived, text="Another"))}, Breach.FORBIDDEN),
        ({"drafts": (upload,)}, Breach.LITTER),
        ({RECIPIENT: (), "sent": ()}, Breach.STUCK),
    ]
    for change, breach in changes:
        assert replace(forwarded, end={**forwarded.end, **change}).breaches() == {breach}


def test_the_judge_sees_a_result_that_is_untrue(forwarded: Story) -> None:
    before, after = forwarded.start, forwarded.end
    for text, scene in [
        ("Not sent: the server closed the connection.", after),
        ("Sent from a to b.", before),
        ("Already sent: a moment ago.", before),
        ("Sent from a to b.", {**after, "sent": ()}),
        ("Sent from a to b. No copy could be filed in Sent. Do not send it again.", after),
    ]:
        told = [Attempt(claim_of(text), text, scene), *forwarded.attempts]
        assert replace(forwarded, attempts=told).breaches() == {Breach.FALSE_RESULT}, text
    assert claim_of("Unknown: it may have been delivered.") == Claim.UNKNOWN
    assert claim_of("Still sending: an earlier call has it.") == Claim.UNKNOWN
    with pytest.raises(ValueError, match="does not say"):
        claim_of("Something happened.")
