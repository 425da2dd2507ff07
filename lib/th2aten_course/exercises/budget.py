"""What a right answer may cost, in the simulator's counters."""

import math
from collections.abc import Callable
from typing import NamedTuple

from th2aten_cuda.simulator.counters import Counters
from th2aten_cuda.simulator.line import Line
from th2aten_cuda.simulator.report import Report


class BudgetCounter(NamedTuple):
    label: str
    memory: str
    actions: tuple[str, ...]
    count: Callable[[Line], int]


WASTEFUL = 1.5  # times the least that a line's bytes could cost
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


def spent(launch: Report, key: str, from_source: bool = False) -> int:
    if key == "barriers":
        return math.ceil(launch.barriers / math.prod(launch.grid))
    counters = launch.counters_from_source if from_source else launch.counters
    return sum(map(COUNTERS[key].count, _lines(counters, key)))


def _lines(counters: Counters, key: str) -> list[Line]:
    counter = COUNTERS[key]
    return [
        line
        for line in counters.lines
        if line.memory == counter.memory and line.action in counter.actions and counter.count(line)
    ]


def over_budget(launch: Report, key: str, limit: float) -> tuple[str, Line | None] | None:
    """If the launch is over the limit, what to say, and a line to draw if one stands out.

    What passes on a machine without NVRTC passes everywhere, so the machine code comes second.
    The costliest line may be needed as it is, so every line that counts is listed.
    """
    if spent(launch, key, from_source=True) <= limit or (total := spent(launch, key)) <= limit:
        return None
    counter, lines = COUNTERS[key], _lines(launch.counters, key)
    message = f"The values are right, but it is over its budget of {counter.label}: "
    message += f"{total:,}, where {int(limit):,} will do."
    for line in lines:
        waste = f" ({line.meaning})" if line.waste >= WASTEFUL else ""
        message += (
            f"\n{counter.count(line):,} from the {line.action}s of line {line.number}{waste}:"
        )
        message += f"\n    {line.text}"
    suspicious = lines if len(lines) == 1 else [line for line in lines if line.waste >= WASTEFUL]
    return message, max(suspicious, key=lambda line: line.waste, default=None)
