"""The roofline: the most flops a second that a card can give, for each number of flops a byte."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from th2aten_cuda.estimator.card import Card

COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"
MARKERS = "osD^vP*X"


def draw(figure: Figure, card: Card, points: Sequence[tuple[str, str, float, float]]) -> None:
    """A point is a name, its kind of arithmetic, its flops a byte, and its GFLOP/s."""
    placed = [point for point in points if point[2] > 0]
    figure.set_size_inches(7, 3.8)
    figure.set_layout_engine("constrained")
    ax = figure.subplots()
    kinds = dict.fromkeys(["float32", *(kind for _, kind, _, _ in placed)])
    peaks: dict[float, list[str]] = {}
    for kind in kinds:  # an H100's are a factor of two apart; another card's may coincide
        peaks.setdefault(float(f"{card.peak_gflops[kind]:.2g}"), []).append(kind)
    left = min([0.1, *(point[2] / 3 for point in placed)])
    right = max([40 * max(peaks) / card.copy_gbps, *(3 * point[2] for point in placed)])
    for peak, names in peaks.items():
        across = np.array([left, peak / card.copy_gbps, right])
        ax.plot(across, np.minimum(peak, across * card.copy_gbps), color="#555", lw=1.2)
        label = f"{', '.join(names)}: {peak / 1e3:,g} TFLOP/s"
        ax.annotate(label, (right, peak), (-4, 3), textcoords="offset points", ha="right", size=8)
    start = 2 * left, 2 * left * card.copy_gbps
    memory = f"memory: {card.copy_gbps:,.0f} GB/s"
    ax.annotate(memory, start, (6, -8), textcoords="offset points", size=8)
    for (name, _, intensity, gflops), colour, marker in zip(placed, COLOURS, MARKERS, strict=False):
        label = " " + (name if len(name) < 40 else name[:38] + "…").replace("$", r"\$")
        ax.plot(intensity, gflops, marker, color=colour, label=label)
    if placed:
        ax.legend(loc="lower right", fontsize=8, frameon=False)
    if missing := len(points) - len(placed):
        told = f"Not drawn: {missing} with no floating-point arithmetic, or with no estimate of it"
        ax.text(0.01, 0.98, told, size=8, va="top", transform=ax.transAxes)
    lowest = min([left * card.copy_gbps, *(point[3] / 3 for point in placed)])
    ax.set(xscale="log", yscale="log", xlim=(left, right), ylim=(lowest, 3 * max(peaks)))
    ax.set(xlabel="flops for each byte that must move", ylabel="GFLOP/s")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set_title(f"Roofline of {card.short_name}. The points are estimates", loc="left", size=11)
