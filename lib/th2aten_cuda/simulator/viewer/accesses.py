"""`history` and `follow`: the accesses to one element, or of one thread."""

import html
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from th2aten_cuda.arrays.operands import is_array, read
from th2aten_cuda.cpu.access_log import AccessLog
from th2aten_cuda.cpu.faults.context import coordinates
from th2aten_cuda.simulator.trace import Trace
from th2aten_cuda.simulator.viewer.arrays import KernelArray, subscript
from th2aten_cuda.simulator.viewer.events import KINDS, Rerun, number_of

MAX_LISTED = 2**21
MAX_ROWS = 60  # that a table shows


@dataclass(frozen=True, slots=True)
class Access:
    """One thread's read, write or atomic update of one element."""

    kind: str  # "read", "write" or "atomic"
    array: str  # its name in the kernel
    index: int | tuple[int, ...]  # a tuple if the array has several dimensions
    value: Any  # what was read, or what the element then held. None if that is not known
    line: int  # from 1
    block: tuple[int, ...]
    thread: tuple[int, ...]
    source: str  # the text of that line


class Accesses(list[Access]):
    """A list that shows as a table."""

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return Accesses(found) if isinstance(key, slice) else found

    def _rows(self) -> list[list[str]]:
        def row(a: Access) -> list[str]:
            value = f"{a.value:.7g}" if isinstance(a.value, float) else str(a.value)
            element = a.array + subscript(a.index)
            who = str(a.block), str(a.thread)
            return [*who, a.kind, element, "?" if a.value is None else value, str(a.line), a.source]

        head = ["block", "thread", "kind", "element", "value", "line", "source"]
        if len(self) <= MAX_ROWS:
            return [head, *map(row, self)]
        half, gap = MAX_ROWS // 2, ["…"] * 6 + [f"({len(self) - MAX_ROWS:,} more)"]
        return [head, *map(row, self[:half]), gap, *map(row, self[-half:])]

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines) if self else "No accesses."

    def _repr_html_(self) -> str | None:
        def cells(tag: str, row: list[str]) -> str:
            style = "text-align: left; white-space: nowrap; max-width: none"
            return "".join(f'<{tag} style="{style}">{html.escape(text)}</{tag}>' for text in row)

        head, *rows = self._rows()
        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
        table = (
            # The classes stop MathJax from reading a $ in the code as mathematics.
            '<table class="tex2jax_ignore mathjax_ignore" style="margin-left: 0; '
            f'table-layout: auto"><tr>{cells("th", head)}</tr>{body}</table>'
        )
        return table if self else None


def follow(trace: Trace, block: Any, thread: Any) -> Accesses:
    blocks = [number_of("block", block, trace.launch.grid)]
    log = AccessLog(MAX_LISTED, blocks, number_of("thread", thread, trace.launch.block))
    return _listed(Rerun(trace), log, lambda events: events["array"] >= 0)


def history(trace: Trace, array: Any, index: Any, block: Any) -> Accesses:
    blocks = [-1 if block is None else number_of("block", block, trace.launch.grid)]
    rerun = Rerun(trace)
    addresses, size = (_named if isinstance(array, str) else _passed)(rerun, array, index)
    begin, end = min(addresses), max(addresses) + size

    def is_there(events: np.ndarray) -> np.ndarray:
        first, item = np.array([(a.region.first, a.item) for a in rerun.arrays])[events["array"]].T
        at = first + item * events["offset"]
        return np.any([(at < each + size) & (each < at + item) for each in addresses], axis=0)

    return _listed(rerun, AccessLog(MAX_LISTED, blocks, span=(begin, end - begin)), is_there)


def _named(rerun: Rerun, name: str, index: Any) -> tuple[list[int], int]:
    """Where the element is, and its size. Other kernels of the text may use the name too."""
    named = [array for array in rerun.arrays if array.name == name]
    if not named:
        own = (array.name for array in rerun.arrays if array.region.space != "global")
        known = ", ".join(dict.fromkeys(own)) or "none"  # the headers have variables too
        raise ValueError(f"history: {rerun.launch.title} has no array {name!r}. It has: {known}")
    addresses, error = [], None
    for array in named:
        try:
            addresses.append(array.region.first + array.item * _offset_in(array, index))
        except IndexError as refused:
            error = refused
    if error and not addresses:
        raise error
    return addresses, min(array.item for array in named)


def _offset_in(array: KernelArray, index: Any) -> int:
    layout = array.region.layout
    dense = [math.prod(array.shape[d + 1 :]) for d in range(len(array.shape))]
    return _offset(array.name, index, array.shape, layout.strides if layout else dense)


def _passed(rerun: Rerun, array: Any, index: Any) -> tuple[list[int], int]:
    """The same, for an array of the caller's, or a view of one."""
    if not is_array(array):
        what = type(array).__name__
        raise TypeError(f"history: array must be an argument of the launch or a name, not a {what}")
    operand = read("history", "array", array.detach() if hasattr(array, "detach") else array)
    layout = operand.layout
    at = operand.address + layout.itemsize * _offset("it", index, layout.shape, layout.strides)
    for real, copy in zip(rerun.replay.arguments, rerun.sandbox.regions, strict=False):
        if not real.distance(at):
            return [at - real.begin + copy.begin], layout.itemsize
    known = ", ".join(repr(region.name) for region in rerun.replay.arguments) or "none"
    raise ValueError(
        f"history: that array was not passed to {rerun.launch.title}; is it a copy? "
        f"Give the array itself, or its name: {known}"
    )


def _offset(name: str, index: Any, shape: tuple[int, ...], strides: Any) -> int:
    """One number for an array of several dimensions counts through it row by row, as in C."""
    try:
        place = [operator.index(k) for k in (index if isinstance(index, tuple | list) else [index])]
    except TypeError:
        raise TypeError(f"history: an index is whole numbers, not {index!r:.60}") from None
    count = math.prod(shape)
    if count == 1 and place in ([], [0]):
        return 0
    if len(place) == 1 < len(shape) and -count <= place[0] < count:
        place = [int(k) for k in np.unravel_index(place[0] % count, shape)]
    if len(place) != len(shape) or any(not -n <= k < n for k, n in zip(place, shape, strict=True)):
        raise IndexError(f"history: {name} has the shape {shape}, and no element {index}")
    return sum(k % n * stride for k, n, stride in zip(place, shape, strides, strict=True))


def _listed(rerun: Rerun, log: AccessLog, wanted: Callable[[np.ndarray], np.ndarray]) -> Accesses:
    rerun.run(log)
    if not log.is_whole:
        raise ValueError(f"{log.count:,} accesses are too many to list; simulate a smaller input")
    events = rerun.events(log.entries)
    events, launch = events[wanted(events)], rerun.launch
    triple = cache(lambda sizes, number: tuple(coordinates(number, sizes)))
    block_at, thread_at = partial(triple, launch.grid), partial(triple, launch.block)
    columns = events[["kind", "array", "offset", "site", "block", "thread"]].tolist()
    found = Accesses()
    for (kind, k, offset, site, block, thread), value in zip(
        columns, rerun.values(events), strict=True
    ):
        array, place = rerun.arrays[k], rerun.places[site]
        access = Access(
            kind=KINDS[kind],
            array=array.name,
            index=array.index(offset),
            value=None if value is None else value.item(),
            line=place[1],
            block=block_at(block),
            thread=thread_at(thread),
            source=launch.written_lines.get(place, "").strip(),
        )
        found.append(access)
    return found
