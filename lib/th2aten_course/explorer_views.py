"""What the explorer shows: figures as PNG, and the rest as HTML."""

import html
import io
import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, StrMethodFormatter
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from th2aten.rungs.names import RUNGS
from th2aten_check.bench import Recording, Series, plot
from th2aten_check.bench.tables import figure
from th2aten_course.explorer_kernels import Choice, Kernel, launched, simulated
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.launch import H100
from th2aten_cuda.simulator import Report
from th2aten_cuda.simulator.plot import draw

SIMULATED_SIZE = 2**16
NO_NVRTC = (
    "PTX comes from NVRTC, which needs CuPy, and this machine does not have them. "
    "The lessons show PTX that was recorded."
)

STAND_IN_PTX = (
    "This is the PTX of the kernel's strings alone, applied to one element a thread, and not of "
    "what CuPy builds. CuPy adds its own loop and indexing, and flushes subnormals."
)


class View(NamedTuple):
    html: str
    png: bytes = b""
    alt: str = "A plot of bandwidth against size. The table below has the chosen size's figures."


def power(size: int) -> str:
    if size.bit_count() != 1:
        return f"{size:,}"
    return "2" + str(size.bit_length() - 1).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def one_line(text: str, most: int = 200) -> str:
    """Text from a file, without line breaks or control characters, and not too long."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def literal(text: str) -> str:
    """HTML for text from a file. Inside <code>, Jupyter does not look for $mathematics$ either."""
    return f"<code>{html.escape(one_line(text))}</code>"


def ladder(choice: Choice, recording: Recording) -> View:
    """Every rung of one recording, with the chosen rung and size marked."""
    found = recording.select(*choice.case)
    if choice.rung not in found:
        return View(f"<p>What was {literal(recording.label)} has no {_describe(choice)}.</p>")
    curves = {name: found[name] for name in (*RUNGS, "torch") if name in found}
    series = curves[choice.rung]
    ceiling = recording.ceiling(series.ceiling)
    sheet = _new_figure()
    ax = sheet.subplots()
    plot.draw(ax, curves, {f"{one_line(series.ceiling, 10)} ceiling": ceiling} if ceiling else {})
    title = f"{choice.op}: {choice.rung} was not measured at {power(choice.size)} elements"
    if point := _at(series, choice.size):
        ax.plot(choice.size, point[1], "o", ms=14, mfc="none", mec="black", clip_on=False)
        title = f"{choice.op}: {choice.rung} reaches {figure(point[1])} GB/s"
        title += f" at {power(choice.size)} elements"
    plot.note_source(ax, f"{choice.dtype}, {choice.layout}; {one_line(recording.label, 90)}")
    rows = [
        [f"<b>{name}</b>" if name == choice.rung else name, *_figures(recording, name, choice)]
        for name in curves
    ]
    _mark(ax, title, choice)
    return View(_table("rung", rows, choice), _png(sheet))


def cards(choice: Choice, recordings: Mapping[str, Recording]) -> View:
    """The chosen rung in every recording, each with its own ceiling. CPUs get their own axes."""
    found = {name: r.select(*choice.case).get(choice.rung) for name, r in recordings.items()}
    devices = sorted({recordings[name].device for name in found if found[name]}, reverse=True)
    sheet = _new_figure(4.2 + 0.2 * sum(map(bool, found.values())))
    panels = sheet.subplot_mosaic([[*devices[:1], *devices]], sharex=True) if devices else {}
    colours = itertools.cycle(colour for colour, _ in plot.OTHERS)
    markers = itertools.cycle("osD^vP*")  # with five colours, enough for a class of 35
    rows, curves = [], []
    for number, (name, recording) in enumerate(recordings.items(), start=1):
        said = f"{number}. {literal(name)}<br>{literal(recording.label)}"
        rows.append([said, *_figures(recording, choice.rung, choice), ""])
        colour, marker = next(colours), next(markers)
        if series := found[name]:
            ax, gbps = panels[recording.device], series.gbps
            label = plot.escape_math(
                f"{number}. {one_line(name, 24)}: {one_line(recording.label, 70)}"
            )
            curves += ax.plot(series.sizes, gbps, color=colour, marker=marker, ms=5, label=label)
            if ceiling := recording.ceiling(series.ceiling):
                ax.axhline(ceiling, color=colour, ls=":", lw=1)
                rows[-1][-1] = f"{gbps[-1] / ceiling:.0%} at {power(series.sizes[-1])}"
    table = _table("recording", rows, choice, "at its largest")
    if not curves:
        return View(f"<p>No recording has {_describe(choice)}.</p>{table}")
    for device, ax in panels.items():
        ax.set_xscale("log", base=2)
        ax.set(xlabel="elements", ylabel="GB/s (dotted: the ceiling)", ylim=(0, None))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
        speeds = [
            point[1]
            for name, recording in recordings.items()
            if recording.device == device and (point := _at(found[name], choice.size))
        ]
        span = " to ".join(dict.fromkeys(figure(f(speeds)) for f in (min, max) if speeds))
        kind = "GPU" if device == "cuda" else "CPU"
        _mark(ax, f"{kind}: {f'{span} GB/s' if span else 'not measured'}", choice, len(panels))
    sheet.suptitle(f"{_describe(choice)} at {power(choice.size)} elements", fontsize=11)
    sheet.legend(handles=curves, loc="outside lower left", frameon=False, fontsize=9)
    return View(table, _png(sheet))


def listings(kernel: Kernel) -> Iterable[tuple[str, str, str]]:
    """A caption, a language and the code, for each part of a kernel's source."""
    if kernel.strings:
        yield "the strings that CuPy is given", "python", kernel.strings
    for path, code in kernel.sources().items():
        yield path, "cpp", code


def card_for(recording: Recording) -> str:
    """Whose kernels go with a recording. An H200 has an H100's SMs, so it gets the same ones."""
    return "H200" if recording.device == "cuda" and "H200" in recording.hardware else "H100"


def source(choice: Choice, card: str) -> View:
    parts = {part: None for kernel in launched(choice) for part in listings(kernel)}
    code = "".join(f"<p><i>{caption}</i></p>{_code(*rest)}" for caption, *rest in parts)
    return View(launches(choice, card) + code)


def launches(choice: Choice, card: str) -> str:
    items = "".join(f"<li>{literal(k.name)} on {k.grid}</li>" for k in launched(choice))
    return f"<p>On an {card}, this call launches:</p><ol>{items}</ol>"


def ptx(choice: Choice, card: str) -> View:
    if not nvrtc.available():
        return View(f"<p>{NO_NVRTC}</p>")
    parts = {
        f"<p>{literal(kernel.name)}, compiled for an {card} (sm_90). "
        f"{STAND_IN_PTX if kernel.strings else ''}</p>{_code('text', kernel.ptx())}": None
        for kernel in launched(choice)
    }
    return View("".join(parts))


def traffic(choice: Choice, card: str) -> View:
    """What the simulator counts for the call's kernels, and one warp of the busiest."""
    size = min(choice.size, SIMULATED_SIZE)
    reports, sheet = simulated(choice._replace(size=size)), _new_figure()
    busiest = max(reports, key=lambda report: report.load_sectors + report.store_sectors)
    draw(busiest.name, busiest.lines, None, sheet)
    parts = [f"<p>Counted by the simulator at {power(size)} elements, on an {card}'s grid.</p>"]
    stops_early = (choice.layout, choice.rung) == ("first differs", "tuned")
    if stops_early:
        parts.append(_early_exit(choice.size, size, busiest))
    # An estimate is for a pass over all of a large input.
    parts += [report.html(None if stops_early else card) for report in reports]
    alt = "The sectors and banks that one warp touches. The table below has the counts."
    return View("".join(parts), _png(sheet), alt)


def _early_exit(size: int, simulated_size: int, report: Report) -> str:
    """The simulated size fits in one step of the grid, so its counts cannot show the saving."""
    blocks = H100.resident_threads // report.block[0]
    first_step = min(size, blocks * simulated_size // report.grid[0])
    text = "A block loads its first elements before it can learn of a difference. "
    if first_step == size:
        return f"<p>{text}At {power(size)} elements that is all of both arrays.</p>"
    return (
        f"<p>{text}In the counts below, that is all of both arrays. At {power(size)} elements, the "
        f"{blocks} blocks that run at once start on <b>{first_step / size:.1%} of each array</b>, "
        "and each stops at the first step in which it sees the verdict.</p>"
    )


def _describe(choice: Choice) -> str:
    return f"{choice.op} ({choice.rung}, {choice.dtype}, {choice.layout})"


def _at(series: Series | None, size: int) -> tuple[float, float] | None:
    """Microseconds and GB/s, if that size was measured."""
    if series is None or size not in series.sizes:
        return None
    return series.us[series.sizes.index(size)], series.gbps[series.sizes.index(size)]


def _figures(recording: Recording, contender: str, choice: Choice) -> list[str]:
    found = recording.select(*choice.case)
    ours, torch = (_at(found.get(name), choice.size) for name in (contender, "torch"))
    if ours is None:
        return ["not measured", "", "", ""]
    ceiling = recording.ceiling(found[contender].ceiling)
    share = f"{ours[1] / ceiling:.0%}" if ceiling else ""
    return [*map(figure, ours), share, f"{torch[0] / ours[0]:.2f}×" if torch else ""]


def _table(first: str, rows: Sequence[Sequence[str]], choice: Choice, *more: str) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        style = "padding: 2px 12px; line-height: 1.4; text-align:"
        sides = zip(cells, ["left", *["right"] * (len(cells) - 1)], strict=True)
        return "".join(f'<{tag} style="{style} {side}">{cell}</{tag}>' for cell, side in sides)

    header = [first, f"µs at {power(choice.size)}", "GB/s", "of the ceiling", "speed ÷ torch's"]
    lines = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
    note = "<p>A rung that stops early skips most of these bytes, so it can pass any ceiling.</p>"
    table = f"<table><tr>{line('th', [*header, *more])}</tr>{lines}</table>"
    return table + note if choice.layout == "first differs" else table


def _new_figure(height: float = 4.2) -> Figure:
    return Figure(figsize=(8, height), dpi=90, layout="constrained")  # not one of pyplot's


def _mark(ax: Axes, title: str, choice: Choice, panels: int = 1) -> None:
    ax.axvline(choice.size, color="black", lw=8, alpha=0.08)
    ax.xaxis.set_major_locator(LogLocator(base=4**panels, numticks=12))  # sizes that are measured
    ax.set_title(title, loc="left", fontsize=11)


def _png(sheet: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the table has the name in any alphabet
        sheet.savefig(file, format="png")
    return file.getvalue()


def _code(language: str, code: str) -> str:
    style = "line-height: 1.3; padding: 8px; max-height: 32em; overflow: auto; color: black"
    formatter = HtmlFormatter(noclasses=True, prestyles=style)
    return highlight(code, get_lexer_by_name(language), formatter)
