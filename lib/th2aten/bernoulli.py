"""bernoulli_, given a grid-stride loop in pytorch/pytorch#20626.

The CUDA is in kernels/ops/bernoulli.cuh.
"""

import ctypes
import math

from th2aten.philox import Generator
from th2aten.recorded_draws import record, register_sampler
from th2aten.rungs import sampler
from th2aten.rungs.in_packs import in_packs, threads_for_packs
from th2aten_cuda.arrays.dtypes import dtype_name, number
from th2aten_cuda.arrays.layout import broadcast_shape
from th2aten_cuda.arrays.operands import (
    Array,
    Operand,
    is_array,
    mark_written,
    read,
    require_same_device,
)
from th2aten_cuda.arrays.recording import is_recorded
from th2aten_cuda.dispatch import target
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.loops.pointwise import copy_if_overlapping
from th2aten_cuda.loops.predicate import holds_everywhere
from th2aten_cuda.source import source

SOURCE = source("bernoulli.cuh")


def cupy_kernel(p_type: str) -> ElementwiseKernel:
    return ElementwiseKernel(
        f"uint64 seed, uint64 offset, {p_type} p",
        "T x",
        "x = T(bernoulli_op(Philox{seed, offset}, i, cast<double>(p)))",
        "bernoulli_cupy",
        preamble=SOURCE,
    )


CUPY, CUPY_OF_ARRAY = cupy_kernel("float64"), cupy_kernel("P")
CUPY_IN_PACKS = in_packs("bernoulli", "float64 p", "Bernoulli<T> sampler{{seed, offset}, p}")


def bernoulli_(
    x: Array, p: Array | float = 0.5, *, generator: Generator = None, kernel: str = "tuned"
) -> Array:
    """Set each element of `x` to 1 with probability `p`, else to 0. Returns `x`.

    `p` is a number, or a floating array that broadcasts to `x`. Checking one waits for the GPU.
    `generator` is a `ta.Philox`, a `torch.Generator`, or None for torch's default one.
    `kernel` is the rung: "before", "aten", "cupy" or "tuned".

    >>> ta.bernoulli_(torch.empty(6), 0.5, generator=ta.Philox(0))
    tensor([0., 1., 0., 0., 0., 0.])
    """
    if is_recorded(x, p):
        return record(bernoulli_, OF_TENSOR if is_array(p) else OF_NUMBER, x, p, generator, kernel)
    out = sampler.fillable("bernoulli_", x, generator, kernel)
    p = copy_if_overlapping(_probabilities(p, out), out) if is_array(p) else _probability(p)
    dtype = out.layout.dtype

    if not out.layout.count:
        sampler.skip_empty(kernel, generator, out)
    elif kernel in ("before", "aten"):
        sampler.run_historical("bernoulli_", kernel, generator, out, p)
    elif kernel == "cupy" and isinstance(p, Operand):
        sampler.run_cupy(CUPY_OF_ARRAY, generator, out, p)
    elif kernel == "cupy":
        size = threads_for_packs(target(out.layout.device), alignment([out]), out.layout)
        sampler.run_cupy(CUPY_IN_PACKS if size else CUPY, generator, out, p, size=size)
    elif isinstance(p, Operand):
        sampler.run_tuned(functor("BernoulliOfArray", dtype, SOURCE), generator, [out, p])
    else:
        scalars = [ctypes.c_double(p)]
        sampler.run_tuned(functor("Bernoulli", dtype, SOURCE), generator, [out], scalars)
    return mark_written(x, out)


OF_NUMBER = register_sampler("bernoulli.Scalar", "float", bernoulli_)
OF_TENSOR = register_sampler("bernoulli.Tensor", "Tensor", bernoulli_)


def _probability(value: object) -> float:
    p = number("bernoulli_", "p", value, "a real number or an array")
    if not 0 <= p <= 1:
        raise ValueError(f"bernoulli_: p must be from 0 to 1, not {p}")
    return p


def _probabilities(array: Array, out: Operand) -> Operand:
    p = read("bernoulli_", "p", array)
    dtype = p.layout.dtype
    require_same_device("bernoulli_", "x", out.layout, "p", p.layout)
    if not dtype.is_floating_point:
        raise TypeError(f"bernoulli_: p must have a floating dtype, not {dtype_name(dtype)}")
    if broadcast_shape("bernoulli_", out.layout, p.layout, names="x and p") != out.layout.shape:
        raise ValueError(
            f"bernoulli_: p has shape {p.layout.shape}; it must broadcast to x's {out.layout.shape}"
        )
    if p.layout.count and not holds_everywhere(functor("IsProbability", dtype, SOURCE), p):
        low, high = float(array.min()), float(array.max())
        found = "one is nan" if math.isnan(low) else f"they run from {low} to {high}"
        raise ValueError(f"bernoulli_: every element of p must be from 0 to 1, but {found}")
    return p
