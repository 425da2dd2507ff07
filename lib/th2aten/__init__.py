"""Five PyTorch ops as CuPy kernels that also run on the CPU, and tools for writing your own."""

from th2aten.bernoulli import bernoulli_
from th2aten.equal import equal
from th2aten.exp import exp, exp_
from th2aten.geometric import geometric_
from th2aten.philox import Philox
from th2aten.rsub import rsub, rsub_
from th2aten_check import check, compare
from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.estimator import estimate
from th2aten_cuda.extensions import load, load_inline
from th2aten_cuda.kernel_classes import (
    ElementwiseKernel,
    RawKernel,
    RawModule,
    ReductionKernel,
    strided,
)
from th2aten_cuda.programs.magic import load_ipython_extension as load_ipython_extension
from th2aten_cuda.simulator import simulate
from th2aten_cuda.version import __version__ as __version__

__all__ = [
    "CompileError",
    "ElementwiseKernel",
    "KernelFault",
    "Philox",
    "RawKernel",
    "RawModule",
    "ReductionKernel",
    "bernoulli_",
    "check",
    "compare",
    "equal",
    "estimate",
    "exp",
    "exp_",
    "geometric_",
    "load",
    "load_inline",
    "rsub",
    "rsub_",
    "simulate",
    "strided",
]
