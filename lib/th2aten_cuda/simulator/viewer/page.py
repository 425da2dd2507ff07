"""A view as a piece of HTML that needs no server: its data, its script, and a still picture."""

import base64
import html
import json
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from th2aten_cuda.simulator.trace import Trace
from th2aten_cuda.simulator.viewer.excerpt import excerpt
from th2aten_cuda.simulator.viewer.scene import Scene
from th2aten_cuda.simulator.viewer.still import WIDTH, still

MAX_BYTES = 280_000  # of the whole output, which has the still picture twice
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"></head><body>{view}</body></html>
"""


class View:
    """What `launch.view()` gives. A notebook shows it; anywhere else, `save` it."""

    def __init__(self, scene: Scene) -> None:
        data, shrink = excerpt(scene, 1), 1
        self._title, self._png = data["title"], still(data)
        self._text = _summary(data)
        room = MAX_BYTES - len(self._html("")) - len(self._png) * 4 // 3
        while len(packed := _packed(data)) > room and shrink <= len(scene.events) + 2**12:
            shrink *= max(2, len(packed) // max(room, 1))
            data = excerpt(scene, shrink)
        self._packed, self._text = packed, _summary(data)

    def _html(self, packed: str) -> str:
        """Where no script runs, as on GitHub, the unknown element is just its picture."""
        style, script = (_asset(f"viewer.{suffix}") for suffix in ("css", "js"))
        # A page may hold views from several releases, and an element is defined only once.
        tag = f"th2aten-view-{zlib.crc32((style + script).encode()):08x}"
        return (
            f'<{tag} data-launch="{packed}" data-lm-suppress-shortcuts="true">'
            f'<img src="data:image/png;base64,{base64.b64encode(self._png).decode()}" '
            f'alt="{html.escape(self._text)}" width="{WIDTH}" style="max-width: 100%"></{tag}>'
            f'<script>if (!customElements.get("{tag}")) (function (TAG, STYLE) {{\n{script}\n}})'
            f'("{tag}", {json.dumps(style)});</script>'
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a page for any browser, or with a name that ends in .png, the still picture.

        >>> launch.view().save("launch.html")
        """
        file = Path(path)
        if file.suffix.lower() not in (".html", ".htm", ".png"):
            raise ValueError(f"save: the name must end in .html or .png, not {file.name!r}")
        page = PAGE.format(title=html.escape(self._title), view=self._repr_html_()).encode()
        file.write_bytes(self._png if file.suffix.lower() == ".png" else page)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html(self._packed)

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self._png, {"width": WIDTH, "alt": self._text}


def view(trace: Trace, expected: Any, block: Any, rtol: Any, atol: Any) -> View:
    return View(Scene(trace, expected, block, rtol, atol))


def _summary(data: dict[str, Any]) -> str:
    told = [finding["text"] for finding in data["findings"]] + data["notes"]
    return " ".join([f"A view of {data['title']}, simulated.", *told])


def _asset(name: str) -> str:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in map(str.strip, lines) if line and not line.startswith("//"))


def _packed(data: dict[str, Any]) -> str:
    """Deflated JSON. Arrays go as differences, and a value as "" if its element last had it too."""

    def differences(numbers: np.ndarray) -> dict[str, Any]:
        return {"differences": np.diff(numbers.astype(np.int64), prepend=0).tolist()}

    events, last, values = data["events"], {}, []  # type: ignore[var-annotated]
    elements = zip(events["array"].tolist(), events["offset"].tolist(), strict=True)
    for element, value in zip(elements, events["value"], strict=True):
        values.append("" if last.get(element) == value else value)
        last[element] = value
    whole = data | {"events": events | {"value": values}}
    text = json.dumps(whole, default=differences, separators=(",", ":"))
    return base64.urlsafe_b64encode(zlib.compress(text.encode())).decode()
