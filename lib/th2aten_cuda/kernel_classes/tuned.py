"""`.tuned()`: a kernel's strings and its call, on our own loops in place of CuPy's."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch

from th2aten_cuda.arrays.layout import Layout, Sizes, broadcast_shape, dense_strides, result_layout
from th2aten_cuda.dispatch import SIMULATOR, compiled, run, target
from th2aten_cuda.kernel_classes import functors
from th2aten_cuda.kernel_classes.call import Call
from th2aten_cuda.kernel_classes.spec import KernelSpec, Layouts
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.arguments import integers
from th2aten_cuda.loops.loop import Indices
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.loops.pointwise import map_launch
from th2aten_cuda.loops.reduction import reduce, reduce_launches, reduced_layout


def run_elementwise(spec: KernelSpec, call: Call) -> tuple[Any, Any] | None:
    """Returns how to launch it again: see `Call.remember`."""
    call.make_outputs(*_results(spec.name, call.layouts))
    arrays, where = call.outputs + call.inputs, call.outputs[0].layout
    if not where.count:
        return None
    card, layouts = target(where.device), [x.layout for x in arrays]
    launch = _map(spec, call.layouts, call.has_outputs, card, alignment(arrays), *layouts)
    call.write(run, launch, where, _members(call.numbers, where.count), *arrays)
    if SIMULATOR.get():
        return None
    start = compiled(launch, where.device, where.library)
    return start, lambda numbers: _members(numbers, where.count)


def run_reduction(
    spec: KernelSpec, call: Call, shape: Sizes, axes: Sizes, kept: Sizes, keepdims: bool
) -> None:
    """Reduce `axes` of the inputs' `shape`, into results of the shape `kept`."""
    inputs = [x.layout for x in call.inputs]
    call.make_outputs(kept, lambda dtype: reduced_layout(dtype, shape, axes, keepdims, *inputs))
    arrays, where = call.outputs + call.inputs, call.outputs[0].layout
    if where.count:
        card, aligned, layouts = target(where.device), alignment(arrays), [x.layout for x in arrays]
        passes = _fold(spec, call.layouts, call.has_outputs, card, aligned, shape, axes, *layouts)
        members = _members(call.numbers, math.prod(shape), where.count)
        call.write(reduce, passes, members, call.outputs, call.inputs)


@lru_cache(maxsize=4096)
def _results(kernel: str, layouts: Layouts) -> tuple[Sizes, Callable[[torch.dtype], Layout]]:
    """The shape of the results, and the layout of a new one for its dtype."""
    arrays = [x for x in layouts if x]
    return broadcast_shape(kernel, *arrays), lambda dtype: result_layout(kernel, dtype, *arrays)


@lru_cache(maxsize=4096)
def _map(
    spec: KernelSpec, layouts: Layouts, given: bool, card: Target, aligned: int, *arrays: Layout
) -> Launch:
    op = functors.elementwise(spec, layouts, given)
    if functors.mentions(spec, "i"):
        shape, outputs = arrays[0].shape, len(op.updates) or 1
        arrays = (*arrays[:outputs], Indices(shape, dense_strides(shape)), *arrays[outputs:])
    return map_launch(op, card, aligned, *arrays)


@lru_cache(maxsize=4096)
def _fold(
    spec: KernelSpec,
    layouts: Layouts,
    given: bool,
    card: Target,
    aligned: int,
    shape: Sizes,
    axes: Sizes,
    *arrays: Layout,
) -> list[Launch]:
    op = functors.reduction(spec, layouts, given)
    if functors.mentions(spec, "_J"):
        terms = tuple(size if dim in axes else 1 for dim, size in enumerate(shape))
        outputs = len(op.updates)
        arrays = (*arrays[:outputs], Indices(terms, dense_strides(terms)), *arrays[outputs:])
    return reduce_launches(
        op, functors.total_size(spec, layouts), card, aligned, shape, axes, *arrays
    )


def _members(numbers: list[Any], *counts: int) -> bytes:
    """The functor's: what its `size()` calls give, and then the numbers."""
    members = integers(*counts)
    for x in numbers:  # each starts on a multiple of 8 bytes, or of its size
        members += bytes(-len(members) % max(8, x.itemsize)) + x.tobytes()
    return members


def refuse_options(kernel: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is not None:
            raise TypeError(
                f"{kernel}: a tuned kernel takes no {name}=. It chooses its own grid, and runs on "
                "the current stream"
            )
