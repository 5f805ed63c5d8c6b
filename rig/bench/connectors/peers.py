"""Three published email connectors, each with the settings that it needs and otherwise as it is."""

from pathlib import Path

from bench.connectors import Account, McpConnector, Sample
from bench.figures import NotDoneError
from bench.install import from_npm, from_pypi
from bench.stdio import Server
from mailstack.sandbox import HOST


class McpEmailServer(McpConnector):
    """mcp-email-server, in Python."""

    name = "mcp-email-server"

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        settings = _settings(
            "MCP_EMAIL_SERVER",
            account,
            EMAIL_ADDRESS=account.user.address,
            CREDENTIAL_STORAGE="plaintext",
            ALLOWED_RECIPIENTS=account.recipient,
            ENABLE_ATTACHMENT_CONTENT="true",
        )
        settings["SSL_CERT_FILE"] = str(account.user.ca_file)
        self.server = Server([from_pypi(self.name, "1.13.3"), "stdio"], account.home, settings)

    def list_newest(self, folder: str = "INBOX") -> str:
        return self._call("list_emails_metadata", page_size=20, mailbox=folder)

    def search_sender(self, address: str) -> str:
        return self._call("list_emails_metadata", page_size=20, from_address=address)

    def search_body(self, word: str) -> str:
        return self._call("list_emails_metadata", page_size=20, body=word)

    def read(self, sample: Sample) -> str:
        return self._call("get_emails_content", email_ids=[str(sample.uid)])

    def read_file(self, sample: Sample) -> str:
        uid = str(sample.uid)
        return self._call("get_attachment_content", email_id=uid, attachment_name=sample.filename)

    def forward(self, sample: Sample, note: str) -> str:
        to = [self.account.recipient]
        return self._call("forward_email", email_id=str(sample.uid), recipients=to, body=note)

    def send(self, subject: str, file: Path) -> str:
        to, files = [self.account.recipient], [str(file)]
        return self._call(
            "send_email", recipients=to, subject=subject, body="Hi", attachments=files
        )

    def _call(self, tool: str, **arguments: object) -> str:
        return self.server.call(tool, account_name="default", **arguments)


class EmailMcp(McpConnector):
    """@codefuturist/email-mcp, in TypeScript."""

    name = "email-mcp"

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        settings = _settings("MCP_EMAIL", account, ADDRESS=account.user.address, RATE_LIMIT="1000")
        settings["NODE_EXTRA_CA_CERTS"] = str(account.user.ca_file)
        main = from_npm("@codefuturist/email-mcp", "0.2.0") / "dist/main.js"
        self.server = Server(["node", main, "stdio"], account.home, settings)

    def catch_up(self, folder: str) -> None:
        self._call("list_emails", pageSize=1, mailbox=folder)

    def list_newest(self, folder: str = "INBOX") -> str:
        return self._call("list_emails", pageSize=20, mailbox=folder)

    def search_sender(self, address: str) -> str:
        return self._call("list_emails", pageSize=20, **{"from": address})

    def search_body(self, word: str) -> str:
        return self._call("search_emails", pageSize=20, query=word)

    def read(self, sample: Sample) -> str:
        return self._call("get_email", emailId=str(sample.uid), format="text")

    def read_file(self, sample: Sample) -> str:
        return self._call("download_attachment", id=str(sample.uid), filename=sample.filename)

    def forward(self, sample: Sample, note: str) -> str:
        to = [self.account.recipient]
        return self._call("forward_email", emailId=str(sample.uid), to=to, body=note)

    def send(self, subject: str, file: Path) -> str:
        raise NotDoneError("cannot attach files")

    def _call(self, tool: str, **arguments: object) -> str:
        return self.server.call(tool, account="default", **arguments)


class Owlpost(McpConnector):
    """owlpost, in Python."""

    name = "owlpost"

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        config = account.home / "owlpost.toml"
        config.write_text(
            f'[accounts.default]\nemail = "{account.user.address}"\n'
            f'password = "{account.user.password}"\nsmtp_security = "ssl"\n'
            f'imap_host = "{HOST}"\nimap_port = {account.ports.imaps}\n'
            f'smtp_host = "{HOST}"\nsmtp_port = {account.ports.smtps}\n'
        )
        settings = {"OWLPOST_CONFIG": str(config), "SSL_CERT_FILE": str(account.user.ca_file)}
        self.server = Server([from_pypi(self.name, "0.2.0")], account.home, settings)

    def list_newest(self, folder: str = "INBOX") -> str:
        return self._call("search_messages", limit=20, folder=folder)

    def search_sender(self, address: str) -> str:
        return self._call("search_messages", limit=20, from_=address)

    def search_body(self, word: str) -> str:
        return self._call("search_messages", limit=20, body=word)

    def read(self, sample: Sample) -> str:
        return self._about(sample, "read_email")

    def read_html(self, sample: Sample) -> str:
        return self._about(sample, "read_email", include_html=True, body_max_chars=100_000)

    def read_file(self, sample: Sample) -> str:
        return self._about(sample, "save_attachment", part=2, save_to=f"{self.account.home}/")

    def forward(self, sample: Sample, note: str) -> str:
        return self._about(sample, "forward_email", to=[self.account.recipient], body=note)

    def send(self, subject: str, file: Path) -> str:
        to, files = [self.account.recipient], [str(file)]
        return self._call("send_email", to=to, subject=subject, body="Hi", attachments=files)

    def _about(self, sample: Sample, tool: str, **arguments: object) -> str:
        return self._call(tool, folder="INBOX", uid=str(sample.uid), **arguments)

    def _call(self, tool: str, **arguments: object) -> str:
        return self.server.call(tool, account="default", **arguments)


def _settings(prefix: str, account: Account, **more: str) -> dict[str, str]:
    settings = {
        "PASSWORD": account.user.password,
        "IMAP_HOST": HOST,
        "IMAP_PORT": str(account.ports.imaps),
        "SMTP_HOST": HOST,
        "SMTP_PORT": str(account.ports.smtps),
    }
    return {f"{prefix}_{name}": value for name, value in (settings | more).items()}
