"""Recordings as tables. Text from a recording stays text: nothing in it is read as markup."""

import html
import re
from collections.abc import Iterable, Sequence

from th2aten_check.bench.recording import Recording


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


def summary(recording: Recording, wall: bool) -> tuple[list[str], list[list[str]]]:
    """Each case at its largest size: GB/s, or µs for the cases that have a single size."""
    keys = dict.fromkeys((s.op, s.case, s.dtype) for s in recording.series if s.op != "ceiling")
    chosen = {key: recording.select(*key) for key in keys}
    chosen = {key: found for key, found in chosen.items() if (not found["tuned"].ceiling) == wall}
    names = list(dict.fromkeys(name for found in chosen.values() for name in found))
    rows = []
    for key, found in chosen.items():
        tuned = found["tuned"]
        values = {name: (s.us if wall else s.gbps)[-1] for name, s in found.items()}
        row = [*key, *(figure(values[name]) if name in values else "" for name in names)]
        row.append(f"{found['torch'].us[-1] / tuned.us[-1]:.2f}×")
        ceiling = recording.ceiling(tuned.ceiling)
        rows.append([*row, f"{tuned.gbps[-1] / ceiling:.1%}"] if ceiling else row)
    return ["op", "case", "dtype", *names, "tuned ÷ torch", *["of ceiling"] * (not wall)], rows
