"""Runs kernels on the CPU with a tracer: their faults, their memory traffic, an H100's speed."""

from collections.abc import Sequence
from contextvars import Token
from typing import Any

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.estimator import Estimate
from th2aten_cuda.estimator.card import load_card
from th2aten_cuda.launch import Launch
from th2aten_cuda.simulator.report import CardName, Report
from th2aten_cuda.simulator.trace import MAX_STEPS, trace


class Simulation:
    """What `simulate` gives: a report for each of the `launches`, and the `faults` found."""

    def __init__(self, faults: str = "raise", max_steps: int = MAX_STEPS) -> None:
        if faults not in ("raise", "record"):
            raise ValueError(f'simulate: faults must be "raise" or "record", not {faults!r}')
        self.launches: list[Report] = []
        self.faults: list[KernelFault] = []
        self._recording, self._max_steps = faults == "record", max_steps
        self._outer: list[Token[Any]] = []

    def __enter__(self) -> "Simulation":
        self._outer.append(SIMULATOR.set(self._run))
        return self

    def __exit__(self, *error: object) -> None:
        SIMULATOR.reset(self._outer.pop())

    def _run(self, launch: Launch, given: Sequence[Any]) -> None:
        seen = trace(launch, given, self._recording, self._max_steps)
        self.faults += seen.faults
        self.launches.append(Report(seen))
        if seen.faults and not self._recording:
            raise seen.faults[0]

    def estimate(self, card: CardName = "H100") -> Estimate:
        """Each launch's `.estimate()`."""
        return Estimate([launch.estimate(card) for launch in self.launches], load_card(card))

    def plot(self, line: int | None = None) -> None:
        """The last launch's `.plot()`."""
        if not self.launches:
            raise ValueError("plot: no kernel of th2aten's was launched")
        self.launches[-1].plot(line)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.launches)) or "No kernel of th2aten's was launched."

    def _repr_html_(self) -> str | None:
        return "<hr>".join(launch._repr_html_() for launch in self.launches) or None


def simulate(faults: str = "raise") -> Simulation:
    """Within `with ta.simulate() as sim:`, kernels on CPU operands run on an H100's grid, traced.

    A race, a stray access and the like raise KernelFault, and leave the operands as they were.
    With `faults="record"` the kernel goes on, and they are listed in `sim.faults`.
    `sim.launches[-1]` has the counters, `.estimate()` and `.plot()`: see docs/simulator.md.
    Its `.history()`, `.follow()` and `.view()` look inside, even after a fault: see docs/viewer.md.
    """
    return Simulation(faults)
