"""Runs a function where there is no network but loopback, and no process outlives it."""

import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from mailstack.sandbox import CACHE

P = ParamSpec("P")
T = TypeVar("T")

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = "unshare --map-root-user --net --pid --mount-proc --fork --kill-child".split()
# Where the machine's own settings for the hosts, and its users' keyrings, would be found.
HIDDEN = [
    *(
        Path("/etc", name)
        for name in "claude-code codex gemini-cli github-copilot opencode".split()
    ),
    Path("/run/user"),
]


def isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `function` in new namespaces. Its arguments and result must be fit for pickle."""
    done = subprocess.run(
        [*UNSHARE, sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[1],
        env={"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "XDG_CACHE_HOME": str(CACHE.parent)},
        input=pickle.dumps((function, args, kwargs)),
        capture_output=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace"))
    result: T = pickle.loads(done.stdout)
    return result


def require_isolation() -> None:
    """Fail unless loopback is the only way out."""
    if [name for _, name in socket.if_nameindex() if _is_up(name)] != ["lo"]:
        raise RuntimeError("a real host runs only inside isolated()")


def _is_up(interface: str) -> bool:
    """Some kernels put tunnel devices in every namespace, which stay down."""
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


def _main() -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for folder in filter(Path.is_dir, HIDDEN):
        subprocess.run(["mount", "-t", "tmpfs", "empty", folder], check=True)
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*args, **kwargs), sys.stdout.buffer)


if __name__ == "__main__":
    _main()
