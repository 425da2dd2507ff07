"""The ops under autograd, torch.compile and the other tracers."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import th2aten as ta

REAL, COMPLEX = torch.float64, torch.complex128
SAMPLERS = {"bernoulli_": ta.bernoulli_, "geometric_": ta.geometric_}
samplers = pytest.mark.parametrize("name", SAMPLERS)


def leaf(*shape, device, dtype=torch.float32):
    return torch.rand(shape, device=device, dtype=dtype, requires_grad=True)


def through_a_view(x, row):
    y = x.clone()
    ta.rsub_(ta.exp_(y[1:]), row, alpha=3)
    return y


DIFFERENTIABLE = {
    "exp": lambda x, row: ta.exp(x * row),
    "exp, out=": lambda x, row: ta.exp(x, out=x * row),
    "rsub": lambda x, row: ta.rsub(x, row, alpha=-2.5),
    "rsub, x broadcast": lambda x, row: ta.rsub(row, x),
    "rsub, a number": lambda x, row: ta.rsub(x * row, 2, alpha=0.5),
    "rsub_ into a constant": lambda x, row: ta.rsub_(torch.ones_like(x), x * row),
    "rsub_ of itself": lambda x, row: ta.rsub_(y := x * row, y, alpha=3),
    "in place, through a view": through_a_view,
}


@pytest.mark.parametrize("dtype", [REAL, pytest.param(COMPLEX, marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_first_and_second_gradients(device, name, dtype):
    inputs = leaf(3, 2, device=device, dtype=dtype), leaf(2, device=device, dtype=dtype)
    assert gradcheck(DIFFERENTIABLE[name], inputs)
    assert gradgradcheck(DIFFERENTIABLE[name], inputs)


@pytest.mark.slow
def test_a_real_input_of_a_complex_result_gets_a_real_gradient(device):
    real, z = leaf(3, device=device, dtype=REAL), leaf(3, device=device, dtype=COMPLEX)
    for inputs in (real, z), (z, real), (real, 2j):
        assert gradcheck(lambda x, other: ta.rsub(x, other, alpha=1 - 2j), inputs)


def test_a_leaf_is_not_written_and_nothing_is_drawn_for_it(device):
    x, generator = leaf(5, device=device), ta.Philox(1)
    before = x.detach().clone()
    for target in x, x[1:]:
        for call in ta.exp_, lambda x: ta.rsub_(x, 1):
            with pytest.raises(RuntimeError, match="leaf"):
                call(target)
        for sampler in SAMPLERS.values():
            with pytest.raises(RuntimeError, match="leaf"):
                sampler(target, 0.5, generator=generator)
    assert torch.equal(x, before) and generator.offset == 0


def test_bad_input_is_refused_as_without_a_gradient(device):
    x = leaf(5, device=device) * 1
    for call, error, words in [
        (lambda: ta.rsub_(x, x.expand(2, 5)), ValueError, "rsub_: x has shape"),
        (lambda: ta.rsub_(x.long(), x), TypeError, "rsub_: x has dtype int64"),
        (lambda: ta.rsub(x, x[1:]), ValueError, "broadcast"),
        (lambda: ta.rsub(x, "1"), TypeError, "other must be"),
        (lambda: ta.rsub(x, True), TypeError, "bool"),
        (lambda: ta.exp(x, kernel=[]), ValueError, "kernel must be"),
        (lambda: ta.bernoulli_(x, 2), ValueError, "from 0 to 1"),
        (lambda: ta.geometric_(x, x), TypeError, "p must be"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert x._version == 0


@samplers
@pytest.mark.parametrize("rung", ["aten", "tuned"])
def test_a_sampler_has_zero_gradients_and_its_usual_values(device, name, rung):
    x, ours, plain = leaf(50, device=device), ta.Philox(1), ta.Philox(1)
    y = x * 1
    SAMPLERS[name](y[10:], 0.3, generator=ours, kernel=rung)
    expected = SAMPLERS[name](torch.empty(40, device=device), 0.3, generator=plain, kernel=rung)
    assert torch.equal(y[10:], expected) and ours == plain
    y.sum().backward()
    assert x.grad.tolist() == [1] * 10 + [0] * 40


def test_an_array_p_has_a_zero_gradient(device):
    p = leaf(4, device=device)
    ta.bernoulli_(torch.empty(3, 4, device=device), p).sum().backward()
    assert p.grad.tolist() == [0] * 4


def test_equal_takes_tensors_that_need_a_gradient(device):
    x = leaf(5, device=device)
    assert ta.equal(x, x.detach().clone()) is True
    assert ta.equal(x.detach(), x + 1) is False


def model(ops, x, row):
    y = ops.rsub(ops.exp(x.T), row, alpha=2)
    ops.exp_(y[1:])
    return ops.rsub(y, 1)


def in_place(x, row):
    return ta.rsub_(ta.exp(row, out=x), row, alpha=2)


@pytest.fixture
def compile_():
    torch.compiler.reset()
    return lambda f: torch.compile(f, fullgraph=True, backend="aot_eager")


@pytest.mark.slow
def test_torch_compile_with_gradients_and_changing_sizes(device, compile_):
    compiled = compile_(lambda x, row: model(ta, x, row))
    for n in 3, 4, 5:
        inputs = leaf(n, 7, device=device), leaf(n, device=device)
        got, expected = compiled(*inputs), model(torch, *inputs)
        assert_close(got, expected)
        assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (got, expected)))
    x, row = torch.rand(2, 9, device=device)
    compile_(in_place)(x, row)
    assert_close(x, row - 2 * row.exp())
    coins = compile_(lambda x, p: ta.bernoulli_(x, p))
    for p in torch.eye(9, device=device)[0], torch.eye(9, device=device)[1].requires_grad_():
        assert_close(coins(x.clone(), p), p)
    equal = compile_(lambda a, b: ta.equal(a, b))
    assert equal(x, x.clone()) is True and equal(x, row) is False


@pytest.mark.slow
@samplers
def test_a_compiled_sampler_draws_afresh(device, name, compile_):
    def twice(x, generator):
        return [SAMPLERS[name](x * 1, 0.3, generator=generator) for _ in range(2)]

    compiled, x = compile_(twice), leaf(200, device=device)
    ours, plain = ta.Philox(2**64 - 5), ta.Philox(2**64 - 5)
    for _ in range(12):  # more often than torch.compile would compile again
        assert_close(compiled(x, ours), twice(x, plain))
    assert ours == plain
    torch.manual_seed(0)
    draws = compiled(x, None) + compiled(x, None)
    assert len({tuple(y.tolist()) for y in draws}) == 4
    torch.manual_seed(0)
    assert_close(compiled(x, None), draws[:2])
    assert not torch.autograd.grad(compiled(x, None)[0].sum(), x)[0].any()


@pytest.mark.slow
@samplers
def test_a_torch_generator_breaks_the_graph_and_still_works(device, name):
    def draw(x, generator):
        return SAMPLERS[name](x + 1, 0.3, generator=generator) + 1

    x, compiled = torch.zeros(50, device=device), torch.compile(draw, backend="eager")
    assert_close(*(f(x, torch.Generator(device).manual_seed(1)) for f in (compiled, draw)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
def test_other_tracers_hold_the_kernel_even_after_a_cached_call(device):
    def ours(x, row):
        return model(ta, x, row)

    first, second = ((torch.rand(3, 7, device=device), torch.rand(3, device=device)) for _ in "ab")
    ours(*first)
    graphs = [make_fx(ours, tracing_mode=mode)(*first) for mode in ("real", "symbolic")]
    for graph in *graphs, torch.jit.trace(ours, first):
        assert_close(graph(*second), model(torch, *second))
    with pytest.raises(RuntimeError, match="generator"):
        make_fx(lambda x: ta.bernoulli_(x, generator=ta.Philox(0)))(first[0])


@pytest.mark.slow
def test_opcheck(device):
    ops, key = torch.ops.th2aten, torch.tensor([-7, 8])
    x, row = leaf(7, 3, device=device).T, leaf(7, device=device)
    z = leaf(7, device=device, dtype=torch.complex64)
    for op, *arguments in [
        (ops.exp.default, x),
        (ops.exp.default, z.conj()),
        (ops.rsub.Tensor, x, row, 2.5),
        (ops.rsub.Scalar, x, 1, 2),
        (ops.equal.default, x, x),
        (ops.bernoulli.Scalar, x, 0.3, key),
        (ops.bernoulli.Tensor, x, row, key),
        (ops.geometric.default, x, 0.3, key),
    ]:
        arguments = [
            a.detach().requires_grad_(a.requires_grad) if torch.is_tensor(a) else a
            for a in arguments
        ]
        torch.library.opcheck(op, (*arguments, "tuned"))
