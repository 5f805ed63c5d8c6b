"""A small tmpfs in a private mount namespace, which any user can make and fill."""

import contextlib
import os
import subprocess
from pathlib import Path

SIZE = 4 << 20
HOLD = f'mount -t tmpfs -o size={SIZE} small "$0" && echo mounted && read -r _'


class SmallDisk:
    """It is at `path` for a command that begins with `prefix`, and at `outside` for us."""

    def __init__(self, path: Path) -> None:
        path.mkdir()
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", HOLD, str(path)]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout
        if not self._holder.stdout.readline():
            raise RuntimeError("filling a disk needs unprivileged user namespaces")
        pid = self._holder.pid
        self.prefix = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
        self.outside = Path(f"/proc/{pid}/root{path}")

    def fill(self, room: int) -> None:
        """Take all but `room` bytes."""
        with (self.outside / "filler").open("wb", buffering=0) as filler:
            with contextlib.suppress(OSError):
                filler.write(bytes(SIZE))
            if os.statvfs(self.outside).f_bavail:
                raise RuntimeError("the disk did not fill")
            filler.truncate(max(filler.tell() - room, 0))

    def free(self) -> None:
        """Give it back."""
        (self.outside / "filler").unlink(missing_ok=True)

    def close(self) -> None:
        """Unmount it."""
        self._holder.communicate()
