"""Integers and shapes, packed as a kernel's arguments."""

import math
import struct

from th2aten_cuda.arrays.layout import Sizes
from th2aten_cuda.launch import Argument


def integers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def constant(c_type: str, *values: int) -> Argument:
    return Argument(c_type, (integers(*values),))


def shape_type(shape: Sizes) -> tuple[str, int]:
    """The template arguments of a Shape (kernels/loops/access.cuh)."""
    return "u32" if math.prod(shape) < 2**31 else "u64", len(shape)


def shape_argument(shape: Sizes, index: str = "") -> Argument:
    """A Shape, with the multipliers that replace division (Granlund and Montgomery, 1994)."""
    packed = integers(math.prod(shape))
    for size in (max(size, 1) for size in shape):
        shift = (size - 1).bit_length()
        packed += struct.pack("QII", size, (((1 << shift) - size) << 32) // size + 1, shift)
    return Argument(f"Shape<{index or shape_type(shape)[0]}, {len(shape)}>", (packed,))
