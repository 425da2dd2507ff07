"""The part of a notebook that makes one answer.

A lesson takes up to a minute to run, and any of its cells may fail or never end. So only the
answer's cell is run, after the statements that made the names which it uses.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.statements import IMPORTS, Statement, parse
from th2aten_course.marking.submission import NotebookCode
from th2aten_cuda.source import COMMENT_OR_LITERAL

# What no name leads to: statements that make a module importable, and those that may set any name.
_PREPARES = re.compile(r"sys\.path\b|get_ipython\(\)\.run_cell_magic\('(write)?file'")
_SETS_ANY = re.compile(r"from \S+ import \*|exec\(|get_ipython\(\)\.run_line_magic\('run'")
_NEVER_RUN = re.compile(r"get_ipython\(\)\.(system|run_line_magic)|.*\bexercises\.\w+\(")
_USUAL_IMPORT = re.compile(r"(import|from) (th2aten|torch|numpy|math|time)\b")
_USES_FILES = re.compile(
    r'\b(open|read\w*|load\w*|\w*from(file|txt)|import|path|get_ipython)\b|#\s*include\s*"'
)
MAX_VERSIONS = 16  # of one answer in one notebook
_DEVICE = re.compile(r"device(: str)? = '\w+'")


class Step(NamedTuple):
    cell: int  # counts the code cells, from 1
    statement: Statement
    own: bool  # it is in the answer's cell
    needed: bool = True  # or else it only stands above the answer


@dataclass
class Answer:
    exercise: Exercise
    notebook: NotebookCode
    steps: list[Step]

    @property
    def essence(self) -> tuple[str, ...]:
        """All that decides whether it passes. The comments and indentation of its C do not."""
        texts = [step.statement.text for step in self.steps]
        match self.steps[-1].statement.node:
            case ast.Assign([ast.Name(self.exercise.variable)], ast.Constant(str(code))):
                texts[-1] = repr(_bare_lines(code))
        return self.exercise.id, self.notebook.neighbours, *texts

    @property
    def uses_files(self) -> bool:
        texts = _without_usual_imports([step.statement for step in self.steps])
        return any(map(_USES_FILES.search, texts))

    @property
    def identity(self) -> tuple[object, ...]:
        """What two copies of one answer share. One that uses files depends on its folder too."""
        texts = _without_usual_imports([step.statement for step in self.steps])
        return self.notebook.folder if self.uses_files else None, *texts

    @property
    def is_stub(self) -> bool:
        statements = [step.statement for step in self.steps]
        return _without_usual_imports(statements) == _without_usual_imports(
            parse(self.exercise.stub)
        )

    @property
    def text(self) -> str:
        """Its cell, after what it takes from other cells."""
        others = _without_usual_imports([step.statement for step in self.steps if not step.own])
        cell = next(step.cell for step in self.steps if step.own)
        return "\n\n".join([*others, self.notebook.cells[cell - 1].strip()])


def find(exercise: Exercise, notebook: NotebookCode) -> Answer | None:
    """The last value that the notebook gives the exercise's variable, if it gives it one."""
    return next(iter(versions(exercise, notebook)), None)


def versions(exercise: Exercise, notebook: NotebookCode) -> list[Answer]:
    """The different values that it gives it, from the last. The stub counts only if it is alone."""
    name = exercise.variable
    if not any(name in cell for cell in notebook.cells):
        return []
    cells = {number: parse(cell) for number, cell in enumerate(notebook.cells, start=1)}
    numbers = [number for number, cell in cells.items() for _ in cell]
    code = [_on_the_cpu(statement) for cell in cells.values() for statement in cell]
    assignments = [at for at, each in enumerate(code) if name in each.sets | each.edits]
    # A value is complete unless the next assignment, in the same cell, builds on it.
    complete = [
        at
        for at, then in zip_longest(assignments, assignments[1:])
        if then is None or numbers[then] != numbers[at] or _starts_afresh(code[then], name)
    ]
    stub = _definitions(parse(exercise.stub))
    changed = [at for at in complete if _definitions(cells[numbers[at]]) != stub] or complete[-1:]
    if len(changed) > MAX_VERSIONS:  # the answer is likeliest to be among the first or the last
        del changed[MAX_VERSIONS // 2 : -MAX_VERSIONS // 2]
    distinct: dict[tuple[object, ...], Answer] = {}
    for at in reversed(changed):
        answer = Answer(exercise, notebook, _steps(code, numbers, at, name))
        distinct.setdefault(answer.identity, answer)
    return list(distinct.values())


def _starts_afresh(statement: Statement, name: str) -> bool:
    return statement.replaces and name in statement.sets - statement.reads


def _steps(code: list[Statement], numbers: list[int], last: int, name: str) -> list[Step]:
    """For the value that `name` has after the statement `last`. `numbers` has each one's cell."""
    own = range(numbers.index(numbers[last]), last + 1)
    needs = _Dependencies(code, own.stop, name)
    needs.take(last)
    for at in range(last):
        if _PREPARES.match(code[at].text):
            needs.take(at)
    if not _starts_afresh(code[last], name):
        for at in own:
            if name in code[at].sets | code[at].edits:
                needs.take(at)
    needed = set(needs.taken)
    for at in own:  # in Jupyter, an error above the answer stops its cell
        if not _NEVER_RUN.match(code[at].text):
            needs.take(at)
    order = sorted(needs.taken, key=lambda at: (at in own, at))
    return [Step(numbers[at], code[at], at in own, at in needed) for at in order]


class _Dependencies:
    """Follows names back to the statements that gave them their values."""

    def __init__(self, code: list[Statement], end: int, answer: str) -> None:
        self.code, self.end = code, end
        self.taken: set[int] = set()
        self._followed: set[tuple[str, int]] = set()
        modules = {name for s in code if isinstance(s.node, IMPORTS) for name in s.sets}
        self._unchanging = {*modules, "lesson", answer}  # whichever of their methods is called
        self._functions = {name: s for s in code if s.text.startswith("def ") for name in s.sets}

    def take(self, at: int) -> None:
        """Add a statement, and all that it needs."""
        waiting = [(at, self.end)]  # a statement, and where what it makes is used
        while waiting:
            at, used = waiting.pop()
            self.taken.add(at)
            uses = {(name, at) for name in self.code[at].reads}
            uses |= {(name, to) for name in self.code[at].reads_later for to in (used, self.end)}
            for name, before in uses - self._followed:
                waiting += [(definer, before) for definer in self._definers(name, before)]
            self._followed |= uses

    def _definers(self, name: str, before: int) -> Iterator[int]:
        known = hasattr(builtins, name) or name == "get_ipython"
        for at in reversed(range(before)):
            statement = self.code[at]
            if name in statement.sets or name in self._changes(statement):
                yield at
            if name in statement.sets:
                known = True
                if statement.replaces:
                    return
        if not known:  # it comes from a cell further down, or from a statement that hides it
            later = [at for at in range(before, len(self.code)) if name in self.code[at].sets]
            hiding = [at for at in range(before) if _SETS_ANY.match(self.code[at].text)]
            yield from later[:1] + hiding

    def _changes(self, statement: Statement) -> set[str]:
        changed = set(statement.touches)
        for name in statement.calls & self._functions.keys():
            changed |= self._functions[name].sets_later | statement.reads - {name}
        return statement.edits | changed - self._unchanging


def _on_the_cpu(statement: Statement) -> Statement:
    """The learner may have chosen a GPU, but answers are checked on the CPU."""
    return parse('device = "cpu"')[0] if _DEVICE.fullmatch(statement.text) else statement


def _without_usual_imports(statements: list[Statement]) -> list[str]:
    return [s.text for s in statements if not _USUAL_IMPORT.match(s.text)]


def _definitions(statements: list[Statement]) -> list[str]:
    return _without_usual_imports([s for s in statements if s.sets or s.edits])


def _bare_lines(code: str) -> list[str]:
    if "\\" in code or "\r" in code or 'R"' in code:  # then a line may not end where it seems to
        return [code]
    bare = COMMENT_OR_LITERAL.sub(lambda found: " " if found[0][0] == "/" else found[0], code)
    return [text for line in bare.split("\n") if (text := line.strip(" \t"))]
