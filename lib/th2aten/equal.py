"""equal, ported from TH in pytorch/pytorch#36483."""

from functools import lru_cache, partial

import torch

from th2aten.rungs import history
from th2aten.rungs.by_rows import holds_by_rows, in_rows
from th2aten.rungs.names import check_rung
from th2aten_cuda.arrays.dtypes import promote
from th2aten_cuda.arrays.layout import Layout, result_layout
from th2aten_cuda.arrays.operands import Array, read, require_same_device
from th2aten_cuda.dispatch import refuse_capture, target
from th2aten_cuda.fast_path import recall, remember
from th2aten_cuda.kernel_classes import ReductionKernel
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.loop import Functor, alignment, functor
from th2aten_cuda.loops.pointwise import converted
from th2aten_cuda.loops.predicate import all_launch, ask
from th2aten_cuda.source import source

CUPY = ReductionKernel(
    "T x, T y",
    "bool verdict",
    map_expr="equal_op(x, y)",
    reduce_expr="a && b",
    post_map_expr="verdict = a",
    identity="true",
    name="equal_cupy",
    preamble=source("equal.cuh"),
)
WAITS = "it waits for its answer"


def equal(a: Array, b: Array, *, kernel: str = "tuned") -> bool:
    """Whether `a` and `b` have the same shape and values. NaN equals nothing. Waits for the GPU."""
    if kernel == "tuned" and (known := recall("equal", (a, b))):
        ask_again, _, addresses = known
        return ask_again(addresses)
    x, y = read("equal", "a", a), read("equal", "b", b)
    check_rung("equal", kernel)
    same = _comparison(x.layout, y.layout)
    refuse_capture("equal", x.layout, WAITS)
    if same is None or not x.layout.count:
        return same is not None
    if kernel == "tuned":
        launch = all_launch(same, target(x.layout.device), alignment((x, y)), x.layout, y.layout)
        remember("equal", (x, y), (), partial(_ask_again, launch, x.layout))
        return ask(launch, x.layout, (x, y))
    if kernel == "cupy":
        dtype = promote("equal", x.layout.kind, y.layout.kind)
        return holds_by_rows(CUPY, converted(x, dtype), converted(y, dtype))
    return history.equal(kernel, same, x, y)


def _ask_again(launch: Launch, where: Layout, addresses: list[int]) -> bool:
    refuse_capture("equal", where, WAITS)  # no key says whether a graph is being captured
    return ask(launch, where, addresses)


@lru_cache(maxsize=4096)
def _comparison(a: Layout, b: Layout) -> Functor | None:
    """The test for a pair of elements, in their common dtype. None if the shapes differ."""
    require_same_device("equal", "a", a, "b", b)
    if a.shape != b.shape:
        return None
    return functor("Same", promote("equal", a.kind, b.kind), source("equal.cuh"))


def describe(rung: str, card: Target, aligned: int, a: Layout, b: Layout) -> list[Launch]:
    """What `equal` launches for two arrays of one shape and dtype."""
    same = functor("Same", a.dtype, source("equal.cuh"))
    if rung == "tuned":
        return [all_launch(same, card, aligned, a, b)]
    if rung == "cupy":
        pieces = in_rows([a, b])
        return [CUPY.describe((x, y, rows), axes) for rows, axes, ((x, _), (y, _)) in pieces]
    flags = result_layout("equal", torch.uint8, a, b)
    launches = [history.map_launch(rung, same, card, aligned, flags, a, b)]
    while flags.count > 1:
        launch, flags = history.reduce_launch(rung, card, flags)
        launches.append(launch)
    return launches
