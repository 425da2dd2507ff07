"""An exercise's cases: for each, the names that its file sets, and the rules that apply."""

import copy
import math
import textwrap
import traceback
from typing import Any

import numpy as np
import torch

import th2aten as ta
from th2aten_course.exercises.feedback import WrongAnswer
from th2aten_course.exercises.file import RULES, Exercise, ExerciseFileError, Keys
from th2aten_course.exercises.folders import in_folder_of
from th2aten_course.exercises.literals import unpack_array


def blank(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """An output that holds no right answer by chance."""
    return np.full(shape, np.nan if np.dtype(dtype).kind in "fc" else 0x45454545).astype(dtype)


def _helpers() -> dict[str, Any]:
    rng = np.random.default_rng(0)

    def distinct(*shape: int) -> np.ndarray:
        return rng.permutation(math.prod(shape)).reshape(shape).astype(np.float32) + 1.5

    return {
        **{"np": np, "torch": torch, "ta": ta, "rng": rng, "nan": np.nan, "inf": np.inf},
        "blank": blank,
        "unpack_array": unpack_array,
        "distinct": distinct,
        "whole": lambda *shape: rng.integers(1, 10, shape).astype(np.float32),
        "fractions": lambda *shape: (2 * rng.integers(-20, 20, shape) + 1).astype(np.float32) / 8,
        "normal": lambda *shape: np.round(rng.normal(size=shape), 3).astype(np.float32),
        "floats": lambda *values: np.array(values, np.float32),
        "zeros": lambda *shape, dtype=np.float32: np.zeros(shape, dtype),
        "cdiv": lambda a, b: -(-a // b),
    }


class ExerciseCase:
    """`own` is the case's table. If an expression made that, its names have their values."""

    def __init__(self, exercise: Exercise, own: dict[str, Any], number: int | None) -> None:
        self.exercise, self.own, self.names = exercise, own, _helpers()
        self._keys: Keys = (exercise.id, "cases", *([] if number is None else [number]))
        self._python(exercise.rules["setup"], ("setup",), "exec")
        self.values = {key: own[key] for key in own if key not in {*RULES, "name"}}
        for key, value in self.values.items():
            ready = number is None
            self.names[key] = value if ready else self._evaluate(value, (*self._keys, key))
        self.title = own.get("name") or ", ".join(f"{k} = {v}" for k, v in self.values.items())

    def has(self, key: str) -> bool:
        return key in self.own or key in self.exercise.rules

    def source(self, key: str, default: Any = None) -> Any:
        """What the file has under a key: the case's own, or else the exercise's."""
        return self.own.get(key, self.exercise.rules.get(key, default))

    def rule(self, key: str, default: Any = None) -> Any:
        source = self.source(key)
        return default if source is None else self._evaluate(source, self._place(key))

    def table(self, key: str, common: bool = True) -> dict[str, Any]:
        """The exercise's table, with the case's entries over it."""
        shared = self.exercise.rules.get(key, {}) if common else {}
        first = self._evaluate(shared, (self.exercise.id, key))
        second = self._evaluate(self.own.get(key, {}), (*self._keys, key))
        if not isinstance(first, dict) or not isinstance(second, dict):
            raise self.error(key, "it must give a dict.")
        return first | second

    def numbers(self, key: str, default: Any = None) -> Any:
        value = self.rule(key, default)
        if value is not None and np.asarray(value).dtype.kind not in "biuf":
            raise self.error(key, f"it must give numbers, not {value!r:.40}.")
        return value if value is None else np.asarray(value)

    def refuse(self, keys: tuple[str, ...], kind: str) -> None:
        """A rule that cannot apply would be a check that cannot fail."""
        for key in filter(self.has, keys):
            raise self.error(key, f"it is only for {kind}, and the stub is not one.")

    def run(self, key: str) -> None:
        """Run the exercise's statements, and then the case's."""
        self._python(self.exercise.rules.get(key, ""), (self.exercise.id, key), "exec")
        self._python(self.own.get(key, ""), (*self._keys, key), "exec")

    def error(self, key: str, what: str) -> ExerciseFileError:
        return self.exercise.file.error(self._place(key), f"{what} (Case: {self.title}.)")

    def _place(self, key: str) -> Keys:
        return (*self._keys, key) if key in self.own else (self.exercise.id, key)

    def _evaluate(self, source: Any, keys: Keys) -> Any:
        if isinstance(source, dict):
            return {key: self._evaluate(value, (*keys, key)) for key, value in source.items()}
        if isinstance(source, list):
            return [self._evaluate(value, keys) for value in source]
        return self._python(f"({source}\n)", keys, "eval") if isinstance(source, str) else source

    def _python(self, source: str, keys: Keys, mode: str) -> Any:
        source = textwrap.dedent(source)
        try:
            with np.errstate(all="ignore"), in_folder_of(self.exercise):
                return eval(compile(source, "<exercise>", mode, optimize=0), self.names)
        except Exception as error:
            if isinstance(error, AssertionError) and keys[-1] == "check":
                raise WrongAnswer(str(error) or "It fails the exercise's own check.") from None
            raise self.exercise.file.error(keys, describe(error, source, "<exercise>")) from None


def describe(error: BaseException, source: str, filename: str) -> str:
    """An error in Python from the file, with its line if there are several."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    number = error.lineno if isinstance(error, SyntaxError) else lines[0] if lines else None
    message = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
    quoted = source.splitlines()[number - 1 : number] if number and source.count("\n") > 1 else []
    return "\n    ".join([message, *quoted])


def cases_of(exercise: Exercise) -> list[ExerciseCase]:
    """Each with its `given` run. The caller's random state stays as it is."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        tables = copy.deepcopy(exercise.rules["cases"])
        listed = isinstance(tables, list)
        if not listed:
            tables = ExerciseCase(exercise, {}, None).rule("cases")
            if not (tables and isinstance(tables, list) and {*map(type, tables)} == {dict}):
                raise exercise.file.error((exercise.id, "cases"), "it must give a list of dicts.")
        cases = [ExerciseCase(exercise, own, k if listed else None) for k, own in enumerate(tables)]
        for case in cases:
            case.run("given")
    return cases
