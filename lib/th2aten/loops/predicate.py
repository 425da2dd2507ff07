"""Whether a test holds for every element: in one pass, or row by row with a ReductionKernel."""

import ctypes
import itertools
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch

from th2aten.launch import Argument, Buffer, Launch, Target, Value, fetch, open_gpu, run, target
from th2aten.launch.source import source
from th2aten.layout import CPU, Layout, dense_strides, layout_of, loop_nest
from th2aten.loops import (
    CPU_LOOPS,
    THREADS,
    Functor,
    alignment,
    contiguous,
    is_contiguous,
    loads_for,
    on_cpu,
    pack_width,
    strided_packs,
    tiled,
    turned,
)
from th2aten.operands import Operand, empty

ALL = source("all.cuh")
ALL_BYTES = 32  # a thread's loads of one input: twice a map's, as a block waits after each step
ROWS = 1024  # a ReductionKernel gives each result one block, so this many keep a large GPU busy
BAND = 8

WORD = layout_of("numpy", CPU, torch.uint64, (), ())
VERDICT = Argument(
    "Verdict", (Buffer("flag", WORD, True), Buffer("answer", WORD, True), Value("ticket"))
)


@lru_cache(maxsize=4096)
def all_launch(test: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """Whether test(*layouts) holds everywhere, by the loop of kernels/all.cuh that suits them."""
    nest = loop_nest(layouts)
    if card.one_thread:
        return on_cpu("cpu_all", nest).launch(CPU_LOOPS, test, layouts, first=[VERDICT], outputs=0)
    width = pack_width(nest, aligned, layouts, card.pack_bytes)
    if width > 1 and is_contiguous(nest):
        loads = loads_for(width, ALL_BYTES, layouts)
        threads = 2 * THREADS  # larger blocks, so that fewer of them ask for the verdict
        loop = contiguous("all_contiguous", (width, loads), nest, threads, width * loads)
    elif tiles := tiled("all_tiled", nest, aligned, layouts, 0):
        return tiles.launch(ALL, test, layouts, first=[VERDICT], outputs=0)
    else:
        loop = strided_packs("all_strided", nest, width, ALL_BYTES, layouts)
    # Blocks that stay and loop can all stop early. Blocks still queued would each have to start.
    return loop._replace(grids="resident").launch(ALL, test, layouts, first=[VERDICT], outputs=0)


class Verdict:
    """The two words of a Verdict in kernels/all.cuh, on the device of `where`."""

    def __init__(self, where: Layout) -> None:
        if where.device == CPU:
            self.memory: Any = ctypes.c_uint64(), ctypes.c_uint64()
            self.addresses = [ctypes.addressof(word) for word in self.memory]
        else:
            self.memory = (
                open_gpu(where.device).zeros(where.library, 8),
                open_gpu(where.device).pinned(8),
            )
            self.addresses = [word.ptr for word in self.memory]
        self.answer = ctypes.c_uint64.from_address(self.addresses[1])
        self.answer.value = 0


class _Verdicts(threading.local):
    """A call waits for its answer, so a thread needs one for each device."""

    def __init__(self) -> None:
        self.of: dict[int, Verdict] = {}


_verdicts = _Verdicts()
_tickets = itertools.count(1)


def holds_everywhere(test: Functor, *operands: Operand) -> bool:
    where, layouts = operands[0].layout, [x.layout for x in operands]
    launch = all_launch(test, target(where.device), alignment(operands), *layouts)
    return ask(launch, where, operands)


def ask(launch: Launch, where: Layout, operands: Sequence[Operand | int]) -> bool:
    """Run an `all_launch`, and wait for its verdict."""
    mine, ticket = _verdicts.of, next(_tickets)
    verdict = mine.get(where.device) or mine.setdefault(where.device, Verdict(where))
    run(launch, where, *verdict.addresses, ticket.to_bytes(8, "little"), b"", *operands)
    if where.device != CPU:
        open_gpu(where.device).wait(where.library)
    return verdict.answer.value != ticket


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
    plane = turned(nest, 8 * BAND)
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
