"""Plain mode: a user's kernel on the CPU, with CUDA's meaning, and never at the cost of Python."""

import ctypes
import math
import mmap
import os
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache, partial
from operator import index
from typing import Any

from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.faults import Fault, Region, explain, warn_of
from th2aten_cuda.cpu.program import Build, Program
from th2aten_cuda.launch import SLOT, Buffer, Launch

SPACES = ("argument", "shared", "global", "constant")
MAX_PRINTED = MAX_SHARED = 1 << 20  # bytes, as in kernels/runtime/job.h
# As in kernels/runtime/scheduler.h, with room below the last stack for the largest frame.
FIRST_STACK, OTHER_STACKS, SPARE = 8 << 20, (128 << 10) + 320, 8 << 20


class Job(ctypes.Structure):
    """kernels/runtime/job.h"""

    _fields_ = (
        ("shape", ctypes.c_uint * 6),
        ("arguments", ctypes.c_void_p),
        ("argument_bytes", ctypes.c_int64),
        ("regions", ctypes.c_char_p),
        ("common_regions", ctypes.c_int),
        ("all_regions", ctypes.c_int),
        ("stacks_end", ctypes.c_void_p),
        ("watch", ctypes.c_void_p),
        ("fault", Fault),
        ("doubt", Fault),
        ("element", ctypes.c_int64),
        ("printed_bytes", ctypes.c_int64),
    )


class _Core:
    """The one core that such kernels run on: its stacks, and a thread that can be stopped."""

    def __init__(self) -> None:
        self.lock, self.worker = threading.Lock(), ThreadPoolExecutor(1, "th2aten")
        self.stacks = self._mapped(1)

    @staticmethod
    def _mapped(threads: int) -> mmap.mmap:
        size = SPARE + FIRST_STACK + threads * OTHER_STACKS
        return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)  # so that a fork gets its own

    def run(self, library: ctypes.CDLL, job: Job, threads: int) -> None:
        if len(self.stacks) < SPARE + FIRST_STACK + threads * OTHER_STACKS:
            self.stacks = self._mapped(threads)
        job.stacks_end = ctypes.addressof(ctypes.c_char.from_buffer(self.stacks)) + len(self.stacks)
        if threading.current_thread() is not threading.main_thread():
            return library.host_run(ctypes.byref(job))
        # The main thread must stay in Python, or it would not hear of an interrupt.
        running = self.worker.submit(library.host_run, ctypes.byref(job))
        try:
            while not wait([running], 0.1).done:
                pass
        finally:
            while not running.done():
                library.host_stop()
                wait([running], 0.01)


_core = _Core()
if hasattr(os, "register_at_fork"):  # a child has no worker, and may have got the lock held
    os.register_at_fork(after_in_child=_core.__init__)  # type: ignore[misc]


def prepare(launch: Launch) -> Callable[[tuple[Any, ...]], None]:
    one_thread, pointers = launch.grids != "exact", bool(launch.user and launch.user.pointers)
    build = Build(launch.source, launch.name, launch.title, one_thread, pointers)
    kernel = program.load(build)
    return partial(_run, launch, kernel)


def _run(launch: Launch, kernel: Program, given: tuple[Any, ...]) -> None:
    regions = regions_of(launch, kernel, given)
    shape = (1,) * 6 if kernel.build.one_thread else launch.grid + launch.block
    job = execute(launch, kernel, given, regions, shape)
    if job.fault.kind:
        raise explain(job.fault, launch, kernel, regions, job.element)
    if job.doubt.kind:
        warn_of(job.doubt, launch, kernel, regions)


def regions_of(launch: Launch, kernel: Program, given: Sequence[Any]) -> list[Region]:
    """All the memory that the kernel may touch."""
    regions = []
    for field, value in zip(launch.given, given, strict=True):
        if isinstance(field, Buffer):
            layout, first = field.layout, index(value)
            size = layout.high - layout.low
            regions.append(Region(field.name, "argument", first + layout.low, size, first, layout))
    return regions + _own_regions(kernel, launch.shared_bytes)


@lru_cache(maxsize=4096)
def _own_regions(kernel: Program, shared_bytes: int) -> list[Region]:
    regions = [Region(v.name, v.space, v.address, v.size, v.address) for v in kernel.variables]
    declared = program.shared_declarations(kernel.build.source)
    if dynamic := [name for name, line in declared.items() if "extern" in line]:
        at = kernel.dynamic_shared
        regions.append(Region(dynamic[0], "shared", at, min(shared_bytes, MAX_SHARED), at))
    return sorted(regions, key=lambda region: SPACES.index(region.space))


def execute(
    launch: Launch,
    kernel: Program,
    given: tuple[Any, ...],
    regions: Sequence[Region],
    shape: tuple[int, ...],
    watch: int | None = None,
) -> Job:
    """Run the grid, and show what it printed. The job says how it ended."""
    arguments = ctypes.create_string_buffer(SLOT * len(launch.arguments))
    launch.pack_into(arguments, given)
    packed = b"".join(struct.pack("QQi4x", r.begin, r.size, SPACES.index(r.space)) for r in regions)
    common = sum(region.space in ("argument", "shared") for region in regions)
    job = Job(shape, ctypes.addressof(arguments), len(arguments), packed, common, len(regions))
    job.watch = watch
    with _core.lock:
        try:
            _core.run(kernel.library, job, math.prod(shape[3:]))
        finally:
            if job.printed_bytes:
                text = ctypes.string_at(kernel.printed, min(job.printed_bytes, MAX_PRINTED - 1))
                cut = f"\n[printf: only the first {MAX_PRINTED:,} bytes are kept]\n"
                sys.stdout.write(text.decode(errors="replace"))
                sys.stdout.write(cut * (job.printed_bytes >= MAX_PRINTED))
    return job
