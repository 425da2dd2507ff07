"""Try an op against a reference, as a PyTorch reviewer would."""

from th2aten_check.report import Report
from th2aten_check.run import check

__all__ = ["Report", "check"]
