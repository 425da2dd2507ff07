"""The step at which a view opens, as a PNG, for readers such as GitHub that run no script."""

import io
import textwrap
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from th2aten_cuda.cpu.faults.context import VERBS, position
from th2aten_cuda.cpu.job import ATOMIC, READ, WRITE

WIDTH, MAX_HEIGHT, MARGIN, SCALE = 840, 900, 10, 1.5  # SCALE: image pixels to one of the page's
LINE, CELL_HEIGHT, LABEL = 16, 17, 30
MAX_ROWS, MAX_COLUMNS, MAX_LINES = 16, 16, 16
INK, FAINT, RULE, RED = "#222222", "#777777", "#DDDDDD", "#D3301F"
FILLS = {"read": "#A9D6F2", "written": "#F5CF7A", "never written": "#CCCCCC"}
Box = tuple[float, float, float, float]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # matplotlib is slow to import

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSansMono.ttf", size * SCALE)


class _Canvas:
    def __init__(self) -> None:
        self.image = Image.new("RGB", (int(WIDTH * SCALE), int(2 * MAX_HEIGHT * SCALE)), "white")
        self.draw, self.y = ImageDraw.Draw(self.image), MARGIN

    def text(
        self, x: float, y: float, text: str, ink: str = INK, size: int = 12, anchor: str = "lm"
    ) -> None:
        self.draw.text((round(x * SCALE), round(y * SCALE)), text, ink, _font(size), anchor)

    def box(self, box: Box, fill: str | None, edge: str | None = None, width: int = 1) -> None:
        x, y, across, down = (k * SCALE for k in box)
        self.draw.rectangle((x, y, x + across, y + down), fill, edge, width)

    def paragraph(self, text: str, ink: str = INK) -> None:
        for line in textwrap.wrap(text, 112, max_lines=4):
            self.text(MARGIN, self.y + LINE / 2, line, ink)
            self.y += LINE

    def png(self) -> bytes:
        image = self.image.crop((0, 0, self.image.width, int((self.y + MARGIN) * SCALE)))
        out = io.BytesIO()
        image.quantize(32, Image.Quantize.FASTOCTREE).save(out, "PNG", optimize=True)
        return out.getvalue()


def still(data: dict[str, Any]) -> bytes:
    """`data` is an excerpt."""
    canvas, events, opening = _Canvas(), data["events"], data["opening"]
    step = -1 if opening is None else int(events["step"][opening])
    count = len(data["steps"]["line"])
    canvas.paragraph(f"{data['title']}, simulated: step {step + 1} of {count:,}")
    for finding in data["findings"]:
        canvas.paragraph(finding["text"], RED)
    canvas.paragraph("A still picture. Run the cell in Jupyter to step through the launch.", FAINT)
    canvas.y += 6
    _source(canvas, data, step)

    x: float = MARGIN
    bottom = canvas.y
    lit = _highlighted(data, step)
    arrays = {k: each for k, each in enumerate(data["arrays"]) if each and len(each["cells"])}
    rank = {k: (k not in events["array"][lit], arrays[k]["space"] != "shared") for k in arrays}
    for k in sorted(arrays, key=rank.__getitem__):
        grid = _Grid(data, k, step, lit, MAX_ROWS if len(arrays) <= 2 else MAX_ROWS // 2)
        if x + grid.width > WIDTH and x > MARGIN:
            x, canvas.y = MARGIN, bottom
        if canvas.y + grid.height > MAX_HEIGHT:
            break
        grid.draw(canvas, x)
        x, bottom = x + grid.width + 16, max(bottom, canvas.y + grid.height)
    canvas.y = bottom + 8
    for k, (label, fill) in enumerate([*FILLS.items(), ("wrong, or at fault", None)]):
        canvas.box((MARGIN + 130 * k, canvas.y, 12, 12), fill, None if fill else RED, 3)
        canvas.text(MARGIN + 130 * k + 18, canvas.y + 6, label, FAINT, 11)
    canvas.y += 12
    return canvas.png()


def _source(canvas: _Canvas, data: dict[str, Any], step: int) -> None:
    line_of = data["steps"]["line"]
    now = line_of[step] if step >= 0 else -1
    events = data["events"]
    faulty: dict[int, list[str]] = defaultdict(list)
    for side in data["sides"]:
        verb = (*VERBS, "", "", "")[events["kind"][side]]
        who = f"thread {position(events['thread'][side], data['block'])} {verb}"
        faulty[line_of[events["step"][side]]].append(who.strip())
    first = max(0, min(now - MAX_LINES // 2, len(data["lines"]) - MAX_LINES))
    for k, (_, number, text) in enumerate(data["lines"][first : first + MAX_LINES], first):
        if k == now:
            canvas.box((MARGIN, canvas.y, WIDTH - 2 * MARGIN, LINE), "#EEEEEE")
        if k in faulty:
            canvas.box((MARGIN, canvas.y, 3, LINE), RED)
        canvas.text(MARGIN + LABEL, canvas.y + LINE / 2, str(number), FAINT, anchor="rm")
        canvas.text(MARGIN + LABEL + 10, canvas.y + LINE / 2, text)
        if k in faulty:
            remark = f"{' ' * len(text)}  ← {', '.join(faulty[k])}"
            canvas.text(MARGIN + LABEL + 10, canvas.y + LINE / 2, remark, RED)
        canvas.y += LINE


def _highlighted(data: dict[str, Any], step: int) -> np.ndarray:
    """The two sides of a fault; or the way to a wrong element; or else all of this step."""
    events, opening = data["events"], data["opening"]
    if data["sides"]:
        return np.array(data["sides"])
    if opening is None or data["selected"] != (events["array"][opening], events["offset"][opening]):
        return np.flatnonzero(events["step"] == step)
    blocks = np.array(data["steps"]["block"])[events["step"]]
    is_own = (events["thread"] == events["thread"][opening]) & (blocks == blocks[opening])
    is_own[opening:] = False
    spent = np.setdiff1d(events["step"][is_own & (events["kind"] == WRITE)], step)
    is_source = is_own & (events["kind"] == READ) & ~np.isin(events["step"], spent)
    return np.r_[np.flatnonzero(is_source), opening]


class _Grid:
    """The part of one array that is nearest to what is highlighted."""

    def __init__(self, data: dict[str, Any], k: int, step: int, lit: np.ndarray, rows: int) -> None:
        self.array = array = data["arrays"][k]
        events, width = data["events"], array["width"]
        self.values = dict(zip(array["cells"].tolist(), array["start"], strict=True))
        is_done = (events["array"] == k) & (events["step"] <= step) & (events["kind"] != READ)
        if array["space"] == "shared" and step >= 0:
            blocks = np.array(data["steps"]["block"])
            is_done &= blocks[events["step"]] == blocks[step]
        self.values |= {events["offset"][e]: events["value"][e] for e in np.flatnonzero(is_done)}

        self.fills = {offset: {"never written"} for offset in array.get("missed", ())}
        own = [e for e in lit if events["array"][e] == k and events["kind"][e] <= ATOMIC]
        for e in own:
            kind = "read" if events["kind"][e] == READ else "written"
            self.fills.setdefault(events["offset"][e], set()).add(kind)
        marked = [f["element"] for f in data["findings"] if f["element"] and f["kind"] != "missed"]
        self.marked = [offset for at, offset in marked if at == k]

        touched = sorted(events["offset"][own].tolist())
        centre = [*self.marked, *touched[len(touched) // 2 :], *self.fills, array["cells"][0]][0]
        self.rows = _around(array["cells"] // width, centre // width, rows)
        self.columns = _around(array["cells"] % width, centre % width, MAX_COLUMNS)
        shown = (row * width + column for row in self.rows for column in self.columns)
        digits = max(len(_short(self.values.get(offset, ""))) for offset in shown)
        self.cell = min(max(digits, 2) * 6 + 8, (WIDTH - 2 * MARGIN - LABEL) // len(self.columns))
        shape = " × ".join(map(str, array["shape"]))
        self.title = f"{array['name']}: {array['space']}, {shape or 1}"
        self.width = max(LABEL + self.cell * len(self.columns), len(self.title) * 7.3)
        self.height = 2 * LINE + 6 + CELL_HEIGHT * len(self.rows)

    def draw(self, canvas: _Canvas, left: float) -> None:
        array, top = self.array, canvas.y + 2 * LINE + 6
        canvas.text(left, canvas.y + LINE, self.title)
        outlines = []
        for i, row in enumerate(self.rows):
            y, label = top + i * CELL_HEIGHT, row if array["matrix"] else row * array["width"]
            canvas.text(left + LABEL - 3, y + CELL_HEIGHT / 2, str(label), FAINT, 9, "rm")
            for j, column in enumerate(self.columns):
                x, offset = left + LABEL + j * self.cell, row * array["width"] + column
                if not i:
                    canvas.text(x + self.cell / 2, top - 6, str(column), FAINT, 9, "mm")
                if offset in self.values:
                    box = x, y, self.cell, CELL_HEIGHT
                    is_inside = 0 <= offset - array["low"] < array["count"]
                    fills = sorted(self.fills.get(offset, ()))
                    for k, fill in enumerate(fills):  # side by side
                        part = self.cell / len(fills)
                        canvas.box((x + k * part, y, part, CELL_HEIGHT), FILLS[fill])
                    canvas.box(box, None, RULE if is_inside else RED)
                    text = _short(self.values[offset])
                    if len(text) * 6 <= self.cell:
                        canvas.text(x + self.cell / 2, y + CELL_HEIGHT / 2, text, INK, 10, "mm")
                    outlines += [box] if offset in self.marked else []
        for box in outlines:
            canvas.box(box, None, RED, 3)


def _around(numbers: np.ndarray, centre: int, count: int) -> list[int]:
    distinct = np.unique(numbers).tolist()
    first = int(np.searchsorted(distinct, centre)) // count * count
    return distinct[max(0, min(first, len(distinct) - count)) :][:count]


def _short(text: str) -> str:
    if len(text) <= 5:
        return text
    if "j" in text:  # a complex number has no short form
        return "…"
    number = float(text)
    forms = (
        f"{number:.{digits}g}".replace("e+0", "e").replace("e-0", "e-") for digits in (4, 3, 2)
    )
    return next((form for form in forms if len(form) <= 5), f"{number:.0e}".replace("e+", "e"))
