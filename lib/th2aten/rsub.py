"""rsub, and the rsub_ that pytorch/pytorch#25115 proposed."""

import math
import struct
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from th2aten.rungs.pointwise import Pointwise, check_fit
from th2aten_cuda.arrays.dtypes import NAMES, dtype_name, largest, number, promote
from th2aten_cuda.arrays.layout import broadcast_shape
from th2aten_cuda.arrays.operands import (
    Array,
    Operand,
    is_array,
    mark_written,
    read,
    require_same_device,
    writable,
)
from th2aten_cuda.fast_path import op_again
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.pointwise import copy
from th2aten_cuda.source import source


@cache
def cupy_kernel(dtype: torch.dtype, other_is_array: bool = False) -> ElementwiseKernel:
    """CuPy casts a number to its declared type, so numbers are declared in the compute type."""
    compute = np.dtype(NAMES[dtype].math).name
    operands = "T other, T x" if other_is_array else f"T x, {compute} other"
    return ElementwiseKernel(
        f"{operands}, {compute} alpha",
        "T y",
        "y = rsub_op<T>(x, other, alpha)",
        "rsub_cupy",
        preamble=source("rsub.cuh"),
    )


FROM_NUMBER = Pointwise("RsubFromNumber", source("rsub.cuh"), cupy_kernel)
FROM_ARRAY = Pointwise("Rsub", source("rsub.cuh"), partial(cupy_kernel, other_is_array=True))


def rsub(x: Array, other: Array | float, *, alpha: float = 1, kernel: str = "tuned") -> Array:
    """other - alpha * x"""
    kernel = "aten" if kernel == "before" else kernel  # only rsub_ was new
    if (y := _again("rsub", x, other, alpha, kernel)) is not None:
        return y
    return _rsub("rsub", read("rsub", "x", x), other, alpha, kernel, None).array


def rsub_(x: Array, other: Array | float, *, alpha: float = 1, kernel: str = "tuned") -> Array:
    """`rsub` in place. Returns `x`, whose shape and dtype must hold the result."""
    if kernel != "before" and _again("rsub_", x, other, alpha, kernel) is not None:
        return x
    a = writable("rsub_", "x", x)
    return mark_written(x, _rsub("rsub_", a, other, alpha, kernel, a))


def _again(op: str, x: Array, other: Any, alpha: Any, rung: str) -> Array | None:
    """The short way, for plain numbers that no floating dtype refuses."""
    plain = type(other) in (int, float) and type(alpha) in (int, float)
    if not (plain and abs(other) < 1e18 and abs(alpha) < 1e18):
        return None
    members = "2d" if getattr(x, "dtype", None) is torch.float64 else "2f"
    return op_again((op, rung), x, op == "rsub_", struct.pack(members, other, alpha))


def _rsub(
    op: str, x: Operand, other: Array | float, alpha: float, rung: str, out: Operand | None
) -> Operand:
    kind: Any  # what type promotion sees of `other`
    if is_array(other):
        b = read(op, "other", other)
        require_same_device(op, "x", x.layout, "other", b.layout)
        broadcast_shape(op, x.layout, b.layout, names="x and other")
        # `other` goes first, as in torch's sub(other, x): the result follows its layout.
        pointwise, inputs, numbers, kind = FROM_ARRAY, [b, x], [], b.layout.kind
    else:
        other = number(op, "other", other, "a real number or an array")
        pointwise, inputs, numbers, kind = FROM_NUMBER, [x], [other], type(other)
    if x.layout.dtype is torch.bool or kind is bool or inputs[0].layout.dtype is torch.bool:
        raise TypeError(
            f"{op}: {'x' if x.layout.dtype is torch.bool else 'other'} is bool, which has no "
            "subtraction. To invert a mask use `~mask`; to count with it, convert it first"
        )
    dtype = promote(op, x.layout.kind, kind, torch.get_default_dtype())
    scalars = [NAMES[dtype].math(value) for value in (*numbers, _alpha(op, alpha, dtype))]

    if rung != "before" or out is None:
        return pointwise.run(op, rung, dtype, inputs, out, scalars)
    # There was no rsub_: `a = 1 - a` made a new tensor. To end up in place, that is copied back.
    check_fit(op, dtype, out.layout, *[operand.layout for operand in inputs])
    return copy(pointwise.run(op, "aten", dtype, inputs, None, scalars), out)


def _alpha(op: str, alpha: object, dtype: torch.dtype) -> float:
    alpha = number(op, "alpha", alpha)
    if isinstance(alpha, bool) or (isinstance(alpha, float) and not dtype.is_floating_point):
        raise TypeError(
            f"{op}: alpha is the {type(alpha).__name__} {alpha}, but the result is "
            f"{dtype_name(dtype)}; pass an int"
        )
    if dtype.is_floating_point:
        limit = largest(torch.promote_types(dtype, torch.float32))
    else:
        limit = largest(dtype) + dtype.is_signed
    if limit < abs(alpha) < math.inf:
        raise ValueError(f"{op}: alpha = {alpha} overflows {dtype_name(dtype)}; use a wider dtype")
    return alpha
