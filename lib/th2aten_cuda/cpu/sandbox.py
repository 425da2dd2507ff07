"""Runs a launch in the traced build, on copies of its arrays, as often as need be."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import index
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.job import (
    Fault,
    Job,
    argument_regions,
    execute,
    printed,
    private_memory,
    regions_of,
    worker,
)
from th2aten_cuda.cpu.program import Build, Program
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.launch import Buffer, Launch

MARGIN = 1 << 18  # bytes between two arrays, where an out-of-bounds access does no harm
CHUNK, WRITTEN = 256, 2  # as in runtime/sandbox.h
NO_LIMIT = 2**61  # steps
MAX_FAULTS = 256
VARIABLES = ("global", "constant")  # the spaces
FILL = 0xFF  # what unset memory holds, unless a run says otherwise: NaN, or -1
# What a program's device memory holds until it is written. As a float, it is next to nothing.
UNSET_WORD = 0x80A5809D


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_int64) for name in names.split()]


# These four are in runtime/tracer.h.
class Source(ctypes.Structure):
    _fields_ = _words("begin period was_read unset_word")


class Sample(ctypes.Structure):
    _fields_ = (*_words("head count"), ("others", ctypes.c_int64 * 32))


class Garbage(ctypes.Structure):
    _fields_ = (*_words("fill stack_fill other_fill other_for count"), ("last_other", Fault))


class Tracer(ctypes.Structure):
    _fields_ = (
        *_words("code_begin code_size site_at arena_begin arena_size before chunk_states sources"),
        *_words("eager max_steps sample_steps block_steps looks_ahead steps path barriers"),
        *_words("find_races recording faults"),
        *_words("fault_capacity fault_count trial left_on_heap counters access_log watchpoint"),
        *_words("backwards stale stale_reads"),
        *(("sample", Sample), ("garbage", Garbage)),
        *(("last_write", Fault), ("unfinished", Fault), ("overflow", Fault)),
    )


class Outcome(NamedTuple):
    """All that one run left behind."""

    job: Job
    tracer: Tracer
    faults: list[Fault]  # those that were recorded, and the one that ended it
    printed: str
    read: list[int]  # which of the arguments' regions
    chunks: np.ndarray  # the numbers of those that were written
    contents: np.ndarray  # a row of bytes for each
    variables: list[bytes]

    def has_results_of(self, other: "Outcome") -> bool:
        """Whether both runs left the same bytes everywhere, and printed the same."""
        return (self.printed, self.variables) == (other.printed, other.variables) and (
            np.array_equal(self.chunks, other.chunks)
            and np.array_equal(self.contents, other.contents)
        )


class Snapshot(NamedTuple):
    """All that a launch starts from, kept apart from the caller's arrays."""

    given: tuple[Any, ...]  # the addresses are never followed
    placement: tuple[list["_Span"], dict[int, int], int]
    contents: list[np.ndarray]  # the bytes of each argument
    variables: list[bytes]  # global and constant


class Sandbox:
    """The arrays in one arena, as a GPU would align them. Those that overlap still do.

    With `eager`, each run copies all of them. Otherwise it copies what the kernel touches.
    With a `snapshot`, each run starts from that, and none may be committed.
    """

    def __init__(
        self,
        launch: Launch,
        given: Sequence[Any],
        eager: bool = False,
        snapshot: Snapshot | None = None,
        **changes: Any,
    ) -> None:
        build = Build(launch.source, launch.name, launch.title, traced=True)._replace(**changes)
        self.launch, self.kernel, self.eager = launch, program.load(build), eager
        self.originals, self._snapshot = given, snapshot
        self._placement = snapshot.placement if snapshot else lay_out(launch, given)
        self.spans, places, size = self._placement
        self.arena, self.before = (
            np.frombuffer(private_memory(size), np.uint8).reshape(-1, CHUNK) for _ in range(2)
        )
        self.base = self.arena.ctypes.data
        self.given = tuple(self.base + places[k] if k in places else x for k, x in enumerate(given))
        self.regions = regions_of(launch, self.kernel, self.given)
        self.real = argument_regions(launch, given)
        follows_pointers = launch.user and launch.user.follows_pointers
        spaces = VARIABLES if snapshot or follows_pointers else ("global",)
        self.variables = [region for region in self.regions if region.space in spaces]
        self._faults = (Fault * MAX_FAULTS)()
        self._buffers = [field for field in launch.given if isinstance(field, Buffer)]
        self._with_moved_pointers: dict[int, np.ndarray] = {}
        if follows_pointers:
            self.given = tuple(self._moved(x) if isinstance(x, bytes) else x for x in self.given)
            for k, field in enumerate(self._buffers):
                if field.may_hold_pointers:
                    moved = self._moved(ctypes.string_at(self._source(k), self.real[k].size))
                    self._with_moved_pointers[k] = np.frombuffer(moved, np.uint8)

    def _source(self, k: int) -> int:
        """The address of what the copy of that argument is made from."""
        return self._snapshot.contents[k].ctypes.data if self._snapshot else self.real[k].begin

    def snapshot(self) -> Snapshot:
        given = tuple(x if isinstance(x, bytes) else index(x) for x in self.originals)
        contents = [np.frombuffer(ctypes.string_at(r.begin, r.size), np.uint8) for r in self.real]
        with worker.lock:
            variables_of(self.launch.source).move_to(self.kernel)
            own = [ctypes.string_at(r.begin, r.size) for r in self.regions if r.space in VARIABLES]
        return Snapshot(given, self._placement, contents, own)

    def _moved(self, data: bytes, back: bool = False) -> bytes:
        """`data`, with each pointer to an array in it pointing to that array's copy."""
        if not (self.spans and self.launch.user and self.launch.user.follows_pointers):
            return data
        result = np.frombuffer(data, np.uint8).copy()
        words = result[: len(data) // 8 * 8].view(np.int64)
        ends = [(span.begin, self.base + span.at, span.end - span.begin) for span in self.spans]
        real, copy, sizes = np.array(ends, np.int64).T
        old, new = (copy, real) if back else (real, copy)
        k = np.maximum(np.searchsorted(old, words, "right") - 1, 0)
        words += np.where((old[k] <= words) & (words <= old[k] + sizes[k]), new[k] - old[k], 0)
        return result.tobytes()

    def run(self, patterns: Mapping[int, np.ndarray] = {}, /, **settings: Any) -> Outcome:
        """One run, which changes nothing outside. `settings` are fields of the Tracer.

        `patterns` has bytes to repeat in the place of an array, with a chunk to spare at the end.
        """
        code_begin, site_at = _site_numbers(self.kernel)
        sources = (Source * len(self.real))()
        for k, field in enumerate(self._buffers):
            sources[k].begin = self._source(k)
            sources[k].unset_word = UNSET_WORD if field.may_be_unset else 0
        for k, data in self._with_moved_pointers.items():
            sources[k].begin = data.ctypes.data
        for k, pattern in patterns.items():
            sources[k] = Source(pattern.ctypes.data, len(pattern) - CHUNK)
        states = np.zeros(len(self.arena), np.uint8)
        tracer = Tracer(
            *(code_begin, len(site_at), site_at.ctypes.data),
            *(self.base, self.arena.size if self.eager else 0, self.before.ctypes.data),
            *(states.ctypes.data, ctypes.addressof(sources), self.eager, *[NO_LIMIT] * 3),
            faults=ctypes.addressof(self._faults),
            fault_capacity=MAX_FAULTS,
            trial=True,
            sample=Sample(head=-1),
            garbage=Garbage(FILL, FILL),
        )
        for name, value in settings.items():
            setattr(tracer, name, value)
        with worker.lock:
            at_first = self._read_variables()
            start = self._snapshot.variables if self._snapshot else at_first
            try:
                self._write_variables([self._moved(value) for value in start])
                arguments = self.launch, self.kernel, self.given, self.regions
                job = execute(*arguments, ctypes.addressof(tracer), quiet=bool(tracer.trial))
                variables, text = self._read_variables(), printed(self.kernel, job)
            finally:
                self._write_variables(at_first)
        faults = [Fault.from_buffer_copy(fault) for fault in self._faults[: tracer.fault_count]]
        faults += [job.fault] if job.fault.code else []
        read = [k for k, source in enumerate(sources) if source.was_read]
        chunks = np.flatnonzero(states == WRITTEN)
        return Outcome(job, tracer, faults, text, read, chunks, self.arena[chunks], variables)

    def limits_to_repeat(self, first: Outcome, slack: int = 2) -> dict[str, Any]:
        """Settings for `run` that take the same blocks, in up to `slack` times the steps."""
        sample, ended = first.tracer.sample, first.job.fault
        if sample.head < 0:  # it ran every block, as far as it got
            sample = Sample(ended.access.block + 1 if ended.code else math.prod(self.launch.grid))
        max_steps = slack * first.tracer.steps + 2**20
        return {"sample": sample, "block_steps": first.tracer.block_steps, "max_steps": max_steps}

    def commit(self, outcome: Outcome) -> None:
        """Write back only what an eager run changed: the gaps in a view may be another thread's."""
        self.arena[outcome.chunks] = outcome.contents
        for region in (self.regions[k] for k in self._with_moved_pointers):
            for image in self.arena, self.before:
                part = image.ravel()[region.begin - self.base :][: region.size]
                part[:] = np.frombuffer(self._moved(part.tobytes(), back=True), np.uint8)
        for span in self.spans:
            if span.writable:
                real = (ctypes.c_uint8 * (span.end - span.begin)).from_address(span.begin)
                after, before = (
                    x.ravel()[span.at :][: len(real)] for x in (self.arena, self.before)
                )
                np.copyto(np.ctypeslib.as_array(real), after, where=after != before)
        self._write_variables([self._moved(value, back=True) for value in outcome.variables])

    def _read_variables(self) -> list[bytes]:
        variables_of(self.launch.source).move_to(self.kernel)
        return [ctypes.string_at(region.begin, region.size) for region in self.variables]

    def _write_variables(self, values: list[bytes]) -> None:
        for region, now, value in zip(self.variables, self._read_variables(), values, strict=True):
            if now != value:  # a const one is in read-only memory
                ctypes.memmove(region.begin, value, region.size)


class _Span(NamedTuple):
    """The memory of one array, or of several that overlap."""

    begin: int
    end: int
    at: int  # in the arena
    writable: bool


def lay_out(launch: Launch, given: Sequence[Any]) -> tuple[list[_Span], dict[int, int], int]:
    """The spans, the place of each array's first element in the arena, and the arena's size."""
    extents = sorted(
        (index(value) + field.layout.low, index(value) + field.layout.high, k)
        for k, (field, value) in enumerate(zip(launch.given, given, strict=True))
        if isinstance(field, Buffer)
    )
    spans: list[_Span] = []
    places, size = {}, 0
    for begin, end, k in extents:
        if not spans or begin >= spans[-1].end:
            at = size + MARGIN + -size % 256 + (begin - _storage(given[k])) % 256
            spans.append(_Span(begin, begin, at, False))
        span = spans[-1]
        writable = span.writable or (end > begin and _may_write(launch.given[k], given[k]))
        span = spans[-1] = span._replace(end=max(span.end, end), writable=writable)
        places[k], size = index(given[k]) - span.begin + span.at, span.end - span.begin + span.at
    return spans, places, size + MARGIN + -size % CHUNK


@lru_cache(maxsize=64)
def _site_numbers(kernel: Program) -> tuple[int, np.ndarray]:
    """A table from an address in the kernel's code to the number of the call that returns there."""
    begin = min(kernel.sites, default=0)
    table = np.zeros(max(kernel.sites, default=0) - begin + 1, np.int32)
    table[[site - begin for site in kernel.sites]] = range(1, 1 + len(kernel.sites))
    return begin, table


def _may_write(field: Any, operand: Any) -> bool:
    """A kernel can cast `const` away, as on a GPU. But a read-only array may be a mapped file."""
    array = getattr(operand, "array", None)
    return field.written or not isinstance(array, np.ndarray) or array.flags.writeable


def _storage(operand: Any) -> int:
    """Where the memory behind an array begins. A bare address keeps its alignment."""
    array = getattr(operand, "array", None)
    while hasattr(getattr(array, "base", None), "dtype"):
        array = array.base  # type: ignore[union-attr]
    if hasattr(array, "untyped_storage"):  # a tensor
        return array.untyped_storage().data_ptr()  # type: ignore[union-attr]
    return 0 if array is None else array.ctypes.data
