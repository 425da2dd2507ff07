"""Five PyTorch ops as CuPy kernels that also run on the CPU, and tools for writing your own."""

import importlib
from typing import TYPE_CHECKING, Any

from th2aten.custom import ElementwiseKernel, RawKernel, ReductionKernel
from th2aten.launch.messages.errors import CompileError
from th2aten.launch.messages.faults import KernelFault
from th2aten.ops.bernoulli import bernoulli_
from th2aten.ops.equal import equal
from th2aten.ops.exp import exp, exp_
from th2aten.ops.geometric import geometric_
from th2aten.ops.rsub import rsub, rsub_
from th2aten.philox import Philox

if TYPE_CHECKING:
    from th2aten.bench.compare import compare
    from th2aten.review import check
    from th2aten.simulator import simulate

__version__ = "0.1.0"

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
        "check": "th2aten.review",
        "compare": "th2aten.bench.compare",
        "simulate": "th2aten.simulator",
    }
    if name not in modules:
        raise AttributeError(f"module 'th2aten' has no attribute {name!r}")
    return getattr(importlib.import_module(modules[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
