"""Things in time: dated events, and launches queueing for a GPU."""

import datetime
import itertools
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, YearLocator, date2num

from th2aten_check.bench.plot import note_source
from th2aten_course.threads import BLOCK_COLOURS


def history(events: Sequence[tuple[str, str, bool]], title: str) -> None:
    """A row for each (ISO date, text, whether it stands out)."""
    _, ax = plt.subplots(figsize=(8.5, 0.8 + 0.33 * len(events)), layout="constrained")
    days = [date2num(datetime.date.fromisoformat(date)) for date, _, _ in events]
    for row, (day, (_, text, stands_out)) in enumerate(zip(days, events, strict=True)):
        colour, weight = ("#0072B2", "bold") if stands_out else ("#555555", "normal")
        side, align = (-8, "right") if day > days[0] + 0.75 * (days[-1] - days[0]) else (8, "left")
        ax.plot(day, row, "o", color=colour, ms=8 if stands_out else 5)
        label = ax.annotate(text, (day, row), (side, 0), textcoords="offset points", size=9)
        label.set(ha=align, va="center", color=colour, weight=weight)
    ax.set_yticks(range(len(events)), [date for date, _, _ in events], size=9)
    ax.xaxis.set(major_locator=YearLocator(), major_formatter=DateFormatter("%Y"))
    ax.set(title=title, xlim=(days[0] - 40, days[-1] + 40), ylim=(len(events) - 0.4, -0.6))
    ax.tick_params(left=False)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.grid(axis="x", alpha=0.2)


def queue(lanes: Mapping[str, Sequence[Sequence[float]]], title: str) -> Axes:
    """A lane of (start, end) spans in µs for each worker. The nth spans share a colour."""
    _, ax = plt.subplots(figsize=(8, 2.4), layout="constrained")
    longest = max(end for spans in lanes.values() for _, end in spans)
    for lane, spans in enumerate(lanes.values()):
        for k, (start, end) in enumerate(spans):
            colour = BLOCK_COLOURS[k % len(BLOCK_COLOURS)]
            ax.barh(lane, end - start, left=start, height=0.6, color=colour, ec="#333333", lw=0.5)
            if end - start > longest / 10:
                ax.text((start + end) / 2, lane, f"exp {k + 1}", ha="center", va="center", size=9)
    ax.set_yticks(range(len(lanes)), list(lanes))
    ax.set(title=title, xlabel="µs since the first call", xlim=(0, longest * 1.02))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def launches(python: Sequence[float], gpu: Sequence[float], source: str) -> None:
    """A `queue`, from the times at which Python and the GPU got past each launch."""
    lanes = {"Python": list(itertools.pairwise(python)), "GPU": list(itertools.pairwise(gpu))}
    title = f"Python is done after {python[-1]:,.0f} µs, the GPU after {gpu[-1]:,.0f}"
    note_source(queue(lanes, title), source)
