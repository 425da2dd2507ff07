"""What a lesson calls: check an answer, or show a solution."""

import io
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import Image, Markdown, display

from th2aten_course.exercises import answers, catalog
from th2aten_course.exercises.costs import comparison
from th2aten_course.exercises.feedback import Feedback, Illustration, NotAttempted, WrongAnswer
from th2aten_course.exercises.folders import in_folder_of
from th2aten_course.exercises.grading import grade
from th2aten_course.threads import Writes
from th2aten_cuda.extensions.request import lacking
from th2aten_cuda.simulator.replay import CannotShow

MODES = ("learn", "strict", "solutions")


class Exercises:
    """Checks answers. A lesson has one, as `lesson.exercises`.

    A wrong answer always raises. `mode` says what becomes of an untouched stub: "learn" accepts
    it, "strict" raises, and "solutions" checks the solution in its place.
    """

    def __init__(self, mode: Any = "learn") -> None:
        self.mode = str(mode).strip(" '\"").lower()
        if self.mode not in MODES:
            raise ValueError(f"exercises must be learn, strict or solutions, not {mode!r}")

    def __repr__(self) -> str:
        return f"Exercises({self.mode!r})"

    def load(self, path: str | Path) -> None:
        """Add the exercises of the TOML file at `path`. docs/exercises.md has the format.

        >>> lesson.exercises.load("week1.toml")
        """
        catalog.load(path)

    def check(self, id: str, answer: Any) -> None:
        """Check `answer` to the exercise `id`: print that it passed, or raise WrongAnswer.

        >>> lesson.exercises.check("grid_stride", my_grid_stride)
        """
        exercise = catalog.find(id)
        stub = answers.define(exercise, "stub")
        answer, whose = answers.require_same_kind(exercise, answer, stub), ""
        if answers.is_untouched(answer, stub):
            note = f"{id}: not attempted. Edit the cell above, run it, then run this one."
            if self.mode == "strict":
                raise NotAttempted(note)
            if self.mode == "learn":
                return print(note)
            if not exercise.solution:
                raise NotAttempted(f"{id}: not attempted, and {exercise.explained}")
            answer, whose = answers.define(exercise, "solution"), "the solution "
        if exercise.op and (missing := lacking("cpu")):
            if self.mode == "strict":
                raise RuntimeError(f"{id} cannot be checked here. {missing}")
            return print(f"{id}: not checked here. {missing}")
        with in_folder_of(exercise) if whose else nullcontext():
            feedback = grade(exercise, answer)
        if feedback.picture and _is_telling(feedback.picture, feedback):
            _draw(feedback.picture, whose.strip().capitalize() or "Your kernel")
        if feedback.failed and _in_notebook():
            with suppress(CannotShow):  # the message must come all the same
                display(feedback.failed.launch.view(feedback.failed.expected, rtol=0, atol=0))
        if feedback.problem:
            raise WrongAnswer(f"{id} is not right yet.\n{feedback}")
        cases = "its one case" if feedback.cases == 1 else f"all {feedback.cases} cases"
        print(f"{id}: {whose}passed {cases}.")
        if exercise.compare_with_solution and exercise.solution and _in_notebook() and not whose:
            display(Markdown(comparison(exercise, feedback)))

    def solution(self, id: str) -> None:
        """Show the solution to the exercise `id`, and the reason for it.

        >>> lesson.exercises.solution("grid_stride")
        """
        text = catalog.find(id).explained
        if _in_notebook():
            display(Markdown(text))
        else:
            print(text)


def _in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _is_telling(picture: Illustration, feedback: Feedback) -> bool:
    """Beside a fault or a wrong value, a tidy picture of the writers would say that all is well."""
    writes = picture.subject
    if not feedback.failed or not isinstance(writes, Writes):
        return True
    return bool(writes.missed or writes.twice or writes.outside or writes.stray_reads)


def _draw(picture: Illustration, whose: str) -> None:
    """Show the picture now, ahead of any error, and leave pyplot's figures as they were."""
    if not _in_notebook():
        return
    import matplotlib.pyplot as plt

    from th2aten_check.bench.plot import escape_math

    title, png = f"{whose}: {picture.case}", io.BytesIO()
    if isinstance(picture.subject, Writes):
        picture.subject.plot(escape_math(title))
        alt = f"{title}: {picture.subject}"
    else:
        picture.subject.plot(picture.line)
        alt = f"{title}: what one warp touched on line {picture.line}"
    plt.gcf().savefig(png, format="png", dpi=100, facecolor="white")
    plt.close()
    display(Image(png.getvalue(), metadata={"alt": alt}))
