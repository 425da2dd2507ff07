"""Reads an answer: CUDA C in a string, an ElementwiseKernel or ReductionKernel, or a function."""

import re
from inspect import isfunction
from typing import Any

import numpy as np

import th2aten as ta
from th2aten.course.exercises.catalog import Exercise
from th2aten.course.exercises.verdict import WrongAnswer
from th2aten.launch.source import without_comments

EXPRESSIONS = ("map_expr", "reduce_expr", "post_map_expr", "identity")


def define(exercise: Exercise, cell: str) -> Any:
    """The answer that a cell, such as the exercise's stub, defines."""
    names: dict[str, Any] = {"ta": ta, "np": np}
    exec(compile(cell, f"<{exercise.id}>", "exec"), names)
    return names[exercise.variable]


def texts(answer: Any) -> dict[str, str]:
    """The C in an answer, by the name under which the compiler reports each piece."""
    if isinstance(answer, str):
        return {"your kernel": answer}
    if isinstance(answer, ta.ElementwiseKernel):
        return {"preamble": answer.preamble, "operation": answer.operation}
    return {key: getattr(answer, key) or "" for key in ("preamble", "reduce_type", *EXPRESSIONS)}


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
        if not re.search(rf"__global__[^{{;]*\b{exercise.id}\s*\(", without_comments(answer)):
            raise WrongAnswer(
                f"The check launches `__global__ void {exercise.id}`: keep that name."
            )
    elif answer.parameters != stub.parameters:
        wanted = ", ".join(f"{p.type} {p.name}" for p in stub.parameters)
        raise WrongAnswer(f"The check needs the stub's parameters as they were: {wanted}.")
    return answer


def essence(answer: Any) -> object:
    """What is left of an answer without its comments and white space."""
    if isfunction(answer):
        code = answer.__code__
        return code.co_code, code.co_consts, code.co_names
    if not isinstance(answer, str | ta.ElementwiseKernel | ta.ReductionKernel):
        return answer
    return [re.findall(r"\w+|\S", without_comments(c)) for c in texts(answer).values()]
