"""Whether a test holds for every element, in one pass that can stop early."""

import ctypes
import itertools
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from th2aten_cuda.arrays.layout import CPU, Layout, layout_of, loop_nest
from th2aten_cuda.arrays.operands import Operand
from th2aten_cuda.dispatch import open_gpu, run, target
from th2aten_cuda.launch import Argument, Buffer, Launch, Target, Value
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.loops.packs import alignment, is_contiguous, loads_for, pack_width
from th2aten_cuda.loops.shapes import (
    CPU_LOOPS,
    SKEW,
    THREADS,
    contiguous,
    on_cpu,
    skewed,
    strided_packs,
    tiled,
)
from th2aten_cuda.source import source

ALL = source("all.cuh")
ALL_BYTES = 32  # a thread's loads of one input: twice a map's, as a block waits after each step

WORD = layout_of("numpy", CPU, torch.uint64, (), ())
VERDICT = Argument(
    "Verdict", (Buffer("flag", WORD, True), Buffer("answer", WORD, True), Value("ticket"))
)


@lru_cache(maxsize=4096)
def all_launch(test: Functor, card: Target, aligned: int, *layouts: Layout) -> Launch:
    """Whether test(*layouts) holds everywhere, by a loop of kernels/loops/all.cuh."""
    nest = loop_nest(layouts)
    if card.one_thread:
        return on_cpu("cpu_all", nest).launch(CPU_LOOPS, test, layouts, first=[VERDICT], outputs=0)
    width = pack_width(nest, aligned, layouts, card.pack_bytes)
    if width > 1 and is_contiguous(nest):
        loads = loads_for(width, ALL_BYTES, layouts)
        threads = 2 * THREADS  # larger blocks, so that fewer of them wait for the verdict
        loop = contiguous("all_contiguous", (width, loads), nest, threads, width * loads)
    elif tiles := skewed("all_skewed", nest, aligned, layouts):
        return tiles.launch(SKEW, test, layouts, first=[VERDICT], outputs=0)
    elif tiles := tiled("all_tiled", nest, aligned, layouts, 0):
        return tiles.launch(ALL, test, layouts, first=[VERDICT], outputs=0)
    else:
        loop = strided_packs("all_strided", nest, width, ALL_BYTES, layouts)
    # Blocks that stay and loop can all stop early. Blocks still queued would each have to start.
    return loop._replace(grids="resident").launch(ALL, test, layouts, first=[VERDICT], outputs=0)


class Verdict:
    """The two words of a Verdict in kernels/loops/all.cuh, on the device of `where`."""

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
    return run_and_wait(launch, where, operands)


def run_and_wait(launch: Launch, where: Layout, operands: Sequence[Operand | int]) -> bool:
    """Run an `all_launch`, and wait for its verdict."""
    mine, ticket = _verdicts.of, next(_tickets)
    verdict = mine.get(where.device) or mine.setdefault(where.device, Verdict(where))
    run(launch, where, *verdict.addresses, ticket.to_bytes(8, "little"), b"", *operands)
    if where.device != CPU:
        open_gpu(where.device).wait(where.library)
    return verdict.answer.value != ticket
