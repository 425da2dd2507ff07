"""What a check finds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from th2aten_course.threads import Writes
from th2aten_cuda.simulator import Report


class WrongAnswer(AssertionError):
    """An exercise's check failed. The message says on what, and the cause if that is clear."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the checker's frames, which would teach nothing."""
        return [f"{type(self).__name__}: {self}"]


class NotAttempted(WrongAnswer):
    """The answer is still the stub."""


class Illustration(NamedTuple):
    case: str
    subject: Writes | Report  # who wrote what, or what one warp touched
    line: int | None = None  # of a Report


class FailedLaunch(NamedTuple):
    """What `Report.view` needs. `expected` differs from an output only where that is wrong."""

    launch: Report
    expected: dict[str, Any]


@dataclass
class Feedback:
    """The outcome of grading one answer."""

    case: str = ""  # the one that failed, or else the last
    cases: int = 0
    problem: str = ""  # empty if the answer passed
    picture: Illustration | None = None
    failed: FailedLaunch | None = None  # for the viewer
    launches: list[tuple[str, Report]] = field(default_factory=list)  # by case, if it passed
    compiled: bool = True

    def __str__(self) -> str:
        return f"Case: {self.case}.\n{self.problem}" if self.case else self.problem
