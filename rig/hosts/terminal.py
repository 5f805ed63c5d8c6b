"""A program in a terminal, read and answered as a person would."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hosts.programs import Key

COLUMNS, LINES = 100, 40
TIMEOUT_SECONDS = 300
# Hosts ignore a key that comes just after a question, as a slip.
READING_SECONDS = 1


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, command: Sequence[str | Path], folder: Path, socket: Path) -> None:
        self._tmux: list[str | Path] = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        size = ["-x", str(COLUMNS), "-y", str(LINES)]
        keep_last_screen = ["set-option", "-g", "remain-on-exit", "on", ";"]
        self._run(*keep_last_screen, "new-session", "-d", *size, "-c", folder, *command)

    def screen(self) -> str:
        """What is in view."""
        return self._run("capture-pane", "-p")

    def settled_screen(self) -> str:
        """What is in view once there has been time to draw it."""
        time.sleep(READING_SECONDS)
        return self.screen()

    def shows(self, pattern: str) -> bool:
        """Whether the screen matches."""
        return re.search(pattern, self.screen()) is not None

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Wait, and fail with the screen if `what` does not come."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if time.monotonic() > deadline or self.shows("Pane is dead"):
                raise TimeoutError(f"waited in vain for {what}:\n{self.screen()}")
            time.sleep(0.25)

    def press(self, key: Key) -> None:
        """Press a key when, and as often as, it says."""

        def press_once() -> bool:
            before = self.settled_screen()
            self._run("send-keys", key.name)
            if key.until:
                self.wait_until(
                    lambda: _focus(self.screen()) != _focus(before), "the focus to move"
                )
            return self.shows(key.until)

        self.wait_until(lambda: self.shows(key.when), key.when)
        self.wait_until(press_once, key.until)

    def close(self) -> None:
        """Hang up."""
        self._run("kill-server")

    def _run(self, *words: str | Path) -> str:
        return subprocess.check_output([*self._tmux, *words], stdin=subprocess.DEVNULL, text=True)


def _focus(screen: str) -> list[str]:
    """The text from each of Claude Code's pointers to the end of its line."""
    return re.findall("\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}.*", screen)
