"""`check(..., backward=True)` holds gradients against the reference's."""

import functools

import pytest
import torch
import torch.nn.functional as F
from check_ops import RIGHT, in_memory_order, one_thread  # noqa: F401

import th2aten as ta
from th2aten_check.cases import CASES

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def check(device):
    forward = [case.name for case in CASES]
    return functools.partial(ta.check, backward=True, dtypes="float32", skip=forward, device=device)


def with_backward(forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return Function.apply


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
