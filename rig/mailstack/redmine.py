"""Debian's Redmine with one project, and the published MCP server for it."""

import json
import os
import secrets
import time
import urllib.request

from mailstack.sandbox import CACHE, HOST, Sandbox

MCP_SERVER = str(CACHE / "redmine-mcp/bin/redmine-mcp-server")
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Redmine:
    """It takes about 15 seconds to start."""

    def __init__(self) -> None:
        self.sandbox = sandbox = Sandbox()
        port, folder = sandbox.reserve_port(), sandbox.root / "redmine"
        for name in ("config", "files", "log", "tmp", "public/plugin_assets"):
            (folder / name).mkdir(parents=True)
        (folder / "config/secret_key.txt").write_text(secrets.token_hex(32))
        sandbox.configure("redmine/database.yml").rename(folder / "config/database.yml")
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "BUNDLE_GEMFILE": str(sandbox.configure("redmine/Gemfile")),
            "BUNDLE_WITHOUT": "test",
            "RAILS_ENV": "production",
        }
        sandbox.serve(["ruby", sandbox.configure("redmine/server.rb", port=port)], env)
        key, deadline = folder / "api_key", time.monotonic() + 240
        while not (key.exists() and key.stat().st_size):
            if sandbox.has_stopped() or time.monotonic() > deadline:
                raise RuntimeError(f"Redmine did not start: {sandbox.log.read_text()}")
            time.sleep(0.1)
        self.url, self.key = f"http://{HOST}:{port}", key.read_text()

    def environment(self, port: int | None = None) -> dict[str, str]:
        """What its MCP server needs: on stdio, or on HTTP at `port`."""
        shared = {
            "REDMINE_URL": self.url,
            "REDMINE_API_KEY": self.key,
            "ATTACHMENTS_DIR": str(self.sandbox.root / "attachments"),
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        if port is None:
            return shared | {"REDMINE_MCP_TRANSPORT": "stdio"}
        return shared | {"SERVER_HOST": HOST, "SERVER_PORT": str(port), "PUBLIC_HOST": HOST}

    def new_issue(self) -> int:
        """Its number."""
        issue = {"issue": {"project_id": "demo", "subject": "A leaking roof"}}
        return int(json.loads(self._get("issues.json", json.dumps(issue).encode()))["issue"]["id"])

    def files(self, issue: int) -> dict[str, bytes]:
        """Redmine's own copies of an issue's files, by name."""
        listed = json.loads(self._get(f"issues/{issue}.json?include=attachments"))
        return {
            file["filename"]: self._get(f"attachments/download/{file['id']}")
            for file in listed["issue"]["attachments"]
        }

    def close(self) -> None:
        """Stop it."""
        self.sandbox.close()

    def _get(self, path: str, body: bytes | None = None) -> bytes:
        headers = {"X-Redmine-API-Key": self.key, "Content-Type": "application/json"}
        with HTTP.open(urllib.request.Request(f"{self.url}/{path}", body, headers)) as response:
            return bytes(response.read())
