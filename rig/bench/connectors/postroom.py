"""postroom, used only through its public contract."""

from pathlib import Path

from bench.connectors import Account, McpConnector, Sample
from bench.figures import POSTROOM, require
from bench.stdio import Server
from fixtures import contract


class Postroom(McpConnector):
    """`postroom mcp`, with the account's folder allowed."""

    name = POSTROOM

    def __init__(self, account: Account, binary: Path, fetch_allow: str) -> None:
        super().__init__(account)
        files = account.home / "files"
        files.mkdir(exist_ok=True)
        settings = account.user.environment(account.ports) | {
            "POSTROOM_HOME": str(account.home / "state"),
            "POSTROOM_ALLOW_DIRS": str(files),
            "POSTROOM_FETCH_ALLOW": fetch_allow,
            "POSTROOM_HOST_ASKS": "1",
        }
        self.server = Server([binary, "mcp"], account.home, settings)
        self.listings: dict[int, str] = {}

    def catch_up(self, folder: str) -> None:
        self.server.call("search_emails", folder=folder, limit=1)

    def look_up(self, sample: Sample) -> None:
        filters = {"hasAttachment": True} if sample.filename.endswith(".pdf") else {}
        listing = self.server.call("search_emails", subject=sample.reference, **filters)
        require(len(contract.message_ids(listing)) == 1, "the message was not found")
        self.listings[sample.uid] = listing

    def list_newest(self, folder: str = "INBOX") -> str:
        return self.server.call("search_emails", **{"folder": folder} if folder != "INBOX" else {})

    def search_sender(self, address: str) -> str:
        return self.server.call("search_emails", **{"from": address})

    def search_body(self, word: str) -> str:
        return self.server.call("search_emails", query=word)

    def read(self, sample: Sample) -> str:
        return self.server.call("read_email", ids=[self.id_of(sample)])

    def read_file(self, sample: Sample) -> str:
        refs = contract.file_refs(self.listings[sample.uid])
        return self.server.call("read_attachment", refs=refs)

    def forward(self, sample: Sample, note: str) -> str:
        to = [self.account.recipient]
        return self.server.call("forward_email", id=self.id_of(sample), to=to, body=note)

    def send(self, subject: str, file: Path) -> str:
        return self.send_sources(subject, [{"path": str(file)}])

    def send_sources(self, subject: str, sources: list[dict[str, str]]) -> str:
        """Send a message with any attachments."""
        to = [self.account.recipient]
        return self.server.call(
            "send_email", to=to, subject=subject, body="Hi", attachments=sources
        )

    def id_of(self, sample: Sample) -> str:
        """The id of a message that was looked up."""
        return contract.message_ids(self.listings[sample.uid])[0]

    def every_page(self, tool: str, **arguments: object) -> str:
        """A whole result, however many calls it takes."""
        return contract.every_page(self.server.call, tool, **arguments)
