"""Looks for what only a traced run can see: races, unset values, and indices past their row.

It runs before the launch itself, in a sandbox. A small launch is run whole, and a large one on a
sample of its blocks. A launch like one that was found clean is not run again.
"""

import ctypes
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeGuard

import numpy as np

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.cpu.faults import KernelFault, explain
from th2aten_cuda.cpu.job import READ, Fault, FaultCode, Region
from th2aten_cuda.cpu.sandbox import CHUNK, Garbage, Outcome, Sample, Sandbox
from th2aten_cuda.cpu.unset import ORDERING, OTHER_FILLS, find_unset, same
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.launch import Launch, Value

# A step is a branch, a call or an access. Blocks run in order until SAMPLE_STEPS are used.
SAMPLE_STEPS, BLOCK_STEPS = 2**21, 2**23
PATTERN_STEPS = 2**15  # the same, for each run on other data
# The launch itself finds the others.
RAISED = (*ORDERING, FaultCode.MISALIGNED, FaultCode.LOCAL_OVERRUN)
PATTERNS = 4
MAX_REMEMBERED = 1024

_step_limit: ContextVar[int | None] = ContextVar("step_limit", default=None)


@contextmanager
def step_limit(steps: int) -> Iterator[None]:
    """Within this, a block of a checked kernel that takes more steps is a fault of kind "endless".

    Every launch is then sanitized, even a repeated one.
    """
    token = _step_limit.set(steps)
    try:
        yield
    finally:
        _step_limit.reset(token)


class Sanitizer:
    """Sanitizes the calls of one Launch, and remembers which were clean.

    A call repeats another if its integers are the same, and its arrays are aligned and overlap
    alike. But if other data would bring a fault, as in a histogram, the data must be the same too.
    """

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        values = [
            (field, re.search("float|double|half", argument.type) and len(argument.fields) == 1)
            for argument in launch.arguments
            for field in argument.fields
            if not isinstance(field, bytes)
        ]
        self.values = [k for k, (field, _) in enumerate(values) if isinstance(field, Value)]
        self.integers = [k for k in self.values if not values[k][1]]
        # For each kind of call: the arrays whose contents matter, and the contents that were clean.
        self.clean: dict[Any, tuple[list[int], set[int]] | None] = {}
        self.may_race = False

    def check(self, given: Sequence[Any], regions: Sequence[Region]) -> bool:
        """Raise what it finds. True if it saw no race, not even a benign one or on other data."""
        if limit := _step_limit.get():
            _sanitize(Sandbox(self.launch, given), limit)
            return False
        writes = variables_of(self.launch.source).writes
        key = (writes, *[given[k] for k in self.integers], *_placement(regions))
        if key not in self.clean:
            sandbox = Sandbox(self.launch, given)
            first = _sanitize(sandbox)
            read = first.read
            if len(self.clean) >= MAX_REMEMBERED:
                self.clean.clear()
            matters = read and _other_data_brings_a_fault(sandbox)
            self.may_race |= bool(matters) or not first.tracer.find_races  # off, if they are benign
            self.clean[key] = (read, {self._digest(given, regions, read)}) if matters else None
        elif known := self.clean[key]:
            read, digests = known
            if self._digest(given, regions, read) not in digests:
                read = sorted({*read, *_sanitize(Sandbox(self.launch, given)).read})
                digests = digests if len(digests) < MAX_REMEMBERED else set()
                self.clean[key] = read, digests | {self._digest(given, regions, read)}
        return not self.may_race

    def _digest(self, given: Sequence[Any], regions: Sequence[Region], read: list[int]) -> int:
        arrays = [(ctypes.c_char * regions[k].size).from_address(regions[k].begin) for k in read]
        return hash((*map(zlib.crc32, arrays), *(given[k] for k in self.values)))


def _placement(regions: Sequence[Region]) -> list[Any]:
    """How each array is aligned, and how it overlaps those before it."""
    arrays = [(r.begin, r.begin + r.size) for r in regions if r.layout]
    found: list[Any] = [begin % 16 for begin, _ in arrays]
    for k, (begin, end) in enumerate(arrays):
        for j in range(k):
            if arrays[j][0] < end and begin < arrays[j][1]:
                found.append((j, k, begin - arrays[j][0]))
    return found


def _sanitize(sandbox: Sandbox, limit: int | None = None) -> Outcome:
    limits: dict[str, Any] = {"sample_steps": SAMPLE_STEPS, "block_steps": limit or BLOCK_STEPS}
    first = sandbox.run(find_races=True, **limits)
    if _reads_an_argument_in_a_race(sandbox, first.job.fault):
        unchecked = sandbox.run(**limits)
        first = unchecked if _races_are_benign(sandbox, unchecked) else first
    where = sandbox.launch, sandbox.kernel, sandbox.regions
    unfinished, head = first.tracer.unfinished, first.tracer.sample.head
    if first.job.fault.code in RAISED:
        error: KernelFault | None = find_unset(sandbox, first) or explain(first.job.fault, *where)
    elif limit and unfinished.code and (head < 0 or unfinished.access.block < head):
        unfinished.value = limit  # a later block may only be waiting for one that was skipped
        error = explain(unfinished, *where)
    else:
        error = find_unset(sandbox, first)
    if error:
        sys.stdout.write(first.printed)
        raise error
    return first


def _reads_an_argument_in_a_race(sandbox: Sandbox, fault: Fault) -> bool:
    in_argument = 0 <= fault.address - sandbox.base < sandbox.arena.size
    reads = READ in (fault.access.action, fault.other.action)
    return fault.code == FaultCode.RACE and in_argument and reads


def _races_are_benign(sandbox: Sandbox, usual: Outcome) -> bool:
    """Some right kernels race on purpose, as in `if (v > *top) atomicMax(top, v)` or a union-find.

    They must give the same results backwards, and whether a read sees the old value or the new.
    That shows nothing unless the two differ.
    """
    if usual.faults or usual.tracer.unfinished.code:
        return False
    settings = sandbox.limits_to_repeat(usual, 4) | {"find_races": True, "recording": True}
    stale_reads = 0
    for stale, backwards in (True, False), (False, True), (True, True):
        other = sandbox.run(stale=stale, backwards=backwards, **settings)
        if not other.has_results_of(usual) or other.tracer.unfinished.code:
            return False
        if not all(_reads_an_argument_in_a_race(sandbox, fault) for fault in other.faults):
            return False
        stale_reads += other.tracer.stale_reads
    return stale_reads > 0


def _other_data_brings_a_fault(sandbox: Sandbox) -> bool:
    limits = {"sample_steps": PATTERN_STEPS, "block_steps": 8 * PATTERN_STEPS, "recording": True}
    for kind in range(PATTERNS):
        layouts = enumerate(region.layout for region in sandbox.real)
        patterns = {
            k: _pattern(kind, layout.dtype, k) for k, layout in layouts if _has_numbers(layout)
        }
        first = sandbox.run(patterns, find_races=True, **limits)
        if any(fault.code in RAISED for fault in first.faults):
            return True
        fill = OTHER_FILLS[kind % len(OTHER_FILLS)]
        second = sandbox.run(patterns, garbage=Garbage(fill, fill), **limits)
        if not first.faults and first.tracer.path == second.tracer.path and not same(first, second):
            return True
    return False


def _has_numbers(layout: Layout | None) -> TypeGuard[Layout]:
    return layout is not None and getattr(layout.dtype, "type", None) is not np.void


@cache
def _pattern(kind: int, dtype: Any, seed: int) -> np.ndarray:
    """Zeros; numbers that often collide; bytes; and numbers of both signs and many sizes."""
    random, count = np.random.default_rng(seed), 4096
    if kind < 3:
        values: np.ndarray = random.integers(0, (1, 4, 256)[kind], count)
    else:
        values = random.standard_normal(count) * 10 ** random.uniform(-2, 4, count)
    with np.errstate(all="ignore"):
        data = values.astype(str(dtype).removeprefix("torch.")).view(np.uint8)
    return np.concatenate([data, data[:CHUNK]])


def with_overflow(
    error: KernelFault, launch: Launch, given: Sequence[Any], block: int
) -> KernelFault:
    """`error`, or if its index is wild and a signed overflow came before it, one that says so."""
    if error.kind != "out-of-bounds" or -1 <= (-2 if error.index is None else error.index) < 2**30:
        return error
    sandbox = Sandbox(launch, given, overflows=True)
    outcome = _run_block(sandbox, block)
    fault, overflow = outcome.job.fault, outcome.tracer.overflow
    if not overflow.code or fault.code not in (FaultCode.OUT_OF_BOUNDS, FaultCode.BAD_INDEX):
        return error
    return explain(fault, launch, sandbox.kernel, sandbox.regions, related=overflow)


def with_exact_line(
    error: KernelFault, fault: Fault, launch: Launch, given: Sequence[Any]
) -> KernelFault:
    """`error`, or the traced build's account of that fault if it quotes another line.

    In an optimised template, g++ does not say which line called an inlined function.
    """
    sandbox = Sandbox(launch, given)
    again = _run_block(sandbox, fault.access.block).job.fault
    if (again.code, again.access.thread) != (fault.code, fault.access.thread):
        return error
    exact = explain(again, launch, sandbox.kernel, sandbox.regions)
    same_place = (exact.array, exact.index) == (error.array, error.index)
    return exact if same_place and exact.lines and exact.lines != error.lines else error


def _run_block(sandbox: Sandbox, block: int) -> Outcome:
    sample = Sample(0, 1)
    sample.others[0] = block
    return sandbox.run(sample=sample, block_steps=8 * BLOCK_STEPS)
