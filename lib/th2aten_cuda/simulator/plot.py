"""What one warp touched: its lanes above, and the sectors or the banks that they reach below."""

import textwrap
from collections import defaultdict

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from th2aten_cuda.simulator.line import Line

USED, WASTED, CONFLICT, IDLE = "#0072B2", "#DDDDDD", "#D55E00", "#FFFFFF"
MAX_PANELS = 4


def draw(name: str, every: list[Line], number: int | None, figure: Figure | None = None) -> None:
    """A panel for each access on line `number`, or with None, for the most wasteful ones."""
    lines = [line for line in every if number in (None, line.number)]
    if not lines:
        known = ", ".join(dict.fromkeys(str(line.number) for line in every)) or "none"
        raise ValueError(f"plot: no access to draw there. The lines that touch memory: {known}")
    if number is None:  # the worst of each kind
        by_waste = sorted(lines, key=lambda line: (round(line.waste, 1), line.requests))
        worst = {(line.memory, line.action): line for line in by_waste}
        chosen = [line for line in by_waste if line in worst.values()][-MAX_PANELS:]
        lines = [line for line in lines if line in chosen]
    figure = figure or plt.figure(layout="constrained")
    figure.set_size_inches(9, 0.3 + 2.05 * len(lines))
    figure.suptitle(
        _label(f"{name}: what one warp touched (simulated)", 90), x=0.005, ha="left", size=12
    )
    for line, ax in zip(lines, figure.subplots(len(lines), squeeze=False).flat, strict=True):
        finding = (_banks if line.memory == "shared" else _sectors)(line, ax)
        for lane in range(32):
            active = lane in line.worst.addresses
            ax.add_patch(
                Rectangle((lane + 0.08, 0), 0.84, 0.5, fc=IDLE, ec="#444" if active else WASTED)
            )
            ax.text(
                lane + 0.5,
                0.27,
                str(lane),
                size=7,
                ha="center",
                va="center",
                alpha=1 if active else 0.3,
            )
        ax.text(-0.3, 0.27, "lanes", size=8, ha="right", va="center")
        where = f"warp {line.worst.warp} of block {line.worst.block}"
        title = (
            f"{line.memory.capitalize()} {line.action} of {line.worst.array}, {where}: {finding}"
        )
        ax.set_title(_label(title, 110), loc="left", size=10, pad=16)
        source = _label(f"line {line.number}:  {line.text}", 120)
        ax.text(0, 1.02, source, family="monospace", size=8, color="#444", transform=ax.transAxes)
        ax.set(xlim=(-2.2, 32.2), ylim=(3.5, -0.1))
        ax.set_axis_off()


def _label(text: str, width: int) -> str:
    return textwrap.shorten(text, width, placeholder=" …").replace("$", r"\$")


def _sectors(line: Line, ax: Axes) -> str:
    """Each sector is a box of 32 bytes, with the bytes that were asked for filled in."""
    request = line.worst
    used = {at + k for at in request.addresses.values() for k in range(request.width)}
    sectors = sorted({byte // 32 for byte in used})
    room = 32 / max(len(sectors), 4)
    left = {s: (32 - room * len(sectors)) / 2 + (k + 0.06) * room for k, s in enumerate(sectors)}
    scale = 0.88 * room / 32
    for sector, x in left.items():
        ax.add_patch(Rectangle((x, 2), 32 * scale, 0.7, fc=WASTED, ec="#444", lw=0.6))
        if len(sectors) <= 16 or sectors.index(sector) % 2 == 0:
            ax.text(x + 16 * scale, 2.85, str(sector), size=7, ha="center", va="top")
    for lane, at in request.addresses.items():
        x = left[at // 32] + at % 32 * scale
        ax.add_patch(Rectangle((x, 2), request.width * scale, 0.7, fc=USED, ec=IDLE, lw=0.3))
        ax.plot([lane + 0.5, x + request.width * scale / 2], [0.5, 2], color=USED, lw=0.7)
    ax.text(-0.3, 2.35, "sectors", size=8, ha="right", va="center")
    count = f"{len(sectors)} sector{'s' if len(sectors) > 1 else ''}"
    return f"{count} for {len(used)} bytes, so {len(used) / (32 * len(sectors)):.0%} is used (blue)"


def _banks(line: Line, ax: Axes) -> str:
    """Each bank is a box, with the number of different words that it must give."""
    request, words = line.worst, defaultdict(set)
    for at in request.addresses.values():
        for word in range(at // 4, (at + request.width - 1) // 4 + 1):
            words[word % 32].add(word)
    least = -(-sum(map(len, words.values())) // 32)
    for bank in range(32):
        count = len(words[bank])
        colour = CONFLICT if count > least else USED if count else WASTED
        ax.add_patch(Rectangle((bank + 0.08, 2), 0.84, 0.7, fc=colour, ec="#444", lw=0.6))
        ax.text(
            bank + 0.5,
            2.37,
            str(count or ""),
            size=8,
            color=IDLE,
            ha="center",
            va="center",
            weight="bold",
        )
        ax.text(bank + 0.5, 2.85, str(bank), size=7, ha="center", va="top")
    for lane, at in request.addresses.items():
        colour = CONFLICT if len(words[at // 4 % 32]) > least else USED
        ax.plot([lane + 0.5, at // 4 % 32 + 0.5], [0.5, 2], color=colour, lw=0.7)
    ax.text(-0.3, 2.35, "banks", size=8, ha="right", va="center")
    most = max(map(len, words.values()))
    if most > least:
        return f"one bank must give {most} different words, so {most} passes"
    return f"no bank has more than {most} word{'s' if most > 1 else ''} to give"
