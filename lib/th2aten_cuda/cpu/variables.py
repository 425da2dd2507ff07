"""Makes the `__device__` and `__constant__` variables of one source the same in all its builds.

Each kernel of a source has a checked and a traced library, and each library has its own copy of
every variable. The copy in the library that ran last holds the value. Before another library runs,
the variables that have ever changed are copied there. The others keep their own initial values,
which may be addresses inside that library.
"""

import ctypes
import zlib
from functools import cache

from th2aten_cuda.cpu.program import Program, Variable


class Variables:
    """Callers hold job.worker.lock. A variable goes by its `Variable.symbol`."""

    def __init__(self) -> None:
        self.writes = 0  # how often `write` has changed a value
        self._last: Program | None = None
        self._holders: dict[str, Variable] = {}
        self._initial: dict[Variable, int] = {}  # a checksum of each copy
        self._changed: set[str] = set()

    def add(self, kernel: Program) -> None:
        """Make a library's variables known to `read` and `write`."""
        for copy in _writable(kernel):
            if copy not in self._initial:
                self._initial[copy] = zlib.crc32(_memory(copy))
                self._holders.setdefault(copy.symbol, copy)

    def move_to(self, kernel: Program) -> None:
        """Give a library's copies the present values. Call it before that library runs."""
        if kernel is self._last:
            return
        self.add(kernel)
        self._last = kernel
        for copy in _writable(kernel):
            holder, self._holders[copy.symbol] = self._holders[copy.symbol], copy
            if holder != copy and holder.size == copy.size and self._has_changed(holder):
                ctypes.memmove(copy.address, holder.address, copy.size)

    def read(self, symbol: str) -> bytes:
        return bytes(_memory(self._holders[symbol]))

    def by_name(self) -> dict[str, bytes]:
        """The values of those that have ever changed."""
        holders = self._holders.values()
        return {each.name: bytes(_memory(each)) for each in holders if self._has_changed(each)}

    def write(self, symbol: str, data: bytes, offset: int = 0) -> None:
        """Raises ValueError if the variable ends before the data does."""
        part = _memory(self._holders[symbol])[offset : offset + len(data)]
        if part != data:
            part[:] = data
            self.writes += 1

    def _has_changed(self, holder: Variable) -> bool:
        if zlib.crc32(_memory(holder)) != self._initial[holder]:
            self._changed.add(holder.symbol)
        return holder.symbol in self._changed


@cache
def variables_of(source: str) -> Variables:
    """Those of a Launch's `source`."""
    return Variables()


def _writable(kernel: Program) -> list[Variable]:
    return [copy for copy in kernel.variables if copy.space != "shared" and not copy.read_only]


def _memory(copy: Variable) -> memoryview:
    return memoryview((ctypes.c_uint8 * copy.size).from_address(copy.address)).cast("B")
