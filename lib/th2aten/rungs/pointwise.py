"""A pointwise op on each rung: out = op(inputs), element by element."""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch

from th2aten.rungs import history
from th2aten_cuda import fast_path
from th2aten_cuda.arrays.dtypes import NAMES, can_cast, dtype_name, is_inexact
from th2aten_cuda.arrays.layout import CPU, Layout, Sizes, broadcast_shape, result_layout
from th2aten_cuda.arrays.operands import Operand, allocate, require_same_device
from th2aten_cuda.dispatch import SIMULATOR, compiled, run, target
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
    require_same_device(op, "x", inputs[0], "out", out)
    _check_result(op, dtype, broadcast_shape(op, *inputs), out.dtype, out.shape)


def copy_back(op: str, result: torch.Tensor, out: object) -> torch.Tensor:
    """Finish a call in place, or with out=, whose `result` a registered op has made."""
    if not isinstance(out, torch.Tensor) or out.device != result.device:
        raise TypeError(f"{op}: out must be a tensor on {result.device}, as x is")
    _check_result(op, result.dtype, tuple(result.shape), out.dtype, tuple(out.shape))
    return out.copy_(result)


def _check_result(op: str, dtype: torch.dtype, shape: Sizes, to: torch.dtype, room: Sizes) -> None:
    name, fix = ("x", f"use {op[:-1]}") if op.endswith("_") else ("out", "pass an out that does")
    if shape != room:
        raise ValueError(
            f"{op}: {name} has shape {room}, which does not match the result's {shape}; {fix}"
        )
    if not can_cast(dtype, to):
        raise TypeError(
            f"{op}: {name} has dtype {dtype_name(to)}, which does not hold the result's "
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
        if replay and not SIMULATOR.get():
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
    if result is not out:
        return copy(result, out)
    if (
        out.layout.device != CPU
        and not dtype.is_complex
        and all(x.layout.dtype is dtype for x in inputs)
    ):
        start = kernel.launcher((*[x.layout for x in inputs], *[None] * len(scalars), out.layout))
        code = NAMES[dtype].math._type_
        _remember(lambda x: start((memoryview(x[0]).cast(code), *x[1:])), operands, scalars)
    return out


def _remember(
    start: Callable[[tuple[Any, ...]], None], operands: Sequence[Operand], scalars: Sequence[Any]
) -> None:
    """For the fast path. `start` takes the functor's members, and then the operands."""
    out, *inputs = operands
    codes = "".join(getattr(scalar, "_type_", "?") for scalar in scalars)

    def pack(*numbers: float) -> bytes | None:
        for number in numbers:
            if codes[0] not in "fd" or not -1e18 < number < 1e18:
                return None  # the op's checks may refuse it
        return struct.pack(codes, *numbers)

    if any(is_inexact(x.layout.dtype) for x in inputs):  # or torch's default dtype has a say
        fast_path.remember(start, [out], inputs, b"".join(scalars), pack)
