"""CUDA's runtime for an extension on the CPU: its memory is tensors, and a fault is raised."""

import ctypes
import warnings
from collections.abc import Sequence
from typing import NoReturn

import ml_dtypes
import numpy as np

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.programs.build import Built
from th2aten_cuda.programs.kernel import Call, Kernel
from th2aten_cuda.programs.memory import Allocation, Memory
from th2aten_cuda.programs.reporter import Reporter
from th2aten_cuda.programs.runtime import Runtime

MOST_TENSORS = 4096  # as in tensors.cpp
DTYPES = {  # by c10::ScalarType
    **dict(enumerate(map(np.dtype, ("u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8")))),
    **{11: np.dtype(bool), 15: np.dtype(ml_dtypes.bfloat16)},
}


class _TensorMemory(Memory):
    def __init__(self) -> None:
        super().__init__(protects=False)
        self.tensors: list[tuple[int, int, int, int]] = []  # each an Extent of tensors.cpp
        self._found: dict[tuple[int, int, int], Allocation] = {}

    def show(self, tensors: list[tuple[int, int, int, int]]) -> None:
        self.tensors, self._found = tensors, {}

    def bounds(self) -> list[int]:
        ends = [end for begin, size, *_ in self.tensors for end in (begin, begin + size)]
        return super().bounds() + ends

    def find(self, address: int) -> Allocation | None:
        """Of several views, the one whose address was taken last, and that begins there."""
        views = [
            (launch, begin == address, size, begin, dtype)
            for begin, size, dtype, launch in self.tensors
            if begin <= address < begin + size
        ]
        if not views:
            return super().find(address)
        _, _, size, begin, dtype = max(views)
        made = Allocation(begin, size, "tensor", dtype=DTYPES.get(dtype))
        return self._found.setdefault((begin, size, dtype), made)


def _raise(error: KernelFault) -> NoReturn:
    raise error


class TensorRuntime(Runtime):
    def __init__(self, built: Built) -> None:
        self._tensors = _TensorMemory()
        super().__init__(built, Reporter(built.files, _raise, warnings.warn), self._tensors)
        self.launcher.start = self._start
        self._list = np.zeros((MOST_TENSORS, 4), np.int64)

    def _call(self, name: str, arguments: Sequence[int]) -> int:
        library = self.library
        count = library.host_tensors(ctypes.c_void_p(self._list.ctypes.data))
        self._tensors.show(self._list[:count].tolist())
        try:
            return super()._call(name, arguments)
        finally:
            library.host_release_tensors(name == "cudaLaunchKernel")

    def _start(self, kernel: Kernel, call: Call) -> None:
        if simulator := SIMULATOR.get():
            return simulator(call.launch, call.given)
        self.launcher.run_checked(kernel, call)

    def raise_in_host_code(self, error: BaseException) -> int:
        """tensors.cpp throws it, and pybind11 or torch hands it back to Python."""
        ctypes.PyDLL(str(self.path)).host_will_raise(ctypes.py_object(error))
        return -1
