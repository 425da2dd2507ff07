"""How long a launch takes, from its Sample. Times are in nanoseconds.

One SM plays its share of the blocks. What all SMs share (the memory, L2, a place that atomics
update) sets a floor, and as that comes near, its queues lengthen each wait of the SM's.
"""

import ctypes
import math
import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from th2aten_cuda.estimator import units
from th2aten_cuda.estimator.card import Card
from th2aten_cuda.estimator.native_library import Block, Sm, library, record_type
from th2aten_cuda.estimator.sampling import Sample, scaled, work
from th2aten_cuda.estimator.source import Source, warps_of

L1_BESIDE_SHARED = 28 << 10  # the part of the unit that cannot be shared memory
WAVES, STEPS = 8, 2**22  # to play: at least so many waves, if the steps allow
DIRTY = 0.65  # the share of L2 that may hold what is yet to be written to the memory
OWN_START_CYCLES = 60  # of the start of a block, what its first instructions overlap
CHASE_CYCLES = 10  # of a measured latency, what the probe took to work out its next address


@dataclass
class Timing:
    ns: float  # without the cost of the launch itself
    spent: np.ndarray  # Spent by operation, on the busiest SM
    shared: dict[str, np.ndarray]  # by operation, the time of each thing that all SMs share
    queue_ns: float  # of the atomics on the busiest place
    starts_ns: float
    longest_life: float


def memory_ns(card: Card, read: np.ndarray | float, written: np.ndarray | float) -> np.ndarray:
    """Reads beside writes go slower than either alone."""
    alone = read / card.read_gbps + written / card.write_gbps
    turning = max(2 / card.copy_gbps - 1 / card.read_gbps - 1 / card.write_gbps, 0)
    both = min(np.sum(read), np.sum(written)) * turning
    return np.asarray(alone * (1 + both / max(np.sum(alone), 1e-9)))


def busy_ns(spent: np.ndarray) -> np.ndarray:
    """By operation and unit. Some units come one to a scheduler."""
    return spent["busy"] / [units.SCHEDULERS if unit < units.Unit.L1 else 1 for unit in units.Unit]


def _longer(*times: np.ndarray) -> np.ndarray:
    return max(times, key=np.sum)


class _Player:
    def __init__(self, source: Source, sample: Sample, card: Card, at_once: int) -> None:
        launch, self.source, self.sample, self.card = source.launch, source, sample, card
        self.on_busiest = math.ceil(sample.blocks / card.sms)
        self.at_once = min(at_once, self.on_busiest)
        self.costs = units.costs(source.operations, card)
        missed = sample.misses["missed"] / np.maximum(sample.misses["new_to_block"], 1)
        for cost, share in zip(self.costs, missed.tolist(), strict=True):
            cost.misses = share
        shared = source.resources.shared + launch.shared_bytes
        room = card.blocks_on_an_sm(1, 0, shared)
        shared = at_once * card.shared_for(shared) if shared else 0
        self.sm = Sm(
            costs=ctypes.addressof(self.costs),
            warmth=np.frombuffer(sample.warmth, np.uint8).ctypes.data,
            at_once=self.at_once,
            most=min(room["blocks"], room.get("shared memory", room["blocks"])),
            cycle=1 / card.ghz,
            start_ns=card.start_ns
            + card.start_ns_per_warp * warps_of(launch)
            - OWN_START_CYCLES / card.ghz,
            between_starts_ns=card.sms / card.blocks_per_ns,
            pass_ns=1 / card.passes_per_ns,
            l1_lines=(card.shared_bytes + L1_BESIDE_SHARED - shared) / 128,
            shared_ns=card.shared_ns - CHASE_CYCLES / card.ghz,
            l1_ns=card.l1_ns - CHASE_CYCLES / card.ghz,
            load_sector_ns=1 / card.sm_load_sectors_per_ns,
            load_line_ns=1 / card.sm_load_lines_per_ns,
            store_sector_ns=1 / card.sm_store_sectors_per_ns,
        )

    def play(self, memory_queue: float = 0, l2_queue: float = 0) -> tuple[float, np.ndarray]:
        """The time and the Spent of the busiest SM."""
        sm, traces, wanted = self.sm, self.sample.traces, self.on_busiest
        sm.l2_ns = self.card.l2_ns + l2_queue - CHASE_CYCLES * sm.cycle
        sm.memory_ns = self.card.memory_ns + memory_queue + l2_queue - 4 * CHASE_CYCLES * sm.cycle
        if shares := len(traces) // wanted:  # the traces are those of several SMs
            results = [self._play(traces[k::shares][:wanted], wanted) for k in range(shares)]
            mean = np.mean([spent.view("f8") for _, spent in results], 0)
            return float(np.mean([ns for ns, _ in results])), mean.view(results[0][1].dtype)
        # As many whole waves as the budget has room for, and then the last partial one.
        wave = self.at_once * sum(block.steps for block in traces) / len(traces)
        waves = min(max(WAVES, len(traces) // self.at_once), max(int(STEPS / max(wave, 1)), 1))
        played = min(waves * self.at_once + wanted % self.at_once, wanted)
        ns, spent = self._play(traces, played)
        return ns + (wanted - played) * sm.steady_ns, scaled(spent, wanted / played)

    def longest_life(self) -> float:
        """Of the heaviest block that was seen, among others."""
        others = self.sample.traces[: self.at_once - 1]
        heaviest = max(
            self.sample.traces[-16:] + self.sample.probes, key=partial(work, self.source)
        )
        self._play([heaviest, *others], self.at_once if self.at_once == self.on_busiest else 1)
        return float(self.sm.longest_life)

    def _play(self, traces: list[Block], count: int) -> tuple[float, np.ndarray]:
        sm, spent = self.sm, np.zeros(len(self.costs), record_type("Spent"))
        addresses = np.array([block.address for block in traces], np.int64)
        sm.blocks, sm.distinct, sm.count = addresses.ctypes.data, len(traces), count
        sm.spent = spent.ctypes.data
        library().replay(ctypes.addressof(sm))
        return sm.ns, spent


def time(source: Source, sample: Sample, card: Card, at_once: int) -> Timing:
    player = _Player(source, sample, card, at_once)
    alone, spent = player.play()
    longest_life = player.longest_life()
    alone = max(alone, busy_ns(spent).sum(0).max())
    on_card, misses = scaled(spent, sample.blocks / player.on_busiest), sample.misses
    is_atomic = sample.counts["action"][:, 0] == 2
    stores, store_lines = (on_card[name] * ~is_atomic for name in ("store_sectors", "store_lines"))
    # The last of what is written is still in L2 when the launch ends.
    flushed = max(1 - DIRTY * card.l2_kept_bytes / max(misses["bytes_written"].sum(), 1), 0)
    repeat = card.float_atomic_ns / card.atomic_ns
    is_float = np.array([bool(re.search(r"\.B?F\d\d", op.mnemonic)) for op in source.operations])
    atomics = on_card["store_sectors"] * is_atomic + on_card["repeats"] * is_float * (repeat - 1)
    shared = {
        "memory": _longer(
            memory_ns(card, misses["bytes_read"], flushed * misses["bytes_written"]),
            misses["pages_read"] / card.pages_read_per_ns
            + flushed * misses["pages_written"] / card.pages_written_per_ns,
        ),
        "L2": _longer(
            on_card["load_sectors"] / card.l2_load_sectors_per_ns,
            on_card["load_lines"] / card.l2_load_lines_per_ns,
            stores / card.l2_store_sectors_per_ns,
            store_lines / card.l2_store_lines_per_ns,
        ),
        "atomics": atomics / card.l2_atomic_sectors_per_ns,
    }
    queues = sample.queues
    queue_ns = max(
        queues["atomics"] * card.atomic_ns, queues["float_atomics"] * card.float_atomic_ns
    )
    memory = shared["memory"].sum()
    l2 = max(shared["L2"].sum(), shared["atomics"].sum(), queue_ns)
    floor = max(memory, l2)

    read, written = misses["bytes_read"].sum(), flushed * misses["bytes_written"].sum()
    mixed = min(2 * written / max(read + written, 1), 1)
    memory_queue = mixed * card.copy_queue_ns + (1 - mixed) * card.read_queue_ns

    def waits(ns: float) -> tuple[float, float]:
        return memory_queue * memory / (ns - memory), card.read_queue_ns * l2 / (ns - l2)

    # The SM's time grows about in step with the waits. Two plays give that line, and the launch
    # takes the time at which the line meets the waits that such a time would bring about.
    ns = max(alone, floor)
    if floor > alone / 8:
        trial = waits(max(alone, 1.1 * floor))
        loaded, spent = player.play(*trial)
        slope = max(loaded - alone, 0) / sum(trial)
        low, high = max(alone, floor * (1 + 1e-9)), 100 * max(loaded, floor)
        for _ in range(50):
            ns = math.sqrt(low * high)
            low, high = (ns, high) if alone + slope * sum(waits(ns)) > ns else (low, ns)
    ns = max(ns, floor + card.memory_ns, longest_life)
    return Timing(ns, spent, shared, queue_ns, sample.blocks / card.blocks_per_ns, longest_life)
