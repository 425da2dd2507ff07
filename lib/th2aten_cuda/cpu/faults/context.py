"""The facts of a fault: the user's line, the thread, the array and the index."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from th2aten_cuda.cpu.faults.declarations import declared_shape, item_bytes
from th2aten_cuda.cpu.faults.error import Side
from th2aten_cuda.cpu.job import WRITE, Access, Fault, FaultCode, Region
from th2aten_cuda.cpu.program import Program, shared_declarations
from th2aten_cuda.launch import Dim3, Launch
from th2aten_cuda.source import lines_of

VERBS = ("read", "wrote", "atomically updated")
BUILT_IN = {"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"}  # variables, on the CPU
SUBSCRIPTS = r"\s*(?:\[(?:[^][]|\[[^][]*\])*\]\s*)+"  # as in a[i][at[j]]
MATRIX_FIX = (
    "This call moves a whole fragment. Check its corner, and its third argument: the length of a "
    "row of the array, with any padding. All of the fragment must be in the array, and set if read."
)


class Message(NamedTuple):
    kind: str
    text: str  # what happened
    fix: str = ""  # only where the cause is known


class FaultContext:
    """One fault, with all that is needed to speak of it."""

    def __init__(
        self, fault: Fault, launch: Launch, kernel: Program, regions: Sequence[Region], element: int
    ) -> None:
        self.fault, self.launch, self.kernel, self.regions = fault, launch, kernel, regions
        self.element = element
        self.related: Fault | None = None  # an overflow that led to it, or an unset value's effect
        self.source_lines = lines_of(launch.source)
        self.array: str | None = None
        self.index: int | None = None
        self.lines: list[tuple[str, int]] = []
        self.sides: list[Side] = []

    def who(self, access: Access) -> str:
        block, thread = access.block, access.thread
        if self.kernel.build.one_thread:  # it stood in for the whole grid
            if self.element < 0:
                return "a thread"
            block, thread = divmod(self.element, self.launch.block[0])
        grid = self.launch.grid
        return f"thread {position(thread, self.launch.block)} of block {position(block, grid)}"

    def text(self, access: Access) -> str:
        return self.source_lines.get(self.kernel.sites.get(access.site, ("", 0)), "")

    @property
    def is_wmma_call(self) -> bool:
        return "_matrix_sync" in self.text(self.fault.access)

    def quote(self, access: Access) -> str:
        """The line, set off below the sentence that speaks of it."""
        if access.site not in self.kernel.sites:
            return "."
        label, number = self.kernel.sites[access.site]
        self.lines.append((label, number))
        written = self.launch.written_lines.get((label, number), "")
        return f":\n    {label}, line {number}:  {written.strip()}"

    def did(self, access: Access, what: str) -> str:
        place = self.kernel.sites.get(access.site)
        self.sides.append(Side(access.block, access.thread, access.action, place))
        return f"{self.who(access)} {what}{self.quote(access)}"

    def region(self) -> Region | None:
        """The array that the address is in, or else the one that the line most likely meant."""
        address, line = self.fault.address, self.text(self.fault.access)
        if not self.regions:
            return None
        nearest = min(self.regions, key=lambda r: r.distance(address))
        if nearest.distance(address) == 0:
            return nearest
        assigned = rf"(\w+){SUBSCRIPTS}(?:\.\w+\s*)*[-+*/|&^]?=(?!=)"
        if self.fault.access.action == WRITE and (targets := re.findall(assigned, line)):
            words = subscripted = set(targets)
        else:  # a read is of no array that is only assigned to
            line = re.sub(rf"\w+({SUBSCRIPTS}=(?!=))", r"\1", line)
            words, subscripted = set(re.findall(r"\w+", line)), set(re.findall(r"(\w+)\[", line))
        words -= BUILT_IN
        named = [r for r in self.regions if r.name in words and not self._is_pointer(r)]
        if closest := min(named, key=lambda r: r.distance(address), default=None):
            near = closest.distance(address) <= max(closest.size, 4096)
            alone = len(named) == 1 and subscripted <= {closest.name}
            if near or (alone and address > 1 << 16 and nearest.distance(address) > 64):
                return closest
        return nearest if nearest.distance(address) <= 4096 else None

    def _is_pointer(self, region: Region) -> bool:
        """A variable such as `__shared__ float* p`, whose index is into another array."""
        declared = rf"__(?:shared|device|constant)__[\w\s]*\*\s*{re.escape(region.name)}\b"
        return bool(re.search(declared, self.launch.source))

    def place(self, region: Region) -> tuple[str, str]:
        """The element, such as "x[27]", and a clause that says how large its array is."""
        declared = shared_declarations(self.launch.source).get(region.name, "")
        shape = None if region.layout else declared_shape(region.name, declared, self.launch.source)
        item = (
            region.layout.itemsize
            if region.layout and not region.stray
            else item_bytes(declared, self.fault.bytes)
        )
        if shape is not None and region.size % math.prod(shape) == 0:
            item = region.size // math.prod(shape) or item
        address = self.fault.address
        if region.distance(address) == 0 and self.fault.code == FaultCode.OUT_OF_BOUNDS:
            address = region.begin + region.size  # a wide access that runs over the end
        self.array, self.index = region.name, (address - region.first) // item
        count, shared = region.size // item, "the shared array " if region.space == "shared" else ""
        size = f"{shared}{region.name} has {count:,} element{'' if count == 1 else 's'}"
        if region.layout and region.layout.count != count:
            size = f"{region.name} spans {count:,} elements of memory"
        if region.layout and region.layout.library == "C" and region.first != region.begin:
            low = (region.begin - region.first) // item
            size = f"{region.name} reaches from [{low:,}] to [{low + count - 1:,}]"
        if region.stray:
            size = f"{region.name} {region.stray[0]}"
        if "extern" in declared:
            given = (
                "the launch's " if self.launch.user and self.launch.user.files else "shared_mem="
            )
            size += f" ({given}{self.launch.shared_bytes} counts bytes)"
        element = f"{region.name}[{self.index}]"
        if shape:
            row, rest = divmod(self.index, math.prod(shape[1:]))
            indices = (row, *np.unravel_index(rest, shape[1:]))
            element = region.name + "".join(f"[{k}]" for k in indices)
        return region.name if shape == [] and not self.index else element, size


def coordinates(number: int, sizes: Dim3) -> list[int]:
    return [int(k) for k in np.unravel_index(number, sizes, order="F")]


def position(number: int, sizes: Dim3) -> str:
    used = 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1
    place = coordinates(number, sizes)[:used]
    return str(tuple(place) if used > 1 else place[0])
