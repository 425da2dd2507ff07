"""A sampler on each rung."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from th2aten.philox import Generator, Philox, check_generator, reserve
from th2aten.rungs import history
from th2aten.rungs.names import check_rung
from th2aten_cuda.arrays.layout import Layout, dense_strides
from th2aten_cuda.arrays.operands import Array, Operand, writable
from th2aten_cuda.dispatch import refuse_capture, run, target
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.loop import (
    alignment,
    ceil_div,
    functor,
)
from th2aten_cuda.loops.sampler import _turns, fill_launch

WORDS = 8  # two draws of every subsequence: one for all elements, one for the close calls
_philox = struct.Struct("QQ").pack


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
