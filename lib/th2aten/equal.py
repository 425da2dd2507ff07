"""equal, ported from TH in pytorch/pytorch#36483. The CUDA is in kernels/ops/equal.cuh."""

from functools import lru_cache

import torch

from th2aten.rungs import check_rung, predicate
from th2aten.rungs.by_rows import holds_by_rows
from th2aten_cuda.arrays.dtypes import promote
from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.arrays.operands import Array, read, require_same_device
from th2aten_cuda.arrays.recording import is_recorded
from th2aten_cuda.dispatch import ESTIMATING, refuse_capture
from th2aten_cuda.fast_path import fast_path
from th2aten_cuda.kernel_classes import ReductionKernel
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.pointwise import converted
from th2aten_cuda.registration import register
from th2aten_cuda.source import source

SOURCE = source("equal.cuh")
CUPY = ReductionKernel(
    "T x, T y",
    "bool verdict",
    map_expr="equal_op(x, y)",
    reduce_expr="a && b",
    post_map_expr="verdict = a",
    identity="true",
    name="equal_cupy",
    preamble=SOURCE,
)


@fast_path
def equal(a: Array, b: Array, *, kernel: str = "tuned") -> bool:
    """Whether `a` and `b` have the same shape and values. NaN equals nothing. Waits for the GPU.

    `kernel` is the rung: "before", "aten", "cupy" or "tuned".

    >>> ta.equal(torch.tensor([1, 2]), torch.tensor([1.0, 2.0]))
    True
    """
    check_rung("equal", kernel)
    if is_recorded(a, b) and isinstance(b, torch.Tensor):
        return EQUAL(a, b, kernel).item()
    x, y = read("equal", "a", a), read("equal", "b", b)
    dtype = _common_dtype(x.layout, y.layout)
    refuse_capture("equal", x.layout, "it waits for its answer")
    if dtype is None or not x.layout.count:
        return dtype is not None
    if kernel == "aten" and (x.address, x.layout) == (y.address, y.layout):
        return True  # torch's shortcut, which overlooks NaN
    if kernel == "cupy":
        found = holds_by_rows(CUPY, converted(x, dtype), converted(y, dtype))
    elif kernel == "tuned":
        found = predicate.in_one_pass(functor("Same", dtype, SOURCE), x, y)
    else:
        found = predicate.compare_then_reduce(kernel, functor("Same", dtype, SOURCE), x, y)
    return bool((a == b).all()) if ESTIMATING.get() else found  # ta.estimate runs only a sample


@lru_cache(maxsize=4096)
def _common_dtype(a: Layout, b: Layout) -> torch.dtype | None:
    """The dtype in which elements are compared. None if the shapes differ."""
    require_same_device("equal", "a", a, "b", b)
    return promote("equal", a.kind, b.kind) if a.shape == b.shape else None


EQUAL = register(
    "equal(Tensor a, Tensor b, str kernel)",
    lambda a, b, kernel: torch.tensor(equal(a, b, kernel=kernel), device="cpu"),
    lambda a, b, kernel: torch.empty((), dtype=torch.bool, device="cpu"),
)
