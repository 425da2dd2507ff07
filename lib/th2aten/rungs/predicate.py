"""Whether a test holds for every pair of elements: equal's tuned and historical rungs."""

from typing import Any

import torch

from th2aten.rungs import history
from th2aten.rungs.pointwise import LOOPS
from th2aten_cuda import fast_path
from th2aten_cuda.arrays.layout import result_layout
from th2aten_cuda.arrays.operands import Operand, allocate
from th2aten_cuda.dispatch import fetch, is_capturing, run, target
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.loops.predicate import all_launch, run_and_wait


def in_one_pass(test: Functor, a: Operand, b: Operand) -> bool:
    """One launch of kernels/loops/all.cuh, which has no temporary and stops at a difference."""
    where = a.layout
    launch = all_launch(test, target(where.device), alignment((a, b)), where, b.layout)

    def replay(given: tuple[Any, ...]) -> bool | None:
        return None if is_capturing(where) else run_and_wait(launch, where, given[1:])

    fast_path.remember(replay, [], [a, b])
    return run_and_wait(launch, where, (a, b))


def compare_then_reduce(rung: str, test: Functor, a: Operand, b: Operand) -> bool:
    """Compare into a temporary of bytes, reduce that, and copy one byte to the host."""
    card = target(a.layout.device)
    flags = allocate(result_layout("equal", torch.uint8, a.layout, b.layout), a)
    compare = LOOPS[rung](test, card, alignment((flags, a, b)), flags.layout, a.layout, b.layout)
    run(compare, a.layout, b"", flags, a, b)
    while flags.layout.count > 1:
        reduce, one_per_block = history.reduce_launch(rung, card, flags.layout)
        fewer = allocate(one_per_block, a)
        run(reduce, a.layout, fewer, flags)
        flags = fewer
    return fetch(a.layout, flags.address, 1) == b"\1"
