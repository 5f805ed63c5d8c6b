"""The main job: find a file in the mailbox, and send it on by reference."""

import random
from pathlib import Path

import pytest

from fixtures import contract
from fixtures.inbox import Letter
from fixtures.messages import compose
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.assistant import connect, digests, digests_of, received


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_large_file_arrives_whole(
    binary: Path, stack: Stack, mode: str, revision: str
) -> None:
    alice, sam = stack.user("alice"), stack.user("sam")
    files = {"drawings.dwg": random.Random(1).randbytes(10_000_000)}
    wanted = Delivery(compose("The drawings", "Here they are.\n", to=alice.address, files=files))
    alice.deliver("INBOX", [wanted, *(Letter(n).delivery(alice.address) for n in range(50))])

    async with connect(binary, alice, mode) as assistant:
        assert assistant.client.protocol_version == revision
        tools = await assistant.client.list_tools()
        assert "send_email" in {tool.name for tool in tools.tools}

        message = await assistant.open_message(**{"from": "dana"})
        assert "Here they are." in message
        result = await assistant.call(
            "send_email",
            to=[sam.address],
            subject="Drawings from Dana",
            body="As promised.",
            attachments=[{"fileRef": contract.file_ref(message, "drawings.dwg")}],
        )

    assert sam.address in result
    assert "drawings.dwg" in result
    assert digests(received(sam, "Drawings from Dana")) == digests_of(files)
    assert digests(received(alice, "Drawings from Dana", "sent")) == digests_of(files)


@pytest.mark.anyio
async def test_a_listing_shows_mail_that_has_just_arrived(binary: Path, stack: Stack) -> None:
    alice = stack.user("alice")
    async with connect(binary, alice) as assistant:
        for letter in map(Letter, range(3)):
            alice.deliver("INBOX", [letter.delivery(alice.address)])
            assert letter.reference in await assistant.call("search_emails")
