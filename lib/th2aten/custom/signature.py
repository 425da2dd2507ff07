"""CuPy's parameter lists, such as "raw T x, float32 a", and how a call's arguments fill them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten.dtypes import FROM_NUMPY, NAMES, number, short
from th2aten.launch import Launch, run
from th2aten.layout import Layout, Sizes
from th2aten.operands import (
    Operand,
    empty,
    is_array,
    mark_written,
    read,
    require_same_device,
    writable,
)


class Parameter(NamedTuple):
    name: str
    type: str  # a dtype's name, or one letter that stands for the dtype of an argument
    raw: bool
    output: bool


def parse(kernel: str, text: str, output: bool) -> list[Parameter]:
    parameters = []
    for item in text.split(",") if text.strip() else []:
        words = item.split()
        if len(words) < 2 or words[:-2] not in ([], ["raw"]) or not words[-1].isidentifier():
            raise ValueError(
                f"{kernel}: cannot read the parameter {item.strip()!r}; "
                "write a type and a name, as in 'float32 x', 'T x' or 'raw T x'"
            )
        if len(words[-2]) > 1:
            try:
                np.dtype(words[-2])
            except TypeError:
                raise ValueError(
                    f"{kernel}: {words[-2]!r} in {item.strip()!r} is no type; "
                    "write a NumPy name such as float32, or one letter such as T"
                ) from None
        parameters.append(Parameter(words[-1], words[-2], len(words) == 3, output))
    return parameters


def refuse_stream(kernel: str, stream: object) -> None:
    if stream:
        raise NotImplementedError(f"{kernel}: stream= needs a GPU, and the operands are on the CPU")


class Call:
    """One call's checked arguments: an Operand for each array, a NumPy scalar for the rest."""

    def __init__(self, kernel: str, parameters: list[Parameter], arguments: Sequence[Any]) -> None:
        inputs = [p for p in parameters if not p.output]
        if len(arguments) not in (len(inputs), len(parameters)):
            raise TypeError(
                f"{kernel} takes {len(inputs)} arguments ({', '.join(p.name for p in inputs)}), "
                f"or {len(parameters)} with its outputs, not {len(arguments)}"
            )
        self.kernel, self.parameters = kernel, parameters
        self.given = dict(zip(parameters, arguments, strict=False))
        self.arrays: dict[Parameter, Operand] = {}
        self.letters: dict[str, torch.dtype] = {}
        for p, value in self.given.items():
            if isinstance(value, Operand):  # from an op, which has checked it
                self.arrays[p] = value
            elif p.output or is_array(value):
                self.arrays[p] = (writable if p.output else read)(kernel, p.name, value)
        if not self.arrays:
            raise TypeError(f"{kernel}: at least one argument must be an array")
        first, self.first = next(iter(self.arrays.items()))
        for p, operand in self.arrays.items():
            require_same_device(kernel, first.name, self.first.layout, p.name, operand.layout)
            if len(p.type) == 1:
                self.letters.setdefault(p.type, operand.layout.dtype)
            if operand.layout.dtype is not self.dtype(p):
                raise TypeError(
                    f"{kernel}: {p.name} has dtype {short(operand.layout.dtype)}, but `{p.type} "
                    f"{p.name}` needs {short(self.dtype(p))}; these kernels do not promote"
                )
        self.from_op = isinstance(self.given[first], Operand)
        self.numbers = {p: self._number(p) for p in self.given if p not in self.arrays}

    def dtype(self, p: Parameter) -> torch.dtype:
        if len(p.type) == 1:
            if p.type not in self.letters:
                raise TypeError(
                    f"{self.kernel}: no array says what {p.type} is in `{p.type} {p.name}`; "
                    "name a dtype there, such as float32"
                )
            return self.letters[p.type]
        if np.dtype(p.type) not in FROM_NUMPY:
            raise TypeError(f"{self.kernel}: `{p.type} {p.name}` is only possible on CuPy arrays")
        return FROM_NUMPY[np.dtype(p.type)]

    def _number(self, p: Parameter) -> Any:
        value = number(self.kernel, p.name, self.given[p], "a real number or an array")
        try:
            return NAMES[self.dtype(p)].numpy.type(value)
        except OverflowError:
            raise ValueError(
                f"{self.kernel}: {p.name} = {value} does not fit {short(self.dtype(p))}"
            ) from None

    def make_outputs(self, shape: Sizes) -> None:
        for p in self.parameters:
            if p.output and p not in self.arrays:
                self.arrays[p] = empty(shape, self.dtype(p), self.first)
            elif p.output and not p.raw and self.arrays[p].layout.shape != shape:
                raise ValueError(
                    f"{self.kernel}: {p.name} has shape {self.arrays[p].layout.shape}, "
                    f"but the result has shape {shape}"
                )

    def layouts(self) -> tuple[Layout | None, ...]:
        """For each parameter, its array's layout, or None for a number."""
        return tuple(self.arrays[p].layout if p in self.arrays else None for p in self.parameters)

    def run(self, launch: Launch) -> None:
        """On the CPU."""
        given = [x if isinstance(x, Operand) else x.tobytes() for x in self.values()]
        try:
            run(launch, self.first.layout, *given)
        except BaseException:
            self.results()  # some elements may have been written, and autograd must know
            raise

    def values(self) -> list[Any]:
        return [self.arrays[p] if p in self.arrays else self.numbers[p] for p in self.parameters]

    def results(self) -> tuple[Any, ...]:
        outputs = [p for p in self.parameters if p.output]
        for p in outputs:
            if is_array(self.given.get(p)):
                mark_written(self.given[p], self.arrays[p])
        return tuple(self.given.get(p, self.arrays[p].array) for p in outputs)
