"""`check(..., backward=True)` holds gradients against the reference's."""

import functools

import pytest
import torch
import torch.nn.functional as F
from check_ops import RIGHT, all_but, in_memory_order, one_thread, wide, with_backward  # noqa: F401

import th2aten as ta
from th2aten_check.cases import CASES

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def check(device):
    forward = [case.name for case in CASES]
    return functools.partial(ta.check, backward=True, dtypes="float32", skip=forward, device=device)


def silu_slope(x):
    s = 1 / (1 + (-x).exp())
    return s * (1 + x * (1 - s))


WRONG = {
    # name: (the op, its wrong backward, the case that must fail)
    "a missing term": (F.silu, lambda g, x: g * x.sigmoid(), "backward"),
    "no chain rule": (F.silu, lambda g, x: silu_slope(x), "backward"),
    "a changed gradient": (F.silu, lambda g, x: g.mul_(silu_slope(x)), "backward"),
    "swapped": (torch.mul, lambda g, a, b: (g * a, g * b), "backward"),
    "one forgotten": (torch.mul, lambda g, a, b: (g * b, None), "backward"),
    "a capped grid": (torch.clone, lambda g, x: g * (g.numel() <= 2**18), "backward"),
    "a broadcast input's mean": (
        torch.mul,
        lambda g, a, b: ((g * b).sum_to_size(a.shape) * (a.numel() / max(g.numel(), 1)), g * a),
        "backward, layouts",
    ),
    "strides": (torch.exp, lambda g, x: in_memory_order(g) * x.exp(), "backward, layouts"),
    "a corner": (torch.relu, lambda g, x: g * (x >= 0), "backward, ties"),
    "inf / inf": (F.softplus, lambda g, x: g * x.exp() / (1 + x.exp()), "backward, large"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_backward_fails(check, name):
    op, backward, case = WRONG[name]
    report = check(with_backward(op, backward), op)
    assert report.cells[case, "float32"].failure, report
    assert case == "backward" or len(report.failures) == 1, report


def test_an_op_without_a_backward_is_told_so(check):
    report = check(lambda x: x.detach().exp(), torch.exp)
    assert "does not require grad" in report.failures[0].detail


def test_a_right_backward_passes_in_every_float(check):
    def backward(g, x):
        return (g * silu_slope(x.to(torch.promote_types(x.dtype, torch.float32)))).to(x.dtype)

    report = check(with_backward(F.silu, backward), F.silu, dtypes=None)
    assert {c.status for (case, _), c in report.cells.items() if "backward" in case} == {"pass"}


@pytest.mark.parametrize("name", ["softmax", "layer norm", "where", "multiply and add, unfused"])
def test_autograd_through_another_formula_passes(check, name):
    candidate, reference, *options = RIGHT[name]
    check(candidate, reference, **dict(*options)).assert_ok()


def test_an_op_in_place_is_differentiated_too(check):
    assert check(torch.Tensor.exp_, torch.exp)
    assert not check(torch.Tensor.exp2_, torch.exp)


def swiglu(a, b):
    return a * a.sigmoid() * b


def as_kernel(op, backward):
    """It computes in float32, and rounds each element of a gradient before autograd sums them."""

    def rounded(g, *inputs):
        return tuple(x.to(g.dtype) for x in backward(g.float(), *(x.float() for x in inputs)))

    return with_backward(wide(op), rounded)


@pytest.mark.parametrize(
    ("op", "backward", "dtype"),
    [
        (swiglu, lambda g, a, b: (g * b * silu_slope(a), g * F.silu(a)), "bfloat16"),
        (lambda a, b: (a - b) ** 2, lambda g, a, b: (2 * g * (a - b), 2 * g * (b - a)), "float16"),
    ],
)
def test_the_gradient_of_a_broadcast_input_may_cancel(check, op, backward, dtype):
    options = {"low": [-100, -10], "high": [100, 10], "skip": all_but("backward, layouts")}
    check(as_kernel(op, backward), wide(op), dtypes=dtype, **options).assert_ok()


def test_small_gradients_are_tested_in_16_bits_too(check):
    def slope(g, x):
        return g * x.sigmoid() * (1 - x.sigmoid())

    options = {"dtypes": "bfloat16", "skip": all_but("backward")}
    assert check(with_backward(torch.sigmoid, slope), torch.sigmoid, **options)
    wrong = with_backward(torch.sigmoid, lambda g, x: 1.3 * slope(g, x))
    assert check(wrong, torch.sigmoid, **options).failures


def test_a_bound_weight_is_listed_as_not_checked(check, device):
    norm = torch.nn.RMSNorm(64, device=device)
    for reference in (norm, lambda x: x * norm.weight):
        report = check(reference, reference)
        assert report.cells["backward", "float32"].status == "pass"
        assert any("bound float32 (64,) tensor" in line for line in report.not_checked)
    assert "bound" not in str(check(torch.exp, lambda x: (x * x.new_ones(())).exp()))
