"""Finds which thread of a raw kernel wrote which element, from the simulator's trace."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from th2aten.custom import RawKernel
from th2aten.operands import is_array
from th2aten.simulator import Report, simulate

MOST_ELEMENTS, MOST_THREADS = 256, 4096  # more would not fit in a picture
PER_ROW = 16
# Paul Tol's "light" scheme, which is made for colour-blind readers and for black labels.
BLOCK_COLOURS = ("#77AADD", "#EEDD88", "#44BB99", "#FFAABB", "#99DDFF", "#BBCC33", "#EE8866")
FAULTS: dict[str, dict[str, Any]] = {
    "never written": {"facecolor": "white", "edgecolor": "#999999", "hatch": "////"},
    "written by several threads": {"facecolor": "#222222", "edgecolor": "#222222"},
    "written, but outside the array": {"fill": False, "edgecolor": "#CC3311", "ls": "--", "lw": 2},
}


@dataclass(repr=False)
class Writes:
    """`writers[i]` lists the (block, thread) pairs that wrote element i of an array of `size`."""

    size: int
    writers: dict[int, list[tuple[int, int]]]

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

    def _cells(self) -> list[int]:
        return sorted([*range(self.size), *self.outside[:PER_ROW]])

    @property
    def figsize(self) -> tuple[float, float]:
        return 8.5, 0.85 + 0.72 * math.ceil(len(self._cells()) / PER_ROW)

    def plot(self, title: str = "Which thread wrote which element", ax: Any = None) -> None:
        """Draw one box for each element: its index above, its block and thread inside."""
        from matplotlib.patches import Patch, Rectangle

        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=self.figsize, layout="constrained")
        cells, outside = self._cells(), self.outside
        never, several, stray = FAULTS.values()
        for place, index in enumerate(cells):
            x, y = place % PER_ROW, place // PER_ROW * 1.45
            writers = self.writers.get(index, [])
            style, label = never, ""
            if len(writers) == 1:
                block, thread = writers[0]
                style = {"facecolor": BLOCK_COLOURS[block % len(BLOCK_COLOURS)]}
                label = f"b{block}\nt{thread}"
            elif writers:
                style, label = several, f"×{len(writers)}"
            style = stray if index in outside else style
            ax.add_patch(Rectangle((x + 0.05, y), 0.9, 1, **style))
            ink = "white" if style is several else "black"
            ax.text(x + 0.5, y + 0.52, label, ha="center", va="center", size=9, color=ink)
            ax.text(x + 0.5, y - 0.04, index, ha="center", va="bottom", size=8, color="#555555")
        key = [Patch(facecolor=BLOCK_COLOURS[0], label="b: block, t: thread")]
        for (label, style), found in zip(
            FAULTS.items(), (self.missed, self.twice, outside), strict=True
        ):
            key += [Patch(**style, label=f"{label} ({len(found)})")] if found else []
        placing = {"loc": "upper left", "bbox_to_anchor": (0, 0), "borderaxespad": 0, "ncols": 4}
        ax.legend(handles=key, frameon=False, fontsize=8, columnspacing=1, **placing)
        ax.set(xlim=(0, PER_ROW), ylim=(math.ceil(len(cells) / PER_ROW) * 1.45 - 0.35, -0.45))
        ax.set_title(title, loc="left", size=11)
        ax.set_axis_off()


def writes_to(array: str, size: int, launch: Report) -> Writes:
    """From a simulated launch, who wrote the argument of that name."""
    writers: dict[int, set[tuple[int, int]]] = {}
    for access in launch.accesses:
        if access.array == array and access.action != "load":
            writers.setdefault(access.index, set()).add((access.block, access.thread))
    return Writes(size, {i: sorted(writers[i]) for i in sorted(writers)})


def who_wrote(
    code: str,
    name: str,
    grid: Sequence[int],
    block: Sequence[int],
    args: Sequence[Any],
    out: int = 0,
) -> Writes:
    """Trace the kernel `name`, launched as by ta.RawKernel, with `args[out]` as its output.

    It runs under the simulator, on copies: `args` stay as they are. Writes that land
    a little outside the output are harmless, and are drawn.
    """
    try:
        values = [np.asarray(a) if is_array(a) else np.asarray(a)[()] for a in args]
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"who_wrote takes NumPy arrays, CPU tensors and numbers: {error}") from None
    arrays = [k for k, value in enumerate(values) if isinstance(value, np.ndarray)]
    if out not in arrays:
        raise ValueError(f"who_wrote: out={out!r} is not the place of an array in args: {arrays}")
    if not 0 < values[out].size <= MOST_ELEMENTS or np.prod(grid) * np.prod(block) > MOST_THREADS:
        raise ValueError(
            f"who_wrote draws 1 to {MOST_ELEMENTS} elements and up to {MOST_THREADS} threads, "
            f"not {values[out].size} elements on a grid of {grid} blocks of {block}"
        )
    copies = [value.copy() for value in values]
    with simulate(faults="record") as simulation:
        RawKernel(code, name)(grid, block, copies)
    (launch,) = simulation.launches
    for fault in launch.faults:  # a picture can show stray and double writes, and nothing else
        if fault.kind not in ("out-of-bounds", "race"):
            raise fault
    return writes_to(launch.trace.launch.given[out].name, values[out].size, launch)
