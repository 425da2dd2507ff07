"""What a lesson calls: check an answer, or show a solution."""

import io
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import Image, Markdown, display

from th2aten.course.exercises import answers
from th2aten.course.exercises.catalog import find
from th2aten.course.exercises.judge import judge
from th2aten.course.exercises.verdict import WrongAnswer
from th2aten.course.threads import Writes

MODES = ("learn", "strict", "solutions")


class Exercises:
    """A wrong answer always raises. `mode` says what becomes of an untouched stub:
    "learn" lets it by, "strict" raises, and "solutions" checks the solution in its place.
    """

    def __init__(self, mode: Any = "learn") -> None:
        self.mode = str(mode).strip(" '\"").lower()
        if self.mode not in MODES:
            raise ValueError(f"exercises must be learn, strict or solutions, not {mode!r}")

    def __repr__(self) -> str:
        return f"Exercises({self.mode!r})"

    def check(self, id: str, answer: Any) -> None:
        """Say that the answer passed or was not attempted, or raise WrongAnswer."""
        exercise = find(id)
        stub = answers.define(exercise, exercise.stub)
        answer, whose = answers.same_form(exercise, answer, stub), ""
        if answers.essence(answer) == answers.essence(stub):
            note = f"{id}: not attempted. Edit the cell above, run it, then run this one."
            if self.mode == "strict":
                raise WrongAnswer(note)
            if self.mode == "learn":
                return print(note)
            answer, whose = answers.define(exercise, exercise.solution), "the solution "
        verdict = judge(exercise, answer)
        # A picture of an earlier case, which passed, would mislead beside a failure.
        if verdict.picture and (not verdict.problem or verdict.picture[0] == verdict.case):
            case, writes = verdict.picture
            _draw(writes, f"{whose.strip() or 'your kernel'}: {case}".capitalize())
        if verdict.problem:
            case = f"Case: {verdict.case}.\n" if verdict.case else ""
            raise WrongAnswer(f"{id} is not right yet.\n{case}{verdict.problem}")
        print(f"{id}: {whose}passed all {verdict.cases} cases.")

    def solution(self, id: str) -> None:
        """Show the solution, and the reason for it."""
        exercise = find(id)
        text = f"```python\n{exercise.solution.strip()}\n```\n\n{exercise.reason.strip()}"
        if _in_notebook():
            display(Markdown(text))
        else:
            print(text)


def _in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _draw(writes: Writes, title: str) -> None:
    """Show the picture now, ahead of any error, and leave pyplot's figures alone."""
    if _in_notebook():
        from matplotlib.figure import Figure

        figure, png = Figure(writes.figsize, layout="constrained"), io.BytesIO()
        writes.plot(title, figure.add_subplot())
        figure.savefig(png, format="png", dpi=100, facecolor="white")
        display(Image(png.getvalue(), metadata={"alt": f"{title}: {writes}"}))
