"""Reducing over some axes: along rows or down columns, in as many passes as it takes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch

from th2aten_cuda.arrays.layout import (
    Layout,
    LoopNest,
    Sizes,
    dense_strides,
    layout_of,
    memory_order,
    merge,
)
from th2aten_cuda.arrays.operands import Operand, empty
from th2aten_cuda.dispatch import run
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.arguments import constant, shape_argument, shape_type
from th2aten_cuda.loops.loop import Functor, Indices, Loop
from th2aten_cuda.loops.packs import ceil_div, common_width, in_groups, loads_for, widest
from th2aten_cuda.loops.shapes import CPU_LOOPS, THREADS, stepped
from th2aten_cuda.source import source

FOLD = source("fold.cuh")
STEPS = 64  # the most that a thread takes of a long reduction: long sums stay accurate
CPU_SPAN, CPU_STEPS = 256, 128


class Partials(Layout):
    """Room for `count` partial results. Only the compiler knows their size: `size` is a bound."""

    def __init__(self, op: Functor, count: int, size: int) -> None:
        super().__init__("", 0, torch.uint8, (count * size,), (1,))
        self.c_type, self.itemsize = f"Partial<{op.type}>", size


class Schedule(NamedTuple):
    """How the threads share one pass."""

    name: str
    settings: tuple[object, ...]
    results: int  # that move as one, along their fastest dimension
    terms: int  # likewise
    block: tuple[int, int]
    blocks: int  # that it takes to cover the results
    parts: int  # how many blocks share each result


def reduce(
    launches: Sequence[Launch], members: bytes, outs: Sequence[Operand], ins: Sequence[Operand]
) -> None:
    """Run the passes of `reduce_launches`. Each but the last writes a temporary for the next."""
    for launch in launches[:-1]:
        partials = empty(launch.given[1].layout.shape, torch.uint8, outs[0])  # type: ignore[union-attr]
        run(launch, outs[0].layout, members, partials, *ins)
        ins = [partials]
    run(launches[-1], outs[0].layout, members, *outs, *ins)


@lru_cache(maxsize=4096)
def reduced_layout(
    dtype: torch.dtype, shape: Sizes, axes: Sizes, keepdims: bool, *inputs: Layout
) -> Layout:
    """The layout of a new result: dense, with its dimensions in the order of the inputs'."""
    kept = tuple(1 if dim in axes else size for dim, size in enumerate(shape))
    strides = dense_strides(kept, memory_order(shape, [x.broadcast(shape) for x in inputs]))
    dims = [dim for dim in range(len(shape)) if keepdims or dim not in axes]
    sizes, steps = (tuple(each[dim] for dim in dims) for each in (kept, strides))
    return layout_of(inputs[0].library, inputs[0].device, dtype, sizes, steps)


def reduce_launches(
    op: Functor, size: int, card: Target, aligned: int, shape: Sizes, axes: Sizes, *layouts: Layout
) -> list[Launch]:
    """The passes that reduce `axes` of `shape`, with totals of at most `size` bytes.

    The outputs come first, with or without those axes, and then the inputs.
    """
    outs, ins = layouts[: len(op.updates)], layouts[len(op.updates) :]
    kept = [dim for dim in range(len(shape)) if dim not in axes]
    strides = [x.broadcast(shape) for x in ins]
    real_inputs = [x for x in sorted(ins, key=lambda x: -x.count) if not isinstance(x, Indices)]
    order = memory_order(shape, [x.broadcast(shape) for x in real_inputs])
    terms = merge(shape, strides, [dim for dim in order if dim in axes])
    for x in outs:
        by_dim = dict(zip(kept if len(x.shape) == len(kept) else range(len(shape)), x.strides))  # noqa: B905
        strides.insert(-len(ins), tuple(by_dim.get(dim, 0) for dim in range(len(shape))))
    results = merge(shape, strides, [dim for dim in order if dim in kept])
    rows = 0 not in shape and next((dim in axes for dim in order if shape[dim] > 1), False)

    launches: list[Launch] = []
    while True:
        choose = _on_cpu if card.one_thread else _rows if rows else _columns
        schedule = choose(card, rows, aligned, ins, results, terms)
        if schedule.parts == 1:
            return [*launches, _launch(op, schedule, results, terms, 0, outs, ins)]
        # The partial results lie as the terms did: side by side for a row, one below another else.
        count = math.prod(results.shape)
        partials = Partials(op, count * schedule.parts, size)
        dense = dense_strides(results.shape, range(len(results.shape)))
        steps, apart = (tuple(s * schedule.parts for s in dense), 1) if rows else (dense, count)
        first = LoopNest(results.shape, (steps, *results.strides[len(outs) :]))
        partly = op._replace(updates=(False,))
        launches.append(_launch(partly, schedule, first, terms, apart, [partials], ins))
        results = LoopNest(results.shape, (*results.strides[: len(outs)], steps))
        ins, terms = (partials,), LoopNest((schedule.parts,), ((apart,),))


def _rows(
    card: Target,
    rows: bool,
    aligned: int,
    ins: Sequence[Layout],
    results: LoopNest,
    terms: LoopNest,
) -> Schedule:
    kept = results.strides[-len(ins) :]
    strides = [(*a, *b) for a, b in zip(terms.strides, kept, strict=True)]
    if results.shape == (1,):
        strides = list(terms.strides)
    width = common_width(aligned, ins, terms.shape[:1], strides)
    # Rows that start anywhere still move in packs, if those of all inputs start alike.
    full = max(1, 16 // widest(ins))
    alike = len({(x.itemsize, each) for x, each in zip(ins, kept, strict=True)}) == 1
    ragged = (
        width < full
        and terms.shape[0] >= 8 * full
        and set(terms.strides) == {(1,)}
        and (len(ins) == 1 or (alike and aligned == 16))
    )
    width = full if ragged else width
    packs = math.prod(terms.shape) // width
    # A thread takes about 48 bytes of a short row. Only a longer share is worth several warps.
    lanes = _power_of_two(ceil_div(packs * width * widest(ins), 48))
    lanes = min(lanes, max(32, lanes // 4), THREADS)
    in_flight = 64 if lanes == THREADS else 32
    loads = min(loads_for(width, in_flight, ins), _power_of_two(packs))
    blocks = ceil_div(math.prod(results.shape), THREADS // lanes)
    parts = _parts(card, 8, blocks, ceil_div(packs, lanes * loads))
    settings = (width, loads, "true" if ragged else "false")
    block = (lanes, THREADS // lanes)
    return Schedule("reduce_rows", settings, 1, 1 if ragged else width, block, blocks, parts)


def _columns(
    card: Target,
    rows: bool,
    aligned: int,
    ins: Sequence[Layout],
    results: LoopNest,
    terms: LoopNest,
) -> Schedule:
    width = common_width(aligned, ins, results.shape[:1], results.strides)
    width = math.gcd(width, *(step for each in terms.strides for step in each))
    packs, length = math.prod(results.shape) // width, math.prod(terms.shape)
    if width == 1 and widest(ins) <= 2 and length < 128 and packs >= 4 * card.resident_threads:
        blocks = ceil_div(packs, 4 * THREADS)
        return Schedule("reduce_short_columns", (4, 4), 1, 1, (THREADS, 1), blocks, 1)
    loads = 4 if width > 1 or widest(ins) > 4 else 8
    across = min(packs, THREADS if length < 128 else 32)
    block, blocks = (across, THREADS // across), ceil_div(packs, across)
    parts = _parts(card, 2 if width > 1 else 8, blocks, ceil_div(length, block[1] * loads))
    return Schedule("reduce_columns", (width, loads), width, 1, block, blocks, parts)


def _on_cpu(
    card: Target,
    rows: bool,
    aligned: int,
    ins: Sequence[Layout],
    results: LoopNest,
    terms: LoopNest,
) -> Schedule:
    """A step goes along the memory, unless too few elements lie that way to fill a vector."""
    along_terms, along_results = terms.shape[0], results.shape[0]
    rows = along_terms >= min(32, along_results) if rows else along_results < min(8, along_terms)
    groups = (1, CPU_SPAN) if rows else (CPU_SPAN, 1)
    blocks, steps = (math.prod(in_groups(x, 0, k).shape) for x, k in zip((results, terms), groups))  # noqa: B905
    name, parts = "cpu_rows" if rows else "cpu_columns", max(1, ceil_div(steps, CPU_STEPS))
    return Schedule(name, (CPU_SPAN, CPU_STEPS), *groups, (1, 1), blocks, parts)


def _parts(card: Target, waves: int, blocks: int, steps: int) -> int:
    """Enough to fill the card `waves` times, if each has a few steps; and none with too many."""
    to_fill = waves * card.resident_threads // THREADS // blocks if steps >= 16 else 1
    return min(max(1, min(to_fill, steps // 4), ceil_div(steps, STEPS)), 65_535)


def _power_of_two(n: int) -> int:
    """The least that is `n` or more."""
    return 1 << (n - 1).bit_length()


def _launch(
    op: Functor,
    schedule: Schedule,
    results: LoopNest,
    terms: LoopNest,
    apart: int,
    outs: Sequence[Layout],
    ins: Sequence[Layout],
) -> Launch:
    """One pass. A result's partial results, if it has several, lie `apart`."""
    unmoved = (0,) * len(terms.shape)
    terms = LoopNest(terms.shape, (*[unmoved] * len(outs), *terms.strides))
    outer, inner = in_groups(results, 0, schedule.results), in_groups(terms, 0, schedule.terms)
    within = [*[(apart, *unmoved[1:])] * len(outs), *inner.strides[len(outs) :]]
    views = [(*a, *b) for a, b in zip(outer.strides, within, strict=True)]
    index, _ = shape_type((*results.shape, math.prod(terms.shape) or 1))
    settings = (*schedule.settings, index, len(outer.shape), len(inner.shape))
    sizes = (shape_argument(outer.shape, index), shape_argument(inner.shape, index))
    name, blocks, (threads, height) = schedule.name, schedule.blocks, schedule.block
    text, loop = FOLD, Loop(name, settings, blocks, threads, sizes, views, height, schedule.parts)
    if name.startswith("cpu_"):  # a grid of one dimension, and an inner loop with its own stride
        along = terms if schedule.terms > 1 else results
        views = [(*view, each[0]) for view, each in zip(views, along.strides, strict=True)]
        given = (*sizes, constant("i64", along.shape[0]))
        text, loop = CPU_LOOPS, Loop(name, settings, blocks * schedule.parts, 1, given, views)
        loop = loop._replace(views=stepped(views))
    return loop._replace(grids="exact").launch(text, op, (*outs, *ins), outputs=len(outs))
