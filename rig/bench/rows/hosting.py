"""`postroom serve`: many users at once, the cost of HTTP, and the loss of a replica."""

import http.client
import json
import os
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import repeat as same
from pathlib import Path
from typing import NamedTuple

import httpx2 as httpx

from bench.arena import Arena
from bench.figures import POSTROOM, Figures, Metric, NotDoneError, Results, require
from bench.row import Row
from bench.targets import Done, Limit
from bench.timing import Job, once, repeat
from fixtures import contract
from fixtures.hosted import App, Remote, Replica, Service
from fixtures.messages import compose
from fixtures.talk import peak_memory
from mailstack.parse import parse
from mailstack.user import Delivery, User

USERS = 200
WHOLE_CALL = f"{POSTROOM}, whole call"
AT_REST = f"{POSTROOM}, before anyone signs in"
FOR_EACH = f"{POSTROOM}, CPU time and memory for each user"


class Crowd:
    """Signed-in users, each with a file of their own, who write to themselves."""

    def __init__(self, service: Service, replica: Replica) -> None:
        app = App(service.http, replica.url)
        self.users = [service.stack.user() for _ in range(USERS)]
        self.remotes = [app.connect(user) for user in self.users]
        for user in self.users:
            letter = compose("Plans", user.address, to=user.address, files={"a.bin": file_of(user)})
            user.deliver("INBOX", [Delivery(letter)])

    def at_once(self, work: Callable[[User, Remote], None]) -> None:
        """Every user does it, all at the same time."""
        try:
            with ThreadPoolExecutor(USERS) as pool:
                list(pool.map(work, self.users, self.remotes))
        except (AssertionError, httpx.HTTPError) as error:
            raise NotDoneError(str(error)) from error


def file_of(user: User) -> bytes:
    return random.Random(user.address).randbytes(1_000_000)


def arrivals(user: User) -> list[list[bytes]]:
    """The files of each message that came after the first."""
    return [[file.data for file in parse(each.raw).files] for each in user.messages("INBOX")[1:]]


def find_and_read(user: User, call: Callable[..., str]) -> str:
    (message,) = contract.message_ids(call("search_emails"))
    require(user.address in call("read_email", ids=[message]), "another's message was read")
    return message


def processor_seconds(pid: int) -> float:
    """The CPU time of a live process so far, in itself and in the kernel."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def many_users(arena: Arena) -> Results:
    """The time is that of the whole crowd, with the mail server and the clients on one machine."""

    sizing: Results = {}

    def work(user: User, remote: Remote) -> None:
        remote.call("forward_email", id=find_and_read(user, remote.call), to=[user.address])

    def measure() -> dict[Metric, float]:
        with ExitStack() as cleanup:
            service = Service(arena.binary, arena.stack, cleanup)
            replica = service.start("--open-signup")
            pid = replica.process.pid
            at_rest, crowd = peak_memory(pid), Crowd(service, replica)
            used, start = processor_seconds(pid), time.perf_counter()
            crowd.at_once(work)
            taken = 1000 * (time.perf_counter() - start)
            used, peak = processor_seconds(pid) - used, peak_memory(pid)
            whole = all(arrivals(user) == [[file_of(user)]] for user in crowd.users)
            require(whole, "a file was lost, doubled or crossed")
            sizing[AT_REST] = Figures({Metric.MEMORY: at_rest})
            each = {Metric.DIRECT: 1000 * used / USERS, Metric.MEMORY: (peak - at_rest) / USERS}
            sizing[FOR_EACH] = Figures(each)
            return {Metric.DIRECT: taken, Metric.MEMORY: peak}

    return {POSTROOM: once(measure)} | sizing


class Send(NamedTuple):
    """What a client knows of its send."""

    upload: str
    result: str
    was_cut_off: bool


def check_send(user: User, survivor: Remote, send: Send) -> None:
    """It arrived once and whole, or its outcome is unknown and its upload is still there."""
    arrived = arrivals(user)
    require(arrived in ([], [[file_of(user)]]), "a send was doubled or damaged")
    if not arrived:
        # A send that was cut off after its claim stays unknown, and is rightly not repeated.
        is_unknown = send.was_cut_off and not send.result.startswith("Sent")
        require(is_unknown, f"a send was lost: {send.result}")
        kept = "is complete" in survivor.attempt("check_upload", uploadId=send.upload)[0]
        require(kept and user.uids("drafts"), "an accepted upload was lost")


def lost_replica(arena: Arena) -> Results:
    """One of two is killed once a tenth of the sends are done. Each client then asks the other."""
    sent: dict[str, Send] = {}

    def work(replicas: list[Replica], user: User, remote: Remote) -> None:
        first, survivor = (remote.at(each) for each in (random.choice(replicas), replicas[1]))

        cut_off = set()

        def call(tool: str, **arguments: object) -> str:
            try:
                return first.call(tool, **arguments)
            except httpx.TransportError as error:
                if not isinstance(error, httpx.ConnectError):
                    cut_off.add(tool)
                return survivor.attempt(tool, **arguments)[0]

        def upload(through: Remote) -> str:
            link = through.call("create_upload_link")
            upload, ticket = contract.upload_id(link), contract.upload_page(link).split("#")[1]
            address, headers = f"{through.url}/u/{upload}/a.bin", {"X-Upload-Ticket": ticket}
            through.http.put(address, headers=headers, content=file_of(user)).raise_for_status()
            return upload

        find_and_read(user, call)
        try:
            accepted = upload(first)
        except httpx.TransportError:
            accepted = upload(survivor)
        files = [{"uploadId": accepted}]
        result = call("send_email", to=[user.address], subject="Up", body=".", attachments=files)
        sent[user.address] = Send(accepted, result, "send_email" in cut_off)
        if len(sent) >= USERS // 10:
            replicas[0].process.kill()

    def measure() -> dict[Metric, float]:
        with ExitStack() as cleanup:
            service = Service(arena.binary, arena.stack, cleanup).on_postgres()
            first = service.start("--open-signup")
            replicas = [first, service.start("--open-signup", "--public-url", first.url)]
            crowd = Crowd(service, first)
            crowd.at_once(partial(work, replicas))
            for user, remote in zip(crowd.users, crowd.remotes, strict=True):
                check_send(user, remote.at(replicas[1]), sent[user.address])
            return {Metric.MEMORY: peak_memory(replicas[1].process.pid)}

    return {POSTROOM: once(measure)}


def added_by_http(arena: Arena) -> Results:
    """A warm listing over a kept connection, less the same on stdio."""
    stdio, over_http, on_stdio = arena.pair(POSTROOM).direct, Figures(), Figures()
    with ExitStack() as cleanup:
        service = Service(arena.binary, arena.stack, cleanup).operated_by(arena.owner)
        token, replica = service.token(), service.start()
        connection = cleanup.enter_context(closing(http.client.HTTPConnection(replica.address)))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"
        call = {"id": 1, "method": "tools/call", "params": {"name": "search_emails"}}
        request = json.dumps({"jsonrpc": "2.0", **call}).encode()

        def listing() -> str:
            connection.request("POST", "/mcp", request, headers)
            return str(json.load(connection.getresponse())["result"]["content"][0]["text"])

        def check(text: str) -> None:
            require(len(contract.message_ids(text)) == 20, "the listing is incomplete")

        listing()
        repeat(over_http, same(Job(listing, check), arena.most_repeats))
    repeat(on_stdio, same(Job(stdio.list_newest, check), arena.most_repeats))
    if failure := over_http.failure or on_stdio.failure:
        return {POSTROOM: Figures(failure=failure)}
    added = over_http.values[Metric.DIRECT] - on_stdio.values[Metric.DIRECT]
    return {POSTROOM: Figures({Metric.DIRECT: added}), WHOLE_CALL: over_http}


ROWS = [
    Row("http", "what HTTP adds to a warm listing", added_by_http, [Limit(Metric.DIRECT, 2)]),
    Row(
        "crowd",
        f"{USERS} users at once list, read and forward 1 MB",
        many_users,
        [Limit(Metric.MEMORY, 100)],
    ),
    Row("replica", "one of two replicas is killed under that load", lost_replica, [Done()]),
]
