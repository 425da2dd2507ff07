"""Spreads the blocks of a long launch over the cores. runtime/team.h shares them out.

A library keeps its shared memory and its scheduler in static variables, so each further core
loads a copy of the file.
"""

import ctypes
import math
import os
import shutil
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.job import FaultCode, Region, Runner, new_runner, regions_of, worker
from th2aten_cuda.cpu.program import Program
from th2aten_cuda.launch import Launch

MAX_RUNNERS = 64  # as in runtime/team.h


def available() -> int:
    """torch's number of threads. Without torch, OMP_NUM_THREADS or the cores that may be used."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(
    launch: Launch, kernel: Program, given: tuple[Any, ...], regions: list[Region], race_free: bool
) -> Runner:
    """Run the grid. Gives the runner with the earliest fault, or else the earliest warning."""
    first = new_runner(launch, kernel, given, regions)
    may_spread = race_free and kernel.may_be_copied and not kernel.build.one_thread
    count = min(available(), math.prod(launch.grid), MAX_RUNNERS) if may_spread else 1
    if count == 1:
        worker.run(launch, first)
        return first
    with worker.lock:
        first.job.team, first.job.runners = kernel.library.host_new_team(), count
        return min(worker.run(launch, first, _helpers(launch, first, given)), key=_urgency)


def _helpers(launch: Launch, first: Runner, given: tuple[Any, ...]) -> Iterator[Runner]:
    # A __constant__ pointer holds an address in the first library.
    variables = [region for region in first.regions if region.space in ("global", "constant")]
    for number in range(1, first.job.runners):
        kernel = _copy(first.kernel, number)
        for original, copy in zip(first.kernel.variables, kernel.variables, strict=True):
            if copy.space == "constant" and not copy.read_only:
                ctypes.memmove(copy.address, original.address, copy.size)
        helper = new_runner(launch, kernel, given, regions_of(launch, kernel, given) + variables)
        helper.job.team, helper.job.runners = first.job.team, first.job.runners
        helper.job.runner = number
        yield helper


@cache
def _copy(kernel: Program, number: int) -> Program:
    write = partial(shutil.copy, kernel.path)
    return Program(kernel.build, cached(f"{kernel.path.name} {number}", kernel.path.suffix, write))


def _urgency(runner: Runner) -> tuple[int, int]:
    fault, warning = runner.job.fault, runner.job.warning
    if fault.code and fault.code != FaultCode.STOPPED:
        return 0, fault.access.block
    if fault.code:
        return 1, 0
    return (2, warning.access.block) if warning.code else (3, 0)
