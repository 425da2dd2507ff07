"""What a call's launches have written so far. It is kept apart from the arrays themselves."""

import math
from collections.abc import Collection, Iterable

from th2aten_cuda.estimator import sampling
from th2aten_cuda.estimator.machine import EARLIER_LAUNCH, Machine, new_layer
from th2aten_cuda.estimator.native_library import library
from th2aten_cuda.launch import Buffer

Extent = tuple[int, int]  # where some of the host's memory begins and ends
FINISHING_STEPS, FINISHING_BYTES = 2**27, 2**30  # for the whole call


def overlaps(extent: Extent, others: Iterable[Extent]) -> bool:
    return any(begin < extent[1] and extent[0] < end for begin, end in others)


class Writes:
    def __init__(self) -> None:
        self.layer = new_layer()
        self.written: list[Extent] = []
        self.spoilt: set[Extent] = set()  # with values that cannot be had any more
        self._unfinished: list[tuple[Machine, int]] = []  # and its next block, or -1 for none
        self._steps_left = FINISHING_STEPS

    def is_unsure(self, extent: Extent) -> bool:
        unfinished = (other.written_extents for other, _ in self._unfinished)
        return any(overlaps(extent, each) for each in (self.spoilt, *unfinished))

    def settle(self, extent: Extent) -> bool:
        """Whether its values are known, once the launches are finished as far as they can be."""
        if self.is_unsure(extent):
            self.finish()
        return not self.is_unsure(extent)

    def show_to(self, machine: Machine, steps: int) -> None:
        """If its path depends on launches of which only a sample ran, those are finished first."""
        library().next_launch(self.layer.address)
        self._mark_spans(machine)
        blocks = math.prod(machine.launch.grid)
        probes = machine.blocks(sorted({0, blocks // 2}), steps=steps)
        if self._unfinished and any(block.doubts & EARLIER_LAUNCH for block in probes):
            self.finish()
            self._mark_spans(machine)

    def add(self, machine: Machine, sample: sampling.Sample) -> None:
        self.overwrite(machine.written_extents)
        self.written += machine.written_extents
        if not sample.is_whole or machine.spans["doubts"].any():
            self._unfinished.append((machine, sample.visited))

    def overwrite(self, extents: Collection[Extent]) -> None:
        """A launch cannot be finished once something later has changed one of its arrays."""
        for machine, first in self._unfinished.copy():
            if any(overlaps(extent, extents) for extent in machine.extents):
                self.spoilt.update(machine.written_extents)
                self._unfinished.remove((machine, first))

    def _mark_spans(self, machine: Machine) -> None:
        machine.spans["copied"] = [overlaps(each, self.written) for each in machine.extents]
        machine.spans["doubts"] = [EARLIER_LAUNCH * self.is_unsure(x) for x in machine.extents]

    def finish(self) -> None:
        """Runs the rest of the launches, in order, as far as the budget goes."""
        while self._unfinished:
            machine, first = self._unfinished[0]
            if machine.spans["doubts"].any():  # it began on values that were not there
                first = self._may_start_again(machine)
            if first < 0 or not _keeps_its_arrays(machine):
                return
            written = sum(end - begin for begin, end in machine.written_extents)
            if 3 * written + library().copied_bytes(self.layer.address) > FINISHING_BYTES:
                return
            left = range(first, math.prod(machine.launch.grid))
            self._unfinished[0], machine.spans["copied"] = (machine, -1), True
            for block in machine.blocks(left, keep=True):
                self._steps_left -= sampling.cost(block)
                if self._steps_left < sampling.cost(block) * (left.stop - block.number - 1) / 2:
                    return
            del self._unfinished[0]

    def _may_start_again(self, machine: Machine) -> int:
        """Block 0, or -1. What is run twice must not read what it writes."""
        inputs = [x for x in machine.extents if x not in machine.written_extents]
        if machine.updates_an_array or any(overlaps(x, self.spoilt) for x in inputs):
            return -1
        machine.spans["doubts"] = 0
        return 0

    def read(self, extent: Extent, into: int) -> None:
        """Copies what would be there by now to that address."""
        library().next_launch(self.layer.address)
        library().read_layer(self.layer.address, extent[0], into, extent[1] - extent[0])

    def write(self, extent: Extent, source: int) -> None:
        """The opposite of `read`."""
        library().next_launch(self.layer.address)
        library().write_layer(self.layer.address, extent[0], source, extent[1] - extent[0])

    def forget(self, extent: Extent) -> None:
        """A new tensor may have the memory of one that is gone."""
        self.spoilt = {each for each in self.spoilt if not overlaps(each, [extent])}
        if overlaps(extent, self.written):
            self.write(extent, extent[0])


def _keeps_its_arrays(machine: Machine) -> bool:
    """An extension gives bare addresses, of tensors that may be gone by now."""
    pairs = zip(machine.launch.given, machine.inputs.given, strict=True)
    return all(hasattr(value, "array") for field, value in pairs if isinstance(field, Buffer))
