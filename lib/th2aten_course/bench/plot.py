"""One case of the ops' benchmark as a plot."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from th2aten_check.bench.plot import draw, escape_math, new_axes, note_source
from th2aten_check.bench.recording import Recording


def bandwidth(
    recording: Recording,
    op: str,
    case: str = "contiguous",
    dtype: str = "float32",
    *,
    contenders: Iterable[str] = ("before", "aten", "cupy", "tuned", "torch"),
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Plot one case of a recording. The default title compares the last of our rungs with torch."""
    found = recording.select(op, case, dtype)
    curves = {name: found[name] for name in contenders if name in found}
    if not curves:
        raise ValueError(f"The recording has no {op} ({case}, {dtype}) by those contenders")
    ax = ax or new_axes()
    kind = next(iter(curves.values())).ceiling
    ceiling = recording.ceiling(kind)
    draw(ax, curves, {f"{kind} ceiling": ceiling} if ceiling else {})
    ours = [name for name in ("before", "aten", "cupy", "tuned") if name in curves]
    if not title and ours and "torch" in found:
        speed = found["torch"].us[-1] / found[ours[-1]].us[-1]
        title = f"{op}: at the largest size, {ours[-1]} runs at {speed:.2f}× torch's speed"
    ax.set_title(escape_math(title or op), loc="left", fontsize=11)
    note_source(ax, f"{dtype}, {case}; {recording.label}")
    return ax
