"""Dovecot's own XOAUTH2, which asks a token service on loopback whose token it was shown."""

import json
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mailstack.dovecot import Dovecot
from mailstack.sandbox import HOST, Sandbox, in_background
from mailstack.servers import Ports

SETTINGS = """
auth_mechanisms = plain login xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {}
}}
"""


class OAuthDovecot(Dovecot):
    """Takes each user's latest token as well as the password."""

    def __init__(self, sandbox: Sandbox, ports: Ports, size: int) -> None:
        self._service = TokenService()
        in_background(self._service)
        super().__init__(sandbox, ports, size)

    def issue_token(self, address: str) -> str:
        """A new access token, which replaces the one before."""
        token = self._service.tokens[address] = secrets.token_hex(16)
        return token

    def _more_settings(self) -> str:
        port = self._service.server_port
        return SETTINGS.format(self._sandbox.configure("dovecot-oauth2.conf", port=port))


class TokenService(ThreadingHTTPServer):
    """Answers `GET /TOKEN` with the token's owner."""

    def __init__(self) -> None:
        super().__init__((HOST, 0), _TokenRequest)
        self.tokens: dict[str, str] = {}


class _TokenRequest(BaseHTTPRequestHandler):
    server: TokenService

    def do_GET(self) -> None:
        owners = {f"/{token}": address for address, token in self.server.tokens.copy().items()}
        owner = owners.get(self.path)
        body = json.dumps({"email": owner} if owner else {"error": "invalid_token"}).encode()
        self.send_response_only(HTTPStatus.OK if owner else HTTPStatus.UNAUTHORIZED)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
