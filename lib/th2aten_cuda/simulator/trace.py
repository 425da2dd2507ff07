"""Runs one whole launch in a sandbox, with the counters on."""

import ctypes
import dataclasses
import math
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu.access_log import AccessLog
from th2aten_cuda.cpu.faults import KernelFault, explain, warn_of
from th2aten_cuda.cpu.job import Fault, FaultCode, Region, worker
from th2aten_cuda.cpu.program import Program
from th2aten_cuda.cpu.sandbox import Outcome, Sandbox
from th2aten_cuda.cpu.sanitizer import with_overflow
from th2aten_cuda.cpu.unset import find_unset
from th2aten_cuda.files import CPU_RUNTIME
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.launch import H100, Buffer, Launch
from th2aten_cuda.simulator import text
from th2aten_cuda.simulator.replay import Replay

MAX_THREADS, MAX_ELEMENTS, MAX_STEPS = 2**21, 2**24, 2**30
MAX_LOGGED = 2**16
SAMPLE_STEPS = 2**23


class TooLarge(ValueError):
    """The launch would take the simulator too long. `endless` if one block used all the time."""

    endless = False


class Counters(ctypes.Structure):
    """runtime/counters.h"""

    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in (
            *("pointees", "totals", "rows"),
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
    touches: np.ndarray | None  # an ENTRY for each access to an argument, unless too many
    blocks: int  # how many ran, which is all unless it is a sample
    replay: Replay | None = None  # of a whole launch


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
    sandbox = Sandbox(launch, given, eager=True)
    check_gpu_compatibility(launch)
    with worker.lock:  # the kernel's variables must stay as they are until the commit
        snapshot = sandbox.snapshot()
        log = AccessLog(MAX_LOGGED, span=(sandbox.base, sandbox.arena.size))
        run = partial(_counted, recording=recording, max_steps=max_steps)
        outcome, seen = run(sandbox, trial=False, access_log=ctypes.addressof(log))
        job = outcome.job
        if job.fault.code == FaultCode.TOO_LONG:
            raise _too_long(launch, title, job.fault, max_steps)
        replay = Replay(sandbox, snapshot, outcome, lambda box, **more: run(box, **more)[0])
        errors = _errors(sandbox, outcome)
        if not job.fault.code and (recording or not errors):
            sandbox.commit(outcome)
    if job.warning.code:
        warn_of(job.warning, launch, sandbox.kernel, sandbox.regions)
    touches = log.entries.copy() if log.is_whole else None
    return seen._replace(faults=errors, touches=touches, replay=replay)


def sampled_trace(launch: Launch, given: Sequence[Any]) -> Trace:
    """Of a launch of any size, and with no effect. A large one is counted on some of its blocks."""
    sandbox = Sandbox(launch, given)
    limits = {"sample_steps": SAMPLE_STEPS, "block_steps": 8 * SAMPLE_STEPS}
    outcome, seen = _counted(sandbox, recording=True, **limits)
    return seen._replace(faults=_errors(sandbox, outcome))


def _counted(sandbox: Sandbox, **settings: Any) -> tuple[Outcome, Trace]:
    launch, kernel, regions = sandbox.launch, sandbox.kernel, sandbox.regions
    pointees = np.zeros((len(regions), 2), np.int32)
    if len(kernel.parameters) == len(launch.given):  # each argument is one pointer or one value
        cast = text.cast_alignment(kernel)
        pairs = zip(kernel.parameters, launch.given, strict=True)
        pointers = [(p.size, max(p.alignment, cast)) for p, x in pairs if isinstance(x, Buffer)]
        pointees[: len(pointers)] = np.reshape(pointers, (-1, 2))
    totals = np.zeros((), record_type("Totals"))
    rows = np.zeros((1 + len(kernel.sites), 3, 2), record_type("Row"))
    traffic, sites = np.zeros(2, record_type("Traffic")), text.sites(kernel).copy()
    counters = Counters(
        pointees.ctypes.data,
        *(totals.ctypes.data, rows.ctypes.data, traffic.ctypes.data, sites.ctypes.data),
        *(len(kernel.sites), "__restrict" in launch.source),
    )
    outcome = sandbox.run(counters=ctypes.addressof(counters), find_races=True, **settings)
    sample = outcome.tracer.sample
    blocks = math.prod(launch.grid) if sample.head < 0 else sample.head + sample.count
    return outcome, Trace(
        launch, kernel, regions, [], totals[()], rows, traffic, sites, None, blocks
    )


def _errors(sandbox: Sandbox, outcome: Outcome) -> list[KernelFault]:
    """One fault of a kind for each array and set of lines. An unset value may cause the others."""
    launch = sandbox.launch
    errors = [explain(fault, launch, sandbox.kernel, sandbox.regions) for fault in outcome.faults]
    if launch.user and (unset := find_unset(sandbox, outcome)):
        errors.insert(0, unset)
    elif errors:
        block = outcome.faults[0].access.block
        errors[0] = with_overflow(errors[0], launch, sandbox.originals, block)
    distinct = {(e.kind, e.array, frozenset(e.lines)): e for e in reversed(errors)}
    return [error for error in errors if error in distinct.values()]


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
    error = TooLarge(
        f"simulate: {title} would take more than {max_steps:,} steps (branches and accesses). "
        + _smaller(launch, 16 * fault.value / max_steps)
        + (" Or does a loop never end?" if fault.access.block == 0 else "")
    )
    error.endless = fault.access.block == 0
    return error


def _smaller(launch: Launch, factor: float) -> str:
    largest = max((f.layout.count for f in launch.given if isinstance(f, Buffer)), default=1)
    size = 2 ** int(math.log2(max(largest / factor, 1)))
    return f"A small input shows the same pattern: try {size:,} elements, on a grid to match."
