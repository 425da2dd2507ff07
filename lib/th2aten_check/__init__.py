"""`ta.check` tests any op against a reference, and `ta.compare` times it beside others."""

from th2aten_check.bench.compare import compare
from th2aten_check.run import check

__all__ = ["check", "compare"]
