"""What an H100 would make of the kernels that a callable launches: for `ta.compare` on a CPU."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten_check.bench.sizes import Size
from th2aten_check.shapes import Shape
from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.gpu.compatibility import GpuCompatibilityError
from th2aten_cuda.simulator import TooLarge, simulate

ELEMENTS = 2**17  # at most, in a simulated input


class CallEstimate(NamedTuple):
    """An estimate, and never a measurement."""

    shape: Size  # of the inputs that were simulated
    gbps: float  # of the bytes that must move; NaN if there is no estimate
    limit: str  # what would hold it back, or why there is no estimate


def shrunk(shape: Shape) -> Shape:
    """`shape` with its longest dimension halved until it is quick to simulate."""
    sizes = list(shape)
    while math.prod(sizes) > ELEMENTS:
        longest = sizes.index(max(sizes))
        sizes[longest] = 2 ** ((sizes[longest] - 1).bit_length() - 1)
    return tuple(sizes)


class _Launched(BaseException):
    pass


def launches_kernels(call: Callable[[], object]) -> bool:
    """Whether a call gets to a kernel of ours. It is stopped there."""

    def stop(*launch: object) -> None:
        raise _Launched

    token = SIMULATOR.set(stop)
    try:
        call()
    except _Launched:
        return True
    finally:
        SIMULATOR.reset(token)
    return False


def estimate_call(
    call: Callable[[], object], shape: Size, moved: float, cut: bool
) -> CallEstimate | None:
    """The launches of one call, one after another. None if they move nothing.

    `moved` is the bytes that must move, or 0 to count those that the kernels do move.
    If the inputs were `cut` short, an overrun may be due to that, and is raised.
    """
    try:
        with simulate() as simulation:
            call()
    except KernelFault as fault:
        if cut and fault.kind == "out-of-bounds":
            raise
        return CallEstimate(
            shape, math.nan, f"the simulator finds a fault ({fault.kind}); run ta.check"
        )
    except GpuCompatibilityError:
        return CallEstimate(shape, math.nan, "a GPU would refuse this kernel")
    except TooLarge:
        return CallEstimate(shape, math.nan, "it is too large to simulate")
    parts = []
    for launch in simulation.launches:
        estimate, totals = launch.estimate(), launch.trace.totals
        if math.isnan(estimate.gbps):
            return CallEstimate(shape, math.nan, estimate.limit)
        if useful := int(totals["distinct_read"] + totals["distinct_written"]):
            parts.append((useful / estimate.gbps, useful, estimate.limit))
    if not parts:
        return None
    times, volumes, _ = zip(*parts, strict=True)
    return CallEstimate(shape, (moved or sum(volumes)) / sum(times), max(parts)[2])
