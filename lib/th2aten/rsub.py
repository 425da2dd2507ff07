"""rsub, and the rsub_ that pytorch/pytorch#25115 proposed. The CUDA is in kernels/ops/rsub.cuh."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch

from th2aten.rungs import check_rung, pointwise
from th2aten_cuda.arrays.dtypes import (
    NAMES,
    complex_number,
    dtype_name,
    is_inexact,
    largest,
    promote,
)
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
from th2aten_cuda.arrays.recording import is_recorded
from th2aten_cuda.fast_path import fast_path
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.pointwise import copy
from th2aten_cuda.registration import register
from th2aten_cuda.source import source

SOURCE = source("rsub.cuh")


@cache
def cupy_kernel(dtype: torch.dtype, other_is_array: bool) -> ElementwiseKernel:
    """CuPy casts a number to its declared type, so numbers are declared in the compute type."""
    compute = dtype_name(dtype if dtype.is_complex else np.dtype(NAMES[dtype].math))
    operands = "T other, T x" if other_is_array else f"T x, {compute} other"
    return ElementwiseKernel(
        f"{operands}, {compute} alpha",
        "T y",
        "y = rsub_op<T>(x, other, alpha)",
        "rsub_cupy",
        preamble=SOURCE,
    )


@fast_path
def rsub(x: Array, other: Array | complex, *, alpha: complex = 1, kernel: str = "tuned") -> Array:
    """`other - alpha * x`, as a new array. `other` is a number, or an array that broadcasts.

    `kernel` is the rung: "before", "aten", "cupy" or "tuned".

    >>> ta.rsub(torch.tensor([1.0, 2.0]), 10, alpha=2)
    tensor([8., 6.])
    """
    if is_recorded(x, other):
        return _record("rsub", x, other, alpha, kernel)
    kernel = "aten" if kernel == "before" else kernel  # only rsub_ was new
    return _rsub("rsub", read("rsub", "x", x), other, alpha, None, kernel).array


@fast_path
def rsub_(x: Array, other: Array | complex, *, alpha: complex = 1, kernel: str = "tuned") -> Array:
    """`rsub` in place. Returns `x`, whose shape and dtype must hold the result.

    >>> ta.rsub_(torch.tensor([0.25, 1.0]), 1)
    tensor([0.7500, 0.0000])
    """
    if is_recorded(x, other):
        return pointwise.copy_back("rsub_", _record("rsub_", x, other, alpha, kernel), x)
    a = writable("rsub_", "x", x)
    return mark_written(x, _rsub("rsub_", a, other, alpha, a, kernel))


def _rsub(
    op: str, x: Operand, other: Array | complex, alpha: complex, out: Operand | None, rung: str
) -> Operand:
    kind: Any  # what type promotion sees of `other`
    if other_is_array := is_array(other):
        b = read(op, "other", other)
        require_same_device(op, "x", x.layout, "other", b.layout)
        broadcast_shape(op, x.layout, b.layout, names="x and other")
        # `other` goes first, as in torch's sub(other, x): the result follows its layout.
        inputs, numbers, kind = [b, x], [], b.layout.kind
    else:
        other = complex_number(op, "other", other, "a number or an array")
        inputs, numbers, kind = [x], [other], type(other)
    if x.layout.dtype is torch.bool or kind is bool or inputs[0].layout.dtype is torch.bool:
        raise TypeError(
            f"{op}: {'x' if x.layout.dtype is torch.bool else 'other'} is bool, which has no "
            "subtraction. To invert a mask use `~mask`; to count with it, convert it first"
        )
    dtype = promote(op, x.layout.kind, kind, torch.get_default_dtype())
    scalars = [NAMES[dtype].math(value) for value in (*numbers, _alpha(op, alpha, dtype))]
    check_rung(op, rung)

    rsub_op = functor("Rsub" if other_is_array else "RsubFromNumber", dtype, SOURCE)
    if rung == "before" and out:
        # There was no rsub_: `a = 1 - a` made a new tensor. To end in place, that is copied back.
        pointwise.check_fit(op, dtype, out.layout, *[operand.layout for operand in inputs])
        operands = pointwise.prepare(op, dtype, None, *inputs)
        return copy(pointwise.run_loop("aten", rsub_op, operands, scalars, replay=False), out)
    operands = pointwise.prepare(op, dtype, out, *inputs)
    if rung == "cupy":
        return pointwise.run_cupy(cupy_kernel(dtype, other_is_array), dtype, operands, scalars)
    return pointwise.run_loop(rung, rsub_op, operands, scalars)


def _alpha(op: str, alpha: object, dtype: torch.dtype) -> complex:
    alpha = complex_number(op, "alpha", alpha)
    widest = complex if dtype.is_complex else float if dtype.is_floating_point else int
    if type(alpha) not in (int, widest, float if dtype.is_complex else int):
        raise TypeError(
            f"{op}: alpha is the {type(alpha).__name__} {alpha}, but the result is "
            f"{dtype_name(dtype)}; pass {'an int' if widest is int else 'a float'}"
        )
    if is_inexact(dtype):
        limit = largest(torch.promote_types(dtype, torch.float32))
    else:
        limit = largest(dtype) + dtype.is_signed
    if limit < max(abs(alpha.real), abs(alpha.imag)) < math.inf:
        raise ValueError(f"{op}: alpha = {alpha} overflows {dtype_name(dtype)}; use a wider dtype")
    return alpha


def _record(op: str, x: torch.Tensor, other: Any, alpha: complex, rung: str) -> torch.Tensor:
    check_rung(op, rung)
    alpha = complex_number(op, "alpha", alpha)
    if isinstance(other, torch.Tensor):
        return OF_TENSOR(x, other, alpha, rung)
    return OF_NUMBER(x, complex_number(op, "other", other, "a number or a tensor"), alpha, rung)


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.is_real, ctx.alpha = [not (is_array(x) and x.is_complex()) for x in inputs[:2]], inputs[2]


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    """Autograd itself sums a gradient over the dimensions that were broadcast."""
    alpha = ctx.alpha.conjugate() if isinstance(ctx.alpha, complex) else ctx.alpha
    both = zip((grad * -alpha, grad), ctx.is_real, ctx.needs_input_grad, strict=False)
    return *[(g.real if real else g) if needed else None for g, real, needed in both], None, None


OF_TENSOR, OF_NUMBER = (
    register(
        f"rsub.{kind}(Tensor x, {kind} other, Scalar alpha, str kernel)",
        lambda x, other, alpha, kernel: rsub(x, other, alpha=alpha, kernel=kernel),
        lambda x, other, alpha, kernel: torch.rsub(x, other, alpha=alpha),
        _backward,
        _save,
    )
    for kind in ("Tensor", "Scalar")
)
