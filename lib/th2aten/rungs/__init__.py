"""The rungs: the four ways to run an op, which `kernel=` chooses between."""

from th2aten.rungs.names import RUNGS, check_rung

__all__ = ["RUNGS", "check_rung"]
