"""The outcome of a check, as data, as text and as a grid for a notebook."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from html import escape

from torch import Tensor

from th2aten_check.guards import GuardedBuffer
from th2aten_check.sample import Sample
from th2aten_check.shapes import Sizes, as_shape, format_sizes

# A word and a sign carry the meaning. The tints are translucent, to suit light and dark themes.
STYLES = {
    "pass": ("✓ pass", "rgba(0, 158, 115, 0.18)"),
    "FAIL": ("<b>✗ FAIL</b>", "rgba(213, 94, 0, 0.38)"),
    "refused": ("○ refused", "transparent"),
    "-": ("–", "transparent"),
}


@dataclass(frozen=True)
class Failure:
    case: str
    kind: str  # a short name for the cause
    cause: str
    detail: str  # the first wrong element, or whatever else was seen
    index: tuple[int, ...] | None
    sample: Sample = field(repr=False)
    device: str

    def inputs(self) -> list[Tensor]:
        """Fresh copies of the failing inputs, with the same strides and alignment."""
        pairs = enumerate(zip(self.sample.values, self.sample.layouts, strict=True))
        tensors = [GuardedBuffer(x, layout, self.device, k).tensor for k, (x, layout) in pairs]
        return tensors[:1] * len(tensors) if self.sample.same else tensors


@dataclass(frozen=True)
class CaseResult:
    status: str  # a key of STYLES
    reason: str = ""  # why some or all of it was not checked
    failure: Failure | None = None
    sizes: tuple[Sizes, ...] = ()  # of the letters, in each call that passed


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found. It is true if `ok`, so that `assert report` means what it says."""

    title: str
    cells: dict[tuple[str, str], CaseResult]  # by case and dtype
    omitted: tuple[str, ...] = ()  # what no cell covers

    @property
    def ok(self) -> bool:
        """Something was checked, and nothing failed."""
        return not self.failures and any(cell.status == "pass" for cell in self.cells.values())

    @property
    def failures(self) -> list[Failure]:
        """One for each failed cell, smallest first."""
        failures = [cell.failure for cell in self.cells.values() if cell.failure]
        return sorted(failures, key=lambda failure: (failure.kind != "crash", failure.sample.size))

    @property
    def not_checked(self) -> list[str]:
        """A line for each thing that was not tried, with the reason."""
        cases, dtypes = self._axes()
        groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
        first: dict[str, str] = {}  # of the reasons that differ only in sizes and strides
        for key, cell in self.cells.items():
            if cell.reason:
                reason = first.setdefault(
                    re.sub(r"[(\[][\d, ]*[)\]]", "", cell.reason), cell.reason
                )
                groups[textwrap.shorten(reason, 400)].append(key)
        lines = []
        for reason, keys in groups.items():
            rows, columns = (list(dict.fromkeys(axis)) for axis in zip(*keys, strict=True))
            what = ", ".join(rows) if rows != cases else "every case"
            what += f" in {', '.join(columns)}" if columns != dtypes else ""
            lines.append(f"{what}: {reason}")
        return [*lines, *self.omitted]

    @property
    def largest(self) -> dict[str, int]:
        """With `shapes`, the largest size of each letter in a case that passed."""
        found: dict[str, int] = {}
        for sizes in (sizes for cell in self.cells.values() for sizes in cell.sizes):
            found |= {x: max(math.prod(as_shape(n)), found.get(x, 0)) for x, n in sizes.items()}
        return found

    def assert_ok(self) -> None:
        """Raise an AssertionError that holds the whole report, unless it is `ok`."""
        if not self.ok:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        return self.ok

    def _axes(self) -> tuple[list[str], list[str]]:
        cases, dtypes = (list(dict.fromkeys(axis)) for axis in zip(*self.cells, strict=True))
        return cases, dtypes

    def _summary(self) -> str:
        count = Counter(cell.status for cell in self.cells.values())
        word = "OK" if self.ok else "FAILED" if self.failures else "NOTHING CHECKED"
        rest = count["refused"] + count["-"]
        return f"{word}: {count['pass']} passed, {count['FAIL']} failed, {rest} not checked"

    def _findings(self) -> list[tuple[str, str]]:
        if not self.failures:
            return [("Largest sizes", format_sizes(self.largest))] if self.largest else []
        first = self.failures[0]
        return [
            ("Smallest failing case", f"{first.case}: {first.sample}"),
            ("What happened" if first.index is None else "First wrong element", first.detail),
            ("Likely cause", first.cause),
        ]

    def __repr__(self) -> str:
        cases, dtypes = self._axes()
        rows = [["", *dtypes]]
        rows += [[case, *(self.cells[case, dtype].status for dtype in dtypes)] for case in cases]
        width = max(map(len, cases)) + 2
        grid = [row[0].ljust(width) + " ".join(f"{x:9}" for x in row[1:]).rstrip() for row in rows]
        findings = [f"{name}: {text}" for name, text in self._findings()]
        omissions = ["Not checked:", *(f"- {line}" for line in self.not_checked)]
        blocks = [
            [self.title, self._summary()],
            grid,
            findings,
            omissions if self.not_checked else [],
        ]
        return "\n\n".join("\n".join(map(wrap, block)) for block in blocks if block)

    def _repr_html_(self) -> str:
        cases, dtypes = self._axes()
        rows = ["<tr><th></th>" + "".join(f"<th>{dtype}</th>" for dtype in dtypes) + "</tr>"]
        for case in cases:
            cells = "".join(html_cell(self.cells[case, dtype]) for dtype in dtypes)
            rows.append(f"<tr><th>{case}</th>{cells}</tr>")
        findings = "".join(
            f'<p style="white-space: pre-wrap"><b>{name}:</b> {escape(text)}</p>'
            for name, text in self._findings()
        )
        omissions = "".join(f"<li>{escape(line)}</li>" for line in self.not_checked)
        return (
            # The classes stop MathJax from reading a $ in an error message as mathematics.
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{self._summary()}</b><br>{escape(self.title)}</p>{findings}"
            f'<table style="margin-left: 0">{"".join(rows)}</table>'
            + (f"<p><b>Not checked:</b></p><ul>{omissions}</ul>" if omissions else "")
            + "</div>"
        )


def wrap(text: str) -> str:
    """Long lines folded. A compiler's message keeps its own line breaks."""
    return text if "\n" in text else textwrap.fill(text, 120, subsequent_indent="  ")


def html_cell(cell: CaseResult) -> str:
    text, tint = STYLES[cell.status]
    tip = f"{cell.failure.detail}\n{cell.failure.cause}" if cell.failure else cell.reason
    title = f' title="{escape(tip)}"' if tip else ""
    return f'<td style="background: {tint}; padding: 0.2em 0.8em"{title}>{text}</td>'
