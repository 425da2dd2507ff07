"""Timing: `ta.compare`, the clocks, and recordings with their tables and plots."""

from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.timing import Timing, measure

__all__ = ["Recording", "Series", "Timing", "measure"]
