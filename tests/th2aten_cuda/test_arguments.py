"""An argument that a kernel would misread is refused, and one that CuPy takes is taken."""

import numpy as np
import pytest
import torch

import th2aten as ta

DOUBLE = ta.RawKernel(
    'extern "C" __global__ void twice(float* x, int step) { x[threadIdx.x * step] *= 2; }', "twice"
)
POINTERS = """extern "C" __global__ void pointers(
  int* i32, bool* flag, unsigned char* u8, char* bytes, void* any, int4* wide, float2* pair) {}"""
SCALE = ta.ElementwiseKernel("T x, T a", "T y", "y = a * x", "scale")
COPY = ta.ElementwiseKernel("T x", "T y", "y = x", "copy")


@pytest.fixture(params=["cpu", *(pytest.param(x, marks=pytest.mark.gpu) for x in ("cuda", "cupy"))])
def put(request):
    """Puts a NumPy array's values on a device, in a library."""
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    return lambda values: torch.tensor(values, device=request.param)


def matrix():
    return np.arange(1, 13, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("view", [lambda m: m[:, 0], lambda m: m.T, lambda m: m[:, :2]])
def test_a_raw_kernel_refuses_an_array_that_is_not_contiguous(put, view):
    m = put(matrix())
    with pytest.raises(ValueError, match=r"x is not contiguous.*ta\.strided\(x\)"):
        DOUBLE((1,), (3,), (view(m), 1))
    assert m.tolist() == matrix().tolist()


def test_strided_passes_it_and_a_single_row_or_column_needs_none(put):
    m, expected = put(matrix()), matrix()
    DOUBLE((1,), (3,), (ta.strided(m[:, 1]), 4))
    DOUBLE((1,), (4,), (m[2:].T, 1))
    expected[:, 1] *= 2
    expected[2] *= 2
    assert m.tolist() == expected.tolist()
    with pytest.raises(TypeError, match="strided"):
        ta.strided([1, 2])


@pytest.mark.parametrize(
    ("name", "taken", "refused"),
    [
        ("i32", "int32 uint32", "float32 uint8 bool int64 int16"),
        ("flag", "bool uint8", "int64 float32"),
        ("u8", "uint8 int8 bool", "float32 int64"),
        ("bytes", "float32 int64", ""),
        ("any", "float32 bool", ""),
        ("wide", "int32 float32 float16", ""),
        ("pair", "float32", "float64 int32"),
    ],
)
def test_a_pointer_takes_only_arrays_that_it_reads_rightly(put, name, taken, refused):
    def launch(dtype):
        names = ("i32", "flag", "u8", "bytes", "any", "wide", "pair")
        arguments = [put(np.zeros(16, dtype)) if each == name else None for each in names]
        ta.RawKernel(POINTERS, "pointers")((1,), (1,), arguments)

    for dtype in taken.split():
        launch(dtype)
    for dtype in refused.split():
        with pytest.raises(TypeError, match=f"`{name}`.*misread {dtype}"):
            launch(dtype)


def test_a_python_float_is_no_c_float(put):
    kernel = ta.RawKernel('extern "C" __global__ void fill(float* y, float a) { *y = a; }', "fill")
    with pytest.raises(TypeError, match=r"np\.float32\(2\.0\)"):
        kernel((1,), (1,), (put(np.zeros(1, "float32")), 2.0))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("int64", 0.5), ("int64", np.float32(0.5)), ("uint8", -1), ("bool", 2), ("float16", 7e4)],
)
def test_a_number_that_its_type_would_change_is_refused(put, dtype, number):
    for kernel in SCALE, SCALE.tuned():
        with pytest.raises(ValueError, match=f"does not fit {dtype}"):
            kernel(put(np.ones(4, dtype)), number)


def test_a_number_may_be_whole_or_be_rounded_to_a_float(put):
    assert SCALE(put(np.arange(3)), 2.0).tolist() == [0, 2, 4]
    largest = float(np.finfo("float32").max)
    for number, expected in (3.4028235e38, largest), (-np.inf, -np.inf), (0.1, np.float32(0.1)):
        assert SCALE(put(np.ones(1, "float32")), number).tolist() == [expected]


def test_an_input_that_overlaps_an_output_is_read_first(put):
    n = 100_000
    x = put(np.arange(n, dtype="float32"))
    COPY(x[:-1], x[1:])
    assert x.tolist() == [0, *range(n - 1)]
    square = put(np.arange(9, dtype="float32").reshape(3, 3))
    COPY(square.T, square)
    assert square.tolist() == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]
    shift = ta.ElementwiseKernel("raw T x", "T y", "y = x[i]", "shift")
    shift(x[:-1], x[1:])
    assert x.tolist() == [0, 0, *range(n - 2)]
    total = ta.ReductionKernel("T v", "T r", "v", "a + b", "r = a", "0", "total")
    total(square, axis=1, out=square[2])
    assert square[2].tolist() == [9, 12, 15]


def test_a_large_struct_arrives_whole(device):
    code = """struct Table { float v[512]; };
    extern "C" __global__ void look(int first, Table table, float* y, int last) {
      y[0] = table.v[first], y[1] = table.v[last];
    }"""
    table = np.zeros(1, [("v", "float32", 512)])
    table["v"] = np.arange(512) + 1
    y = torch.zeros(2, device=device)
    ta.RawKernel(code, "look")((1,), (1,), (3, table, y, 511))
    assert y.tolist() == [4, 512]


def test_none_is_a_null_pointer(put):
    code = """extern "C" __global__ void biased(const float* bias, float* y) {
      y[threadIdx.x] = bias ? bias[threadIdx.x] : -1;
    }"""
    kernel, y = ta.RawKernel(code, "biased"), put(np.zeros(2, "float32"))
    kernel((1,), (2,), (None, y))
    assert y.tolist() == [-1, -1]
    with pytest.raises(TypeError, match="`step` is no pointer, so it cannot take None"):
        DOUBLE((1,), (2,), (y, None))


def test_a_null_pointer_is_not_followed_on_the_cpu():
    with pytest.raises(ta.KernelFault, match="out-of-bounds"), ta.simulate():
        DOUBLE((1,), (2,), (None, 1))


def test_a_kernel_may_have_no_arguments(capsys):
    hello = ta.RawKernel('extern "C" __global__ void hi() { printf("%d ", threadIdx.x); }', "hi")
    with ta.simulate():
        hello((1,), (3,), ())
    assert capsys.readouterr().out == "0 1 2 "
    hello((1,), (3,), ())  # on the GPU if there is one, which prints past sys.stdout
    assert capsys.readouterr().out == ("" if torch.cuda.is_available() else "0 1 2 ")


def test_an_empty_grid_does_nothing(put):
    m = put(matrix())
    DOUBLE((0,), (4,), (m, 1))
    DOUBLE((1, 0), (4,), (m, 1))
    assert m.tolist() == matrix().tolist()


def test_options_may_be_a_list_and_an_unknown_keyword_is_refused(put):
    x = put(np.ones(1, "float32"))
    assert ta.ElementwiseKernel("T x", "T y", "y = N * x", options=["-DN=3"])(x).tolist() == [3]
    total = ta.ReductionKernel("T v", "T r", "N * v", "a + b", "r = a", "0", options=["-DN=3"])
    assert total(x) == 3
    code = 'extern "C" __global__ void set(float* x) { *x = N; }'
    ta.RawKernel(code, "set", ["-DN=3"])((1,), (1,), (x,))
    assert x.tolist() == [3]
    for slip in (
        lambda: ta.ElementwiseKernel("T x", "T y", "y = x", premable=""),
        lambda: ta.RawKernel(code, "set", option=()),
        lambda: ta.RawKernel(code, "set", "-DN=3"),
        lambda: DOUBLE((1,), (1,), (x, 1), shared_memory=4),
        lambda: DOUBLE((1,), (1,), x),
    ):
        with pytest.raises(TypeError):
            slip()


def test_after_loop_runs_once_for_each_of_cupys_threads(put):
    after = "atomicAdd(&runs[0], 1)"
    count = ta.ElementwiseKernel("T x", "raw int32 runs", "", "count", after_loop=after)
    for elements, threads in (10, 10), (130, 256):
        runs = put(np.zeros(1, "int32"))
        count(put(np.ones(elements, "float32")), runs)
        assert runs.tolist() == [threads]


@pytest.mark.gpu
def test_what_only_cupy_can_pass_still_reaches_it():
    import cupy

    code = """#include <cupy/complex.cuh>
    extern "C" __global__ void turn(complex<float>* z, complex<float> by, float* raw) {
      z[threadIdx.x] *= by, *raw = 5;
    }"""
    z, raw = cupy.ones(2, "complex64"), cupy.zeros(1, "float32")
    for pointer in raw.data, raw.data.ptr:
        ta.RawKernel(code, "turn")((1,), (2,), (z, np.complex64(1j), pointer))
    assert (z.tolist(), raw.tolist()) == ([-1, -1], [5])
