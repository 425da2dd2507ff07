"""How threads work together: a tree and shuffles, drawn from a simulated launch, and tiles."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from th2aten_course.threads import BLOCK_COLOURS
from th2aten_cuda.cpu.access_log import SHUFFLE
from th2aten_cuda.cpu.job import ATOMIC, READ, WRITE
from th2aten_cuda.simulator import Report
from th2aten_cuda.simulator.viewer.scene import Scene

BLUE, YELLOW, GREEN = BLOCK_COLOURS[:3]
GREY, INK = "#EEEEEE", "#555555"
PITCH = 2.2  # from one row of boxes to the next
MAX_ROWS, MAX_COLUMNS = 12, 32

Row = tuple[str, dict[int, str], str]  # a label, the text of each box that has one, and a colour
Link = tuple[int, int, int, int]  # from a row and a column, to a row and a column


def tree(launch: Report, title: str) -> None:
    """A row for each time that the first block writes to shared memory, and lines for reads."""
    scene = _first_block(launch)
    shared = [k for k, array in enumerate(scene.arrays) if array.region.space == "shared"]
    events = scene.events[np.isin(scene.events["array"], shared)]
    rows: list[Row] = []
    links: list[Link] = []
    row_of: dict[int, int] = {}  # where each element was last written
    reads: dict[int, list[tuple[int, int]]] = {}  # each thread's, since its last write
    for step in np.unique(events["step"]):
        now = events[events["step"] == step]
        for thread, offset in now[now["kind"] == READ][["thread", "offset"]].tolist():
            if offset in row_of:
                reads.setdefault(thread, []).append((row_of[offset], offset))
        writes = now[now["kind"] != READ]
        for thread, offset in writes[["thread", "offset"]].tolist():
            links += [(*source, len(rows), offset) for source in reads.pop(thread, [])]
            row_of[offset] = len(rows)
        if len(writes):
            rows.append((_line(scene, writes), _values(scene, writes, "offset"), YELLOW))
    _draw(rows, links, title, "element")


def shuffles(launch: Report, title: str) -> None:
    """What the first warp's lanes offer at each shuffle, who takes it, and what they then store."""
    scene = _first_block(launch)
    events = scene.events[(scene.events["thread"] < 32) & (scene.events["kind"] != READ)]
    rows: list[Row] = []
    links: list[Link] = []
    takers: set[int] = set()  # in the step before, if that was a shuffle
    for step in np.unique(events["step"]):
        now = events[events["step"] == step]
        taken, stored = now[now["kind"] == SHUFFLE], now[np.isin(now["kind"], (WRITE, ATOMIC))]
        if len(taken):
            pairs = taken[["offset", "thread"]].tolist()
            links += [(len(rows), source, len(rows) + 1, lane) for source, lane in pairs]
            rows.append((f"{_line(scene, taken)}\noffered", _values(scene, taken, "offset"), BLUE))
            takers = {lane for _, lane in pairs}
        if len(stored) and takers:
            values = _values(scene, stored, "thread")
            links += [(len(rows) - 1, lane, len(rows), lane) for lane in values.keys() - takers]
            rows.append(("stored", values, YELLOW))
            takers = set()
    _draw(rows, links, title, "lane")


def _first_block(launch: Report) -> Scene:
    scene = Scene(launch.trace, block=0)
    scene.events = scene.events[scene.events["block"] == 0]
    return scene


def _line(scene: Scene, events: np.ndarray) -> str:
    return f"line {scene.rerun.places[events['site'][0]][1]}"


def _values(scene: Scene, events: np.ndarray, column: str) -> dict[int, str]:
    texts = ["?" if x is None else f"{float(x):.3g}" for x in scene.rerun.values(events)]
    return dict(zip(events[column].tolist(), texts, strict=True))


def _draw(rows: list[Row], links: list[Link], title: str, across: str) -> None:
    rows = rows[:MAX_ROWS]
    used = [*(column for _, boxes, _ in rows for column in boxes), *(link[3] for link in links)]
    width = min(max(used, default=0) + 1, MAX_COLUMNS)
    _, ax = plt.subplots(figsize=(8.5, 0.7 + 0.58 * len(rows)), layout="constrained")
    ax.text(-0.3, -0.45, across, ha="right", va="center", size=8, color=INK)
    for column in range(width):
        ax.text(column + 0.5, -0.45, str(column), ha="center", va="center", size=7, color=INK)
    for k, (label, boxes, colour) in enumerate(rows):
        ax.text(-0.3, k * PITCH + 0.5, label, ha="right", va="center", size=8)
        for column in range(width):
            fill = colour if column in boxes else GREY
            ax.add_patch(Rectangle((column + 0.04, k * PITCH), 0.92, 1, facecolor=fill))
            text, size = boxes.get(column, ""), 9 if width <= 16 else 7
            ax.text(column + 0.5, k * PITCH + 0.54, text, ha="center", va="center", size=size)
    for above, source, below, column in links:
        if below < len(rows) and max(source, column) < width:
            ys = above * PITCH + 1, below * PITCH
            ax.plot((source + 0.5, column + 0.5), ys, color=INK, lw=0.7, zorder=0)
    ax.set(xlim=(-0.09 * width, width), ylim=(max(len(rows), 1) * PITCH - 1.1, -0.9))
    ax.set_title(title, loc="left", size=11)
    ax.set_axis_off()


def tiles(title: str, count: int = 3) -> None:
    """The tiles of `a` and `b` that a block holds in each step, with `count` tiles a side."""
    figure, axes = plt.subplots(1, count, figsize=(8.5, 3.3), layout="constrained")
    row, column, apart = 1, count - 1, count + 0.4
    for step, ax in enumerate(np.atleast_1d(axes)):
        _matrix(ax, "a", (0, apart), count, [(row, k) for k in range(count)], step, BLUE)
        _matrix(ax, "b", (apart, 0), count, [(k, column) for k in range(count)], step, GREEN)
        _matrix(ax, "y", (apart, apart), count, [(row, column)], 0, YELLOW)
        ax.text(0, 0.6, f"step {step + 1}", size=10, weight="bold")
        ax.text(0, 1, "load two tiles,\nwait,\nmultiply and add,\nwait", va="top", size=8)
        ax.set(xlim=(-0.1, 2 * apart), ylim=(2 * apart, -0.1), aspect="equal")
        ax.set_axis_off()
    figure.suptitle(title, x=0.01, ha="left", size=11)


def _matrix(
    ax: Axes,
    name: str,
    corner: tuple[float, float],
    count: int,
    needed: list[tuple[int, int]],
    now: int,
    colour: str,
) -> None:
    """The `needed` tiles are pale, and that of number `now` is in full colour."""
    left, top = corner
    for place in np.ndindex(count, count):
        fill, is_now = colour if place in needed else GREY, place == needed[now]
        alpha = 0.35 if place in needed and not is_now else 1
        box = Rectangle((left + place[1], top + place[0]), 1, 1, fc=fill, ec="white", alpha=alpha)
        ax.add_patch(box)
    row, column = needed[now]
    ax.text(left + column + 0.5, top + row + 0.53, name, ha="center", va="center", weight="bold")
