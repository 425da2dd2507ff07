"""Shapes and strides: broadcast, reorder, merge. This is the job of ATen's TensorIterator."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import torch

Sizes = tuple[int, ...]
CPU = -1  # a device is a GPU's index, or this


class Layout:
    """All that a kernel must know of an array, except its address. Strides count elements."""

    def __init__(
        self, library: str, device: int, dtype: "torch.dtype", shape: Sizes, strides: Sizes
    ) -> None:
        self.library, self.device, self.dtype = library, device, dtype
        self.shape, self.strides = tuple(shape), strides
        self.count = math.prod(shape)
        self.itemsize = dtype.itemsize
        self.kind = (dtype, min(len(shape), 1))  # all that type promotion looks at

        dims = zip(shape, strides, dense_strides(shape), strict=True)
        self.is_contiguous = not self.count or all(n == 1 or a == b for n, a, b in dims)

        # The bytes that it reaches, counted from its first element.
        reach = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        self.low = sum(r for r in reach if r < 0) * self.itemsize if self.count else 0
        self.high = (sum(r for r in reach if r > 0) + 1) * self.itemsize if self.count else 0

        # No two indices can meet if each stride steps over all that the smaller ones cover.
        self.may_overlap_itself, covered = False, 1
        for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
            if size > 1 and self.count:
                self.may_overlap_itself |= stride < covered
                covered += (size - 1) * stride

    def broadcast(self, shape: Sizes) -> Sizes:
        """Its strides when stretched to `shape`: 0 wherever an element is repeated."""
        new = len(shape) - len(self.shape)
        dims = zip(self.shape, self.strides, shape[new:], strict=True)
        return (0,) * new + tuple(stride if size == to else 0 for size, stride, to in dims)


# Equal layouts are one object, so what is worked out from them can be cached by identity.
layout_of = lru_cache(maxsize=4096)(Layout)


def dense_strides(shape: Sizes, order: Sequence[int] | None = None) -> Sizes:
    """Strides with no gaps, given the dimensions from the fastest on. The default is row-major."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(range(len(shape))) if order is None else order:
        strides[dim] = step
        step *= max(shape[dim], 1)
    return tuple(strides)


def memory_order(shape: Sizes, strides: Sequence[Sizes]) -> list[int]:
    """The dimensions from fastest to slowest. The first operand with an opinion decides."""

    def slower(a: int, b: int) -> bool | None:
        for operand in strides:
            if operand[a] and operand[b]:
                if abs(operand[a]) != abs(operand[b]):
                    return abs(operand[a]) > abs(operand[b])
                if shape[a] > shape[b]:
                    return True
        return None

    order = list(reversed(range(len(shape))))
    for start in range(1, len(order)):  # an insertion sort that passes over undecided pairs
        moving = start
        for earlier in reversed(range(start)):
            verdict = slower(order[earlier], order[moving])
            if verdict:
                order[earlier], order[moving], moving = order[moving], order[earlier], earlier
            elif verdict is False:
                break
    return order


class LoopNest(NamedTuple):
    """Nested loops over some operands: their sizes, innermost first, and each one's strides."""

    shape: Sizes
    strides: tuple[Sizes, ...]


def merge(shape: Sizes, strides: Sequence[Sizes], order: Sequence[int] | None = None) -> LoopNest:
    """Put dimensions in `order` (by default, the memory's), and join those that run on."""
    sizes: list[int] = []
    steps: list[Sizes] = []
    for dim in memory_order(shape, strides) if order is None else order:
        step = tuple(operand[dim] for operand in strides)
        if sizes and step == tuple(s * sizes[-1] for s in steps[-1]):
            sizes[-1] *= shape[dim]
        elif shape[dim] != 1:
            sizes.append(shape[dim])
            steps.append(step)
    if not sizes:
        return LoopNest((1,), ((1,),) * len(strides))
    return LoopNest(tuple(sizes), tuple(zip(*steps, strict=True)))


def loop_nest(layouts: Sequence[Layout]) -> LoopNest:
    """The fewest loops over the first layout's shape, with the others broadcast to it."""
    shape = layouts[0].shape
    return merge(shape, [layout.broadcast(shape) for layout in layouts])


@lru_cache(maxsize=4096)
def broadcast_shape(op: str, *layouts: Layout, names: str = "the arrays") -> Sizes:
    shapes = [layout.shape for layout in layouts]
    result = []
    for dim in range(-max(map(len, shapes)), 0):
        sizes = {shape[dim] for shape in shapes if len(shape) >= -dim} - {1}
        if len(sizes) > 1:
            raise ValueError(
                f"{op}: {names} have the shapes {' and '.join(map(str, shapes))}, which do not "
                "broadcast; counted from the right, sizes must be equal or 1"
            )
        result.append(sizes.pop() if sizes else 1)
    return tuple(result)


@lru_cache(maxsize=4096)
def result_layout(op: str, dtype: "torch.dtype", *inputs: Layout) -> Layout:
    """The layout of a new result: dense, with its dimensions in the order of the inputs'."""
    shape = broadcast_shape(op, *inputs)
    order = memory_order(shape, [layout.broadcast(shape) for layout in inputs])
    return layout_of(inputs[0].library, inputs[0].device, dtype, shape, dense_strides(shape, order))
