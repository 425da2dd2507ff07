"""Checked mode: a user's kernel on the CPU, with CUDA's meaning, and no crash of Python."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from th2aten_cuda.cpu import cores, program, unset_locals
from th2aten_cuda.cpu.faults import explain, warn_of
from th2aten_cuda.cpu.job import Region, argument_regions, regions_of
from th2aten_cuda.cpu.program import Build, Program
from th2aten_cuda.cpu.sanitizer import Sanitizer, with_exact_line, with_overflow
from th2aten_cuda.launch import Launch

Start = Callable[[tuple[Any, ...]], None]
Sanitize = Callable[[Sequence[Any], Sequence[Region]], bool]  # says if it found no race at all


def prepare(launch: Launch, sanitize: bool = True) -> Start:
    """Without `sanitize`, it spares the traced build, and finds no race and no unset value."""
    one_thread, pointers = launch.grids != "exact", bool(launch.user and launch.user.pointers)
    kernel = program.load(Build(launch.source, launch.name, launch.title, one_thread, pointers))
    return partial(run, launch, kernel, Sanitizer(launch).check if sanitize else None)


def sanitized(launch: Launch, start: Start) -> Start:
    """`start`, which runs in fast mode, after a look for unset variables if it declares any."""
    if not (launch.user and unset_locals.declared(launch.source)):
        return start
    sanitizer = Sanitizer(launch)

    def look_and_start(given: tuple[Any, ...]) -> None:
        sanitizer.check(given, argument_regions(launch, given))
        start(given)

    return look_and_start


def run(launch: Launch, kernel: Program, sanitize: Sanitize | None, given: tuple[Any, ...]) -> None:
    regions = regions_of(launch, kernel, given)
    race_free = bool(sanitize and sanitize(given, regions))
    ended = cores.run(launch, kernel, given, regions, race_free)
    job, where = ended.job, (launch, ended.kernel, ended.regions)
    if job.fault.code:
        error = explain(job.fault, *where, job.element)
        if sanitize and not kernel.build.one_thread:
            error = with_exact_line(error, job.fault, launch, given)
        block = max(job.element, 0) // launch.block[0] + job.fault.access.block
        raise with_overflow(error, launch, given, block)
    if job.warning.code:
        warn_of(job.warning, *where)
