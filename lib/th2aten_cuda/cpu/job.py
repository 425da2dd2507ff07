"""Hands one launch to the C++ runtime, on a worker thread, and takes back how it ended."""

import ctypes
import math
import mmap
import os
import struct
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from enum import IntEnum
from functools import lru_cache
from operator import index
from typing import Any, NamedTuple

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.program import Program
from th2aten_cuda.launch import Buffer, Launch

SPACES = ("argument", "shared", "global", "constant")
MAX_PRINTED = MAX_SHARED = 1 << 20  # bytes, as in runtime/job.h
# As in runtime/scheduler.h, with room below the last stack for the largest frame.
FIRST_STACK, OTHER_STACKS, SPARE = 8 << 20, (128 << 10) + 320, 8 << 20


# As in runtime/job.h.
FaultCode = IntEnum(
    "FaultCode",
    "OUT_OF_BOUNDS BAD_INDEX LOCAL_INDEX MISALIGNED DIVISION OTHER_BARRIER ABSENT_LANE ASSERTION "
    "NO_RETURN STACK CRASH STOPPED CAST_OVERFLOW SHIFT_OVERFLOW RACE UNINITIALIZED TOO_LONG "
    "BAD_FREE",
)


class Access(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.c_uint64),
        ("block", ctypes.c_int64),
        ("thread", ctypes.c_int),
        ("action", ctypes.c_int),
    )


class Fault(ctypes.Structure):
    _fields_ = (
        ("code", ctypes.c_int),
        ("bytes", ctypes.c_int),
        ("address", ctypes.c_uint64),
        ("value", ctypes.c_int64),
        ("access", Access),
        ("other", Access),
    )


class Region(NamedTuple):
    name: str
    space: str
    begin: int
    size: int
    first: int  # the address of element 0
    layout: Layout | None = None  # of an argument

    def distance(self, address: int) -> int:
        return max(self.begin - address, address - self.begin - self.size + 1, 0)


class Job(ctypes.Structure):
    """runtime/job.h"""

    _fields_ = (
        ("shape", ctypes.c_uint * 6),
        ("arguments", ctypes.c_void_p),
        ("argument_bytes", ctypes.c_int64),
        ("regions", ctypes.c_char_p),
        ("common_regions", ctypes.c_int),
        ("all_regions", ctypes.c_int),
        ("stacks_end", ctypes.c_void_p),
        ("tracer", ctypes.c_void_p),
        ("fault", Fault),
        ("warning", Fault),
        ("element", ctypes.c_int64),
        ("printed_bytes", ctypes.c_int64),
    )


class _Worker:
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


_worker = _Worker()
if hasattr(os, "register_at_fork"):  # a child has no worker, and may have got the lock held
    os.register_at_fork(after_in_child=_worker.__init__)  # type: ignore[misc]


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
    tracer: int | None = None,
) -> Job:
    """Run the grid, and show what it printed. The job says how it ended."""
    arguments = ctypes.create_string_buffer(launch.argument_bytes)
    launch.pack_into(arguments, given)
    packed = b"".join(struct.pack("QQi4x", r.begin, r.size, SPACES.index(r.space)) for r in regions)
    common = sum(region.space in ("argument", "shared") for region in regions)
    job = Job(shape, ctypes.addressof(arguments), len(arguments), packed, common, len(regions))
    job.tracer = tracer
    with _worker.lock:
        try:
            _worker.run(kernel.library, job, math.prod(shape[3:]))
        finally:
            if job.printed_bytes:
                text = ctypes.string_at(kernel.printed, min(job.printed_bytes, MAX_PRINTED - 1))
                cut = f"\n[printf: only the first {MAX_PRINTED:,} bytes are kept]\n"
                sys.stdout.write(text.decode(errors="replace"))
                sys.stdout.write(cut * (job.printed_bytes >= MAX_PRINTED))
    return job
