"""Plots of bandwidth against size."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, StrMethodFormatter

from th2aten_check.bench.recording import Series

# Okabe and Ito's palette, which colour-blind readers can tell apart. The markers differ too.
# A contender with one of these names looks the same in every plot.
COLOURS = {
    "before": "#E69F00",
    "aten": "#56B4E9",
    "cupy": "#009E73",
    "tuned": "#D55E00",
    "torch": "#000000",
    "torch.compile": "#CC79A7",
    "CuPy built-in": "#999999",
}
MARKERS = dict(zip(COLOURS, "vs^ox*+", strict=True))
OTHERS = [("#0072B2", "D"), ("#CC79A7", "P"), ("#882255", "X"), ("#999933", "h"), ("#332288", "p")]


def escape_math(text: str) -> str:
    """Keep matplotlib from reading $...$ as mathematics."""
    return text.replace("$", r"\$")


def new_axes(width: float = 8, height: float = 4.2) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def note_source(ax: Axes, label: str) -> None:
    """Say under the axes where the figures come from."""
    place: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "xy": (1.0, 0.0)}
    style: dict[str, Any] = {"ha": "right", "va": "top", "fontsize": 8, "color": "#555555"}
    ax.annotate(escape_math(label), xytext=(0, -3), textcoords="offset points", **place, **style)


def wrapped_label(text: str, width: int, lines: int = 3) -> str:
    """`text` on a few short lines. If it must lose some, it loses the middle: names differ last."""
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return escape_math("\n".join(wrapped))


def styles(names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A look for each name: its own if it is in COLOURS, or else one that is free."""
    taken = {COLOURS.get(name) for name in names}
    palette = dict.fromkeys([*(colour for colour, _ in OTHERS), *COLOURS.values()])
    colours = [colour for colour in palette if colour not in taken]
    markers = itertools.cycle([*(marker for _, marker in OTHERS), *"<>d8H1"])
    free = itertools.cycle(itertools.product(["-", "--", ":", "-."], colours))
    for name in names:
        if name in COLOURS:
            line = {"lw": 1, "ls": "--", "zorder": 3} if name == "torch" else {}
            yield {"color": COLOURS[name], "marker": MARKERS[name], **line}
        else:
            dashes, colour = next(free)
            yield {"color": colour, "marker": next(markers), "ls": dashes}


def legend_beside(ax: Axes, names: Sequence[str] = ()) -> None:
    """A legend that covers no curve, however long it is. `names` replace its first labels."""
    labels = [wrapped_label(str(line.get_label()).replace(r"\$", "$"), 32) for line in ax.lines]
    labels[: len(names)] = names
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    legend = ax.legend(ax.lines, [""] * len(labels), frameon=False, fontsize=9, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # passed to legend(), a name that starts with _ would be dropped


def draw(
    ax: Axes, curves: Mapping[str, Series], ceilings: Mapping[str, float], ticks: Sequence[str] = ()
) -> None:
    """Each curve's median and 20-80% band, and a line for each ceiling.

    With `ticks`, the points are evenly spaced and have those names.
    """
    for (name, series), style in zip(curves.items(), styles(list(curves)), strict=True):
        places = range(len(ticks)) if ticks else series.sizes
        ax.plot(places, series.gbps, ms=5, label=escape_math(name), **style)
        band = series.rates(series.high), series.rates(series.low)
        ax.fill_between(places, *band, color=style["color"], alpha=0.15, lw=0)
    for (name, gbps), dashes in zip(ceilings.items(), itertools.cycle([":", "-."])):
        ax.axhline(
            gbps, color="#666666", ls=dashes, lw=1.2, label=f"{escape_math(name)}, {gbps:,.0f} GB/s"
        )
    if ticks:
        ax.set_xticks(range(len(ticks)), ticks, rotation=30, ha="right", fontsize=9)
    else:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_locator(LogLocator(base=4, numticks=20))  # where the sweeps' sizes lie
    ax.set(xlabel="shape" if ticks else "elements", ylabel="GB/s of the bytes that must move")
    ax.set_ylim(0, ax.get_ylim()[1] * 1.03)
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.legend(loc="center left", frameon=False, fontsize=9)
