"""A launch's counters, in total and by source line. They have Nsight Compute's meanings."""

import html
from functools import cached_property
from typing import Any

import numpy as np

from th2aten_cuda.estimator import advice
from th2aten_cuda.estimator.source import Source
from th2aten_cuda.simulator.line import Line, Request

ACTIONS = ("load", "store", "atomic")
SUMMED = "requests", "sectors", "passes", "ideal", "useful_bytes", "lanes"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


class Counters:
    def __init__(self, source: Source, counts: np.ndarray) -> None:
        self.lacks = source.lacks
        groups: dict[tuple[str, int, int, int], list[tuple[Any, Any]]] = {}
        for k, shared in np.argwhere(source.worst["cost"] * counts["requests"]).tolist():
            op, row = source.operations[k], counts[k, shared]
            if not op.mnemonic.startswith(("LDL", "STL")):
                key = (*(op.place or ("", 0)), int(row["action"]), shared)
                groups.setdefault(key, []).append((row, source.worst[k, shared]))
        self.lines = []
        for (label, number, action, shared), rows in sorted(groups.items()):
            text = source.launch.written_lines.get((label, number), "").strip()
            sums: dict[str, Any] = {
                name: round(sum(row[name] for row, _ in rows)) for name in SUMMED
            }
            wavefronts = {"wavefronts": sums.pop("passes"), "wavefronts_ideal": sums.pop("ideal")}
            worst = _request(source, max((x for _, x in rows), key=lambda x: x["cost"]), shared)
            about = label, number, text, ACTIONS[action], "shared" if shared else "global"
            sums |= {name: count * shared for name, count in wavefronts.items()}
            self.lines.append(Line(*about, worst=worst, **sums))

    def total(self, name: str, action: str = "", memory: str = "global") -> int:
        chosen = (x for x in self.lines if x.memory == memory and action in ("", x.action))
        return sum(getattr(line, name) for line in chosen)

    def summary(self) -> list[str]:
        loads, stores = (
            f"{counted(self.total('requests', action), 'request')}, for "
            f"{counted(self.total('sectors', action), 'sector')}"
            for action in ("load", "store")
        )
        parts = [f"Global loads: {loads} of 32 bytes. Stores: {stores}."]
        if wavefronts := self.total("wavefronts", memory="shared"):
            ideal = self.total("wavefronts_ideal", memory="shared")
            parts.append(
                f"Shared memory: {wavefronts:,} wavefronts, where {ideal:,} would do without bank "
                "conflicts."
            )
        return parts

    def cures(self) -> list[str]:
        """For each kind of waste that a line shows."""
        wasteful = {x.memory for x in self.lines if x.waste >= 1.5 and x.action != "atomic"}
        kinds = {"global": advice.SECTORS, "shared": advice.BANKS}
        return [advice.WORDS[kind].advice for memory, kind in kinds.items() if memory in wasteful]

    @cached_property
    def _rows(self) -> list[tuple[Line, str, list[str]]]:
        """For each line: where it is, and its cells."""
        one_text = len({line.label for line in self.lines if line.label}) == 1
        rows = []
        for line in self.lines:
            where = f"line {line.number}" if one_text else f"{line.label}, {line.number}"
            cost = counted(
                line.sectors or line.wavefronts, "sector" if line.sectors else "wavefront"
            )
            cells = [f"{line.memory} {line.action}", f"{line.requests:,}", cost, line.meaning]
            rows.append((line, where if line.label else "generated code", cells))
        return rows

    def text(self) -> list[str]:
        text, last = [], ""
        for line, where, (what, _, cost, meaning) in self._rows:
            if where != last:
                text.append(f"{where}:  {line.text}".rstrip())
            text.append(f"    {what}: {counted(line.requests, 'request')}, {cost}; {meaning}")
            last = where
        return text

    def table(self) -> str:
        def cell(text: str, tag: str = "td", side: str = "left") -> str:
            return f'<{tag} style="text-align: {side}; padding: 0.2em 0.7em">{text}</{tag}>'

        sides = ("left", "right", "right", "left")
        names = map(cell, ("access", "requests", "cost", "meaning"), ["th"] * 4, sides)
        rows, last = [f"<tr>{cell('', 'th')}{cell('source', 'th')}{''.join(names)}</tr>"], ""
        for line, where, cells in self._rows:
            source = f"<code>{html.escape(line.text)}</code>"
            first = map(cell, (html.escape(where), source) if where != last else ("", ""))
            tint = ' style="background: rgba(213, 94, 0, 0.22)"' if line.waste >= 1.5 else ""
            rows.append(f"<tr{tint}>{''.join([*first, *map(cell, cells, ['td'] * 4, sides)])}</tr>")
            last = where
        return f'<table style="margin-left: 0; table-layout: auto">{"".join(rows)}</table>'


def _request(source: Source, worst: Any, shared: int) -> Request:
    lanes = [lane for lane in range(32) if worst["lanes"] >> lane & 1]
    addresses = worst["addresses"].tolist()
    below = [x for x in source.arrays if x.shared == shared and x.begin <= addresses[lanes[0]]]
    inside = [x for x in below if addresses[lanes[0]] < x.begin + x.size]
    array = inside[0] if inside else max(below, key=lambda x: x.begin, default=None)
    name, begin = (array.name, array.begin) if array else ("memory", 0)
    offsets = {lane: addresses[lane] - begin // 256 * 256 for lane in lanes}
    return Request(*(int(worst[key]) for key in ("block", "warp", "width")), offsets, name)  # type: ignore[call-arg, arg-type]
