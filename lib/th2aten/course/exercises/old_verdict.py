"""What a check finds, and how it tells the learner about a wrong value."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from th2aten.course.exercises.verdict import Verdict, WrongAnswer

__all__ = ["Verdict"]


def wrong(what: str, cause: str = "") -> WrongAnswer:
    return WrongAnswer(what + (f"\nLikely cause: {cause}" if cause else ""))


def expect(
    got: np.ndarray,
    want: Any,
    cause: str,
    suspects: Mapping[str, Any] | None = None,
    *,
    name: str = "y",
    inputs: Mapping[str, Any] | None = None,
    rtol: float = 1e-5,
    atol: Any = 0,
) -> None:
    """Raise unless `got` is close to `want`. A NaN is close only to a NaN.

    `suspects` maps the description of a common mistake to the values that it would give.
    If none of them gives `got`, the message offers `cause`.
    """

    def close(values: Any) -> np.ndarray:
        exact = np.asarray(values, np.float64)
        return np.isclose(got.astype(np.float64), exact, rtol, atol, equal_nan=True)

    def text(values: Any) -> str:
        value = np.broadcast_to(values, got.shape).flat[first]
        return f"{value:#010x}" if value.dtype == np.uint32 else f"{value.item():.7g}"

    bad = np.flatnonzero(~close(want))
    if not bad.size:
        return
    first = bad[0]
    place = f"{name}[{first}]" if got.size > 1 else name
    given = ", ".join(f"{key} = {text(values)}" for key, values in (inputs or {}).items())
    what = f"{place} is {text(got)} and should be {text(want)}{f' ({given})' if given else ''}."
    if got.size > 1:
        what += f" Wrong: {bad.size:,} of {got.size:,} elements."
    raise wrong(what, next((k for k, v in (suspects or {}).items() if close(v).all()), cause))
