"""Documents are read for the model, and a file inside one can be sent on."""

import base64
import io
import random
from pathlib import Path

import pytest
from mcp.types import ImageContent
from PIL import Image

from fixtures import contract, documents
from fixtures.messages import compose
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.assistant import connect, digests, digests_of, received

INNER = {"survey.bin": random.Random(4).randbytes(200_000)}
FILES = {
    "invoice.pdf": documents.invoice(4711),
    "minutes.docx": documents.word("Board minutes", "The lease is renewed.", ["Rent", "1850"]),
    "budget.xlsx": documents.workbook(
        [["Flour", 12, 17, "=B1*C1"], ["Sugar", 9, 41, "=B2*C2"], ["Total", "", "", "=SUM(D1:D2)"]]
    ),
    "pitch.pptx": documents.deck("A second oven", "Mention the waiting list"),
    "scan.pdf": documents.scan("Signed and agreed"),
    "winmail.dat": documents.winmail("survey.bin", INNER["survey.bin"]),
}
PHRASES = {
    "invoice.pdf": ["Invoice INV-4711", "Logo and word mark", "7,830.00"],
    "minutes.docx": ["Board minutes", "The lease is renewed.", "1850"],
    "budget.xlsx": ["Flour", "204", "369", "573"],
    "pitch.pptx": ["A second oven", "Mention the waiting list"],
}


@pytest.mark.anyio
async def test_each_kind_is_read(binary: Path, stack: Stack) -> None:
    alice, sam = stack.user("alice"), stack.user("sam")
    alice.deliver("INBOX", [Delivery(compose("Papers", "Six.\n", to=alice.address, files=FILES))])

    async with connect(binary, alice) as assistant:
        message = await assistant.open_message(subject="Papers")
        refs = {name: [contract.file_ref(message, name)] for name in FILES}

        for name, phrases in PHRASES.items():
            text = await assistant.call("read_attachment", refs=refs[name])
            assert [phrase for phrase in phrases if phrase not in text] == [], text
            assert "warning:" not in text

        scan = await assistant.result("read_attachment", refs=refs["scan.pdf"])
        (picture,) = (block for block in scan.content if isinstance(block, ImageContent))
        page = Image.open(io.BytesIO(base64.b64decode(picture.data))).convert("L")
        ink = page.point(lambda grey: 255 * (grey < 128)).getbbox()
        assert ink, "the page is blank"
        assert ink[3] < page.height / 4, "the words are at the top"

        inside = await assistant.call("read_attachment", refs=refs["winmail.dat"])
        await assistant.call(
            "send_email",
            to=[sam.address],
            subject="The survey",
            body="Out of Dana's message.",
            attachments=[{"fileRef": contract.file_ref(inside, "survey.bin")}],
        )

    assert digests(received(sam, "The survey")) == digests_of(INNER)
