"""What a recipient's mail program would find in a message, by Python's own parser."""

import email
import email.policy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import MIMEPart


@dataclass(frozen=True)
class File:
    """A part that is not a body."""

    name: str
    content_type: str
    content_id: str | None
    inline: bool
    data: bytes

    @property
    def sha256(self) -> str:
        """The digest in hexadecimal."""
        return hashlib.sha256(self.data).hexdigest()


@dataclass
class Parsed:
    """Decoded headers, the first body of each kind with `\\n` line ends, and the files."""

    headers: list[tuple[str, str]]
    text: str | None = None
    html: str | None = None
    files: list[File] = field(default_factory=list)

    def header(self, name: str) -> str | None:
        """The first header of this name."""
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)


def parse(raw: bytes) -> Parsed:
    """Parse a message. An attached message is one file, written out again by the parser."""
    policy = email.policy.SMTPUTF8.clone(refold_source="none")
    message = email.message_from_bytes(raw, policy=policy)
    parsed = Parsed([(name, str(value)) for name, value in message.items()])
    for part in _leaves(message):
        kind = part.get_content_type()
        is_body = not part.get_filename() and not part.is_attachment()
        if is_body and kind == "text/plain" and parsed.text is None:
            parsed.text = part.get_content().replace("\r\n", "\n")
        elif is_body and kind == "text/html" and parsed.html is None:
            parsed.html = part.get_content().replace("\r\n", "\n")
        else:
            parsed.files.append(_file(part))
    return parsed


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    if part.get_content_maintype() != "multipart":
        yield part
        return
    for child in part.iter_parts():
        yield from _leaves(child)


def _file(part: MIMEPart) -> File:
    data = part.get_content().as_bytes() if part.is_multipart() else part.get_payload(decode=True)
    assert isinstance(data, bytes)
    content_id = part.get("Content-ID")
    return File(
        name=part.get_filename(""),
        content_type=part.get_content_type(),
        content_id=content_id and str(content_id).strip("<> "),
        inline=part.get_content_disposition() == "inline",
        data=data,
    )
