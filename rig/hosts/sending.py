"""A scripted model sends an invoice on, in a real host. Call these through `isolated`."""

import random
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from fixtures import contract
from fixtures.messages import compose
from hosts.desk import Desk
from hosts.dialects import Call
from hosts.model import Script, open_message
from hosts.programs import Host, Key
from hosts.slow_link import SlowLink
from hosts.terminal import Terminal
from mailstack.parse import Parsed, parse
from mailstack.stack import Stack
from mailstack.user import Delivery, User

FILES = {"invoice-0417.pdf": b"%PDF-1.7\n" + random.Random(1).randbytes(2_000_000)}


@dataclass
class Outcome:
    """What came of a send. `recipients` and `received` are by `to`, `cc` and `bcc`."""

    recipients: dict[str, str]
    received: dict[str, list[Parsed]] = field(default_factory=dict)
    result: str | None = None
    """What the model was told about the last send, unless the host ended its turn."""
    drafts: int = 0
    question: str = ""
    """The screen while the person was being asked."""
    delivered_unasked: bool = False
    """Whether mail had arrived by then."""
    seconds: float = 0
    """From the question to the result."""


def send_headless(binary: Path, host: Host, options: Sequence[str] = ()) -> Outcome:
    """Send the invoice on, with nobody there."""
    with Stack() as stack:
        office = _Office(stack, binary, host)
        printed = office.desk.run_headless(options)
        if not office.has_called_send():
            raise RuntimeError(f"the model did not get as far as the send:\n{printed}")
        return office.finish()


def send_in_terminal(
    binary: Path,
    host: Host,
    answer: Sequence[Key],
    options: Sequence[str] = (),
    *,
    sends: int = 1,
    link_seconds: float = 0,
) -> Outcome:
    """Send the invoice on, and answer one question. A second would wait until the time is up."""
    with Stack() as stack:
        office = _Office(stack, binary, host, sends, link_seconds)
        with closing(office.desk.open_terminal(options)) as terminal:
            office.converse(terminal, answer)
        return office.finish()


class _Office:
    """A person with an invoice in their mailbox, and three others who are to get it."""

    def __init__(
        self, stack: Stack, binary: Path, host: Host, sends: int = 1, link_seconds: float = 0
    ) -> None:
        self._host = host
        self._sender = stack.user("alice")
        self._recipients = {
            "to": stack.user("sam"),
            "cc": stack.user("kim"),
            "bcc": stack.user("lee"),
        }
        self._outcome = Outcome({role: user.address for role, user in self._recipients.items()})
        invoice = compose("Your invoice", "Due in May.\n", to=self._sender.address, files=FILES)
        self._sender.deliver("INBOX", [Delivery(invoice)])
        smtps = stack.ports.smtps
        if link_seconds:
            smtps = SlowLink(smtps, rate=len(invoice) / link_seconds).port
        self.desk = Desk(binary, host, self._sender, self._script(sends), smtps)

    def has_called_send(self) -> bool:
        call = self.desk.model.call
        return call is None or call.tool == "send_email"

    def converse(self, terminal: Terminal, answer: Sequence[Key]) -> None:
        def has_result() -> bool:
            return self._outcome.result is not None

        terminal.wait_until(self.has_called_send, "the model to send")
        terminal.wait_until(
            lambda: has_result() or terminal.shows(self._host.question), "a question"
        )
        if has_result():
            return
        self._outcome.question = terminal.settled_screen()
        self._outcome.delivered_unasked = any(map(_inbox, self._recipients.values()))
        asked = time.monotonic()
        for key in answer:
            terminal.press(key)
        if answer == self._host.no and (gave_up := self._host.gave_up):
            terminal.wait_until(lambda: terminal.shows(gave_up), "the turn to end")
        else:
            terminal.wait_until(has_result, "the result")
        self._outcome.seconds = time.monotonic() - asked

    def finish(self) -> Outcome:
        """The server has delivered a message by the time that it says so to postroom."""
        self._outcome.received = {role: _inbox(user) for role, user in self._recipients.items()}
        self._outcome.drafts = len(self._sender.uids("drafts"))
        return self._outcome

    def _script(self, sends: int) -> Script:
        message = yield from open_message("invoice")
        arguments = {
            **{role: [address] for role, address in self._outcome.recipients.items()},
            "body": "Please pay this by May.",
            "attachments": [{"fileRef": contract.file_ref(message, name)} for name in FILES],
        }
        # postroom would take the same subject again for a repeat.
        for number in range(1, sends + 1):
            result = yield Call("send_email", {**arguments, "subject": f"Invoice, copy {number}"})
        self._outcome.result = result


def _inbox(user: User) -> list[Parsed]:
    return [parse(message.raw) for message in user.messages("INBOX")] if user.uids("INBOX") else []
