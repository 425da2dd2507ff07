"""A call like an earlier one takes the fast path. It must do all that the first call does."""

import math
import sys

import pytest
import torch
from torch.testing import assert_close

import th2aten as ta
from th2aten.rungs import RUNGS, pointwise
from th2aten_cuda.arrays import operands

UNTUNED = ta.ElementwiseKernel("T x, int8 k, T z", "T y, T w", "y = x * k; w = z", "twice")
KERNELS = {"untuned": UNTUNED, "tuned": UNTUNED.tuned()}


def is_replayed(call):
    """Whether it gets by without reading a tensor's layout."""
    before = sum(operands._tensor_layout.cache_info()[:2])
    call()
    return sum(operands._tensor_layout.cache_info()[:2]) == before


@pytest.mark.parametrize("kernel", RUNGS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_repeated_op(device, kernel, dtype):
    for other, alpha in (1, 1), (0.5, -3), (-0.0, 0), (math.inf, 2):
        x = torch.rand(5, 7, device=device, dtype=dtype).t()
        y = ta.exp(x, kernel=kernel)
        assert_close(y, x.exp(), check_stride=True)
        expected, version = torch.rsub(x, other, alpha=alpha), x._version
        assert_close(ta.rsub(x, other, alpha=alpha, kernel=kernel), expected)
        assert_close(ta.rsub(x, alpha=alpha, other=other, kernel=kernel), expected)
        assert_close(ta.rsub(x, other, kernel=kernel), other - x)
        assert ta.rsub_(x, other, alpha=alpha, kernel=kernel) is x
        assert_close(x, expected)
        assert x._version > version
    if kernel != "cupy" or device != "cpu":
        assert is_replayed(lambda: ta.exp(x, kernel=kernel))
        assert is_replayed(lambda: ta.rsub(x, 0.125, alpha=7, kernel=kernel))
        ta.exp(x, out=y, kernel=kernel)
        assert is_replayed(lambda: ta.exp(x, out=y, kernel=kernel))


def test_a_large_result_is_replayed_unless_it_needs_new_huge_pages():
    x, y = torch.zeros(2**23), torch.zeros(2**23)
    for call in lambda: ta.rsub_(x, 1), lambda: ta.exp(x, out=y):
        call()
        assert is_replayed(call)
    ta.exp(x)
    assert is_replayed(lambda: ta.exp(x)) == (sys.platform != "linux")


def test_a_repeated_rsub_of_two_arrays(device):
    memory = torch.rand(24, device=device)
    x = memory[:8]
    for other in memory[16:], memory[8:16], x, memory[4:12]:  # the last overlaps x
        for options in {}, {"alpha": 3}, {"alpha": -0.5}:
            expected = torch.rsub(x, other, **options)
            assert_close(ta.rsub(x, other, **options), expected)
            assert_close(ta.rsub_(x, other, **options), expected)
    before = x.clone()
    assert_close(ta.rsub_(memory[4:12], x, alpha=0), before)
    assert is_replayed(lambda: ta.rsub_(x, memory[8:16]))


def test_what_the_checks_refuse_or_mend(device):
    x = torch.rand(8, device=device)
    ta.exp(x), ta.exp_(x), ta.rsub(x, 1, alpha=2)
    assert ta.exp(x.clone().requires_grad_()).requires_grad
    with pytest.raises(ValueError, match="kernel must be"):
        ta.exp(x, kernel=[])
    with pytest.raises(ValueError, match="overflows"):
        ta.rsub(x, 1, alpha=1e300)
    with pytest.raises(TypeError, match="bool"):
        ta.rsub(x, 1, alpha=True)
    with pytest.raises(TypeError, match="beta"):
        ta.rsub(x, 1, beta=2)
    with torch.inference_mode():
        frozen = ta.exp(x)
    with pytest.raises(ValueError, match="inference"):
        ta.exp_(frozen)
    assert_close(ta.exp(torch._neg_view(x)), (-x).exp())
    shifted = torch.rand(9, device=device)[1:]
    assert_close(ta.exp(shifted), shifted.exp())


def test_the_simulator_sees_a_repeated_call():
    x = torch.rand(8)
    ta.exp(x), ta.equal(x, x)
    with ta.simulate() as sim:
        ta.exp(x), ta.exp(x)
        assert ta.equal(x, x)
    assert len(sim.launches) == 3
    assert "all_contiguous" in sim.launches[2].name


def test_a_repeated_rsub_before_still_makes_a_temporary(monkeypatch, device):
    made = []
    monkeypatch.setattr(pointwise, "allocate", lambda *a: made.append(1) or operands.allocate(*a))
    x = torch.zeros(8, device=device)
    for kernel in "aten", "before", "aten", "before", "before":
        ta.rsub_(x, 1, kernel=kernel)
    assert len(made) == 3
    assert x.tolist() == [1] * 8


def test_a_repeated_equal(device):
    memory = torch.rand(37, device=device)
    for a in memory[:36].view(6, 6), memory[1:].view(6, 6), memory[:36].view(6, 6).t():
        for dtype in torch.float32, torch.float64:
            b = a.to(dtype, memory_format=torch.contiguous_format, copy=True)
            assert ta.equal(a, b) is True
            assert is_replayed(lambda a=a, b=b: ta.equal(a, b))
            assert ta.equal(a, b) is True
            assert ta.equal(a, b.view(4, 9)) is False
            assert ta.equal(torch._neg_view(a), b) is False
            b[5, 5] += 1
            assert ta.equal(a, b) is False


@pytest.mark.parametrize("name", KERNELS)
def test_a_repeated_kernel(device, name):
    for k in 2, -3, 4.0:
        x, z = torch.rand(6, 4, device=device), torch.rand(4, device=device)
        assert_close(KERNELS[name](x, k, z), (x * k, z.expand(6, 4)))
    for k in 300, 0.5:
        with pytest.raises(ValueError, match="does not fit int8"):
            KERNELS[name](x, k, z)
    if name == "tuned" or device != "cpu":
        assert is_replayed(lambda: KERNELS[name](x, 1, z))


def test_a_launch_on_a_copy_of_an_input_is_not_replayed(device):
    x = torch.arange(49.0, device=device).view(7, 7)
    ta.rsub_(x, x.T)  # reads a row-major copy
    other = torch.rand(7, 7, device=device).T
    expected = other - x
    torch.testing.assert_close(ta.rsub_(x, other), expected)


def test_a_repeated_call_with_an_output(device):
    memory = torch.rand(32, device=device)
    double = ta.ElementwiseKernel("T x", "T y", "y = x + x", "double_it").tuned()
    for ours, theirs in (lambda x, y: ta.exp(x, out=y), torch.exp), (double, lambda x: x + x):
        for start in 16, 20, 4, 0, 16:  # two of them overlap x
            x, y = memory.uniform_()[:8], memory[start : start + 8]
            expected, version = theirs(x), y._version
            assert ours(x, y) is y
            assert_close(y, expected)
            assert y._version > version
        assert is_replayed(lambda ours=ours, x=x, y=y: ours(x, y))


def test_a_tensor_given_twice_leaves_no_replay_for_two_tensors(device):
    x, other = torch.rand(2, 12, device=device)
    ta.rsub(x, x), ta.equal(x, x), ta.exp(x, out=x)
    assert_close(ta.rsub(x, other), other - x)
    assert not ta.equal(x, other)
    assert_close(ta.exp(x, out=other), x.exp())


def test_the_kind_of_a_number_and_the_default_dtype_are_not_replayed(device):
    x = torch.arange(5, device=device)
    assert [ta.rsub(x, other).dtype for other in (1, 1.0)] == [torch.int64, torch.float32]
    torch.set_default_dtype(torch.float64)
    try:
        assert ta.rsub(x, 1.0).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
