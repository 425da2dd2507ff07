"""Reads an answer: CUDA C in a string, an ElementwiseKernel or ReductionKernel, or a function."""

import re
from inspect import isfunction
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import torch

import th2aten as ta
from th2aten_course.exercises.cases import describe
from th2aten_course.exercises.feedback import WrongAnswer
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.folders import in_folder_of
from th2aten_cuda.signature import ParameterType, declared_kernels
from th2aten_cuda.source import without_comments

EXPRESSIONS = ("map_expr", "reduce_expr", "post_map_expr", "identity")
OBJECTS = (ta.ElementwiseKernel, ta.ReductionKernel)


class StubParameter(NamedTuple):
    name: str
    dtype: np.dtype | None  # None for a struct, and for a placeholder
    output: bool
    placeholder: str = ""  # such as T


def define(exercise: Exercise, key: str) -> Any:
    """The answer that the exercise's "stub" or "solution" defines."""
    cell, names = getattr(exercise, key), {"ta": ta, "np": np, "torch": torch}
    try:
        with in_folder_of(exercise):
            exec(compile(cell, f"<{exercise.id}>", "exec"), names)
    except Exception as error:
        message = describe(error, cell, f"<{exercise.id}>")
        raise exercise.file.error((exercise.id, key), message) from None
    answer = names.get(exercise.variable)
    answer = answer.code if isinstance(answer, ta.RawKernel) else answer
    if not (isfunction(answer) or isinstance(answer, (str, *OBJECTS))):
        raise exercise.file.error(
            (exercise.id, key),
            f"it must be Python that sets {exercise.variable} to a string of CUDA C, "
            "a ta.ElementwiseKernel, a ta.ReductionKernel or a function.",
        )
    return answer


def kernel_name(exercise: Exercise, stub: str) -> str:
    """The kernel that the check launches: the one with the exercise's id, or else the last."""
    if not (names := list(declared_kernels(stub))):
        raise exercise.file.error((exercise.id, "stub"), "its string has no __global__ function.")
    return exercise.id if exercise.id in names else names[-1]


def parameters(exercise: Exercise, stub: Any) -> list[StubParameter]:
    """What the check passes to a kernel. In CUDA C, a pointer that is not const is an output."""
    if not isinstance(stub, str):
        return [
            StubParameter(p.name, None, p.output, p.type)
            if len(p.type) == 1
            else StubParameter(p.name, np.dtype(p.type), p.output)
            for p in stub.parameters
        ]
    if stored := exercise.rules.get("parameters"):  # in a learner's copy
        return [StubParameter(name, np.dtype(t) if t else None, out) for name, t, out in stored]
    kernel = kernel_name(exercise, stub)
    try:
        types = _parameter_types(stub, kernel)
    except ta.CompileError:  # the exercise may be to make it compile
        try:
            types = _parameter_types(define(exercise, "solution"), kernel)
        except ta.CompileError as error:
            raise exercise.file.error((exercise.id, "solution"), str(error)) from None
    names = declared_kernels(stub)[kernel]
    if len(names) != len(types):
        raise exercise.file.error((exercise.id, "stub"), f"name each parameter of {kernel}.")
    return [
        StubParameter(name, kind.item, kind.pointer and not kind.const)
        for name, kind in zip(names, types, strict=True)
    ]


def _parameter_types(code: str, kernel: str) -> list[ParameterType]:
    with ta.simulate():  # so that a check of this code needs no second build
        return ta.RawKernel(code, kernel).parameter_types() or []


def with_preamble(exercise: Exercise, answer: Any) -> ta.ElementwiseKernel:
    if not isinstance(answer, ta.ElementwiseKernel):
        raise exercise.file.error((exercise.id, "preamble"), "it is only for an ElementwiseKernel.")
    spec = answer.spec
    code: dict[str, Any] = dict(spec.texts)
    code["preamble"] = f'{exercise.preamble}\n#line 1 "preamble"\n{answer.preamble}'
    return ta.ElementwiseKernel(*spec.declarations(), name=spec.name, options=spec.options, **code)


def texts(answer: Any) -> dict[str, str]:
    """The C in an answer, by the name of each piece."""
    if isinstance(answer, str | ta.RawKernel):
        return {"code": answer if isinstance(answer, str) else answer.code}
    if isinstance(answer, ta.ElementwiseKernel):
        return {"preamble": answer.preamble, "operation": answer.operation}
    return {key: getattr(answer, key) or "" for key in ("preamble", "reduce_type", *EXPRESSIONS)}


def uncommented_texts(answer: Any) -> list[str]:
    return [without_comments(text) for text in texts(answer).values()]


def require_same_kind(exercise: Exercise, answer: Any, stub: Any) -> Any:
    """Return the answer if it can take the stub's place, and explain if not."""
    if isinstance(stub, str) and isinstance(answer, ta.RawKernel):
        answer = answer.code
    if not (callable(answer) if isfunction(stub) else isinstance(answer, type(stub))):
        kind = "function" if isfunction(stub) else f"ta.{type(stub).__name__}"
        raise WrongAnswer(
            f"The answer must be a {'string of CUDA C' if isinstance(stub, str) else kind}, "
            f"not a {type(answer).__name__}. Edit the stub, run it, and pass {exercise.variable}."
        )
    if isfunction(stub):
        return answer
    for label, text in texts(answer).items():
        if not isinstance(text, str):
            raise WrongAnswer(f"{label} must be a string of CUDA C, not a {type(text).__name__}.")
    if isinstance(stub, str):
        if not exercise.op and (name := kernel_name(exercise, stub)) not in declared_kernels(
            answer
        ):
            raise WrongAnswer(f"The check launches `__global__ void {name}`: keep that name.")
    elif answer.parameters != stub.parameters:
        wanted = ", ".join(f"{p.type} {p.name}" for p in stub.parameters)
        raise WrongAnswer(f"The check needs the stub's parameters as they were: {wanted}.")
    return answer


def is_untouched(answer: Any, stub: Any) -> bool:
    """A function's stub includes the helpers and constants that its cell defines."""
    if isfunction(answer) != isfunction(stub) or _normalized(answer) != _normalized(stub):
        return False
    cell_names = stub.__globals__.items() if isfunction(stub) else ()
    pairs = [(value, answer.__globals__.get(name, value)) for name, value in cell_names]
    return all(_normalized(given) in (None, _normalized(now)) for given, now in pairs)


def _normalized(value: Any) -> object:
    """A form to compare, without comments or white space. None for a value that has none."""
    if isfunction(value):
        defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        return _normalized((value.__code__, *defaults))
    if isinstance(value, CodeType):
        inner = [_normalized(c) if isinstance(c, CodeType) else c for c in value.co_consts]
        return value.co_code, inner, value.co_names
    if isinstance(value, (str, ta.RawKernel, *OBJECTS)):
        return [re.findall(r"\w+|\S", text) for text in uncommented_texts(value)]
    if isinstance(value, tuple | list):
        return [_normalized(each) for each in value]
    return repr(value) if isinstance(value, int | float) else None
