"""The PTX of what CuPy generates for a kernel, and the lines of any PTX that touch memory."""

import re
from collections import Counter
from typing import Any

from th2aten_cuda.gpu.nvrtc import compile_text
from th2aten_cuda.private import cupy_options


def cupy_ptx(kernel: Any) -> str:
    """The H100's PTX for a cupy.ElementwiseKernel that has been called with one set of dtypes.

    CuPy keeps only machine code, so its generated source is compiled again, with its options.
    """
    code = "#include <cupy/complex.cuh>\n#include <cupy/carray.cuh>\n" + kernel.cached_code
    options = ("-arch=compute_90", "-ftz=true", "--device-as-default-execution-space")
    return compile_text(code, "", cupy_options(*options), kernel.name).ptx


def traffic(ptx: str) -> str:
    """Only the loads from and stores to the GPU's main memory."""
    lines = (" ".join(line.split()) for line in ptx.splitlines())
    return "\n".join(line for line in lines if line.startswith(("ld.global", "st.global")))


def instructions(ptx: str) -> list[tuple[str, int, int]]:
    """Each kind of load or store in `traffic`, how often it appears, and its bytes."""
    rows = []
    for name, count in Counter(line.split()[0] for line in traffic(ptx).splitlines()).items():
        ((lanes, bits),) = re.findall(r"(?:\.v(\d))?\.[a-z](\d+)$", name)
        rows.append((name, count, int(lanes or 1) * int(bits) // 8))
    return rows
