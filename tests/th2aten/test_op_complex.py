"""exp, rsub and equal on complex numbers."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import th2aten as ta

PARTS = [0.0, -0.0, 1.0, -2.5, 89.0, 710.0, -1e4, 1e30, math.inf, -math.inf, math.nan]
dtypes = pytest.mark.parametrize(
    "dtype", [torch.complex64, pytest.param(torch.complex128, marks=pytest.mark.slow)], ids=str
)


def edges(dtype, device):
    pairs = itertools.product(PARTS, repeat=2)
    return torch.tensor([complex(*pair) for pair in pairs], dtype=dtype, device=device)


def assert_same_parts(got, expected):
    assert got.dtype == expected.dtype
    assert_close(*(torch.view_as_real(x.cpu()) for x in (got, expected)), equal_nan=True)


@dtypes
def test_infinities_and_nan(device, kernel, dtype):
    x = edges(dtype, device)
    assert_same_parts(ta.exp(x, kernel=kernel), x.cpu().exp())
    other = x.roll(13)
    for alpha in 1, 2 - 0.5j:
        got = ta.rsub(x, other, alpha=alpha, kernel=kernel)
        assert_same_parts(got, torch.rsub(x, other, alpha=alpha))


@dtypes
def test_equal_compares_both_parts(device, kernel, dtype):
    x = torch.full((99,), complex(0.0, math.inf), dtype=dtype, device=device)
    assert ta.equal(x, -x.conj().resolve_conj(), kernel=kernel)
    for last in complex(1, math.inf), 0j, complex(math.nan, math.inf):
        y = x.clone()
        y[-1] = last
        assert not ta.equal(x, y, kernel=kernel)
    assert not ta.equal(y, y, kernel=kernel)


def test_a_conjugate_view_is_read_and_written_by_value(device):
    x = torch.randn(99, dtype=torch.complex64, device=device)
    for _ in range(2):  # the second call of each kind takes the fast path
        for view in x, x.conj():
            assert_close(ta.exp(view), view.exp())
            assert_close(ta.rsub(view, 1j), 1j - view)
            assert ta.equal(view, x) is (view is x)
    view, expected = x.conj(), x - x.conj()
    assert ta.rsub_(view, x) is view
    assert_close(view, expected)


def test_promotion(device):
    x = torch.rand(99, device=device)
    assert_close(ta.rsub(x, np.complex64(2j), alpha=1j), torch.rsub(x, 2j, alpha=1j))
    assert ta.equal(x, x + 0j) and not ta.equal(x, x + 1j)
    with pytest.raises(TypeError, match="does not hold"):
        ta.rsub_(x, 1j)
    with pytest.raises(TypeError, match="alpha is the complex"):
        ta.rsub(x, 1, alpha=1j)
    with pytest.raises(TypeError, match="complex32"):
        ta.rsub(x.half(), 1j)
    for sampler in ta.bernoulli_, ta.geometric_:
        with pytest.raises(TypeError, match="complex64"):
            sampler(x + 0j, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("rung", ["before", "aten", "tuned"])
def test_the_gpus_loops_carry_16_bytes_an_element(device, rung):
    x = torch.randn(45, 70, dtype=torch.complex128, device=device).T
    out = torch.empty(x.shape, dtype=x.dtype, device=device)
    assert_close(ta.exp(x, out=out, kernel=rung), x.exp())
    assert ta.equal(x, x.contiguous(), kernel=rung)
    if device == "cpu" and rung == "tuned":
        with ta.simulate():
            assert_close(ta.exp(x, out=out.zero_()), x.exp())
