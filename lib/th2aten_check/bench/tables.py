"""Markdown tables. Text stays text: nothing in a cell is read as markup."""

import html
import re
from collections.abc import Iterable, Sequence


def escape(text: object) -> str:
    """`text` as it must be written in Markdown to show as it is."""
    safe = html.escape(" ".join(str(text).split()), quote=False).replace("$", "&#36;")
    return re.sub(r"[\\`*\[\]|~]|(?<![^\W_])_", r"\\\g<0>", safe)


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Columns of numbers go to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    numeric = [
        all(re.fullmatch(r"[-−+]?[\d,.]*(e[-+]?\d+)?[%×]?", row[column]) for row in cells)
        for column in range(len(header))
    ]
    lines = [map(escape, header), ("--:" if n else ":--" for n in numeric)]
    return "\n".join(
        f"| {' | '.join(line)} |" for line in [*lines, *(map(escape, r) for r in cells)]
    )


def figure(value: float) -> str:
    """At least three significant digits, with no exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3}f}"
