"""The notebook cells of an exercise."""

import json
from collections.abc import Iterable
from typing import Any

from th2aten_course.exercises.catalog import find
from th2aten_course.exercises.folders import FOLDER

SET_UP = """\
import numpy as np
import torch

import th2aten as ta
from th2aten import course

lesson = course.Lesson({name}, device, quick, exercises)"""


def cells(id: str) -> list[tuple[str, str]]:
    """The (cell type, source) of an exercise's task, stub, check and way to the solution."""
    exercise = find(id)
    time = f"About {exercise.minutes:g} minutes. " if exercise.minutes else ""
    where = "with a C++ compiler" if exercise.op else "on every machine"
    task = [
        f"### Exercise: {exercise.title}",
        f"*{time}Your answer is checked on the CPU, {where}.*",
        exercise.task.strip(),
    ]
    for number, hint in enumerate(exercise.hints, 1):
        task.append(f"<details><summary>Hint {number}</summary>\n\n{hint}\n\n</details>")
    check, path = f'lesson.exercises.check("{id}", {exercise.variable})', exercise.file.path
    if path.parent != FOLDER:
        check = f"lesson.exercises.load({_quoted(path.name)})\n{check}"
    way = f'For the solution, run `lesson.exercises.solution("{id}")` in a new cell.'
    return [
        ("markdown", "\n\n".join(task)),
        ("code", exercise.stub.strip()),
        ("code", check),
        *([("markdown", way)] if exercise.solution else []),
    ]


def notebook_cells(id: str) -> list[Any]:
    """The cells of the exercise `id`, for an nbformat notebook.

    >>> notebook.cells += exercises.notebook_cells("reverse")
    """
    from nbformat.v4 import new_code_cell, new_markdown_cell

    return [(new_code_cell if kind == "code" else new_markdown_cell)(s) for kind, s in cells(id)]


def worksheet(name: str, ids: Iterable[str]) -> Any:
    """A notebook that holds these exercises, ready to run."""
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    parameters = 'device = "auto"\nquick = False\nexercises = "learn"'
    first = [
        new_markdown_cell(f"# {name}"),
        new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        new_code_cell(SET_UP.format(name=_quoted(name))),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    rest = [cell for id in ids for cell in notebook_cells(id)]
    return new_notebook(cells=first + rest, metadata={"kernelspec": kernel})


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
