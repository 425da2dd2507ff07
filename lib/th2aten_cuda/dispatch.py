"""Hands a launch to its back end: a GPU, the CPU or the simulator."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from th2aten_cuda.arrays.layout import CPU, Layout
from th2aten_cuda.cpu import checked, fast
from th2aten_cuda.diagnostics import lint
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.launch import FAST_CPU, H100, Launch, Target

if TYPE_CHECKING:
    from th2aten_cuda.gpu.device import Gpu

# Inside ta.simulate(), what runs a launch in the CPU's place.
SIMULATOR: ContextVar[Callable[[Launch, Sequence[Any]], None] | None] = ContextVar(
    "simulator", default=None
)
ESTIMATING = ContextVar("estimating", default=False)  # then a launch leaves no results in memory


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@cache
def open_gpu(device: int) -> "Gpu":
    from th2aten_cuda.gpu.device import Gpu  # which imports CuPy

    return Gpu(device)


def refuse_simulated_gpu() -> None:
    if SIMULATOR.get():
        raise ValueError("ta.simulate runs kernels on the CPU; move the operands there with .cpu()")


def target(device: int) -> Target:
    if not SIMULATOR.get():
        return FAST_CPU if device == CPU else open_gpu(device).target
    if device != CPU:
        refuse_simulated_gpu()
    return H100


def run(launch: Launch, where: Layout, *given: Any) -> None:
    """Start a launch on the device of `where`, on its library's current stream.

    `given` has an Operand or an address for each Buffer, and bytes for each Value.
    """
    if simulator := SIMULATOR.get():
        if where.device != CPU:
            refuse_simulated_gpu()
        return simulator(launch, given)
    compiled(launch, where.device, where.library)(given)


@lru_cache(maxsize=4096)
def compiled(launch: Launch, device: int, library: str) -> Callable[[tuple[Any, ...]], None]:
    """Build the kernel for that device. What this returns launches it, given a call's values."""
    if device != CPU:
        start = open_gpu(device).prepare(launch, library)
        if launch.user:
            lint.warn_of_lints(lint.UserCode(launch.title, launch.source))
        return start
    if not launch.user or fast.is_safe_unchecked(launch.user.probe, launch.user.pointers):
        start = checked.sanitized(launch, fast.prepare(launch))
    else:
        start = checked.prepare(launch)
    check_gpu_compatibility(launch)
    return start


def fetch(where: Layout, address: int, size: int) -> bytes:
    """Some bytes of the device's memory, once the launches so far have finished."""
    if where.device == CPU:
        return ctypes.string_at(address, size)
    return open_gpu(where.device).read(where.library, address, size)


def is_capturing(where: Layout) -> bool:
    """Whether launches on its device and stream are being recorded into a CUDA graph."""
    return where.device != CPU and open_gpu(where.device).capturing(where.library)


def refuse_capture(op: str, where: Layout, why: str) -> None:
    if is_capturing(where):
        raise RuntimeError(f"{op} cannot be captured in a CUDA graph: {why}")
