"""Names what holds a launch back, says why, what to try, and which lines it costs."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from th2aten_cuda.estimator import advice, units
from th2aten_cuda.estimator.card import Card
from th2aten_cuda.estimator.sampling import Sample
from th2aten_cuda.estimator.source import Source, warps_of
from th2aten_cuda.estimator.timing import Timing, busy_ns, memory_ns
from th2aten_cuda.estimator.units import Unit

BY_UNIT = {
    Unit.ISSUE: advice.INSTRUCTIONS,
    Unit.FLOAT32: advice.FLOAT32,
    Unit.FLOAT16: advice.FLOAT16,
    Unit.FLOAT64: advice.FLOAT64,
    Unit.INTEGER: advice.INTEGER,
    Unit.MULTIPLY: advice.INTEGER,
    Unit.SPECIAL: advice.SPECIAL,
    Unit.TENSOR: advice.TENSOR,
    Unit.L1: advice.SHARED,
    Unit.CONSTANTS: advice.CONSTANT,
    Unit.BARRIERS: advice.BARRIERS,
    Unit.FROM_L2: advice.L2,
    Unit.TO_L2: advice.L2,
}
BY_WAIT = {
    "global memory": advice.IN_FLIGHT,
    "barriers": advice.BARRIERS,
    "local memory": advice.LOCAL,
}
NEARLY, BUSY = 1.2, 0.65  # a smaller loss is not named; a unit as busy as this is the limit


class Finding(NamedTuple):
    limit: str
    why: str
    times: dict[str, float]  # what each would take if it were the only limit
    costs: np.ndarray  # each operation's part in the limit


def find(
    source: Source, sample: Sample, timing: Timing, card: Card, at_once: int, launch_ns: float
) -> Finding:
    misses, (outside, inside) = sample.misses, sample.counts.T
    kinds = np.array([units.kind_of(op.mnemonic)[0] for op in source.operations])
    needed = memory_ns(card, misses["first_read"], misses["first_written"])
    parts = {
        advice.MEMORY: needed,
        advice.ATOMICS: timing.shared["atomics"],
        advice.L2: timing.shared["L2"],
    }
    is_atomic = (outside["action"] == 2) * outside["requests"]
    if timing.queue_ns > parts[advice.ATOMICS].sum():
        updates = is_atomic if is_atomic.any() else (outside["action"] == 1) * outside["requests"]
        parts[advice.ATOMICS] = timing.queue_ns * updates / max(updates.sum(), 1)
    if timing.shared["memory"].sum() > NEARLY * needed.sum():
        parts[advice.REFETCH] = timing.shared["memory"]
    for unit, name in BY_UNIT.items():
        busy = busy_ns(timing.spent)[:, unit]
        parts[name] = max(parts.get(name, busy), busy, key=np.sum)
    parts[advice.MEMORY] = min(needed, timing.shared["memory"], key=np.sum)  # L2 may spare it some
    times = {name: float(part.sum()) for name, part in parts.items()} | {
        advice.STARTS: timing.starts_ns
    }

    waited = timing.spent["waited"]
    limit = max(times, key=times.__getitem__)
    if launch_ns > timing.ns:
        limit = advice.LAUNCH
    elif timing.ns < NEARLY * times[advice.MEMORY]:
        limit = advice.MEMORY
    elif sample.blocks < card.sms * BUSY and times[advice.ATOMICS] < BUSY * timing.ns:
        limit = advice.FEW_BLOCKS
    elif timing.longest_life > 0.9 * timing.ns and sample.blocks > 2 * card.sms * at_once:
        limit = advice.UNEVEN
    else:  # what most keeps it from the memory's speed
        limit = max(times.keys() - {advice.MEMORY}, key=times.__getitem__)
        if times[limit] < (0.9 if limit == advice.STARTS else BUSY) * timing.ns:
            waits: dict[str, float] = defaultdict(float)
            for kind, ns in zip(kinds.tolist(), waited.tolist(), strict=True):
                waits[BY_WAIT.get(kind, advice.DEPENDENT)] += ns
            limit = max(waits, key=waits.__getitem__)
            if 2 * sample.blocks <= card.sms * at_once:
                limit = advice.FEW_BLOCKS
            costs = waited
            return Finding(
                limit, _why(limit, source, sample, timing, card, at_once, kinds), times, costs
            )
    costs = parts.get(limit, waited)

    # The same unit may be busy for a reason that has a name and a cure of its own.
    def share(mask: np.ndarray) -> float:
        return float((costs * mask).sum() / max(costs.sum(), 1e-9))

    used = outside["useful_bytes"] / np.maximum(32 * outside["sectors"], 1)
    scattered = (outside["sectors"] > 2 * outside["requests"]) & (used < 0.7)
    retried = np.array(["CAS" in op.mnemonic for op in source.operations])
    named = limit
    if limit in (advice.SHARED, advice.L2, advice.REFETCH):
        reasons = {
            advice.LOCAL: share(kinds == "local memory"),
            advice.ATOMICS: share(
                (inside["action"] == 2) * (1 + retried) + (outside["action"] == 2)
            ),
            advice.BANKS: share(1 - inside["ideal"].clip(1) / inside["passes"].clip(1)) * 1.5,
            advice.SECTORS: share(scattered & (kinds == "global memory")),
        }
        named = next((name for name, part in reasons.items() if part >= 0.45), limit)
    elif limit in BY_UNIT.values() and _lanes(sample) < 20:
        named = advice.DIVERGENCE
    elif limit == advice.INSTRUCTIONS and times[advice.FLOAT64] > BUSY * times[limit]:
        named = advice.FLOAT64
    elif limit == advice.INSTRUCTIONS and times[advice.FLOAT32] > BUSY * times[limit]:
        named = advice.FLOAT32
    if named not in (advice.FLOAT32, advice.FLOAT64, advice.DIVERGENCE) and limit in times:
        times[named] = max(times.pop(limit), times.get(named, 0))
    return Finding(named, _why(named, source, sample, timing, card, at_once, kinds), times, costs)


def _lanes(sample: Sample) -> float:
    return float(sample.counts["lanes"].sum() / max(sample.counts["issued"].sum(), 1))


def _why(
    limit: str,
    source: Source,
    sample: Sample,
    timing: Timing,
    card: Card,
    at_once: int,
    kinds: np.ndarray,
) -> str:
    misses, (outside, inside) = sample.misses, sample.counts.T
    useful = max(misses["first_read"].sum() + misses["first_written"].sum(), 1)
    moved = (misses["bytes_read"].sum() + misses["bytes_written"].sum()) / useful
    issued, warps = sample.counts["issued"].sum(1), warps_of(source.launch)
    in_global = outside[kinds == "global memory"]
    loads = in_global[in_global["action"] == 0]
    asked = 32 * in_global["sectors"].sum() / max(in_global["useful_bytes"].sum(), 1)
    sectors = timing.spent["load_sectors"].sum() + timing.spent["store_sectors"].sum()

    def part(*of: str) -> float:
        return float(issued[np.isin(kinds, of)].sum() / max(issued.sum(), 1))

    return advice.WORDS[limit].why.format(
        **{kind: part(kind) for kind in ("float32", "float16", "float64", "integer")},
        special=part("special functions", "conversions"),
        accesses=part("global memory", "shared memory", "shuffles"),
        asked=asked if asked > NEARLY else moved,
        moved=moved,
        through_l2=32 * sectors * min(card.sms, sample.blocks) / useful,
        conflicts=1 - inside["ideal"].sum() / max(inside["passes"].sum(), 1),
        load=loads["useful_bytes"].sum() / max(loads["lanes"].sum(), 1),
        block_bytes=useful / sample.blocks,
        barriers=issued[kinds == "barriers"].sum() / sample.blocks / warps,
        instructions=issued.sum() / sample.blocks / warps,
        lanes=_lanes(sample),
        local=source.resources.local,
        **{"blocks": sample.blocks, "sms": card.sms, "room": card.sms * at_once},
        warps=min(at_once, math.ceil(sample.blocks / card.sms)) * warps,
    )
