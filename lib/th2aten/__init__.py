"""Five PyTorch ops as CuPy kernels that also run on the CPU, and tools for writing your own."""

import importlib
from typing import TYPE_CHECKING, Any

from th2aten.bernoulli import bernoulli_
from th2aten.equal import equal
from th2aten.exp import exp, exp_
from th2aten.geometric import geometric_
from th2aten.philox import Philox
from th2aten.rsub import rsub, rsub_
from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.kernel_classes import ElementwiseKernel, RawKernel, ReductionKernel
from th2aten_cuda.version import __version__ as __version__

if TYPE_CHECKING:
    from th2aten_check import check
    from th2aten_check.bench.compare import compare
    from th2aten_cuda.simulator import simulate


__all__ = [
    "CompileError",
    "ElementwiseKernel",
    "KernelFault",
    "Philox",
    "RawKernel",
    "ReductionKernel",
    "bernoulli_",
    "check",
    "compare",
    "equal",
    "exp",
    "exp_",
    "geometric_",
    "rsub",
    "rsub_",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """The tools are loaded on first use: the ops need none of them."""
    modules = {
        "check": "th2aten_check",
        "compare": "th2aten_check.bench.compare",
        "simulate": "th2aten_cuda.simulator.simulation",
    }
    if name not in modules:
        raise AttributeError(f"module 'th2aten' has no attribute {name!r}")
    return getattr(importlib.import_module(modules[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
