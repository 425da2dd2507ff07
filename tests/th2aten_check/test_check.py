"""`check` passes right candidates, and names the cause of each planted bug."""

import functools
import math
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from check_ops import all_but, one_thread  # noqa: F401

import th2aten as ta
from th2aten_check import check

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def check32(device):
    return functools.partial(check, dtypes=torch.float32, device=device)


def pointer(x, n, at=0):
    """What a kernel sees through x's raw pointer: n elements in a row, whatever the strides."""
    return x.as_strided((n,), (1,), x.storage_offset() + at)


def flat_exp(count=lambda n: n, allocate=torch.empty, at=0):
    """A kernel-like exp that handles count(n) elements, and reads them from offset `at`."""

    def op(x):
        x, y = x.contiguous(), allocate(x.shape, dtype=x.dtype, device=x.device)
        n = count(x.numel())
        pointer(y, n).copy_(pointer(x, n, at).exp())
        return y

    return op


def ignores_strides(x):
    return pointer(x, x.numel()).exp().view(x.shape)


def fast_path_ignores_strides(x):
    return ignores_strides(x) if x.numel() % 8 == 0 else x.exp()


def rounds_the_address_down(x):
    x = x.contiguous()
    return pointer(x, x.numel(), -(x.storage_offset() % 4)).exp().view(x.shape)


def overruns_out(x, out=None):
    y = torch.exp(x) if out is None else out.copy_(x.exp())
    if out is not None and out.is_contiguous():
        pointer(out, 1, out.numel()).fill_(1)
    return y


def overruns_in_place_(x):
    (pointer(x, x.numel() + 1) if x.is_contiguous() else x).exp_()
    return x


def ignores_the_strides_of_out(x, out=None):
    if out is None:
        return x.exp()
    pointer(out, x.numel()).copy_(x.exp().flatten())
    return out


def skips_the_tail_(x):
    (pointer(x, x.numel() // 4 * 4) if x.is_contiguous() else x).exp_()
    return x


def only_copies_(x):
    return x.exp()


def flush(x):
    return torch.where(x.abs() < torch.finfo(x.dtype).tiny, 0, x)


def head(x):
    return x.flatten()[: x.numel() // 4 * 4]


def no_broadcast(x, y):
    n = x.numel()
    if n < y.numel():
        return x + y
    return (x.flatten() + pointer(y.contiguous(), n)).view(x.shape)


def equal_heads(a, b):
    return a.shape == b.shape and torch.equal(head(a), head(b))


def same_bits(a, b):
    return torch.equal(a.view(torch.int32), b.view(torch.int32))


BASIC = ("contiguous", "awkward sizes", "many dimensions", "empty", "transposed", "sliced")
BUGS = {
    # name: (candidate, reference, cause, case of the smallest failure)
    "formula": (torch.exp2, torch.exp, "formula", "awkward sizes"),
    "swapped operands": (lambda x, y: x - y, torch.rsub, "formula", "awkward sizes"),
    "clamped": (torch.relu, torch.clone, "formula", None),
    "half arithmetic": (lambda x: x.exp() * 1.0005, torch.exp, "precision", "awkward sizes"),
    "reversed": (lambda x: x.flatten().flip(0).view(x.shape).exp(), torch.exp, "index", None),
    "off by one": (flat_exp(at=1), torch.exp, "reads outside", "awkward sizes"),
    "no tail": (flat_exp(lambda n: n // 4 * 4), torch.exp, "unwritten", "awkward sizes"),
    "no tail, zeros": (flat_exp(lambda n: n // 4 * 4, torch.zeros), torch.exp, "unwritten", None),
    "no tail, in place": (skips_the_tail_, torch.exp, "unwritten", "awkward sizes"),
    "no guard": (flat_exp(lambda n: -(-n // 256) * 256), torch.exp, "writes outside", None),
    "overrun of out": (overruns_out, torch.exp, "writes outside", "out="),
    "overrun in place": (overruns_in_place_, torch.exp, "writes outside", "empty"),
    "strides": (ignores_strides, torch.exp, "strides", "sliced"),
    "strides in a fast path": (fast_path_ignores_strides, torch.exp, "strides", None),
    "strides of out": (ignores_the_strides_of_out, torch.exp, "strides", "out="),
    "alignment": (rounds_the_address_down, torch.exp, "alignment", "misaligned"),
    "broadcast": (no_broadcast, torch.add, "broadcast", "broadcast"),
    "changed input": (lambda x: x.exp_(), torch.exp, "changes input", "awkward sizes"),
    "not in place": (only_copies_, torch.exp, "not in place", None),
    "in-place reference": (lambda x: x.exp(), torch.Tensor.exp_, "not in place", None),
    "ignored out": (lambda x, out=None: x.exp(), torch.exp, "ignores out", "out="),
    "alias": (lambda x: x, torch.clone, "alias", "awkward sizes"),
    "dtype": (lambda x: x.double().exp(), torch.exp, "dtype", None),
    "shape": (lambda x: x.flatten().exp(), torch.exp, "shape", None),
    "device": (lambda x: x.exp().to("meta"), torch.exp, "device", None),
    "no return": (lambda x: None, torch.exp, "type", None),
    "tensor for bool": (lambda a, b: (a == b).all(), torch.equal, "type", None),
    "one of two results": (lambda x: x.sin(), lambda x: (x.sin(), x.cos()), "type", None),
    "second result": (lambda x: (x.sin(),) * 2, lambda x: (x.sin(), x.cos()), "formula", None),
    "raises on empty": (lambda x: x.exp() + 0 * (1 // x.numel()), torch.exp, "raises", "empty"),
    "0 / 0": (lambda x: torch.where(x == 0, x / x, x.sign()), torch.sign, "not finite", "zeros"),
    "all NaN": (lambda x: x * math.nan, torch.exp, "not finite", "awkward sizes"),
    "fmax": (torch.fmax, torch.maximum, "nan input", "NaN"),
    "0 * inf": (lambda x: x * (x > 0), torch.relu, "infinite input", "infinities"),
    "flushed result": (lambda x: flush(x.exp()), torch.exp, "subnormal", "subnormals"),
    "flushed input": (lambda x: flush(x).sqrt(), torch.sqrt, "subnormal", "subnormals"),
    "race": (lambda x: x.exp() + torch.rand_like(x), torch.exp, "unstable", None),
    "sum, no tail": (lambda x: head(x).sum(), torch.sum, "reduction", "awkward sizes"),
    "max from 0": (
        lambda x: x.max().clamp(min=0),
        lambda x: x.max(),
        "reduction",
        "ends of the range",
    ),
    "never equal": (lambda a, b: False, torch.equal, "reduction", None),
    "equal, no tail": (equal_heads, torch.equal, "reduction", None),
    "equal, flushed": (
        lambda a, b: torch.equal(flush(a), flush(b)),
        torch.equal,
        "subnormal",
        "subnormals",
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_with_its_cause(check32, bug):
    candidate, reference, kind, case = BUGS[bug]
    report = check32(candidate, reference, skip=all_but(case, *BASIC))
    assert not report.ok
    assert report.failures[0].kind == kind, report
    assert case in (None, report.failures[0].case), report


def test_equal_by_bits_fails_on_nan_and_on_minus_zero(check32):
    report = check32(same_bits, torch.equal, skip=all_but("NaN", "zeros"))
    assert {"NaN", "zeros"} == {f.case for f in report.failures}


def test_float32_arithmetic_does_not_pass_for_float64(device):
    report = check(lambda x: x.float().sin().double(), torch.sin, dtypes="float64", device=device)
    assert report.failures[0].kind == "precision"


@pytest.mark.parametrize("limit", [256, 65_536])
def test_the_smallest_failing_length_is_found(check32, limit):
    report = check32(flat_exp(lambda n: min(n, limit)), torch.exp, skip=["misaligned"])
    failure = report.failures[0]
    assert (failure.kind, failure.index) == ("unwritten", (limit,))
    assert failure.inputs()[0].shape == (limit + 1,)


def test_a_failure_hands_back_inputs_that_reproduce_it(check32):
    (x,) = check32(ignores_strides, torch.exp).failures[0].inputs()
    assert x.stride() == (2,)
    assert not torch.allclose(ignores_strides(x), x.exp())


def silu_in_float32(x):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide / (1 + (-wide).exp()) - wide / 2).to(x.dtype)


def sum_backwards(x):
    return x.flatten().flip(0).sum()


def returns_nothing_(x):
    x.exp_()


RIGHT = {
    "kernel-like": (flat_exp(), torch.exp),
    "rounds once": (silu_in_float32, lambda x: x * torch.sigmoid(x) - x / 2),
    "another order of summation": (sum_backwards, torch.sum),
}
RIGHT_IN_FLOAT32 = {
    "in place by name": (torch.Tensor.exp_, torch.exp),
    "in place like the reference": (lambda x, y: x.copy_(x + y), lambda x, y: x.add_(y)),
    "in place on the second": (lambda x, y: y.copy_(x + y), lambda x, y: y.add_(x)),
    "returns nothing": (returns_nothing_, returns_nothing_),
    "requires out": (lambda x, out: out.copy_(x.exp()), torch.exp),
    "resizes its output": (lambda x: torch.exp(x, out=x.new_empty(0)), torch.exp),
    "partial builtin": (lambda x, y: y - 2 * x, functools.partial(torch.rsub, alpha=2)),
    "partial, one bound": (lambda x: 1 - x, functools.partial(lambda a, x: a - x, 1)),
    "default": (lambda x: 1 - x, lambda x, other=1: other - x),
    "module": (F.silu, torch.nn.SiLU()),
    "three inputs": (lambda c, a, b: c + a * b, torch.addcmul),
    "tuple": (lambda x: (x.amin(), x.amax()), lambda x: torch.aminmax(x)),
    "Python float": (lambda x: float(sum_backwards(x)), lambda x: x.sum().item()),
    "bool tensor": (lambda x, y: y > x, torch.lt),
    "view": (lambda x: x.view_as(x), lambda x: x[...]),
    "matrices only": (lambda x: x.log_softmax(1).exp(), lambda x: x.softmax(1)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_candidate_passes_in_every_float(device, name):
    report = check(*RIGHT[name], device=device)
    report.assert_ok()
    assert {cell.status for (case, _), cell in report.cells.items() if case != "out="} == {"pass"}


@pytest.mark.parametrize("name", RIGHT_IN_FLOAT32)
def test_each_kind_of_callable_passes(check32, name):
    check32(
        *RIGHT_IN_FLOAT32[name], skip=all_but(*BASIC, "broadcast", "out=", "second call")
    ).assert_ok()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "reference", "dtype"),
    [
        (ta.exp, torch.exp, "bfloat16"),
        (ta.rsub_, torch.rsub, "float32"),
        (ta.equal, torch.equal, "float32"),
    ],
)
def test_the_ops_of_the_course_pass(device, op, reference, dtype):
    report = check(op, reference, dtypes=dtype, device=device)
    report.assert_ok()
    assert {cell.status for (case, _), cell in report.cells.items() if case != "out="} == {"pass"}


@pytest.mark.slow
def test_an_elementwise_kernel_passes_as_it_is(check32):
    kernel = ta.ElementwiseKernel("T x, T y", "T z", "z = x * y + 1", "multiply_add")
    check32(kernel, lambda x, y: x * y + 1, skip="subnormals").assert_ok()


@pytest.mark.parametrize(("guard", "kind"), [("i < n", "strides"), ("true", "writes outside")])
def test_a_raw_kernel_is_reported_and_nothing_crashes(check32, device, guard, kind):
    source = """
    extern "C" __global__ void negate(const float* x, float* y, long long n) {
      long long i = blockIdx.x * blockDim.x + threadIdx.x;
      if (GUARD) y[i] = -x[i];
    }"""
    kernel = ta.RawKernel(source.replace("GUARD", guard), "negate")

    def negate(x):
        y, n = torch.empty(x.shape, dtype=x.dtype, device=x.device), x.numel()
        if n:
            kernel((-(-n // 256),), (256,), (pointer(x, n), y, np.int64(n)))
        return y

    kind = "out-of-bounds" if (device, guard) == ("cpu", "true") else kind  # by checked mode
    assert check32(negate, torch.neg, skip=all_but(*BASIC)).failures[0].kind == kind


def test_integers_are_compared_exactly(device):
    options = {"dtypes": [torch.int64, "uint8", "bool"], "device": device, "skip": "large"}
    check(lambda x, y: y + x, torch.add, **options).assert_ok()
    wrong = check(lambda x: x | True, torch.clone, low=2**60, high=2**61, rtol=0.1, **options)
    assert wrong.cells["contiguous", "int64"].failure.kind == "formula"
    assert "no value between" in wrong.cells["contiguous", "uint8"].reason


def test_inplace_overrides_the_guess(check32):
    assert check32(lambda x: x.exp_(), torch.exp, inplace=True)
    assert check32(only_copies_, torch.Tensor.exp_, inplace=False)


def test_a_tolerance_does_not_hide_a_flush_but_skip_waives_it(check32):
    def flushed(x):
        return flush(x.exp()) * 1.0005

    assert [f.kind for f in check32(flushed, torch.exp, rtol=1e-3, atol=1).failures] == [
        "subnormal"
    ]
    report = check32(flushed, torch.exp, rtol=1e-3, skip="subnormals")
    assert report.ok
    assert "subnormals: left out with skip=" in report.not_checked


def picky(*args, **kwargs):
    (x,) = args
    if x.dtype is torch.bfloat16:
        raise TypeError("no bfloat16")
    if not x.is_contiguous():
        raise ValueError("contiguous only")
    return x.exp()


def test_a_refusal_is_listed_unless_the_dtype_was_asked_for(device):
    report = check(picky, torch.exp, device=device, skip="large")
    assert report.ok
    assert report.cells["sliced", "float32"].status == "refused"
    assert "every case in bfloat16: the candidate refuses, with TypeError: no bfloat16" in (
        report.not_checked
    )
    assert check(picky, torch.exp, dtypes="bfloat16", device=device).failures[0].kind == "raises"


def test_a_size_may_not_be_refused(check32):
    def whole_vectors(x):
        if x.numel() % 4:
            raise ValueError("not a multiple of 4")
        return x.exp()

    assert check32(whole_vectors, torch.exp).failures[0].kind == "raises"


def refuse(x):
    raise TypeError("never")


@pytest.mark.parametrize(
    ("candidate", "reference", "reason"),
    [
        (refuse, torch.exp, "the candidate refuses"),
        (torch.exp, refuse, "the reference raises TypeError: never"),
        (torch.exp, lambda x: "text", "returns a str"),
        (torch.exp, lambda x: x * math.nan, "only NaN"),
        (torch.rand_like, lambda x: torch.rand_like(x), "the reference is random"),
    ],
)
def test_a_run_that_checked_nothing_is_not_ok(device, candidate, reference, reason):
    report = check(candidate, reference, device=device)
    assert not report and not report.failures
    assert reason in report.not_checked[0]
    with pytest.raises(AssertionError, match="NOTHING CHECKED"):
        report.assert_ok()


def test_a_lost_device_ends_the_run_with_a_report(monkeypatch):
    calls = []

    def op(x):
        calls.append(x.storage_offset() % 4)
        return x.exp()

    def wait(device):
        if any(calls):
            raise RuntimeError("misaligned address")

    monkeypatch.setattr("th2aten_check.candidate.wait", wait)
    report = check(op, torch.exp, device="cpu")
    assert [(f.kind, f.case) for f in report.failures] == [("crash", "misaligned")]
    assert calls.index(1) == len(calls) - 1
    assert "CUDA was lost" in report.cells["contiguous", "float64"].reason


def test_the_seed_and_range_choose_the_inputs(check32):
    def first_input(**options):
        report = check32(torch.neg, torch.abs, low=10, high=11, skip=all_but("0-d"), **options)
        return report.failures[0].inputs()[0]

    assert 10 <= first_input() <= 11
    assert first_input(seed=1) == first_input(seed=1) != first_input(seed=2)


def test_the_global_generator_is_left_alone(check32, device):
    torch.manual_seed(1)
    expected = torch.rand(3, device=device)
    torch.manual_seed(1)
    check32(torch.rand_like, torch.exp)
    assert torch.equal(torch.rand(3, device=device), expected)


@pytest.mark.parametrize("reference", [lambda *xs: xs[0].exp(), torch.ops.aten.exp])
def test_a_reference_with_no_count_of_inputs_needs_the_option(check32, reference):
    with pytest.raises(TypeError, match="inputs=1"):
        check32(torch.exp, reference)
    assert check32(torch.exp, reference, inputs=1)


@pytest.mark.parametrize(
    "option",
    [
        {"inputs": 0},
        {"inputs": [torch.ones(1)]},
        {"dtypes": []},
        {"dtypes": torch.complex32},
        {"dtypes": ["float33"]},
        {"low": 6},
        {"high": math.inf},
        {"rtol": -1},
        {"atol": math.nan},
        {"inplace": "no"},
        {"skip": "denormals"},
        {"seed": 0.5},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        check(torch.exp, torch.exp, **option)


def test_a_result_in_place_of_a_function_is_refused():
    with pytest.raises(TypeError, match="candidate must be callable, got Tensor"):
        check(torch.ones(1).exp(), torch.exp)


def test_the_text_holds_the_grid_and_the_finding(check32):
    text = str(check32(torch.fmax, torch.maximum))
    assert ["NaN", "FAIL"] in [line.split() for line in text.splitlines()]
    assert "Smallest failing case: NaN: float32, contiguous (16,) and contiguous (16,)" in text
    assert "First wrong element: at [2], got " in text
    assert "Likely cause: NaN is not handled" in text


def test_text_from_a_candidate_stays_text_in_html(device):
    message = '"><i>vector<T></i> & more'

    def op(x):
        if not x.is_contiguous():
            raise ValueError(message)
        if x.ndim == 0:
            raise RuntimeError(message)
        return x.exp()

    op.__name__ = "<u>op"
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(check(op, torch.exp, dtypes="float32", device=device)._repr_html_())
    assert tags <= {"div", "p", "b", "br", "table", "tr", "th", "td", "ul", "li"}
    assert "".join(text).count(message) == 2
    assert {"✓ pass", "✗ FAIL", "○ refused"} <= set(text)
