"""Making sure that `run`'s flags take effect in a notebook."""

import re
from pathlib import Path

from th2aten_course.cli import notebook
from th2aten_course.cli.copies import lesson_of
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.notebook import Notebook


def declared(source: Notebook) -> set[str]:
    """The names that the parameters cell sets. papermill misses some, as in `a = 1  # or a = 2`."""
    from th2aten_course.marking.statements import parse

    cells = [cell.source for cell in source.cells if notebook.has_tag(cell, "parameters")]
    return {name for cell in cells[:1] for statement in parse(cell) for name in statement.sets}


def require(source: Notebook, device: str, quick: bool, exercises: str) -> None:
    """Refuse a flag that the notebook would ignore. Hiding the GPU always gives it the CPU."""
    flags = {
        "device": "--device cuda" if device == "cuda" else None,
        "quick": "--quick" if quick else None,
        "exercises": f"--exercises {exercises}"
        if exercises != "learn" and re.search(r"(?i)\bexercises\b", notebook.code_of(source))
        else None,
    }
    for name, flag in flags.items():
        if flag and name not in declared(source):
            raise UserError(
                f"{flag} cannot take effect: no cell with the tag `parameters` sets `{name}`."
            )


def load_exercises(source: Notebook, folder: Path) -> None:
    """Get to know the instructor's exercises that a notebook loads, for strict and the handout."""
    if "exercises.load(" in notebook.code_of(source):
        from th2aten_course.marking import submission

        book = submission.NotebookCode("", folder, [notebook.code_of(source)])
        submission.Submission("", [book]).load_exercises()


def unchecked(executed: Notebook, mode: str) -> str | None:
    """Why a notebook that ran to its end has still not met `--exercises`, if it has not."""
    if mode == "learn":
        return None
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    printed = "\n".join(output.text for output in outputs if output.output_type == "stream")
    if re.search(r"(?m)^\w+: not attempted", printed) or (
        mode == "strict" and re.search(r"(?m)^\w+: the solution passed", printed)
    ):
        return f"--exercises {mode} took no effect: the notebook goes on to set a mode of its own."
    if mode == "strict":
        passed = re.findall(r"(\w+): passed", printed)
        if gone := [id for id in _exercises_of(executed) if id not in passed]:
            return f"No cell checked {', '.join(gone)}. `th2aten mark` needs no check cells."
    return None


def _exercises_of(source: Notebook) -> list[str]:
    from th2aten_course.exercises import EXERCISES

    text = "\n".join(cell.source for cell in source.cells)
    its = {id for id, exercise in EXERCISES.items() if exercise.lesson == lesson_of(source)}
    loaded = {id for id, exercise in EXERCISES.items() if exercise.file.path.name in text}
    present = {id for id in loaded if re.search(rf"\b{EXERCISES[id].variable}\b", text)}
    return [id for id in EXERCISES if id in its | present]
