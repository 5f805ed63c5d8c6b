"""A throwaway PostgreSQL."""

import itertools
import subprocess
import time
from pathlib import Path

from mailstack.sandbox import HOST, Sandbox


class Postgres:
    """One server, on which each test makes its own database."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self._numbers = itertools.count(1)
        self._port = sandbox.reserve_port()
        data = sandbox.root / "postgres"
        options = ["--auth=trust", "--username=postroom", "--encoding=UTF8", "--no-locale"]
        sandbox.run([self._programs / "initdb", "--no-sync", *options, data])
        address = ["-h", HOST, "-p", str(self._port), "-k", ""]
        sandbox.serve([self._programs / "postgres", "-D", data, "-F", *address])
        deadline = time.monotonic() + 60
        while self._client("pg_isready").returncode:
            if time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start\n{sandbox.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def database(self) -> str:
        """The address of a new, empty database."""
        name = f"state{next(self._numbers)}"
        self._client("createdb", name).check_returncode()
        return f"postgres://postroom@{HOST}:{self._port}/{name}"

    def dump(self, url: str) -> str:
        """All that a database holds."""
        done = self._client("pg_dump", _name(url))
        done.check_returncode()
        return done.stdout

    def take_down(self, url: str) -> None:
        """Drop a database from under its clients."""
        self._client("dropdb", "--force", _name(url)).check_returncode()

    def _client(self, program: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
        login = ["-h", HOST, "-p", str(self._port), "-U", "postroom"]
        command = [str(self._programs / program), *login, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def _name(url: str) -> str:
    return url.rsplit("/", 1)[1]
