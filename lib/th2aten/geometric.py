"""geometric_, moved from TH and MTGP32 to ATen and Philox in pytorch/pytorch#20625."""

import ctypes
import decimal
from functools import cache, lru_cache

import numpy as np
import torch

from th2aten.philox import Generator
from th2aten.rungs.in_packs import in_packs
from th2aten.rungs.sampler import Sampler, fillable
from th2aten_cuda.arrays.dtypes import NAMES, largest, number
from th2aten_cuda.arrays.operands import Array, mark_written
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.source import source


@cache
def cupy_kernel(dtype: torch.dtype) -> ElementwiseKernel:
    return ElementwiseKernel(
        f"uint64 seed, uint64 offset, float64 scale, {np.dtype(NAMES[dtype].math).name} largest",
        "T x",
        "x = geometric_at<T>(Philox{seed, offset}, i, scale, largest)",
        "geometric_cupy",
        preamble=source("geometric.cuh"),
    )


@cache
def cupy_in_packs(dtype: torch.dtype) -> ElementwiseKernel:
    numbers = f"float64 scale, {np.dtype(NAMES[dtype].math).name} largest"
    return in_packs("geometric", numbers, "Geometric<T> sampler{{seed, offset}, scale, largest}")


@lru_cache(maxsize=4096)
def sampler_for(p: float) -> Sampler:
    """All three give the same values. Each is the fastest for some p: see geometric.cuh."""
    functor = "Geometric" if p > 8e-3 else "GeometricOfSmall" if p > 5e-7 else "GeometricOfTiny"
    return Sampler("geometric_", functor, source("geometric.cuh"), cupy_kernel, cupy_in_packs)


def geometric_(x: Array, p: float, *, generator: Generator = None, kernel: str = "tuned") -> Array:
    """Set each element to the number of tries up to a first success of chance `p`. Returns `x`.

    Values are at least 1, and stop at the dtype's largest finite value.
    """
    out = fillable("geometric_", x, generator, kernel)
    dtype = out.layout.dtype
    if dtype is torch.bool:
        raise TypeError("geometric_: x is bool, which cannot count; use an integer or float dtype")
    p = number("geometric_", "p", p)
    if not 0 < p < 1:
        raise ValueError(f"geometric_: p must be above 0 and below 1, not {p}")
    scalars = [ctypes.c_double(scale(p)), NAMES[dtype].math(largest(dtype))]
    sampler_for(p).run(kernel, generator, out, p, scalars)
    return mark_written(x, out)


@lru_cache(maxsize=4096)
def scale(p: float) -> float:
    """1 / log2(1 - p). In decimal, because math.log1p's last bit depends on the platform."""
    exact = decimal.Decimal.from_float(p)
    digits = decimal.Context(prec=40 - exact.adjusted(), rounding=decimal.ROUND_HALF_EVEN)
    return float(digits.divide(digits.ln(2), digits.ln(digits.subtract(1, exact))))
