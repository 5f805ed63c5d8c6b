"""A new user's set-up and first morning's work, on each kind of server."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from fixtures import contract
from fixtures.documents import invoice
from fixtures.inbox import Letter
from fixtures.messages import compose
from fixtures.threads import add_thread
from mailstack.stack import Stack
from mailstack.user import Delivery, User
from tests.assistant import digests, digests_of, launch, received

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["dovecot", "bare-dovecot", "cyrus-postfix"])
def stack(request: pytest.FixtureRequest, stacks: Callable[[str], Stack]) -> Stack:
    return stacks(request.param)


def set_up(binary: Path, user: User) -> StdioServerParameters:
    """Go from an empty home folder to the entry that a host would start."""
    mailbox = user.environment()
    environment = {
        "HOME": str(user.home),
        "POSTROOM_CA_FILE": mailbox["POSTROOM_CA_FILE"],
        # No bus is there, which keeps the test out of the developer's own keyring.
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={user.home}/no-bus",
    }

    def run(*arguments: str, **more: str) -> None:
        subprocess.run([binary, *arguments], env=environment | more, input=b"", check=True)

    servers = ["--imap", mailbox["POSTROOM_IMAP"], "--smtp", mailbox["POSTROOM_SMTP"]]
    run("account", "add", user.address, *servers, "--yes", POSTROOM_PASSWORD=user.password)
    run("doctor")
    run("install", "cursor")

    configuration = (user.home / ".cursor/mcp.json").read_text()
    assert user.password not in configuration
    entry = json.loads(configuration)["mcpServers"]["postroom"]
    environment |= entry.get("env", {})
    return StdioServerParameters(command=entry["command"], args=entry["args"], env=environment)


async def test_triage(binary: Path, stack: Stack) -> None:
    alice = stack.user("alice")
    letters = [Letter(number).delivery(alice.address) for number in range(320)]
    flags = [["\\Seen"]] * 20 + [[]] * 300
    alice.deliver("INBOX", [replace(each, flags=f) for each, f in zip(letters, flags, strict=True)])

    async with launch(set_up(binary, alice)) as assistant:
        unread = contract.message_ids(await assistant.call("search_emails", unread=True, limit=100))
        assert len(unread) == 300
        await assistant.call("mark_emails", ids=unread, read=True)
        await assistant.call("mark_emails", ids=unread[:10], flagged=True)
        await assistant.call("manage_folder", action="create", name="Später")
        await assistant.call("move_emails", ids=unread[10:50], folder="Später")
        await assistant.call("move_emails", ids=unread[50:200], folder="archive")
        await assistant.call("delete_emails", ids=unread[200:])
        assert len(contract.message_ids(await assistant.call("search_emails"))) == 30

    # Listings run newest first.
    expected = {
        "INBOX": letters[:20] + letters[310:],
        "Später": letters[270:310],
        "archive": letters[120:270],
        "trash": letters[20:120],
    }
    for folder, wanted in expected.items():
        kept = [each for each in alice.messages(folder) if "\\Deleted" not in each.flags]
        assert sorted(each.raw for each in kept) == sorted(each.raw for each in wanted), folder
        assert alice.uids(folder, "UNSEEN") == []
    assert len(alice.uids("INBOX", "FLAGGED")) == 10


async def test_sixty_invoices_are_collected_in_a_few_calls(binary: Path, stack: Stack) -> None:
    alice, sam = stack.user("alice"), stack.user("sam")
    files = {f"INV-{number}.pdf": invoice(number) for number in range(4100, 4160)}
    for number, (name, data) in enumerate(files.items()):
        raw = compose(f"Your bill, {name}", "Thank you.\n", to=alice.address, files={name: data})
        alice.deliver("INBOX", [Delivery(raw), Letter(number).delivery(alice.address)])

    async with launch(set_up(binary, alice)) as assistant:
        listing = await assistant.call("search_emails", hasAttachment=True, limit=60)
        attachments = [{"fileRef": ref} for ref in contract.file_refs(listing)]
        await assistant.call(
            "send_email", to=[sam.address], subject="Bills", body="All 60.", attachments=attachments
        )
        assert assistant.calls < 10

    assert digests(received(sam, "Bills")) == digests_of(files)
    assert digests(received(alice, "Bills", "sent")) == digests_of(files)


async def test_a_thread_is_answered_with_a_file(binary: Path, stack: Stack) -> None:
    alice, sam = stack.user("alice"), stack.user("sam")
    files = {"INV-4711.pdf": invoice(4711)}
    alice.deliver("INBOX", [Delivery(compose("Bill", "Thanks.\n", to=alice.address, files=files))])
    phrases = add_thread(alice, "The lease", 5, sam.address)

    async with launch(set_up(binary, alice)) as assistant:
        newest = contract.message_ids(await assistant.call("search_emails", subject="lease"))[0]
        thread = await assistant.call("read_thread", id=newest)
        assert [thread.count(phrase) for phrase in phrases] == [1] * 5, thread
        assert sorted(phrases, key=thread.index) == phrases

        ref = contract.file_ref(await assistant.open_message(subject="Bill"), "INV-4711.pdf")
        await assistant.call(
            "reply_email", id=newest, body="Agreed.", attachments=[{"fileRef": ref}]
        )

    reply = received(sam, "Re: The lease")
    assert reply.header("In-Reply-To") == "<4.The.lease@mail.test>"
    assert (reply.text or "").startswith("Agreed.")
    assert digests(reply) == digests_of(files)
