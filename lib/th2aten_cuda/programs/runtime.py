"""CUDA's runtime API, for host code that bridge.cpp has passed on.

Each public method of `Runtime` is one call of include/cuda_runtime_api.h, and takes integers.
"""

import ctypes
import io
import itertools
import sys
import threading
import time
from collections.abc import Sequence
from ctypes import c_float, c_int, c_size_t, c_void_p
from functools import cached_property
from typing import Any

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.gpu import limits
from th2aten_cuda.launch import H100
from th2aten_cuda.programs.build import Built
from th2aten_cuda.programs.copies import Copies, Rows
from th2aten_cuda.programs.kernel import Kernel
from th2aten_cuda.programs.launcher import DeviceVariable, HostKernel, Launcher
from th2aten_cuda.programs.memory import Allocation, Memory
from th2aten_cuda.programs.reporter import Code, CudaError, Reporter

# What a GPU would answer after a kernel's fault. It says nothing of the other kinds.
ERRORS = {
    **dict.fromkeys(("out-of-bounds", "stack-overflow", "crash"), Code.ILLEGAL_ADDRESS),
    **{"misaligned": Code.MISALIGNED_ADDRESS, "assertion": Code.ASSERT},
}
FREED_BY = {"device": "cudaFree", "managed": "cudaFree", "pinned": "cudaFreeHost"}
EVENT_TIMES = "Event times are this CPU's, and say nothing of a GPU's speed."
MEMORY_TYPES = {"pinned": 1, "device": 2, "tensor": 2, "managed": 3}
DISABLE_TIMING, MAX_DYNAMIC_SHARED = 2, 8  # a flag of an event, and an attribute of a kernel
SMS, SHARED_PER_SM, RESERVED_SHARED = H100.resident_threads // 2048, 228 << 10, 1 << 10


def _store(address: int, type_: Any, value: Any) -> None:
    if not address:
        raise CudaError(Code.INVALID_VALUE)
    ctypes.memmove(address, ctypes.byref(type_(value)), ctypes.sizeof(type_))


class Runtime:
    def __init__(self, built: Built, reporter: Reporter, memory: Memory) -> None:
        self.path, self.reporter, self.memory = built.library, reporter, memory
        self.launcher = Launcher(built.devices, self.memory, reporter)
        self.printed = io.StringIO()  # by kernels, since the last synchronisation
        self._lock = threading.RLock()
        self._last_error = 0
        self._fault = 0  # a kernel's error. From the next synchronisation on, every call gives it
        self._is_broken = self._had_fault = False
        self._failed_launches: dict[int, str] = {}  # that nothing has checked, by their places
        self._events: dict[int, float | None] = {}
        self._handles = itertools.count(16)

    @cached_property
    def library(self) -> ctypes.CDLL:
        """Opened by its path, since a constructor may call before the loading has returned."""
        return ctypes.CDLL(str(self.path))

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.memory, self.reporter, self.library)

    def dispatch(self, name: str, place: int, arguments: Sequence[int]) -> int:
        with self._lock:
            self.reporter.place = place
            try:
                return self._call(name, arguments)
            except CudaError as error:
                self._last_error = error.code
                return error.code

    def _call(self, name: str, arguments: Sequence[int]) -> int:
        if self._is_broken and name not in ("finish", "cudaDeviceReset"):
            raise CudaError(self._fault)
        return getattr(self, name)(*arguments) or 0

    def status(self) -> None:
        """For a call that has nothing to do."""

    def finish(self) -> None:
        """The program is ending."""
        for place, why in self._failed_launches.items():
            advice = "Call cudaGetLastError() after each launch, and stop unless it is cudaSuccess."
            what = "This launch failed, and nothing checked it"
            self.reporter.mistake("launch", what, why, advice, place=place)
        if self.printed.getvalue():
            self._show_printed()
            self.reporter.note(
                "The program ended with no cudaDeviceSynchronize() after its last launch. "
                "A GPU would probably have lost what that kernel printed."
            )

    def _show_printed(self) -> None:
        if text := self.printed.getvalue():
            self.library.host_print(text.encode())
            self.printed.seek(0), self.printed.truncate()

    # Errors and devices.

    def cudaGetLastError(self) -> int:
        error, self._last_error = self.cudaPeekAtLastError(), 0
        return error

    def cudaPeekAtLastError(self) -> int:
        for place, why in self._failed_launches.items():
            self.reporter.note(f"This launch failed{self.reporter.quote(place)}\n{why}")
        self._failed_launches.clear()
        return self._last_error

    def cudaDeviceSynchronize(self) -> None:
        self._show_printed()
        self.memory.settle()
        if self._fault:
            self._is_broken = True
            raise CudaError(self._fault)

    def cudaDeviceReset(self) -> None:
        self._show_printed()
        variables = {each.memory for each in self.launcher.variables.values()}
        for it in list(self.memory.allocations):
            if it.mapping and it.freed_at is None and it not in variables:
                self.memory.free(it, self.reporter.place)
                it.was_reset = True
        self._is_broken, self._fault, self._last_error = False, 0, 0

    def cudaSetDevice(self, device: int) -> None:
        if device:
            raise CudaError(Code.INVALID_DEVICE)

    # Memory.

    def cudaMemGetInfo(self, free: int, total: int) -> None:
        _store(free, c_size_t, self.memory.total - self.memory.used)
        _store(total, c_size_t, self.memory.total)

    def cudaMalloc(self, pointer: int, size: int, kind: str = "device") -> None:
        if not pointer or ((it := self.memory.find(pointer)) and it.kind == "device"):
            what = "The first argument must be the address of a pointer of the host's, as in `&x`"
            self.reporter.refuse(Code.INVALID_VALUE, "allocation", what)
        made = self.memory.allocate(size, kind, self.reporter.place)
        _store(pointer, c_void_p, made and made.begin)
        if size and not made:
            left = self.memory.total - self.memory.used
            what = f"This asks for {size % 2**64:,} bytes, and this machine has {left:,} for it"
            self.reporter.note(what + self.reporter.quote(self.reporter.place))
            raise CudaError(Code.MEMORY_ALLOCATION)

    def cudaMallocManaged(self, pointer: int, size: int) -> None:
        self.cudaMalloc(pointer, size, "managed")

    def cudaMallocHost(self, pointer: int, size: int) -> None:
        self.cudaMalloc(pointer, size, "pinned")

    def cudaHostRegister(self, pointer: int, size: int) -> None:
        if not pointer or size <= 0 or self.memory.find(pointer):
            raise CudaError(Code.INVALID_VALUE)
        self.memory.add(Allocation(pointer, size, "pinned", self.reporter.place))

    def cudaHostUnregister(self, pointer: int) -> None:
        if not (it := self.memory.find(pointer)) or it.mapping:
            raise CudaError(Code.INVALID_VALUE)
        self.memory.free(it, self.reporter.place)

    def cudaHostGetDevicePointer(self, pointer: int, pinned: int) -> None:
        if not (it := self.memory.find(pinned)) or it.kind == "device":
            raise CudaError(Code.INVALID_VALUE)
        _store(pointer, c_void_p, pinned)

    def cudaPointerGetAttributes(self, result: int, pointer: int) -> None:
        it = self.memory.find(pointer)
        type_ = MEMORY_TYPES[it.kind] if it and it.freed_at is None else 0
        words = type_, pointer if type_ else 0, 0 if type_ == 2 else pointer
        for k, word in enumerate(words):
            _store(result + 8 * k, c_size_t, word)

    def cudaFree(self, pointer: int, call: str = "cudaFree") -> None:
        self.cudaDeviceSynchronize()
        it, refuse = self.memory.find(pointer), self.reporter.refuse
        if not pointer or (it and it.was_reset):
            return
        if not it or not it.mapping:
            what = f"{call} was given a pointer that no call of CUDA's allocated"
            refuse(Code.INVALID_VALUE, "allocation", what, "What malloc gave goes to free.")
        history = self.reporter.history(it)
        if it.freed_at is not None:
            refuse(Code.INVALID_VALUE, "use-after-free", "This memory is freed twice", history)
        if pointer != it.begin:
            what = f"{call} was given a pointer {pointer - it.begin:,} bytes into an allocation"
            refuse(Code.INVALID_VALUE, "allocation", what, history)
        if call != FREED_BY[it.kind]:
            what = f"{call} was given {it.kind} memory, which goes to {FREED_BY[it.kind]}"
            refuse(Code.INVALID_VALUE, "allocation", what, history)
        self.memory.free(it, self.reporter.place)

    def cudaFreeHost(self, pointer: int) -> None:
        self.cudaFree(pointer, "cudaFreeHost")

    def copy(
        self, call: int, is_async: int, kind: int, to: int, source: int, width: int, *rows: int
    ) -> None:
        """`rows` is the height and the two pitches, for a copy in two dimensions."""
        height, to_pitch, from_pitch = rows or (1, 0, 0)
        sides = (
            Rows(to, width % 2**64, height, to_pitch),
            Rows(source, width % 2**64, height, from_pitch),
        )
        self._copy(ctypes.string_at(call).decode(), bool(is_async), kind, *sides)

    def _copy(self, call: str, is_async: bool, kind: int, to: Rows, source: Rows) -> None:
        if not is_async or not self.memory.find(to.address):  # ordinary memory is waited for
            self.cudaDeviceSynchronize()
        excused = self._had_fault or bool(self._failed_launches)
        target = self.copies.copy(call, kind, to, source, excused)
        origin = self.memory.find(source.address)
        if is_async and target and target.kind == "pinned" and origin and origin.kind == "device":
            self.memory.await_sync(target, to.address, to.address + to.size, self.reporter.place)

    def cudaMemset(self, to: int, byte: int, width: int, height: int = 1, pitch: int = 0) -> None:
        self.copies.set(Rows(to, width % 2**64, height, pitch), byte)

    # Symbols.

    def register_variable(self, name: int, unit: int, managed: int, shadow: int, size: int) -> None:
        initial, spelt = ctypes.string_at(shadow, size), ctypes.string_at(name).decode()
        if managed:
            it = self.memory.add(Allocation(shadow, size, "managed", self.reporter.place))
        elif made := self.memory.allocate(size, "device", self.reporter.place):
            it, made.is_filled, made.may_be_unset = made, True, False
            with self.memory.opened(it):
                ctypes.memmove(it.begin, initial, size)
        else:
            raise CudaError(Code.MEMORY_ALLOCATION)
        self.copies.shadows[shadow] = spelt, it
        self.launcher.variables[unit, spelt] = DeviceVariable(it, initial)

    def _symbol(self, shadow: int) -> int:
        if shadow not in self.copies.shadows:
            what = "This names no `__device__` or `__constant__` variable"
            advice = "Pass the variable itself, with no `&`, no index and no quotes."
            self.reporter.refuse(Code.INVALID_SYMBOL, "copy", what, advice)
        return self.copies.shadows[shadow][1].begin

    def cudaMemcpyToSymbol(self, shadow: int, source: int, size: int, at: int, kind: int) -> None:
        to = Rows(self._symbol(shadow) + at, size)
        self._copy("cudaMemcpyToSymbol", False, kind, to, Rows(source, size))

    def cudaMemcpyFromSymbol(self, shadow: int, to: int, size: int, at: int, kind: int) -> None:
        source = Rows(self._symbol(shadow) + at, size)
        self._copy("cudaMemcpyFromSymbol", False, kind, Rows(to, size), source)

    def cudaGetSymbolAddress(self, shadow: int, pointer: int) -> None:
        _store(pointer, c_void_p, self._symbol(shadow))

    # Streams and events.

    def cudaStreamCreate(self, stream: int) -> None:
        _store(stream, c_void_p, next(self._handles))

    def cudaEventCreate(self, event: int, flags: int) -> None:
        handle = 2 * next(self._handles) + bool(flags & DISABLE_TIMING)
        self._events[handle] = None
        _store(event, c_void_p, handle)

    def cudaEventRecord(self, event: int) -> None:
        self._time_of(event)
        self._events[event] = time.perf_counter() - self.launcher.overhead

    def cudaEventElapsedTime(self, milliseconds: int, start: int, end: int) -> None:
        began, ended = self._time_of(start), self._time_of(end)
        if began is None or ended is None or (start | end) & 1:
            raise CudaError(Code.INVALID_HANDLE)
        self.reporter.note(EVENT_TIMES)
        _store(milliseconds, c_float, 1000 * (ended - began))

    def cudaEventDestroy(self, event: int) -> None:
        self._time_of(event)
        del self._events[event]

    def _time_of(self, event: int) -> float | None:
        if event not in self._events:
            what = "This event was never created, or has been destroyed"
            self.reporter.refuse(Code.INVALID_HANDLE, "event", what, "Call cudaEventCreate first.")
        return self._events[event]

    # Kernels.

    def _kernel(self, address: int) -> Kernel:
        return self.launcher.kernel(HostKernel.from_address(address), self.library)

    def cudaLaunchKernel(self, address: int, pointers: int, *sizes: int) -> None:
        """`pointers` has the arguments' addresses, unless the HostKernel does."""
        host, kernel = HostKernel.from_address(address), self._kernel(address)
        shape = (sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5]), sizes[6] % 2**64
        if refusal := kernel.refusal(*shape):
            code, why = refusal
            if not self.memory.protects:
                self.reporter.mistake("launch", f"A GPU would not start {kernel.name}", why)
            if not pointers:  # cudaLaunchKernel's own result is there to be checked
                self._failed_launches[self.reporter.place] = why
            raise CudaError(code)
        if self._fault:
            return
        arguments = host.arguments[: host.count]
        places = (c_void_p * host.count).from_address(pointers) if pointers else None
        values = [
            ctypes.string_at(places[k] if places else x.at, x.bytes)
            for k, x in enumerate(arguments)
        ]
        try:
            self.launcher.launch(kernel, host.unit, shape, values)
        except KernelFault as error:
            self.reporter.fault(error)
            self._fault, self._had_fault = ERRORS.get(error.kind, 0), True

    def called_without_chevrons(self, address: int) -> None:
        name = self._kernel(address).name
        advice = f"Launch it, as in `{name}<<<blocks, threads>>>(...)`. nvcc refuses this."
        self.reporter.mistake("launch", f"The kernel {name} is called like a function", advice)
        sys.exit(1)

    def called_device_function(self) -> None:
        what = "Host code called this `__device__` function, which nvcc refuses"
        self.reporter.mistake(
            "launch", what, "Declare it `__host__ __device__` if both sides call it."
        )
        sys.exit(1)

    def cudaFuncSetAttribute(self, address: int, attribute: int, value: int) -> None:
        kernel = self._kernel(address)
        if attribute == MAX_DYNAMIC_SHARED:
            if not 0 <= value <= limits.MAX_SHARED - kernel.shared_bytes:
                raise CudaError(Code.INVALID_VALUE)
            kernel.max_dynamic_shared = value

    def cudaFuncGetAttributes(self, address: int, result: int) -> None:
        kernel = self._kernel(address)
        constant = sum(
            x.size for x in kernel.variables if x.space == "constant" and not x.read_only
        )
        for k, size in enumerate((kernel.shared_bytes, constant, 0)):
            _store(result + 8 * k, c_size_t, size)
        self.reporter.note("The CPU knows no count of registers: numRegs is 0.")
        for k, value in enumerate(
            (kernel.max_threads or 1024, 0, 90, 90, 0, kernel.dynamic_shared_limit)
        ):
            _store(result + 24 + 4 * k, c_int, value)

    def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        self, address: int, blocks: int, threads: int, shared_bytes: int
    ) -> None:
        if threads <= 0:
            raise CudaError(Code.INVALID_VALUE)
        _store(blocks, c_int, _resident_blocks(self._kernel(address), threads, shared_bytes))

    def cudaOccupancyMaxPotentialBlockSize(
        self, address: int, blocks: int, threads: int, shared_bytes: int, most: int
    ) -> None:
        kernel = self._kernel(address)
        largest = min(most or 1024, kernel.max_threads or 1024, 1024)
        sizes = [largest, *range((largest - 1) // 32 * 32, 0, -32)]
        best = max(sizes, key=lambda size: size * _resident_blocks(kernel, size, shared_bytes))
        _store(blocks, c_int, SMS * _resident_blocks(kernel, best, shared_bytes))
        _store(threads, c_int, best)


def _resident_blocks(kernel: Kernel, threads: int, shared_bytes: int) -> int:
    """On one SM of an H100, if registers are not what limits it."""
    if threads > 1024 or shared_bytes > kernel.dynamic_shared_limit:
        return 0
    shared = -(-(kernel.shared_bytes + shared_bytes + RESERVED_SHARED) // 128) * 128
    return min(32, 64 // -(-threads // 32), SHARED_PER_SM // shared)
