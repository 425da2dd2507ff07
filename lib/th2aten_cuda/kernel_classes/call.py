"""How a call's arguments fill the parameters of an ElementwiseKernel or a ReductionKernel."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.lib.array_utils import normalize_axis_tuple

from th2aten_cuda import fast_path
from th2aten_cuda.arrays.dtypes import (
    FROM_NUMPY,
    NAMES,
    complex_number,
    dtype_name,
    is_inexact,
    largest,
    number,
)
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
from th2aten_cuda.kernel_classes.spec import KernelSpec, Layouts, Parameter
from th2aten_cuda.launch import Launch
from th2aten_cuda.loops.pointwise import clone, is_same_view, overlap


class Call:
    """One call's checked arguments: an Operand for each array, a NumPy scalar for the rest."""

    def __init__(self, spec: KernelSpec, arguments: Sequence[Any]) -> None:
        self.kernel, self.parameters, self.given = spec.name, spec.parameters, arguments
        self.has_outputs = len(arguments) == len(spec.parameters)  # the caller passed them
        self.from_op = False  # an op passes Operands, which it has checked
        self.values: list[Any] = []  # for each parameter, once `make_outputs` has run
        self.outputs: list[Operand] = []
        self.inputs: list[Operand] = []
        layouts: list[Layout | None] = []
        for p, value in zip(spec.parameters, arguments, strict=False):
            if type(value) is Operand:
                self.from_op = True
            elif p.output or is_array(value):
                value = (writable if p.output else read)(spec.name, p.name, value)
            else:
                layouts.append(None)
                self.values.append(value)
                continue
            layouts.append(value.layout)
            self.values.append(value)
            (self.outputs if p.output else self.inputs).append(value)
        self.layouts: Layouts = tuple(layouts)
        self.dtypes = _dtypes(spec.name, spec.parameters, len(arguments), self.layouts)
        self.first = (self.inputs or self.outputs)[0]
        self.where = self.first.layout
        self.numbers = []
        for k in range(len(layouts)) if None in layouts else ():
            if layouts[k] is None:
                self.values[k] = as_scalar(
                    spec.name, spec.parameters[k], self.dtypes[k], arguments[k]
                )
                self.numbers.append(self.values[k])

    def copy_overlapping_inputs(self, in_place: bool) -> None:
        """So that no element changes before it is read. `in_place` spares an output's own view."""
        for k, x in enumerate(self.inputs if self.outputs and not self.from_op else ()):
            if any(overlap(x, y) and not (in_place and is_same_view(x, y)) for y in self.outputs):
                self.inputs[k] = self.values[self.values.index(x)] = clone(x)
                self.layouts = tuple(v.layout if type(v) is Operand else None for v in self.values)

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

    def remember(
        self, start: Callable[..., None], members: Callable[[list[Any]], Any], as_tuple: bool
    ) -> None:
        """Leave a replay for the fast path.

        `start` takes a tuple of `members(numbers)` and the addresses of the outputs and inputs.
        """
        if self.from_op:
            return
        convert = [
            partial(as_scalar, self.kernel, p, dtype)
            for p, dtype, layout in zip(self.parameters, self.dtypes, self.layouts, strict=True)
            if layout is None
        ]

        def pack(*numbers: Any) -> Any:
            return members(list(map(operator.call, convert, numbers)))

        fast_path.remember(start, self.outputs, self.inputs, members(self.numbers), pack, as_tuple)

    def run(self, launch: Launch) -> None:
        """On the CPU."""
        given = [x if type(x) is Operand else x.tobytes() for x in self.values]
        self.write(run, launch, self.where, *given)

    def write(self, start: Callable[..., None], *arguments: Any) -> None:
        try:
            start(*arguments)
        except BaseException:
            self.results()  # some elements may have been written, and autograd must know
            raise

    def results(self) -> list[Any]:
        if not self.has_outputs:
            return [x.array for x in self.outputs]
        given = self.given[len(self.given) - len(self.outputs) :]
        return [
            a if a is x else mark_written(a, x) for a, x in zip(given, self.outputs, strict=True)
        ]


def refuse_stream(kernel: str, stream: object) -> None:
    if stream:
        raise NotImplementedError(f"{kernel}: stream= needs a GPU, and the operands are on the CPU")


def as_integer(kernel: str, what: str, value: Any) -> int:
    """A count of a launch's, which must be an integer."""
    try:
        return operator.index(value)
    except TypeError:
        hint = ". In Python `/` gives a float, and `//` an integer"
        hint = hint if isinstance(value, float) else ""
        raise TypeError(f"{kernel}: {what} must be an integer, not {value!r}{hint}") from None


def reduced_axes(kernel: str, axis: Any, ndim: int) -> Sizes:
    """`axis=` as a sorted tuple, counted from 0."""
    if axis is None:
        return tuple(range(ndim))
    asked = axis if np.iterable(axis) else [axis]
    return tuple(sorted(normalize_axis_tuple([as_integer(kernel, "axis", d) for d in asked], ndim)))


def as_scalar(kernel: str, p: Parameter, dtype: torch.dtype, value: Any) -> Any:
    """A number in its parameter's dtype. It may be rounded to a float, but changes no further."""
    if dtype.is_complex:
        value = complex_number(kernel, p.name, value, "a number or an array")
    else:
        value = number(kernel, p.name, value, "a real number or an array")
    convert = NAMES[dtype].numpy.type
    if is_inexact(dtype):
        if not largest(dtype) < max(abs(value.real), abs(value.imag)) < math.inf:
            return convert(value)
        with np.errstate(over="ignore"):
            scalar = convert(value)
        fits = not np.isinf(scalar)
    else:
        try:
            fits = int(scalar := convert(value)) == value
        except (OverflowError, ValueError):  # the second for a NaN
            fits = False
    if not fits:
        raise ValueError(
            f"{kernel}: {p.name} = {value} does not fit {dtype_name(dtype)}, the type of "
            f"`{p.type} {p.name}` in this call; declare one that holds it, as in `float64 {p.name}`"
        )
    return scalar


@lru_cache(maxsize=4096)
def _dtypes(
    kernel: str, parameters: tuple[Parameter, ...], count: int, layouts: Layouts
) -> tuple[torch.dtype, ...]:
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
    return tuple(dtypes)
