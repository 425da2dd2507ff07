"""What `ta.compare` measured, as a table and as a plot."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from th2aten_check.bench import tables
from th2aten_check.bench.estimates import CallEstimate
from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.sizes import Size, by_length, format_shape
from th2aten_cuda.estimator.results import duration, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDEST = 100  # characters in the header of a table that has every contender side by side


def format_estimate(guess: CallEstimate) -> str:
    """Two digits, which is all that an estimate has."""
    if math.isnan(guess.us):
        return "none"
    about = "at least" if guess.is_bound else "about"
    return f"{about} {duration(guess.us)}, {rounded(guess.gbps)} GB/s"


@dataclass
class Curve(Series):
    """A series whose bytes per element may vary, as those of a reduction do with the shape."""

    moved: list[float] = field(default_factory=list)  # bytes, at each size

    def rates(self, times: list[float]) -> list[float]:
        return [moved / us / 1e3 for moved, us in zip(self.moved, times, strict=True)]


@dataclass(repr=False)
class Comparison:
    """A notebook shows it as the table and the plot."""

    recording: Recording
    series: dict[str, Curve]  # by contender. The first is the "before"
    shapes: list[Size]
    estimates: dict[str, list[CallEstimate]]  # on a CPU, of the contenders that launch our kernels

    @property
    def _before(self) -> Curve:
        return next(iter(self.series.values()))

    @property
    def _sizes(self) -> list[str]:
        return list(map(format_shape, self.shapes))

    def _figures(self, series: Curve) -> dict[str, list[str]]:
        pairs = zip(self._before.us, series.us, strict=True)
        return {
            "µs": list(map(tables.figure, series.us)),
            "GB/s": list(map(tables.figure, series.gbps)),
            "speed-up": [f"{old / new:.2f}×" for old, new in pairs],
        }

    def markdown(self) -> str:
        """A before/after table for a pull request. The first callable is the "before"."""
        before = self._before
        method = "device events from a cold L2" if before.clock == "device" else "wall time"
        where = f"{before.dtype}, {self.recording.label}" if before.dtype else self.recording.label
        note = tables.escape(f"Medians of {method}; {where}; {self.recording.software}.")
        return "\n\n".join([*self._tables(), note, *self._estimates()])

    def _estimates(self) -> list[str]:
        header = ["call", "size", "H100 estimate", "limit"]
        rows = [
            [name, format_shape(x.shape), format_estimate(x), x.limit]
            for name, estimates in self.estimates.items()
            for x in estimates
        ]
        if not self._before.bytes_per_element:  # the calls take no inputs
            for row in (header, *rows):
                del row[1]
        note = (
            "An estimate by ta.estimate, and no measurement. It is for th2aten's kernels only, "
            "without any torch op that the call also runs."
        )
        return [tables.markdown(header, rows), note] if rows else []

    def _tables(self) -> list[str]:
        figures = {name: self._figures(series) for name, series in self.series.items()}
        if not self._before.bytes_per_element:
            rows = [[name, *f["µs"][:1], *f["speed-up"][:1]] for name, f in figures.items()]
            return [tables.markdown(["call", "µs", "speed-up"], rows)]
        corner = "elements" if by_length(self.shapes) else "shape"
        columns = [[corner, *self._sizes]]
        for name, f in figures.items():
            columns += [[f"{name}, µs", *f["µs"]], ["GB/s", *f["GB/s"]]]
            if name != self._before.contender:
                columns.append(["speed-up", *f["speed-up"]])
        header, *body = zip(*columns, strict=True)
        if len(" | ".join(header)) <= WIDEST:
            return [tables.markdown(header, body)]
        return [  # a row for each contender, so that the table grows down and not sideways
            tables.markdown(
                [f"{unit}, by {corner}", *self._sizes],
                [[name, *f[unit]] for name, f in figures.items()],
            )
            for unit in ("µs", "GB/s", "speed-up")
        ]

    def plot(self, title: str = "", ax: "Axes | None" = None) -> "Axes":
        """Bandwidth against size, or a bar for each callable if they take no inputs."""
        from th2aten_check.bench import plot

        before, names = self._before, [plot.wrapped_label(name, 32) for name in self.series]
        for k, name in enumerate(self.series):
            estimates = self.estimates.get(name, [])
            if estimates and by_length(self.shapes) and not math.isnan(estimates[-1].us):
                about = "at most" if estimates[-1].is_bound else "about"
                names[k] += f"\n(H100 estimate: {about} {rounded(estimates[-1].gbps)} GB/s)"
        lines = sum(name.count("\n") + 1.5 for name in names)
        ax = ax or plot.new_axes(9, max(4.2, 1.5 + 0.16 * lines))
        if before.bytes_per_element:
            limit = self.recording.ceiling(before.ceiling)
            ceilings = {f"{before.ceiling} ceiling": limit} if limit else {}
            plot.draw(ax, self.series, ceilings, () if by_length(self.shapes) else self._sizes)
            plot.legend_beside(ax, names)
        else:
            times = [series.us[0] for series in self.series.values()]
            ax.barh(range(len(names)), times, tick_label=names, color=plot.OTHERS[0][0])
            ax.set_xlabel("µs a call")
            ax.invert_yaxis()
        ax.set_title(plot.wrapped_label(title or self._finding(), 72), loc="left", fontsize=11)
        plot.note_source(ax, self.recording.label)
        return ax

    def _finding(self) -> str:
        before, best = self._before, min(self.series.values(), key=lambda series: series.us[-1])
        finding = f"{best.contender} is fastest"
        if len(best.us) > 1:
            finding += (
                " at the largest size" if by_length(self.shapes) else f" at {self._sizes[-1]}"
            )
        if best is not before:
            finding += f": {before.us[-1] / best.us[-1]:.2f}× the speed of {before.contender}"
        return finding

    def __repr__(self) -> str:
        return self.markdown()

    def _ipython_display_(self) -> None:
        import matplotlib.pyplot as plt
        from IPython.display import Markdown, display

        display(Markdown(self.markdown()))
        self.plot()
        plt.show()
