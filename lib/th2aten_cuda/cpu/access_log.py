"""The list of what a traced run's threads did: see runtime/access_log.h."""

import ctypes
from collections.abc import Sequence

import numpy as np

from th2aten_cuda.cpu.job import Region

SHUFFLE, BARRIER = 3, 4  # after READ, WRITE and ATOMIC
KIND, HAS_VALUE, CONTINUES = 0x0F, 0x10, 0x20  # the bits of an entry's `tag`
ENTRY = np.dtype(
    [
        *(("address", "i8"), ("value", "u1", 16), ("block", "i4"), ("site", "i4")),
        *(("round", "i4"), ("thread", "i2"), ("tag", "u1"), ("bytes", "u1")),
    ]
)


class AccessLog(ctypes.Structure):
    """Keeps the entries of one or two `blocks`, of a `thread`, or in a `span` (begin, size)."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("address", "capacity", "count", "first_fault", "block", "other_block", "thread"),
            *("begin", "size", "writers_table"),
        )
    )

    def __init__(
        self,
        capacity: int,
        blocks: Sequence[int] = (-1,),
        thread: int = -1,
        span: tuple[int, int] = (0, 0),
    ) -> None:
        self._entries = np.empty(capacity, ENTRY)
        address = self._entries.ctypes.data
        super().__init__(address, capacity, 0, -1, blocks[0], blocks[-1], thread, *span)

    @property
    def entries(self) -> np.ndarray:
        return self._entries[: self.count]

    @property
    def is_whole(self) -> bool:
        return self.count <= self.capacity

    def note_writers(self, regions: Sequence[Region]) -> list[np.ndarray]:
        """For each argument, what the run will fill with 1 + the last writer of each element."""
        items = [(r.size, r.layout.itemsize) for r in regions if r.layout]
        writers = [np.zeros(size // item, np.int32) for size, item in items]
        pairs = [(x.ctypes.data, item) for x, (_, item) in zip(writers, items, strict=True)]
        self._table = np.array(pairs, np.int64)
        self.writers_table = self._table.ctypes.data
        return writers
