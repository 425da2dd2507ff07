"""How many neighbouring elements can move as one, given the strides and the addresses."""

import math
from collections.abc import Sequence

from th2aten_cuda.arrays.layout import Layout, LoopNest, Sizes
from th2aten_cuda.arrays.operands import Operand


def common_width(
    aligned: int, layouts: Sequence[Layout], lengths: Sizes, strides: Sequence[Sizes]
) -> int:
    """The widest pack that divides `lengths`, if every row along dimension 0 starts on one."""
    if any(each[0] != 1 for each in strides):
        return 1
    steps = (step for each in strides for step in each[1:])
    return math.gcd(max(1, aligned // widest(layouts)), *lengths, *steps)


def is_contiguous(nest: LoopNest) -> bool:
    return all(strides == (1,) for strides in nest.strides)


def in_groups(nest: LoopNest, dim: int, size: int) -> LoopNest:
    """The same loops, `size` elements of dimension `dim` at a step."""
    shape = tuple(ceil_div(n, size) if d == dim else n for d, n in enumerate(nest.shape))
    strides = (tuple(s * size if d == dim else s for d, s in enumerate(o)) for o in nest.strides)
    return LoopNest(shape, tuple(strides))


def pack_width(nest: LoopNest, aligned: int, layouts: Sequence[Layout], pack_bytes: int) -> int:
    """How many elements can move as one: a full pack if every row starts on one, else 1."""
    width = pack_bytes // widest(layouts)
    whole_rows = nest.shape[0] % width == 0 or is_contiguous(nest)
    in_step = all(s[0] == 1 and all(step % width == 0 for step in s[1:]) for s in nest.strides)
    return width if aligned == 16 and whole_rows and in_step else 1


def loads_for(width: int, in_flight: int, layouts: Sequence[Layout]) -> int:
    """How many loads of each operand keep about `in_flight` bytes on their way."""
    return max(1, min(8, in_flight // (width * widest(layouts))))


def widest(layouts: Sequence[Layout]) -> int:
    return max(layout.itemsize for layout in layouts)


def alignment(operands: Sequence[Operand]) -> int:
    """The largest power of two, up to 16, that divides every address."""
    bits = 16
    for operand in operands:
        bits |= operand.address
    return bits & -bits


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
