"""`ta.estimate`: takes each launch of a call in the CPU's place, and runs only a sample of it."""

import dataclasses
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.estimator import model, sampling
from th2aten_cuda.estimator.card import Card, load_card
from th2aten_cuda.estimator.logged import Logged
from th2aten_cuda.estimator.machine import EARLIER_LAUNCH, Machine, new_layer
from th2aten_cuda.estimator.native_library import Layer, library
from th2aten_cuda.estimator.results import Estimate, LaunchEstimate
from th2aten_cuda.estimator.sampling import COLD, WARM
from th2aten_cuda.estimator.source import CannotTell, Inputs, Source
from th2aten_cuda.estimator.timing import DIRTY
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.gpu.machine_code import NoMachineCode, machine_code
from th2aten_cuda.launch import Buffer, Launch

FINISHING_STEPS, FINISHING_BYTES = 2**27, 2**30  # for the whole call
UNFINISHED = (
    "Its branches or addresses depend on what an earlier launch writes, which was too long to run "
    "whole. So it saw some values from before that launch."
)


def source_of(launch: Launch, inputs: Inputs, card: Card, layer: Layer | None = None) -> Source:
    """The machine code if it can be had. It is always an H100's, with the card's own registers."""
    try:
        machine = Machine(launch, inputs, layer)
    except NoMachineCode as error:
        return Logged(launch, inputs, str(error))
    if card.capability != 90:
        with suppress(NoMachineCode):  # this NVRTC may not know the card
            machine.resources = machine_code(launch, card.capability).resources
    return machine


class Call:
    """Later launches see what earlier ones wrote, and find it in L2 if it fits."""

    def __init__(self, card: Card) -> None:
        self.card, self.layer = card, new_layer()
        self.launches: list[LaunchEstimate] = []
        self._unfinished: list[tuple[Machine, int]] = []  # and the first block that has not run
        self._since: dict[tuple[int, int], float] = {}  # bytes through L2, since an array's first
        self._written: list[tuple[int, int]] = []
        self._steps_left = FINISHING_STEPS

    def take(self, launch: Launch, given: Sequence[Any]) -> None:
        check_gpu_compatibility(launch)
        library().next_launch(self.layer.address)
        inputs = Inputs(given, variables_of(launch.source).by_name())
        source = source_of(launch, inputs, self.card, self.layer)
        try:
            self.launches.append(self._estimate(model.as_the_card_would(source, self.card)))
        except CannotTell as error:
            self.launches.append(model.about(launch, source.resources, self.card, str(error)))

    def _estimate(self, source: Source) -> LaunchEstimate:
        card, earlier = self.card, len(self.launches)
        steps = sampling.STEPS // min(1 + earlier // 4, 32)  # a sort may have hundreds
        at_once, warmth = model.blocks_at_once(source, card), bytes(len(source.regions))
        if isinstance(source, Machine):
            self._mark_spans(source)
            if self._unfinished and self._depends_on_unfinished(source, steps):
                self._finish()
                self._mark_spans(source)
            kept = [extent for extent, since in self._since.items() if since < card.l2_kept_bytes]
            warmth = bytes(WARM if _overlaps(s, kept) else COLD for s in source.extents)
        sample = sampling.take(source, card, at_once, warmth, steps)
        found = model.of_launch(
            source, sample, card, card.next_launch_ns if earlier else card.launch_ns
        )
        if isinstance(source, Machine):
            self._written += source.written_extents
            if not sample.is_whole:
                self._unfinished.append((source, sample.visited))
            moved = found.gbps * found.us * 1e3
            self._since = {extent: since + moved for extent, since in self._since.items()}
            self._since |= dict.fromkeys(source.extents, moved)
            self._since |= {
                (a, b): (b - a) / DIRTY for a, b in source.written_extents if b - a < DIRTY * moved
            }
        return dataclasses.replace(found, doubt=UNFINISHED * bool(sample.doubts & EARLIER_LAUNCH))

    def _mark_spans(self, machine: Machine) -> None:
        unsure = [each for other, _ in self._unfinished for each in other.written_extents]
        machine.spans["copied"] = [_overlaps(each, self._written) for each in machine.extents]
        machine.spans["doubts"] = [
            EARLIER_LAUNCH * _overlaps(each, unsure) for each in machine.extents
        ]

    def _depends_on_unfinished(self, machine: Machine, steps: int) -> bool:
        blocks = math.prod(machine.launch.grid)
        probes = machine.blocks(sorted({0, blocks // 2}), steps=steps)
        return any(block.doubts & EARLIER_LAUNCH for block in probes)

    def _finish(self) -> None:
        """Runs the rest of the earlier launches, in order, as far as the budget goes."""
        while self._unfinished:
            machine, first = self._unfinished[0]
            if first < 0 or not _keeps_its_arrays(machine):
                return
            left = range(first, math.prod(machine.launch.grid))
            written = sum(end - begin for begin, end in machine.written_extents)
            if 3 * written + library().copied_bytes(self.layer.address) > FINISHING_BYTES:
                return
            self._unfinished[0] = machine, -1
            machine.spans["copied"], machine.spans["doubts"] = True, 0
            for block in machine.blocks(left, keep=True):
                self._steps_left -= sampling.cost(block)
                if self._steps_left < sampling.cost(block) * (left.stop - block.number - 1) / 2:
                    return
            del self._unfinished[0]


def _overlaps(extent: tuple[int, int], others: Sequence[tuple[int, int]]) -> bool:
    return any(begin < extent[1] and extent[0] < end for begin, end in others)


def _keeps_its_arrays(machine: Machine) -> bool:
    """An extension gives bare addresses, of tensors that may be gone by now."""
    pairs = zip(machine.launch.given, machine.inputs.given, strict=True)
    return all(hasattr(value, "array") for field, value in pairs if isinstance(field, Buffer))


def estimate(call: Callable[[], object], card: str | os.PathLike[str] = "H100") -> Estimate:
    """How long a GPU would take for the kernels that `call()` launches. It needs no GPU.

    Give them CPU operands of the real size, which are left as they were. `card` is "H100",
    "H200", or a file from `th2aten calibrate`. See docs/estimate.md.

    >>> x = torch.rand(2**24)
    >>> guess = ta.estimate(lambda: ta.exp(x))
    >>> guess.launches[0].limit
    'the memory: no kernel moves these bytes much faster'
    """
    if not callable(call):
        raise TypeError(
            "estimate: give a function that launches the kernels, as in "
            f"ta.estimate(lambda: kernel(grid, block, arguments)), not {type(call).__name__}"
        )
    launches = Call(load_card(card))
    token = SIMULATOR.set(launches.take)
    try:
        call()
    finally:
        SIMULATOR.reset(token)
    return Estimate(launches.launches, launches.card)
