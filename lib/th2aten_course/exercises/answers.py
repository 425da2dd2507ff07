"""Reads an answer: CUDA C in a string, an ElementwiseKernel or ReductionKernel, or a function."""

import re
from inspect import isfunction
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import torch

import th2aten as ta
from th2aten_course.exercises.cases import describe
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.verdict import WrongAnswer
from th2aten_cuda.source import without_comments

EXPRESSIONS = ("map_expr", "reduce_expr", "post_map_expr", "identity")
OBJECTS = (ta.ElementwiseKernel, ta.ReductionKernel)
C_TYPES = {"float": "f4", "double": "f8", "half": "f2", "__half": "f2", "bool": "?", "int": "i4"}
C_TYPES |= {"unsigned": "u4", "unsigned int": "u4", "long long": "i8", "unsigned long long": "u8"}
C_TYPES |= {"short": "i2", "unsigned short": "u2", "signed char": "i1", "unsigned char": "u1"}
C_TYPES |= {"float2": "f4", "float4": "f4"}


class Parameter(NamedTuple):
    name: str
    type: str
    dtype: np.dtype | None
    output: bool


def define(exercise: Exercise, key: str) -> Any:
    """The answer that the exercise's "stub" or "solution" defines."""
    cell, names = getattr(exercise, key), {"ta": ta, "np": np, "torch": torch}
    try:
        exec(compile(cell, f"<{exercise.id}>", "exec"), names)
    except Exception as error:
        told = describe(error, cell, f"<{exercise.id}>")
        raise exercise.file.mistake((exercise.id, key), told) from None
    answer = names.get(exercise.variable)
    answer = answer.code if isinstance(answer, ta.RawKernel) else answer
    if not (isfunction(answer) or isinstance(answer, (str, *OBJECTS))):
        raise exercise.file.mistake(
            (exercise.id, key),
            f"it must be Python that sets {exercise.variable} to a string of CUDA C, "
            "a ta.ElementwiseKernel, a ta.ReductionKernel or a function.",
        )
    return answer


def _signatures(code: str) -> dict[str, str]:
    """The parameter list of each kernel, by its name."""
    bare = re.sub(r"__launch_bounds__\s*\([^)]*\)", "", without_comments(code))
    return dict(re.findall(r"__global__[^{;(]*\b(\w+)\s*\(([^)]*)\)", bare))


def kernel_name(exercise: Exercise, stub: str) -> str:
    """The kernel that the check launches: the one with the exercise's id, or else the last."""
    if not (names := list(_signatures(stub))):
        raise exercise.file.mistake((exercise.id, "stub"), "its string has no __global__ function.")
    return exercise.id if exercise.id in names else names[-1]


def parameters(exercise: Exercise, stub: Any) -> list[Parameter]:
    if not isinstance(stub, str):
        return [
            Parameter(p.name, p.type, _dtype(p.type * (p.type in np.sctypeDict)), p.output)
            for p in stub.parameters
        ]
    found = []
    for declaration in filter(str.strip, _signatures(stub)[kernel_name(exercise, stub)].split(",")):
        *words, name = re.findall(r"\w+", re.sub(r"\[.*", "", declaration))
        kind = " ".join(w for w in words if w not in ("const", "volatile", "__restrict__"))
        pointee, *pointer = re.split(r"[*\[]", declaration)
        output = bool(pointer) and not re.search(r"\bconst\b", pointee)
        found.append(Parameter(name, kind, _dtype(C_TYPES.get(kind, "")), output))
    return found


def _dtype(name: str) -> np.dtype | None:
    return np.dtype(name) if name else None


def texts(answer: Any) -> dict[str, str]:
    """The C in an answer, by the name of each piece."""
    if isinstance(answer, str | ta.RawKernel):
        return {"code": answer if isinstance(answer, str) else answer.code}
    if isinstance(answer, ta.ElementwiseKernel):
        return {"preamble": answer.preamble, "operation": answer.operation}
    return {key: getattr(answer, key) or "" for key in ("preamble", "reduce_type", *EXPRESSIONS)}


def bare_texts(answer: Any) -> list[str]:
    return [without_comments(text) for text in texts(answer).values()]


def same_form(exercise: Exercise, answer: Any, stub: Any) -> Any:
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
        name = kernel_name(exercise, stub)
        if not re.search(rf"__global__[^{{;]*\b{name}\s*\(", without_comments(answer)):
            raise WrongAnswer(f"The check launches `__global__ void {name}`: keep that name.")
    elif answer.parameters != stub.parameters:
        wanted = ", ".join(f"{p.type} {p.name}" for p in stub.parameters)
        raise WrongAnswer(f"The check needs the stub's parameters as they were: {wanted}.")
    return answer


def is_untouched(answer: Any, stub: Any) -> bool:
    """A function's stub includes the helpers and constants that its cell defines."""
    if isfunction(answer) != isfunction(stub) or _essence(answer) != _essence(stub):
        return False
    beside = stub.__globals__.items() if isfunction(stub) else ()
    pairs = [(value, answer.__globals__.get(name, value)) for name, value in beside]
    return all(_essence(given) in (None, _essence(now)) for given, now in pairs)


def _essence(value: Any) -> object:
    """What is left of it without comments and white space. None if that cannot be told."""
    if isfunction(value):
        defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        return _essence((value.__code__, *defaults))
    if isinstance(value, CodeType):
        inner = [_essence(c) if isinstance(c, CodeType) else c for c in value.co_consts]
        return value.co_code, inner, value.co_names
    if isinstance(value, (str, ta.RawKernel, *OBJECTS)):
        return [re.findall(r"\w+|\S", text) for text in bare_texts(value)]
    if isinstance(value, tuple | list):
        return [_essence(each) for each in value]
    return repr(value) if isinstance(value, int | float) else None
