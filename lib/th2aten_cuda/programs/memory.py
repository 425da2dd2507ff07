"""A program's device, managed and pinned memory.

Each allocation is a mapping of its own, with gaps around it. The host can reach device memory only
while it is `opened`, so a device pointer that host code reads stops at that line. An address is
never given out twice, so a pointer that was freed is known as that.
"""

import bisect
import ctypes
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from th2aten_cuda.cpu.sandbox import UNSET_WORD

GAP = 1 << 20  # bytes


@dataclass(eq=False)
class Allocation:
    begin: int
    size: int
    kind: str  # "device", "managed", "pinned" or "tensor"
    made_at: int = 0  # a place: see lines.py
    freed_at: int | None = None
    mapping: Any = (
        None  # None for memory that is not ours, such as a registered array of the host's
    )
    dtype: Any = None  # a tensor's
    was_reset: bool = False  # freed by cudaDeviceReset
    is_filled: bool = True  # until then, nothing has touched it
    may_be_unset: bool = False  # parts may hold UNSET_WORD
    holds_structs: bool = False  # whose padding nothing need write
    # What the host must not touch before it synchronises: ranges, and the place that writes each.
    pending: tuple[tuple[int, int, int], ...] = ()

    @property
    def end(self) -> int:
        return self.begin + self.size

    @property
    def is_closed(self) -> bool:
        return self.kind == "device" or self.freed_at is not None or bool(self.pending)

    def words(self) -> np.ndarray:
        return view(self.begin, self.size // 4 * 4).view(np.uint32)

    def fill(self) -> None:
        """Before the first write to less than all of it. It must be open."""
        if not self.is_filled:
            self.words()[:] = UNSET_WORD
            self.is_filled = True


def view(address: int, size: int) -> np.ndarray:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


class Memory:
    """Without `protects`, as in a user's Python, nothing is closed to the host."""

    def __init__(self, protects: bool) -> None:
        self.protects, self.used = protects, 0
        self.total = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE * 3 // 4
        self.allocations: list[Allocation] = []  # by address
        self._unsettled: set[Allocation] = set()
        self._libc = ctypes.CDLL(None)

    def allocate(self, size: int, kind: str, place: int) -> Allocation | None:
        if not 0 < size <= self.total - self.used:
            return None
        mapping = mmap.mmap(-1, size + 2 * GAP, access=mmap.ACCESS_COPY)
        begin = ctypes.addressof(ctypes.c_char.from_buffer(mapping)) + GAP
        made = Allocation(begin, size, kind, place, mapping=mapping)
        made.is_filled, made.may_be_unset = kind != "device", kind == "device"
        self._protect(begin - GAP, len(mapping), closed=True)
        self.update(made)
        self.used += size
        return self.add(made)

    def add(self, allocation: Allocation) -> Allocation:
        bisect.insort(self.allocations, allocation, key=lambda each: each.begin)
        return allocation

    def free(self, allocation: Allocation, place: int) -> None:
        if not allocation.mapping:
            return self.allocations.remove(allocation)
        allocation.freed_at, allocation.pending = place, ()
        allocation.mapping.madvise(mmap.MADV_DONTNEED)
        self.update(allocation)
        self.used -= allocation.size

    def find(self, address: int) -> Allocation | None:
        """The one that it points into, or for one of ours, near."""
        at = bisect.bisect(self.allocations, address, key=lambda each: each.begin)
        for it in self.allocations[max(at - 1, 0) : at + 1]:
            gap = GAP if it.mapping else 0
            if it.begin - gap <= address < it.end + gap:
                return it
        return None

    def bounds(self) -> list[int]:
        """Addresses, between the least and the greatest of which all allocations lie."""
        return [self.allocations[0].begin, self.allocations[-1].end] if self.allocations else []

    def pointed_at(self, data: np.ndarray) -> list[Allocation]:
        """Those whose addresses are among these bytes."""
        if not (bounds := self.bounds()):
            return []
        words = data[: len(data) // 8 * 8].view(np.uint64)
        low, high = min(bounds), max(bounds)
        found = map(self.find, np.unique(words[(words >= low) & (words <= high)]).tolist())
        return list(dict.fromkeys(filter(None, found)))

    def await_sync(self, it: Allocation, begin: int, end: int, place: int) -> None:
        """A GPU would still be writing this range, which `place` began."""
        if it.mapping and self.protects:
            it.pending += ((begin, end, place),)
            self._unsettled.add(it)
            self.update(it)

    def open_around(self, it: Allocation, address: int) -> None:
        """Its page, and on each side those up to the next range that is pending."""
        page, start = mmap.PAGESIZE, address // mmap.PAGESIZE * mmap.PAGESIZE
        low = max([it.begin, *(end for _, end, _ in it.pending if end <= address)])
        high = min([it.end + page - 1, *(begin for begin, *_ in it.pending if begin > address)])
        low, high = min(-(-low // page) * page, start), max(high // page * page, start + page)
        self._protect(low, high - low, closed=False)

    def settle(self) -> None:
        """The host has waited for the device."""
        while self._unsettled:
            (it := self._unsettled.pop()).pending = ()
            self.update(it)

    def update(self, it: Allocation) -> None:
        if it.mapping:
            self._protect(it.begin, it.size, it.is_closed)

    @contextmanager
    def opened(self, *allocations: Allocation | None) -> Iterator[None]:
        everything = list(filter(None, allocations))
        self.open(everything)
        try:
            yield
        finally:
            for it in everything:
                self.update(it)

    def open(self, allocations: Iterable[Allocation]) -> None:
        for it in allocations:
            if it.mapping and it.is_closed:
                self._protect(it.begin, it.size, closed=False)

    def _protect(self, begin: int, size: int, closed: bool) -> None:
        if self.protects:
            access = 0 if closed else mmap.PROT_READ | mmap.PROT_WRITE
            self._libc.mprotect(ctypes.c_void_p(begin), ctypes.c_size_t(size), access)
