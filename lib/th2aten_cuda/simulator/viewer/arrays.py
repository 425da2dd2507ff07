"""The arrays that a kernel can reach: their shapes, their elements' names, and their values."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.cpu.job import Region
from th2aten_cuda.cpu.sandbox import Sandbox
from th2aten_cuda.cpu.shared_types import SharedType, shared_types
from th2aten_cuda.signature import bare_name


@dataclass
class KernelArray:
    """An element's *offset* counts elements of memory from the one that the kernel calls [0]."""

    region: Region
    dtype: np.dtype | None  # None if nothing says how to read its bits
    item: int  # bytes
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.region.name

    @property
    def low(self) -> int:
        """The lowest offset."""
        return (self.region.begin - self.region.first) // self.item

    @property
    def count(self) -> int:
        """Of the elements of memory, with the gaps between a strided array's."""
        return self.region.size // self.item

    @property
    def is_dense(self) -> bool:
        return not self.region.layout or self.region.layout.is_contiguous

    @cached_property
    def offsets(self) -> np.ndarray:
        """Of each element, in the array's shape."""
        if self.is_dense:
            return np.arange(self.low, self.low + math.prod(self.shape)).reshape(self.shape)
        assert self.region.layout
        axes = zip(np.indices(self.shape, sparse=True), self.region.layout.strides, strict=True)
        return np.asarray(sum(axis * stride for axis, stride in axes))

    @cached_property
    def _positions(self) -> np.ndarray:
        """For each element of memory, its number in the flattened array, or -1 for a gap."""
        positions = np.full(self.count, -1)
        positions[self.offsets.ravel() - self.low] = np.arange(self.offsets.size)
        return positions

    def index(self, offset: int) -> int | tuple[int, ...]:
        """What Python would index it with. A stray access keeps its offset, or runs on in rows."""
        if not self.is_dense:
            if not 0 <= offset - self.low < self.count or self._positions[offset - self.low] < 0:
                return offset
            offset = int(self._positions[offset - self.low])
        if len(self.shape) < 2 or not self.count:
            return offset
        row, rest = divmod(offset, math.prod(self.shape[1:]))
        return (row, *map(int, np.unravel_index(rest, self.shape[1:])))

    def element(self, offset: int) -> str:
        """As the picture names it, which draws a strided array as the memory that it spans."""
        if not self.shape and not offset:
            return self.name
        return self.name + subscript(self.index(offset) if self.is_dense else offset)

    def numbers(self, bits: np.ndarray) -> list[Any]:
        """NumPy scalars, from a uint64 for each."""
        words = bits.astype(f"u{self.item}") if self.item in (1, 2, 4, 8) else bits
        return guessed(words) if self.dtype is None else list(words.view(self.dtype))

    def bits_in(self, memory: np.ndarray) -> np.ndarray:
        """Each element's, from the bytes of the whole region."""
        if self.item not in (1, 2, 4, 8):
            return np.zeros(self.count, np.uint8)
        return memory[: self.count * self.item].view(f"u{self.item}")


def subscript(index: int | tuple[int, ...]) -> str:
    return "".join(f"[{k}]" for k in (index if isinstance(index, tuple) else (index,)))


def as_text(number: Any) -> str:
    """With the fewest digits that tell it from its type's other values."""
    if number is None:
        return "?"
    return str(int(number) if isinstance(number, np.bool_) else number).removesuffix(".0")


def guessed(words: np.ndarray) -> list[Any]:
    """Words of no known type: a float where the bits make one of ordinary size, else an integer."""
    integers = words.view(f"i{words.itemsize}")
    if words.itemsize < 4:
        return list(integers)
    floats = words.view(f"f{words.itemsize}")
    with np.errstate(invalid="ignore"):
        likely = abs(floats) > 1e-20
    return [f if is_float else i for f, i, is_float in zip(floats, integers, likely, strict=True)]


def arrays_of(sandbox: Sandbox) -> list[KernelArray]:
    """The arguments, in order, then the shared arrays and the `__device__` variables."""
    arrays = []
    for region in sandbox.regions:
        if layout := region.layout:
            dtype: Any = layout.dtype  # an extension's is NumPy's already, and void for a struct
            dtype = (
                NAMES[dtype].numpy if dtype in NAMES else None if dtype.type is np.void else dtype
            )
            arrays.append(KernelArray(region, dtype, layout.itemsize, layout.shape))
        elif region.space != "constant":
            arrays.append(_declared(region, _type_of(region, sandbox)))
    return arrays


def _type_of(region: Region, sandbox: Sandbox) -> SharedType | None:
    if region.space != "shared":
        return None
    kernel, types = sandbox.kernel, shared_types(sandbox.kernel)
    if region.begin != kernel.dynamic_shared:
        return types.get(next(v.symbol for v in kernel.variables if v.address == region.begin))
    own = bare_name(kernel.build.name)  # each kernel of a text may declare it otherwise
    dynamic = {symbol: each for symbol, each in types.items() if each.extents[:1] == (0,)}
    ranked = sorted(dynamic, key=lambda symbol: f"{len(own)}{own}" not in symbol)
    return dynamic[ranked[0]] if ranked else None


def _declared(region: Region, declared: SharedType | None) -> KernelArray:
    """A vector or a struct is a last dimension, of its members."""
    if not declared:
        item = math.gcd(region.size, 4)
        return KernelArray(region, None, item, (region.size // item,))
    element, region = declared.element, region._replace(name=declared.name)
    if element.pointer:
        return KernelArray(region, np.dtype("u8"), 8, (region.size // 8,))
    item = math.gcd(element.size, 4) if element.item is None else element.item.itemsize
    shape = (*declared.extents, *([element.size // item] if element.size > item else []))
    if shape[:1] == (0,):
        shape = (region.size // item // math.prod(shape[1:]), *shape[1:])
    return KernelArray(region, element.item, item, shape)
