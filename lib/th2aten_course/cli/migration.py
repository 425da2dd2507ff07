"""Today's lesson with a learner's work from an older copy in it."""

import ast
from typing import NamedTuple

from nbformat.v4 import new_code_cell, new_markdown_cell

from th2aten_course.cli import copies, notebook
from th2aten_course.cli.notebook import Notebook
from th2aten_course.exercises import EXERCISES
from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.answer import Step, find
from th2aten_course.marking.statements import IMPORTS, Statement, parse
from th2aten_course.marking.submission import NotebookCode

HEADING = """## Your cells from the older copy

You added or changed these. Any that needs code which the lesson no longer has will need mending."""
CARRIED = "# From your older copy: the answer below uses this."


class Migrated(NamedTuple):
    notebook: Notebook
    answers: int
    gathered: int  # the learner's other cells


def migrate(old: copies.Copy) -> Migrated:
    """Each answer replaces its stub. The learner's other cells go to the end, in their order."""
    new = copies.fresh(old.lesson)
    theirs = [cell for cell in old.cells if old.is_learners(cell) and cell.source != HEADING]
    exercises = [each for each in EXERCISES.values() if each.lesson == old.lesson.stem]
    stubs = [(cell, each) for cell in new.cells for each in exercises if _defines(cell, each)]
    answers = 0
    for stub, exercise in stubs:
        answering = [cell for cell in theirs if _defines(cell, exercise)]
        if not answering:
            continue
        at = new.cells.index(stub)
        new.cells[at : at + 1] = [cell for cell in answering if cell not in new.cells]
        _carry_dependencies(exercise, old, new.cells)
        answers += 1
    rest = [cell for cell in theirs if cell not in new.cells]
    if rest:
        new.cells += [new_markdown_cell(HEADING), *map(_at_the_end, rest)]
    return Migrated(new, answers, len(rest))


def _defines(cell: Notebook, exercise: Exercise) -> bool:
    statements = parse(cell.source) if cell.cell_type == "code" and not _sets_up(cell) else []
    return any(exercise.variable in each.sets | each.edits for each in statements)


def _sets_up(cell: Notebook) -> bool:
    return copies.lesson_of(notebook.of([cell])) is not None


def _at_the_end(cell: Notebook) -> Notebook:
    """An older set-up cell would stop the notebook, so it is kept as text."""
    return notebook.new_cell("raw", cell.source) if _sets_up(cell) else cell


def _carry_dependencies(exercise: Exercise, old: copies.Copy, cells: list[Notebook]) -> None:
    """Put above the answer what it took from other cells, where today's lesson lacks that."""
    before, now = _steps(exercise, old.cells, old), _steps(exercise, cells, old)
    answer = next((cell for step, cell in now if step.own), None)
    present = {step.statement.text for step, _ in now}
    needed: dict[str, tuple[Notebook, list[Statement]]] = {}
    for step, cell in before:
        # What follows a missing statement may depend on it, so that comes along too.
        missing = needed or step.statement.text not in present
        if missing and not step.own and not _belongs_to_set_up(step.statement):
            needed.setdefault(cell.id, (cell, []))[1].append(step.statement)
    for cell, statements in needed.values() if answer else ():
        if len(statements) == len(parse(cell.source)) and old.is_learners(cell):
            carried = notebook.new_cell("code", cell.source) if cell in cells else cell
        else:
            carried = new_code_cell("\n".join([CARRIED, *map(_as_written, statements)]))
        cells.insert(cells.index(answer), carried)


def _steps(
    exercise: Exercise, cells: list[Notebook], old: copies.Copy
) -> list[tuple[Step, Notebook]]:
    """The statements that `mark` would run for the answer, each with its cell."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    answer = find(exercise, NotebookCode("", old.lesson.parent, [cell.source for cell in code]))
    return [(step, code[step.cell - 1]) for step in answer.steps] if answer else []


def _belongs_to_set_up(statement: Statement) -> bool:
    if isinstance(statement.node, IMPORTS):
        return statement.text.split()[1].partition(".")[0] == "th2aten"
    return bool(statement.sets & {"lesson", "device", "quick", "exercises"})


def _as_written(statement: Statement) -> str:
    node = statement.node
    if node is None or getattr(node, "decorator_list", None):  # its span leaves those out
        return statement.text
    return ast.get_source_segment(statement.source, node) or statement.text
