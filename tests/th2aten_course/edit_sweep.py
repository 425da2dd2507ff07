"""Changes each number and string that a lesson's experiment depends on, one at a time.

What an experiment depends on is read here from the notebook's text, and not from its digests.
The tests take a sample. For all, with that many of each lesson's edits also run on the CPU:

    python tests/th2aten_course/edit_sweep.py 5 04_exp 08_geometric
"""

import ast
import contextlib
import copy
import io
import linecache
import random
import re
import sys
import uuid
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import matplotlib.pyplot as plt
import nbformat

from th2aten_course import files, findings, fingerprint
from th2aten_course.marking.statements import parse

SET_UP = {"lesson", "device", "quick", "exercises"}
NUMBER_IN_C = re.compile(r"//.*|(?<![\w.])(\d+)(?!x)")


class Experiment(NamedTuple):
    name: str
    program: list  # the statements that its cell needs, and then that cell
    literals: list  # what it depends on, as nodes of those statements
    simulated: bool


def cells_of(lesson):
    cells = nbformat.read(files.NOTEBOOKS / f"{lesson}.ipynb", 4).cells
    return [parse(cell.source) for cell in cells if cell.cell_type == "code"]


def calls_in(statement, methods=("finding",)):
    names = [f"lesson.{method}" for method in methods]
    nodes = ast.walk(statement.node)
    return [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) in names]


def needed(wanted, statements):
    """Those of the statements that the names depend on, in their order."""
    found, waiting, seen = set(), [(name, len(statements)) for name in wanted], set()
    while waiting:
        name, end = place = waiting.pop()
        for at in reversed(range(0 if place in seen else end)):
            each = statements[at]
            if name in each.sets | each.edits:
                found.add(at)
                waiting += [(read, at) for read in each.reads]
                waiting += [(read, len(statements)) for read in each.reads_later]
                if name in each.sets:
                    break
        seen.add(place)
    return [statements[at] for at in sorted(found)]


def taken_by(cell):
    """The names that it takes from the cells above."""
    taken, own = set(), set()
    for statement in cell:
        taken |= statement.reads - own
        own |= statement.sets
    return taken | {name for statement in cell for name in statement.reads_later - own}


def literals_in(node):
    """Not docstrings, nor what only a quick run uses."""
    match node:
        case ast.Constant(value=int() | float() | str()):
            yield node
        case ast.IfExp(test=ast.Name(id="quick")):
            yield from literals_in(node.orelse)
        case ast.Expr(value=ast.Constant()):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from literals_in(child)


def experiments(lesson):
    before = []
    for cell in cells_of(lesson):
        for at, statement in enumerate(cell):
            for call in calls_in(statement):
                (expression,) = parse(ast.unparse(call.args[1]))
                behind = needed(expression.reads | expression.reads_later, before + cell[:at])
                nodes = [s.node for s in behind if not s.sets & SET_UP] + [call.args[1]]
                yield Experiment(
                    call.args[0].value,
                    [s.node for s in needed(taken_by(cell), before) + cell],
                    [literal for node in nodes for literal in literals_in(node)],
                    any(keyword.arg == "simulate" for keyword in call.keywords),
                )
        before += cell


def changes(value):
    """Sizes shrink, so that no edit fills the memory."""
    if isinstance(value, bool):
        return [not value]
    if not isinstance(value, str):
        return [value - 1 if value > 1 else value * 2 or 1]
    numbers = [found for found in NUMBER_IN_C.finditer(value) if found[1]]
    others = [f"{value[: n.start()]}{changes(int(n[1]))[0]}{value[n.end() :]}" for n in numbers]
    return [value + "x", *others]


def edits(lesson):
    return [
        (experiment, literal, new)
        for experiment in experiments(lesson)
        for literal in experiment.literals
        for new in changes(literal.value)
    ]


def run_cell(text, names):
    """As IPython does, which keeps a cell's text in the history and for tracebacks."""
    file = f"<cell {uuid.uuid4()}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names.setdefault("In", []).append(text)
    exec(compile(text, file, "exec"), names)
    return names


def run(program, stand_in):
    """On a machine that has nothing that an experiment could need."""
    names = {"__name__": "__main__"}
    with (
        patch.object(findings.Findings, "run", lambda *given: stand_in(*given, "tools", False)),
        patch.object(findings.Findings, "stand_in", stand_in),
        patch("th2aten_course.card.choose_device", lambda device: "cpu"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.suppress(findings.NoResult),
    ):
        for node in program:
            run_cell(ast.unparse(node), names)
    plt.close("all")


def recording_of(experiment):
    """The digests that a GPU would store for it."""
    stored = {"label": "recorded on a card", "findings": {experiment.name: None}, "code": {}}

    def record(self, name, call, notebook, needs, simulate):
        stored["code"][name] = fingerprint.fingerprint(call, notebook)
        raise findings.NoResult

    run(experiment.program, record)
    return stored


def outcome(experiment, literal, new, stored, simulate=False):
    """What the reader gets. An error that follows the finding in its cell is raised."""
    edited = ast.Constant(new)
    program = copy.deepcopy(experiment.program, {id(literal): edited})
    said, stand_in = [], findings.Findings.stand_in

    def with_recording(self, name, call, notebook, needs, simulated):
        self.stored = stored
        value = stand_in(self, name, call, notebook, needs, simulated and simulate)
        if value is None:
            raise findings.NoResult
        return value

    try:
        with patch.object(findings, "say", said.append):
            run(program, with_recording)
    except Exception:
        if said:
            raise
        return "an error above it"  # as on a GPU
    (note,) = said
    kinds = {"was recorded": "the recording", "It needs": "a note", "your code fails": "its error"}
    return next((kind for words, kind in kinds.items() if words in note), "its result")


def sweep(chosen, simulate=False):
    """Each edit, in words, with its outcome."""
    recordings = {}
    for experiment, literal, new in chosen:
        if experiment.name not in recordings:
            recordings[experiment.name] = recording_of(experiment)
        what = f"{experiment.name}: {literal.value!r} to {new!r}"
        yield what, outcome(experiment, literal, new, recordings[experiment.name], simulate)


if __name__ == "__main__":
    plt.switch_backend("agg")
    for lesson in sys.argv[2:]:
        every = edits(lesson)
        simulated = [edit for edit in every if edit[0].simulated]
        some = random.Random(0).sample(simulated, min(int(sys.argv[1]), len(simulated)))
        for results in list(sweep(every)), list(sweep(some, simulate=True)):
            missed = [what for what, got in results if got == "the recording"]
            print(lesson, dict(Counter(got for _, got in results)), *missed, sep="\n  ", flush=True)
