"""Runs a program's launches in checked mode, and keeps its device variables between them."""

import contextlib
import ctypes
import io
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu import checked
from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.cpu.job import Region, worker
from th2aten_cuda.cpu.sanitizer import Sanitizer
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.errors import NeedsGpu
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.launch import Dim3
from th2aten_cuda.programs.device_text import DeviceText, name_expression
from th2aten_cuda.programs.kernel import Call, Kernel
from th2aten_cuda.programs.memory import Allocation, Memory, view
from th2aten_cuda.programs.reporter import Reporter

ALWAYS_SANITIZED = 16  # launches of each kernel of a program. Then the 32nd, the 64th and so on


class HostArgument(ctypes.Structure):
    _fields_ = (("at", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


class HostKernel(ctypes.Structure):
    """include/bridge.h"""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("unit", "overload", "max_threads")),
        *(("name", ctypes.c_char_p), ("count", ctypes.c_int64)),
        ("arguments", ctypes.POINTER(HostArgument)),
    )


class DeviceVariable(NamedTuple):
    """Between launches its value is in `memory`. A kernel's library has a copy."""

    memory: Allocation
    initial: bytes  # as the host's compiler worked it out, which cannot know a device's addresses


class Launcher:
    def __init__(
        self, devices: Sequence[DeviceText | None], memory: Memory, reporter: Reporter
    ) -> None:
        self.devices, self.memory, self.reporter = devices, memory, reporter
        self.variables: dict[tuple[int, str], DeviceVariable] = {}  # by unit and name
        self.overhead = 0.0  # seconds spent on building and sanitizing
        self.start: Callable[[Kernel, Call], None] = self.run_checked
        self._kernels: dict[tuple[int, int, bytes], Kernel] = {}
        self._changed: set[DeviceVariable] = set()
        self._heap = (ctypes.c_uint64 * 3)()

    def kernel(self, host: HostKernel, library: ctypes.CDLL) -> Kernel:
        if (key := (host.unit, host.overload, host.name)) not in self._kernels:
            library.host_demangle.restype = ctypes.c_char_p
            name = name_expression(library.host_demangle(host.name).decode())
            device = self.devices[host.unit]
            assert device
            with self.untimed():
                kernel = self._kernels[key] = Kernel(device, name, host.overload, host.max_threads)
                kernel.share_heap(self._heap)
                lint.warn_of_lints(UserCode(name, kernel.source))
        return self._kernels[key]

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self.overhead += time.perf_counter() - began

    def launch(
        self, kernel: Kernel, unit: int, shape: tuple[Dim3, Dim3, int], values: Sequence[bytes]
    ) -> None:
        """Raises the KernelFault that ended it, if one did."""
        copies, variables = variables_of(kernel.source), self._variables_of(kernel, unit)
        with worker.lock, self.memory.opened(*(each.memory for each in variables.values())):
            copies.add(kernel.programs[0])
            for symbol, each in variables.items():
                value = ctypes.string_at(each.memory.begin, each.memory.size)
                if value != each.initial or each in self._changed:
                    self._changed.add(each)
                    copies.write(symbol, value)
            before = {symbol: copies.read(symbol) for symbol in variables}
            call = kernel.call(shape, values, list(before.values()), self.memory, self.reporter)
            kernel.launches += 1
            try:
                with self._watching_what_the_host_can_reach(call.allocations):
                    self.start(kernel, call)
            except KernelFault as error:
                self._refuse_virtual_call(kernel, error)
                raise
            finally:
                for symbol, each in variables.items():
                    if (value := copies.read(symbol)) != before[symbol]:
                        ctypes.memmove(each.memory.begin, value, len(value))
                for it in call.allocations:
                    self.memory.update(it)

    def _refuse_virtual_call(self, kernel: Kernel, error: KernelFault) -> None:
        """Each kernel is a library of its own, and cannot follow another's virtual table."""
        for other in self._kernels.values():
            for x in other.variables if other is not kernel else ():
                if "_ZTV" in x.symbol and 0 <= error.address - x.address < x.size:
                    user = UserCode(kernel.name, kernel.source)
                    where = user.locate(*error.lines[0], 0) if error.lines else None
                    sentence = f"A virtual call on an object that {other.name} made needs a GPU."
                    opening = f"{kernel.name} cannot run on the CPU."
                    raise NeedsGpu(user.render(opening, Diagnostic(sentence, where)))

    def _variables_of(self, kernel: Kernel, unit: int) -> dict[str, DeviceVariable]:
        """By their symbols in the kernel's library. Its own unit's hide those of others."""
        ordered = sorted(self.variables, key=lambda key: key[0] == unit)
        by_name = {key[1]: self.variables[key] for key in ordered}
        found = {x: by_name.get(x.name) for x in kernel.variables if not x.read_only}
        return {x.symbol: ours for x, ours in found.items() if ours and ours.memory.size == x.size}

    @contextlib.contextmanager
    def _watching_what_the_host_can_reach(self, allocations: list[Allocation]) -> Iterator[None]:
        """On a GPU, what this launch changes would still be changing when the host goes on."""
        shared = [
            it for it in allocations if it.mapping and not it.is_closed and self.memory.protects
        ]
        with self.untimed():
            before = [view(it.begin, it.size).copy() for it in shared]
        yield
        with self.untimed():
            for it, old in zip(shared, before, strict=True):
                changed = view(it.begin, it.size) != old
                if changed[first := int(changed.argmax())]:
                    last = it.size - int(np.argmax(changed[::-1]))
                    self.memory.await_sync(
                        it, it.begin + first // 8 * 8, it.begin + last, self.reporter.place
                    )

    def run_checked(self, kernel: Kernel, call: Call) -> None:
        """A GPU runs on after a race or an unset value, so this does if the reporter lets it."""

        def sanitize(given: Sequence[Any], regions: Sequence[Region]) -> bool:
            is_due = kernel.launches <= ALWAYS_SANITIZED or kernel.launches.bit_count() == 1
            if is_due or not self.memory.protects:
                try:
                    with self.untimed(), contextlib.redirect_stdout(io.StringIO()):
                        kernel.is_race_free &= _sanitizer(call.launch).check(given, regions)
                except KernelFault as error:
                    self._refuse_virtual_call(kernel, error)
                    self.reporter.fault(error)
                    kernel.launches = max(kernel.launches, ALWAYS_SANITIZED)
                    kernel.is_race_free &= error.kind == "uninitialized"
            return kernel.is_race_free

        checked.run(call.launch, kernel.programs[0], sanitize, call.given)


_sanitizer = lru_cache(maxsize=4096)(Sanitizer)
