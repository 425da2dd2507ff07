"""More than 2³¹ elements, where a 32-bit index goes wrong.

Rungs are looped over inside a test, so that parallel workers hold few such tensors at once.
"""

import pytest
import torch
from op_arrays import RUNGS, fetch
from op_checks import SEED, assert_is_exp, assert_same, draws

import th2aten as ta

pytestmark = [pytest.mark.gpu, pytest.mark.slow]

DEVICE = "cuda"
WRAP = 2**31
WIDTH = 251  # a prime: an index that wraps lands in another column, which holds another value
ROWS = WRAP // WIDTH + 1001
N = ROWS * WIDTH


@pytest.fixture(autouse=True)
def room():
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[1] < 12 * 2**30:
        pytest.skip("needs a GPU with 12 GiB")
    yield
    torch.cuda.empty_cache()


def empty(shape, dtype=torch.uint8):
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def same(a, b):
    """torch's verdict, in pieces that keep its temporary small. `b` is broadcast."""
    pieces = zip(a.chunk(16), b.expand_as(a).chunk(16), strict=True)
    return all(torch.equal(*pair) for pair in pieces)


def test_exp():
    row = torch.linspace(-4, 4, WIDTH, device=DEVICE).half()
    want = ta.exp(row)
    assert_is_exp(fetch(want), fetch(row))
    for kernel in RUNGS:
        x = row.repeat(ROWS, 1)
        out = ta.exp(x, kernel=kernel)
        assert same(out, want)
        transposed = x.view(WIDTH, ROWS).T.copy_(row)
        assert same(ta.exp(transposed, out=out.zero_(), kernel=kernel), want)
        del x, out, transposed
        torch.cuda.empty_cache()
        pairs = empty((ROWS, WIDTH, 2), torch.float16).copy_(row[:, None])
        ta.exp_(pairs[..., 1], kernel=kernel)
        assert same(pairs, torch.stack([row, want], 1))
        del pairs
        torch.cuda.empty_cache()


def test_rsub():
    row = torch.arange(WIDTH, dtype=torch.uint8, device=DEVICE)
    pairs = empty((ROWS, WIDTH, 2))
    x = pairs.view(2, ROWS, WIDTH)[0]
    for kernel in RUNGS:
        assert same(ta.rsub(x.copy_(row), 7, kernel=kernel), 7 - row)
        assert same(ta.rsub_(x, row, alpha=3, kernel=kernel), row - 3 * row)
        ta.rsub_(pairs.copy_(row[:, None])[..., 1], 7, kernel=kernel)
        assert same(pairs, torch.stack([row, 7 - row], 1))


def test_rsub_of_a_reversed_cupy_array():
    import cupy

    row = torch.arange(WIDTH, dtype=torch.uint8, device=DEVICE)
    x, other = empty((ROWS, WIDTH)), row.repeat(ROWS)
    for kernel in RUNGS:
        x.copy_(row)
        torch.cuda.synchronize()
        ta.rsub_(cupy.from_dlpack(x.view(-1))[::-1], cupy.from_dlpack(other), kernel=kernel)
        torch.cuda.synchronize()
        assert same(x, row.flip(0) - row)


@pytest.mark.parametrize("layout", ["contiguous", "stepped", "transposed"])
def test_equal(layout):
    a = torch.arange(WIDTH, dtype=torch.uint8, device=DEVICE).repeat(ROWS, 1)
    b = {
        "contiguous": lambda: empty((ROWS, WIDTH)),
        "stepped": lambda: empty((ROWS, WIDTH, 2))[..., 1],
        "transposed": lambda: empty((WIDTH, ROWS)).T,
    }[layout]().copy_(a)
    for kernel in RUNGS:
        assert ta.equal(a, b, kernel=kernel) is True
        for index in (WRAP - 1, WRAP, N - 1):
            b[divmod(index, WIDTH)] = 255
            assert ta.equal(a, b, kernel=kernel) is False, (kernel, index)
            b[divmod(index, WIDTH)] = index % WIDTH


@pytest.mark.parametrize(("op", "least", "most"), [(ta.bernoulli_, 0, 1), (ta.geometric_, 1, 127)])
def test_samplers(op, least, most):
    def fill(x, kernel, p=0.25):
        return op(x, p, generator=ta.Philox(SEED), kernel=kernel)

    memory = empty(2 * N)  # more than 2³² elements
    fill(memory.fill_(255), "tuned")
    assert least <= int(memory.min()) and int(memory.max()) <= most
    n = 100_000
    assert_same(fetch(memory[:n]), draws(op, n, 0.25, "uint8"))
    for start in (WRAP, 2 * WRAP):  # past each wrap, the draws are new and have the right law
        window = memory[start : start + n]
        assert not torch.equal(window, memory[:n])
        assert (window == 1).double().mean().item() == pytest.approx(0.25, abs=0.01)

    want = memory[:N].clone()
    assert same(fill(memory.fill_(255)[:N], "cupy"), want)
    for kernel in RUNGS:
        assert same(fill(memory.fill_(255)[1::2], kernel), want)
        assert same(memory[::2], memory.new_full((), 255))
        if op is ta.bernoulli_:
            p = torch.full((WIDTH,), 0.25, device=DEVICE)
            x = fill(memory.fill_(255)[:N].view(ROWS, WIDTH), kernel, p)
            assert same(x.view(-1), want)
