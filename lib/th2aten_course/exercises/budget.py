"""What a right answer may cost, in the simulator's counters."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten_cuda.simulator.report import Line, Report


class BudgetCounter(NamedTuple):
    label: str
    memory: str
    actions: tuple[str, ...]
    count: Callable[[Line], int]


ACTIONS = ("load", "store", "atomic")
COUNTERS = {
    "load_sectors": BudgetCounter("sectors loaded", "global", ("load",), lambda x: x.sectors),
    "store_sectors": BudgetCounter("sectors stored to", "global", ("store",), lambda x: x.sectors),
    "sectors": BudgetCounter(
        "sectors loaded and stored to", "global", ACTIONS[:2], lambda x: x.sectors
    ),
    "load_requests": BudgetCounter("load requests", "global", ("load",), lambda x: x.requests),
    "store_requests": BudgetCounter("store requests", "global", ("store",), lambda x: x.requests),
    "shared_wavefronts": BudgetCounter(
        "wavefronts of shared memory", "shared", ACTIONS, lambda x: x.wavefronts
    ),
    "bank_conflicts": BudgetCounter(
        "wavefronts lost to bank conflicts",
        "shared",
        ACTIONS,
        lambda x: x.wavefronts - x.wavefronts_ideal,
    ),
    "atomics": BudgetCounter("atomics on global memory", "global", ("atomic",), lambda x: x.lanes),
    "shared_atomics": BudgetCounter(
        "atomics on shared memory", "shared", ("atomic",), lambda x: x.lanes
    ),
    "barriers": BudgetCounter("barriers for each block", "", (), lambda x: 0),
}


def over_budget(launch: Report, key: str, limit: float) -> tuple[str, Line | None] | None:
    """If the launch is over the limit, what to say, and the line that costs the most."""
    counter = COUNTERS[key]
    lines = [x for x in launch.lines if x.memory == counter.memory and x.action in counter.actions]
    spent = sum(map(counter.count, lines))
    if key == "barriers":
        spent = math.ceil(launch.barriers / math.prod(launch.grid))
    if spent <= limit:
        return None
    message = f"The values are right, but it is over its budget of {counter.label}: "
    message += f"{spent:,}, where {int(limit):,} will do."
    if not lines:
        return message, None
    line = max(lines, key=counter.count)
    message += f"\nThe {line.action}s of this line account for {counter.count(line):,}"
    message += f" ({line.meaning})" if line.waste >= 1.5 else ""
    return f"{message}:\n    line {line.number}:  {line.text}", line
