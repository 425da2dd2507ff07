"""A pointwise op on each rung."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from th2aten.rungs import history
from th2aten.rungs.names import check_rung
from th2aten_cuda.arrays.dtypes import NAMES, dtype_name
from th2aten_cuda.arrays.layout import CPU, Layout, broadcast_shape, result_layout
from th2aten_cuda.arrays.operands import Operand, allocate, require_same_device
from th2aten_cuda.dispatch import SIMULATOR, compiled, run, target
from th2aten_cuda.fast_path import remember
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.loop import (
    alignment,
    functor,
)
from th2aten_cuda.loops.pointwise import converted, copy, copy_if_overlapping, map_launch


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
            f"{op}: {name} has dtype {dtype_name(out.dtype)}, which does not hold the result's "
            f"{dtype_name(dtype)}; {fix}"
        )
