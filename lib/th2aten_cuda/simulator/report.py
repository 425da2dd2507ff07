"""One simulated launch: its counters in total and by source line, and what they mean."""

import html
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu.faults import Region
from th2aten_cuda.simulator.estimate import Estimate, estimate
from th2aten_cuda.simulator.trace import Trace

ACTIONS = ("load", "store", "atomic")


class Request(NamedTuple):
    """One instruction of one warp."""

    block: int
    warp: int
    width: int  # bytes for each lane
    addresses: dict[int, int]  # by lane, counted from a 256-byte boundary before the array
    array: str


@dataclass(frozen=True)
class Line:
    """The loads, the stores or the atomics of one source line, in one kind of memory."""

    label: str  # "code", "operation", or a file of kernels/
    number: int
    text: str
    action: str  # "load", "store" or "atomic"
    memory: str  # "global" or "shared"
    requests: int
    sectors: int
    wavefronts: int
    wavefronts_ideal: int
    useful_bytes: int  # distinct bytes that the lanes of each request asked for
    lanes: int
    worst: Request

    @property
    def waste(self) -> float:
        """Its cost over the least that those bytes could cost."""
        if self.memory == "shared":
            return self.wavefronts / self.wavefronts_ideal
        return self.sectors / max(self.useful_bytes / 32, self.requests)

    @property
    def meaning(self) -> str:
        alone = self.lanes <= self.requests
        if self.action == "atomic" and self.useful_bytes < self.lanes * self.worst.width / 2:
            each = self.lanes * self.worst.width / self.useful_bytes
            return f"about {each:.0f} lanes of a warp update the same place"
        if self.memory == "shared":
            ways = f"{self.waste:.2g}" if self.waste < 10 else f"{self.waste:.0f}"
            return f"a {ways}-way bank conflict" if self.waste > 1.05 else "no bank conflict"
        if self.sectors == self.requests and (
            alone or self.useful_bytes < self.lanes * self.worst.width
        ):
            return "one lane at a time" if alone else "the lanes share one sector"
        used = self.useful_bytes / self.sectors
        verb = "fetch" if self.action == "load" else "touch"
        told = f"its {self.action}s use {used:.3g} of every 32 bytes that they {verb}"
        return "coalesced: every byte is used" if used > 31.5 else told


@dataclass(frozen=True)
class Access:
    array: str
    index: int  # of the element, counted in memory from the array's first; it may lie outside
    action: str
    block: int
    thread: int


def _some(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


class Report:
    """Counters have Nsight Compute's meanings, and are totals for the launch."""

    def __init__(self, trace: Trace) -> None:
        self.trace, launch = trace, trace.launch
        self.name, self.grid, self.block = launch.title, launch.grid, launch.block
        self.faults = trace.faults
        in_global, in_shared = trace.rows[..., 0], trace.rows[..., 1]
        self.load_requests, self.store_requests, self.atomic_requests = (
            in_global["requests"].sum(0).tolist()
        )
        self.load_sectors, self.store_sectors, self.atomic_sectors = (
            in_global["sectors"].sum(0).tolist()
        )
        self.shared_wavefronts = int(in_shared["wavefronts"].sum())
        self.shared_wavefronts_ideal = int(in_shared["wavefronts_ideal"].sum())
        self.barriers = int(trace.totals["barriers"])  # summed over the blocks

    @cached_property
    def lines(self) -> list[Line]:
        """The counters by source line."""
        places = [("", 0), *self.trace.kernel.sites.values()]
        groups: dict[tuple[str, int, int, int], list[Any]] = {}
        for site, action, shared in np.argwhere(self.trace.rows["requests"]).tolist():
            row = self.trace.rows[site, action, shared]
            groups.setdefault((*places[site], action, shared), []).append(row)
        lines = []
        for (label, number, action, shared), rows in sorted(groups.items()):
            text = self.trace.kernel.lines.get((label, number), "").strip()
            names = "requests", "sectors", "wavefronts", "wavefronts_ideal", "useful_bytes", "lanes"
            sums = {name: sum(int(row[name]) for row in rows) for name in names}
            worst = self._request(max(rows, key=lambda row: row["worst_cost"]))
            memory = "shared" if shared else "global"
            lines.append(Line(label, number, text, ACTIONS[action], memory, worst=worst, **sums))
        return lines

    def _region(self, address: int) -> Region:
        return min(self.trace.regions, key=lambda region: region.distance(address))

    def _request(self, row: Any) -> Request:
        lanes = [lane for lane in range(32) if row["worst_lanes"] >> lane & 1]
        addresses = row["worst_addresses"].tolist()
        region = self._region(addresses[lanes[0]])
        offsets = {lane: addresses[lane] - region.begin // 256 * 256 for lane in lanes}
        where = (int(row[f"worst_{name}"]) for name in ("block", "warp", "width"))
        return Request(*where, offsets, region.name)  # type: ignore[call-arg, arg-type]

    @cached_property
    def accesses(self) -> list[Access]:
        """Who touched which element of the arguments, in order. For small launches."""
        if self.trace.touches is None:
            raise ValueError(
                f"{self.name} made too many accesses to list; simulate a smaller input"
            )
        found = []
        for address, block, thread, action, size in self.trace.touches.tolist():
            region = self._region(address)
            if region.layout:
                first, item = address - region.first, region.layout.itemsize
                indices = range(first // item, (first + size - 1) // item + 1)
                found += [Access(region.name, i, ACTIONS[action], block, thread) for i in indices]
        return found

    def estimate(self) -> Estimate:
        """What an H100 would reach on a large input, and what would hold it back."""
        return estimate(self.trace)

    def plot(self, line: int | None = None) -> None:
        """Draw what one warp touched, on the most wasteful lines or on the line of that number."""
        from th2aten_cuda.simulator.plot import draw

        draw(self, line)

    def _summary(self) -> list[str]:
        def size(sizes: tuple[int, ...]) -> str:
            used = max((d + 1 for d, n in enumerate(sizes) if n > 1), default=1)
            return " × ".join(f"{n:,}" for n in sizes[:used])

        blocks = f"{size(self.grid)} block{'s' * (math.prod(self.grid) > 1)}"
        found = (
            f"{len(self.faults)} fault{'s' * (len(self.faults) > 1)}" if self.faults else "no fault"
        )
        parts = [
            f"Simulated on {blocks} of {size(self.block)} threads: {found} found.",
            f"Global loads: {_some(self.load_requests, 'request')}, for "
            f"{_some(self.load_sectors, 'sector')} of 32 bytes. Stores: "
            f"{_some(self.store_requests, 'request')}, for {_some(self.store_sectors, 'sector')}.",
        ]
        if self.shared_wavefronts:
            parts.append(
                f"Shared memory: {self.shared_wavefronts:,} wavefronts, where "
                f"{self.shared_wavefronts_ideal:,} would do without bank conflicts."
            )
        return parts

    def _rows(self) -> list[tuple[Line, str, list[str]]]:
        """For each line: where it is, and its cells."""
        one_text = len({line.label for line in self.lines}) == 1
        return [
            (
                line,
                f"line {line.number}" if one_text else f"{line.label}, {line.number}",
                [
                    f"{line.memory} {line.action}",
                    f"{line.requests:,}",
                    _some(
                        line.sectors or line.wavefronts, "sector" if line.sectors else "wavefront"
                    ),
                    line.meaning,
                ],
            )
            for line in self.lines
        ]

    def __repr__(self) -> str:
        text, last = [self.name, *self._summary()], ""
        for line, where, (what, _, cost, meaning) in self._rows():
            text += [f"{where}:  {line.text}"] * (where != last)
            text.append(f"    {what}: {_some(line.requests, 'request')}, {cost}; {meaning}")
            last = where
        return "\n".join([*text, *map(str, self.faults)])

    def _repr_html_(self) -> str:
        def cell(text: str, tag: str = "td", side: str = "left") -> str:
            return f'<{tag} style="text-align: {side}; padding: 0.2em 0.7em">{text}</{tag}>'

        sides = ("left", "right", "right", "left")
        names = map(cell, ("access", "requests", "cost", "meaning"), ["th"] * 4, sides)
        rows, last = [f"<tr>{cell('', 'th')}{cell('source', 'th')}{''.join(names)}</tr>"], ""
        for line, where, cells in self._rows():
            source = f"<code>{html.escape(line.text)}</code>"
            first = map(cell, (html.escape(where), source) if where != last else ("", ""))
            tint = ' style="background: rgba(213, 94, 0, 0.22)"' * (line.waste >= 1.5)
            rows.append(f"<tr{tint}>{''.join([*first, *map(cell, cells, ['td'] * 4, sides)])}</tr>")
            last = where
        faults = "".join(f"<pre>{html.escape(str(fault))}</pre>" for fault in self.faults)
        return (
            # The classes stop MathJax from reading a $ in the code as mathematics.
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.name)}</b><br>'
            f"{'<br>'.join(self._summary())}</p>{faults}"
            f'<table style="margin-left: 0; table-layout: auto">{"".join(rows)}</table></div>'
        )
