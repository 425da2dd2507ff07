"""Checked mode: a user's kernel on the CPU, with CUDA's meaning, and no crash of Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.faults import explain, warn_of
from th2aten_cuda.cpu.job import execute, regions_of
from th2aten_cuda.cpu.program import Build, Program
from th2aten_cuda.launch import Launch


def prepare(launch: Launch) -> Callable[[tuple[Any, ...]], None]:
    one_thread, pointers = launch.grids != "exact", bool(launch.user and launch.user.pointers)
    build = Build(launch.source, launch.name, launch.title, one_thread, pointers)
    kernel = program.load(build)
    return partial(_run, launch, kernel)


def _run(launch: Launch, kernel: Program, given: tuple[Any, ...]) -> None:
    regions = regions_of(launch, kernel, given)
    shape = (1,) * 6 if kernel.build.one_thread else launch.grid + launch.block
    job = execute(launch, kernel, given, regions, shape)
    if job.fault.code:
        raise explain(job.fault, launch, kernel, regions, job.element)
    if job.warning.code:
        warn_of(job.warning, launch, kernel, regions)
