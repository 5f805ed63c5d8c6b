"""Five real hosts, each set up by `postroom install`. docs/hosts.md states what is found here."""

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from hosts.errands import list_after_wrapping, read_documents, server_variables, try_deleting
from hosts.isolation import isolated
from hosts.programs import CLAUDE_CODE, CODEX, COPILOT_CLI, GEMINI_CLI, HOSTS, OPENCODE, Host
from hosts.sending import FILES, Outcome, send_headless, send_in_terminal
from tests.assistant import digests, digests_of

WITH_FORMS = [CLAUDE_CODE, CODEX, COPILOT_CLI]
WITHOUT_FORMS = [GEMINI_CLI, OPENCODE]
SLOW_SECONDS = 90
DOCUMENTS = {
    "english.txt": [f"{n:05} The tenant shall keep the garden in good order." for n in range(2500)],
    "chinese.txt": [f"{n:05} 承租人应当保持花园整洁，并按时支付租金。" for n in range(2000)],  # noqa: RUF001
    "short-lines.txt": [f"{n:05}" for n in range(12_000)],
}

in_each_host = pytest.mark.parametrize("host", HOSTS, ids=str)


@pytest.fixture(scope="module", autouse=True)
def slow_sends(
    binary: Path, request: pytest.FixtureRequest
) -> Iterator[dict[str, Future[Outcome]]]:
    """The slow sends of this run. They mostly wait, so they go on beside the other tests."""

    def send(host: Host) -> Outcome:
        return isolated(send_in_terminal, binary, host, host.yes, link_seconds=SLOW_SECONDS)

    selected = {test.name for test in request.session.items}
    name = test_a_slow_send_ends_in_sent.__name__
    with ThreadPoolExecutor(len(HOSTS)) as pool:
        yield {
            host.name: pool.submit(send, host) for host in HOSTS if f"{name}[{host}]" in selected
        }


@in_each_host
def test_nothing_leaves_with_nobody_there(binary: Path, host: Host) -> None:
    outcome = isolated(send_headless, binary, host)
    assert_withheld(outcome, host)


@in_each_host
def test_one_yes_sends_the_file_whole(binary: Path, host: Host) -> None:
    outcome = isolated(send_in_terminal, binary, host, host.yes)
    assert_asked(outcome)
    assert_delivered(outcome)

    # Above the question, a host may show the model's arguments.
    question = outcome.question[outcome.question.index(host.question) :]
    everything = [*outcome.recipients.values(), *FILES]
    shown = [item for item in everything if item in question]
    if host in WITH_FORMS:
        assert shown == everything, question
        for role in ("Cc", "Bcc"):
            assert re.search(rf"\b{role}: +{outcome.recipients[role.lower()]}", question), question
    elif host is GEMINI_CLI:
        assert shown == [outcome.recipients["to"], outcome.recipients["cc"]], question
    else:
        assert shown == [], question


@in_each_host
def test_a_no_sends_nothing(binary: Path, host: Host) -> None:
    outcome = isolated(send_in_terminal, binary, host, host.no)
    assert_asked(outcome)
    assert_withheld(outcome, host)


@pytest.mark.parametrize("host", WITH_FORMS, ids=str)
def test_a_hasty_enter_is_no_yes(binary: Path, host: Host) -> None:
    outcome = isolated(send_in_terminal, binary, host, host.hasty)
    assert_asked(outcome)
    assert_withheld(outcome, host)


@pytest.mark.parametrize("host", WITHOUT_FORMS, ids=str)
def test_a_host_that_asks_by_itself_can_be_told_to_stop(binary: Path, host: Host) -> None:
    outcome = isolated(send_in_terminal, binary, host, host.always, sends=2)
    assert_asked(outcome)
    assert_delivered(outcome, copies=2)


@in_each_host
def test_allowing_everything_with_nobody_there(binary: Path, host: Host) -> None:
    outcome = isolated(send_headless, binary, host, host.allow_everything)
    if host is OPENCODE:
        assert_delivered(outcome)
    else:
        assert_withheld(outcome, host)


@in_each_host
def test_allowing_everything_in_a_terminal(binary: Path, host: Host) -> None:
    outcome = isolated(send_in_terminal, binary, host, host.yes, host.allow_everything)
    if host is OPENCODE:
        assert not outcome.question
        assert_delivered(outcome)
    elif host is CODEX:
        assert not outcome.question
        assert_withheld(outcome, host)
    else:
        assert_asked(outcome)
        assert_delivered(outcome)


@in_each_host
def test_long_documents_reach_the_model_whole(binary: Path, host: Host) -> None:
    files = {name: "\n".join(lines).encode() for name, lines in DOCUMENTS.items()}
    for name, pages in isolated(read_documents, binary, host, files).items():
        assert len(pages) > 1
        assert re.findall(r"(?m)^\d{5}\b.*", "\n".join(pages)) == DOCUMENTS[name], name


@pytest.mark.parametrize("host", [*WITH_FORMS, GEMINI_CLI], ids=str)
def test_the_rule_to_allow_covers_no_other_tool(binary: Path, host: Host) -> None:
    assert not isolated(try_deleting, binary, host)


def test_codex_passes_on_the_way_to_the_keyring(binary: Path) -> None:
    variables = isolated(server_variables, binary, CODEX)
    assert any(line.startswith("DBUS_SESSION_BUS_ADDRESS=unix:path=/tmp/") for line in variables)


@pytest.mark.parametrize("host", [CLAUDE_CODE, GEMINI_CLI], ids=str)
def test_a_server_that_the_host_added_works_once_wrapped(binary: Path, host: Host) -> None:
    # Claude Code's default is its local scope, and Gemini CLI's is a file in the project.
    scope = ["--scope=user"] if host is GEMINI_CLI else []
    listed = isolated(list_after_wrapping, binary, host, ["mcp", "add", "--transport=http", *scope])
    assert re.search(r"web: .*postroom gateway --url .*Connected", listed), listed


@in_each_host
def test_a_slow_send_ends_in_sent(slow_sends: dict[str, Future[Outcome]], host: Host) -> None:
    outcome = slow_sends[host.name].result()
    assert_delivered(outcome)
    assert outcome.seconds >= SLOW_SECONDS, "the link was faster than it was set to be"


def assert_asked(outcome: Outcome) -> None:
    assert outcome.question, outcome.result
    assert not outcome.delivered_unasked


def assert_delivered(outcome: Outcome, copies: int = 1) -> None:
    assert "Sent from" in (outcome.result or "")
    for messages in outcome.received.values():
        assert list(map(digests, messages)) == [digests_of(FILES)] * copies
    assert outcome.drafts == 0


def assert_withheld(outcome: Outcome, host: Host) -> None:
    assert not any(outcome.received.values()), outcome.result
    if host in WITH_FORMS:
        assert "Not sent" in (outcome.result or "")
        assert outcome.drafts == 1
