"""Timing by the course's method: the ladder beside its peers, recordings of that, and plots."""

from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.timing import Timing, measure

__all__ = ["Recording", "Series", "Timing", "measure"]
