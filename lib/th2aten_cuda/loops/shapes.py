"""The shapes of loop that the kinds of op share: contiguous, strided, tiled, and on the CPU."""

import math
from collections.abc import Sequence
from operator import itemgetter

from th2aten_cuda.arrays.layout import Layout, LoopNest, Sizes
from th2aten_cuda.loops.arguments import constant, shape_argument, shape_type
from th2aten_cuda.loops.loop import Indices, Loop
from th2aten_cuda.loops.packs import ceil_div, common_width, in_groups, loads_for, widest
from th2aten_cuda.source import source

THREADS = 256  # in a block of a tuned loop
CPU_LOOPS, SKEW = source("cpu.cuh"), source("skew.cuh")
SKEW_FROM = 2**23  # elements. A small array has too many of its tiles at an edge
CPU_TILE, CPU_SQUARE = 32_768, (64, 64)  # elements for a block on the CPU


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
    plane = transposed_plane(nest, 16 if widest(layouts) <= 4 else 8)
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


def skewed(name: str, nest: LoopNest, aligned: int, layouts: Sequence[Layout]) -> Loop | None:
    """A loop of skew.cuh, for one large, transposed 16-bit input and rows that allow no packs."""
    plane, pack = transposed_plane(nest, 256), 8
    if not plane or math.prod(nest.shape) < SKEW_FROM or any(x.itemsize != 2 for x in layouts):
        return None
    axes = [s.index(1) if 1 in s else -1 for s in plane.strides]
    if axes[0] or sorted(axes) != [0] * (len(axes) - 1) + [1]:
        return None
    rows = [s if s[0] == 1 else (s[1], s[0], *s[2:]) for s in plane.strides]
    if common_width(aligned, layouts, plane.shape[:2], rows) == pack:
        return None
    starts = {tuple(step % pack for step in s) for s in plane.strides if s[0] == 1}
    if len(axes) > 2 and (aligned < 16 or len(starts) > 1):  # their rows would not slide alike
        return None
    width, height, skew, threads = 128, 128, 16, 512  # a row slides until it starts on a sector
    reach = plane._replace(shape=(plane.shape[0] + skew - 1, *plane.shape[1:]))
    tiles, index = in_groups(in_groups(reach, 0, width), 1, height).shape, shape_type(reach.shape)
    sizes = (shape_argument(tiles, index[0]), constant("Plane", *plane.shape[:2]))
    tile = f"SkewedTile<{width}, {height}, {skew}, {threads}, {pack}>"
    loop = Loop(name, (tile, *index), math.prod(tiles), threads, sizes, plane.strides)
    return loop._replace(grids="exact", views=[f"Along<{{}}, {axis}>" for axis in axes])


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
    """A loop of cuda/cpu.cuh: tiles of long rows, or small squares if an operand is transposed."""
    plane, tile = transposed_plane(nest, 4), CPU_SQUARE
    if not plane:
        plane = LoopNest((*nest.shape, 1), tuple((*s, 0) for s in nest.strides))
        # 240 tiles share out evenly among most numbers of threads. Each is of whole vectors.
        size = min(max(64 * ceil_div(math.prod(nest.shape), 64 * 240), 1024), CPU_TILE)
        tile = min(nest.shape[0], size), ceil_div(size, nest.shape[0])
    tiles = in_groups(in_groups(plane, 0, tile[0]), 1, tile[1])
    views = [(*a, b[1], b[0]) for a, b in zip(tiles.strides, plane.strides, strict=True)]
    sizes = (shape_argument(tiles.shape), constant("Tiling", *tile, *plane.shape[:2]))
    loop = Loop(name, shape_type(tiles.shape), math.prod(tiles.shape), 1, sizes, views)
    return loop._replace(grids="exact", views=stepped(views))


def stepped(views: Sequence[Sizes]) -> list[str]:
    """The types that tell the CPU's compiler each view's last stride, if it is 0 or 1."""
    return [f"Stepped<{{}}, {s[-1] if s[-1] in (0, 1) else -1}>" for s in views]


def transposed_plane(nest: LoopNest, least: int) -> LoopNest | None:
    """If an operand is fastest along another dimension than the first: with that one second."""
    for strides in nest.strides[1:]:
        steps = [abs(step) or math.inf for step in strides]
        y = steps.index(min(steps))
        if y and strides[0] and min(nest.shape[0], nest.shape[y]) >= least:
            order = itemgetter(0, y, *(dim for dim in range(1, len(nest.shape)) if dim != y))
            return LoopNest(order(nest.shape), tuple(map(order, nest.strides)))
    return None
