"""The learner's copy of a file of exercises: its cases as values, without the code behind them.

A reference is often the solution, and so may be a line of `given` or `setup`. So all of that is
run here, and only its results are written. Code stays where no value can take its place.
"""

import ast
import dataclasses
import inspect
import textwrap
import tomllib
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import tomlkit

from th2aten_course.exercises import answers, ops
from th2aten_course.exercises.cases import ExerciseCase, cases_of
from th2aten_course.exercises.file import COPY, Exercise, ExerciseFile, ExerciseFileError, parse
from th2aten_course.exercises.literals import NotData, literal
from th2aten_course.exercises.verify import verify_exercise

SHOWN = ("title", "minutes", "task", "hints", "stub", "op", "preamble")
HEADING = "# A learner's copy, written by `th2aten verify`. Keep it beside the notebook.\n"


def learners_copy(exercises: Iterable[Exercise]) -> tuple[str, dict[str, list[str]]]:
    """The copy's text, and by id the code that stays in it. The exercises must be verified."""
    exercises = list(exercises)
    tables: dict[str, Any] = {COPY: True}
    visible: dict[str, list[str]] = {}
    for exercise in exercises:
        tables[exercise.id] = _table(exercise, visible.setdefault(exercise.id, []))
    text = HEADING + tomlkit.dumps(tables)
    copies = parse(ExerciseFile(exercises[0].file.path, text), tomllib.loads(text))
    for exercise in exercises:
        try:
            verify_exercise(dataclasses.replace(copies[exercise.id], solution=exercise.solution))
        except ExerciseFileError as error:
            what = f"its learner's copy would not check as it does. In that copy:\n{error}"
            raise exercise.file.error((exercise.id,), what) from None
    return text, {id: list(dict.fromkeys(code)) for id, code in visible.items() if code}


def _table(exercise: Exercise, visible: list[str]) -> dict[str, Any]:
    table = {key: getattr(exercise, key) for key in SHOWN if getattr(exercise, key)}
    stub = ops.signature(exercise) if exercise.op else answers.define(exercise, "stub")
    if inspect.isfunction(stub):
        arguments = list(inspect.signature(stub).parameters)
    else:
        parameters = answers.parameters(exercise, stub)
        arguments = [parameter.name for parameter in parameters]
        if isinstance(stub, str):  # if it does not compile, only the solution tells these
            table["parameters"] = [[p.name, str(p.dtype or ""), p.output] for p in parameters]
    cases = cases_of(exercise)
    tables = [_case_table(case, arguments, visible) for case in cases]
    try:
        suspects = [_suspects(case) for case in cases]
    except (ExerciseFileError, NotData):  # one needs the answer, and the rest could be misnamed
        suspects = []
    for case_table, (common, own) in zip(tables, suspects, strict=False):
        table["suspects"] = "_suspects"
        case_table["given"] += f"\n_suspects = {common}"
        case_table["suspects"] = own
    return table | {"cases": tables}


def _suspects(case: ExerciseCase) -> tuple[str, str]:
    """The exercise's and the case's own, which need match only there."""
    own = case.table("suspects", common=False)
    common = {cause: value for cause, value in case.table("suspects").items() if cause not in own}
    return literal(common), literal(own)


def _case_table(case: ExerciseCase, arguments: list[str], visible: list[str]) -> dict[str, Any]:
    table: dict[str, Any] = {"name": case.title}
    table |= {key: case.source(key) for key in ("one_writer", "advice") if case.has(key)}
    for key in filter(case.has, ("block", "grid")):
        case.names[key] = case.rule(key)
        table[key] = literal(case.names[key])
    for key in filter(case.has, ("shared_mem", "axis", "rtol", "atol", "owners", "reference")):
        value = case.rule(key)
        several = key == "reference" and isinstance(case.source(key), list)
        table[key] = (
            [_stored(case, key, v) for v in value] if several else _stored(case, key, value)
        )
    for key in filter(case.has, ("show", "budget")):
        table[key] = {name: _stored(case, key, value) for name, value in case.table(key).items()}
    check = _statements(case.exercise.rules.get("check", ""), case.own.get("check", ""))
    if case.has("check"):
        table["check"] = "\n".join(map(ast.unparse, check))
    values, code = _given(case, [*arguments, *_names(check)])
    visible += map(ast.unparse, code + check)
    return table | {"given": "\n".join([*values, *map(ast.unparse, code)])}


def _stored(case: ExerciseCase, key: str, value: Any) -> str:
    try:
        return literal(value)
    except NotData as error:
        raise case.error(key, f"{error} in a learner's copy. Give numbers or arrays.") from None


def _given(case: ExerciseCase, names: list[str]) -> tuple[list[str], list[ast.stmt]]:
    """Assignments for those of the names that are data, and the statements that make the rest."""
    rules = case.exercise.rules
    listed = case.values if isinstance(rules["cases"], list) else {}
    own = [f"{name} = ({source}\n)" for name, source in listed.items() if name.isidentifier()]
    program = _statements(rules["setup"], *own, rules.get("given", ""), case.own.get("given", ""))
    values: dict[str, str] = {}
    first_names: dict[int, str] = {}  # an array that is passed twice stays one array
    code: list[ast.stmt] = []
    for name in names:  # which grows
        if name not in case.names or name in values:
            continue
        value = case.names[name]
        try:
            first = first_names.setdefault(id(value), name)
            values[name] = first if first in values else literal(value)
        except NotData:
            makers = [s for s in program if name in _bound(s)]
            if makers and not isinstance(value, ModuleType):
                makers += [s for s in program if name in _changed(s)]
            names += _names(s for s in makers if s not in code)
            code += makers
    return [f"{k} = {v}" for k, v in values.items()], [s for s in program if s in code]


def _statements(*sources: str) -> list[ast.stmt]:
    """Without docstrings. The parser drops the comments."""
    module = ast.parse("\n".join(map(textwrap.dedent, sources)))
    for node in ast.walk(module):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(...)
    return module.body


def _names(statements: Iterable[ast.AST]) -> list[str]:
    return [
        n.id for statement in statements for n in ast.walk(statement) if isinstance(n, ast.Name)
    ]


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement sets, outside of any function or class that it defines."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    inner = [] if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)
    return {name for child in inner for name in _bound(child)}


def _changed(statement: ast.stmt) -> list[str]:
    """The objects that it changes, as `queue.push(1)` and `queue.size = 2` do."""
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        called = statement.value.func
        return _names([called]) if isinstance(called, ast.Attribute) else []
    return _names(statement.targets) if isinstance(statement, ast.Assign) else []
