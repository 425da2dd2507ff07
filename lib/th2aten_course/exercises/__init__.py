"""Exercises that check themselves. The *.toml files hold them: see docs/exercises.md."""

from th2aten_course.exercises.catalog import EXERCISES, load
from th2aten_course.exercises.checker import Exercises
from th2aten_course.exercises.feedback import NotAttempted, WrongAnswer
from th2aten_course.exercises.notebook import cells, notebook_cells

__all__ = [
    "EXERCISES",
    "Exercises",
    "NotAttempted",
    "WrongAnswer",
    "cells",
    "load",
    "notebook_cells",
]
