"""How fast an H100 would run a simulated launch, and what would hold it back.

Each part of the card needs some time for its share of the work. The parts work at once, so the
slowest one decides. h100.json has their rates.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from th2aten.simulator.report import Report

CARD = SimpleNamespace(**json.loads(Path(__file__).with_name("h100.json").read_text()))


@dataclass(frozen=True)
class Estimate:
    """An estimate for an H100, on an input large enough to fill it. Never a measurement."""

    gbps: float  # distinct bytes read plus written, over the time; NaN if it cannot tell
    limit: str  # what holds it back, and after a colon, why
    ceilings: dict[str, float]  # the GB/s that each limit would allow if it were the only one

    def __repr__(self) -> str:
        if math.isnan(self.gbps):
            return f"No estimate for an H100. The limit is {self.limit}."
        rounded = float(f"{self.gbps:.2g}")
        return f"Estimate for an H100: about {rounded:,g} GB/s. The limit is {self.limit}."


def estimate(report: "Report") -> Estimate:
    totals, launch = report.trace.totals, report.trace.launch
    useful = int(totals["distinct_read"] + totals["distinct_written"])
    if not useful:
        return Estimate(0.0, "not the memory: the kernel reads and writes no array", {})
    work = SimpleNamespace(
        **{k: int(report.trace.traffic[k].sum()) for k in report.trace.traffic.dtype.names}
    )
    blocks, threads = math.prod(launch.grid), math.prod(launch.block)
    resident = CARD.sms * min(32, 64 // math.ceil(threads / 32))
    fetched = 32 * (work.memory_reads + work.memory_writes + work.memory_partial)
    times = {
        "the memory": useful / CARD.memory_gbps,
        "wasted sectors": 0.95 * fetched / CARD.memory_gbps,
        "too few bytes in flight": totals["waits"] * CARD.wait_ns / resident,
        "the rate at which blocks start": blocks / CARD.blocks_per_ns,
    }
    limit = max(times, key=times.__getitem__)
    return Estimate(useful / times[limit], limit, {k: useful / t for k, t in times.items() if t})
