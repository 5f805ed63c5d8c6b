"""Cyrus for IMAP, beside Postfix. Both run from packages that scripts/setup has unpacked."""

import secrets
import shutil
import ssl
from contextlib import closing
from dataclasses import asdict

from mailstack.imap import Imap, encode_name
from mailstack.passwords import Passwords
from mailstack.postfix import Postfix
from mailstack.sandbox import CACHE, DOMAIN, Sandbox, in_background
from mailstack.servers import Ports, Servers

ADMIN = f"admin@{DOMAIN}"


class CyrusPostfix(Servers):
    """Cyrus with Debian's namespace, in which every folder lies below INBOX."""

    separator = "."
    prefix = "INBOX."

    def __init__(self, sandbox: Sandbox, ports: Ports, size: int) -> None:
        self._port = ports.imaps
        self._tls = ssl.create_default_context(cafile=sandbox.root / "ca.pem")
        self._passwords = Passwords(sandbox.root / "passwords")
        self._passwords.known[ADMIN] = secrets.token_hex(8)
        in_background(self._passwords)

        # A copy, since the servers' user may not be able to enter the cache.
        programs = sandbox.root / "programs"
        shutil.copytree(CACHE / "servers/usr/lib", programs, symlinks=True)
        self._postfix = Postfix(sandbox, programs, ports, size)

        for name in ("db", "socket", "mail"):
            (sandbox.root / "cyrus" / name).mkdir(parents=True)
        options = sandbox.configure("cyrus/imapd.conf", admin=ADMIN)
        services = sandbox.configure("cyrus/cyrus.conf", programs=programs, **asdict(ports))
        (libraries,) = programs.glob("*-linux-*")
        environment = [f"LD_LIBRARY_PATH={libraries}", f"CYRUS_USER={sandbox.account.pw_name}"]
        master = programs / "cyrus/bin/master"
        pid_file = sandbox.root / "cyrus/pid"
        sandbox.serve(["env", *environment, master, "-C", options, "-M", services, "-p", pid_file])

    def add_user(self, address: str, password: str) -> None:
        self._passwords.known[address] = password
        self._run(address, "NOOP")  # The first login creates the folders.
        self._postfix.add_recipient(address)

    def set_quota(self, address: str, size: int) -> None:
        local_part = address.partition("@")[0]
        self._run(ADMIN, f"SETQUOTA user.{local_part} (STORAGE {size // 1024})")

    def change_uid_validity(self, address: str, folder: str) -> None:
        if folder == "INBOX":
            raise ValueError("Cyrus changes it only for a folder that is made anew, so not INBOX")
        name, aside = encode_name(folder), encode_name(f"{folder} aside")
        self._run(address, f"RENAME {name} {aside}", f"CREATE {name}")
        self._run(address, f"SELECT {aside}", f"UID COPY 1:* {name}", "CLOSE", f"DELETE {aside}")

    def _run(self, login: str, *commands: str) -> None:
        with closing(Imap(self._port, self._tls, login, self._passwords.known[login])) as imap:
            imap.run(*commands)
