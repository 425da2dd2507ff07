"""geometric_, moved from TH and MTGP32 to ATen and Philox in pytorch/pytorch#20625.

The CUDA is in kernels/ops/geometric.cuh.
"""

import ctypes
import decimal
from functools import cache, lru_cache

import numpy as np
import torch

from th2aten.philox import Generator
from th2aten.recorded_draws import record, register_sampler
from th2aten.rungs import sampler
from th2aten.rungs.in_packs import in_packs, threads_for_packs
from th2aten_cuda.arrays.dtypes import NAMES, largest, number
from th2aten_cuda.arrays.operands import Array, mark_written
from th2aten_cuda.arrays.recording import is_recorded
from th2aten_cuda.dispatch import target
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import Functor, functor
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.source import source

SOURCE = source("geometric.cuh")


@cache
def cupy_kernel(dtype: torch.dtype, packs: bool) -> ElementwiseKernel:
    numbers = f"float64 scale, {np.dtype(NAMES[dtype].math).name} largest"
    if packs:
        declaration = "Geometric<T> sampler{{seed, offset}, scale, largest}"
        return in_packs("geometric", numbers, declaration)
    return ElementwiseKernel(
        f"uint64 seed, uint64 offset, {numbers}",
        "T x",
        "x = geometric_at<T>(Philox{seed, offset}, i, scale, largest)",
        "geometric_cupy",
        preamble=SOURCE,
    )


def geometric_(x: Array, p: float, *, generator: Generator = None, kernel: str = "tuned") -> Array:
    """Set each element of `x` to the number of tries up to a first success. Returns `x`.

    `p` is the chance of a success. Values are at least 1, and stop at the dtype's largest finite
    one. `generator` is a `ta.Philox`, a `torch.Generator`, or None for torch's default one.
    `kernel` is the rung: "before", "aten", "cupy" or "tuned".

    >>> ta.geometric_(torch.empty(6), 0.2, generator=ta.Philox(0))
    tensor([5., 1., 2., 3., 3., 1.])
    """
    if is_recorded(x):
        return record(geometric_, GEOMETRIC, x, number("geometric_", "p", p), generator, kernel)
    out = sampler.fillable("geometric_", x, generator, kernel)
    dtype = out.layout.dtype
    if dtype is torch.bool:
        raise TypeError("geometric_: x is bool, which cannot count; use an integer or float dtype")
    p = number("geometric_", "p", p)
    if not 0 < p < 1:
        raise ValueError(f"geometric_: p must be above 0 and below 1, not {p}")
    scalars = [ctypes.c_double(scale(p)), NAMES[dtype].math(largest(dtype))]

    if not out.layout.count:
        sampler.skip_empty(kernel, generator, out)
    elif kernel in ("before", "aten"):
        sampler.run_historical("geometric_", kernel, generator, out, p)
    elif kernel == "cupy":
        size = threads_for_packs(target(out.layout.device), alignment([out]), out.layout)
        numbers = [scalar.value for scalar in scalars]
        sampler.run_cupy(cupy_kernel(dtype, size > 0), generator, out, *numbers, size=size)
    else:
        sampler.run_tuned(functor_for(p, dtype), generator, [out], scalars)
    return mark_written(x, out)


GEOMETRIC = register_sampler("geometric", "float", geometric_)


def functor_for(p: float, dtype: torch.dtype) -> Functor:
    """All three give the same values. Each suits some p: see geometric.cuh."""
    name = "Geometric" if p > 0.02 else "GeometricOfSmall" if p > 5e-7 else "GeometricOfTiny"
    return functor(name, dtype, SOURCE)


@lru_cache(maxsize=4096)
def scale(p: float) -> float:
    """1 / log2(1 - p). In decimal, because math.log1p's last bit depends on the platform."""
    exact = decimal.Decimal.from_float(p)
    digits = decimal.Context(prec=40 - exact.adjusted(), rounding=decimal.ROUND_HALF_EVEN)
    return float(digits.divide(digits.ln(2), digits.ln(digits.subtract(1, exact))))
