"""The engine: CuPy's kernel classes on any array, run on a GPU, on the CPU or in a simulator."""

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.kernel_classes import ElementwiseKernel, RawKernel, ReductionKernel, strided
from th2aten_cuda.simulator import simulate

__all__ = [
    "CompileError",
    "ElementwiseKernel",
    "KernelFault",
    "RawKernel",
    "ReductionKernel",
    "simulate",
    "strided",
]
