"""PyTorch's own samples for these ops, from the OpInfo entries that ship with torch."""

from functools import cache
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

import th2aten as ta

pytestmark = pytest.mark.slow
DTYPES = [torch.float32, torch.complex64, torch.int32]  # torch's CPU rounds 16-bit floats twice


@cache
def info(name):
    pytest.importorskip("expecttest", reason="torch's OpInfo needs it; it is in the dev group")
    with mock.patch("torch.backends.disable_global_flags"):  # which would outlast this test
        from torch.testing._internal.common_methods_invocations import op_db
    return next(op for op in op_db if (op.name, op.variant_test_name) == (name, ""))


def samples(name, device, dtype, **options):
    found = list(info(name).reference_inputs(device, dtype, **options))
    assert found
    return found


def assert_agrees(ours, theirs, sample):
    got, expected = (op(sample.input, *sample.args, **sample.kwargs) for op in (ours, theirs))
    assert_close(got, expected, equal_nan=True, msg=lambda text: f"{sample.summary()}: {text}")
    if torch.is_tensor(got):
        assert got.squeeze().stride() == expected.squeeze().stride() or not got.numel()
    return got, expected


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", ["exp", "rsub", "equal"])
def test_values(device, name, dtype):
    for sample in samples(name, device, dtype):
        assert_agrees(getattr(ta, name), info(name), sample)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
@pytest.mark.parametrize("name", ["exp", "rsub"])
def test_gradients_and_the_in_place_form(device, name, dtype):
    for sample in info(name).sample_inputs(device, dtype, requires_grad=True):
        got, expected = assert_agrees(getattr(ta, name), info(name), sample)
        inputs = [x for x in (sample.input, *sample.args) if torch.is_tensor(x)]
        grad = torch.rand_like(got)
        gradients = torch.autograd.grad(expected, inputs, grad)
        assert_close(torch.autograd.grad(got, inputs, grad), gradients)
        if got.shape == sample.input.shape:
            x = getattr(ta, f"{name}_")(sample.input.clone(), *sample.args, **sample.kwargs)
            assert_close(x, expected)
            assert_close(torch.autograd.grad(x, inputs, grad), gradients)


def test_the_samplers(device):
    for sample in samples("bernoulli", device, torch.float32):
        for p in sample.input, sample.input.round():
            x = ta.bernoulli_(torch.empty_like(p), p)
            assert ((x == 0) & (p < 1) | (x == 1) & (p > 0)).all()
    for sample in samples("geometric", device, torch.float32):
        x = ta.geometric_(sample.input, *sample.args)
        assert ((x >= 1) & (x == x.floor())).all()


@pytest.mark.parametrize("name", ["rsub", "geometric"])
def test_what_torch_refuses_is_refused(device, name):
    for error in info(name).error_inputs(device):
        sample = error.sample_input
        with pytest.raises((TypeError, ValueError)):
            getattr(ta, name, ta.geometric_)(sample.input, *sample.args, **sample.kwargs)
