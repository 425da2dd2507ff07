"""What a view has to show: which blocks, in which steps, and where it opens."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.cpu.access_log import AccessLog
from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.cpu.faults.context import position
from th2aten_cuda.cpu.faults.error import Side
from th2aten_cuda.cpu.job import ATOMIC, WRITE
from th2aten_cuda.simulator.trace import Trace
from th2aten_cuda.simulator.viewer.arrays import KernelArray, as_text
from th2aten_cuda.simulator.viewer.contents import contents_of
from th2aten_cuda.simulator.viewer.events import EVENT, FAULT, Rerun, number_of
from th2aten_cuda.simulator.viewer.steps import number_steps

SMALL_ENTRIES, SMALL_BLOCKS = 2**16, 64  # up to which every block is shown
MAX_ENTRIES = 2**20


class Element(NamedTuple):
    array: int
    offset: int


class Finding(NamedTuple):
    kind: str  # "fault", "wrong" or "missed"
    text: str
    element: Element | None


class Scene:
    """`events` are in the order in which they happened. `opening` is one of them, or None."""

    def __init__(
        self,
        trace: Trace,
        expected: Any = None,
        block: Any = None,
        rtol: Any = None,
        atol: Any = None,
    ) -> None:
        self.rerun = rerun = Rerun(trace)
        self.launch, self.arrays = rerun.launch, rerun.arrays
        asked = None if block is None else number_of("block", block, self.launch.grid)
        self.fault = rerun.faults[0] if rerun.faults else None
        log = AccessLog(SMALL_ENTRIES)
        writers = log.note_writers(rerun.sandbox.regions)
        rerun.run(log)
        self.contents = contents_of(rerun, writers, expected, rtol, atol)

        wrong = self._wrong(asked)
        sides = self.fault.sides if self.fault else []
        blocks = [side.block for side in reversed(sides)]
        if asked is not None:
            blocks = sorted(blocks, key=lambda b: b != asked) if asked in blocks else [asked]
        self.blocks = blocks or [
            max(self.writer(wrong.element), 0) // rerun.threads if wrong else 0
        ]
        self.is_whole = log.is_whole and math.prod(self.launch.grid) <= SMALL_BLOCKS
        if not self.is_whole:
            log = AccessLog(MAX_ENTRIES, self.blocks)
            rerun.replay.run(rerun.sandbox, log, blocks=max(self.blocks) + 1)
        self.is_cut = not log.is_whole
        self.arrays[:] = [_as_used(array, log.entries) for array in self.arrays]
        self.events = rerun.events(log.entries)

        at_fault = self._fault_element()
        shown = [side for side in sides if self.is_whole or side.block in self.blocks]
        self.sides = self._find_sides(shown, at_fault, log.first_fault)
        number_steps(self.events, rerun.places)
        found = Finding("fault", _facts(self.fault), at_fault) if self.fault else None
        self.findings = [each for each in (found, wrong, *self._missed()) if each]
        self.opening, self.selected = self._open(wrong)

    def writer(self, element: Element | None) -> int:
        """The number in the grid of the thread that wrote an argument's element last, or -1."""
        assert element
        at = element.offset - self.arrays[element.array].low
        return int(self.contents[element.array].writers[at]) - 1

    def is_at(self, element: Element) -> np.ndarray:
        return (self.events["array"] == element.array) & (self.events["offset"] == element.offset)

    def who(self, event: np.void) -> str:
        thread = position(event["thread"], self.launch.block)
        return f"thread {thread} of block {position(event['block'], self.launch.grid)}"

    def _wrong(self, block: int | None) -> Finding | None:
        """The first wrong element, of those that the block wrote if one is given."""
        for k, (array, contents) in enumerate(zip(self.arrays, self.contents, strict=False)):
            if not len(contents.wrong):
                continue
            blocks = (contents.writers[contents.wrong - array.low] - 1) // self.rerun.threads
            first = 0 if block is None else int(np.argmax(blocks == block))
            offset = int(contents.wrong[first])
            (got,) = array.numbers(contents.after[[offset - array.low]])
            text = (
                f"{array.element(offset)} is {as_text(got)} and should be "
                f"{as_text(contents.wanted[first])}.{_share('Wrong', contents.wrong, array)}"
            )
            return Finding("wrong", text, Element(k, offset))
        return None

    def _missed(self) -> list[Finding]:
        return [
            Finding(
                "missed",
                f"No thread wrote {array.element(int(missed[0]))}."
                + _share("Never written", missed, array),
                Element(k, int(missed[0])),
            )
            for k, (array, contents) in enumerate(zip(self.arrays, self.contents, strict=False))
            if len(missed := contents.missed)
        ]

    def _fault_element(self) -> Element | None:
        fault = self.fault
        if not fault or fault.index is None:
            return None
        touched = set(self.events["array"].tolist())
        named = [k for k, array in enumerate(self.arrays) if array.name == fault.array]
        for k in sorted(named, key=lambda k: k not in touched):
            array = self.arrays[k]
            if array.region.layout or fault.kind == "uninitialized":
                return Element(k, fault.index)
            address = self.rerun.outcome.faults[0].address  # its message counts whole structs
            if array.region.distance(address) <= array.region.size:
                return Element(k, (address - array.region.first) // array.item)
        return None

    def _find_sides(self, sides: list[Side], element: Element | None, entry: int) -> list[int]:
        """The event of each side of the fault. One that made no access is given an event."""
        if self.fault and self.fault.kind == "uninitialized":
            entry = -1  # it was found by comparing runs, and not at one moment
        for side in sides:
            if side.place and not len(self._events_of(side, element, entry)):
                self._add_event(side, entry)
        found = [self._events_of(side, element, entry) for side in sides]
        return [int(each[-1 if entry >= 0 else 0]) for each in found if len(each)]

    def _events_of(self, side: Side, element: Element | None, entry: int) -> np.ndarray:
        events = self.events
        on_line = np.array([place == side.place for place in self.rerun.places])[events["site"]]
        is_own = on_line & (events["block"] == side.block) & (events["thread"] == side.thread)
        is_it = events["kind"] == FAULT
        if element:
            in_time = (events["entry"] < entry) | (entry < 0)
            is_it |= self.is_at(element) & (events["kind"] == side.action) & in_time
        return np.flatnonzero(is_own & is_it)

    def _add_event(self, side: Side, entry: int) -> None:
        assert side.place
        events, places = self.events, self.rerun.places
        if side.place not in places:  # a line that only uses variables makes no call
            places.append(side.place)
        at = int(np.searchsorted(events["entry"], entry))
        if entry < 0:  # before the thread's first event from that line on
            own = np.flatnonzero(
                (events["block"] == side.block) & (events["thread"] == side.thread)
            )
            later = (k for k in own.tolist() if places[events["site"][k]] >= side.place)
            at = next(later, own[-1] + 1 if len(own) else 0)
        event = np.zeros((), EVENT)
        event["block"], event["thread"], event["entry"] = side.block, side.thread, entry
        event["site"], event["kind"], event["array"] = places.index(side.place), FAULT, -1
        self.events = np.insert(events, at, event)

    def _open(self, wrong: Finding | None) -> tuple[int | None, Element | None]:
        """The event to open at, and the element to select."""
        in_block = self.events["block"] == self.blocks[0]
        if own := [side for side in self.sides if in_block[side]]:
            return own[-1], self.findings[0].element
        first = None
        if in_block.any():
            first = int(np.where(in_block, self.events["step"], 2**31 - 1).argmin())
        if not wrong or not wrong.element:
            return first, None
        writes = (
            in_block & self.is_at(wrong.element) & np.isin(self.events["kind"], (WRITE, ATOMIC))
        )
        return int(np.flatnonzero(writes)[-1]) if writes.any() else first, wrong.element


def _share(what: str, offsets: np.ndarray, array: KernelArray) -> str:
    count = math.prod(array.shape)
    return f" {what}: {len(offsets):,} of {count:,} elements." if count > 1 else ""


def _as_used(array: KernelArray, entries: np.ndarray) -> KernelArray:
    """A shared array of bytes that is only ever touched in words is drawn in words."""
    region = array.region
    if region.space != "shared" or array.item > 1 or len(array.shape) > 1:
        return array
    offsets = entries["address"] - region.begin
    sizes = entries["bytes"][(offsets >= 0) & (offsets < region.size)]
    return array if (sizes % 4).any() else KernelArray(region, None, 4, (region.size // 4,))


def _facts(fault: KernelFault) -> str:
    """Its message in one line, without the quoted source and the advice."""
    text = re.sub(r":\n {4}.*?, line (\d+):  .*", r" (line \1)", str(fault).removesuffix(fault.fix))
    text = re.sub(r"\)(\n[A-Z]|\s*$)", r").\1", text)
    return " ".join(f"{text[0].upper()}{text[1:]}".split())
