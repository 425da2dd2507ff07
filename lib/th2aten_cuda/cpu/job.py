"""Hands one launch to the C++ runtime, on worker threads, and takes back how it ended."""

import ctypes
import math
import mmap
import os
import struct
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile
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
ALONE_SECONDS = 0.01  # after which other cores join in

# As in runtime/job.h.
FaultCode = IntEnum(
    "FaultCode",
    """OUT_OF_BOUNDS BAD_INDEX LOCAL_INDEX ROW_INDEX MISALIGNED DIVISION OTHER_BARRIER
    ABSENT_LANE ASSERTION NO_RETURN STACK CRASH STOPPED TOO_LONG BAD_FREE RACE CAST_OVERFLOW
    SHIFT_OVERFLOW SIGNED_OVERFLOW UNSET_SHARED UNSET_LANE UNSET_HEAP UNSET_LOCAL UNSET_GLOBAL
    WMMA LOCAL_OVERRUN""",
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
    stray: tuple[str, str] | None = None  # as a Buffer's

    def distance(self, address: int) -> int:
        return max(self.begin - address, address - self.begin - self.size + 1, 0)


class Job(ctypes.Structure):
    """runtime/job.h"""

    _fields_ = (
        ("shape", ctypes.c_uint * 6),
        ("arguments", ctypes.c_char_p),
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
        ("team", ctypes.c_void_p),
        ("runner", ctypes.c_int),
        ("runners", ctypes.c_int),
    )


class Runner(NamedTuple):
    """One core's part in a launch."""

    kernel: Program
    regions: Sequence[Region]
    job: Job


class _Core:
    """The stacks of a runner's fibers, and a thread to be stopped."""

    def __init__(self) -> None:
        self.thread, self.stacks = ThreadPoolExecutor(1, "th2aten"), private_memory(1)

    def lend_stacks(self, job: Job) -> None:
        size = SPARE + FIRST_STACK + math.prod(job.shape[3:]) * OTHER_STACKS
        if len(self.stacks) < size:
            self.stacks = private_memory(size)
        job.stacks_end = ctypes.addressof(ctypes.c_char.from_buffer(self.stacks)) + len(self.stacks)

    def start(self, runner: Runner) -> Future[int]:
        self.lend_stacks(runner.job)
        return self.thread.submit(runner.kernel.library.host_run, ctypes.byref(runner.job))


class _Worker:
    """Runs one launch at a time."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.cores: defaultdict[int, _Core] = defaultdict(_Core)

    def run(
        self, launch: Launch, first: Runner, helpers: Iterable[Runner] = (), quiet: bool = False
    ) -> list[Runner]:
        """Run the grid, and unless `quiet`, show what it printed. Gives those that took part."""
        with self.lock:
            variables_of(launch.source).move_to(first.kernel)
            try:
                # The main thread must stay in Python, or it would not hear of an interrupt.
                if helpers or _is_main_thread():
                    return self._supervise(launch, first, helpers)
                self.cores[0].lend_stacks(first.job)
                first.kernel.library.host_run(ctypes.byref(first.job))
                return [first]
            finally:
                if first.job.printed_bytes and not quiet:
                    sys.stdout.write(printed(first.kernel, first.job))

    def _supervise(self, launch: Launch, first: Runner, helpers: Iterable[Runner]) -> list[Runner]:
        runners, running = [first], [self.cores[0].start(first)]
        began, shown, due = time.monotonic(), "", QUIET_SECONDS
        try:
            if not _finishes(running[0], ALONE_SECONDS):
                with suppress(OSError):  # with no room for another, those that run will do
                    for helper in takewhile(lambda _: not running[0].done(), helpers):
                        runners.append(helper)
                        running.append(self.cores[helper.job.runner].start(helper))
            while not all(_finishes(each, 0.1) for each in running):
                seconds = int(time.monotonic() - began)
                if seconds >= due and _is_main_thread():
                    text = f"{launch.title} has run for {seconds} s{_progress(launch, runners)}"
                    print("\r" + text.ljust(len(shown)), end="", file=sys.stderr, flush=True)
                    shown, due = text, seconds + 1
        except KeyboardInterrupt as interrupt:
            line = f"{launch.title} was stopped{_progress(launch, runners)}"
            interrupt.args = (line,)
            interrupt._render_traceback_ = lambda: [f"KeyboardInterrupt: {line}"]  # type: ignore[attr-defined]
            raise interrupt.with_traceback(None) from None
        finally:
            while not all(each.done() for each in running):
                for runner in runners:
                    runner.kernel.library.host_stop()
                wait(running, 0.01)
            if shown:
                print("\r" + " " * len(shown), end="\r", file=sys.stderr, flush=True)
        return runners


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _finishes(running: Future[int], seconds: float) -> bool:
    try:
        running.result(seconds)
    except futures.TimeoutError:
        return False
    return True


def _progress(launch: Launch, runners: list[Runner]) -> str:
    kernel = runners[0].kernel
    if not kernel.build.one_thread:
        blocks = math.prod(launch.grid)
        earliest = min(runner.kernel.block.value for runner in runners)
        return f", in block {min(max(earliest, 0), blocks - 1):,} of {blocks:,}"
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
            span = first + layout.low, layout.high - layout.low
            regions.append(Region(field.name, "argument", *span, first, layout, field.stray))
    return regions


@lru_cache(maxsize=4096)
def _own_regions(kernel: Program, shared_bytes: int) -> list[Region]:
    regions = [Region(v.name, v.space, v.address, v.size, v.address) for v in kernel.variables]
    declared = program.shared_declarations(kernel.build.source)
    if dynamic := [name for name, line in declared.items() if "extern" in line]:
        at = kernel.dynamic_shared
        regions.append(Region(dynamic[0], "shared", at, min(shared_bytes, MAX_SHARED), at))
    return sorted(regions, key=lambda region: SPACES.index(region.space))


def new_runner(
    launch: Launch, kernel: Program, given: tuple[Any, ...], regions: Sequence[Region]
) -> Runner:
    arguments = bytearray(launch.argument_bytes)
    launch.pack_into(arguments, given)
    packed = b"".join(struct.pack("QQi4x", r.begin, r.size, SPACES.index(r.space)) for r in regions)
    common = sum(region.space in ("argument", "shared") for region in regions)
    shape = (1,) * 6 if kernel.build.one_thread else launch.grid + launch.block
    job = Job(shape, bytes(arguments), len(arguments), packed, common, len(regions))
    return Runner(kernel, regions, job)


def execute(
    launch: Launch,
    kernel: Program,
    given: tuple[Any, ...],
    regions: Sequence[Region],
    tracer: int,
    quiet: bool,
) -> Job:
    """Run the grid in a traced build, on one core. The job says how it ended."""
    runner = new_runner(launch, kernel, given, regions)
    runner.job.tracer = tracer
    worker.run(launch, runner, quiet=quiet)
    return runner.job


def printed(kernel: Program, job: Job) -> str:
    """What the kernel's last launch gave to printf."""
    text = ctypes.string_at(kernel.printed, min(job.printed_bytes, MAX_PRINTED - 1))
    cut = f"\n[printf: only the first {MAX_PRINTED:,} bytes are kept]\n"
    return text.decode(errors="replace") + (cut if job.printed_bytes >= MAX_PRINTED else "")
