"""One simulated launch: its counters in total and by source line, and what they mean."""

import html
import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from th2aten_cuda.cpu.access_log import KIND
from th2aten_cuda.cpu.job import Region
from th2aten_cuda.simulator.estimate import Estimate, estimate
from th2aten_cuda.simulator.inspection import Inspectable
from th2aten_cuda.simulator.line import Line, Request
from th2aten_cuda.simulator.trace import Trace

ACTIONS = ("load", "store", "atomic")


@dataclass(frozen=True)
class ElementAccess:
    array: str
    index: int  # of the element, counted in memory from the array's first; it may lie outside
    action: str
    block: int
    thread: int


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


class Report(Inspectable):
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
            text = self.trace.launch.written_lines.get((label, number), "").strip()
            names = "requests", "sectors", "wavefronts", "wavefronts_ideal", "useful_bytes", "lanes"
            sums = {name: sum(int(row[name]) for row in rows) for name in names}
            worst = self._request(max(rows, key=lambda row: row["worst_cost"]))
            memory = "shared" if shared else "global"
            lines.append(Line(label, number, text, ACTIONS[action], memory, worst=worst, **sums))
        return lines

    def _region(self, address: int) -> Region:
        for region in self.trace.regions:
            if 0 <= address - region.begin < region.size:
                return region
        return min(self.trace.regions, key=lambda region: region.distance(address))

    def _request(self, row: Any) -> Request:
        lanes = [lane for lane in range(32) if row["worst_lanes"] >> lane & 1]
        addresses = row["worst_addresses"].tolist()
        region = self._region(addresses[lanes[0]])
        offsets = {lane: addresses[lane] - region.begin // 256 * 256 for lane in lanes}
        where = (int(row[f"worst_{name}"]) for name in ("block", "warp", "width"))
        return Request(*where, offsets, region.name)  # type: ignore[call-arg, arg-type]

    @cached_property
    def accesses(self) -> list[ElementAccess]:
        """Who touched which element of the arguments, in order. For small launches."""
        return self.accesses_among(slice(None))

    def accesses_among(self, chosen: Any) -> list[ElementAccess]:
        """Those of `trace.touches[chosen]`."""
        if self.trace.touches is None:
            raise ValueError(
                f"{self.name} made too many accesses to list; simulate a smaller input"
            )
        found = []
        nearest = cache(self._region)
        columns = self.trace.touches[chosen][["address", "block", "thread", "tag", "bytes"]]
        for address, block, thread, tag, size in columns.tolist():
            region, action = nearest(address), tag & KIND
            if region.layout:
                first, item = address - region.first, region.layout.itemsize
                indices = range(first // item, (first + size - 1) // item + 1)
                found += [
                    ElementAccess(region.name, i, ACTIONS[action], block, thread) for i in indices
                ]
        return found

    def estimate(self) -> Estimate:
        """What an H100 would reach on a large input, and what would hold it back."""
        return estimate(self.trace)

    def plot(self, line: int | None = None) -> None:
        """Draw what one warp touched, on the most wasteful lines or on the line of that number."""
        from th2aten_cuda.simulator.plot import draw  # matplotlib is slow to import

        draw(self.name, self.lines, line)

    def _summary(self) -> list[str]:
        def size(sizes: tuple[int, ...]) -> str:
            used = max((d + 1 for d, n in enumerate(sizes) if n > 1), default=1)
            return " × ".join(f"{n:,}" for n in sizes[:used])

        blocks = f"{size(self.grid)} block{'s' if math.prod(self.grid) > 1 else ''}"
        if self.trace.blocks < math.prod(self.grid):
            blocks = f"{self.trace.blocks:,} of its {blocks}"
        found = _counted(len(self.faults), "fault") if self.faults else "no fault"
        parts = [
            f"Simulated on {blocks} of {size(self.block)} threads: {found} found.",
            f"Global loads: {_counted(self.load_requests, 'request')}, for "
            f"{_counted(self.load_sectors, 'sector')} of 32 bytes. Stores: "
            f"{_counted(self.store_requests, 'request')}, for "
            f"{_counted(self.store_sectors, 'sector')}.",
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
                    _counted(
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
            if where != last:
                text.append(f"{where}:  {line.text}")
            text.append(f"    {what}: {_counted(line.requests, 'request')}, {cost}; {meaning}")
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
            tint = ' style="background: rgba(213, 94, 0, 0.22)"' if line.waste >= 1.5 else ""
            rows.append(f"<tr{tint}>{''.join([*first, *map(cell, cells, ['td'] * 4, sides)])}</tr>")
            last = where
        faults = "".join(f"<pre>{html.escape(str(fault))}</pre>" for fault in self.faults)
        return (
            # The classes stop MathJax from reading a $ in the code as mathematics.
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.name)}</b><br>'
            f"{'<br>'.join(self._summary())}</p>{faults}"
            f'<table style="margin-left: 0; table-layout: auto">{"".join(rows)}</table></div>'
        )
