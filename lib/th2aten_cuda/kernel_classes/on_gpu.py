"""Calls one of CuPy's kernel objects on operands of any library, on that library's stream."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES
from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.arrays.operands import Operand, is_array
from th2aten_cuda.dispatch import open_gpu, refuse_simulated_gpu
from th2aten_cuda.gpu import nvrtc, prelude
from th2aten_cuda.kernel_classes.call import as_scalar
from th2aten_cuda.kernel_classes.spec import KernelSpec


class _Stream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def with_prelude(spec: KernelSpec) -> KernelSpec:
    """`spec` as CuPy is given it, so that NVRTC takes what nvcc would."""
    options = nvrtc.with_prelude(prelude.as_one_text(dict(spec.texts)), *spec.options)
    texts = tuple((label, prelude.with_our_cub(text)) for label, text in spec.texts)
    return spec._replace(options=options, texts=texts)


def all_cupy(arguments: Sequence[Any]) -> bool:
    """Whether CuPy can take these arguments as they are, with all its features."""
    for argument in arguments:
        if isinstance(argument, (Operand, torch.Tensor, np.ndarray)):
            return False
    return any(map(is_array, arguments))


def checked(spec: KernelSpec, arguments: Sequence[Any], in_place: bool) -> tuple[Any, ...]:
    """CuPy's own arguments, with what it would get wrong refused or copied, as `Call` does."""
    pairs = list(zip(spec.parameters, arguments, strict=False))
    outputs = [y for p, y in pairs if p.output and is_array(y)]
    values, may_share_memory = list(arguments), sys.modules["cupy"].may_share_memory
    for k, (p, x) in enumerate(pairs):
        if isinstance(x, int | float | np.integer | np.floating):
            if dtypes := kinds(spec, arguments)[0]:
                as_scalar(spec.name, p, dtypes[k], x)
        elif is_array(x) and not p.output:
            others = [y for y in outputs if not (in_place and _view(x) == _view(y))]
            if any(may_share_memory(x, y) for y in others):
                values[k] = x.copy()
    return tuple(values)


def _view(x: Any) -> tuple[Any, ...]:
    return x.data.ptr, x.itemsize, x.shape, x.strides


def kinds(
    spec: KernelSpec, arguments: Sequence[Any]
) -> tuple[tuple[torch.dtype, ...], tuple[bool, ...]]:
    """Each parameter's dtype, unless one is only CuPy's, and which arguments are no arrays."""
    pairs = list(zip(spec.parameters, arguments, strict=False))
    letters = {p.type: x.dtype for p, x in pairs if is_array(x)}
    named = [np.dtype(p.type) if p.type[1:] else letters.get(p.type) for p in spec.parameters]
    known = all(dtype in FROM_NUMPY for dtype in named)
    dtypes = tuple(FROM_NUMPY[dtype] for dtype in named) if known else ()  # type: ignore[index]
    return dtypes, tuple(not is_array(x) for x in arguments)


def call_directly(kernel: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """With CuPy's own arrays."""
    refuse_simulated_gpu()
    with next(filter(is_array, arguments)).device:
        return kernel(*arguments)


def call(kernel: Callable[..., Any], layout: Layout, values: Sequence[Any]) -> None:
    """With a CuPy view of each Operand, on the device and the stream of `layout`."""
    refuse_simulated_gpu()
    open_gpu(layout.device)  # explains itself if CuPy is missing
    arguments = [as_cupy(x.address, x.layout) if type(x) is Operand else x for x in values]
    _on_stream(kernel, layout, arguments)


def call_with_addresses(
    kernel: Callable[..., Any],
    places: Sequence[tuple[int, Layout | None]],
    where: Layout,
    given: Sequence[Any],
) -> None:
    """Like an earlier `call`. `given` has the numbers first, and an address at each place."""
    numbers = iter(given[0])
    _on_stream(kernel, where, [as_cupy(given[k], x) if x else next(numbers) for k, x in places])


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
