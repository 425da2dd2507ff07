"""Runs one launch under runtime/traced.cpp, on copies of its arrays."""

import ctypes
import dataclasses
import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from operator import index
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.faults import KernelFault, explain, warn_of
from th2aten_cuda.cpu.job import Fault, FaultCode, Region, execute, regions_of
from th2aten_cuda.cpu.program import Build, Program
from th2aten_cuda.files import CPU_RUNTIME
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.launch import H100, Buffer, Launch
from th2aten_cuda.simulator import text

MAX_THREADS, MAX_ELEMENTS, MAX_STEPS = 2**21, 2**24, 2**30
MAX_FAULTS, MAX_LOGGED = 256, 2**16
MARGIN = 1 << 18  # bytes between two arrays, where a stray access does no harm

GLOBAL_ACCESS = np.dtype(
    [("address", "u8"), *((name, "i4") for name in ("block", "thread", "action", "bytes"))]
)


class TooLarge(ValueError):
    """The launch would take the simulator too long. `endless` if one block used all the time."""

    endless = False


class Tracer(ctypes.Structure):
    """runtime/tracer.h"""

    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in (
            *("code_begin", "code_size", "site_at", "pointees", "arena_begin", "arena_size"),
            *("recording", "max_steps", "steps", "faults", "fault_capacity", "fault_count"),
            *("touches", "log_capacity", "log_count", "totals", "rows"),
            *("traffic", "sites", "site_count", "restricted"),
        )
    )


class Trace(NamedTuple):
    launch: Launch  # with the grid that ran
    kernel: Program
    regions: list[Region]
    faults: list[KernelFault]
    totals: Any  # a NumPy record: Totals in runtime/counters.h
    rows: np.ndarray  # a Row of the same, by [0 or 1 + call, action, whether shared]
    traffic: np.ndarray  # two of Traffic: outside a grid-stride loop, and inside
    sites: np.ndarray  # a text.SITE for each first index of `rows`
    touches: np.ndarray | None  # every access to global memory, unless there were too many


@cache
def record_type(name: str) -> np.dtype:
    """A struct of counters.h. All its fields have 8 bytes."""
    text = (CPU_RUNTIME / "counters.h").read_text(encoding="utf-8")
    body = re.sub("//.*", "", text).partition(f"struct {name} {{")[2].partition("};")[0]
    fields = re.findall(r"(\w+)(?:\[(\d+)\])?\s*[,;]", body)
    return np.dtype([(field, "i8", (int(n),) if n else ()) for field, n in fields])


def trace(launch: Launch, given: Sequence[Any], recording: bool, max_steps: int) -> Trace:
    title = launch.title
    if launch.grids == "resident":
        fit = H100.resident_threads // launch.block[0]
        launch = dataclasses.replace(launch, grid=(min(launch.grid[0], fit), 1, 1))
    _refuse_if_large(launch, title)
    kernel = program.load(Build(launch.source, launch.name, title, traced=True))
    check_gpu_compatibility(launch, strict=True)
    copies = _Copies(launch, given)
    regions = regions_of(launch, kernel, copies.given)

    code_begin, site_at = _site_numbers(kernel)
    pointees = np.zeros((len(regions), 2), np.int32)
    if len(kernel.parameters) == len(launch.given):  # each argument is one pointer or one value
        cast = text.cast_alignment(kernel)
        pairs = zip(kernel.parameters, launch.given, strict=True)
        pointers = [(p.size, max(p.alignment, cast)) for p, x in pairs if isinstance(x, Buffer)]
        pointees[: len(pointers)] = np.reshape(pointers, (-1, 2))
    faults, touches = (Fault * MAX_FAULTS)(), np.empty(MAX_LOGGED, GLOBAL_ACCESS)
    totals = np.zeros((), record_type("Totals"))
    rows = np.zeros((1 + len(kernel.sites), 3, 2), record_type("Row"))
    traffic, sites = np.zeros(2, record_type("Traffic")), text.sites(kernel).copy()
    tracer = Tracer(
        *(code_begin, len(site_at), site_at.ctypes.data, pointees.ctypes.data),
        *(copies.arena.ctypes.data, len(copies.arena), recording, max_steps, 0),
        *(ctypes.addressof(faults), MAX_FAULTS, 0, touches.ctypes.data, MAX_LOGGED, 0),
        *(totals.ctypes.data, rows.ctypes.data, traffic.ctypes.data, sites.ctypes.data),
        *(len(kernel.sites), "__restrict" in launch.source),
    )
    shape = launch.grid + launch.block
    job = execute(launch, kernel, copies.given, regions, shape, ctypes.addressof(tracer))
    if job.fault.code == FaultCode.TOO_LONG:
        raise _too_long(launch, title, job.fault, max_steps)

    found = [*faults[: tracer.fault_count], *[job.fault] * bool(job.fault.code)]
    errors = [explain(fault, launch, kernel, regions) for fault in found]
    distinct = {(e.kind, e.array, frozenset(e.lines)): e for e in reversed(errors)}
    if job.warning.code:
        warn_of(job.warning, launch, kernel, regions)
    if not job.fault.code:
        copies.write_back()
    kept = touches[: tracer.log_count].copy() if tracer.log_count <= MAX_LOGGED else None
    errors = [error for error in errors if error in distinct.values()]
    return Trace(launch, kernel, regions, errors, totals[()], rows, traffic, sites, kept)


def _refuse_if_large(launch: Launch, title: str) -> None:
    threads = math.prod(launch.grid + launch.block)
    arrays = [f.layout for f in launch.given if isinstance(f, Buffer)]
    elements = sum((x.high - x.low) // x.itemsize for x in arrays)
    if threads > MAX_THREADS or elements > MAX_ELEMENTS:
        shrink = max(threads / 2**16, elements / 2**20)
        raise TooLarge(
            f"simulate: {title} has {threads:,} threads and {elements:,} elements, and the limits "
            f"are {MAX_THREADS:,} and {MAX_ELEMENTS:,}. {_smaller(launch, shrink)}"
        )


def _too_long(launch: Launch, title: str, fault: Fault, max_steps: int) -> TooLarge:
    if not fault.value:
        return TooLarge(
            f"simulate: the memory ran out while tracing {title}. {_smaller(launch, 16)}"
        )
    error = TooLarge(
        f"simulate: {title} would take more than {max_steps:,} steps (branches and accesses). "
        + _smaller(launch, 16 * fault.value / max_steps)
        + " Or does a loop never end?" * (fault.access.block == 0)
    )
    error.endless = fault.access.block == 0
    return error


def _smaller(launch: Launch, factor: float) -> str:
    largest = max((f.layout.count for f in launch.given if isinstance(f, Buffer)), default=1)
    size = 2 ** int(math.log2(max(largest / factor, 1)))
    return f"A small input shows the same pattern: try {size:,} elements, on a grid to match."


@lru_cache(maxsize=64)
def _site_numbers(kernel: Program) -> tuple[int, np.ndarray]:
    """A table from an address in the kernel's code to the number of the call that returns there."""
    begin = min(kernel.sites, default=0)
    table = np.zeros(max(kernel.sites, default=0) - begin + 1, np.int32)
    table[[site - begin for site in kernel.sites]] = range(1, 1 + len(kernel.sites))
    return begin, table


class _Copies:
    """The arrays in one arena, as a GPU would align them. Those that overlap still do."""

    def __init__(self, launch: Launch, given: Sequence[Any]) -> None:
        extents = sorted(
            (
                index(value) + field.layout.low,
                index(value) + field.layout.high,
                k,
            )
            for k, (field, value) in enumerate(zip(launch.given, given, strict=True))
            if isinstance(field, Buffer)
        )
        self.spans: list[list[int]] = []  # where each begins and ends, and its place in the arena
        self.writable: set[int] = set()  # the beginnings of the spans that may be written
        places, size = {}, 0
        for begin, end, k in extents:
            if not self.spans or begin >= self.spans[-1][1]:
                start = size + MARGIN + -size % 256 + (begin - _storage(given[k])) % 256
                self.spans.append([begin, begin, start])
            span = self.spans[-1]
            span[1] = max(span[1], end)
            if end > begin and _may_write(launch.given[k], given[k]):
                self.writable.add(span[0])
            places[k], size = index(given[k]) - span[0] + span[2], span[1] - span[0] + span[2]
        room = np.zeros(size + MARGIN + 256, np.uint8)
        self.arena = room[-room.ctypes.data % 256 :][: size + MARGIN]
        base = self.arena.ctypes.data
        for begin, end, start in self.spans:
            ctypes.memmove(base + start, begin, end - begin)
        self.before = [self.arena[at : at + end - begin].copy() for begin, end, at in self.spans]
        self.given = tuple(base + places[k] if k in places else x for k, x in enumerate(given))

    def write_back(self) -> None:
        """Only what the kernel changed: the gaps in a view may be another thread's."""
        for (begin, end, start), before in zip(self.spans, self.before, strict=True):
            if begin in self.writable:
                real = np.ctypeslib.as_array((ctypes.c_uint8 * (end - begin)).from_address(begin))
                after = self.arena[start : start + end - begin]
                np.copyto(real, after, where=after != before)


def _may_write(field: Any, operand: Any) -> bool:
    """A kernel can cast `const` away, as on a GPU. But a read-only array may be a mapped file."""
    return (
        field.written or not isinstance(operand.array, np.ndarray) or operand.array.flags.writeable
    )


def _storage(operand: Any) -> int:
    """The address at which the memory behind an array begins."""
    array = getattr(operand, "array", None)
    while isinstance(getattr(array, "base", None), np.ndarray | torch.Tensor):
        array = array.base  # type: ignore[union-attr]
    if isinstance(array, torch.Tensor):
        return array.untyped_storage().data_ptr()
    return index(operand) if array is None else array.ctypes.data
