"""A call like an earlier one takes a short way. It must do all that the long way does."""

import pytest
import torch
from torch.testing import assert_close

import th2aten as ta
from th2aten import rsub as RSUB
from th2aten.rungs.names import RUNGS
from th2aten_cuda import fast_path
from th2aten_cuda.loops.pointwise import copy

PLAIN = ta.ElementwiseKernel("T x, int8 k, T z", "T y, T w", "y = x * k; w = z", "twice")
KERNELS = {"plain": PLAIN, "tuned": PLAIN.tuned()}


@pytest.mark.parametrize("kernel", RUNGS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_op_again(device, kernel, dtype):
    for other, alpha in (1, 1), (0.5, -3), (-0.0, 0):
        x = torch.rand(5, 7, device=device, dtype=dtype).t()
        y = ta.exp(x, kernel=kernel)
        assert_close(y, x.exp(), check_stride=True)
        expected, version = torch.rsub(x, other, alpha=alpha), x._version
        assert_close(ta.rsub(x, other, alpha=alpha, kernel=kernel), expected)
        assert ta.rsub_(x, other, alpha=alpha, kernel=kernel) is x
        assert_close(x, expected)
        assert x._version > version
    if kernel != "cupy" or device != "cpu":
        assert fast_path.op_again(("exp", kernel), x, False) is not None


def test_what_the_long_way_refuses_or_mends(device):
    x = torch.rand(8, device=device)
    ta.exp(x), ta.exp_(x)
    with pytest.raises(ValueError, match="gradient"):
        ta.exp(x.clone().requires_grad_())
    with pytest.raises(ValueError, match="kernel must be"):
        ta.exp(x, kernel=[])
    with torch.inference_mode():
        frozen = ta.exp(x)
    with pytest.raises(ValueError, match="inference"):
        ta.exp_(frozen)
    assert_close(ta.exp(torch._neg_view(x)), (-x).exp())
    shifted = torch.rand(9, device=device)[1:]
    assert_close(ta.exp(shifted), shifted.exp())


def test_the_simulator_sees_a_repeated_call():
    x = torch.rand(8)
    ta.exp(x)
    with ta.simulate() as sim:
        ta.exp(x), ta.exp(x)
    assert len(sim.launches) == 2


def test_the_simulator_sees_a_repeated_comparison():
    x = torch.rand(8)
    ta.equal(x, x)
    with ta.simulate() as sim:
        assert ta.equal(x, x)
    assert "all_contiguous" in sim.launches[0].name


def test_a_repeated_rsub_before_still_copies_its_result_back(monkeypatch, device):
    copies = []
    monkeypatch.setattr(RSUB, "copy", lambda *operands: copies.append(1) or copy(*operands))
    x = torch.zeros(8, device=device)
    for kernel in "aten", "before", "aten", "before", "before":
        ta.rsub_(x, 1, kernel=kernel)
    assert len(copies) == 3
    assert x.tolist() == [1] * 8


def test_equal_again(device):
    memory = torch.rand(37, device=device)
    for a in memory[:36].view(6, 6), memory[1:].view(6, 6), memory[:36].view(6, 6).t():
        for dtype in torch.float32, torch.float64:
            b = a.to(dtype, memory_format=torch.contiguous_format, copy=True)
            assert ta.equal(a, b) is True
            assert fast_path.recall("equal", (a, b))
            assert ta.equal(a, b) is True
            assert ta.equal(a, b.view(4, 9)) is False
            assert ta.equal(torch._neg_view(a), b) is False
            with pytest.raises(ValueError, match="gradient"):
                ta.equal(a, b.clone().requires_grad_())
            b[5, 5] += 1
            assert ta.equal(a, b) is False


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_again(device, name):
    for k in 2, -3, 4.0:
        x, z = torch.rand(6, 4, device=device), torch.rand(4, device=device)
        assert_close(KERNELS[name](x, k, z), (x * k, z.expand(6, 4)))
    with pytest.raises(ValueError, match="does not fit int8"):
        KERNELS[name](x, 300, z)
    if name == "tuned" or device != "cpu":
        assert fast_path.kernel_again(KERNELS[name], (x, 1, z))
