"""From a Source to an estimate: of the launch as it is, or on an input that fills the card."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from th2aten_cuda.estimator import advice, limit, sampling, timing, units
from th2aten_cuda.estimator.card import Card
from th2aten_cuda.estimator.native_library import library
from th2aten_cuda.estimator.results import CostlyLine, LaunchEstimate
from th2aten_cuda.estimator.sampling import COLD, ENDLESS, Sample, Visitor, counted, scaled
from th2aten_cuda.estimator.source import CannotTell, Source
from th2aten_cuda.gpu.limits import Resources
from th2aten_cuda.launch import Buffer, Launch

CONTENDED = 256  # swaps that succeed on one line
WAVES, MORE_TURNS = 1000, 1000  # that stand for a large input


def room_on_an_sm(launch: Launch, resources: Resources, card: Card) -> dict[str, int]:
    shared = resources.shared + launch.shared_bytes
    return card.blocks_on_an_sm(math.prod(launch.block), resources.registers, shared)


def blocks_at_once(source: Source, card: Card) -> int:
    room = room_on_an_sm(source.launch, source.resources, card)
    if not all(room.values()):
        short = min(room, key=room.__getitem__)
        raise CannotTell(f"an SM of this card has too little for one block: {short}")
    return min(room.values())


def as_the_card_would(source: Source, card: Card) -> Source:
    """Some of our loops are given no more blocks than the card holds."""
    if source.launch.grids != "resident":
        return source
    most = card.sms * blocks_at_once(source, card)
    return source.on_grid((min(source.launch.grid[0], most), 1, 1))


def of_launch(source: Source, sample: Sample, card: Card, launch_ns: float) -> LaunchEstimate:
    if sample.strays:
        raise CannotTell("it reaches outside its arrays. Run it without ta.estimate to see where")
    if sample.queues["swaps"] >= CONTENDED:
        raise CannotTell(
            "many threads contend for one place with atomicCAS. That is far slower than "
            "atomicAdd, and how often they retry cannot be foreseen"
        )
    at_once = blocks_at_once(source, card)
    took = timing.time(source, sample, card, at_once)
    found = limit.find(source, sample, took, card, at_once, launch_ns)
    ns, misses = took.ns + launch_ns, sample.misses
    useful = float(misses["first_read"].sum() + misses["first_written"].sum())
    flops: Counter[str] = Counter()
    lines: Counter[Any] = Counter()
    lanes = sample.counts["lanes"].sum(1).tolist()
    for op, count, cost in zip(source.operations, lanes, found.costs.tolist(), strict=True):
        flops[units.kind_of(op.mnemonic)[0]] += count * units.flops_of(op.mnemonic)
        lines[op.place] += cost
    whole, texts = max(lines.total(), 1e-9), source.launch.written_lines
    return replace(
        about(source.launch, source.resources, card),
        us=ns / 1e3,
        gbps=useful / ns,
        gflops=math.nan if source.lacks else flops.total() / ns,
        limit=f"{found.limit}: {found.why}",
        advice=_advice(source.launch, found.limit),
        ceilings={name: useful / time for name, time in found.times.items() if time},
        busy={name: min(time / ns, 1) for name, time in found.times.items() if time},
        arithmetic=max(flops, key=flops.__getitem__) if flops.total() else "float32",
        lines=[
            CostlyLine(place[0], place[1], texts[place].strip(), float(cost / whole))
            for place, cost in lines.most_common(6)
            if place and cost >= 0.05 * whole
        ],
        lacks=source.lacks,
    )


def _advice(launch: Launch, limit: str) -> str:
    is_cupys = launch.cupy and launch.cupy.parameters and limit in advice.OF_CUPYS_LOOP
    return advice.TUNE if is_cupys else advice.WORDS[limit].advice


def about(launch: Launch, resources: Resources, card: Card, reason: str = "") -> LaunchEstimate:
    """What is known with no trace. `reason` says why there is no more."""
    room = room_on_an_sm(launch, resources, card)
    warps = min(room.values()) * math.ceil(math.prod(launch.block) / 32)
    is_compiled = bool(resources.registers)
    return LaunchEstimate(
        *(launch.title, launch.grid, launch.block, card, launch),
        registers=resources.registers if is_compiled else None,
        spilled_bytes=resources.spilled if is_compiled else None,
        occupancy=warps / card.max_warps,
        occupancy_limit=min(reversed(room), key=room.__getitem__),
        limit=f"cannot tell: {reason}",
    )


def sample_of(source: Source, card: Card) -> Sample:
    cold = bytes(len(source.regions))
    return sampling.take(source, card, blocks_at_once(source, card), cold, keep=False)


def as_it_is(source: Source, card: Card) -> LaunchEstimate:
    return of_launch(source, sample_of(source, card), card, card.launch_ns)


def filling(source: Source, card: Card) -> LaunchEstimate:
    """The rate on a large input. Its `.us` is what this launch's bytes take at that rate."""
    at_once, launch = blocks_at_once(source, card), source.launch
    largest = max((region.size for region in source.regions), default=0)
    warmth = bytes(ENDLESS if 4 * r.size >= largest > 1024 else COLD for r in source.regions)
    sample = sampling.take(source, card, at_once, warmth, keep=False, grows=True)
    useful = sample.misses["first_read"].sum() + sample.misses["first_written"].sum()
    if launch.grids == "resident":
        large = _with_more_turns(source, card, at_once, warmth, card.sms * at_once)
    elif _shares_out_its_input(source):
        large = _with_more_turns(source, card, at_once, warmth, sample.blocks)
    elif sample.blocks == 1 and _is_made_for_one_block(source, sample):
        large = sample_of(source, card)
    else:
        large = _with_more_blocks(sample, card.sms * at_once * WAVES)
    found = of_launch(source, large, card, launch_ns=0)
    return replace(found, fills=True, us=float(useful / found.gbps / 1e3) if found.gbps else 0)


def _with_more_blocks(sample: Sample, blocks: int) -> Sample:
    times = blocks / sample.blocks
    counts, misses = scaled(sample.counts, times), scaled(sample.misses, times)
    queues = {name: count * times for name, count in sample.shared_queues.items()}
    return replace(sample, blocks=blocks, counts=counts, misses=misses, queues=queues)


def _first_block(source: Source, blocks: int) -> np.ndarray:
    """Its counts on a grid of that many in x."""
    regridded = source.on_grid((blocks, *source.launch.grid[1:]))
    return counted(source, list(regridded.blocks([0], steps=sampling.STEPS)))


def _shares_out_its_input(source: Source) -> bool:
    """Whether a block would do less on a larger grid, or the grid is larger than its input."""
    blocks, counts = source.launch.grid[0], _first_block(source, source.launch.grid[0])
    asked = counts["useful_bytes"].sum()
    if _first_block(source, 2 * blocks)["useful_bytes"].sum() < asked:
        return True
    (last,) = source.blocks([blocks - 1], steps=sampling.STEPS)
    loads = counted(source, [last])[:, 0]
    is_idle = not (loads["sectors"] * (loads["action"] == 0)).any() and counts["action"].min() == 0
    return blocks > 1 and is_idle and _first_block(source, 1)["useful_bytes"].sum() > asked


def _is_made_for_one_block(source: Source, sample: Sample) -> bool:
    """A second block would touch just what the first does, or could not add to a single result."""
    written = [x.layout.count for x in source.launch.given if isinstance(x, Buffer) and x.written]
    if written and max(written) == 1 and not (sample.counts["action"][:, 0] == 2).any():
        return True
    pair = [source.on_grid((2, 1, 1)) for _ in range(2)]
    for number, each in enumerate(pair):
        list(each.blocks([number], steps=sampling.STEPS))
    # Without machine code, each run has its copies of the arrays at other addresses.
    first, second = (
        each.worst["addresses"] - each.regions[0].begin * (each.worst["addresses"] > 2**24)
        if each.regions
        else 0
        for each in pair
    )
    return bool(np.array_equal(first, second))


def _with_more_turns(
    source: Source, card: Card, at_once: int, warmth: bytes, blocks: int
) -> Sample:
    """Each block does as the first would with the whole input, and what grew with that grows on."""
    alone = source.on_grid((1, *source.launch.grid[1:]))
    (block,) = alone.blocks([0], steps=sampling.STEPS)
    few = _first_block(source, 2 * max(blocks, source.launch.grid[0]))["issued"].sum(1)
    factors = np.where(counted(source, [block])["issued"].sum(1) > few, MORE_TURNS, 1.0)
    library().reweigh(block.address, factors.ctypes.data)
    visitor = Visitor(source, card, min(card.sms * at_once, blocks), warmth)
    visitor.visit([block], 1, math.inf)
    misses, queues = visitor.for_all(1, visitor.counts)
    one = Sample(1, [block], visitor.counts, misses, queues, queues, warmth)
    return _with_more_blocks(one, blocks)
