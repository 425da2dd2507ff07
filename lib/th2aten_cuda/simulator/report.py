"""One simulated launch: its faults, its counters and its estimate."""

import html
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from th2aten_cuda.cpu.access_log import KIND
from th2aten_cuda.cpu.sandbox import VARIABLES
from th2aten_cuda.estimator import LaunchEstimate, model, sampling
from th2aten_cuda.estimator.call import source_of
from th2aten_cuda.estimator.card import Card, load_card
from th2aten_cuda.estimator.logged import Logged
from th2aten_cuda.estimator.results import NO_MATHJAX, duration, shape
from th2aten_cuda.estimator.source import CannotTell, Inputs, Source
from th2aten_cuda.simulator.counters import ACTIONS, Counters, counted
from th2aten_cuda.simulator.inspection import Inspectable
from th2aten_cuda.simulator.line import Line
from th2aten_cuda.simulator.trace import Trace

CardName = str | os.PathLike[str]


@dataclass(frozen=True)
class ElementAccess:
    array: str
    index: int  # of the element, counted in memory from the array's first; it may lie outside
    action: str
    block: int
    thread: int


def _total(name: str, action: str = "", memory: str = "global") -> Any:
    return property(lambda report: report.counters.total(name, action, memory))


def _count(source: Source) -> Counters:
    counts = sampling.counted(source, [])
    for block in source.blocks(range(math.prod(source.launch.grid)), keep=True):
        sampling.add_counts(counts, block)
        if block.strays and not source.lacks:
            raise CannotTell
    return Counters(source, counts)


class Report(Inspectable):
    """Counters have Nsight Compute's meanings, and are totals for the launch."""

    load_requests, store_requests, atomic_requests = map(partial(_total, "requests"), ACTIONS)
    load_sectors, store_sectors, atomic_sectors = map(partial(_total, "sectors"), ACTIONS)
    shared_wavefronts = _total("wavefronts", memory="shared")
    shared_wavefronts_ideal = _total("wavefronts_ideal", memory="shared")

    def __init__(self, trace: Trace) -> None:
        self.trace, launch = trace, trace.launch
        self.name, self.grid, self.block = launch.title, launch.grid, launch.block
        self.faults, self.barriers = trace.faults, trace.barriers  # summed over the blocks
        self._estimates: dict[tuple[object, Card], LaunchEstimate] = {}
        trace.replay.before_it_is_dropped(self._keep_counters)

    def _inputs(self) -> Inputs:
        snapshot = self.trace.replay.kept()
        names = [region.name for region in self.trace.regions if region.space in VARIABLES]
        values = dict(zip(names, snapshot.variables, strict=True))
        return Inputs(
            snapshot.given, {k: v for k, v in values.items() if k in self.trace.changed}, snapshot
        )

    def _keep_counters(self) -> Counters:
        return self.counters

    @cached_property
    def counters(self) -> Counters:
        """From the machine code, unless there is none or it cannot be followed."""
        with suppress(CannotTell):
            if not self.trace.replay.stopped:
                return _count(source_of(self.trace.launch, self._inputs(), load_card("H100")))
        return self.counters_from_source

    @cached_property
    def counters_from_source(self) -> Counters:
        """As a machine without NVRTC counts."""
        lacks = "its machine code cannot be followed"
        return _count(Logged(self.trace.launch, self._inputs(), lacks))

    @property
    def lines(self) -> list[Line]:
        """The counters by source line."""
        return self.counters.lines

    @cached_property
    def accesses(self) -> list[ElementAccess]:
        """Who touched which element of the arguments, in order. For small launches."""
        return self.accesses_among(slice(None))

    def accesses_among(self, chosen: Any) -> list[ElementAccess]:
        """Those of `trace.touches[chosen]`."""
        if self.trace.touches is None:
            raise ValueError(
                f"{self.name} made too many accesses to list; simulate a smaller input"
            )
        found = []
        columns = self.trace.touches[chosen][["address", "block", "thread", "tag", "bytes"]]
        regions, at = self.trace.regions, columns["address"]
        distances = [np.maximum(x.begin - at, at - (x.begin + x.size - 1)).clip(0) for x in regions]
        pairs = zip(np.argmin(distances, axis=0).tolist(), columns.tolist(), strict=True)
        for nearest, (address, block, thread, tag, size) in pairs:
            region, action = regions[nearest], tag & KIND
            if region.layout:
                first, item = address - region.first, region.layout.itemsize
                indices = range(first // item, (first + size - 1) // item + 1)
                found += [
                    ElementAccess(region.name, i, ACTIONS[action], block, thread) for i in indices
                ]
        return found

    def estimate(self, card: CardName = "H100") -> LaunchEstimate:
        """What the card would reach on an input that fills it, and what would hold it back."""
        return self._estimate(model.filling, load_card(card))

    def _estimate(
        self, how: Callable[[Source, Card], LaunchEstimate], card: Card
    ) -> LaunchEstimate:
        if (how, card) not in self._estimates:
            source = source_of(self.trace.launch, self._inputs(), card)
            try:
                if self.trace.replay.stopped:
                    raise CannotTell("it ends in a fault")
                found = how(source, card)
            except CannotTell as error:
                found = model.about(source.launch, source.resources, card, str(error))
            self._estimates[how, card] = found
        return self._estimates[how, card]

    def plot(self, line: int | None = None) -> None:
        """Draw what one warp touched, on the most wasteful lines or on the line of that number."""
        from th2aten_cuda.simulator.plot import draw  # matplotlib is slow to import

        draw(self.name, self.lines, line)

    def _summary(self) -> list[str]:
        found = counted(len(self.faults), "fault") if self.faults else "no fault"
        opening = f"Simulated on {shape(self.grid, self.block)}: {found} found."
        return [opening, *self.counters.summary()]

    def _speed(self, card: CardName | None) -> tuple[list[str], LaunchEstimate | None]:
        """What to say below the counters. A wrong kernel's speed is of no interest."""
        if card is None or self.faults or not self.trace.replay.snapshot:
            return self.counters.cures(), None
        large, here = self.estimate(card), self._estimate(model.as_it_is, load_card(card))
        said = [cure for cure in self.counters.cures() if cure != large.advice]
        if not math.isnan(here.us):
            said.append(
                f"At this size, {here.card.short_name} would take an estimated "
                f"{duration(here.us)}, held back by {here.limit.partition(':')[0]}."
            )
        return said, large

    def __repr__(self) -> str:
        said, estimate = self._speed("H100")
        parts = [self.name, *self._summary(), *self.counters.text(), *map(str, self.faults), *said]
        return "\n".join([*parts, *([repr(estimate)] if estimate else [])])

    def html(self, card: CardName | None = "H100") -> str:
        """With the estimate for that card, or with None, without one."""
        said, estimate = self._speed(card)
        faults = "".join(f"<pre>{html.escape(str(fault))}</pre>" for fault in self.faults)
        return (
            f"{NO_MATHJAX}<p><b>{html.escape(self.name)}</b><br>{'<br>'.join(self._summary())}</p>"
            f"{faults}{self.counters.table()}<p>{'<br>'.join(map(html.escape, said))}</p>"
            f"{estimate._repr_html_() if estimate else ''}</div>"
        )

    def _repr_html_(self) -> str:
        return self.html()


def of_any_size(source: Source, card: Card) -> str:
    """The counters and the estimate of a launch that has not been simulated, from a sample."""
    launch = source.launch
    parts = [f"{launch.title}, on {shape(launch.grid, launch.block)}"]
    try:
        sample = model.sample_of(source, card)
        counters = Counters(source, sample.counts)
        parts += [] if sample.is_whole else ["The counters are scaled up from a sample."]
        parts += [*counters.summary(), *counters.text()]
        estimate = model.of_launch(source, sample, card, card.launch_ns)
        parts += [cure for cure in counters.cures() if cure != estimate.advice]
    except CannotTell as error:
        estimate = model.about(launch, source.resources, card, str(error))
    return "\n".join([*parts, repr(estimate)])
