"""`ta.estimate`: takes each launch of a call in the CPU's place, and runs only a sample of it."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from th2aten_cuda.cpu.job import argument_regions
from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.dispatch import ESTIMATING, SIMULATOR, setting
from th2aten_cuda.estimator import model, sampling
from th2aten_cuda.estimator.card import Card, load_card
from th2aten_cuda.estimator.logged import Logged
from th2aten_cuda.estimator.machine import ADDRESS_FROM_EARLIER, EARLIER_LAUNCH, Machine
from th2aten_cuda.estimator.native_library import Layer
from th2aten_cuda.estimator.results import Estimate, LaunchEstimate
from th2aten_cuda.estimator.sampling import COLD, WARM
from th2aten_cuda.estimator.source import CannotTell, Inputs, Source
from th2aten_cuda.estimator.timing import DIRTY
from th2aten_cuda.estimator.writes import Extent, Writes, overlaps
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.gpu.machine_code import NoMachineCode, machine_code
from th2aten_cuda.launch import Buffer, Launch

UNFINISHED = (
    "Its branches depend on what an earlier launch writes, of which only a sample ran. So it may "
    "have taken other paths than it would on the card."
)
NO_ADDRESSES = (
    "its addresses depend on what an earlier launch writes, of which only a sample ran. Make "
    "that input before the call"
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
        self.card, self.writes = card, Writes()
        self.launches: list[LaunchEstimate] = []
        self._since: dict[Extent, float] = {}  # bytes through L2, since an array's first

    def take(self, launch: Launch, given: Sequence[Any]) -> None:
        check_gpu_compatibility(launch)
        inputs = Inputs(given, variables_of(launch.source).by_name())
        source = source_of(launch, inputs, self.card, self.writes.layer)
        try:
            source = model.as_the_card_would(source, self.card)
            if isinstance(source, Machine):
                self.launches.append(self._follow(source))
                return
            self.launches.append(self._time(source, self._sample(source)))
        except CannotTell as error:
            self.launches.append(model.about(launch, source.resources, self.card, str(error)))
        self.writes.spoilt.update(_outputs(launch, given))  # nothing that it wrote was kept

    def _follow(self, machine: Machine) -> LaunchEstimate:
        self.writes.show_to(machine, self._steps)
        kept = [each for each, since in self._since.items() if since < self.card.l2_kept_bytes]
        warmth = bytes(WARM if overlaps(each, kept) else COLD for each in machine.extents)
        sample = self._sample(machine, warmth)
        self.writes.add(machine, sample)
        if sample.doubts & ADDRESS_FROM_EARLIER:
            raise CannotTell(NO_ADDRESSES)
        found = self._time(machine, sample)
        self._age_l2(machine, found.gbps * found.us * 1e3)
        return dataclasses.replace(found, doubt=UNFINISHED * bool(sample.doubts & EARLIER_LAUNCH))

    @property
    def _steps(self) -> int:
        return sampling.STEPS // min(1 + len(self.launches) // 4, 32)  # a sort may have hundreds

    def _sample(self, source: Source, warmth: bytes = b"") -> sampling.Sample:
        at_once, cold = model.blocks_at_once(source, self.card), bytes(len(source.regions))
        return sampling.take(source, self.card, at_once, warmth or cold, self._steps)

    def _time(self, source: Source, sample: sampling.Sample) -> LaunchEstimate:
        launch_ns = self.card.next_launch_ns if self.launches else self.card.launch_ns
        return model.of_launch(source, sample, self.card, launch_ns)

    def _age_l2(self, machine: Machine, moved: float) -> None:
        self._since = {extent: since + moved for extent, since in self._since.items()}
        self._since |= dict.fromkeys(machine.extents, moved)
        for begin, end in machine.written_extents:  # L2 keeps what is written for longer
            self._since[begin, end] = min(moved, (end - begin) / DIRTY)


def _outputs(launch: Launch, given: Sequence[Any]) -> list[Extent]:
    buffers = (field for field in launch.given if isinstance(field, Buffer))
    pairs = zip(buffers, argument_regions(launch, given), strict=True)
    return [(region.begin, region.begin + region.size) for field, region in pairs if field.written]


def estimate(call: Callable[[], object], card: str | os.PathLike[str] = "H100") -> Estimate:
    """How long a GPU would take for the kernels that `call()` launches. It needs no GPU.

    Give them CPU operands of the real size, which the kernels leave unchanged. `card` is "H100",
    "H200", or a file from `th2aten calibrate`. See docs/estimate.md.

    >>> x = torch.rand(2**24)
    >>> guess = ta.estimate(lambda: ta.exp(x))
    >>> guess.launches[0].limit
    'the memory: no kernel moves these bytes much faster'
    """
    if not callable(call) or not isinstance(card, str | os.PathLike):
        raise TypeError(
            "estimate: give a function that launches the kernels, as in "
            'ta.estimate(lambda: kernel(grid, block, arguments), card="H100")'
        )
    from th2aten_cuda.estimator import torch_ops  # a whole program runs without torch

    seen = Call(load_card(card))
    with (
        setting(SIMULATOR, seen.take),
        setting(ESTIMATING, True),
        torch_ops.TorchOps(seen.writes),
        torch_ops.PythonValues(seen.writes),
    ):
        call()
    return Estimate(seen.launches, seen.card)
