"""From kernel text and layouts to a Launch: which loop carries a functor, on which grid.

Working one out takes far longer than a small kernel runs, so launches are cached by layout.
This module has what the kinds of loop share: pointwise, reduction, predicate and sampler.
"""

import math
import re
import struct
from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import torch

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.arrays.layout import CPU, Layout, LoopNest, Sizes
from th2aten_cuda.arrays.operands import Operand
from th2aten_cuda.launch import Argument, Buffer, Grids, Launch, UserKernel, Value
from th2aten_cuda.source import WRAPPER, source

THREADS = 256  # in a block of a tuned loop
CPU_LOOPS = source("cpu.cuh")
CPU_TILE, CPU_SQUARE = 16_384, (64, 64)  # elements for a block on the CPU


class Functor(NamedTuple):
    """The arithmetic that a loop carries: a C++ type such as "Exp<float>", and its definition."""

    type: str
    source: str
    # If it is given its outputs by reference, and does not return one: whether it reads each.
    updates: tuple[bool, ...] = ()
    user: UserKernel | None = None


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
    height: int = 1  # blockDim.y
    parts: int = 1  # gridDim.y
    grids: Grids = "any"

    def launch(
        self,
        source: str,
        op: Functor | None,
        layouts: Sequence[Layout],
        *,
        first: Sequence[Argument] = (),
        outputs: int = 1,
    ) -> Launch:
        """The loop in `source`, given `first`, the functor, its sizes and the arrays."""
        names = _numbered("out", outputs) + _numbered("in", len(layouts) - outputs)
        types = [getattr(x, "c_type", NAMES[x.dtype].c) for x in layouts]
        for k, reads in enumerate(op.updates if op else ()):
            types[k] = f"Output<{types[k]}{', true' * reads}>"
        arrays = []
        for k, (name, x, strides) in enumerate(zip(names, layouts, self.strides, strict=True)):
            whole = f"View<{types[k]}, {len(strides)}>" if strides else f"{types[k]}*"
            if self.name.startswith("cpu_"):
                step = strides[-1] if strides[-1] in (0, 1) else -1
                whole = types[k] = f"Stepped<{types[k]}, {len(strides)}, {step}>"
            address = integers(0) if isinstance(x, Indices) else Buffer(name, x, k < outputs)
            arrays.append(Argument(whole, (address, integers(*strides)) if strides else (address,)))
        carried = [Argument(op.type, (Value("members"),))] if op else []
        template = [*map(str, self.settings), *(argument.type for argument in carried), *types]
        name, op = f"{self.name}<{', '.join(template)}>", op or Functor("", "")
        text = op.source + source
        if op.user:
            text, name = _set_apart(source) + op.source, re.sub(LOOP_NAMES, r"_loops::\g<0>", name)
        arguments = (*first, *carried, *self.sizes, *arrays)
        grid, block = (self.blocks, self.parts, 1), (self.threads, self.height, 1)
        return Launch(text, name, grid, block, arguments, grids=self.grids, user=op.user)


LOOP_NAMES = r"^\w+|\b(?:u32|u64|Output|Partial|RowMajor|Stepped|Tile)\b"


def _set_apart(source: str) -> str:
    """Our text in a namespace, so that a user's can have a `load` or a `Pack` of its own."""
    inside = re.sub(r"class b?float16;", "", source).replace("TH2ATEN_", "TH2ATEN_LOOPS_")
    return f"namespace _loops {{\n{inside}{WRAPPER}}}\n"


class Indices(Layout):
    """An input that holds each element's index, and takes no memory (RowMajor in access.cuh)."""

    c_type = "RowMajor"

    def __init__(self, shape: Sizes, strides: Sizes) -> None:
        super().__init__("", CPU, torch.uint8, shape, strides)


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


def tiled(
    name: str, nest: LoopNest, aligned: int, layouts: Sequence[Layout], outputs: int
) -> Loop | None:
    """The tiled loop, if an operand is fastest along another dimension than the first one is."""
    plane = turned(nest, 16 if widest(layouts) <= 4 else 8)
    if not plane:
        return None
    # Each operand is read along x or along y, whichever is faster for it.
    rows = [
        (s[1], s[0], *s[2:]) if s[1] == 1 and k >= outputs and not isinstance(x, Indices) else s
        for k, (x, s) in enumerate(zip(layouts, plane.strides, strict=True))
    ]
    pack = common_width(aligned, layouts, plane.shape[:2], rows)
    width, height, threads = tile_shape(plane, widest(layouts), pack, outputs)
    pack = 1 if widest(layouts) == 8 else pack
    tiles = in_groups(in_groups(plane, 0, width), 1, height).shape
    sizes = (shape_argument(tiles, shape_type(nest.shape)[0]), constant("Plane", *plane.shape[:2]))
    tile = f"Tile<{width}, {height}, {widest(layouts)}, {threads}, {pack}>"
    settings = (tile, *shape_type(nest.shape))
    return Loop(name, settings, math.prod(tiles), threads, sizes, plane.strides, grids="exact")


def tile_shape(plane: LoopNest, itemsize: int, pack: int, outputs: int) -> tuple[int, int, int]:
    """A tile's width and height, and its block's threads.

    A store that covers part of a 128-byte line is slow. So where an output's rows do not
    start on lines, tiles are wider, and fewer of their stores are at an edge.
    """
    if outputs and plane.strides[0][1] * itemsize % 128 and plane.shape[0] >= 1024:
        if itemsize >= 4:
            return 512 // itemsize, 64, 512
        if pack > 1:
            return 128, 128, 512
        if len(plane.strides) == 2:  # with more inputs, the loads are what holds it back
            return 256, 32, THREADS
    if (itemsize, pack) == (2, 8):
        return 64, 64, THREADS // 2  # so that a thread has 64 bytes, as it has of float32
    if itemsize == 8 and not outputs:  # each tile first waits to hear if it is needed: have fewer
        return 64, 64, 512
    return (64, 64, THREADS) if itemsize <= 4 else (32, 32, THREADS)


def on_cpu(name: str, nest: LoopNest) -> Loop:
    """A loop of kernels/cpu.cuh: tiles of long rows, or small squares if an operand is turned."""
    plane, tile = turned(nest, 4), CPU_SQUARE
    if not plane:
        plane = LoopNest((*nest.shape, 1), tuple((*s, 0) for s in nest.strides))
        tile = min(nest.shape[0], CPU_TILE), ceil_div(CPU_TILE, nest.shape[0])
    tiles = in_groups(in_groups(plane, 0, tile[0]), 1, tile[1])
    views = [(*a, b[1], b[0]) for a, b in zip(tiles.strides, plane.strides, strict=True)]
    sizes = (shape_argument(tiles.shape), constant("Tiling", *tile, *plane.shape[:2]))
    return Loop(
        name, shape_type(tiles.shape), math.prod(tiles.shape), 1, sizes, views, grids="exact"
    )


def turned(nest: LoopNest, least: int) -> LoopNest | None:
    """If an operand is fastest along another dimension than the first: with that one second."""
    for strides in nest.strides[1:]:
        steps = [abs(step) or math.inf for step in strides]
        y = steps.index(min(steps))
        if y and strides[0] and min(nest.shape[0], nest.shape[y]) >= least:
            order = itemgetter(0, y, *(dim for dim in range(1, len(nest.shape)) if dim != y))
            return LoopNest(order(nest.shape), tuple(map(order, nest.strides)))
    return None


def common_width(
    aligned: int, layouts: Sequence[Layout], lengths: Sizes, strides: Sequence[Sizes]
) -> int:
    """The widest pack that divides `lengths`, if every row along dimension 0 starts on one."""
    if any(each[0] != 1 for each in strides):
        return 1
    steps = (step for each in strides for step in each[1:])
    return math.gcd(max(1, aligned // widest(layouts)), *lengths, *steps)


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


def shape_argument(shape: Sizes, index: str = "") -> Argument:
    """A Shape, with the multipliers that replace division (Granlund and Montgomery, 1994)."""
    packed = integers(math.prod(shape))
    for size in (max(size, 1) for size in shape):
        shift = (size - 1).bit_length()
        packed += struct.pack("QII", size, (((1 << shift) - size) << 32) // size + 1, shift)
    return Argument(f"Shape<{index or shape_type(shape)[0]}, {len(shape)}>", (packed,))
