"""`.tuned()` against torch and NumPy: in fast mode, on a GPU's grids in the simulator, on a GPU."""

import contextlib
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import corpus
import th2aten as ta
from th2aten_cuda import dispatch
from th2aten_cuda.cpu import checked, fast

SILU = ta.ElementwiseKernel("T x", "T y", "y = x / (1 + exp(-x))", "silu")
MIXED = ta.ElementwiseKernel(
    "T x, int16 count, float32 k",
    "T total, int64 place",
    "total += x * count * k; place = _ind.size() - i",
    "mixed",
).tuned()
NORM = ta.ReductionKernel("T v", "T r", "v * v", "a + b", "r = sqrt(a)", "0", "norm", "float")
SUM = ta.ReductionKernel("T v", "T r", "v", "a + b", "r = a", "0", "total").tuned()
ARGMAX = ta.ReductionKernel(
    "T v",
    "T most, int64 at",
    "Best(v, _J)",
    "a.v > b.v || (a.v == b.v && a.j < b.j) ? a : b",
    "most = a.v; at = a.j",
    "Best(-1, 0)",
    "argmax",
    "Best",
    preamble="struct Best { T v; int j; char odd; __device__ Best(T v, int j) : v(v), j(j) {} };",
).tuned()
slow, gpu = pytest.mark.slow, pytest.mark.gpu


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("simulated", marks=slow),
        pytest.param("cuda", marks=gpu),
    ]
)
def anywhere(request):
    """A device. "simulated" runs the GPU's loops on their real grids, and finds any fault."""
    torch.manual_seed(0)
    with ta.simulate() if request.param == "simulated" else contextlib.nullcontext():
        yield "cuda" if request.param == "cuda" else "cpu"


PAIRS = {
    "contiguous": lambda new: (new(1003), new(1003)),
    "broadcast": lambda new: (new(70, 13), new(13)),
    "transposed": lambda new: (new(70, 130), new(130, 70).t()),
    "wide tiles": lambda new: (new(2, 19, 1031), new(2, 1031, 19).mT),
}


@pytest.mark.parametrize("pair", corpus.sample(PAIRS, "transposed"))
def test_outputs_numbers_and_the_index(anywhere, pair):
    x, count = PAIRS[pair](lambda *shape: torch.rand(shape, device=anywhere))
    count = (count * 9).short()
    total, place = torch.ones_like(x), torch.zeros_like(x, dtype=torch.int64)
    assert MIXED(x, count, 0.5, total, place) == (total, place)
    assert_close(total, 1 + x * count * 0.5)
    assert place.flatten().tolist() == list(range(x.numel(), 0, -1))


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float32, pytest.param(torch.float64, marks=slow)]
)
def test_a_new_result_follows_the_input(anywhere, dtype):
    x = torch.randn(33, 41, device=anywhere).to(dtype).t()
    y = SILU.tuned()(x)
    assert y.stride() == x.stride()
    assert_close(y, torch.nn.functional.silu(x))
    assert SILU.tuned()(x[:0]).shape == (0, 33)


@slow
@pytest.mark.parametrize("width", [1031, 1032])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_wide_tiles_of_one_input(anywhere, width, dtype):
    x = torch.rand(width, 136, device=anywhere).to(dtype).t()
    out = torch.zeros(x.shape, device=anywhere, dtype=dtype)
    assert_close(SILU.tuned()(x, out), torch.nn.functional.silu(x))


def test_the_manners_of_the_five_ops(anywhere):
    half = ta.ElementwiseKernel("T x", "T y", "y = x / 2").tuned()
    assert half(torch.tensor([2e-40], device=anywhere)).item() == pytest.approx(1e-40, 1e-4, 0)
    x = torch.arange(5000.0, device=anywhere)
    version = x._version
    half(x[:-1], x[1:])
    assert x[1:].tolist() == [k / 2 for k in range(4999)]
    assert x._version > version


@slow
def test_an_output_that_is_not_always_set_keeps_its_values(anywhere):
    positive = ta.ElementwiseKernel("T x", "T y", "if (x <= 0) return; y = x").tuned()
    x = torch.randn(999, device=anywhere)
    assert_close(positive(x, torch.full_like(x, 7)), torch.where(x > 0, x, 7))


@slow
@pytest.mark.parametrize(
    ("operation", "options", "expected"),
    [
        ("y = EXPR", {"options": ("-DEXPR=y+x",)}, [6, 9]),
        ("y = OLD + x", {"preamble": "#define SELF y\n#define OLD SELF"}, [6, 9]),
        ("SKIP(x); y = x", {"preamble": "#define SKIP(v) if (v < 0) continue"}, [7, 2]),
        ("y = [&] { T t = x; return t + y; }()", {}, [6, 9]),
        ("y = x + HERE", {"preamble": "#define HERE \\\n  i"}, [-1, 3]),
    ],
)
def test_a_macro_or_a_lambda_hides_nothing(device, operation, options, expected):
    kernel = ta.ElementwiseKernel("T x", "T y", operation, **options)
    x = torch.tensor([-1.0, 2.0], device=device)
    for each in kernel, kernel.tuned():
        assert each(x, torch.full_like(x, 7)).tolist() == expected


@slow
def test_a_fill_has_no_input_array(anywhere):
    fill = ta.ElementwiseKernel("T v", "T y", "y = v").tuned()
    for pick in (lambda x: x), (lambda x: x[1:, ::3]):
        found, expected = torch.zeros(2, 9, 67, device=anywhere)
        fill(3, pick(found))
        pick(expected).fill_(3)
        assert_close(found, expected)


@slow
def test_a_preamble_may_use_the_names_of_the_loops(device):
    preamble = """#define N 3
    struct Pack { float x; };
    __device__ float load(Pack a) { return a.x * N + 0 * M_PI; }
    __device__ Pack max(Pack a, Pack b) { return {max(a.x, b.x)}; }"""
    kernel = ta.ElementwiseKernel(
        "D x", "D y", "y = load(max(Pack{x}, Pack{1}))", preamble=preamble
    )
    assert kernel.tuned()(torch.tensor([0.0, 2.0], device=device)).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((300, 12), 1),
        ((300, 13), -1),
        ((30, 1001), 1),
        ((3, 70_001), 1),
        ((200_003,), None),
        ((9000, 12), 0),
        ((12, 3001), 0),
        ((300, 261), 0),
        pytest.param((5, 6, 7, 8), (0, 2), marks=slow),
        ((4, 0), 1),
        ((0, 4), 1),
        ((), None),
    ],
)
def test_reductions(anywhere, shape, axis):
    x = torch.rand(shape, device=anywhere)
    expected = torch.linalg.vector_norm(x.double(), dim=axis).float()
    assert_close(NORM.tuned()(x, axis=axis), expected)


@pytest.mark.parametrize("anywhere", ["simulated", pytest.param("cuda", marks=gpu)], indirect=True)
@pytest.mark.parametrize("rows", [pytest.param(2, marks=slow), pytest.param(12, marks=slow), 13])
@pytest.mark.parametrize("dtype", [torch.float16, pytest.param(torch.uint8, marks=slow)])
def test_enough_short_columns_to_fill_the_card(anywhere, rows, dtype, monkeypatch):
    monkeypatch.setattr(dispatch, "H100", dispatch.H100._replace(resident_threads=256))
    columns = 601 if anywhere == "cpu" else 400_001
    x = torch.randint(9, (3, rows, columns), device=anywhere).to(dtype)
    w = torch.randint(2, (rows, 1), device=anywhere).to(dtype)
    add = ta.ReductionKernel(
        "T v, T w", "T r, T s", "v * w + _J", "a + b", "r += a, s = a", "0", "add", "float"
    ).tuned()
    total = (x * w).sum(1, dtype=dtype) + sum(range(rows))
    r, s = torch.ones_like(total), torch.ones_like(total)
    add(x, w, r, s, axis=1)
    assert_close((r, s), (1 + total, total), rtol=0, atol=0)
    r = torch.ones_like(total)
    assert_close(SUM(x, axis=1, out=r), x.sum(1, dtype=dtype), rtol=0, atol=0)


@slow
def test_any_axes_of_any_view(device):
    rng = np.random.default_rng(0)
    dot = ta.ReductionKernel("T x, T w", "T r", "x * w", "a + b", "r = a", "0", "dot").tuned()
    for _ in range(25):
        shape = rng.choice([1, 2, 4, 7, 16, 70], rng.integers(1, 4)).tolist()
        steps = tuple(slice(rng.integers(2), None, rng.integers(1, 3)) for _ in shape)
        x = torch.randint(9, [n + 1 for n in shape], device=device, dtype=torch.int32)[steps]
        x = x.permute(*rng.permutation(x.dim()))
        w = torch.randint(9, x.shape[-1:], device=device, dtype=torch.int32)
        axes = tuple(np.flatnonzero(rng.integers(2, size=x.dim())).tolist())
        expected = np.sum((x * w).cpu().numpy(), axes, keepdims=len(axes) == 1)
        for way in contextlib.nullcontext(), *[ta.simulate()] * (device == "cpu"):
            with way:
                found = dot(x, w, axis=axes, keepdims=len(axes) == 1)
            assert found.tolist() == expected.tolist(), (x.shape, x.stride(), axes)


@slow
@pytest.mark.parametrize(("shape", "axis"), [((3, 70_001), 1), ((9000, 12), 0)])
def test_a_struct_and_two_results(anywhere, shape, axis):
    x = torch.rand(shape, device=anywhere)
    expected = tuple(x.max(axis))
    found = tuple(map(torch.empty_like, expected))
    assert ARGMAX(x, *found, axis=axis) is found[0]
    assert_close(found, expected)


@slow
def test_out_can_be_read_and_can_overlap_the_input(anywhere):
    add_mean = ta.ReductionKernel(
        "T v, T k", "T r", "v", "a + b", "r += k * a * _out_ind.size() / _in_ind.size()", "0"
    ).tuned()
    x = torch.rand(40, 50, device=anywhere)
    expected = x[:1] + 2 * x.mean(0, keepdim=True)
    assert_close(add_mean(x, 2, out=x[:1], axis=0, keepdims=True), expected)


@slow
@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 64), 1), ((5, 1001), 1), ((3, 70_000), 1), ((70, 13), 0)]
)
def test_results_that_are_read_are_not_loaded_with_the_terms(anywhere, shape, axis):
    add = ta.ReductionKernel("T v", "T r, T s", "v", "a + b", "r += a, s = 2 * a", "0").tuned()
    x = torch.randint(9, shape, device=anywhere).float()
    total = x.sum(axis)
    r, s = torch.ones_like(total), torch.ones_like(total)
    add(x, r, s, axis=axis)
    assert_close((r, s), (1 + total, 2 * total))


@slow
@pytest.mark.parametrize(("shape", "axis"), [((2**25,), None), ((2**24, 2), 0)])
def test_a_long_sum_stays_accurate(device, shape, axis):
    x = torch.tensor(0.1, device=device).expand(shape)
    assert_close(
        SUM(x, axis=axis), torch.full(shape[1:], 0.1 * shape[0], device=device), rtol=3e-6, atol=0
    )


@slow
def test_the_bits_do_not_depend_on_the_number_of_threads(device):
    x, threads = torch.randn(3, 2**18 + 1, device=device), torch.get_num_threads()
    results = []
    try:
        for count in 1, 2, 5:
            torch.set_num_threads(count)
            sample = ta.geometric_(x.clone(), 1e-4, generator=ta.Philox(1))
            results.append([SUM(x), SUM(x, axis=0), ta.exp(x), sample, ta.equal(x, x + (x > 4))])
    finally:
        torch.set_num_threads(threads)
    assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)
    assert_close(results[0][1:3], [x.sum(0), x.exp()])


@slow
def test_numpy_and_cupy_arrays(device):
    xp = np if device == "cpu" else pytest.importorskip("cupy")
    x = xp.arange(12, dtype="float32").reshape(3, 4)[::-1]
    assert isinstance(SUM(x, axis=1), xp.ndarray)
    assert SUM(x, axis=1).tolist() == [38, 22, 6]
    assert SILU.tuned()(x)[0, 0].item() == pytest.approx(8 / (1 + math.exp(-8)))


@pytest.mark.parametrize(
    ("strings", "options", "named"),
    [
        (("raw T x", "T y", "y = x[0]"), {}, "raw T x"),
        (("T x", "T y", "y = x * k"), {"loop_prep": "T k = 2"}, "loop_prep"),
        (("T x", "T y", "y = _ind.get()[0]"), {}, "_ind"),
        (("T x", "T y", "y = threadIdx.x"), {}, "threadIdx"),
        (("T x", "T y", "y = x"), {"options": ("--use_fast_math",)}, "--use_fast_math"),
        (("T x", "", "x"), {}, "an output"),
    ],
)
def test_what_only_cupy_can_do_is_refused_by_name(strings, options, named):
    with pytest.raises(ValueError, match=named):
        ta.ElementwiseKernel(*strings, **options).tuned()


def test_a_slip_in_the_text_is_quoted():
    with pytest.raises(ta.CompileError, match="oops"):
        ta.ElementwiseKernel("T x", "T y", "y = oops(x)").tuned()(torch.ones(3))


def test_a_slip_in_the_call_is_named():
    x = torch.ones(3)
    with pytest.raises(TypeError, match="block_size="):
        SILU.tuned()(x, block_size=64)
    with pytest.raises(TypeError, match="outputs go by position"):
        SILU.tuned()(x, out=x)
    with pytest.raises(TypeError, match="axis must be an integer"):
        SUM(x, axis=0.0)
    with pytest.raises(TypeError, match="axis must be an integer"):
        SUM(x, axis=(0.0,))


@pytest.mark.parametrize(
    ("operation", "preamble", "safe"),
    [
        ("y = x / 3 + (x >> 2)", "", True),
        ("float t = erff(x & 7); memcpy(&y, &t, 4)", "", True),
        ("y = 6 / x", "", False),
        ("y = 1 << x", "", False),
        ("y = x * 1e20f", "", False),
        ("y = x; while (y) y += 2", "", False),
        ("y = *(int*)(long long)x", "", False),
        ("int t[2] = {1, 2}; y = t[x]", "", False),
        ("y = f(x)", "__device__ int f(int x) { return x ? f(x - 1) ^ f(x - 2) : 1; }", False),
    ],
)
def test_only_text_that_cannot_go_wrong_runs_unchecked(monkeypatch, operation, preamble, safe):
    taken = []
    for mode in fast, checked:
        monkeypatch.setattr(mode, "prepare", lambda _, mode=mode: lambda given: taken.append(mode))
    kernel = ta.ElementwiseKernel("int32 x", "int32 y", operation, "unrun", preamble=preamble)
    kernel.tuned()(torch.ones(3, dtype=torch.int32))
    assert taken == [fast if safe else checked]


def test_slips_have_a_gpu_s_meaning_or_are_stopped():
    to_int = ta.ElementwiseKernel("float32 x", "int32 y", "y = x").tuned()
    assert to_int(torch.tensor([1e20, -1e20, math.nan])).tolist() == [2**31 - 1, -(2**31), 0]
    divide = ta.ElementwiseKernel("T x", "T y", "y = 6 / x").tuned()
    assert divide(torch.tensor([1, 2])).tolist() == [6, 3]
    with pytest.raises(ta.KernelFault, match="6 / x"):
        divide(torch.tensor([1, 0]))


@slow
@pytest.mark.parametrize(("operator", "wraps"), [("/", True), ("%", False)])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_the_least_integer_over_minus_one_gets_past_a_guard_for_zero(dtype, operator, wraps):
    divide = ta.ElementwiseKernel("T a, T b", "T y", f"y = b == 0 ? 0 : a {operator} b").tuned()
    least = torch.iinfo(dtype).min
    found = divide(torch.tensor([least, 5], dtype=dtype), torch.tensor([-1, 0], dtype=dtype))
    assert found.tolist() == [least * wraps, 0]


@slow
@pytest.mark.parametrize(
    ("operation", "options"),
    [
        ("memcpy(&y, &x, x)", ()),
        ("memset(&y, 0, x)", ()),
        ("T t = x; memcpy(&y, &t, 1 << 24)", ()),
        ("y = FAR", ("-DFAR=*(int*)(long)x",)),
    ],
)
def test_a_stray_access_is_stopped_however_it_is_written(operation, options):
    kernel = ta.ElementwiseKernel("T x", "T y", operation, options=options).tuned()
    with pytest.raises(ta.KernelFault):
        kernel(torch.full((4,), 2**28, dtype=torch.int32))


def test_a_copy_over_a_threads_own_calls_is_a_fault():
    kernel = ta.ElementwiseKernel("T x", "T y", "T t; memset(&t, 0, x); y = t").tuned()
    assert kernel(torch.tensor([8])) == 0
    with pytest.raises(ta.KernelFault, match="wrote 200 bytes at once"):
        kernel(torch.tensor([200]))
