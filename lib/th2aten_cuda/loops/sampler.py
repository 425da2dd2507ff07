"""Filling an array with random values: the choice of loop."""

import math
from functools import lru_cache

from th2aten_cuda.arrays.layout import Layout, LoopNest, dense_strides, merge
from th2aten_cuda.launch import Grids, Launch, Target
from th2aten_cuda.loops.arguments import constant
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.loops.packs import in_groups, is_contiguous, pack_width
from th2aten_cuda.loops.shapes import THREADS, contiguous, strided
from th2aten_cuda.source import source

FILL = source("fill.cuh")


@lru_cache(maxsize=4096)
def fill_launch(sampler: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """layouts[0] = sampler.draw(row-major index, *layouts[1:]), by a loop of fill.cuh."""
    out = layouts[0]
    threads = 1 if card.one_thread else THREADS
    grids: Grids = "exact" if card.one_thread else "any"
    nest = merge(out.shape, [*(x.broadcast(out.shape) for x in layouts), dense_strides(out.shape)])
    width = pack_width(nest, 16 if card.one_thread else aligned, layouts, card.pack_bytes)
    if width > 1 and is_contiguous(nest):
        nest, each = (
            LoopNest(nest.shape, nest.strides[:-1]),
            width * draws_per_thread(width, out, card),
        )
        loop = contiguous("fill_contiguous", (width,), nest, threads, each)
        return loop._replace(grids=grids).launch(FILL, sampler, layouts)

    # A long run shares Philox blocks, but if it lies along the memory it scatters a warp's stores.
    along = nest.strides[-1].index(1)
    step_bytes = abs(nest.strides[0][along]) * out.itemsize
    length = 8 if along or step_bytes == 1 else 4 if step_bytes <= 4 else 2
    length = 32 if card.one_thread else length  # enough for the compiler to vectorise
    if len(nest.shape) > 1:
        length = math.gcd(length, nest.shape[along])
    runs = in_groups(nest, along, length)
    *views, index = [(*a, b[along]) for a, b in zip(runs.strides, nest.strides, strict=True)]
    draws = draws_per_thread(length, out, card) if out.itemsize < 4 else 1  # wider: bound by stores
    loop = strided("fill_strided", (length,), runs, threads, draws)
    indices = constant(f"View<char, {len(index)}>", 0, *index)
    sizes = (constant("i64", out.count), *loop.sizes, indices)
    return loop._replace(sizes=sizes, strides=views, grids=grids).launch(FILL, sampler, layouts)


def draws_per_thread(each: int, out: Layout, card: Target) -> int:
    """How often a thread draws. Several draws share its set-up, once all threads have work."""
    return 1 if card.one_thread else max(1, min(8, out.count // (each * card.resident_threads)))
