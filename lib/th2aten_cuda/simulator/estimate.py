"""How fast an H100 would run a simulated launch on a large input, and what would hold it back.

Three things take time: the memory, the SMs, and waiting. They overlap, but never perfectly, so
they add as the sides of a right angle do: the longest nearly decides, and two equal ones take 1.4
times as long as one. Nothing can beat the rate at which blocks start, nor atomics on one place.
h100.json has the card's rates, as tools/measure_card.py measured them. Times are in nanoseconds.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from th2aten_cuda.simulator import text
from th2aten_cuda.simulator.trace import Trace

CARD = SimpleNamespace(**json.loads(Path(__file__).with_name("h100.json").read_text("utf-8")))
MAX_BLOCKS, MAX_WARPS, RESERVED_BYTES = 32, 64, 1024  # on an SM; shared memory a block also takes

MEMORY, SECTORS, IN_FLIGHT = "the memory", "wasted sectors", "too few bytes in flight"
STARTS, FEW_BLOCKS, BARRIERS = "the rate at which blocks start", "too few blocks", "barriers"
BANKS, SHARED, ATOMICS = "bank conflicts", "shared memory and L1", "contended atomics"
ARITHMETIC, INSTRUCTIONS, RETRIES = "arithmetic", "instructions", "contended atomicCAS"
CONTENDED = 256  # swaps on one sector
NEARLY = 1.2  # a smaller loss than this is not named as a limit


@dataclass(frozen=True)
class Estimate:
    """For an H100, on an input large enough to fill it. Never a measurement."""

    gbps: float  # distinct bytes read plus written, over the time; NaN if it cannot tell
    limit: str  # what holds it back, and after a colon, why
    ceilings: dict[str, float]  # the GB/s that each limit would allow if it were the only one

    def __repr__(self) -> str:
        if math.isnan(self.gbps):
            return f"No estimate for an H100. The limit is {self.limit}."
        rounded = float(f"{self.gbps:.2g}")
        return f"Estimate for an H100: about {rounded:,g} GB/s. The limit is {self.limit}."


def estimate(trace: Trace) -> Estimate:
    work = _work(trace)
    if not work.useful:
        return Estimate(0.0, "not the memory: the kernel reads and writes no array", {})
    memory, on_sms, waiting = _memory(work), _on_sms(work), _waiting(work)
    floors = {
        STARTS: work.started / CARD.blocks_per_ns,
        ATOMICS: max(work.hottest * CARD.atomic_ns, work.hottest_float * CARD.float_atomic_ns),
    }

    def total(arithmetic: float) -> float:
        sides = max(memory.values()), max(arithmetic, *on_sms.values()), sum(waiting.values())
        return max(math.hypot(*sides), *floors.values())

    parts = memory, on_sms, waiting, floors
    times = {
        name: math.hypot(*(p.get(name, 0) for p in parts))
        for part in parts
        for name in part
        if part[name]
    }
    ceilings = {name: work.useful / time for name, time in times.items()}

    # Instructions are counted from the text, which is too rough for them to lead.
    arithmetic = sum(n / getattr(CARD, f"{kind}_per_ns") for kind, n in work.arithmetic.items())
    arithmetic /= work.sms
    heavy = work.like_a_product or text.draws_random_numbers(trace.kernel)
    if heavy or arithmetic > 1.5 * total(0):
        return Estimate(math.nan, _why(ARITHMETIC, work), ceilings)
    if work.hottest_swap >= CONTENDED:  # threads that take turns never make each other retry
        return Estimate(math.nan, _why(RETRIES, work), ceilings)
    time = total(arithmetic)
    if time == floors[STARTS]:
        limit = STARTS
    elif time < NEARLY * times[MEMORY]:
        limit = MEMORY
    else:  # what most keeps it from the memory's speed
        limit = max(times.keys() - {MEMORY, STARTS}, key=times.__getitem__, default=MEMORY)
        if arithmetic > 2 * times[limit]:
            limit, ceilings[INSTRUCTIONS] = INSTRUCTIONS, work.useful / arithmetic
    return Estimate(work.useful / time, _why(limit, work), ceilings)


def _work(trace: Trace) -> SimpleNamespace:
    """The totals that would grow with the input, and how the launch sits on the card."""
    launch, totals = trace.launch, trace.totals
    blocks, warps = math.prod(launch.grid), math.ceil(math.prod(launch.block) / 32)
    fixed = text.keeps_its_grid(launch, trace.kernel, trace.sites)
    # On a fixed grid, what comes before and after a grid-stride loop soon counts for nothing.
    parts = slice(int(fixed and trace.sites["runs"][:, 1].any()), 2)
    work = SimpleNamespace(
        **{k: int(trace.traffic[k][parts].sum()) for k in trace.traffic.dtype.names or ()}
    )
    runs = trace.sites["runs"][:, parts].sum(1)
    runs -= parts.start * blocks * warps * (trace.sites["striding"] == text.HEAD)  # its last test
    work.arithmetic = text.arithmetic(trace.kernel, runs)
    work.useful = int(totals["distinct_read"] + totals["distinct_written"])
    work.blocks, work.warps, work.started = blocks, warps, 0 if fixed else blocks

    shared = sum(region.size for region in trace.regions if region.space == "shared")
    on_each = min(MAX_BLOCKS, MAX_WARPS // warps, CARD.shared_bytes // (shared + RESERVED_BYTES))
    work.resident = min(CARD.sms * max(on_each, 1), blocks if fixed else math.inf)
    work.sms = min(CARD.sms, work.resident)
    work.too_few = fixed and work.resident * warps < CARD.sms * MAX_WARPS / 2
    work.pages_written += 0 if work.too_few else work.lines_left_open

    # In a matrix product, several blocks load each byte and use it often: the larger, the more.
    read, used = totals["distinct_read"], trace.rows["useful_bytes"][:, 0].sum()
    shared_by_blocks = 32 * work.l2_load_sectors >= 2 * read > 0
    work.like_a_product = shared_by_blocks and used >= 8 * read and work.waits >= 2 * blocks
    return work


def _memory(work: SimpleNamespace) -> dict[str, float]:
    """The bytes that the kernel needs, and the bytes that move with them through memory and L2."""
    moved = max(
        work.memory_bytes / CARD.memory_gbps,
        work.pages_read / CARD.pages_read_per_ns + work.pages_written / CARD.pages_written_per_ns,
        work.l2_load_sectors / CARD.l2_load_sectors_per_ns,
        work.l2_load_lines / CARD.l2_load_lines_per_ns,
        work.l2_store_sectors / CARD.l2_store_sectors_per_ns,
        work.l2_store_lines / CARD.l2_store_lines_per_ns,
    )
    needed = work.useful / CARD.memory_gbps
    return {MEMORY: needed, SECTORS: moved if moved > NEARLY * needed else 0}


def _on_sms(work: SimpleNamespace) -> dict[str, float]:
    """L1 and shared memory are one unit, so their passes add up. The largest share names them."""
    conflicts, plain = work.conflicts, work.shared_passes - work.conflicts
    shares = {
        BANKS: conflicts,
        SECTORS: work.l1_conflicts,
        SHARED: plain + work.l1_passes - work.l1_conflicts,
    }
    shares[ATOMICS] = work.atomic_passes + work.retries * CARD.retry_ns * CARD.passes_per_ns
    times = {max(shares, key=shares.__getitem__): sum(shares.values()) / CARD.passes_per_ns}
    times[BARRIERS] = work.barriers * work.warps / CARD.barriers_per_ns
    if work.sms < CARD.sms:
        loads = work.l2_load_sectors / CARD.sm_load_sectors_per_ns
        times[FEW_BLOCKS] = max(loads, work.l2_store_sectors / CARD.sm_store_sectors_per_ns)
    return {name: time / work.sms for name, time in times.items()}


def _waiting(work: SimpleNamespace) -> dict[str, float]:
    """How long the blocks live with the card to themselves, over how many it holds at once."""
    start = CARD.start_ns + CARD.start_ns_per_warp * work.warps
    lives = {
        FEW_BLOCKS if work.too_few else IN_FLIGHT: work.started * start + work.waits * CARD.wait_ns,
        BARRIERS: work.barriers * (CARD.barrier_ns + work.warps / CARD.barriers_per_ns),
        SHARED: work.shared_in_turn * CARD.shared_ns,
    }
    return {name: life / work.resident for name, life in lives.items()}


def _why(limit: str, work: SimpleNamespace) -> str:
    threads = 32 * work.warps
    to_l2 = 32 * (work.l2_load_sectors + work.l2_store_sectors)
    asked = max(work.memory_bytes, to_l2, 32 * work.l1_passes) / work.useful
    each_wait = work.useful / (max(work.waits, work.started, 1) * threads)
    reasons = {
        MEMORY: "no kernel moves these bytes much faster",
        SECTORS: f"about {asked:.2g} bytes move for each one that is needed",
        IN_FLIGHT: f"a thread moves about {each_wait:.2g} bytes each time that it waits for memory",
        STARTS: f"each block moves only {work.useful / work.blocks:,.0f} bytes",
        FEW_BLOCKS: f"a grid that stays at {work.blocks:,} cannot fill the card's {CARD.sms} SMs",
        BARRIERS: f"each block stops at {work.barriers / work.blocks:.3g} of them",
        BANKS: f"they cause {work.conflicts:,} of the {work.shared_passes:,} wavefronts",
        SHARED: "the threads make many accesses for each byte of the arrays",
        ATOMICS: "updates of one place must take turns",
        RETRIES: "far slower than atomicAdd, and the model cannot tell how often threads retry",
        INSTRUCTIONS: "by a rough count, there are many for each byte",
        ARITHMETIC: "so it seems, and the model cannot tell how fast that runs",
    }
    return f"{limit}: {reasons[limit]}"
