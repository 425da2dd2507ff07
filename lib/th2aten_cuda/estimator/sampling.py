"""What a whole launch does, from traces of some of its blocks.

Two samples are taken. One is spread over the grid, as the blocks of one SM are: it gives the
counts, and is what the SM plays. The other is the first blocks in order: it shows what L2 keeps.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from th2aten_cuda.estimator.card import Card
from th2aten_cuda.estimator.native_library import L2, Block, check_memory, library, record_type
from th2aten_cuda.estimator.source import Source

STEPS = 2**21  # instructions in each sample, unless a block alone has more
REQUEST_STEPS = 4  # what a request to memory costs to follow, beside its instruction
MOST_SPREAD = 1024  # blocks
COLD, WARM, ENDLESS = range(3)  # a region's Warmth, as in native/l2.h
GOLDEN = (math.sqrt(5) - 1) / 2
QUEUES = "atomics", "float_atomics", "swaps"


@dataclass
class Sample:
    blocks: int  # in the launch that it stands for
    traces: list[Block]  # in the order of the grid
    counts: np.ndarray  # Counts by operation, outside shared memory and in it, for all blocks
    misses: np.ndarray  # Misses by operation, for all blocks
    queues: dict[str, float]  # updates of the busiest place
    shared_queues: dict[str, float]  # the same, of a place that more blocks would update too
    warmth: bytes
    visited: int = 0  # the blocks that ran in order, or -1 if they skipped turns
    doubts: int = 0
    strays: bool = False
    probes: list[Block] = field(default_factory=list)  # the first, the middle and the last

    @property
    def is_whole(self) -> bool:
        return self.visited == self.blocks


def counted(source: Source, traces: Sequence[Block]) -> np.ndarray:
    counts = np.zeros((len(source.operations), 2), record_type("Counts"))
    for block in traces:
        add_counts(counts, block)
    return counts


def add_counts(counts: np.ndarray, block: Block) -> None:
    library().count(block.address, counts.ctypes.data)


def scaled(records: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """All but the fields that name something."""
    result = records.copy()
    for name in set(records.dtype.names or ()) - {"action", "region"}:
        result[name] *= factor
    return result


def work(source: Source, block: Block) -> float:
    """Its instructions, with those of skipped turns."""
    return float(counted(source, [block])["issued"].sum())


def cost(block: Block) -> int:
    return block.steps + REQUEST_STEPS * block.requests + 64 * block.warps


def take(
    source: Source,
    card: Card,
    at_once: int,
    warmth: bytes,
    steps: int = STEPS,
    keep: bool = True,
    grows: bool = False,
) -> Sample:
    """`at_once` is how many blocks an SM holds. If the grid `grows`, it is taken to fill them."""
    blocks = math.prod(source.launch.grid)
    each = max(steps // at_once, steps // 8)
    probes = list(source.blocks(sorted({0, blocks // 2, blocks - 1}), steps=each))
    traces = spread(source, probes, math.ceil(blocks / card.sms), at_once, steps, each)
    together = card.sms * at_once if grows else min(blocks, card.sms * at_once)
    visitor = Visitor(source, card, together, warmth)
    visitor.visit(source.blocks(range(blocks), keep, steps=each), blocks, 2 * steps)
    counts = visitor.counts
    if visitor.visited < blocks:
        counts = scaled(counted(source, traces), blocks / len(traces))
    seen = [*probes, *traces, *visitor.notable]
    return Sample(
        blocks,
        traces,
        counts,
        *visitor.for_all(blocks, counts),
        {name: rate * blocks for name, rate in visitor.queue_rates().items()},
        warmth,
        visited=-1 if any(block.skipped for block in visitor.notable) else visitor.visited,
        doubts=int(np.bitwise_or.reduce([block.doubts for block in seen])),
        strays=any(block.strays for block in seen),
        probes=probes,
    )


def spread(
    source: Source, probes: list[Block], on_one_sm: int, at_once: int, steps: int, each: int
) -> list[Block]:
    """A block from each equal part of the grid: the shares of a few SMs, or whole waves of one."""
    blocks = math.prod(source.launch.grid)
    sizes = [work(source, block) for block in probes]
    steps *= 4 if max(sizes) > 1.25 * min(sizes) else 1  # blocks that differ need a larger sample
    count = min(blocks, MOST_SPREAD, 8 * on_one_sm, steps // max(map(cost, probes)))
    count -= count % next(size for size in (on_one_sm, at_once, 1) if size <= max(count, 1))
    if count <= 1:
        return [probes[len(probes) // 2]]
    numbers = [int((k + (0.5 + k * GOLDEN) % 1) * blocks / count) for k in range(count)]
    return list(source.blocks(numbers, steps=each))


class Visitor:
    """Takes blocks through L2. On the card, so many would run `together`."""

    def __init__(self, source: Source, card: Card, together: int, warmth: bytes) -> None:
        self.source, self.warmth = source, np.frombuffer(warmth + b"\0", np.uint8)
        self.l2 = L2.from_address(library().new_l2())
        self.l2.kept_bytes, self.l2.warmth = card.l2_kept_bytes, self.warmth.ctypes.data
        self.l2.at_once = together
        self.counts = counted(source, [])
        self.misses = np.zeros(len(source.operations), record_type("Misses"))
        self.notable: list[Block] = []  # the first of each kind that was unusual
        self.visited = 0
        self._marks = [self._mark()]

    def _mark(self) -> tuple[int, np.ndarray, list[float]]:
        return self.visited, self.misses.copy(), [getattr(self.l2, name) for name in QUEUES]

    def visit(self, traces: Iterable[Block], blocks: int, steps: float) -> None:
        """Until the steps are spent or the cache has filled twice, unless the end is near."""
        native, spent, unusual = library(), 0, {(0, 0, False)}
        misses, counts = self.misses.ctypes.data, self.counts.ctypes.data
        for block in traces:
            native.visit_l2(self.l2.address, block.address, misses)
            native.count(block.address, counts)
            self.visited, spent = self.visited + 1, spent + cost(block)
            if (kind := (block.skipped, block.doubts, bool(block.strays))) not in unusual:
                unusual.add(kind)
                self.notable.append(block)
            if self.visited.bit_count() == 1:
                self._marks.append(self._mark())
            is_enough = spent > steps or self.l2.brought_in > 2 * self.l2.kept_bytes
            if is_enough and self.visited > 1 and blocks > 1.5 * self.visited:
                break
        check_memory()

    def _halfway(self) -> tuple[int, np.ndarray, list[float]]:
        return [mark for mark in self._marks if 2 * mark[0] <= self.visited][-1]

    def queue_rates(self) -> dict[str, float]:
        """How much each further block adds to the busiest place."""
        before, _, early = self._halfway()
        pairs = zip(QUEUES, early, strict=True)
        return {
            name: (getattr(self.l2, name) - then) / (self.visited - before) for name, then in pairs
        }

    def for_all(self, blocks: int, counts: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        """The rest of the launch is taken to go on as the later half of the visit did."""
        visited, misses, queues = self._mark()
        if visited >= blocks:
            return misses, dict(zip(QUEUES, queues, strict=True))
        _, early, _ = self._halfway()
        rates = self.queue_rates().values()
        queues = [now + rate * (blocks - visited) for now, rate in zip(queues, rates, strict=True)]
        total = misses.copy()
        left = np.maximum(counts["requests"][:, 0] - misses["issued"], 0)
        late = misses["issued"] - early["issued"]
        for name in set(total.dtype.names or ()) - {"region"}:
            rate = (misses[name] - early[name]) / np.maximum(late, 1)
            if name.startswith("first"):  # what a row of blocks shares is new only at its start
                rate = misses[name] / np.maximum(misses["issued"], 1)
            total[name] += left * rate
        self._bound_by_sizes(total)
        return total, dict(zip(QUEUES, queues, strict=True))

    def _bound_by_sizes(self, misses: np.ndarray) -> None:
        """No more bytes are distinct than an array has. One that L2 holds is fetched only once."""
        for number, region in enumerate(self.source.regions):
            own = (misses["region"] == number) & (misses["issued"] > 0)
            for way in "read", "written":
                first, moved = misses[f"first_{way}"], misses[f"bytes_{way}"]
                first[own] *= min(1, region.size / max(first[own].sum(), 1))
                bound = max(moved[own].sum(), first[own].sum())
                if region.size < self.l2.kept_bytes:
                    bound = min(bound, region.size + 256)
                if moved[own].sum():
                    factor = bound / moved[own].sum()
                    for name in f"bytes_{way}", f"pages_{way}", *["missed"] * (way == "read"):
                        misses[name][own] *= factor
                elif self.warmth[number] != WARM:
                    moved[own] = first[own]
