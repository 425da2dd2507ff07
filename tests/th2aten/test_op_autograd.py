"""Autograd is never silently wrong, and torch's less usual tensors mean what they should."""

import numpy as np
import pytest
import torch
from op_arrays import HISTORICAL, RUNGS, fetch
from op_checks import READERS, WRITERS, assert_same
from torch.autograd import forward_ad

import th2aten as ta

LESSON = "09_port_your_own"

writers = pytest.mark.parametrize("name", WRITERS)
readers = pytest.mark.parametrize("name", READERS)


def filled(device, value=0.25):
    return torch.full((37,), value, device=device)


def outcome(result):
    return np.array(result) if isinstance(result, bool) else fetch(result)


def assert_refused_everywhere(x, kernel):
    plain = filled(x.device)
    for name, writer in WRITERS.items():
        with pytest.raises(ValueError, match=f"{name}.*{LESSON}"):
            writer(x, kernel=kernel)
    for name, reader in READERS.items():
        with pytest.raises(ValueError, match=f"{name.split('-')[0]}.*{LESSON}"):
            reader(x, plain, kernel=kernel)
    with pytest.raises(ValueError, match=f"exp.*{LESSON}"):
        ta.exp(plain, out=x, kernel=kernel)
    assert (x == 0.25).all()
    assert (plain == 0.25).all()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("grad_mode", [True, False])  # no_grad does not stop forward mode
def test_a_tensor_with_a_tangent_is_refused(device, kernel, grad_mode):
    with forward_ad.dual_level(), torch.set_grad_enabled(grad_mode):
        assert_refused_everywhere(forward_ad.make_dual(filled(device), filled(device)), kernel)
        dual = forward_ad.make_dual(filled(device).requires_grad_(), filled(device))
        assert_refused_everywhere(dual, kernel)
        assert (ta.rsub(filled(device), 1, kernel=kernel) == 0.75).all()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_function_transforms_are_refused(device):
    x = filled(device)
    for transformed in (
        lambda: torch.func.vjp(ta.exp, x),
        lambda: torch.func.jvp(ta.exp, (x,), (x,)),
        lambda: torch.func.vmap(ta.exp)(x),
    ):
        with pytest.raises((TypeError, ValueError), match="exp"):
            transformed()


@writers
def test_a_parameter_can_be_written_under_no_grad(device, kernel, name):
    x = torch.nn.Parameter(filled(device))
    with torch.no_grad():
        assert WRITERS[name](x, kernel=kernel) is x
    assert x.requires_grad
    assert_same(fetch(x), fetch(WRITERS[name](filled(device), kernel=kernel)))
    with pytest.raises(RuntimeError, match="leaf"):
        WRITERS[name](x, kernel=kernel)


def test_a_parameter_can_be_read_under_no_grad(device, kernel):
    with torch.no_grad():
        result = ta.rsub(torch.nn.Parameter(filled(device)), 1, kernel=kernel)
    assert type(result) is torch.Tensor
    assert not result.requires_grad
    assert (result == 0.75).all()


@writers
@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
def test_backward_notices_a_write_to_a_saved_tensor(device, rung, name):
    for alias in (lambda x: x, lambda x: x[4:], torch.Tensor.detach):
        weight, saved = filled(device).requires_grad_(), filled(device)
        loss = (weight * saved).sum()
        WRITERS[name](alias(saved), kernel=rung)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@readers
def test_backward_is_not_disturbed_by_a_read_or_a_refused_write(device, kernel, name):
    weight, saved = filled(device).requires_grad_(), filled(device)
    loss = (weight * saved).sum()
    READERS[name](saved, filled(device), kernel=kernel)
    with pytest.raises(ValueError, match="bernoulli_"):
        ta.bernoulli_(saved, filled(device, 2.0), kernel=kernel)
    loss.backward()
    assert torch.equal(weight.grad, saved)


@writers
def test_an_inference_tensor_is_written_only_in_inference_mode(device, kernel, name):
    with torch.inference_mode():
        x = WRITERS[name](filled(device), kernel=kernel)
    want = fetch(WRITERS[name](filled(device), kernel=kernel))
    assert_same(fetch(x), want)
    with pytest.raises(ValueError, match=f"{name}.*inference"):
        WRITERS[name](x, kernel=kernel)
    assert_same(fetch(x), want)


@writers
def test_a_write_in_inference_mode_to_an_ordinary_tensor_is_noticed(device, name):
    weight, saved = filled(device).requires_grad_(), filled(device)
    loss = (weight * saved).sum()
    with torch.inference_mode():
        WRITERS[name](saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@readers
def test_an_inference_tensor_can_be_read_anywhere(device, kernel, name):
    with torch.inference_mode():
        x = filled(device)
    got, want = (READERS[name](it, filled(device), kernel=kernel) for it in (x, filled(device)))
    assert_same(outcome(got), outcome(want))


def negative_view(device):
    """0.25 in every element, held in memory as −0.25. Also the complex tensor behind it."""
    base = torch.full((37,), 3 - 0.25j, device=device)
    view = base.conj().imag
    assert view.is_neg()
    return view, base


@readers
def test_a_view_with_the_negative_bit_is_read_by_value(device, kernel, name):
    view, _ = negative_view(device)
    got, want = (READERS[name](it, filled(device), kernel=kernel) for it in (view, filled(device)))
    assert_same(outcome(got), outcome(want))


@writers
def test_a_view_with_the_negative_bit_is_written_by_value(device, kernel, name):
    view, base = negative_view(device)
    assert WRITERS[name](view, kernel=kernel) is view
    assert torch.equal(-base.imag, WRITERS[name](filled(device), kernel=kernel))
    assert (base.real == 3).all()


def test_a_negative_view_is_not_the_same_operand_as_its_memory(device, kernel):
    view, base = negative_view(device)
    assert ta.equal(view, base.imag, kernel=kernel) is False
    ta.rsub_(base.imag, view, kernel=kernel)
    assert (base.imag == 0.5).all()
