"""out = op(in...), element by element: the result, overlap, and the choice of loop."""

from functools import lru_cache

import torch

from th2aten_cuda.arrays.layout import Layout, loop_nest, result_layout
from th2aten_cuda.arrays.operands import Operand, allocate
from th2aten_cuda.dispatch import run, target
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.loop import Functor, functor
from th2aten_cuda.loops.packs import alignment, is_contiguous, pack_width, widest
from th2aten_cuda.loops.shapes import (
    CPU_LOOPS,
    SKEW,
    THREADS,
    contiguous,
    on_cpu,
    skewed,
    strided_packs,
    tiled,
)
from th2aten_cuda.source import source

MAP, UPDATE, COPY = source("map.cuh"), source("update.cuh"), source("copy.cuh")
MAP_BYTES = 16  # a thread's loads of one input. More gains nothing, and slows in-place x[::2]


@lru_cache(maxsize=4096)
def map_launch(op: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """The loop that suits these strides. The outputs come first, and then the inputs."""
    nest, outputs = loop_nest(layouts), len(op.updates) or 1
    kind, text = ("update", UPDATE) if op.updates else ("map", MAP)
    width = pack_width(nest, aligned, layouts, MAP_BYTES)
    if card.one_thread:
        loop, text = on_cpu(f"cpu_{kind}", nest), CPU_LOOPS
    elif is_contiguous(nest) and widest(layouts) == 8 and aligned == 16:
        # Two doubles a thread are too few to hide a double exp's latency, and four side by side
        # make a warp's stores cover halves of sectors. So a thread has two pairs, a block apart.
        width = 2 - nest.shape[0] % 2
        loop = strided_packs(f"{kind}_strided", nest, width, 2 * MAP_BYTES, layouts)
    elif width > 1 and is_contiguous(nest):
        loop = contiguous(f"{kind}_contiguous", (width,), nest, THREADS, width)
    elif not op.updates and (tiles := skewed("map_skewed", nest, aligned, layouts)):
        loop, text = tiles, SKEW
    else:
        loop = tiled(f"{kind}_tiled", nest, aligned, layouts, outputs) or strided_packs(
            f"{kind}_strided", nest, width, MAP_BYTES, layouts
        )
    return loop.launch(text, op, layouts, outputs=outputs)


@lru_cache(maxsize=4096)
def copy_launch(card: Target, aligned: int, out: Layout, x: Layout) -> Launch:
    return map_launch(functor("Copy", x.dtype, COPY), card, aligned, out, x)


def copy(x: Operand, out: Operand) -> Operand:
    if out.layout.count:
        launch = copy_launch(target(x.layout.device), alignment((out, x)), out.layout, x.layout)
        run(launch, out.layout, b"", out, x)
    return out


def converted(x: Operand, dtype: torch.dtype) -> Operand:
    if x.layout.dtype is dtype:
        return x
    return copy(x, allocate(result_layout("copy", dtype, x.layout), x))


def copy_if_overlapping(x: Operand, out: Operand) -> Operand:
    """`x`, or a copy of it if writing `out` could change an element before it is read."""
    return clone(x) if overlap(x, out) and not is_same_view(x, out) else x


def overlap(x: Operand, y: Operand) -> bool:
    """Whether they may share memory."""
    a, b = x.layout, y.layout
    return x.address + a.high > y.address + b.low and y.address + b.high > x.address + a.low


def clone(x: Operand) -> Operand:
    return copy(x, allocate(result_layout("copy", x.layout.dtype, x.layout), x))


def is_same_view(x: Operand, out: Operand) -> bool:
    """If so, each element is read and then written by the same thread."""
    a, b = x.layout, out.layout
    if x.address != out.address or a.itemsize != b.itemsize or len(a.shape) > len(b.shape):
        return False
    if a is b:
        return True
    dims = zip(b.shape, a.broadcast(b.shape), b.strides, strict=True)
    return all(size == 1 or mine == its for size, mine, its in dims)
