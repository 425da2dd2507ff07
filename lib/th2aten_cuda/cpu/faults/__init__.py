"""`KernelFault`, and the wording of what the runtime found."""

from th2aten_cuda.cpu.faults.error import FAULT_KINDS, KernelFault
from th2aten_cuda.cpu.faults.messages import explain, explain_unset_local, warn_of

__all__ = ["FAULT_KINDS", "KernelFault", "explain", "explain_unset_local", "warn_of"]
