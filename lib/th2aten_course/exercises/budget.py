"""What a right answer may cost, in the simulator's counters."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten_cuda.simulator.report import Line, Report


class Cost(NamedTuple):
    words: str
    memory: str
    actions: tuple[str, ...]
    of: Callable[[Line], int]


ANY = ("load", "store", "atomic")
COSTS = {
    "load_sectors": Cost("sectors loaded", "global", ("load",), lambda x: x.sectors),
    "store_sectors": Cost("sectors stored to", "global", ("store",), lambda x: x.sectors),
    "sectors": Cost("sectors loaded and stored to", "global", ANY[:2], lambda x: x.sectors),
    "load_requests": Cost("load requests", "global", ("load",), lambda x: x.requests),
    "store_requests": Cost("store requests", "global", ("store",), lambda x: x.requests),
    "shared_wavefronts": Cost("wavefronts of shared memory", "shared", ANY, lambda x: x.wavefronts),
    "bank_conflicts": Cost(
        "wavefronts lost to bank conflicts",
        "shared",
        ANY,
        lambda x: x.wavefronts - x.wavefronts_ideal,
    ),
    "atomics": Cost("atomics on global memory", "global", ("atomic",), lambda x: x.lanes),
    "shared_atomics": Cost("atomics on shared memory", "shared", ("atomic",), lambda x: x.lanes),
    "barriers": Cost("barriers for each block", "", (), lambda x: 0),
}


def overspent(launch: Report, key: str, limit: float) -> tuple[str, Line | None] | None:
    """If the launch is over the limit, what to say, and the line that costs the most."""
    cost = COSTS[key]
    lines = [x for x in launch.lines if x.memory == cost.memory and x.action in cost.actions]
    spent = sum(map(cost.of, lines))
    if key == "barriers":
        spent = math.ceil(launch.barriers / math.prod(launch.grid))
    if spent <= limit:
        return None
    told = f"The values are right, but it is over its budget of {cost.words}: "
    told += f"{spent:,}, where {int(limit):,} will do."
    if not lines:
        return told, None
    line = max(lines, key=cost.of)
    told += f"\nThe {line.action}s of this line account for {cost.of(line):,}"
    told += f" ({line.meaning})" if line.waste >= 1.5 else ""
    return f"{told}:\n    line {line.number}:  {line.text}", line
