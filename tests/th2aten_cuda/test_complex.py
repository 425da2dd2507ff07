"""CuPy's complex<T> in the kernel classes, on the CPU as on a GPU."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import th2aten as ta

FUNCTIONS = ["exp", "log", "log10", "log2", "log1p", "expm1", "sqrt", "conj"]
FUNCTIONS += [f"{a}{f}{h}" for a in ("", "a") for f in ("sin", "cos", "tan") for h in ("", "h")]
EXPRESSIONS = {f"{name}(x)": getattr(torch, name) for name in FUNCTIONS} | {
    "T(abs(x), arg(x))": lambda x: torch.complex(x.abs(), x.angle()),
    "T(norm(x))": lambda x: x * x.conj(),
    "T(x.imag(), real(x))": lambda x: torch.complex(x.imag, x.real),
    "(x + a) / (x * x - a)": lambda x: (x + 2j) / (x * x - 2j),
    "x.real() / x - x * x.imag()": lambda x: x.real / x - x * x.imag,
    "pow(x, a) + pow(x, x.real())": lambda x: x**2j + x**x.real,
    "max(x, a)": lambda x: torch.where(x.real > 0, x, 2j),
    "T(x < a, x != a)": lambda x: (x.real < 0).to(x.dtype) + 1j,
}


def numbers(device, dtype=torch.complex64):
    return 2 * torch.randn(500, dtype=dtype, generator=torch.Generator().manual_seed(0)).to(device)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_the_functions(device, dtype):
    body = "".join(f"y[i * {len(EXPRESSIONS)} + {k}] = {e};\n" for k, e in enumerate(EXPRESSIONS))
    x = numbers(device, dtype)
    y = x.new_empty(len(x), len(EXPRESSIONS))
    ta.ElementwiseKernel("T x, T a", "raw T y", body, "functions")(x, 2j, y)
    for got, (text, function) in zip(y.T, EXPRESSIONS.items(), strict=True):
        expected = function(x.to(torch.complex128)).to(dtype)
        close = 200 * torch.finfo(dtype).eps
        assert_close(got, expected, rtol=close, atol=close, msg=lambda m, t=text: f"{t}: {m}")


def test_numbers_of_every_width_reach_a_tuned_kernel(device):
    kernel = ta.ElementwiseKernel(
        "complex128 a, T x, int8 k, float32 f, complex128 b",
        "complex128 y",
        "y = a * complex<double>(x) + b * double(k * f)",
        "mixed",
    ).tuned()
    x = numbers(device)
    for a in 1j, 3, 2 - 1j, 0.5j:
        assert_close(kernel(a, x, 3, 0.5, -2j), a * x.to(torch.complex128) - 3j)
    with pytest.raises(TypeError, match="real number"):
        kernel(1j, x, 3, 1j, 1j)


@pytest.mark.slow
def test_a_reduction(device):
    dot = ta.ReductionKernel("T x, T y", "T z", "conj(x) * y", "a + b", "z = a", "0", "dot")
    x = numbers(device).view(5, 100)
    for kernel in dot, dot.tuned():
        expected = (x.conj() * x.flip(0)).sum(1)
        assert_close(kernel(x, x.flip(0), axis=1), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_a_raw_kernel(device):
    code = """#include <cupy/complex.cuh>
    __global__ void turn(complex<float>* z, complex<float> by, const float* parts, float* first) {
      z[threadIdx.x] *= by;
      if (threadIdx.x == 0) *first = parts[1];
    }"""
    kernel, x, first = ta.RawKernel(code, "turn"), numbers(device), torch.zeros(1, device=device)
    z = x.clone()
    kernel((1,), (500,), (z, np.complex64(1j), x, first))
    assert_close(z, x * 1j)
    assert first == x[0].imag
    with pytest.raises(TypeError, match="misread"):
        kernel((1,), (500,), (z, 1j, x, first))
    with pytest.raises(TypeError, match="misread complex128"):
        kernel((1,), (500,), (z.to(torch.complex128), np.complex64(1j), x, first))
