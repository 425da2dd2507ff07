"""`.tuned()`: a kernel's strings and its call, on the loops that carry the five ops."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch

from th2aten_cuda.arrays.layout import Layout, Sizes, broadcast_shape, dense_strides, result_layout
from th2aten_cuda.dispatch import run, target
from th2aten_cuda.fast_path import kernel_again
from th2aten_cuda.kernel_classes import functors
from th2aten_cuda.kernel_classes.call import Call
from th2aten_cuda.kernel_classes.elementwise import ElementwiseKernel
from th2aten_cuda.kernel_classes.generate import Strings
from th2aten_cuda.kernel_classes.reduction import ReductionKernel
from th2aten_cuda.launch import Launch, Target
from th2aten_cuda.loops.loop import Indices, alignment, integers
from th2aten_cuda.loops.pointwise import clone, copy_if_overlapping, map_launch, overlap
from th2aten_cuda.loops.reduction import reduce, reduce_launches, reduced_layout

Layouts = tuple[Layout | None, ...]  # for each parameter; None for a number


class TunedElementwiseKernel(ElementwiseKernel):
    """What `ElementwiseKernel.tuned()` returns."""

    def __init__(self, plain: ElementwiseKernel) -> None:
        functors.refuse_untunable(plain.strings)
        vars(self).update(vars(plain))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Takes the inputs, then all of the outputs or none."""
        if options:
            self._refuse_unknown(options)
            _refuse_options(self.name, options)
        if results := kernel_again(self, arguments):
            return self._returned(results)
        call = Call(self.name, self.parameters, arguments)
        given = len(arguments) == len(self.parameters)
        shape, layout = _results(self.name, call.layouts)
        call.make_outputs(shape, layout)
        outs, ins, where = call.outputs, call.inputs, call.outputs[0].layout
        if where.count:
            for out in outs if given else ():
                ins = [copy_if_overlapping(x, out) for x in ins]
            arrays, card = outs + ins, target(where.device)
            layouts = [x.layout for x in arrays]
            launch = _map(self.strings, call.layouts, given, card, alignment(arrays), *layouts)
            call.write(run, launch, where, _members(call.numbers, where.count), *arrays)
            call.remember(self, partial(_start, launch, call.layouts, len(outs)))
        return self._returned(call.results())


class TunedReductionKernel(ReductionKernel):
    """What `ReductionKernel.tuned()` returns."""

    def __init__(self, plain: ReductionKernel) -> None:
        functors.refuse_untunable(plain.strings)
        vars(self).update(vars(plain))

    def __call__(
        self,
        *arguments: Any,
        out: Any = None,
        axis: int | Sizes | None = None,
        keepdims: bool = False,
        stream: Any = None,
    ) -> Any:
        """Takes the inputs, then all of the outputs or none. Returns the first output."""
        _refuse_options(self.name, {"stream": stream})
        call = Call(self.name, self.parameters, arguments if out is None else (*arguments, out))
        given = len(call.given) == len(self.parameters)
        shape, axes, kept = self._shapes(call, axis, keepdims)
        layouts = [x.layout for x in call.inputs]
        call.make_outputs(
            kept, lambda dtype: reduced_layout(dtype, shape, axes, keepdims, *layouts)
        )
        outs, where = call.outputs, call.outputs[0].layout
        if where.count:
            ins = [clone(x) if any(overlap(x, y) for y in outs) else x for x in call.inputs]
            card, aligned = target(where.device), alignment(outs + ins)
            layouts = [x.layout for x in outs + ins]
            passes = _fold(self.strings, call.layouts, given, card, aligned, shape, axes, *layouts)
            call.write(
                reduce, passes, _members(call.numbers, math.prod(shape), where.count), outs, ins
            )
        return call.results()[0]


@lru_cache(maxsize=4096)
def _results(kernel: str, layouts: Layouts) -> tuple[Sizes, Callable[[torch.dtype], Layout]]:
    """The shape of the results, and the layout of a new one for its dtype."""
    arrays = [x for x in layouts if x]
    return broadcast_shape(kernel, *arrays), lambda dtype: result_layout(kernel, dtype, *arrays)


@lru_cache(maxsize=4096)
def _map(
    strings: Strings, layouts: Layouts, given: bool, card: Target, aligned: int, *arrays: Layout
) -> Launch:
    op = functors.elementwise(strings, layouts, given)
    if functors.mentions(strings, "i"):
        shape, outputs = arrays[0].shape, len(op.updates) or 1
        arrays = (*arrays[:outputs], Indices(shape, dense_strides(shape)), *arrays[outputs:])
    return map_launch(op, card, aligned, *arrays)


@lru_cache(maxsize=4096)
def _fold(
    strings: Strings,
    layouts: Layouts,
    given: bool,
    card: Target,
    aligned: int,
    shape: Sizes,
    axes: Sizes,
    *arrays: Layout,
) -> list[Launch]:
    op = functors.reduction(strings, layouts, given)
    if functors.mentions(strings, "_J"):
        terms = tuple(size if dim in axes else 1 for dim, size in enumerate(shape))
        outputs = len(op.updates)
        arrays = (*arrays[:outputs], Indices(terms, dense_strides(terms)), *arrays[outputs:])
    return reduce_launches(
        op, functors.total_size(strings, layouts), card, aligned, shape, axes, *arrays
    )


def _start(launch: Launch, layouts: Layouts, outputs: int, values: list[Any]) -> None:
    """Like an earlier call, given an address or a number for each parameter."""
    numbers = [x for x, array in zip(values, layouts, strict=True) if not array]
    arrays = [x for x, array in zip(values, layouts, strict=True) if array]
    where: Any = layouts[-1]
    run(launch, where, _members(numbers, where.count), *arrays[-outputs:], *arrays[:-outputs])


def _members(numbers: list[Any], *counts: int) -> bytes:
    """The functor's: what its `size()` calls give, and then the numbers."""
    return b"".join([integers(*counts), *[x.tobytes().ljust(8) for x in numbers]])


def _refuse_options(kernel: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is not None:
            raise TypeError(
                f"{kernel}: a tuned kernel takes no {name}=. It chooses its own grid, and runs on "
                "the current stream"
            )
