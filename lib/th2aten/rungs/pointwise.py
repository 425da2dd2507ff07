"""A pointwise op on each rung: out = op(inputs), element by element."""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch.autograd.graph import increment_version

from th2aten.rungs import history
from th2aten_cuda import fast_path
from th2aten_cuda.arrays.dtypes import NAMES, dtype_name
from th2aten_cuda.arrays.layout import CPU, Layout, broadcast_shape, result_layout
from th2aten_cuda.arrays.operands import Operand, allocate, require_same_device
from th2aten_cuda.dispatch import compiled, run, target
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.loops.pointwise import converted, copy, copy_if_overlapping, map_launch

# Each picks a loop and a grid from the operands' strides, and gives that as a Launch.
LOOPS = {"before": history.thc_map_launch, "aten": history.aten_map_launch, "tuned": map_launch}


def prepare(op: str, dtype: torch.dtype, out: Operand | None, *inputs: Operand) -> list[Operand]:
    """The result, made if `out` is None, and then the inputs, copied if they overlap it."""
    layouts = [x.layout for x in inputs]
    if out is None:
        return [allocate(result_layout(op, dtype, *layouts), inputs[0]), *inputs]
    check_fit(op, dtype, out.layout, *layouts)
    return [out, *[copy_if_overlapping(x, out) for x in inputs]]


@lru_cache(maxsize=4096)
def check_fit(op: str, dtype: torch.dtype, out: Layout, *inputs: Layout) -> None:
    """Refuse an `out` that cannot hold a result of `dtype`."""
    name, fix = ("x", f"use {op[:-1]}") if op.endswith("_") else ("out", "pass an out that does")
    require_same_device(op, "x", inputs[0], name, out)
    shape = broadcast_shape(op, *inputs)
    if shape != out.shape:
        raise ValueError(
            f"{op}: {name} has shape {out.shape}, which does not match the result's {shape}; {fix}"
        )
    if not torch.can_cast(dtype, out.dtype):
        raise TypeError(
            f"{op}: {name} has dtype {dtype_name(out.dtype)}, which does not hold the result's "
            f"{dtype_name(dtype)}; {fix}"
        )


def run_loop(
    rung: str,
    op: Functor,
    operands: Sequence[Operand],
    scalars: Sequence[Any] = (),
    replay: bool = True,
) -> Operand:
    """Launch `op` on the rung's loop. `scalars` are its members, as ctypes numbers.

    `replay` is false if this launch is not all that the call does.
    """
    out = operands[0].layout
    if out.count:
        layouts = [x.layout for x in operands]
        launch = LOOPS[rung](op, target(out.device), alignment(operands), *layouts)
        run(launch, out, b"".join(scalars), *operands)
        if replay and _is_replayable(operands):
            _remember(compiled(launch, out.device, out.library), operands, scalars)
    return operands[0]


def run_cupy(
    kernel: ElementwiseKernel,
    dtype: torch.dtype,
    operands: Sequence[Operand],
    scalars: Sequence[Any] = (),
) -> Operand:
    """Call `kernel` on the inputs and then `scalars`. It does not promote, so we convert."""
    out, *inputs = operands
    if not out.layout.count:
        return out
    result = out
    if out.layout.dtype is not dtype:
        result = allocate(result_layout("copy", dtype, out.layout), out)
    kernel(*[converted(x, dtype) for x in inputs], *[x.value for x in scalars], result)
    if out.layout.device != CPU and len(inputs) == 1 and _is_replayable(operands):
        start = kernel.launcher((out.layout, *[None] * len(scalars), out.layout))
        code = NAMES[dtype].math._type_
        _remember(lambda x: start([x[2], *memoryview(x[0]).cast(code), x[1]]), operands, scalars)
    return out if result is out else copy(result, out)


def _is_replayable(operands: Sequence[Operand]) -> bool:
    """Floating inputs and a result that are all alike."""
    if not fast_path.can_replay(*operands[1:]):
        return False
    out = operands[0].layout
    return all(x.layout is out for x in operands) and out.dtype.is_floating_point


def _remember(
    start: Callable[[tuple[Any, ...]], None], operands: Sequence[Operand], scalars: Sequence[Any]
) -> None:
    """For the fast path. `start` takes the functor's members, the result, `other` and `x`."""
    out, has_other = operands[0].layout, len(operands) == 3
    in_place, empty = operands[0] is operands[-1], fast_path.allocator(out)
    first, last_members = 1 + has_other, b"".join(scalars)  # where a call's numbers begin
    code, span = NAMES[out.dtype].math._type_, out.high - out.low
    packs = [struct.Struct(code * count).pack for count in range(len(scalars) + 1)]

    def replay(x: torch.Tensor, values: tuple[Any, ...]) -> torch.Tensor | None:
        address, members = values[0], last_members
        if last_members and (numbers := values[first:]):
            for number in numbers:
                if not -1e18 < number < 1e18:  # the op's checks may refuse it
                    return None
            members = packs[len(numbers)](*numbers)
            members += last_members[len(members) :]  # those that the call leaves at their default
        if not in_place:
            result = empty()
            at = result.data_ptr()
            start((members, at, values[1], address) if has_other else (members, at, address))
            return result
        if x.is_inference() or (has_other and 0 < abs(values[1] - address) < span):
            return None
        start((members, address, values[1], address) if has_other else (members, address, address))
        increment_version(x)
        return x

    fast_path.remember(replay)
