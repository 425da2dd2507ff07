"""Filling an array with random values: reserving the bits, and the choice of loop."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import torch

from th2aten.launch import Launch, Target, run, target
from th2aten.launch.source import source
from th2aten.layout import Layout, LoopNest, dense_strides, merge
from th2aten.loops import (
    THREADS,
    Functor,
    alignment,
    ceil_div,
    check_rung,
    constant,
    contiguous,
    functor,
    history,
    in_groups,
    is_contiguous,
    pack_width,
    refuse_capture,
    strided,
)
from th2aten.operands import Array, Operand, writable
from th2aten.philox import Generator, Philox, check_generator, reserve

FILL = source("fill.cuh")
WORDS = 8  # two draws of every subsequence: one for all elements, one for the close calls

_philox = struct.Struct("QQ").pack


@lru_cache(maxsize=4096)
def fill_launch(sampler: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """layouts[0] = sampler.draw(row-major index, *layouts[1:]), by a loop of kernels/fill.cuh."""
    out = layouts[0]
    threads = 1 if card.one_thread else THREADS
    grids: Literal["exact", "any"] = "exact" if card.one_thread else "any"
    nest = merge(out.shape, [*(x.broadcast(out.shape) for x in layouts), dense_strides(out.shape)])
    width = pack_width(nest, 16 if card.one_thread else aligned, layouts, card.pack_bytes)
    if width > 1 and is_contiguous(nest):
        nest, each = LoopNest(nest.shape, nest.strides[:-1]), width * _turns(width, out, card)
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
    turns = _turns(length, out, card) if out.itemsize < 4 else 1  # wider: bound by stores
    loop = strided("fill_strided", (length,), runs, threads, turns)
    indices = constant(f"View<char, {len(index)}>", 0, *index)
    sizes = (constant("i64", out.count), *loop.sizes, indices)
    return loop._replace(sizes=sizes, strides=views, grids=grids).launch(FILL, sampler, layouts)


def _turns(each: int, out: Layout, card: Target) -> int:
    """How often a thread draws. Several turns share its set-up, once all threads have work."""
    return 1 if card.one_thread else max(1, min(8, out.count // (each * card.resident_threads)))


def fillable(op: str, x: Array, generator: Generator, rung: str) -> Operand:
    """Check the arguments that every sampler has."""
    out = writable(op, "x", x)
    check_rung(op, rung)
    check_generator(op, generator, out.layout.device)
    refuse_capture(op, out.layout, "every replay would repeat the same values")
    return out


class Sampler(NamedTuple):
    """A sampler: its functor, that functor's text, and its two ElementwiseKernels for a dtype."""

    op: str
    functor: str
    source: str
    cupy: Callable[[torch.dtype], Any]  # an element to a thread
    in_packs: Callable[[torch.dtype], Any] | None = None  # see ops/in_packs.py

    def run(
        self,
        rung: str,
        generator: Generator,
        out: Operand,
        p: float | Operand,
        scalars: Sequence[Any] = (),
    ) -> None:
        """Fill `out`. `scalars` are the functor's members; the historical rungs take `p` itself."""
        layout, historical = out.layout, rung in ("before", "aten")
        card = target(layout.device)
        if not layout.count:
            if isinstance(generator, Philox) and not historical:
                reserve(generator, layout.device, WORDS)  # its step is fixed; torch's stays put
            return
        operands = (out, p) if isinstance(p, Operand) else (out,)
        layouts = [x.layout for x in operands]
        if historical:
            launch, words = history.fill_launch(self.op, rung, card, *layouts)
            rng = _philox(*reserve(generator, layout.device, words))
            number = [] if isinstance(p, Operand) else [struct.pack("d", p)]
            run(launch, layout, rng, *number, *operands)
        elif rung == "cupy":
            stream = reserve(generator, layout.device, WORDS)
            numbers = [scalar.value for scalar in scalars]
            kernel, size = self.cupy_kernel(card, alignment(operands), layout)
            if size:
                kernel(*stream, *numbers, out.view((layout.count,), (1,)), size=size)
            else:
                kernel(*stream, *operands[1:], *numbers, out)
        else:
            launch = self.describe(rung, card, alignment(operands), *layouts)
            rng = _philox(*reserve(generator, layout.device, WORDS))
            run(launch, layout, rng + b"".join(scalars), *operands)

    def describe(self, rung: str, card: Target, aligned: int, *layouts: Layout) -> Launch:
        """The launch that fills layouts[0], given the layout of an array `p` if there is one."""
        out, *p = layouts
        if rung == "tuned":
            sampler = functor(self.functor, out.dtype, self.source)
            return fill_launch(sampler, card, aligned, *layouts)
        if rung != "cupy":
            return history.fill_launch(self.op, rung, card, *layouts)[0]
        kernel, size = self.cupy_kernel(card, aligned, out)
        numbers = [None] * (len(kernel.parameters) - len(layouts))
        return kernel.describe((*numbers, *p, out), (size,) if size else out.shape)

    def cupy_kernel(self, card: Target, aligned: int, out: Layout) -> tuple[Any, int]:
        """The ElementwiseKernel that suits `out`, and its size= if it takes one."""
        few = out.itemsize < 4 and out.count < 2**19  # long packs would leave too few threads
        if not self.in_packs or few or aligned < 16 or out.strides != dense_strides(out.shape):
            return self.cupy(out.dtype), 0
        width = 16 // out.itemsize
        return self.in_packs(out.dtype), ceil_div(out.count, width * _turns(width, out, card))
