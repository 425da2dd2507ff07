"""Runs one whole launch in a sandbox, and finds its faults."""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu.access_log import AccessLog
from th2aten_cuda.cpu.faults import KernelFault, explain, warn_of
from th2aten_cuda.cpu.job import Fault, FaultCode, Region, worker
from th2aten_cuda.cpu.sandbox import Outcome, Sandbox
from th2aten_cuda.cpu.sanitizer import with_overflow
from th2aten_cuda.cpu.unset import find_unset
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.launch import H100, Buffer, Launch
from th2aten_cuda.simulator.replay import Replay

MAX_THREADS, MAX_ELEMENTS, MAX_STEPS = 2**21, 2**24, 2**30
MAX_LOGGED = 2**16


class TooLarge(ValueError):
    """The launch would take the simulator too long. `endless` if one block used all the time."""

    endless = False


class Trace(NamedTuple):
    launch: Launch  # with the grid that ran
    regions: list[Region]
    faults: list[KernelFault]
    barriers: int
    touches: np.ndarray | None  # an ENTRY for each access to an argument, unless too many
    changed: list[str]  # the variables that no longer had their initial values
    replay: Replay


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
        changed = list(variables_of(launch.source).by_name())
        settings = {"recording": recording, "max_steps": max_steps, "looks_ahead": True}
        run = partial(Sandbox.run, find_races=True, **settings)
        outcome = run(sandbox, trial=False, access_log=ctypes.addressof(log))
        job = outcome.job
        if job.fault.code == FaultCode.TOO_LONG:
            raise _too_long(launch, title, job.fault, max_steps)
        replay = Replay(sandbox, snapshot, outcome, run)
        errors = _errors(sandbox, outcome)
        if not job.fault.code and (recording or not errors):
            sandbox.commit(outcome)
    if job.warning.code:
        warn_of(job.warning, launch, sandbox.kernel, sandbox.regions)
    touches = log.entries.copy() if log.is_whole else None
    barriers = outcome.tracer.barriers
    return Trace(launch, sandbox.regions, errors, barriers, touches, changed, replay)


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
