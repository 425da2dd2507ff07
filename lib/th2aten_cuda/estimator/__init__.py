"""`ta.estimate`: a GPU's time, from the kernel's machine code and the card's measured rates."""

from th2aten_cuda.estimator.call import estimate
from th2aten_cuda.estimator.results import Estimate, LaunchEstimate

__all__ = ["Estimate", "LaunchEstimate", "estimate"]
