"""ta.ElementwiseKernel, ta.ReductionKernel and ta.RawKernel."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import th2aten as ta

AXPY = ta.ElementwiseKernel("T x, T y, float32 a", "T z", "z = a * x + y", "axpy")
REVERSE = ta.ElementwiseKernel("raw T x", "raw T y", "y[i] = x[_ind.size() - 1 - i]", "reverse")
DOT = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "dot")
SCALE = ta.RawKernel(
    """extern "C" __global__ void scale(const float* x, float* y, float a, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;  // no __syncthreads() needed
      if (i < n) y[i] = a * x[i];
    }""",
    "scale",
)


def values(*shape, device="cpu", dtype=torch.float32):
    return (torch.arange(int(np.prod(shape)), device=device) % 13).to(dtype).view(shape)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.int32])
def test_elementwise_broadcasts_and_follows_strides(device, dtype):
    x, y = values(5, 7, device=device, dtype=dtype).t(), values(5, device=device, dtype=dtype)
    assert_close(AXPY(x, y, 2), 2 * x + y)
    out = torch.zeros(7, 10, device=device, dtype=dtype)
    view = out[:, ::2]
    assert AXPY(x, 1, 3, view) is view
    assert_close(view, 3 * x + 1)
    assert not out[:, 1::2].any()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0)])
def test_elementwise_on_0d_and_empty(device, shape):
    x = torch.ones(shape, device=device)
    assert_close(AXPY(x, x, 2), 3 * x)


def test_raw_arrays_size_and_index(device):
    x = values(4, 6, device=device).t()
    assert_close(REVERSE(x, size=24), x.flatten().flip(0))
    index = ta.ElementwiseKernel("", "int64 k", "k = twice(i)", preamble=TWICE)
    assert index(torch.empty(3, 2, dtype=torch.int64, device=device).t()).tolist() == [
        [0, 2, 4],
        [6, 8, 10],
    ]


TWICE = "template <class V> __device__ V twice(V v) { return 2 * v; }"


def test_several_outputs(device):
    split = ta.ElementwiseKernel("T x", "T a, bool b", "a = max(x, T(3)); b = x > 3", "split")
    x = values(9, device=device)
    assert_close(split(x), (x.clamp(min=3), x > 3))


def test_numpy_gives_numpy():
    x = np.arange(6, dtype=np.float32)[::-1]
    assert type(AXPY(x, x, 2)) is np.ndarray
    assert AXPY(x, x, 2).tolist() == (3 * x).tolist()
    assert DOT(x, x) == 55


@pytest.mark.gpu
def test_cupy_arrays_get_all_of_cupy():
    import cupy

    assert isinstance(AXPY.cupy, cupy.ElementwiseKernel)
    assert isinstance(DOT.cupy, cupy.ReductionKernel)
    assert isinstance(SCALE.cupy, cupy.RawKernel)
    x = cupy.arange(6, dtype="complex64").reshape(2, 3)
    assert DOT(x, x, axis=0).tolist() == [9, 17, 29]
    real, out = cupy.arange(4, dtype="float32"), cupy.zeros(4, "float32")
    SCALE((1,), (32,), (real, out, np.float32(2), 4))
    assert out.tolist() == AXPY(real, real, 1).tolist() == [0, 2, 4, 6]


def test_reduction(device):
    x, y = values(300, 5, device=device).t(), values(300, device=device)
    assert_close(DOT(x, y), (x * y).sum())
    assert_close(DOT(x, y, axis=-1), (x * y).sum(1))
    assert_close(DOT(x, y, axis=1, keepdims=True), (x * y).sum(1, keepdim=True))
    assert DOT(y[:0], y[:0]) == 0
    out = torch.empty(5, device=device)
    assert DOT(x, 1, out=out, axis=1) is out
    assert_close(out, x.sum(1))


def test_the_idioms_of_cupys_own_reductions(device):
    x = values(3, 50, device=device) - 20
    post = "z = a / (_in_ind.size() / _out_ind.size())"
    mean = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", post, "0", "mean")
    assert_close(mean(x, 1, axis=1), x.mean(1))
    top = ta.ReductionKernel(
        "T x, T y", "T z", "normcdf(x / y)", "max(a, b)", "z = a", "-CUDART_INF_F"
    )
    assert_close(top(x, 10), torch.special.ndtr(x / 10).max())


def test_a_raw_kernel_runs_on_the_grid_that_was_asked_for(device):
    x, y = values(100, device=device), torch.full((100,), -1.0, device=device)
    versions = x._version, y._version
    SCALE((3,), (32,), (x, y, np.float32(2), 100))
    assert_close(y, torch.cat([2 * x[:96], y.new_full((4,), -1)]))
    assert x._version == versions[0]
    assert y._version > versions[1]


def test_a_raw_kernel_in_three_dimensions(device):
    code = """extern "C" __global__ void count(int* hits) {
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      atomicAdd(hits + block * 30 + thread, 1);
    }"""
    hits = torch.zeros(24 * 30, dtype=torch.int32, device=device)
    ta.RawKernel(code, "count")((2, 3, 4), (5, 3, 2), (hits,))
    assert (hits == 1).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: AXPY(x, x), TypeError, "takes 3 arguments"),
        (lambda x: AXPY(x, x.double(), 1), TypeError, "y has dtype float64.*do not promote"),
        (lambda x: AXPY(x, x[:3], 1), ValueError, "do not broadcast"),
        (lambda x: AXPY(x, x, "2"), TypeError, "a must be a real number"),
        (lambda x: AXPY(x, x, 1, x[:1]), ValueError, "z has shape"),
        (lambda x: AXPY(x, x, 1, out=x), TypeError, "no option out="),
        (lambda x: AXPY(x, x, 1, size=4), ValueError, "size="),
        (lambda x: AXPY(x.clone().requires_grad_(), x, 1), ValueError, "needs a gradient"),
        (lambda x: AXPY(x, np.ones(4, "float32"), 1), TypeError, "one library"),
        (lambda x: REVERSE(x), ValueError, "size="),
        (lambda x: DOT(x, x, axis=3), ValueError, "axis 3"),
        (lambda x: ta.ElementwiseKernel("x", "T y", "y = x"), ValueError, "a type and a name"),
        (lambda x: ta.ElementwiseKernel("flot x", "T y", "y = x"), ValueError, "'flot' .* no type"),
        (lambda x: SCALE((1,), (4,), (x, x, 2.0, 4)), TypeError, r"np\.float32\(2\.0\)"),
        (lambda x: SCALE((1,), (4,), (x, x, 4)), TypeError, "takes 4 arguments"),
        (lambda x: SCALE((1,), (4,), (x, 0, np.float32(2), 4)), TypeError, "cannot take"),
        (lambda x: SCALE((1,), (4,), (x.half(), x, np.float32(2), 4)), TypeError, "misread"),
        (lambda x: SCALE((-1,), (4,), (x, x, np.float32(2), 4)), ValueError, "grid"),
        (lambda x: SCALE((8 / 4,), (4,), (x, x, np.float32(2), 4)), TypeError, "grid.*`//`"),
        (lambda x: SCALE((1,), (2048,), (x, x, np.float32(2), 4)), ValueError, "1,024"),
    ],
)
def test_bad_calls_write_nothing(device, call, error, message):
    x = values(4, device=device)
    with pytest.raises(error, match=message):
        call(x)
    assert x.tolist() == [0, 1, 2, 3]


def test_the_cpu_reports_an_index_out_of_range():
    memory = values(10)
    with pytest.raises(IndexError, match=r"y\[4\], but y has 4 elements"):
        REVERSE(values(6), memory[:4], size=6)
    assert memory[4:].tolist() == [4, 5, 6, 7, 8, 9]


def test_the_compiler_counts_the_lines_of_the_users_string():
    with pytest.raises(ta.CompileError, match=r"operation, line 2:.*oops"):
        ta.ElementwiseKernel("T x", "T y", "y = x;\ny += oops")(values(2))
