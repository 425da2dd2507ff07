"""Pictures of random bits, of the geometric law, and of samplers that miss it."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import StrMethodFormatter
from torch import Tensor

from th2aten_check.bench.plot import COLOURS, MARKERS, OTHERS, new_axes, note_source


def bits(blocks: Mapping[str, Tensor], title: str) -> None:
    """A panel for each tensor, whose rows of four 32-bit words are drawn as 128 bits."""
    figure, panels = plt.subplots(1, len(blocks), figsize=(9, 3), sharey=True, layout="constrained")
    for ax, (name, words) in zip(panels, blocks.items(), strict=True):
        image = np.unpackbits(words.cpu().numpy().astype(">u4").view(np.uint8), axis=1)
        ax.imshow(image, cmap="Greys", vmin=0, vmax=1, interpolation="nearest")
        ax.set(title=name, xlabel="bit (black is 1)", xticks=range(0, 128, 32))
    panels[0].set_ylabel("counter")
    figure.suptitle(title, x=0.01, ha="left", size=11)


def staircase(p: float, u: float, steps: int = 9) -> None:
    """The chance of needing more than k tries, and the k that the uniform `u` lands on."""
    ax, blue = new_axes(), OTHERS[0][0]
    k = np.arange(steps + 1)
    left = (1 - p) ** k
    found = int(np.argmax(left <= u))
    ax.hlines(left[:-1], k[:-1], k[1:], color="#999999")
    ax.vlines(k[1:], left[1:], left[:-1], color=blue, lw=4)
    for step in k[1:6]:
        top, bottom = left[step - 1], left[step]
        ax.text(step + 0.08, (top + bottom) / 2, f"{top - bottom:.1%}", color=blue, va="center")
    ax.annotate("", (found, u), (0, u), arrowprops={"arrowstyle": "->"})
    ax.text(0.1, u + 0.015, f"u = {u} gives {found}")
    ax.set(xlabel="k, tries", ylabel="chance of needing more than k tries", xticks=k)
    ax.set(xlim=(0, steps + 0.3), ylim=(0, 1.03))
    ax.set_title(f"A uniform height hits each step as often as the step is tall (p = {p})")
    ax.spines[["top", "right"]].set_visible(False)


def histogram(counts: Mapping[str, np.ndarray], expected: np.ndarray, title: str) -> None:
    """Counts of 1, 2, ... tries: bars for the law, and a marker for each rung's sample."""
    ax = new_axes()
    k = np.arange(1, len(expected) + 1)
    ax.bar(k, expected, color="#DDDDDD", label="the exact law")
    for shift, (rung, seen) in zip(np.linspace(-0.27, 0.27, 4), counts.items(), strict=False):
        ax.plot(k + shift, seen, MARKERS[rung], color=COLOURS[rung], ms=4.5, label=rung)
    ax.set(xlabel="tries", ylabel="elements (log scale)", yscale="log", xticks=k, title=title)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)


def bias(
    ps: Sequence[float], means: Mapping[str, Sequence[float | None]], title: str, source: str
) -> None:
    """Each sampler's mean times p, against p. None stands for a mean that is not finite."""
    ax = new_axes()
    for name, values in means.items():
        colour, marker = (COLOURS[name], MARKERS[name]) if name in COLOURS else OTHERS[0]
        ax.plot(ps, np.array(values, float), color=colour, marker=marker, ms=4, lw=1.2, label=name)
    lost = [p for values in means.values() for p, v in zip(ps, values, strict=True) if v is None]
    if lost:
        ax.axvspan(min(lost), max(lost), color="#EEEEEE", label="some means are not finite")
    ax.set(xscale="log", xlabel="p, getting smaller", ylabel="mean × p (should be 1)", title=title)
    ax.set_yscale("log", base=2)
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.invert_xaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.legend(frameon=False, loc="upper left")
    note_source(ax, source)
