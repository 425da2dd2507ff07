"""Operands that share memory: the result is as if every input had been read first."""

import numpy as np
import pytest
from op_arrays import Layout, fetch, host, np_dtype, sample
from op_checks import SEED, WRITERS, assert_is_exp, assert_same, torch_rsub

import th2aten as ta

N = 140

# Two views of one N × N array: (written, read).
VIEWS = {
    "the-same": lambda x: (x, x),
    "the-same-by-another-name": lambda x: (x[:], x[:]),
    "shifted-forward": lambda x: (x.reshape(-1)[1:], x.reshape(-1)[:-1]),
    "shifted-back": lambda x: (x.reshape(-1)[:-1], x.reshape(-1)[1:]),
    "one-shared-element": lambda x: (x.reshape(-1)[9000:18001], x.reshape(-1)[:9001]),
    "same-start-other-step": lambda x: (x.reshape(-1)[::2], x.reshape(-1)[: N * N // 2]),
    "interleaved": lambda x: (x.reshape(-1)[::2], x.reshape(-1)[1::2]),
    "transposed": lambda x: (x, x.T),
    "neighbours": lambda x: (x[: N // 2], x[N // 2 :]),
}
BROADCAST_VIEWS = {
    "own-first-row": lambda x: (x, x[0]),
    "own-first-column": lambda x: (x, x[:, :1]),
    "own-first-element": lambda x: (x, x[0, 0, ...]),
}


def check_shared(lib, views, values, op):
    """`op` leaves the array as it does when given a separate copy of its input."""
    shared, apart = lib.place(values), lib.place(values)
    op(*views(shared.array))
    op(views(apart.array)[0], views(lib.place(values).array)[1])
    assert (apart.read() != values).any()
    assert_same(shared.read(), apart.read())


@pytest.mark.parametrize("case", VIEWS)
def test_exp_into_memory_that_it_reads(lib, kernel, case):
    values = sample((N, N), "float32")
    check_shared(lib, VIEWS[case], values, lambda out, x: ta.exp(x, out=out, kernel=kernel))


@pytest.mark.parametrize("case", VIEWS | BROADCAST_VIEWS)
def test_rsub_of_memory_that_it_writes(lib, kernel, case):
    views, values = (VIEWS | BROADCAST_VIEWS)[case], sample((N, N), "float32")
    check_shared(lib, views, values, lambda x, other: ta.rsub_(x, other, alpha=2, kernel=kernel))


@pytest.mark.parametrize("case", VIEWS | BROADCAST_VIEWS)
def test_bernoulli_over_its_own_p(lib, kernel, case):
    def op(x, p):
        ta.bernoulli_(x, p, generator=ta.Philox(SEED), kernel=kernel)

    values = host(np.random.default_rng(0).uniform(0.1, 0.9, (N, N)), "float32")
    check_shared(lib, (VIEWS | BROADCAST_VIEWS)[case], values, op)


def test_an_input_that_runs_backwards_over_the_output(lib, kernel):
    if lib.name == "torch":
        pytest.skip("torch has no negative strides")
    values = sample((N * N,), "float32")
    x = lib.place(values)
    # The input starts beyond the output's end, and reaches back into it.
    ta.rsub_(x.array[:12_000], x.array[::-1][:12_000], kernel=kernel)
    assert_same(x.read()[:12_000], torch_rsub(values[:12_000], values[::-1][:12_000]))


def test_an_input_of_a_narrower_dtype_at_the_same_address(lib, kernel):
    values = sample((4 * N * N,), "int8")
    memory = lib.upload(values.view(np.uint8))
    x, out = (lib.view(memory, np_dtype(d), (N * N,), (1,), 0) for d in ("int8", "float32"))
    ta.exp(x, out=out, kernel=kernel)
    assert_is_exp(fetch(out), values[: N * N])


@pytest.mark.parametrize("name", WRITERS)
def test_one_element_expanded_to_four_is_refused(lib, kernel, name):
    """pytorch#17935."""
    x = lib.place(host([7] * 4, "float32"), Layout(steps=(0,)))
    with pytest.raises(ValueError, match=f"{name}.*(overlap|share)"):
        WRITERS[name](x.array, kernel=kernel)
    x.assert_untouched()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("shape", "strides"), [((4, 3), (1, 1)), ((4, 3), (2, 1)), ((2, 2, 2), (3, 2, 1))], ids=str
)
def test_windows_that_overlap_are_refused(lib, name, shape, strides):
    memory = lib.upload(np.zeros(64, np.uint8))
    with pytest.raises(ValueError, match=f"{name}.*(overlap|share)"):
        WRITERS[name](lib.view(memory, np_dtype("float32"), shape, strides, 0))
    assert not fetch(memory).any()


def test_windows_that_overlap_can_be_read(lib, kernel):
    values = sample((16,), "float32")
    windows = lib.view(lib.upload(values.view(np.uint8)), values.dtype, (14, 3), (1, 1), 0)
    want = np.lib.stride_tricks.sliding_window_view(values, 3)
    assert_is_exp(fetch(ta.exp(windows, kernel=kernel)), want)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("shape", [(1, 5), (4, 0)], ids=str)
def test_a_zero_stride_that_repeats_nothing_is_no_overlap(lib, name, shape):
    x = lib.place(host(np.full(shape, 7), "float32"), Layout(steps=(0, 1)))
    WRITERS[name](x.array)
    assert_same(x.read(), fetch(WRITERS[name](lib.full(shape, 7))))
