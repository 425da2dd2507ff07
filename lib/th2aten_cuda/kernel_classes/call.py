"""CuPy's parameter lists, such as "raw T x, float32 a", and how a call's arguments fill them."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_cuda import fast_path
from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES, dtype_name, number
from th2aten_cuda.arrays.layout import Layout, Sizes
from th2aten_cuda.arrays.operands import (
    Operand,
    allocate,
    empty,
    is_array,
    mark_written,
    read,
    require_same_device,
    writable,
)
from th2aten_cuda.dispatch import run
from th2aten_cuda.launch import Launch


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
        self.kernel, self.parameters, self.given = kernel, parameters, arguments
        self.values: list[Any] = []  # for each parameter, once `make_outputs` has run
        self.outputs: list[Operand] = []
        self.inputs: list[Operand] = []
        layouts: list[Layout | None] = []
        for p, value in zip(parameters, arguments, strict=False):
            if type(value) is not Operand:  # if it is, it comes from an op, which has checked it
                if not (p.output or is_array(value)):
                    layouts.append(None)
                    self.values.append(value)
                    continue
                value = (writable if p.output else read)(kernel, p.name, value)
            layouts.append(value.layout)
            self.values.append(value)
            (self.outputs if p.output else self.inputs).append(value)
        self.layouts = tuple(layouts)  # for each value; None for a number
        self.dtypes = _dtypes(kernel, tuple(parameters), len(arguments), self.layouts)
        self.first = (self.inputs or self.outputs)[0]
        self.numbers = []
        for k in range(len(layouts)) if None in layouts else ():
            if layouts[k] is None:
                self.values[k] = _number(kernel, parameters[k], self.dtypes[k], arguments[k])
                self.numbers.append(self.values[k])

    def make_outputs(self, shape: Sizes, layout: Callable[..., Layout] | None = None) -> None:
        """Check the outputs, or make them: row-major, unless `layout` gives one for a dtype."""
        for p, x in zip(self.parameters[::-1], self.outputs[::-1], strict=False):
            if not p.raw and x.layout.shape != shape:
                raise ValueError(
                    f"{self.kernel}: {p.name} has shape {x.layout.shape}, "
                    f"but the result has shape {shape}"
                )
        like = self.first
        for dtype in self.dtypes[len(self.values) :]:
            made = allocate(layout(dtype), like) if layout else empty(shape, dtype, like)
            self.values.append(made)
            self.outputs.append(made)
            self.layouts += (made.layout,)

    def remember(self, kernel: object, start: Callable[[list[Any]], object]) -> None:
        """Let a call like this one take the short way, unless it brought its own outputs.

        `start` is given a value for each parameter: an address, or a NumPy scalar.
        """
        if len(self.given) == len(self.values) or self.from_op:
            return
        name, fields = (
            self.kernel,
            list(zip(self.parameters, self.dtypes, self.layouts, strict=True)),
        )

        def with_numbers(values: list[Any]) -> object:
            pairs = zip(fields, values, strict=True)
            return start(
                [x if array else _number(name, p, dtype, x) for (p, dtype, array), x in pairs]
            )

        results, inputs = [x.layout for x in self.outputs], self.values[: len(self.given)]
        fast_path.remember(kernel, inputs, results, with_numbers if self.numbers else start)

    @property
    def from_op(self) -> bool:
        return any(type(value) is Operand for value in self.given)

    def run(self, launch: Launch) -> None:
        """On the CPU."""
        given = [x if type(x) is Operand else x.tobytes() for x in self.values]
        self.write(run, launch, self.first.layout, *given)

    def write(self, start: Callable[..., None], *arguments: Any) -> None:
        try:
            start(*arguments)
        except BaseException:
            self.results()  # some elements may have been written, and autograd must know
            raise

    def results(self) -> list[Any]:
        if len(self.given) < len(self.values):
            return [x.array for x in self.outputs]
        given = self.given[len(self.given) - len(self.outputs) :]
        return [
            a if a is x else mark_written(a, x) for a, x in zip(given, self.outputs, strict=True)
        ]


def whole(kernel: str, what: str, value: Any) -> int:
    """A count of a launch's, which must be an integer."""
    try:
        return operator.index(value)
    except TypeError:
        hint = ". In Python `/` gives a float, and `//` an integer" * isinstance(value, float)
        raise TypeError(f"{kernel}: {what} must be an integer, not {value!r}{hint}") from None


def _number(kernel: str, p: Parameter, dtype: torch.dtype, value: Any) -> Any:
    value = number(kernel, p.name, value, "a real number or an array")
    try:
        return NAMES[dtype].numpy.type(value)
    except (OverflowError, ValueError):  # the second for a NaN
        raise ValueError(f"{kernel}: {p.name} = {value} does not fit {dtype_name(dtype)}") from None


@lru_cache(maxsize=4096)
def _dtypes(
    kernel: str, parameters: tuple[Parameter, ...], count: int, layouts: tuple[Layout | None, ...]
) -> list[torch.dtype]:
    """The dtype of each parameter, given `count` arguments with these layouts."""
    inputs = [p for p in parameters if not p.output]
    if count not in (len(inputs), len(parameters)):
        raise TypeError(
            f"{kernel} takes {len(inputs)} arguments ({', '.join(p.name for p in inputs)}), "
            f"or {len(parameters)} with its outputs, not {count}"
        )
    arrays = {p: x for p, x in zip(parameters, layouts, strict=False) if x}
    if not arrays:
        raise TypeError(f"{kernel}: at least one argument must be an array")
    letters = {p.type: x.dtype for p, x in reversed(arrays.items())}
    first, dtypes = next(iter(arrays)), []
    for p in parameters:
        if p in arrays:
            require_same_device(kernel, first.name, arrays[first], p.name, arrays[p])
        if len(p.type) == 1 and p.type not in letters:
            raise TypeError(
                f"{kernel}: no array says what {p.type} is in `{p.type} {p.name}`; "
                "name a dtype there, such as float32"
            )
        if len(p.type) > 1 and np.dtype(p.type) not in FROM_NUMPY:
            raise TypeError(f"{kernel}: `{p.type} {p.name}` is only possible on CuPy arrays")
        dtypes.append(letters[p.type] if len(p.type) == 1 else FROM_NUMPY[np.dtype(p.type)])
        if p in arrays and arrays[p].dtype is not dtypes[-1]:
            raise TypeError(
                f"{kernel}: {p.name} has dtype {dtype_name(arrays[p].dtype)}, but `{p.type} "
                f"{p.name}` needs {dtype_name(dtypes[-1])}; these kernels do not promote"
            )
    return dtypes
