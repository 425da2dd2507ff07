"""equal's "cupy" rung: a ReductionKernel over many rows, so that many blocks have work."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from th2aten_cuda.arrays.layout import Layout, dense_strides, layout_of, loop_nest
from th2aten_cuda.arrays.operands import Operand, empty
from th2aten_cuda.dispatch import fetch
from th2aten_cuda.loops.shapes import transposed_plane

ROWS = 1024  # a ReductionKernel gives each result one block, so this many keep a large GPU busy
BAND = 8


def holds_by_rows(kernel: Any, *operands: Operand) -> bool:
    """Let a ReductionKernel give a bool for each of many rows, and look at those on the host."""
    pieces = list(in_rows([x.layout for x in operands]))
    verdicts = empty((sum(rows.count for rows, _, _ in pieces),), torch.bool, operands[0])
    done = 0
    for rows, axes, views in pieces:
        parts = [x.view(v.shape, v.strides, at) for x, (v, at) in zip(operands, views, strict=True)]
        kernel(*parts, verdicts.view(rows.shape, rows.strides, done), axis=axes)
        done += rows.count
    return all(fetch(verdicts.layout, verdicts.address, done))


def in_rows(
    layouts: Sequence[Layout],
) -> Iterator[tuple[Layout, tuple[int, ...], list[tuple[Layout, int]]]]:
    """Pieces that cover the operands: the verdicts, the axes to reduce, and views with offsets.

    The slowest dimensions count the rows, and the one that would make too many is cut into
    equal parts. What that leaves over is a second piece. If an operand is transposed, a part
    is a narrow band that threads cross first, so that a warp reads a patch and not a line.
    """
    nest, place = loop_nest(layouts), (layouts[0].library, layouts[0].device)
    plane = transposed_plane(nest, 8 * BAND)
    nest = plane or nest
    shape = nest.shape[::-1]
    cut, outer = 0, 1
    while cut < len(shape) - 1 and outer * shape[cut] < ROWS:
        outer *= shape[cut]
        cut += 1
    parts = min(shape[cut], -(-ROWS // outer))
    length, left = divmod(shape[cut], parts)
    if plane:
        cut, length = len(shape) - 2, BAND
        parts, left = divmod(shape[cut], BAND)
    for count, size, start in (parts, length, 0), (left, 1, parts * length):
        if count:
            rows, views = (*shape[:cut], count), []
            for layout, strides in zip(layouts, nest.strides, strict=True):
                steps = strides[::-1]
                within = [(size, steps[cut]), *zip(shape[cut + 1 :], steps[cut + 1 :], strict=True)]
                sizes, inner = zip(*(within[::-1] if plane else within), strict=True)
                split = (*rows, *sizes), (*steps[:cut], steps[cut] * size, *inner)
                views.append((layout_of(*place, layout.dtype, *split), steps[cut] * start))
            verdicts = layout_of(*place, torch.bool, rows, dense_strides(rows))
            yield verdicts, tuple(range(cut + 1, len(shape) + 1)), views
