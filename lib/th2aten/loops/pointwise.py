"""out = op(in...), element by element: the result, overlap, and the choice of loop."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from th2aten.dtypes import NAMES, short
from th2aten.launch import SIMULATOR, Launch, Target, compiled, run, target
from th2aten.launch.source import source
from th2aten.layout import CPU, Layout, broadcast_shape, loop_nest, result_layout
from th2aten.loops import (
    CPU_LOOPS,
    THREADS,
    Functor,
    alignment,
    check_rung,
    contiguous,
    functor,
    history,
    is_contiguous,
    on_cpu,
    pack_width,
    strided_packs,
    tiled,
    widest,
)
from th2aten.loops.again import remember
from th2aten.operands import Operand, allocate, require_same_device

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
    else:
        loop = tiled(f"{kind}_tiled", nest, aligned, layouts, outputs) or strided_packs(
            f"{kind}_strided", nest, width, MAP_BYTES, layouts
        )
    return loop.launch(text, op, layouts, outputs=outputs)


class Pointwise(NamedTuple):
    """A pointwise op: its functor, that functor's text, and its ElementwiseKernel for a dtype."""

    functor: str
    source: str
    cupy: Callable[[torch.dtype], Any]

    def run(
        self,
        op: str,
        rung: str,
        dtype: torch.dtype,
        inputs: Sequence[Operand],
        out: Operand | None,
        scalars: Sequence[Any] = (),
    ) -> Operand:
        """Compute in `dtype`, into `out` or a new array. `scalars` are the functor's members."""
        check_rung(op, rung)
        # The calls that op_again can repeat: one input, written in place or into a new result.
        # Not rsub_'s "before" rung, which is named as in place but asks for a new one.
        alone = len(inputs) == 1 and (out is None) != op.endswith("_")
        if out is None:
            out = allocate(result_layout(op, dtype, *[x.layout for x in inputs]), inputs[0])
        else:
            check_fit(op, dtype, out.layout, *[x.layout for x in inputs])
            inputs = [copy_if_overlapping(x, out) for x in inputs]
        if not out.layout.count:
            return out
        where = out.layout
        usual = alone and where is inputs[0].layout and where.dtype.is_floating_point
        if rung != "cupy":
            operands, card = (out, *inputs), target(out.layout.device)
            layouts = [x.layout for x in operands]
            launch = self.describe(rung, dtype, card, alignment(operands), *layouts)
            run(launch, out.layout, b"".join(scalars), *operands)
            if usual and not SIMULATOR.get():
                remember((op, rung), inputs, [where], compiled(launch, where.device, where.library))
            return out
        # An ElementwiseKernel does not promote, so other dtypes go through temporaries.
        result = out
        if out.layout.dtype is not dtype:
            result = allocate(result_layout(op, dtype, out.layout), out)
        numbers = [scalar.value for scalar in scalars]
        self.cupy(dtype)(*[converted(x, dtype) for x in inputs], *numbers, result)
        if usual and where.device != CPU:
            start = self.cupy(dtype).starter((where, *[None] * len(numbers), where))
            remember((op, rung), inputs, [where], partial(_start_cupy, start, NAMES[dtype].math))
        return out if result is out else copy(result, out)

    @lru_cache(maxsize=4096)  # noqa: B019 (ops live as long as the process)
    def describe(
        self, rung: str, dtype: torch.dtype, card: Target, aligned: int, *layouts: Layout
    ) -> Launch:
        """The launch that writes layouts[0], given the inputs' layouts."""
        op = functor(self.functor, dtype, self.source)
        if rung == "tuned":
            return map_launch(op, card, aligned, *layouts)
        if rung != "cupy":
            return history.map_launch(rung, op, card, aligned, *layouts)
        kernel, (out, *inputs) = self.cupy(dtype), layouts
        numbers = [None] * (len(kernel.parameters) - len(layouts))
        return kernel.describe((*inputs, *numbers, out), out.shape)


def _start_cupy(start: Callable[..., None], c_type: Any, given: tuple[bytes, int, int]) -> None:
    """Its kernel takes the members as numbers, between the input and the output."""
    members, out, x = given
    start([x, *memoryview(members).cast(c_type._type_), out])


@lru_cache(maxsize=4096)
def check_fit(op: str, dtype: torch.dtype, out: Layout, *inputs: Layout) -> None:
    name, fix = ("x", f"use {op[:-1]}") if op.endswith("_") else ("out", "pass an out that does")
    require_same_device(op, "x", inputs[0], name, out)
    shape = broadcast_shape(op, *inputs)
    if shape != out.shape:
        raise ValueError(
            f"{op}: {name} has shape {out.shape}, which does not match the result's {shape}; {fix}"
        )
    if not torch.can_cast(dtype, out.dtype):
        raise TypeError(
            f"{op}: {name} has dtype {short(out.dtype)}, which does not hold the result's "
            f"{short(dtype)}; {fix}"
        )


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
    a, b = x.layout, out.layout
    if not overlap(x, out):
        return x
    if x.address == out.address and a.itemsize == b.itemsize and (a is b or _in_step(a, b)):
        return x  # each element is read and then written by the same thread
    return clone(x)


def overlap(x: Operand, y: Operand) -> bool:
    """Whether they may share memory."""
    a, b = x.layout, y.layout
    return x.address + a.high > y.address + b.low and y.address + b.high > x.address + a.low


def clone(x: Operand) -> Operand:
    return copy(x, allocate(result_layout("copy", x.layout.dtype, x.layout), x))


def _in_step(x: Layout, out: Layout) -> bool:
    dims = zip(out.shape, x.broadcast(out.shape), out.strides, strict=True)
    return all(size == 1 or a == b for size, a, b in dims)
