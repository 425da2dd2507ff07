"""Runs an answer on one case: makes its arguments, calls or launches it, and keeps the result."""

import copy
import inspect
import traceback
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch

import th2aten as ta
from th2aten_check.closeness import mismatches
from th2aten_course.exercises import answers, runaway
from th2aten_course.exercises.cases import ExerciseCase, blank
from th2aten_course.exercises.compare import Difference, Matcher, broadcasts, numpy
from th2aten_course.exercises.feedback import WrongAnswer
from th2aten_course.exercises.folders import InFolder
from th2aten_cuda.arrays.layout import CPU
from th2aten_cuda.arrays.operands import is_array
from th2aten_cuda.signature import ParameterType
from th2aten_cuda.simulator import Report, Simulation, TooLarge

MAX_STEPS = 2**25  # about a second
RAW_RULES = ("grid", "block", "shared_mem", "one_writer", "owners")


class Harness:
    """`references` has the results that count as right, and `got` the answer's once it has run."""

    got: Any = None
    launch: Report | None = None

    def __init__(self, case: ExerciseCase, answer: Any) -> None:
        self.case, self.title, self.answer = case, case.title, answer
        if not case.has("reference") and not case.has("check"):
            raise case.error("reference", "it needs a reference, or a check.")
        want, source = case.rule("reference"), case.source("reference")
        self.references: list[Any] = []
        if source is not None:
            self.references = want if isinstance(source, list) else [want]
        tolerances = case.numbers("rtol"), case.numbers("atol", 0)
        self.matcher = Matcher(*tolerances, case.table("show"))

    def given(self, name: str) -> Any:
        if name not in self.case.names:
            raise self.case.error("given", f"neither it nor the case sets the argument {name}.")
        return self.case.names[name]

    def run(self) -> None:
        """Raises WrongAnswer if the answer gives no result, or does harm on the way."""
        raise NotImplementedError

    def difference(self, want: Any, key: str = "reference") -> Difference | None:
        return self.matcher.compare(self.got, want, "result")


class FunctionHarness(Harness):
    def __init__(self, case: ExerciseCase, stub: Any, answer: Any) -> None:
        case.refuse((*RAW_RULES, "axis", "budget", "advice"), "a kernel")
        case.names.setdefault("answer", InFolder(answer, Path.cwd()))
        super().__init__(case, answer)
        self.arguments = {name: self.given(name) for name in inspect.signature(stub).parameters}
        for name, value in self.arguments.items():
            if inspect.isfunction(value) and value.__globals__ is case.names:  # the file's own
                own = InFolder(value, case.exercise.file.path.parent)
                self.arguments[name] = case.names[name] = own

    def run(self) -> None:
        copies = {name: _copy(value) for name, value in self.arguments.items()}
        try:
            self.got = runaway.call_with_timeout(self.answer, *copies.values())
        except (runaway.TimedOut, WrongAnswer) as error:
            raise WrongAnswer(str(error)) from None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)[2:]
            own = [frame for frame in frames if frame.filename == frames[0].filename]
            line = f" on line {own[-1].lineno}" if own else ""
            raise WrongAnswer(f"It raised {type(error).__name__}{line}: {error}") from None
        self.case.names["got"] = self.got
        _require_unchanged(self.arguments, copies)


class KernelHarness(Harness):
    """Its `got` is a dict of the outputs."""

    def __init__(
        self, case: ExerciseCase, stub: Any, answer: Any, parameters: list[answers.StubParameter]
    ) -> None:
        self.parameters = parameters
        self.raw, self.options = isinstance(stub, str), {}
        case.refuse(() if self.raw else RAW_RULES, "a string of CUDA C")
        case.refuse(() if isinstance(stub, ta.ReductionKernel) else ("axis",), "a ReductionKernel")
        if self.raw:
            block = case.names["block"] = _sizes(case, "block")
            grid = case.names["grid"] = _sizes(case, "grid")
            self.shape = [tuple(np.atleast_1d(sizes).tolist()) for sizes in (grid, block)]
            self.options = {"shared_mem": case.rule("shared_mem", 0)}
        elif isinstance(stub, ta.ReductionKernel):
            axis = case.rule("axis")
            self.options = {"axis": tuple(axis) if isinstance(axis, list) else axis}
        case.names.setdefault("answer", answer)
        super().__init__(case, answer)
        self.outputs = [p.name for p in self.parameters if p.output]
        self.references = [self._by_output(want, "reference") for want in self.references]
        self.checked = list(self.references[0]) if self.references else self.outputs
        self.arguments = {p.name: self._argument(p) for p in self.parameters}
        if self.raw:
            self.matcher = self.matcher._replace(flat=True)
            self.answer = _BitsKernel(answer.code, answer.name)
            self.answer.untyped = [_passes_bits(p, self.arguments[p.name]) for p in parameters]
            on = f"{_count(self.shape[0], 'block')} of {_count(self.shape[1], 'thread')}"
            self.title = f"{self.title}, {on}".removeprefix(", ")
        elif isinstance(stub, ta.ElementwiseKernel) and not case.has("show"):
            inputs = {k: x for k, x in self.arguments.items() if k not in self.outputs}
            self.matcher = self.matcher._replace(shown=inputs)

    def _by_output(self, want: Any, key: str) -> dict[str, Any]:
        named = want if isinstance(want, dict) else {(self.outputs or [""])[0]: want}
        unclear = named is not want and key == "reference" and len(self.outputs) > 1
        if unclear or not named or named.keys() - {*self.outputs}:
            what = f"it must say which of the stub's outputs it is for: {self.outputs}."
            raise self.case.error(key, what)
        return named

    def _argument(self, parameter: answers.StubParameter) -> Any:
        name, dtype = parameter.name, parameter.dtype
        if name not in self.case.names and self.references and name in self.checked:
            want = numpy(self.references[0][name])
            shape = want.shape or ((1,) if self.raw else ())
            return blank(*shape, dtype=dtype or self._bound_dtype(parameter) or want.dtype)
        value = self.given(name)
        if not is_array(value) and not isinstance(value, int | float | complex | np.generic):
            what = f"{name} must be an array or a number, not a {type(value).__name__}."
            raise self.case.error(name if name in self.case.own else "given", what)
        floating = dtype and dtype.kind == "f" and not is_array(value)
        return dtype.type(value) if dtype and floating else value

    def _bound_dtype(self, output: answers.StubParameter) -> Any:
        """The dtype that an input gives the output's placeholder, such as T."""
        same = [p for p in self.parameters if p.placeholder == output.placeholder != ""]
        peers = [self.case.names.get(p.name) for p in same]
        return next((numpy(peer).dtype for peer in peers if is_array(peer)), None)

    def run(self) -> None:
        self.got = self._launch(self.arguments)
        code = "\n".join(answers.uncommented_texts(self.answer))
        self.case.names.update(got=_unwrapped(self.got), launch=self.launch, code=code)
        self.case.names["again"] = lambda **other: _unwrapped(self._launch(self.arguments | other))

    def _launch(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # By identity, so that an array which is passed twice has one address.
        fresh = {id(value): _copy(value) for value in arguments.values()}
        if any(map(torch.is_tensor, fresh.values())):  # a kernel takes one library's arrays
            fresh = {k: torch.as_tensor(x) if is_array(x) else x for k, x in fresh.items()}
        copies = {name: fresh[id(value)] for name, value in arguments.items()}
        try:
            with Simulation("record", MAX_STEPS) as simulation:
                if self.raw:
                    self.answer(*self.shape, [*copies.values()], **self.options)
                else:
                    self.answer(*copies.values(), **self.options)
        except TooLarge:
            raise WrongAnswer(runaway.ENDLESS.format("")) from None
        except (ta.CompileError, ta.KernelFault, TypeError, ValueError) as error:
            raise WrongAnswer(str(error)) from None
        self.launch = simulation.launches[-1] if simulation.launches else None
        for fault in simulation.faults[:1]:
            advice = self.case.source("advice", {}).get(fault.kind)
            facts = str(fault).removesuffix(fault.fix).rstrip()
            raise WrongAnswer(f"{facts}\n{advice}" if advice else str(fault))
        written = [copies[name] for name in self.outputs]
        inputs = [k for k, x in copies.items() if not any(x is output for output in written)]
        _require_unchanged({name: arguments[name] for name in inputs}, copies)
        return {name: copies[name] for name in self.outputs}

    def own_name(self, name: str) -> str:
        """What a raw answer calls a parameter of the stub, once it has been launched."""
        assert self.launch
        return self.launch.trace.launch.given[list(self.arguments).index(name)].name

    def unset(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Masks of an output's elements that kept their first value, and of those made from it.

        NaN cannot tell them apart, nor from a computed NaN, so it runs again on another filling.
        """
        first = numpy(self.arguments[name])
        if name in self.case.names:  # it was given, so its first value has a meaning
            return np.zeros(first.shape, bool), np.zeros(first.shape, bool)
        other = np.full_like(first, 0 if first.dtype == bool else 77)
        got, again = (
            numpy(self.got[name]),
            numpy(self._launch(self.arguments | {name: other})[name]),
        )
        kept = (again == other) & ~mismatches(got, first, 0, 0).numpy()
        return kept, ~kept & mismatches(got, again, 0, 0).numpy()

    def difference(self, want: Any, key: str = "reference") -> Difference | None:
        for name, values in self._by_output(want, key).items():
            got, values = self.got[name], numpy(values)
            shape = tuple(got.shape)
            values = values.reshape(shape) if values.size == np.prod(shape) else values
            if not broadcasts(values, shape):
                what = f"it must give numbers of the shape of {name}, {shape}, not {values.shape}."
                raise self.case.error(key, what)
            if found := self.matcher.compare(got, np.broadcast_to(values, shape), name):
                return found
        return None


class _BitsKernel(ta.RawKernel):
    """Takes any array for the parameters that `untyped` marks, as a void* would."""

    untyped: list[bool]

    def parameter_types(self, device: int = CPU) -> list[ParameterType]:
        types, marks = super().parameter_types(device) or [], chain(self.untyped, repeat(False))
        return [t._replace(item=None) if bits else t for t, bits in zip(types, marks, strict=False)]


def _passes_bits(parameter: answers.StubParameter, value: Any) -> bool:
    """A file may give an integer pointer floats of its size, or elements to pack or split."""
    dtype = parameter.dtype
    if not (dtype and dtype.kind in "iub" and is_array(value)) or numpy(value).dtype == dtype:
        return False
    return dtype.itemsize in (1, value.itemsize) or value.itemsize < 4


def _unwrapped(outputs: dict[str, Any]) -> Any:
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def _count(sizes: tuple[int, ...], noun: str) -> str:
    return f"1 {noun}" if sizes == (1,) else f"{' × '.join(map(str, sizes))} {noun}s"


def _sizes(case: ExerciseCase, key: str) -> Any:
    sizes = case.rule(key)
    array = np.atleast_1d(sizes)
    if array.dtype.kind not in "iu" or array.ndim > 1 or not 0 < array.size <= 3 or array.min() < 1:
        raise case.error(key, f"CUDA C needs 1 to 3 whole numbers above 0 here, not {sizes!r}.")
    return sizes


def _copy(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().clone(memory_format=torch.contiguous_format)
    if isinstance(value, np.ndarray):
        return value.copy()
    return copy.deepcopy(value) if isinstance(value, list | dict | set) else value


def _require_unchanged(before: dict[str, Any], after: dict[str, Any]) -> None:
    for name, value in before.items():
        if is_array(value) and (found := Matcher(0).compare(after[name], value, name)):
            raise WrongAnswer(f"It changed {name}, which is an input: {found.text}")
