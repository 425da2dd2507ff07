"""Launches on a GPU through CuPy's driver bindings, which take a raw stream and raw bytes."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.launch import SLOT, Launch, Target
from th2aten_cuda.private_cupy import cuda_bindings
from th2aten_cuda.private_torch import stream_finder

try:
    import cupy

    driver, runtime = cuda_bindings()
except ImportError as error:
    raise RuntimeError("GPU operands need CuPy. `th2aten doctor` says how to get it.") from error

SLOTS = 64


class _Slots(threading.local):
    """Room for one launch's arguments, and the table of their addresses that the driver reads."""

    def __init__(self) -> None:
        room = ctypes.create_string_buffer(SLOTS * SLOT)
        starts = (ctypes.addressof(room) + k * SLOT for k in range(SLOTS))
        self.table = (ctypes.c_void_p * SLOTS)(*starts)
        self.both = room, ctypes.addressof(self.table)


_slots = _Slots()


class Gpu:
    def __init__(self, index: int) -> None:
        with cupy.cuda.Device(index) as device:
            runtime.setDevice(index)  # gives this thread the device's context
            self.context = driver.ctxGetCurrent()
        self.index, self.sms = index, device.attributes["MultiProcessorCount"]
        resident_threads = self.sms * device.attributes["MaxThreadsPerMultiProcessor"]
        self.target = Target(16, resident_threads, int(device.compute_capability))
        self._functions: dict[tuple[str, str], Any] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call into CUDA with this GPU current. A new thread starts with none."""
        previous = driver.ctxGetCurrent()
        if previous == self.context:
            return function(*arguments)
        driver.ctxSetCurrent(self.context)
        try:
            return function(*arguments)
        finally:
            driver.ctxSetCurrent(previous)

    def _load(self, code: str, name: str) -> Any:
        symbol, binary = nvrtc.cached_binary(code, name, self.target.capability)
        module = cupy.cuda.Module()
        module.load(binary)
        return module.get_function(symbol)

    def prepare(self, launch: Launch, library: str) -> Callable[[tuple[Any, ...]], None]:
        key = launch.source, launch.name
        if key not in self._functions:
            self._functions.setdefault(key, self.call(self._load, *key))
        function, (blocks, *rest) = self._functions[key].ptr, launch.grid
        if launch.grids == "resident":
            occupancy = driver.occupancyMaxActiveBlocksPerMultiprocessor
            fit = self.call(occupancy, function, launch.block[0], launch.shared_bytes)
            blocks = min(blocks, fit * self.sms)
        shape = (min(blocks, 2**31 - 1), *rest, *launch.block, launch.shared_bytes)
        start = partial(driver.launchKernel, function, *shape)
        context, pack_into, index = self.context, launch.pack_into, self.index
        stream, several = _finder(library), runtime.getDeviceCount() > 1

        def run(given: tuple[Any, ...]) -> None:
            if several and driver.ctxGetCurrent() != context:
                return self.call(run, given)
            room, table = _slots.both
            pack_into(room, given)
            try:
                start(stream(index), table, 0)
            except driver.CUDADriverError:
                if driver.ctxGetCurrent() == context:
                    raise
                self.call(run, given)  # a new thread has no context, and asking first costs time

        return run

    def stream(self, library: str) -> int:
        """That array library's current stream on this GPU."""
        return _finder(library)(self.index)

    def wait(self, library: str) -> None:
        self.call(runtime.streamSynchronize, self.stream(library))

    def read(self, library: str, address: int, size: int) -> bytes:
        """Wait for the stream, and fetch some bytes."""
        host = ctypes.create_string_buffer(size)
        copy = (ctypes.addressof(host), address, size, runtime.memcpyDeviceToHost)
        self.call(runtime.memcpyAsync, *copy, self.stream(library))
        self.wait(library)
        return host.raw

    def capturing(self, library: str) -> bool:
        """Whether launches are being recorded into a CUDA graph. The default stream's never are."""
        stream = self.stream(library)
        return bool(stream) and self.call(runtime.streamIsCapturing, stream)

    def zeros(self, library: str, size: int) -> Any:
        """Memory on the GPU, at `.ptr`."""
        memory = self.call(cupy.cuda.Memory, size)
        self.call(runtime.memsetAsync, memory.ptr, 0, size, self.stream(library))
        return memory

    def pinned(self, size: int) -> Any:
        """Memory of the host's that a kernel can write, at `.ptr`."""
        return self.call(cupy.cuda.PinnedMemory, size, runtime.hostAllocPortable)


@cache
def _finder(library: str) -> Callable[[int], int]:
    return stream_finder() if library == "torch" else _cupy_stream


def _cupy_stream(device: int) -> int:
    return cupy.cuda.get_current_stream(device).ptr
