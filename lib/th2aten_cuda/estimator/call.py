"""`ta.estimate`: takes each launch of a call in the CPU's place, and runs only a sample of it."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.dispatch import SIMULATOR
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
from th2aten_cuda.launch import Launch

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
            self.launches.append(self._estimate(model.as_the_card_would(source, self.card)))
        except CannotTell as error:
            self.launches.append(model.about(launch, source.resources, self.card, str(error)))

    def _estimate(self, source: Source) -> LaunchEstimate:
        card, earlier = self.card, len(self.launches)
        steps = sampling.STEPS // min(1 + earlier // 4, 32)  # a sort may have hundreds
        at_once, warmth = model.blocks_at_once(source, card), bytes(len(source.regions))
        if isinstance(source, Machine):
            self.writes.show_to(source, steps)
            kept = [extent for extent, since in self._since.items() if since < card.l2_kept_bytes]
            warmth = bytes(WARM if overlaps(s, kept) else COLD for s in source.extents)
        sample = sampling.take(source, card, at_once, warmth, steps)
        if isinstance(source, Machine):
            self.writes.add(source, sample)
        if sample.doubts & ADDRESS_FROM_EARLIER:
            raise CannotTell(NO_ADDRESSES)
        launch_ns = card.next_launch_ns if earlier else card.launch_ns
        found = model.of_launch(source, sample, card, launch_ns)
        if isinstance(source, Machine):
            self._age_l2(source, found.gbps * found.us * 1e3)
        return dataclasses.replace(found, doubt=UNFINISHED * bool(sample.doubts & EARLIER_LAUNCH))

    def _age_l2(self, machine: Machine, moved: float) -> None:
        self._since = {extent: since + moved for extent, since in self._since.items()}
        self._since |= dict.fromkeys(machine.extents, moved)
        for begin, end in machine.written_extents:  # L2 keeps what is written for longer
            self._since[begin, end] = min(moved, (end - begin) / DIRTY)


def estimate(call: Callable[[], object], card: str | os.PathLike[str] = "H100") -> Estimate:
    """How long a GPU would take for the kernels that `call()` launches. It needs no GPU.

    Give them CPU operands of the real size, which are left as they were. `card` is "H100",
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
    from th2aten_cuda.estimator.torch_ops import TorchOps  # a whole program runs without torch

    launches = Call(load_card(card))
    token = SIMULATOR.set(launches.take)
    try:
        with TorchOps(launches.writes):
            call()
    finally:
        SIMULATOR.reset(token)
    return Estimate(launches.launches, launches.card)
