"""Arrays of any library, in any layout, with guard bytes around and between their elements.

Data moves as raw bytes, so no kernel of torch or CuPy stands between an op and its check.
"""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
import torch

RUNGS = ["cupy", "tuned"]
HISTORICAL = ["before", "aten"]

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = [*FLOATS, *INTEGERS, "bool"]

LIBRARIES = [
    pytest.param(("torch", "cpu"), id="torch-cpu"),
    pytest.param(("numpy", "cpu"), id="numpy"),
    pytest.param(("torch", "cuda"), id="torch-cuda", marks=pytest.mark.gpu),
    pytest.param(("cupy", "cuda"), id="cupy", marks=pytest.mark.gpu),
]

GUARD_ELEMENTS = 64  # a multiple of every vector width, so a layout with no offset is aligned


def np_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def host(values, dtype):
    return np.asarray(values).astype(np_dtype(dtype))


def to_torch(values, device="cpu"):
    flat = np.array(values, order="C").reshape(-1)
    bits = torch.from_numpy(flat.view(f"i{flat.itemsize}"))
    return bits.to(device).view(getattr(torch, flat.dtype.name)).reshape(values.shape)


def fetch(x):
    """A NumPy copy of any array."""
    if isinstance(x, np.ndarray):
        return x.copy()
    if isinstance(x, torch.Tensor):
        bits = x.detach().resolve_neg().view(getattr(torch, f"int{8 * x.element_size()}"))
        return bits.cpu().numpy().copy().view(np_dtype(str(x.dtype).removeprefix("torch.")))
    import cupy

    assert isinstance(x, cupy.ndarray)
    if x.size == 0:
        return np.empty(x.shape, x.dtype)
    low, high = reach(x.shape, x.strides)
    memory = cupy.ndarray((high - low + x.itemsize,), np.uint8, x.data + low).get()
    return np.ndarray(x.shape, x.dtype, memory, -low, x.strides).copy()


def element_strides(x):
    if isinstance(x, torch.Tensor):
        return x.stride()
    return tuple(stride // x.itemsize for stride in x.strides)


def reach(shape, strides):
    """How far below and above its first element a view goes."""
    spans = [max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)


@dataclass(frozen=True)
class Layout:
    """Where a view's elements lie. The default is contiguous and aligned."""

    order: tuple | None = None  # the dimensions, from slowest to fastest in memory
    steps: tuple | None = None  # as in a slice; 0 expands the dimension
    offset: int = 0  # elements past an aligned address
    gap: int = 0  # unused elements after each row

    def strides(self, shape):
        strides, span = [0] * len(shape), 1
        for dim in reversed(self.order or range(len(shape))):
            step = self.steps[dim] if self.steps else 1
            strides[dim] = span * step
            span = span * max(shape[dim] * abs(step), 1) + self.gap
        return tuple(strides)


CONTIGUOUS = Layout()
TRANSPOSED = Layout(order=(1, 0))


class Library:
    """torch, NumPy or CuPy on one device."""

    def __init__(self, name, device):
        self.name, self.device = name, device

    def __repr__(self):
        return f"{self.name} on {self.device}"

    def upload(self, memory):
        if self.name == "numpy":
            return memory.copy()
        if self.name == "torch":
            return torch.from_numpy(memory).to(self.device, copy=True)
        import cupy

        return cupy.asarray(memory)

    def view(self, memory, dtype, shape, strides, start):
        """A view of uploaded bytes. `strides` and `start` count elements."""
        if self.name == "torch":
            return memory.view(getattr(torch, dtype.name)).as_strided(shape, strides, start)
        start, strides = start * dtype.itemsize, tuple(s * dtype.itemsize for s in strides)
        if self.name == "numpy":
            return np.ndarray(shape, dtype, memory, start, strides)
        import cupy

        return cupy.ndarray(shape, dtype, memory.data + start, strides)

    def place(self, values, layout=CONTIGUOUS, guard=0xA5):
        return Guarded(self, values, layout, guard)

    def array(self, values, dtype="float32"):
        return self.place(host(values, dtype)).array

    def full(self, shape, value, dtype="float32"):
        return self.array(np.full(shape, value), dtype)

    def owns(self, x):
        """Whether `x` is this library's plain array type, on this device."""
        if self.name == "torch":
            return type(x) is torch.Tensor and x.device.type == self.device
        return type(x).__name__ == "ndarray" and type(x).__module__ == self.name


class Guarded:
    """`.array` holds `.values`, in a buffer whose every other byte is `guard`."""

    def __init__(self, library, values, layout, guard):
        shape, dtype = values.shape, values.dtype
        strides = layout.strides(shape)
        if library.name == "torch":  # which has no negative strides
            strides = tuple(map(abs, strides))
        low, high = reach(shape, strides)
        start = GUARD_ELEMENTS + layout.offset - low
        self._where = (dtype, shape, strides, start)
        self._image = np.full((start + high + 1 + GUARD_ELEMENTS) * dtype.itemsize, guard, np.uint8)
        self._elements(self._image)[...] = values
        self.values = self._elements(self._image).copy()  # an expanded view keeps one of many
        self._memory = library.upload(self._image)
        self.array = library.view(self._memory, *self._where)

    def _elements(self, memory):
        return Library("numpy", "cpu").view(memory, *self._where)

    def read(self):
        """The array's values now. Fails if any byte outside it has changed."""
        memory = fetch(self._memory)
        now = self._elements(memory).copy()
        self._elements(memory)[...] = self.values
        assert np.array_equal(memory, self._image), "a write landed outside the array"
        return now

    def assert_untouched(self):
        assert np.array_equal(fetch(self._memory), self._image), "the array was written to"


def sample(shape, dtype, seed=0):
    """Values so coarse that a small multiple of one, less another, is exact in every dtype."""
    whole = np.random.default_rng(seed).integers(-32, 33, math.prod(shape)).reshape(shape)
    if dtype == "bool":
        return np.asarray(whole > 0)
    if dtype in FLOATS:
        return host(whole / 4, dtype)
    return host(abs(whole) if dtype.startswith("u") else whole, dtype)
