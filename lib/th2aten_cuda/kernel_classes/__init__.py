"""CuPy's three kinds of kernel and its module, on tensors and NumPy arrays too, and with no GPU."""

from th2aten_cuda.kernel_classes.elementwise import ElementwiseKernel
from th2aten_cuda.kernel_classes.raw import RawKernel
from th2aten_cuda.kernel_classes.raw_arguments import strided
from th2aten_cuda.kernel_classes.raw_module import RawModule
from th2aten_cuda.kernel_classes.reduction import ReductionKernel

__all__ = ["ElementwiseKernel", "RawKernel", "RawModule", "ReductionKernel", "strided"]
