"""From kernel text and layouts to a Launch: which loop carries a functor, on which grid.

Working one out takes far longer than a small kernel runs, so launches are cached by layout.
This module has what the three kinds of loop share: pointwise, predicate and sampler.
"""

import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import torch

from th2aten.dtypes import NAMES
from th2aten.launch import Argument, Buffer, Launch, Value, open_gpu
from th2aten.layout import CPU, Layout, LoopNest, Sizes
from th2aten.operands import Operand

RUNGS = ("before", "aten", "cupy", "tuned")
THREADS = 256  # in a block of a tuned loop; kernels/tile.cuh counts on this number


class Functor(NamedTuple):
    """The arithmetic that a loop carries: a C++ type such as "Exp<float>", and its definition."""

    type: str
    source: str


@cache
def functor(template: str, dtype: torch.dtype, source: str) -> Functor:
    return Functor(f"{template}<{NAMES[dtype].c}>", source)


class Loop(NamedTuple):
    """A kernel template, its leading template arguments, and the work that it is given."""

    name: str
    settings: tuple[object, ...]
    blocks: int
    threads: int
    sizes: tuple[Argument, ...]  # the arguments between the functor and the arrays
    strides: Sequence[Sizes]  # of each array's View; empty for a plain pointer

    def launch(
        self,
        source: str,
        op: Functor | None,
        layouts: Sequence[Layout],
        *,
        first: Sequence[Argument] = (),
        outputs: int = 1,
        grids: Literal["exact", "any", "resident"] = "any",
    ) -> Launch:
        """The loop in `source`, given `first`, the functor, its sizes and the arrays."""
        types = [NAMES[layout.dtype].c for layout in layouts]
        names = _numbered("out", outputs) + _numbered("in", len(layouts) - outputs)
        arrays = [
            Argument(
                f"View<{c}, {len(strides)}>" if strides else f"{c}*",
                (Buffer(name, layout, name.startswith("out")), integers(*strides)),
            )
            for name, c, layout, strides in zip(names, types, layouts, self.strides, strict=True)
        ]
        carried = [Argument(op.type, (Value("members"),))] if op else []
        template = [*map(str, self.settings), *(argument.type for argument in carried), *types]
        return Launch(
            (op.source if op else "") + source,
            f"{self.name}<{', '.join(template)}>",
            (self.blocks, 1, 1),
            (self.threads, 1, 1),
            (*first, *carried, *self.sizes, *arrays),
            grids=grids,
        )


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}{k}" for k in range(count)]


def contiguous(
    name: str, settings: tuple[int, ...], nest: LoopNest, threads: int, each: int
) -> Loop:
    """A loop over plain pointers that gives a thread `each` elements."""
    (count,) = nest.shape
    blocks = ceil_div(count, threads * each)
    return Loop(
        name, settings, blocks, threads, (constant("i64", count),), [()] * len(nest.strides)
    )


def strided(
    name: str, settings: tuple[object, ...], nest: LoopNest, threads: int, each: int
) -> Loop:
    """A loop over Views that gives a thread `each` positions."""
    blocks = ceil_div(math.prod(nest.shape), threads * each)
    settings = (*settings, *shape_type(nest.shape))
    return Loop(name, settings, blocks, threads, (shape_argument(nest.shape),), nest.strides)


def strided_packs(
    name: str, nest: LoopNest, width: int, in_flight: int, layouts: Sequence[Layout]
) -> Loop:
    """The same, in packs of `width`, with about `in_flight` bytes on their way to each thread."""
    loads = loads_for(width, in_flight, layouts)
    return strided(name, (width, loads), in_groups(nest, 0, width), THREADS, loads)


def tiled(name: str, nest: LoopNest, layouts: Sequence[Layout]) -> Loop | None:
    """The tiled loop, if an operand is fastest along another dimension than the first one is."""
    side = 64 if widest(layouts) <= 4 else 32  # two tiles must fit in 48 KB of shared memory
    for strides in nest.strides[1:]:
        steps = [abs(step) or math.inf for step in strides]
        y = steps.index(min(steps))
        if y and strides[0] and min(nest.shape[0], nest.shape[y]) >= side // 4:
            break
    else:
        return None
    order = [0, y, *(dim for dim in range(1, len(nest.shape)) if dim != y)]
    width, height, *batch = (nest.shape[dim] for dim in order)
    tiles = (ceil_div(width, side), ceil_div(height, side), *batch)
    sizes = (shape_argument(tiles, nest.shape), constant("Plane", width, height))
    views = [tuple(strides[dim] for dim in order) for strides in nest.strides]
    return Loop(name, (side, *shape_type(nest.shape)), math.prod(tiles), THREADS, sizes, views)


def is_contiguous(nest: LoopNest) -> bool:
    return all(strides == (1,) for strides in nest.strides)


def in_groups(nest: LoopNest, dim: int, size: int) -> LoopNest:
    """The same loops, `size` elements of dimension `dim` at a step."""
    shape = tuple(ceil_div(n, size) if d == dim else n for d, n in enumerate(nest.shape))
    strides = (tuple(s * size if d == dim else s for d, s in enumerate(o)) for o in nest.strides)
    return LoopNest(shape, tuple(strides))


def pack_width(nest: LoopNest, aligned: int, layouts: Sequence[Layout], pack_bytes: int) -> int:
    """How many elements can move as one: a full pack if every row starts on one, else 1."""
    width = pack_bytes // widest(layouts)
    whole_rows = nest.shape[0] % width == 0 or is_contiguous(nest)
    in_step = all(s[0] == 1 and all(step % width == 0 for step in s[1:]) for s in nest.strides)
    return width if aligned == 16 and whole_rows and in_step else 1


def loads_for(width: int, in_flight: int, layouts: Sequence[Layout]) -> int:
    """How many loads of each operand keep about `in_flight` bytes on their way."""
    return max(1, min(8, in_flight // (width * widest(layouts))))


def widest(layouts: Sequence[Layout]) -> int:
    return max(layout.itemsize for layout in layouts)


def alignment(operands: Sequence[Operand]) -> int:
    """The largest power of two, up to 16, that divides every address."""
    bits = 16
    for operand in operands:
        bits |= operand.address
    return bits & -bits


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def integers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def constant(c_type: str, *values: int) -> Argument:
    return Argument(c_type, (integers(*values),))


def shape_type(shape: Sizes) -> tuple[str, int]:
    """The template arguments of a Shape (kernels/access.cuh)."""
    return "u32" if math.prod(shape) < 2**31 else "u64", len(shape)


def shape_argument(shape: Sizes, indexed: Sizes = ()) -> Argument:
    """A Shape, with the multipliers that replace division (Granlund and Montgomery, 1994)."""
    packed = integers(math.prod(shape))
    for size in shape:
        shift = (size - 1).bit_length()
        packed += struct.pack("QII", size, (((1 << shift) - size) << 32) // size + 1, shift)
    return Argument("Shape<{}, {}>".format(*shape_type(indexed or shape)), (packed,))


def check_rung(op: str, kernel: object) -> None:
    if kernel not in RUNGS:
        raise ValueError(f"{op}: kernel must be one of {', '.join(RUNGS)}, not {kernel!r}")


def refuse_capture(op: str, layout: Layout, why: str) -> None:
    if layout.device != CPU and open_gpu(layout.device).capturing(layout.library):
        raise RuntimeError(f"{op} cannot be captured in a CUDA graph: {why}")
