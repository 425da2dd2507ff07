"""The runtime's list of accesses, cut into one event for each element."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from th2aten_cuda.cpu.access_log import BARRIER, CONTINUES, HAS_VALUE, KIND, AccessLog
from th2aten_cuda.cpu.job import ATOMIC
from th2aten_cuda.launch import Dim3
from th2aten_cuda.simulator.trace import Trace
from th2aten_cuda.simulator.viewer.arrays import arrays_of, guessed

FAULT = BARRIER + 1  # the kind of event that stands for a fault with no access of its own
NEAR = 4096  # bytes from an array, within which a stray access is taken to be meant for it
KINDS = ("read", "write", "atomic")
EVENT = np.dtype(
    [
        ("offset", "i8"),  # of the element; for a shuffle, the thread that the value came from
        ("bits", "u8"),
        *((name, "i4") for name in ("entry", "block", "site", "round", "step")),
        *(("thread", "i2"), ("array", "i2"), ("kind", "i1")),  # an array of -1 is none
        *(("has_value", "?"), ("continues", "?")),
    ]
)


class Rerun:
    """A launch that can be run again, and all that is needed to read its events."""

    def __init__(self, trace: Trace) -> None:
        self.launch, self.faults, self.replay = trace.launch, trace.faults, trace.replay
        self.sandbox = self.replay.sandbox()
        self.arrays = arrays_of(self.sandbox)
        self.places = [("", 0), *self.sandbox.kernel.sites.values()]  # by site
        self.threads = math.prod(self.launch.block)

    def run(self, log: AccessLog) -> None:
        self.outcome = self.replay.run(self.sandbox, log)

    def events(self, entries: np.ndarray) -> np.ndarray:
        kinds = entries["tag"] & KIND
        array = np.where(kinds <= ATOMIC, self._nearest(entries["address"]), -1)
        item = np.array([*(a.item for a in self.arrays), 8])[array]
        start = entries["address"] - np.array([*(a.region.first for a in self.arrays), 0])[array]
        counts = np.where(array < 0, 1, (start % item + entries["bytes"] - 1) // item + 1)

        entry = np.repeat(np.arange(len(entries)), counts)
        nth = np.arange(len(entry)) - np.repeat(np.cumsum(counts) - counts, counts)
        events, tags, item = np.zeros(len(entry), EVENT), entries["tag"][entry], item[entry]
        for name in "block", "site", "round", "thread":
            events[name] = entries[name][entry]
        events["entry"], events["kind"], events["array"] = entry, kinds[entry], array[entry]
        events["continues"] = (nth > 0) | (tags & CONTINUES > 0)
        is_access = events["array"] >= 0
        events["offset"] = np.where(is_access, start[entry] // item + nth, start[entry])

        at = np.where(is_access, events["offset"] * item - start[entry], 0)  # in the entry's bytes
        is_whole = (at >= 0) & (at + item <= entries["bytes"][entry]) & np.isin(item, (1, 2, 4, 8))
        events["has_value"] = is_whole & (tags & HAS_VALUE > 0)
        for byte in range(8):
            has = events["has_value"] & (byte < item)
            value = entries["value"][entry[has], at[has] + byte]
            events["bits"][has] |= value.astype(np.uint64) << np.uint64(8 * byte)
        return events

    def _nearest(self, addresses: np.ndarray) -> np.ndarray:
        """The array that each address is in. A stray one goes to the array that its fault names."""
        found, least = np.full(len(addresses), -1), np.full(len(addresses), np.inf)
        blamed = {fault.array for fault in self.faults}
        for k, array in enumerate(self.arrays):
            begin, size = array.region.begin, array.region.size
            distance = np.maximum(begin - addresses, addresses - (begin + size - 1)).clip(0)
            if array.name in blamed:
                distance = distance.clip(max=NEAR)
            found[distance < least] = k
            least = np.minimum(least, distance)
        return found

    def values(self, events: np.ndarray) -> list[Any]:
        """A NumPy scalar for each, or None where there is no value."""
        values: list[Any] = [None] * len(events)
        for k in np.unique(events["array"][events["has_value"]]).tolist():
            (chosen,) = np.nonzero(events["has_value"] & (events["array"] == k))
            bits = events["bits"][chosen]
            numbers = self.arrays[k].numbers(bits) if k >= 0 else _shuffled(bits)
            for at, number in zip(chosen.tolist(), numbers, strict=True):
                values[at] = number
        return values


def _shuffled(bits: np.ndarray) -> list[Any]:
    wide, narrow = guessed(bits.copy()), guessed(bits.astype(np.uint32))
    return [w if word >> 32 else n for word, w, n in zip(bits.tolist(), wide, narrow, strict=True)]


def number_of(what: str, given: Any, sizes: Dim3) -> int:
    """A block's or a thread's number, from that or from its coordinates."""
    try:
        is_number = not isinstance(given, Sequence)
        place = [operator.index(k) for k in ([given] if is_number else given)]
    except TypeError:
        raise TypeError(f"{what} must be a number or up to three, not {given!r:.60}") from None
    limits = [math.prod(sizes)] if is_number else sizes
    if len(place) > 3 or not all(0 <= k < n for k, n in zip(place, limits, strict=False)):
        raise IndexError(f"There is no {what} {given}: they are {' × '.join(map(str, sizes))}")
    return sum(k * math.prod(sizes[:d]) for d, k in enumerate(place))
