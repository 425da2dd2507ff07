"""Every kernel compiles for a T4 and an H100, with no GPU."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import th2aten as ta
from every_loop import launches_go_to, operands, run_ops, run_tuned
from th2aten_cuda.files import CUDA_FILES
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.source import source

pytestmark = pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")


@contextlib.contextmanager
def collecting():
    """The code and name of each kernel that a GPU would be asked for. Nothing is run."""
    kernels = {}
    with launches_go_to(lambda launch, given: kernels.setdefault((launch.source, launch.name))):
        yield kernels


def compile_all(kernels, arch):
    with ThreadPoolExecutor(2) as pool:
        for compiled in pool.map(lambda kernel: nvrtc.compile_kernel(*kernel, arch), kernels):
            assert compiled.cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("arch", "dtype"),
    [(75, torch.bfloat16), pytest.param(90, torch.float16, marks=pytest.mark.slow)],
)
def test_every_kernel_compiles(arch, dtype):
    with collecting() as kernels:
        for x in operands(dtype):
            run_ops(x, "tuned")
            run_tuned(x)
        for rung in "before", "aten", "cupy":
            run_ops(operands(dtype)[0], rung)
    text = "".join(path.read_text(encoding="utf-8") for path in CUDA_FILES.values())
    written = set(re.findall(r"__global__ void (?!cpu_)(\w+)", text))
    reached = {name.partition("<")[0].split("::")[-1] for _, name in kernels}
    assert written - {"th2aten_parameters"} <= reached
    compile_all(kernels, arch)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "dtype"),
    [(90, torch.float32), (75, torch.float64), (75, torch.uint8), (90, torch.int64)],
)
def test_other_dtypes_compile(arch, dtype):
    with collecting() as kernels:
        for x in operands(dtype)[::3]:
            for rung in "before", "aten", "cupy", "tuned":
                run_ops(x, rung)
    compile_all(kernels, arch)


def test_the_contiguous_loop_moves_16_bytes_and_keeps_subnormals():
    with collecting() as kernels:
        ta.rsub(torch.ones(64), 1)
    ptx = nvrtc.compile_kernel(*next(iter(kernels)), 90).ptx
    assert re.search(r"ld\.global\.v4\.[fub]32", ptx)
    assert re.search(r"st\.global\.v4\.[fub]32", ptx)
    assert "fma.rn.f32" in ptx
    assert ".ftz" not in ptx


def test_the_table_of_logarithms_reaches_the_gpu():
    with collecting() as kernels:
        ta.geometric_(torch.ones(64), 1e-4)
    ptx = nvrtc.compile_kernel(*next(iter(kernels)), 90).ptx
    table = bytes(map(int, re.findall(r"LOGARITHMS\w*\[1024\] = \{(.*?)\}", ptx)[0].split(",")))
    assert np.frombuffer(table) == pytest.approx(np.log2(1 + np.arange(128) / 128), abs=1e-15)


def test_an_error_names_the_file_and_line():
    with pytest.raises(ta.CompileError, match=r"exp\.cuh, line 7"):
        code = source("exp.cuh", "map.cuh").replace("exp(Math", "oops(Math")
        nvrtc.compile_kernel(code, "map_contiguous<4, Exp<float>, float, float>", 90)
