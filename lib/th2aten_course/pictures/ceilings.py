"""Ops beside their ceilings."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt

from th2aten_check.bench.plot import COLOURS, note_source


def bars(panels: Sequence[tuple[str, Mapping[str, float], str]], title: str) -> None:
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
