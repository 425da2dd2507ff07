"""Hands one launch to the C++ runtime, on a worker thread, and takes back how it ended."""

import ctypes
import math
import mmap
import os
import struct
import sys
import threading
import time
from collections.abc import Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor, wait
from enum import IntEnum
from functools import lru_cache
from operator import index
from typing import Any, NamedTuple

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.program import Program
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.launch import Buffer, Launch

SPACES = ("argument", "shared", "global", "constant")
MAX_PRINTED = MAX_SHARED = 1 << 20  # bytes, as in runtime/job.h
# As in runtime/scheduler.h, with room below the last stack for the largest frame.
FIRST_STACK, OTHER_STACKS, SPARE = 8 << 20, (128 << 10) + 320, 8 << 20
QUIET_SECONDS = 3  # after which a launch shows how far it is

# As in runtime/job.h.
FaultCode = IntEnum(
    "FaultCode",
    """OUT_OF_BOUNDS BAD_INDEX LOCAL_INDEX ROW_INDEX MISALIGNED DIVISION OTHER_BARRIER
    ABSENT_LANE ASSERTION NO_RETURN STACK CRASH STOPPED TOO_LONG BAD_FREE RACE CAST_OVERFLOW
    SHIFT_OVERFLOW SIGNED_OVERFLOW UNSET_SHARED UNSET_LANE UNSET_HEAP UNSET_LOCAL WMMA""",
)

READ, WRITE, ATOMIC = range(3)  # an Access's action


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
    """The one core that such kernels run on: its fibers' stacks, and a thread to be stopped."""

    def __init__(self) -> None:
        self.lock, self.thread = threading.RLock(), ThreadPoolExecutor(1, "th2aten")
        self.stacks = self._mapped(1)

    @staticmethod
    def _mapped(threads: int) -> mmap.mmap:
        return private_memory(SPARE + FIRST_STACK + threads * OTHER_STACKS)

    def run(self, launch: Launch, kernel: Program, job: Job) -> None:
        threads = math.prod(job.shape[3:])
        if len(self.stacks) < SPARE + FIRST_STACK + threads * OTHER_STACKS:
            self.stacks = self._mapped(threads)
        job.stacks_end = ctypes.addressof(ctypes.c_char.from_buffer(self.stacks)) + len(self.stacks)
        if threading.current_thread() is not threading.main_thread():
            return kernel.library.host_run(ctypes.byref(job))
        # The main thread must stay in Python, or it would not hear of an interrupt.
        running = self.thread.submit(kernel.library.host_run, ctypes.byref(job))
        began, shown, due = time.monotonic(), "", QUIET_SECONDS
        try:
            while not _finishes(running):
                seconds = int(time.monotonic() - began)
                if seconds >= due:
                    text = f"{launch.title} has run for {seconds} s{_progress(launch, kernel)}"
                    print("\r" + text.ljust(len(shown)), end="", file=sys.stderr, flush=True)
                    shown, due = text, seconds + 1
        except KeyboardInterrupt as interrupt:
            line = f"{launch.title} was stopped{_progress(launch, kernel)}"
            interrupt.args = (line,)
            interrupt._render_traceback_ = lambda: [f"KeyboardInterrupt: {line}"]  # type: ignore[attr-defined]
            raise interrupt.with_traceback(None) from None
        finally:
            while not running.done():
                kernel.library.host_stop()
                wait([running], 0.01)
            if shown:
                print("\r" + " " * len(shown), end="\r", file=sys.stderr, flush=True)


def _finishes(running: Future[Any]) -> bool:
    try:
        running.result(0.1)
    except futures.TimeoutError:
        return False
    return True


def _progress(launch: Launch, kernel: Program) -> str:
    if not kernel.build.one_thread:
        blocks = math.prod(launch.grid)
        return f", in block {min(kernel.block.value, blocks - 1):,} of {blocks:,}"
    return f", at element {kernel.element.value:,}" if kernel.element.value >= 0 else ""


def private_memory(size: int) -> mmap.mmap:
    """Zeros that take no room until they are touched, and that a fork does not share."""
    return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)


worker = _Worker()
if hasattr(os, "register_at_fork"):  # a child has no thread, and may have got the lock held
    os.register_at_fork(after_in_child=worker.__init__)  # type: ignore[misc]


def regions_of(launch: Launch, kernel: Program, given: Sequence[Any]) -> list[Region]:
    """All the memory that the kernel may touch."""
    return argument_regions(launch, given) + _own_regions(kernel, launch.shared_bytes)


def argument_regions(launch: Launch, given: Sequence[Any]) -> list[Region]:
    regions = []
    for field, value in zip(launch.given, given, strict=True):
        if isinstance(field, Buffer):
            layout, first = field.layout, index(value)
            size = layout.high - layout.low
            regions.append(Region(field.name, "argument", first + layout.low, size, first, layout))
    return regions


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
    tracer: int | None = None,
    quiet: bool = False,
) -> Job:
    """Run the grid, and unless `quiet`, show what it printed. The job says how it ended."""
    arguments = ctypes.create_string_buffer(launch.argument_bytes)
    launch.pack_into(arguments, given)
    packed = b"".join(struct.pack("QQi4x", r.begin, r.size, SPACES.index(r.space)) for r in regions)
    common = sum(region.space in ("argument", "shared") for region in regions)
    shape = (1,) * 6 if kernel.build.one_thread else launch.grid + launch.block
    job = Job(shape, ctypes.addressof(arguments), len(arguments), packed, common, len(regions))
    job.tracer = tracer
    with worker.lock:
        variables_of(launch.source).move_to(kernel)
        try:
            worker.run(launch, kernel, job)
        finally:
            if job.printed_bytes and not quiet:
                sys.stdout.write(printed(kernel, job))
    return job


def printed(kernel: Program, job: Job) -> str:
    """What the kernel's last launch gave to printf."""
    text = ctypes.string_at(kernel.printed, min(job.printed_bytes, MAX_PRINTED - 1))
    cut = f"\n[printf: only the first {MAX_PRINTED:,} bytes are kept]\n"
    return text.decode(errors="replace") + (cut if job.printed_bytes >= MAX_PRINTED else "")
