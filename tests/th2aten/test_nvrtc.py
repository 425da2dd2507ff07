"""Every kernel compiles for a T4 and an H100, with no GPU."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import th2aten as ta
from every_loop import launches_go_to, operands, run_ops, run_skewed, run_tuned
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
        run_skewed(dtype)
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


@pytest.mark.slow
def test_the_loops_compile_with_cupys_own_complex():
    x = torch.ones(40, 70, dtype=torch.complex64)
    split = ta.ElementwiseKernel("T x", "T y, T z", "y = x; z += x", "split").tuned()
    total = ta.ReductionKernel("T x", "T r", "x", "a + b", "r = a", "0", "total").tuned()
    with collecting() as kernels:
        split(x.T, x.T.contiguous(), x.T.contiguous()), split(x), total(x, axis=0), total(x, axis=1)
        ta.exp(x), ta.rsub(x, x.real), ta.equal(x, x)
    compile_all(kernels, 90)


def test_the_contiguous_loop_moves_16_bytes_and_keeps_subnormals():
    with collecting() as kernels:
        ta.rsub(torch.ones(64), 1)
    ptx = nvrtc.compile_kernel(*next(iter(kernels)), 90).ptx
    assert re.search(r"ld\.global\.v4\.[fub]32", ptx)
    assert re.search(r"st\.global\.v4\.[fub]32", ptx)
    assert "fma.rn.f32" in ptx
    assert ".ftz" not in ptx


def test_the_skewed_loop_stores_16_bytes():
    with collecting() as kernels:
        run_skewed(torch.float16)
    ptx = nvrtc.compile_kernel(*next(iter(kernels)), 90).ptx
    assert re.search(r"\bst(\.global|\.global\.wb)?\.v4\.[ub]32", ptx)


def test_the_table_of_powers_reaches_the_gpu():
    with collecting() as kernels:
        ta.geometric_(torch.ones(64), 1e-4)
    ptx = nvrtc.compile_kernel(*next(iter(kernels)), 90).ptx
    table = bytes(map(int, re.findall(r"POWERS\w*\[512\] = \{(.*?)\}", ptx)[0].split(",")))
    expected = np.exp2(31 + np.arange(128) / 128)
    assert np.frombuffer(table, np.uint32) == pytest.approx(expected, abs=0.5)


def test_an_error_names_the_file_and_line():
    with pytest.raises(ta.CompileError, match=r"exp\.cuh, line 7"):
        code = source("exp.cuh", "map.cuh").replace("exp(Math", "oops(Math")
        nvrtc.compile_kernel(code, "map_contiguous<4, Exp<float>, float, float>", 90)
