"""An H100's limits on a launch."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from th2aten_cuda.diagnostics.errors import too_much_memory
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.launch import Launch

DEFAULT_SHARED, MAX_SHARED, MAX_LOCAL = 48 << 10, 227 << 10, 512 << 10  # bytes
REGISTERS = 65_536  # of a block
INVALID = "CUDA_ERROR_INVALID_VALUE"


class Resources(NamedTuple):
    """What a compiled kernel uses. The defaults stand for a kernel that NVRTC has not seen."""

    shared: int = 0  # static, in bytes
    local: int = 0
    registers: int = 0
    max_threads: int | None = None  # from __launch_bounds__
    spilled: int = 0  # bytes that a thread stores because it has too few registers


def resources(log: str, ptx: str, symbol: str = "") -> Resources:
    """From the log of `ptxas -v`, and the PTX."""
    kernel = re.escape(symbol) or r"\w+"
    used = re.search(rf"(?s)Compiling entry function '{kernel}'.*?Used [^\n]*", log)

    def figure(what: str) -> int:
        return max(map(int, re.findall(rf"(\d+) {what}", used[0] if used else "")), default=0)

    bound = re.search(rf"\.entry {kernel}\([^{{]*\.maxntid (\d+)", ptx)
    max_threads = int(bound[1]) if bound else None
    local = figure("bytes (?:cumulative )?stack")
    return Resources(
        figure("bytes smem"), local, figure("registers"), max_threads, figure("bytes spill stores")
    )


def exceeded(launch: Launch, user: UserCode, used: Resources) -> Iterator[Diagnostic]:
    """Each reason for which the driver would refuse this launch."""
    threads = math.prod(launch.block)
    for axis, blocks in zip("yz", launch.grid[1:], strict=True):
        if blocks > 65_535:
            yield Diagnostic(
                f"The grid has {blocks:,} blocks in {axis}, and the limit is 65,535 ({INVALID}).",
                advice="Put the long side in x, which takes up to 2**31 - 1.",
            )
    if launch.block[2] > 64:
        yield Diagnostic(
            f"A block has {launch.block[2]} threads in z, and the limit is 64 ({INVALID}).",
            advice="Put the long side in x or y, which take up to 1,024.",
        )
    if used.max_threads and threads > used.max_threads:
        yield Diagnostic(
            f"A block has {threads} threads, but at most {used.max_threads} were promised "
            f"({INVALID}).",
            user.find("__launch_bounds__"),
            "Raise the bound, or launch smaller blocks.",
        )
    yield from _shared_memory(launch, used.shared)
    if used.local > MAX_LOCAL:
        yield too_much_memory(user, "local", used.local)
    # Registers are given out 8 a thread at a time, and each quarter of them serves its own warps.
    if math.ceil(used.registers / 8) * 8 * math.ceil(threads / 128) * 128 > REGISTERS:
        yield Diagnostic(
            f"{threads} threads with {used.registers} registers each need more than a block's "
            f"{REGISTERS:,} (CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES).",
            advice=f"Launch smaller blocks, or put `__launch_bounds__({threads})` before its name.",
        )


def _shared_memory(launch: Launch, static: int) -> Iterator[Diagnostic]:
    dynamic, allowed = launch.shared_bytes, launch.cupy.max_dynamic_shared if launch.cupy else None
    beside = f", beside {static:,} of `__shared__` arrays" if static else ""
    if static + (most := max(dynamic, allowed or 0)) > MAX_SHARED:
        yield Diagnostic(
            f"It asks for {most:,} bytes of dynamic shared memory{beside}, and an H100 has "
            f"{MAX_SHARED:,} for a block ({INVALID})."
        )
    if dynamic > (DEFAULT_SHARED - static if allowed is None else allowed):
        limit = f"{DEFAULT_SHARED:,} in all" if allowed is None else f"set to {allowed:,}"
        yield Diagnostic(
            f"It asks for shared_mem={dynamic:,}{beside}, and the limit is {limit} ({INVALID}).",
            advice=f"Set `kernel.max_dynamic_shared_size_bytes = {dynamic}` before the launch.",
        )
