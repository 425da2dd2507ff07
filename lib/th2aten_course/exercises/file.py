"""Reads a file of exercises, and names the place of a mistake in it."""

import difflib
import re
import textwrap
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from th2aten_course.exercises.budget import COUNTERS
from th2aten_cuda.cpu.faults import FAULT_KINDS

PYTHON = (str, int, float)  # an expression, or a number as it stands
TEXT: dict[str, Any] = {"title": str, "task": str, "stub": str, "solution": str}
TEXT |= {"minutes": (int, float), "hints": list, "reason": str, "preamble": str, "op": str}
TEXT |= {"compare_with_solution": bool}
RULES: dict[str, Any] = {"given": str, "check": str, "reference": (*PYTHON, dict, list)}
RULES |= {"suspects": (dict, str), "show": dict, "budget": dict, "advice": dict}
RULES |= dict.fromkeys(("rtol", "atol", "shared_mem", "owners"), PYTHON)
RULES |= dict.fromkeys(("grid", "block", "axis"), (*PYTHON, list)) | {"one_writer": bool}
REQUIRED = ("title", "task", "stub", "solution", "cases")
KINDS = {str: "a string", int: "a number", float: "a number", list: "a list", dict: "a table"}
KINDS[bool] = "true or false"
COPY = "learners_copy"  # true at the top of a file that has no solutions
QUOTES = (
    "Between double quotes, a backslash starts an escape. "
    "Put the text between single quotes, as in '''...''', or double each backslash."
)

Keys = tuple[str | int, ...]  # such as ("reverse", "cases", 2, "n")


class ExerciseFileError(ValueError):
    """The exercise's file is at fault, and not the answer."""

    def _render_traceback_(self) -> list[str]:
        return [f"A mistake in the exercise, not in your answer: {self}"]


@dataclass(frozen=True)
class ExerciseFile:
    path: Path
    text: str = field(repr=False)

    def error(self, keys: Keys, what: str) -> ExerciseFileError:
        """tomllib keeps no positions, so look for each key in turn, outside of long strings."""
        bare = re.sub(r"(?s)('''|\"\"\").*?\1", lambda m: "\n" * m[0].count("\n"), self.text)
        bare, at = re.sub(r"(?m)^\s*?#.*", lambda m: "\n" * m[0].count("\n"), bare), 0
        for depth, key in enumerate(keys):
            if isinstance(key, int):
                starts = [*re.finditer(r"(?<=[\[,])\s*\{|\[\[.*cases\]\]", bare[max(at - 1, 0) :])]
                at += starts[key].end() - 2 if key < len(starts) and "cases" in keys else 0
                continue
            name = rf"""["']?{re.escape(key)}["']?"""
            start = r"^[ \t]*\[*" if depth == 0 else r"(?:^|[.{,])"
            found = re.compile(rf"(?m){start}[ \t]*{name}[ \t]*[=.\]]").search(bare, at)
            at = found.start() if found else at
        words = [f"number {key + 1}" if isinstance(key, int) else key for key in keys[1:]]
        place = " ".join([f"[{keys[0]}]", *words])
        return ExerciseFileError(
            f"{self.path.name}, line {bare.count(chr(10), 0, at) + 1}, {place}: {what}"
        )


@dataclass(frozen=True)
class Exercise:
    """`mark` reads old copies of the lessons, so a released id or stub never changes."""

    id: str
    file: ExerciseFile = field(repr=False)
    rules: dict[str, Any] = field(repr=False)  # the cases, and how they are checked
    title: str
    task: str
    stub: str  # like the solution, a cell that defines `variable`
    solution: str = field(default="", repr=False)  # a learner's copy has none
    reason: str = field(default="", repr=False)
    hints: list[str] = field(default_factory=list)
    minutes: float = 0
    preamble: str = ""  # C that the check puts ahead of an ElementwiseKernel's own
    op: str = ""  # the arguments, if the answer is C++ that defines an op with the exercise's id
    compare_with_solution: bool = False  # show what each costs, once the answer has passed

    @property
    def lesson(self) -> str:
        """The notebook's name, such as "04_exp"."""
        return self.file.path.stem

    @property
    def variable(self) -> str:
        return f"my_{self.id}"

    @property
    def explained(self) -> str:
        """The solution and the reason for it, as Markdown."""
        if not self.solution:
            return f"{self.file.path.name} is a learner's copy, which holds no solutions."
        return f"```python\n{self.solution.strip()}\n```\n\n{self.reason.strip()}"


def read(path: Path) -> dict[str, Exercise]:
    try:
        file = ExerciseFile(path.resolve(), path.read_text(encoding="utf-8-sig"))
        tables = tomllib.loads(file.text)
    except OSError as error:
        raise ExerciseFileError(f"Cannot read the exercises in {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ExerciseFileError(
            f"{path.name} is not UTF-8 text. Save it again with that encoding."
        ) from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        # A repr shows what an editor hides, such as a no-break space.
        quoted = f"\n    {file.text.split(chr(10))[int(at[1]) - 1]!r}" if at else ""
        escape = re.match(r"Unescaped '\\'|Invalid hex", str(error))
        cure = f"\n{QUOTES}" if escape else ""
        raise ExerciseFileError(f"{path.name} is not valid TOML: {error}.{quoted}{cure}") from None
    return parse(file, tables)


def parse(file: ExerciseFile, tables: dict[str, Any]) -> dict[str, Exercise]:
    is_copy = tables.get(COPY) is True and tables.pop(COPY)
    setup = tables.pop("setup", "")
    _check_types(file, (), {"setup": setup}, {"setup": str})
    if not tables:
        raise ExerciseFileError(
            f"{file.path.name} has no exercise. Each begins with a line such as [reverse]."
        )
    exercises = {}
    for id, table in tables.items():
        _check_exercise(file, id, table, is_copy)
        text = {key: table.pop(key) for key in TEXT if key in table}
        text |= {key: textwrap.dedent(text.get(key, "")) for key in ("task", "stub", "solution")}
        exercises[id] = Exercise(id, file, {"setup": setup, **table}, **text)
    return exercises


def _check_exercise(file: ExerciseFile, id: str, table: Any, is_copy: bool) -> None:
    if not isinstance(table, dict):
        raise file.error((id,), "this key needs a line such as [reverse] above it.")
    if not re.fullmatch(r"[A-Za-z_]\w*", id, re.ASCII) or id in ("learner", "passed"):
        raise file.error((id,), "an id is a C name, and not a column of marks.csv.")
    kinds = TEXT | RULES | {"cases": (list, str)} | ({"parameters": list} if is_copy else {})
    _check_keys(file, (id,), table, kinds)
    _check_types(file, (id,), table, kinds)
    required = [key for key in REQUIRED if not (is_copy and key == "solution")]
    if missing := [key for key in required if not table.get(key)]:
        raise file.error((id,), f"it needs {' and '.join(missing)}.")
    if not all(isinstance(hint, str) for hint in table.get("hints", [])):
        raise file.error((id, "hints"), "each hint must be a string.")
    for keys, rules in [((id,), table), *_cases(file, id, table["cases"])]:
        _check_types(file, keys, rules, RULES | {"name": str})
        _check_keys(file, (*keys, "budget"), rules.get("budget", {}), COUNTERS)
        _check_keys(file, (*keys, "advice"), rules.get("advice", {}), FAULT_KINDS)
        _check_types(
            file, (*keys, "advice"), rules.get("advice", {}), dict.fromkeys(FAULT_KINDS, str)
        )


def _cases(file: ExerciseFile, id: str, cases: Any) -> Iterator[tuple[Keys, dict[str, Any]]]:
    for number, case in enumerate(cases if isinstance(cases, list) else []):
        if not isinstance(case, dict):
            raise file.error((id, "cases", number), "a case is a table, such as { n = 20 }.")
        yield (id, "cases", number), case


def _check_keys(
    file: ExerciseFile, keys: Keys, table: dict[str, Any], known: Collection[str]
) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}."
            hint = "It goes above the first exercise." if key == "setup" else hint
            raise file.error((*keys, key), f"there is no such key. {hint}")


def _check_types(
    file: ExerciseFile, keys: Keys, table: dict[str, Any], kinds: dict[str, Any]
) -> None:
    for key, kind in kinds.items():
        if key in table and not isinstance(table[key], kind):
            names = dict.fromkeys(KINDS[k] for k in (kind if isinstance(kind, tuple) else [kind]))
            what = f"it must be {' or '.join(names)}, not {table[key]!r:.40}."
            raise file.error((*keys, key), what)
