"""Finds which thread of a raw kernel wrote which element, from the simulator's trace."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from th2aten_cuda.arrays.operands import is_array
from th2aten_cuda.cpu.access_log import KIND
from th2aten_cuda.cpu.faults.context import position
from th2aten_cuda.cpu.job import READ
from th2aten_cuda.kernel_classes import RawKernel
from th2aten_cuda.launch import Dim3
from th2aten_cuda.simulator import Report, simulate

MAX_ELEMENTS, MAX_THREADS = 256, 4096  # more would not fit in a picture
PER_ROW = 16
# Paul Tol's "light" scheme, which is made for colour-blind readers and for black labels.
BLOCK_COLOURS = ("#77AADD", "#EEDD88", "#44BB99", "#FFAABB", "#99DDFF", "#BBCC33", "#EE8866")
FAULT_STYLES: dict[str, dict[str, Any]] = {
    "never written": {"facecolor": "white", "edgecolor": "#999999", "hatch": "////"},
    "written by several threads": {"facecolor": "#222222", "edgecolor": "#222222"},
    "written, but outside the array": {"fill": False, "edgecolor": "#CC3311", "ls": "--", "lw": 2},
    "read, but outside its array": {"fill": False, "edgecolor": "#CC3311", "ls": ":", "lw": 2},
}


@dataclass(repr=False)
class Writes:
    """`writers[i]` lists the (block, thread) pairs that wrote element i of an array."""

    writers: dict[int, list[tuple[int, int]]]
    shape: tuple[int, ...]
    grid: Dim3
    block: Dim3
    stray_reads: dict[str, tuple[int, int]] = field(default_factory=dict)  # {"x[20]": its reader}

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def missed(self) -> list[int]:
        return [i for i in range(self.size) if i not in self.writers]

    @property
    def twice(self) -> list[int]:
        return sorted(i for i, writers in self.writers.items() if len(writers) > 1)

    @property
    def outside(self) -> list[int]:
        return sorted(i for i in self.writers if not 0 <= i < self.size)

    def __repr__(self) -> str:
        size, missed, twice, outside = self.size, self.missed, self.twice, self.outside
        return f"Writes({size=}, {missed=}, {twice=}, {outside=})"

    def who(self, block: int, thread: int) -> str:
        return f"thread {position(thread, self.block)} of block {position(block, self.grid)}"

    @property
    def _per_row(self) -> int:
        """A matrix is drawn as one, if it is narrow enough."""
        narrow = len(self.shape) == 2 and 1 < self.shape[1] <= PER_ROW >= self.shape[0]
        return self.shape[1] if narrow else PER_ROW

    @property
    def fits(self) -> bool:
        """Whether its picture is worth showing unasked."""
        matrix = len(self.shape) == 2 and min(self.shape) > 1 and max(self.shape) <= PER_ROW
        return matrix or 1 < self.size <= 4 * PER_ROW

    def _cells(self) -> list[Any]:
        written = sorted([*range(self.size), *self.outside[:PER_ROW]])
        return [*written, *list(self.stray_reads)[:PER_ROW]]

    @property
    def figsize(self) -> tuple[float, float]:
        return 8.5, 0.85 + 0.72 * math.ceil(len(self._cells()) / self._per_row)

    def plot(self, title: str = "Which thread wrote which element", ax: Any = None) -> None:
        """Draw one box for each element: its index above, its block and thread inside."""
        from matplotlib.patches import Patch, Rectangle

        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=self.figsize, layout="constrained")
        cells, outside, width = self._cells(), self.outside, self._per_row
        never, several, stray, stray_read = FAULT_STYLES.values()
        for place, index in enumerate(cells):
            x, y = place % width, place // width * 1.45
            read = index in self.stray_reads
            writers = [self.stray_reads[index]] if read else self.writers.get(index, [])
            style, label = never, ""
            if len(writers) == 1:
                block, thread = writers[0]
                style = {"facecolor": BLOCK_COLOURS[block % len(BLOCK_COLOURS)]}
                label = f"b{position(block, self.grid)}\nt{position(thread, self.block)}"
                label = re.sub("[() ]", "", label)
            elif writers:
                style, label = several, f"×{len(writers)}"
            style = stray_read if read else stray if index in outside else style
            ax.add_patch(Rectangle((x + 0.05, y), 0.9, 1, **style))
            ink = "white" if style is several else "black"
            ax.text(x + 0.5, y + 0.52, label, ha="center", va="center", size=9, color=ink)
            ax.text(x + 0.5, y - 0.04, index, ha="center", va="bottom", size=8, color="#555555")
        key = [Patch(facecolor=BLOCK_COLOURS[0], label="b: block, t: thread")]
        faults = (self.missed, self.twice, outside, self.stray_reads)
        for (label, style), found in zip(FAULT_STYLES.items(), faults, strict=True):
            key += [Patch(**style, label=f"{label} ({len(found)})")] if found else []
        placing = {"loc": "upper left", "bbox_to_anchor": (0, 0), "borderaxespad": 0, "ncols": 4}
        ax.legend(handles=key, frameon=False, fontsize=8, columnspacing=1, **placing)
        ax.set(xlim=(0, PER_ROW), ylim=(math.ceil(len(cells) / width) * 1.45 - 0.35, -0.45))
        ax.set_title(title, loc="left", size=11)
        ax.set_axis_off()


def writes_to(array: str, shape: tuple[int, ...], launch: Report) -> Writes:
    """From a simulated launch, who wrote the argument of that name."""
    found: dict[int, set[tuple[int, int]]] = {}
    sizes = {region.name: region.layout.count for region in launch.trace.regions if region.layout}
    reads = {}
    for access in launch.accesses_among(_writes_and_strays(launch)):
        if access.action != "load" and access.array == array:
            found.setdefault(access.index, set()).add((access.block, access.thread))
        elif access.action == "load" and not 0 <= access.index < sizes[access.array]:
            reads[access.array, access.index] = access.block, access.thread
    writers = {i: sorted(found[i]) for i in sorted(found)}
    writes = Writes(writers, shape, launch.grid, launch.block)
    if not writes.outside:  # else its boxes show the missing guard already
        writes.stray_reads = {f"{name}[{i}]": who for (name, i), who in sorted(reads.items())}
    return writes


def _writes_and_strays(launch: Report) -> Any:
    """A mask that leaves out the reads inside an array, which are most of a launch."""
    if (touches := launch.trace.touches) is None:
        return slice(None)
    begin, end = touches["address"], touches["address"] + touches["bytes"]
    arrays = [region for region in launch.trace.regions if region.layout]
    inside = [(r.begin <= begin) & (end <= r.begin + r.size) for r in arrays]
    return (touches["tag"] & KIND != READ) | ~np.any(inside, axis=0)


def who_wrote(
    code: str,
    name: str,
    grid: Sequence[int],
    block: Sequence[int],
    args: Sequence[Any],
    out: int = 0,
) -> Writes:
    """Trace the kernel `name`, launched as by ta.RawKernel, with `args[out]` as its output.

    `code` runs under the simulator, on copies: `args` stay as they are. Writes that land
    a little outside the output are harmless, and are drawn.

    >>> who_wrote(CODE, "my_exp", (3,), (8,), (y, x, 20)).plot()
    """
    try:
        values = [np.asarray(a) if is_array(a) else np.asarray(a)[()] for a in args]
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"who_wrote takes NumPy arrays, CPU tensors and numbers: {error}") from None
    arrays = [k for k, value in enumerate(values) if isinstance(value, np.ndarray)]
    if out not in arrays:
        raise ValueError(f"who_wrote: out={out!r} is not the place of an array in args: {arrays}")
    if not 0 < values[out].size <= MAX_ELEMENTS or np.prod(grid) * np.prod(block) > MAX_THREADS:
        raise ValueError(
            f"who_wrote draws 1 to {MAX_ELEMENTS} elements and up to {MAX_THREADS} threads, "
            f"not {values[out].size} elements on a grid of {grid} blocks of {block}"
        )
    copies = [value.copy() for value in values]
    with simulate(faults="record") as simulation:
        RawKernel(code, name)(grid, block, copies)
    if not simulation.launches:  # an empty grid writes nothing
        return Writes({}, (values[out].size,), (1, 1, 1), (1, 1, 1))
    (launch,) = simulation.launches
    for fault in launch.faults:  # a picture can show stray and double writes, and nothing else
        if fault.kind not in ("out-of-bounds", "race"):
            raise fault
    return writes_to(launch.trace.launch.given[out].name, (values[out].size,), launch)
