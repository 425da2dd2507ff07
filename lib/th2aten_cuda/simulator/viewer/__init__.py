"""Looks inside a simulated launch: lists of its accesses, and a picture to step through."""

from th2aten_cuda.simulator.viewer.accesses import Access, Accesses, follow, history
from th2aten_cuda.simulator.viewer.page import View, view

__all__ = ["Access", "Accesses", "View", "follow", "history", "view"]
