"""A throwaway authority, and a server certificate for localhost that webpki accepts."""

import os
import subprocess
from pathlib import Path

from mailstack.sandbox import HOST

AUTHORITY = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign")
SERVER = (
    "basicConstraints=critical,CA:FALSE",
    "keyUsage=critical,digitalSignature",
    "extendedKeyUsage=serverAuth",
    f"subjectAltName=DNS:localhost,IP:{HOST}",
)


def write_certificates(folder: Path) -> None:
    """Write ca.pem, server.pem and server.key."""

    def issue(name: str, subject: str, extensions: tuple[str, ...], *signer: str) -> None:
        command = ["openssl", "req", "-x509", "-config", os.devnull, "-nodes", "-days", "30"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", subject]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *signer]
        for extension in extensions:
            command += ["-addext", extension]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)

    issue("ca", "/CN=mailstack test CA", AUTHORITY)
    issue("server", "/CN=localhost", SERVER, "-CA", "ca.pem", "-CAkey", "ca.key")
    (folder / "ca.key").unlink()
