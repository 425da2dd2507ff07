"""Answers that a learner might give, each as an edit to the solution. One file for each lesson.

In attempts/, WRONG has (old, new, a pattern that the message must match), and ALSO_RIGHT has
(old, new). Both texts may be tuples, for several edits. If `old` is None, `new` is the whole cell.
What exercise_mutants.py makes is listed here only for the sake of its message.
"""

import dataclasses
import runpy
from pathlib import Path

from th2aten_course.exercises import EXERCISES
from th2aten_course.exercises.answers import define

WRONG, ALSO_RIGHT = {}, {}
for path in sorted(Path(__file__).with_name("attempts").glob("*.py")):
    tables = runpy.run_path(str(path))
    WRONG |= tables["WRONG"]
    ALSO_RIGHT |= tables["ALSO_RIGHT"]


def stub(id):
    return define(EXERCISES[id], "stub")


def solution(id):
    return define(EXERCISES[id], "solution")


def edited(id, old, new, start="solution"):
    cell = getattr(EXERCISES[id], start)
    for before, after in zip(old, new, strict=True) if isinstance(old, tuple) else [(old, new)]:
        assert before is None or before in cell
        cell = after if before is None else cell.replace(before, after)
    return define(dataclasses.replace(EXERCISES[id], solution=cell), "solution")
