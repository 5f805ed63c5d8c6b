"""The floor of an upload: a bare server that hashes a body and writes it to a file."""

import hashlib
import tempfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from mailstack.sandbox import HOST, in_background


class Sink(HTTPServer):
    """Answers a PUT with the body's SHA-256, and keeps the file, as the others do."""

    def __init__(self, folder: Path) -> None:
        super().__init__((HOST, 0), _Upload)
        self.folder = folder
        self.url = f"http://{HOST}:{self.server_port}/file"
        in_background(self)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Upload(BaseHTTPRequestHandler):
    server: Sink
    protocol_version = "HTTP/1.1"

    def do_PUT(self) -> None:
        digest, left = hashlib.sha256(), int(self.headers["Content-Length"])
        with tempfile.NamedTemporaryFile(dir=self.server.folder, delete=False) as file:
            while chunk := self.rfile.read(min(left, 1 << 18)):
                digest.update(chunk)
                left -= file.write(chunk)
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(digest.hexdigest().encode())
