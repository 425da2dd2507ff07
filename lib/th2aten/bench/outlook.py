"""What an H100 would make of the kernels that a callable launches: for `ta.compare` on a CPU."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten.launch.messages.faults import KernelFault
from th2aten.launch.messages.judge import GpuRefusal
from th2aten.review.inputs import Shape
from th2aten.simulator import TooLarge, simulate

ELEMENTS = 2**17  # at most, in a simulated input


class Outlook(NamedTuple):
    """An estimate, and never a measurement."""

    shape: Shape  # of the inputs that were simulated
    gbps: float  # of the bytes that must move; NaN if there is no estimate
    limit: str  # what would hold it back, or why there is no estimate


def reduced(shape: Shape) -> Shape:
    """`shape` with its longest dimension halved until it is quick to simulate."""
    sizes = list(shape)
    while math.prod(sizes) > ELEMENTS:
        longest = sizes.index(max(sizes))
        sizes[longest] = 2 ** ((sizes[longest] - 1).bit_length() - 1)
    return tuple(sizes)


def outlook(call: Callable[[], object], shape: Shape, moved: float) -> Outlook | None:
    """The launches of one call, one after another. None if it launches no kernel of ours.

    `moved` is the bytes that must move, or 0 to count those that the kernels do move.
    """
    try:
        with simulate() as simulation:
            call()
    except KernelFault as fault:
        return Outlook(shape, math.nan, f"the simulator finds a fault ({fault.kind}); run ta.check")
    except GpuRefusal:
        return Outlook(shape, math.nan, "a GPU would refuse this kernel; see the warning")
    except TooLarge:
        return Outlook(shape, math.nan, "it is too large to simulate")
    parts = []
    for launch in simulation.launches:
        estimate, totals = launch.estimate(), launch.trace.totals
        if math.isnan(estimate.gbps):
            return Outlook(shape, math.nan, estimate.limit)
        if useful := int(totals["distinct_read"] + totals["distinct_written"]):
            parts.append((useful / estimate.gbps, useful, estimate.limit))
    if not parts:
        return None
    times, volumes, _ = zip(*parts, strict=True)
    return Outlook(shape, (moved or sum(volumes)) / sum(times), max(parts)[2])
