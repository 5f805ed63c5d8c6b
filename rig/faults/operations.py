"""The jobs that are done under faults. Each sets its scene, and gives the call to make."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from faults.desk import Desk
from faults.judge import MARK, Goal
from faults.witness import RECIPIENT
from fixtures import contract
from fixtures.messages import compose
from mailstack.dovecot import BareDovecot

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Job:
    """`call` gives a result's text, or nothing. `has_upload` asks for a sweep at the end."""

    call: Callable[[], str | None]
    goal: Goal
    has_upload: bool = False


def send(desk: Desk) -> Job:
    """Local files to two people, from a process that has opened no connection yet."""
    files = _files(desk)
    for name, data in files.items():
        (desk.files / name).write_bytes(data)
    paths = [{"path": str(desk.files / name)} for name in files]
    call = _writing(desk, "send_email", cc=[desk.sender.address], attachments=paths)
    return Job(call, _goal(RECIPIENT, files))


def send_next(desk: Desk) -> Job:
    """Files from the mailbox, over connections that an earlier message has left open."""
    files, refs = _received(desk)
    desk.postroom().call("send_email", to=[desk.recipient.address], body="More soon.")
    return Job(_writing(desk, "send_email", attachments=refs), _goal(RECIPIENT, files))


def send_held(desk: Desk) -> Job:
    """A message that may not leave, and is kept as a draft."""
    desk.settings["POSTROOM_SEND_TO"] = "@elsewhere.test"
    files, refs = _received(desk)
    return Job(_writing(desk, "send_email", attachments=refs), _goal("drafts", files))


def reply(desk: Desk) -> Job:
    files, refs = _received(desk)
    call = _writing(desk, "reply_email", id=_ids(desk, "INBOX")[0], attachments=refs)
    return Job(call, _goal(RECIPIENT, files))


def forward(desk: Desk) -> Job:
    files = _put(desk, "INBOX", "The drawings.")
    return Job(_writing(desk, "forward_email", id=_ids(desk, "INBOX")[0]), _goal(RECIPIENT, files))


def save_draft(desk: Desk) -> Job:
    files, refs = _received(desk)
    return Job(_writing(desk, "save_draft", attachments=refs), _goal("drafts", files))


def edit_draft(desk: Desk) -> Job:
    files = _put(desk, "drafts", "A first try.")
    return Job(_writing(desk, "save_draft", id=_ids(desk, "drafts")[0]), _goal("drafts", files))


def send_draft(desk: Desk) -> Job:
    files = _put(desk, "drafts", MARK)
    (draft,) = _ids(desk, "drafts")
    call = partial(desk.attempt, "send_draft", id=draft, to=[desk.recipient.address])
    return Job(call, _goal(RECIPIENT, files))


def upload(desk: Desk) -> Job:
    """The whole route: a file is uploaded, and then sent by its id."""
    name, data = next(iter(_files(desk).items()))
    link, has_arrived = desk.postroom().call("create_upload_link"), False

    def call() -> str | None:
        nonlocal link, has_arrived
        if not has_arrived:
            link = link or desk.attempt("create_upload_link") or ""
            if "/u/upl_" not in link:
                refusal, link = link, ""
                return f"Not uploaded: {refusal}"
            answer = desk.upload(link, name, data)
            if not answer or answer[0] != 200:
                # A model asks for another link once the first is dead.
                link = link if answer and answer[0] != 404 else ""
                return answer and f"Not uploaded: {answer[1]}"
            has_arrived = True
        return _writing(desk, "send_email", attachments=[{"uploadId": contract.upload_id(link)}])()

    return Job(call, _goal(RECIPIENT, {name: data}), has_upload=True)


def move(desk: Desk) -> Job:
    return _moving(desk, "archive", "move_emails", folder="archive")


def delete(desk: Desk) -> Job:
    return _moving(desk, "trash", "delete_emails")


OPERATIONS: dict[str, Callable[[Desk], Job]] = {
    "send": send,
    "send, connected": send_next,
    "send, held": send_held,
    "reply": reply,
    "forward": forward,
    "save a draft": save_draft,
    "edit a draft": edit_draft,
    "send a draft": send_draft,
    "upload and send": upload,
    "move": move,
    "delete": delete,
}


def _moving(desk: Desk, place: str, tool: str, **arguments: object) -> Job:
    """Two messages move, and a third beside them must stay."""
    files = {"notes.bin": desk.random.randbytes(500)}
    for text in ("This one stays.", MARK, MARK):
        _put(desk, "INBOX", text, files)
    call = partial(desk.attempt, tool, ids=_ids(desk, "INBOX")[:2], **arguments)
    by_copying = isinstance(desk.sender.servers, BareDovecot)
    goal = replace(_goal(place, files), count=2, moves_from="INBOX", moves_by_copying=by_copying)
    return Job(call, goal)


def _writing(desk: Desk, tool: str, **arguments: object) -> Callable[[], str | None]:
    return partial(desk.attempt, tool, to=[desk.recipient.address], body=MARK, **arguments)


def _goal(place: str, files: Files) -> Goal:
    digests = ((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    return Goal(place, tuple(sorted(digests)))


def _files(desk: Desk) -> Files:
    """From 3 to 300 KB, which lies on both sides of postroom's buffers, and a small one."""
    size = int(3_000 * 100 ** desk.random.random())
    return {"drawing.bin": desk.random.randbytes(size), "notes.bin": desk.random.randbytes(500)}


def _put(desk: Desk, folder: str, text: str, files: Files | None = None) -> Files:
    files = files or _files(desk)
    sender, to = desk.recipient.address, desk.sender.address
    if folder == "drafts":
        sender, to = to, sender
    desk.witness.put(folder, compose("Drawings", text, to=to, sender=sender, files=files))
    return files


def _received(desk: Desk) -> tuple[Files, list[dict[str, str]]]:
    files = _put(desk, "INBOX", "The drawings.")
    listing = desk.postroom().call("search_emails", hasAttachment=True)
    return files, [{"fileRef": contract.file_ref(listing, name)} for name in files]


def _ids(desk: Desk, folder: str) -> list[str]:
    """Newest first."""
    return contract.message_ids(desk.postroom().call("search_emails", folder=folder))
