"""`ta.simulate`: a launch's faults, its memory traffic, and an estimate of an H100's speed."""

from th2aten_cuda.simulator.report import Report
from th2aten_cuda.simulator.simulation import Simulation, simulate
from th2aten_cuda.simulator.trace import TooLarge

__all__ = ["Report", "Simulation", "TooLarge", "simulate"]
