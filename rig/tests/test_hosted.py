"""`postroom serve` with bearer tokens: the protocol, its limits, replicas and stopping."""

import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2 as httpx
import pytest

from fixtures import contract
from fixtures.binary import PROJECT
from fixtures.documents import picture
from fixtures.hosted import Remote, Service, wait_until
from fixtures.messages import compose
from fixtures.talk import free_port
from fixtures.web import Web
from mailstack.sandbox import HOST
from mailstack.user import Delivery, User
from tests.assistant import digests, digests_of, received

SCENARIOS = {
    "2026-07-28": "server-stateless tools-list caching http-header-validation "
    "dns-rebinding-protection server-sse-multiple-streams resources-list "
    "sep-2164-resource-not-found prompts-list",
    "2025-11-25": "server-initialize ping tools-list dns-rebinding-protection "
    "server-session-lifecycle resources-list prompts-list",
}


@pytest.fixture
def alice(service: Service) -> User:
    user = service.stack.user("alice")
    service.operated_by(user)
    return user


def start(service: Service, *options: str) -> Remote:
    return Remote(service.http, service.start(*options).url, service.token())


@pytest.mark.usefixtures("alice")
@pytest.mark.parametrize("revision", SCENARIOS)
def test_the_official_conformance_suite_passes(service: Service, revision: str) -> None:
    url = service.with_token_added(service.start(), service.token())
    programs = PROJECT / "rig/node_modules/.bin"
    baseline = Path(__file__).with_name("needs_fixture_tools.yml")
    for scenario in SCENARIOS[revision].split():
        command = [str(programs / "conformance"), "server", "--url", f"{url}/mcp"]
        command += ["--scenario", scenario, "--spec-version", revision]
        command += ["--expected-failures", str(baseline)]
        env = {"PATH": f"{programs}:/usr/local/bin:/usr/bin"}
        done = subprocess.run(command, cwd=service.home, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-1000:]


@pytest.mark.usefixtures("alice")
def test_a_token_has_its_own_access_until_it_is_revoked(service: Service) -> None:
    service.settings["POSTROOM_ALLOW_DIRS"] = str(service.home)
    sender = start(service)
    reader = Remote(service.http, sender.url, service.token(POSTROOM_ACCESS="read"))
    assert "send_email" not in reader.tools()
    assert "needs send access" in reader.refusal("send_email", to=["a@example.test"])
    assert "save_attachment" not in sender.tools()
    attachments = sender.tools()["send_email"]["inputSchema"]["properties"]["attachments"]
    assert "path" not in attachments["items"]["properties"]
    (service.home / "a.txt").write_text("the server's own")
    sender.refusal("save_draft", attachments=[{"path": str(service.home / "a.txt")}])

    listed = service.run("token", "list").stdout.splitlines()
    assert [line.split()[2] for line in listed] == ["send", "read"]
    assert "several tokens" in service.run("token", "revoke", "bearer token").stderr
    service.run("token", "create", "laptop")
    assert service.run("token", "revoke", "laptop").returncode == 0
    assert service.run("token", "revoke", listed[0].split()[0]).returncode == 0
    assert service.run("token", "revoke", "unknown").returncode == 1
    assert 'error="invalid_token"' in sender.post().headers["WWW-Authenticate"]
    assert (sender.post().status_code, reader.post().status_code) == (401, 200)

    missing = service.http.post(f"{sender.url}/mcp")
    metadata = f"{sender.url}/.well-known/oauth-protected-resource/mcp"
    assert missing.headers["WWW-Authenticate"] == f'Bearer resource_metadata="{metadata}"'
    assert service.http.get(metadata).json()["resource"] == f"{sender.url}/mcp"


def test_it_does_not_start_unsafely(service: Service) -> None:
    serve = ("serve", "--listen", f"{HOST}:0")
    assert "nobody could sign in" in service.run(*serve).stderr
    assert "SECRET_KEY" in service.run(*serve, "--open-signup", POSTROOM_SECRET_KEY="a").stderr
    assert "https" in service.run(*serve, "--public-url", "http://mail.example.test").stderr


@pytest.mark.usefixtures("alice")
def test_foreign_oversized_and_stalled_requests_are_cut_off(service: Service) -> None:
    replica, token = service.start(), service.token()
    for header in ({"Host": "other.example.test"}, {"Origin": "https://other.example.test"}):
        for path in ("/mcp", "/u/upl_1", "/account"):
            assert service.http.get(replica.url + path, headers=header).status_code == 403

    head = f"POST /mcp HTTP/1.1\r\nHost: {replica.address}\r\nAuthorization: Bearer {token}\r\n"

    def answer(request: str) -> bytes:
        with socket.create_connection((HOST, int(replica.address.split(":")[1])), 30) as peer:
            peer.sendall(request.encode())
            return peer.recv(12)

    requests = [f"{head}Content-Length: 99999999\r\n\r\n", f"{head}Content-Length: 9\r\n\r\n", head]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(answer, requests)) == [b"HTTP/1.1 413", b"HTTP/1.1 408", b""]


def test_any_replica_answers_and_each_thing_happens_once(service: Service, alice: User) -> None:
    sam, data = service.stack.user("sam"), random.Random(1).randbytes(300_000)
    url, replicas = service.on_postgres().behind_proxy(3)
    remote = Remote(service.http, url, service.token())
    link = remote.at(replicas[0]).call("create_upload_link")
    upload, ticket = contract.upload_id(link), contract.upload_page(link).split("#")[1]

    def put(base: str) -> int:
        address, headers = f"{base}/u/{upload}/a.bin", {"X-Upload-Ticket": ticket}
        return service.http.put(address, headers=headers, content=data[:9000]).status_code

    def send(through: Remote) -> bool:
        files = [{"uploadId": upload}]
        return through.attempt(
            "send_email", to=[sam.address], subject="Once", body="Here.", attachments=files
        )[1]

    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(put, [each.url for each in replicas[1:] * 3]))
        # An identical repeat gets the same answer, and stores nothing more.
        assert (statuses, len(alice.uids("drafts"))) == ([200] * 6, 1)
        assert sum(pool.map(send, [remote.at(each) for each in replicas * 2])) == 5
    assert digests(received(sam, "Once")) == digests_of({"a.bin": data[:9000]})
    assert (len(sam.uids("INBOX")), len(alice.uids("sent"))) == (1, 1)

    service.stack.postgres().take_down(service.settings["POSTROOM_DATABASE_URL"])
    arguments = {"to": [sam.address], "subject": "Unrecorded", "body": "No."}
    failed = remote.post("tools/call", name="send_email", arguments=arguments)
    assert (failed.status_code, "nothing was done" in failed.text) == (503, True)
    for path in ("/healthz", "/authorize?client_id=a", "/account", "/d/secret/a.bin"):
        assert service.http.get(url + path).status_code == 503, path
    assert len(sam.uids("INBOX")) == 1


@pytest.mark.usefixtures("alice")
def test_stopping_finishes_a_send_in_flight(service: Service) -> None:
    sam, web, metrics = service.stack.user("sam"), Web(service.stack), f"{HOST}:{free_port()}"
    service.settings["POSTROOM_FETCH_ALLOW"] = web.authority
    replica = service.start("--metrics", metrics)
    remote = Remote(service.http, replica.url, service.token())
    assert service.http.get(f"{replica.url}/healthz").text == "ok\n"
    assert service.http.get(f"{replica.url}/metrics").status_code == 404

    def measured() -> str:
        return service.http.get(f"http://{metrics}/metrics").text

    assert 'postroom_request_seconds_count{route="/healthz",status="200"} 1' in measured()
    files = [{"url": web.publish("slow.txt", b"worth the wait", delay=2)}]
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(
            remote.call, "send_email", to=[sam.address], subject="Last", body=".", attachments=files
        )
        wait_until(lambda: "postroom_changes_in_flight 1" in measured())
        replica.process.terminate()
        assert sending.result().startswith("Sent")
    assert replica.process.wait(30) == 0
    assert digests(received(sam, "Last")) == digests_of({"slow.txt": b"worth the wait"})


@pytest.mark.usefixtures("alice")
def test_hanging_up_frees_none_of_a_users_places(service: Service) -> None:
    metrics = f"{HOST}:{free_port()}"
    remote = start(service, "--metrics", metrics)
    link = remote.call("create_upload_link")
    arguments = {"uploadId": contract.upload_id(link), "waitSeconds": 50}
    call = {"id": 1, "method": "tools/call"}
    waiting = remote.request({**call, "params": {"name": "check_upload", "arguments": arguments}})
    waiting.extensions["timeout"] = httpx.Timeout(60, read=0.5).as_dict()

    def running_after_one_more() -> int:
        with suppress(httpx.ReadTimeout):
            service.http.send(waiting)
        text = service.http.get(f"http://{metrics}/metrics").text
        return int(text.split("\npostroom_changes_in_flight ")[1].split()[0])

    wait_until(lambda: running_after_one_more() >= 6)
    assert [running_after_one_more() for _ in range(3)] == [6] * 3
    # The upload that those calls wait for does not queue behind them.
    page, ticket = contract.upload_page(link).split("#")
    put = service.http.put(
        f"{page}/a", headers={"X-Upload-Ticket": ticket}, content="a", timeout=30
    )
    assert put.status_code == 200


def test_a_user_has_six_transfers_at_once(service: Service, alice: User) -> None:
    remote, data = start(service), bytes(12_000_000)
    alice.deliver("INBOX", [Delivery(compose("Big", ".", to=alice.address, files={"a.bin": data}))])
    ref = contract.file_ref(remote.call("search_emails", hasAttachment=True), "a.bin")
    download = contract.download_link(remote.call("create_download_link", refs=[ref]))
    page, ticket = contract.upload_page(remote.call("create_upload_link")).split("#")

    def upload(patience: float) -> int:
        headers = {"X-Upload-Ticket": ticket}
        return service.http.put(page, headers=headers, content="a", timeout=patience).status_code

    with ExitStack() as unread:
        for _ in range(6):
            assert unread.enter_context(service.http.stream("GET", download)).status_code == 200
        with pytest.raises(httpx.ReadTimeout):
            upload(2)
        assert "INBOX" in remote.call("list_folders")
    assert upload(60) == 200


def test_a_picture_that_the_chat_made_ends_in_the_inbox(service: Service, alice: User) -> None:
    web, image = Web(service.stack), picture(1, 64)
    service.settings["POSTROOM_FETCH_ALLOW"] = web.authority
    files = [{"download_url": web.publish("raw", image), "file_id": "file_1"}]
    assert "oaiusercontent.com" in start(service).refusal("create_upload_link", files=files)

    remote = start(service, "--file-host", HOST)
    listing = remote.tools()["create_upload_link"]
    assert listing["_meta"]["openai/fileParams"] == ["files"]
    item = listing["inputSchema"]["properties"]["files"]["items"]
    assert list(item["properties"]) == ["download_url", "file_id", "mime_type", "file_name"]
    assert item["required"] == ["download_url", "file_id"]

    upload = [{"uploadId": contract.upload_id(remote.call("create_upload_link", files=files))}]
    remote.call("send_email", to=[alice.address], subject="Yours", body=".", attachments=upload)
    assert digests(received(alice, "Yours")) == digests_of({"file_1.png": image})
    assert alice.uids("drafts") == []
