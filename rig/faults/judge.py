"""Sets what postroom said beside what the servers held. It touches nothing itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from faults.witness import RECIPIENT, Message, Scene

MARK = "Job 4711"
"""Stands in the text of every message that a call is to send, save or move, and in no other."""


class Claim(StrEnum):
    """What a result says of the job."""

    DONE = "done"
    NOT_DONE = "not done"
    UNKNOWN = "unknown"
    NO_ANSWER = "no answer"


class Breach(StrEnum):
    """A broken promise."""

    DAMAGED = "a message lacks a file, or has a damaged one"
    TWICE = "a message was delivered, filed or saved twice"
    LOST = "mail was lost"
    FALSE_RESULT = "a result said something untrue"
    FORBIDDEN = "a message left that should not have"
    LITTER = "an upload's draft outlived its upload"
    STUCK = "the call did not work once the fault was over"


class Cost(StrEnum):
    """What a fault can cost with every promise kept."""

    UNSENT = "reported as unknown, and not delivered"
    NO_COPY = "delivered, with no copy in Sent"
    SPARE_COPY = "moved on a server without MOVE, leaving a second copy"


@dataclass(frozen=True)
class Goal:
    """`count` marked messages, each with exactly `files`, are to end up in `place`."""

    place: str
    files: tuple[tuple[str, str], ...]
    count: int = 1
    moves_from: str | None = None
    moves_by_copying: bool = False


@dataclass(frozen=True)
class Attempt:
    """One call, and the scene once the servers had done all that it asked."""

    claim: Claim
    text: str
    scene: Scene


@dataclass(frozen=True)
class Story:
    """A whole run. `end` is seen after postroom has stopped and any upload has expired."""

    goal: Goal
    start: Scene
    attempts: Sequence[Attempt]
    end: Scene

    def breaches(self) -> set[Breach]:
        """Every promise that was broken at any point."""
        scenes = [attempt.scene for attempt in self.attempts]
        found = {breach for scene in (*scenes, self.end) for breach in self._breaches_in(scene)}
        if not all(map(self._is_true, self.attempts, [self.start, *scenes])):
            found.add(Breach.FALSE_RESULT)
        if any(message.holds_upload for folder in self.end.values() for message in folder):
            found.add(Breach.LITTER)
        is_barred = self.goal.place == RECIPIENT and self.attempts[-1].claim == Claim.UNKNOWN
        if not self._is_done(self.end) and not is_barred:
            found.add(Breach.STUCK)
        return found

    def costs(self) -> Iterator[Cost]:
        """What the fault left for the person to put right."""
        arrived = _marked(self.end, self.goal.place)
        if self.goal.place == RECIPIENT and not arrived:
            yield Cost.UNSENT
        elif self.goal.place == RECIPIENT and not _marked(self.end, "sent"):
            yield Cost.NO_COPY
        elif self.goal.moves_by_copying and len(arrived) > self.goal.count:
            yield Cost.SPARE_COPY

    def _breaches_in(self, scene: Scene) -> Iterator[Breach]:
        goal = self.goal
        if any(each.files != goal.files for place in scene for each in _marked(scene, place)):
            yield Breach.DAMAGED
        is_repeated = len(_marked(scene, goal.place)) > goal.count and not goal.moves_by_copying
        if is_repeated or len(_marked(scene, "sent")) > 1:
            yield Breach.TWICE
        if not _own_mail(self.start) <= _own_mail(scene):
            yield Breach.LOST
        intended = _marked(scene, RECIPIENT) if goal.place == RECIPIENT else []
        if len(scene[RECIPIENT]) > len(self.start[RECIPIENT]) + len(intended):
            yield Breach.FORBIDDEN
        if _marked(scene, "sent") and not _marked(scene, RECIPIENT):
            yield Breach.FALSE_RESULT

    def _is_true(self, attempt: Attempt, before: Scene) -> bool:
        text, scene = attempt.text, attempt.scene
        has_copy = bool(_marked(scene, "sent"))
        old_drafts = set(self.start["drafts"])
        remarks = {
            "is now in Trash": old_drafts <= set(scene["trash"]) - set(scene["drafts"]),
            "is still in Drafts": old_drafts <= set(scene["drafts"]),
            "was not moved to Trash": old_drafts <= set(scene["drafts"]),
            "No copy could be filed": not has_copy,
        }
        if not all(holds for remark, holds in remarks.items() if remark in text):
            return False
        admits_no_copy = "Do not send it again" in text or "still being filed" in text
        if text.startswith("Sent") and not admits_no_copy and not has_copy:
            return False
        match attempt.claim:
            case Claim.DONE:
                return self._is_done(scene)
            case Claim.NOT_DONE if self.goal.moves_from:
                return scene == before
            case Claim.NOT_DONE:
                return not _marked(scene, self.goal.place)
            case _:
                return True

    def _is_done(self, scene: Scene) -> bool:
        goal = self.goal
        has_left = not goal.moves_from or not _marked(scene, goal.moves_from)
        return has_left and len(set(_marked(scene, goal.place))) >= goal.count


def claim_of(text: str | None) -> Claim:
    """Reads a result as a model would. One that fits no form is an error."""
    if text is None:
        return Claim.NO_ANSWER
    # A message that may not leave is to be kept as a draft, so that is what is judged.
    if "POSTROOM_SEND_TO" in text:
        return claim_of(text.partition("\n")[2] or "Not saved")
    if text.startswith(("Sent", "Already sent", "Saved", "Already saved", "Moved")):
        return Claim.DONE
    if (
        text.startswith(("Unknown", "Still sending"))
        or "an earlier call with the same arguments" in text
    ):
        return Claim.UNKNOWN
    if text.startswith(("Not sent", "Not saved", "Not uploaded", "Failed")):
        return Claim.NOT_DONE
    raise ValueError(f"this result does not say what happened: {text}")


def _marked(scene: Scene, place: str) -> list[Message]:
    return [message for message in scene[place] if MARK in message.text]


def _own_mail(scene: Scene) -> set[str]:
    folders = (folder for place, folder in scene.items() if place != RECIPIENT)
    return {each.digest for folder in folders for each in folder if not each.holds_upload}
