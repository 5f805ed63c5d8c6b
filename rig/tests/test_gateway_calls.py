"""Documents, uploads and cancellations, on stdio and on `gateway --listen`."""

import base64
import io
import json
import random
import textwrap
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, expect

from fixtures import contract
from fixtures.documents import picture
from fixtures.hosted import wait_until
from fixtures.talk import FILESYSTEM, curl
from mailstack.redmine import HTTP
from tests.gateways import arrived, cancel, on_each_transport, scripted, start
from tests.scripted import STRING, tool

PNG = picture(1, 32)
UPDATE = tool("update_customer", ["customer_id"], customer_id=STRING, logo_base64=STRING)


def photo() -> bytes:
    saved = io.BytesIO()
    Image.open(io.BytesIO(picture(2, 200))).convert("RGB").save(saved, "JPEG")
    return saved.getvalue()


def notebook(image: str) -> str:
    output = {"output_type": "display_data", "data": {"image/png": image}, "metadata": {}}
    cell = {"cell_type": "code", "source": ["plot('Umsätze', old)\n"], "outputs": [output]}
    return json.dumps({"cells": [cell], "nbformat": 4, "ratio": 1.10}, indent=1) + "\n"


@on_each_transport
def test_an_edited_document_keeps_its_base64(binary: Path, tmp_path: Path, transport: str) -> None:
    small, large = (base64.b64encode(data).decode() for data in (PNG, picture(3, 400)))
    documents = {
        "new.ipynb": notebook(large + "\n"),
        "wrapped.ipynb": notebook("\n".join(textwrap.wrap(small, 76))),
        "php.json": json.dumps({"z": f"data:image/png;base64,{small}", "a": "old"}, indent="\t")
        .replace("/", "\\/")
        .replace("\n", "\r\n"),
        "notes.txt": f"The old logo:\r\n  {small}\r\nEnd",
    }
    with start(transport, binary, tmp_path, "--", FILESYSTEM, str(tmp_path)) as gateway:
        for name, document in documents.items():
            file = tmp_path / name
            file.write_bytes(document.encode())
            seen = gateway.call("read_text_file", path=str(file))
            assert len(seen) < 900
            gateway.call("write_file", path=str(file), content=seen.replace("old", "new", 1))
            expected = document.replace("old", "new", 1).encode()
            assert file.read_bytes() == expected

            cut = seen.replace("]]", "")
            assert "Copy it whole" in gateway.refusal("write_file", path=str(file), content=cut)
            assert file.read_bytes() == expected

        seen = gateway.call("read_text_file", path=str(tmp_path / "notes.txt"))
        edits = [{"oldText": seen.splitlines()[1], "newText": "(gone)"}]
        gateway.call("edit_file", path=str(tmp_path / "notes.txt"), edits=edits)
        assert small not in (tmp_path / "notes.txt").read_text()


@on_each_transport
def test_a_photo_gets_a_reference_beside_it(binary: Path, tmp_path: Path, transport: str) -> None:
    (tmp_path / "roof.jpg").write_bytes(photo())
    with start(transport, binary, tmp_path, "--", FILESYSTEM, str(tmp_path)) as gateway:
        image, note = gateway.result("read_media_file", path=str(tmp_path / "roof.jpg"))["content"]
        assert base64.b64decode(image["data"]) == photo()
        link = gateway.call("create_download_link", refs=contract.file_refs(note["text"]))
        with HTTP.open(contract.download_link(link)) as response:
            assert response.read() == photo()


@on_each_transport
def test_other_calls_overtake_a_result_of_many_files(
    binary: Path, tmp_path: Path, transport: str
) -> None:
    files = [base64.b64encode(random.Random(n).randbytes(800)).decode() for n in range(2000)]
    result = {"content": [{"type": "text", "text": json.dumps(files)}]}
    with start(transport, binary, tmp_path, *scripted(tmp_path, UPDATE)) as gateway:
        many = gateway.begin("tools/call", name="list", arguments={"result": result})
        wait_until(lambda: any(tmp_path.glob(".postroom/staged/*.staged")))
        assert gateway.call("other") == "done"
        assert all(each.get("id") != many for each in gateway.heard)
        seen = gateway.hear()["result"]["content"][0]["text"]
        assert len(contract.file_refs(seen)) == len(files)
        gateway.call("store", text=seen)
    assert arrived(tmp_path)[-1]["arguments"]["text"] == json.dumps(files)


@on_each_transport
def test_what_a_host_adds_is_ignored_or_passed_on(
    binary: Path, tmp_path: Path, transport: str
) -> None:
    added = {"wait_for_previous": True}
    blob = {"type": "resource", "resource": {"uri": "a://b.txt", "blob": "aGk="}}
    with start(transport, binary, tmp_path, *scripted(tmp_path, UPDATE, tool("plain"))) as gateway:
        upload = gateway.upload("update_customer_upload", "a.png", PNG, customer_id="7", **added)
        gateway.call("check_upload", uploadId=upload, **added)
        gateway.call("create_upload_link", tool="plain", **added)
        refs = contract.file_refs(gateway.call("plain", result={"content": [blob]}))
        gateway.call("read_attachment", refs=refs, **added)
        gateway.call("create_download_link", refs=refs, **added)
        assert "no `wait`" in gateway.refusal("check_upload", uploadId=upload, wait=1)
        gateway.call("update_customer", customer_id="7", logo_base64=upload, **added)
    assert arrived(tmp_path)[-1]["arguments"]["wait_for_previous"] is True


@on_each_transport
def test_an_upload_goes_once_onto_its_own_record(
    binary: Path, tmp_path: Path, transport: str
) -> None:
    with start(transport, binary, tmp_path, *scripted(tmp_path, UPDATE)) as gateway:
        schema = gateway.tools()["update_customer_upload"]["inputSchema"]
        assert (list(schema["properties"]), schema["required"]) == (["customer_id", "minutes"], [])
        upload = gateway.upload("update_customer_upload", "a.png", PNG, customer_id="7")
        refusal = gateway.refusal("update_customer", customer_id="8", logo_base64=upload)
        assert "customer_id 7, not for" in refusal

        call = {"customer_id": "7", "logo_base64": upload}
        failure = {"content": [{"type": "text", "text": "Locked"}], "isError": True}
        gateway.refusal("update_customer", **call, result=failure)
        for _ in range(3):
            gateway.begin("tools/call", name="update_customer", arguments=call)
        failed = [bool(gateway.hear()["result"].get("isError")) for _ in range(3)]
        assert (sorted(failed), len(arrived(tmp_path))) == ([False, True, True], 2)


@on_each_transport
def test_a_cancellation_goes_as_far_as_its_call(
    binary: Path, tmp_path: Path, transport: str
) -> None:
    with start(transport, binary, tmp_path, *scripted(tmp_path, UPDATE)) as gateway:
        link = gateway.call("update_customer_upload")
        upload, meta = contract.upload_id(link), {"progressToken": "p"}
        arguments = {"uploadId": upload, "waitSeconds": 50}
        waiting = gateway.begin("tools/call", name="check_upload", arguments=arguments, _meta=meta)
        report = {"progressToken": "p", "progress": 0, "message": "Waiting for the upload"}
        assert gateway.hear()["params"] == report
        cancel(gateway, waiting)
        (tmp_path / "a.png").write_bytes(PNG)
        curl(link, tmp_path / "a.png").check_returncode()

        arguments = {"customer_id": "7", "logo_base64": upload, "fault": "hang"}
        sent = gateway.begin("tools/call", name="update_customer", arguments=arguments)
        wait_until(lambda: arrived(tmp_path))
        cancel(gateway, sent)
        wait_until(lambda: arrived(tmp_path, "notifications/cancelled"))
        # The server may have stored the file, so a second call could store it twice.
        assert upload in gateway.refusal("update_customer", customer_id="7", logo_base64=upload)
    assert len(arrived(tmp_path, "notifications/cancelled")) == len(arrived(tmp_path)) == 1
    assert not [each for each in gateway.heard if each.get("id") in (waiting, sent)]


@on_each_transport
def test_half_a_surrogate_pair_gets_an_answer(binary: Path, tmp_path: Path, transport: str) -> None:
    with start(transport, binary, tmp_path, *scripted(tmp_path, UPDATE)) as gateway:
        assert gateway.refusal("check_upload", uploadId="\ud83d")
        assert gateway.refusal("read_attachment", refs=["\ud83d"])
        assert gateway.call("other", text="base64 \ud83d") == "done"
    assert arrived(tmp_path)[0]["arguments"] == {"text": "base64 \ud83d"}


@on_each_transport
def test_the_page_of_a_text_field_refuses_a_photo(
    binary: Path, tmp_path: Path, browser: Browser, transport: str
) -> None:
    (tmp_path / "roof.jpg").write_bytes(photo())
    (tmp_path / "list.csv").write_text("a,ü\n")
    target = str(tmp_path / "copy.csv")
    with (
        start(transport, binary, tmp_path, "--", FILESYSTEM, str(tmp_path)) as gateway,
        browser.new_context() as context,
    ):
        link, page = gateway.call("write_file_upload", path=target), context.new_page()
        page.goto(contract.upload_page(link))
        page.locator("input[type=file]").set_input_files(tmp_path / "roof.jpg")
        expect(page.get_by_role("listitem").filter(has_text="roof.jpg")).to_contain_text("text")
        assert "nothing has arrived" in gateway.call(
            "check_upload", uploadId=contract.upload_id(link)
        )

        curl(link, tmp_path / "list.csv").check_returncode()
        gateway.call("write_file", path=target, content=contract.upload_id(link))
    assert Path(target).read_text() == "a,ü\n"
