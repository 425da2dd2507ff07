"""The "before" and "aten" rungs: the launch shapes of kernels/history/."""

from functools import lru_cache

import torch

from th2aten_cuda.arrays.layout import Layout, layout_of, loop_nest
from th2aten_cuda.launch import Argument, Launch, Target, Value
from th2aten_cuda.loops.arguments import constant
from th2aten_cuda.loops.loop import Functor, Loop
from th2aten_cuda.loops.packs import ceil_div, is_contiguous, widest
from th2aten_cuda.loops.shapes import contiguous, strided
from th2aten_cuda.source import source

BEFORE, ATEN, REDUCE = source("before.cuh"), source("aten.cuh"), source("reduce.cuh")


@lru_cache(maxsize=4096)
def thc_map_launch(op: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """THC's pointwise apply: 512 threads a block, and one element each."""
    return strided("thc_apply", (), loop_nest(layouts), 512, 1).launch(BEFORE, op, layouts)


@lru_cache(maxsize=4096)
def aten_map_launch(op: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """TensorIterator's loops: 128 threads a block, with vectors as wide as the addresses allow."""
    nest = loop_nest(layouts)
    if is_contiguous(nest):
        eight = card.capability // 10 in (9, 10) and layouts[0].itemsize > 1
        width = max(1, min(8 if eight else 4, aligned // widest(layouts)))
        loop = contiguous("aten_vectorized", (width,), nest, 128, 8)
    else:
        each = 2 if layouts[0].itemsize >= 4 else 4
        loop = strided("map_strided", (1, each), nest, 128, each)
    return loop.launch(ATEN, op, layouts)


@lru_cache(maxsize=4096)
def fill_launch(op: str, rung: str, card: Target, *layouts: Layout) -> tuple[Launch, int]:
    """The launch that fills layouts[0], and how many words of each subsequence it reserves."""
    out, nest = layouts[0], loop_nest(layouts)
    first = [Argument("Philox", (Value("rng"),)), Argument("double", (Value("p"),))]
    if op == "bernoulli_" and (rung == "before" or len(layouts) > 1):
        name = "bernoulli_before"
        if len(layouts) > 1:
            name, first = "bernoulli_of_array", first[:1]
        launch = strided(name, (), nest, 512, 4).launch(BEFORE, None, layouts, first=first)
        return launch, 12  # it asks for 10, and offsets are multiples of 4
    if rung == "before":
        text, loop = BEFORE, strided("geometric_before", (), nest, 256, 1)
        max_blocks, per_draw = 200, 4  # there were 200 MTGP32 states
    else:
        transform = "AtenBernoulli" if op == "bernoulli_" else "AtenGeometric"
        text, loop = ATEN, strided("aten_sample", (transform,), nest, 256, 1)
        max_blocks = card.resident_threads // 256
        per_draw = 2 if out.dtype is torch.float64 else 4
    loop = loop._replace(blocks=min(loop.blocks, max_blocks), grids="exact")
    words = 4 * ceil_div(out.count, loop.blocks * 256 * per_draw)
    return loop.launch(text, None, layouts, first=first), words


@lru_cache(maxsize=4096)
def reduce_launch(rung: str, card: Target, flags: Layout) -> tuple[Launch, Layout]:
    """One pass of the reduction, and the layout of what it leaves: a byte for each block."""
    threads, width = (1024, 1) if rung == "before" else (512, 4)
    max_blocks = 1024 if rung == "before" else card.resident_threads // threads
    blocks = min(ceil_div(flags.count, threads * width), max_blocks)
    if flags.count <= 2048 * width or card.one_thread:
        blocks = 1
    left = layout_of(flags.library, flags.device, torch.uint8, (blocks,), (1,))
    loop = Loop("reduce_min", (width,), blocks, threads, (constant("i64", flags.count),), [(), ()])
    return loop.launch(REDUCE, None, [left, flags]), left
