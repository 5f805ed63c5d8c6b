"""A file reaches a message from wherever it is."""

import asyncio
import base64
import os
import random
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from fixtures import contract
from fixtures.documents import invoice, picture
from fixtures.messages import compose
from fixtures.web import Web
from mailstack.stack import Stack
from mailstack.user import Delivery
from tests.assistant import connect, digests, digests_of, received
from tests.chromium import QUIET_CHROMIUM

FILES = {
    "invoice.pdf": invoice(4711),
    "by curl.bin": random.Random(1).randbytes(2_000_000),
    "Fotó 1.png": picture(2, 300),
    "recording.bin": random.Random(3).randbytes(3_000_000),
    "brochure.pdf": invoice(4712),
    "local.bin": random.Random(5).randbytes(500_000),
    "prices.csv": "item,price\nCafé crème,3.20\n".encode(),
    "icon.png": picture(6, 24),
}


@pytest.mark.anyio
async def test_one_message_takes_all_six_sources(
    binary: Path, stack: Stack, tmp_path: Path
) -> None:
    alice, sam, web = stack.user("alice"), stack.user("sam"), Web(stack)
    mailed = {"invoice.pdf": FILES["invoice.pdf"]}
    alice.deliver("INBOX", [Delivery(compose("Bill", "Thanks.\n", to=alice.address, files=mailed))])
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    settings = {"POSTROOM_ALLOW_DIRS": str(tmp_path), "POSTROOM_FETCH_ALLOW": web.authority}

    async with connect(binary, alice, settings=settings) as assistant:
        message = await assistant.open_message(subject="Bill")
        for_shell = await assistant.call("create_upload_link")
        await upload_by_curl(for_shell, tmp_path / "by curl.bin")
        for_person = await assistant.call("create_upload_link")
        await upload_by_browser(for_person, [tmp_path / "Fotó 1.png", tmp_path / "recording.bin"])
        status = await assistant.call("check_upload", uploadId=contract.upload_id(for_person))
        assert "recording.bin" in status

        attachments = [
            {"fileRef": contract.file_ref(message, "invoice.pdf")},
            {"uploadId": contract.upload_id(for_shell)},
            {"uploadId": contract.upload_id(for_person)},
            {"url": web.publish("brochure.pdf", FILES["brochure.pdf"])},
            {"path": str(tmp_path / "local.bin")},
            {"text": FILES["prices.csv"].decode(), "filename": "prices.csv"},
            {"content": base64.b64encode(FILES["icon.png"]).decode(), "filename": "icon.png"},
        ]
        await assistant.call(
            "send_email", to=[sam.address], subject="All of it", body="Hi", attachments=attachments
        )

    assert digests(received(sam, "All of it")) == digests_of(FILES)
    assert alice.uids("drafts") == [], "the uploads no longer wait"


async def upload_by_curl(link: str, file: Path) -> None:
    """Run the command as it was printed, with only the path filled in."""
    command = contract.curl_command(link).replace(" FILE ", f' "{file}" ')
    shell = await asyncio.create_subprocess_shell(command, env={"PATH": os.environ["PATH"]})
    assert await shell.wait() == 0, command


async def upload_by_browser(link: str, files: list[Path]) -> None:
    """Pick the files on the page, and finish."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_CHROMIUM
        )
        page = await browser.new_page()
        await page.goto(contract.upload_page(link))
        async with page.expect_file_chooser() as chooser:
            await page.get_by_text("Choose files").click()
        await (await chooser.value).set_files(files)
        await page.get_by_role("button", name="Done").click()
        await expect(page.locator("main")).to_have_attribute("data-state", "done", timeout=30_000)
        await browser.close()
