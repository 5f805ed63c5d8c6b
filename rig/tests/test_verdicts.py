"""The benchmark gives credit only for jobs that were done."""

from bench.figures import FLOOR, POSTROOM, Figures, Metric, Results
from bench.targets import Better, Limit


def timed(**milliseconds: float) -> Results:
    return {name: Figures({Metric.DIRECT: value}) for name, value in milliseconds.items()}


def test_the_best_peer_is_the_fastest_that_did_the_job() -> None:
    results = timed(postroom=10, floor=1, slow=100, fast=30, careless=2)
    results["careless"].failure = "the file was dropped"
    assert Better(Metric.DIRECT, 3).judge(results).met
    assert Better(Metric.DIRECT, 4).judge(results).met is False


def test_without_a_peer_there_is_no_verdict() -> None:
    assert Better(Metric.DIRECT, 2).judge(timed(**{POSTROOM: 10, FLOOR: 50})).met is None


def test_a_job_not_done_misses_its_targets() -> None:
    results = timed(postroom=1)
    assert Limit(Metric.DIRECT, 5).judge(results).met
    results[POSTROOM].failure = "messages are missing"
    assert Limit(Metric.DIRECT, 5).judge(results).met is False
