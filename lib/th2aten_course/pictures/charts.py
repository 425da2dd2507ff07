"""Plain charts of an experiment's results, each in one call."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from th2aten_check.bench.plot import COLOURS, MARKERS, OTHERS, new_axes, note_source


def lines(
    curves: Mapping[str, Iterable[Sequence[float]]],
    title: str,
    x: str,
    y: str,
    source: str,
    *,
    log: str = "",
    marks: Mapping[str, float] | None = None,
    ceilings: Mapping[str, float] | None = None,
) -> None:
    """Curves of (x, y) points, with dotted `marks` on the x axis and `ceilings` on the y axis.

    `log` names the logarithmic axes: "x", "y" or "xy". A curve called "aten" or "float, aten" has
    that rung's colour.
    """
    ax, others, used = new_axes(), itertools.cycle(OTHERS), set()
    for name, points in curves.items():
        rung = name.split(", ", 1)[-1]
        colour, marker = (COLOURS[rung], MARKERS[rung]) if rung in COLOURS else next(others)
        style = marker + ("--" if colour in used else "-")
        ax.plot(*zip(*points, strict=True), style, color=colour, ms=5, label=name)
        used.add(colour)
    for draw, places in (ax.axvline, marks), (ax.axhline, ceilings):
        for name, place in (places or {}).items():
            if not math.isnan(place):
                draw(place, color="#666666", ls=":", label=name)
    if "x" in log:
        ax.set_xscale("log", base=2)
    if "y" in log:
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, ax.get_ylim()[1] * 1.03)
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    if ax.get_xlim()[1] < 1e5:
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.grid(alpha=0.25)
    ax.set_ylabel(y)
    _finish(ax, title, x, source)


def bars(groups: Mapping[str, Mapping[str, float]], title: str, x: str, source: str) -> None:
    """A row for each name, with a bar for each group."""
    ax, height = new_axes(), 0.8 / len(groups)
    for k, (group, values) in enumerate(groups.items()):
        rows = [row - 0.4 + (k + 0.5) * height for row in range(len(values))]
        drawn = ax.barh(rows, list(values.values()), height, color=OTHERS[k][0], label=group)
        ax.bar_label(drawn, fmt="%.1f", padding=3, fontsize=9)
        ax.set_yticks(range(len(values)), list(values))
    ax.invert_yaxis()
    ax.margins(x=0.08)
    _finish(ax, title, x, source)


def against_ceilings(panels: Sequence[tuple[str, Mapping[str, float], str]], title: str) -> None:
    """A panel for each (name, GB/s by name, source). Each ceiling is followed by its op."""
    figure, axes = plt.subplots(
        1, len(panels), figsize=(9, 3.6), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (name, rates, source) in zip(axes[0], panels, strict=True):
        gbps = list(rates.values())
        rows = [k // 2 * 2.5 + k % 2 * 0.9 for k in range(len(gbps))]
        shares = [f"{op / ceiling:.0%}" for ceiling, op in zip(gbps[::2], gbps[1::2], strict=True)]
        ax.barh(rows[::2], gbps[::2], color="#BBBBBB")
        ax.bar_label(ax.barh(rows[1::2], gbps[1::2], color=COLOURS["torch"]), shares, padding=3)
        ax.set_yticks(rows, list(rates))
        ax.set(xlabel="GB/s", ylim=(rows[-1] + 0.7, -0.7), xmargin=0.15)
        ax.set_title(name, size=10)
        ax.spines[["top", "right"]].set_visible(False)
        note_source(ax, source)
    figure.suptitle(title, x=0.01, ha="left", size=11)


def _finish(ax: Axes, title: str, x: str, source: str) -> None:
    ax.set(title=title, xlabel=x)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize=9)
    note_source(ax, source)
