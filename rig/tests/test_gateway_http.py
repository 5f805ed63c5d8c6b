"""`gateway --listen`, in front of the reference filesystem server."""

import os
from concurrent.futures import ThreadPoolExecutor

from fixtures import contract
from fixtures.binary import PROJECT
from fixtures.hosted import HELLO, Remote, Service


def test_callers_share_one_upstream_and_upload_to_it(service: Service) -> None:
    folder = service.home / "files"
    folder.mkdir()
    service.settings["PATH"] = os.environ["PATH"]
    upstream = PROJECT / "rig/node_modules/.bin/mcp-server-filesystem"
    replica = service.start("--", str(upstream), str(folder), command="gateway")
    for token in ("unknown", service.token(POSTROOM_ACCESS="read")):
        assert Remote(service.http, replica.url, token).post().status_code == 401
    remote = Remote(service.http, replica.url, service.token())

    def write(number: int) -> str:
        assert remote.post("initialize", **HELLO).json()["id"] == 1
        path = str(folder / f"{number}.txt")
        link = remote.call("write_file_upload", path=path)
        page, ticket = contract.upload_page(link).split("#")
        assert page.startswith(replica.url)
        headers = {"X-Upload-Ticket": ticket}
        service.http.put(f"{page}/a.txt", headers=headers, content=f"File {number}")
        remote.call("write_file", path=path, content=contract.upload_id(link))
        return remote.call("read_text_file", path=path)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write, range(8))) == [f"File {number}" for number in range(8)]
    replica.process.terminate()
    assert replica.process.wait(30) == 0
