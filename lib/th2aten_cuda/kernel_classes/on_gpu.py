"""Calls one of CuPy's kernel objects on operands of any library, on that library's stream."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.arrays.operands import Operand, is_array
from th2aten_cuda.dispatch import open_gpu, refuse_simulated_gpu
from th2aten_cuda.kernel_classes.cupy_errors import explained


class _Stream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def all_cupy(arguments: Sequence[Any]) -> bool:
    """Whether CuPy can take these arguments as they are, with all its features."""
    for argument in arguments:
        if isinstance(argument, (Operand, torch.Tensor, np.ndarray)):
            return False
    return any(map(is_array, arguments))


@explained
def call_directly(kernel: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    refuse_simulated_gpu()
    with next(filter(is_array, arguments)).device:
        return kernel(*arguments)


@explained
def call(kernel: Callable[..., Any], layout: Layout, values: Sequence[Any]) -> None:
    refuse_simulated_gpu()
    open_gpu(layout.device)  # explains itself if CuPy is missing
    arguments = [as_cupy(x.address, x.layout) if type(x) is Operand else x for x in values]
    _on_stream(kernel, layout, arguments)


def call_again(
    kernel: Callable[..., Any], layouts: Sequence[Layout | None], values: Sequence[Any]
) -> None:
    """Like an earlier `call`, given an address for each layout. The last is an array's."""
    arguments = [
        as_cupy(x, layout) if layout else x for x, layout in zip(values, layouts, strict=True)
    ]
    _on_stream(kernel, layouts[-1], arguments)  # type: ignore[arg-type]


def _on_stream(kernel: Callable[..., Any], layout: Layout, arguments: Sequence[Any]) -> None:
    stream, cuda = open_gpu(layout.device).stream(layout.library), sys.modules["cupy"].cuda
    if cuda.get_device_id() == layout.device and cuda.get_current_stream().ptr == stream:
        kernel(*arguments)  # switching to them would take as long as the call
    else:
        with cuda.Device(layout.device), cuda.Stream.from_external(_Stream(stream)):
            kernel(*arguments)


@lru_cache(maxsize=256)  # torch's allocator hands out the same few addresses again and again
def as_cupy(address: int, layout: Layout) -> Any:
    """A CuPy view of memory that the caller keeps alive. cupy.asarray would lose bfloat16."""
    import cupy

    size = layout.high - layout.low
    memory = cupy.cuda.UnownedMemory(address + layout.low, size, None, layout.device)
    pointer = cupy.cuda.MemoryPointer(memory, -layout.low)
    strides = [stride * layout.itemsize for stride in layout.strides]
    return cupy.ndarray(layout.shape, NAMES[layout.dtype].numpy, pointer, strides)
