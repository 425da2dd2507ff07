"""Tensors, CuPy arrays and NumPy arrays, checked and boiled down to an address and a layout."""

import ctypes
import mmap
import sys
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES
from th2aten_cuda.arrays.layout import CPU, Layout, Sizes, dense_strides, layout_of
from th2aten_cuda.private_torch import has_tangent, is_tracing, may_be_recording

Array = Any  # a torch.Tensor, a cupy.ndarray or a numpy.ndarray

MADV_HUGEPAGE = 14
AN_ARRAY = "a torch tensor, a CuPy array or a NumPy array"


class Operand:
    __slots__ = ("address", "array", "layout")

    def __init__(self, array: Array, address: int, layout: Layout) -> None:
        self.array, self.address, self.layout = array, address, layout

    def __index__(self) -> int:
        """What a kernel is given."""
        return self.address

    def view(self, shape: Sizes, strides: Sizes, offset: int = 0) -> "Operand":
        old = self.layout
        layout = layout_of(old.library, old.device, old.dtype, shape, strides)
        return Operand(self.array, self.address + offset * old.itemsize, layout)


def is_array(value: object) -> bool:
    if isinstance(value, (int, float, np.generic)):  # the usual alternatives, quick to rule out
        return False
    if isinstance(value, (np.ndarray, torch.Tensor)):
        return True
    cupy = sys.modules.get("cupy")  # whoever has a CuPy array has imported CuPy
    return cupy is not None and isinstance(value, cupy.ndarray)


def read(op: str, name: str, array: Array) -> Operand:
    """Check the argument `name` of `op`, which will be read."""
    if isinstance(array, torch.Tensor):
        recording = may_be_recording()
        if recording and is_tracing():
            raise RuntimeError(
                f"{op} cannot be traced: the graph would hold its allocation and not its kernel. "
                "Register the op as lesson 09_port_your_own shows"
            )
        if (array.requires_grad and torch.is_grad_enabled()) or (recording and has_tangent(array)):
            raise ValueError(
                f"{op}: {name} needs a gradient, which this call cannot record. Pass "
                f"{name}.detach(), or register the op as lesson 09_port_your_own shows"
            )
        if array.is_neg() or array.is_conj():  # a view with a minus sign that is not applied yet
            array = array.resolve_neg().resolve_conj()
        try:
            if array.is_nested:
                raise RuntimeError("it is nested")
            address, shape, strides = array.data_ptr(), array.shape, array.stride()
        except RuntimeError as error:
            raise TypeError(f"{op}: {name} must be a plain, dense tensor ({error})") from None
        layout = _tensor_layout(op, name, array.device, array.dtype, shape, strides)
    elif not is_array(array) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{op}: {name} must be {AN_ARRAY}, not {type(array).__name__}")
    else:
        on_host = isinstance(array, np.ndarray)
        address, device = (array.ctypes.data, CPU) if on_host else (array.data.ptr, array.device.id)
        layout = _array_layout(op, name, device, array.dtype, array.shape, array.strides)
    if address % layout.itemsize and layout.count:
        raise ValueError(f"{op}: {name} is unaligned in memory; pass a copy of it")
    if not address and layout.count:
        raise ValueError(f"{op}: {name} has no memory behind it; pass a tensor that holds data")
    return Operand(array, address, layout)


def _unsupported(op: str, name: str, dtype: object) -> TypeError:
    return TypeError(
        f"{op}: {name} has dtype {dtype}; use float16, bfloat16, float32, float64, "
        "complex64, complex128, an integer type or bool"
    )


@lru_cache(maxsize=4096)
def _tensor_layout(
    op: str, name: str, device: torch.device, dtype: torch.dtype, shape: Sizes, strides: Sizes
) -> Layout:
    if dtype not in NAMES:
        raise _unsupported(op, name, dtype)
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"{op}: {name} is on the device {device}; move it to cpu or cuda")
    index = CPU if device.type == "cpu" else device.index
    return layout_of("torch", index, dtype, tuple(shape), strides)


@lru_cache(maxsize=4096)
def _array_layout(
    op: str, name: str, device: int, dtype: np.dtype, shape: Sizes, strides: Sizes
) -> Layout:
    if not dtype.isnative:
        raise TypeError(
            f"{op}: {name} is byte-swapped (dtype {dtype}); pass {name}.astype('{dtype.name}')"
        )
    if dtype not in FROM_NUMPY:
        raise _unsupported(op, name, dtype)
    if any(size > 1 and step % dtype.itemsize for size, step in zip(shape, strides, strict=True)):
        raise ValueError(f"{op}: {name} has unaligned strides {strides}; pass a copy of it")
    steps = tuple(stride // dtype.itemsize for stride in strides)
    return layout_of("numpy" if device == CPU else "cupy", device, FROM_NUMPY[dtype], shape, steps)


def writable(op: str, name: str, array: Array) -> Operand:
    """Check the argument `name` of `op`, which will be written. Call `mark_written` afterwards."""
    operand = read(op, name, array)
    layout = operand.layout
    if layout.library == "torch":
        if array.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError(
                f"{op}: {name} is an inference tensor, which is read-only outside "
                "torch.inference_mode(); pass a clone of it"
            )
        if operand.array is not array:
            layout = layout_of("torch", layout.device, layout.dtype, layout.shape, array.stride())
    if layout.may_overlap_itself:
        raise ValueError(
            f"{op}: {name} may overlap itself (shape {layout.shape}, strides {layout.strides}), "
            "so it cannot be written; pass a contiguous copy of it"
        )
    if layout.library == "numpy" and not array.flags.writeable:
        raise ValueError(f"{op}: {name} is read-only; pass a copy of it")
    return operand


def mark_written(array: Array, operand: Operand) -> Array:
    """Finish a write to `array`, and return it."""
    if operand.array is not array:  # `read` had to apply a minus sign, in a copy
        array.copy_(operand.array)
    elif operand.layout.library == "torch":
        torch.autograd.graph.increment_version(array)  # or a backward pass could use stale values
    return array


def require_same_device(op: str, first: str, a: Layout, second: str, b: Layout) -> None:
    """Refuse two arguments that one kernel cannot reach."""
    if a.library != b.library:
        raise TypeError(
            f"{op}: {first} is a {a.library} array and {second} is a {b.library} array; "
            "use one library for both"
        )
    if a.device != b.device:
        here, there = ("cpu" if d == CPU else f"cuda:{d}" for d in (a.device, b.device))
        raise ValueError(
            f"{op}: {first} is on {here} and {second} is on {there}; move them to one device"
        )


def allocate(layout: Layout, like: Operand) -> Operand:
    """A new array with a dense `layout`, from the allocator of `like`'s library."""
    if layout.library == "torch":
        if layout is like.layout:
            tensor = torch.empty_like(like.array)  # the common case, and the quickest call
        else:
            tensor = like.array.new_empty_strided(layout.shape, layout.strides, dtype=layout.dtype)
        if wants_huge_pages(layout):
            _ask_for_huge_pages(tensor.data_ptr(), layout.high)
        return Operand(tensor, tensor.data_ptr(), layout)
    order = sorted(range(len(layout.shape)), key=lambda dim: -layout.strides[dim])
    shape, dtype = [layout.shape[dim] for dim in order], NAMES[layout.dtype].numpy
    back = np.argsort(order).tolist()
    if layout.library == "numpy":
        array = np.empty(shape, dtype).transpose(back)
        return Operand(array, array.ctypes.data, layout)
    with like.array.device:
        on_gpu = sys.modules["cupy"].empty(shape, dtype).transpose(back)
    return Operand(on_gpu, on_gpu.data.ptr, layout)


def wants_huge_pages(layout: Layout) -> bool:
    """From 32 MiB on, malloc always maps new memory, and its page faults take longer than an op."""
    return layout.device == CPU and layout.high >= 2**25 and sys.platform == "linux"


def _ask_for_huge_pages(address: int, size: int) -> None:
    """As NumPy does for its own arrays. If Linux refuses, the pages are only smaller."""
    skip = -address % mmap.PAGESIZE
    start, length = ctypes.c_void_p(address + skip), ctypes.c_size_t(size - skip)
    ctypes.CDLL(None).madvise(start, length, MADV_HUGEPAGE)


def empty(shape: Sizes, dtype: torch.dtype, like: Operand) -> Operand:
    """A new row-major array beside `like`."""
    return allocate(_row_major(like.layout.library, like.layout.device, dtype, shape), like)


@lru_cache(maxsize=4096)
def _row_major(library: str, device: int, dtype: torch.dtype, shape: Sizes) -> Layout:
    return layout_of(library, device, dtype, shape, dense_strides(shape))
