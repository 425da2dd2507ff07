"""What an H100 would make of the kernels that a callable launches: for `ta.compare` on a CPU."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten_check.bench.sizes import Size
from th2aten_cuda.estimator import estimate


class _Figures(NamedTuple):
    shape: Size
    gbps: float  # of the bytes that must move; NaN if there is no estimate
    limit: str  # what would hold it back, or why there is no estimate


class CallEstimate(_Figures):
    """An estimate, and never a measurement."""

    us = math.nan
    is_bound = False  # it had no machine code, so the call takes at least this long


def estimate_call(call: Callable[[], object], shape: Size, moved: float) -> CallEstimate | None:
    """None if it launches no kernel of ours.

    `moved` is the bytes that must move, or 0 to count those that the kernels do move.
    """
    try:
        guess = estimate(call)
    except Exception as error:  # it has just run, so its Python needs what a kernel writes
        reason = f"cannot tell: without its kernels' results it raises {type(error).__name__}"
        return CallEstimate(shape, math.nan, reason)
    if not guess.launches:
        return None
    found = CallEstimate(shape, moved / guess.us / 1e3 if moved else guess.gbps, guess.limit)
    found.us, found.is_bound = guess.us, any(launch.lacks for launch in guess.launches)
    return found
