"""What `ta.estimate` and `launch.estimate()` give, and how it is shown."""

import base64
import html
import io
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from th2aten_cuda.estimator.card import Card
from th2aten_cuda.launch import Dim3, Launch

NO_MATHJAX = '<div class="tex2jax_ignore mathjax_ignore">'  # or a $ in code is read as mathematics
CELL = 'style="text-align: left; padding: 0.15em 0.7em 0.15em 0"'
MOST_SHOWN = 8  # launches


class CostlyLine(NamedTuple):
    label: str
    number: int
    text: str
    share: float  # of the limit

    @property
    def where(self) -> str:
        return f"line {self.number}" if self.label == "code" else f"{self.label}, {self.number}"


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"


def duration(us: float) -> str:
    unit, size = ("s", 1e6) if us >= 1e6 else ("ms", 1e3) if us >= 1e3 else ("µs", 1)
    return f"{rounded(us / size)} {unit}"


def shape(grid: Dim3, block: Dim3) -> str:
    def size(sizes: Dim3) -> str:
        used = max((d + 1 for d, n in enumerate(sizes) if n > 1), default=1)
        return " × ".join(f"{n:,}" for n in sizes[:used])

    return f"{size(grid)} block{'s' if math.prod(grid) > 1 else ''} of {size(block)} threads"


@dataclass(frozen=True, repr=False)
class LaunchEstimate:
    """Never a measurement. Where it cannot tell, the figures are NaN and `limit` says why."""

    name: str
    grid: Dim3
    block: Dim3
    card: Card
    _launch: Launch
    registers: int | None  # of each thread. None without NVRTC, as is the next
    spilled_bytes: int | None
    occupancy: float  # the share of an SM's warps that fit
    occupancy_limit: str
    limit: str  # what holds it back, and after a colon, why
    advice: str = ""
    us: float = math.nan
    gbps: float = math.nan  # distinct bytes read plus written, over the time
    gflops: float = math.nan
    arithmetic: str = "float32"  # the kind that most of the flops are
    ceilings: dict[str, float] = field(default_factory=dict)  # the GB/s that each limit allows
    busy: dict[str, float] = field(default_factory=dict)  # the share of the time that each takes
    lines: list[CostlyLine] = field(default_factory=list)
    fills: bool = False  # it is for an input that fills the card
    lacks: str = ""  # why it had no machine code
    doubt: str = ""

    @property
    def intensity(self) -> float:
        """Flops for each byte that must move."""
        return self.gflops / self.gbps if self.gbps else math.nan

    def ptx(self) -> str:
        """As `kernel.ptx()`, for any launch."""
        from th2aten_cuda.kernel_classes import listing  # which imports torch

        return listing.ptx([self._launch])

    def sass(self) -> str:
        """As `kernel.sass()`, for any launch."""
        from th2aten_cuda.kernel_classes import listing

        return listing.sass([self._launch])

    def plot(self) -> None:
        """Draw the roofline, with this launch on it."""
        Estimate([self], self.card).plot()

    def headline(self) -> str:
        card = self.card.short_name
        if math.isnan(self.us):
            return f"No estimate for {card}: {self.limit.partition(': ')[2]}."
        rates = f"{rounded(self.gbps)} GB/s"
        rates += f" and {rounded(self.gflops)} GFLOP/s" if self.gflops >= 1 else ""
        about = ("at most" if self.fills else "at least") if self.lacks else "about"
        if self.fills:
            return f"Estimate for {card}, on an input that fills it: {about} {rates}."
        return f"Estimate for {card}: {about} {duration(self.us)}, at {rates}."

    def _findings(self) -> list[str]:
        if math.isnan(self.us):
            return []
        unknown = f"Arithmetic, registers and spills cannot be told, since {self.lacks}."
        said = f"The limit is {self.limit}.", self.advice, unknown * bool(self.lacks), self.doubt
        return [sentence for sentence in said if sentence]

    def _facts(self) -> list[tuple[str, str]]:
        facts = []
        if self.intensity > 0:
            peak = self.card.peak_gflops[self.arithmetic]
            roof = min(peak, self.intensity * self.card.copy_gbps)
            which = self.arithmetic if roof == peak else "memory"
            place = f"{rounded(self.intensity)} flops a byte, under the roof for {which}"
            facts.append(
                ("Roofline", f"{place}; it reaches {min(self.gflops / roof, 1):.0%} of that")
            )
        if self.registers is not None:
            bound = f", held down by {self.occupancy_limit}" if self.occupancy < 1 else ""
            spills = f"{self.spilled_bytes:,} bytes spilled" if self.spilled_bytes else "no spills"
            told = f"{self.occupancy:.0%}{bound}; {self.registers} registers a thread, {spills}"
            facts.append(("Occupancy", told))
        if busiest := sorted(self.busy.items(), key=lambda each: -each[1])[:3]:
            facts.append(("Busiest", ", ".join(f"{name} {part:.0%}" for name, part in busiest)))
        return facts

    def __repr__(self) -> str:
        facts = [f"{name}: {told}." for name, told in self._facts()]
        lines = [f"{line.share:5.0%}  {line.where}:  {line.text}" for line in self.lines]
        heading = ["The lines that cost the most:"] if lines else []
        return "\n".join([self.headline(), *self._findings(), *facts, *heading, *lines])

    def _repr_html_(self) -> str:
        rows = [(name, html.escape(told)) for name, told in self._facts()]
        for k, line in enumerate(self.lines):
            tint = f"rgba(213, 94, 0, 0.3) {line.share:.0%}, transparent 0"
            where, text = html.escape(line.where), html.escape(line.text)
            code = f"{line.share:.0%}, {where}: <code>{text}</code>"
            bar = f'<div style="background: linear-gradient(90deg, {tint})">{code}</div>'
            rows.append(("" if k else "Costly lines", bar))
        table = "".join(
            f"<tr><th {CELL}>{name}</th><td {CELL}>{told}</td></tr>" for name, told in rows
        )
        said = "<br>".join(map(html.escape, self._findings()))
        return (
            f"{NO_MATHJAX}<p><b>{html.escape(self.headline())}</b><br>{said}</p>"
            f'<table style="margin-left: 0; table-layout: auto">{table}</table></div>'
        )


@dataclass(frozen=True, repr=False)
class Estimate:
    """Of all the launches of a call. Never a measurement."""

    launches: list[LaunchEstimate]
    card: Card

    @property
    def us(self) -> float:
        """NaN if that of any launch is, or if there is none."""
        return math.fsum(launch.us for launch in self.launches) if self.launches else math.nan

    @property
    def gbps(self) -> float:
        return self._rate("gbps")

    @property
    def gflops(self) -> float:
        return self._rate("gflops")

    def _rate(self, name: str) -> float:
        done = math.fsum(getattr(launch, name) * launch.us for launch in self.launches)
        return done / self.us if self.us else 0.0

    @property
    def limit(self) -> str:
        """That of the longest launch."""
        return self._longest()[0].limit if self.launches else "cannot tell: nothing was launched"

    def _longest(self) -> list[LaunchEstimate]:
        return sorted(self.launches, key=lambda x: -math.inf if math.isnan(x.us) else -x.us)

    def plot(self) -> None:
        """Draw the roofline, with each launch on it."""
        import matplotlib.pyplot as plt  # which is slow to import

        from th2aten_cuda.estimator.roofline import draw

        draw(plt.figure(), self.card, self._points())

    def _points(self) -> list[tuple[str, str, float, float]]:
        number = {id(x): f"{k}. " for k, x in enumerate(self.launches, 1) if len(self.launches) > 1}
        shown = ((number.get(id(x), "") + x.name, x) for x in self._shown())
        return [(name, x.arithmetic, x.intensity, x.gflops) for name, x in shown]

    def _shown(self) -> list[LaunchEstimate]:
        longest = set(map(id, self._longest()[:MOST_SHOWN]))
        return [launch for launch in self.launches if id(launch) in longest]

    def _opening(self) -> str:
        count = len(self.launches)
        if not count:
            return "No kernel of th2aten's was launched, so there is nothing to estimate."
        if count == 1 or math.isnan(self.us) or self.launches[0].fills:
            return ""
        about = "at least" if any(launch.lacks for launch in self.launches) else "about"
        shown = f" The {MOST_SHOWN} longest follow." if count > MOST_SHOWN else ""
        time = f"{about} {duration(self.us)} for {count:,} launches"
        return f"Estimate for {self.card.short_name}: {time}.{shown}"

    def __repr__(self) -> str:
        each = [f"{x.name}, {shape(x.grid, x.block)}\n{x!r}" for x in self._shown()]
        return "\n\n".join(filter(None, [self._opening(), *each]))

    def _repr_html_(self) -> str:
        each = [
            f"<p><code>{html.escape(x.name)}</code>, {shape(x.grid, x.block)}</p>{x._repr_html_()}"
            for x in self._shown()
        ]
        opening = f"<p><b>{html.escape(self._opening())}</b></p>" if self._opening() else ""
        return f"{NO_MATHJAX}{opening}{'<hr>'.join(each)}{self._picture()}</div>"

    def _picture(self) -> str:
        if not any(launch.intensity > 0 for launch in self.launches):
            return ""
        from matplotlib.figure import Figure

        from th2aten_cuda.estimator.roofline import draw

        figure, png = Figure(), io.BytesIO()
        draw(figure, self.card, self._points())
        figure.savefig(png, format="png", dpi=80)
        data = base64.b64encode(png.getvalue()).decode()
        return (
            f'<img alt="The roofline" style="max-width: 100%" src="data:image/png;base64,{data}">'
        )
