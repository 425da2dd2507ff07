"""bernoulli_ and geometric_: the right distribution, at ordinary and at extreme p."""

import ml_dtypes
import numpy as np
import pytest
import torch
from op_arrays import DTYPES, FLOATS, HISTORICAL, INTEGERS, fetch, host, np_dtype
from op_checks import SEED, assert_same, check_bernoulli_array, check_sampler, draws
from scipy import stats

import th2aten as ta

N = 2**20
LEVEL = 1e-4  # seeds are fixed, so a test that passes once always passes


def fits_bernoulli(values, p):
    if not np.isin(values, (0, 1)).all():
        return False
    return stats.binomtest(np.count_nonzero(values), values.size, p).pvalue > LEVEL


def fits_geometric(values, p):
    """Pearson's test, on bins of about equal probability and a few more in the tail."""
    values = values.astype(np.float64)
    if not ((values >= 1) & (values == np.floor(values)) & np.isfinite(values)).all():
        return False
    law = stats.geom(p)
    edges = np.unique(law.ppf([*np.linspace(0.04, 0.96, 24), 0.99, 0.999, 0.9998]))
    edges = edges[law.sf(edges) * values.size >= 5]
    counts = np.bincount(np.searchsorted(edges, values), minlength=edges.size + 1)
    expected = np.diff([0, *law.cdf(edges), 1]) * values.size
    return stats.chisquare(counts, expected).pvalue > LEVEL


def independent(a, b):
    """Whether two sequences of 0 and 1 are unrelated."""
    table = np.bincount((2 * a + b).astype(int), minlength=4).reshape(2, 2)
    return stats.chi2_contingency(table).pvalue > LEVEL


@pytest.mark.parametrize("dtype", DTYPES)
def test_bernoulli_in_every_dtype(lib, kernel, dtype):
    check_sampler(ta.bernoulli_, lib, kernel, dtype, (1003,))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_geometric_in_every_dtype(lib, kernel, dtype):
    check_sampler(ta.geometric_, lib, kernel, dtype, (1003,))


@pytest.mark.parametrize(
    ("dtype", "p_dtype"), [("bool", "float16"), ("int64", "bfloat16"), ("bool", "float64")]
)
def test_an_array_p_of_every_float_dtype(lib, kernel, dtype, p_dtype):
    check_bernoulli_array(lib, kernel, dtype, (1003,), p_dtype=p_dtype)


def test_p_defaults_to_a_half(lib):
    x = ta.bernoulli_(lib.full(1003, 7), generator=ta.Philox(SEED))
    assert_same(fetch(x), draws(ta.bernoulli_, 1003, 0.5))


@pytest.mark.parametrize("p", [1e-4, 0.01, 0.3, 0.5, 1 - 1e-4])
def test_bernoulli_has_the_right_distribution(device, kernel, p):
    assert fits_bernoulli(draws(ta.bernoulli_, N, p, device=device, kernel=kernel), p)


@pytest.mark.parametrize("p", [1e-9, 1e-7, 1e-5, 0.001, 0.02, 0.3, 0.5, 0.9, 1 - 1e-4])
def test_geometric_has_the_right_distribution(device, kernel, p):
    assert fits_geometric(draws(ta.geometric_, N, p, "int64", device=device, kernel=kernel), p)


@pytest.mark.parametrize("rung", HISTORICAL)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_historical_rungs_have_the_right_distribution_at_ordinary_p(device, rung, dtype):
    assert fits_bernoulli(draws(ta.bernoulli_, N, 0.3, dtype, device=device, kernel=rung), 0.3)
    assert fits_geometric(draws(ta.geometric_, N, 0.3, dtype, device=device, kernel=rung), 0.3)


@pytest.mark.parametrize("rung", HISTORICAL)
def test_the_historical_rungs_with_an_array_p(device, rung):
    x, p = torch.empty(N, device=device), torch.full((N,), 0.25, device=device)
    assert fits_bernoulli(fetch(ta.bernoulli_(x, p, generator=ta.Philox(SEED), kernel=rung)), 0.25)


def test_the_distribution_tests_reject_a_slightly_wrong_sampler():
    rng = np.random.default_rng(0)
    assert fits_bernoulli(rng.random(N) < 0.3, 0.3)
    assert not fits_bernoulli(rng.random(N) < 0.303, 0.3)
    assert not fits_bernoulli(draws(ta.bernoulli_, N, 0.303), 0.3)
    for p in (0.3, 1e-9):
        assert fits_geometric(rng.geometric(p, N), p)
        assert not fits_geometric(rng.geometric(p * 1.01, N), p)
        assert not fits_geometric(draws(ta.geometric_, N, p * 1.01, "int64"), p)
    right = rng.geometric(0.3, N)
    assert not fits_geometric(np.minimum(right, 20), 0.3), "a missing tail"
    assert not fits_geometric(np.append(right, 0), 0.3), "one zero"
    coin = rng.random(N) < 0.5
    assert independent(coin[1:], coin[:-1])
    assert not independent(coin, np.where(rng.random(N) < 0.01, coin, rng.random(N) < 0.5))


@pytest.mark.parametrize(("op", "p"), [(ta.bernoulli_, 0.5), (ta.geometric_, 0.5)])
def test_draws_are_independent(device, op, p):
    def coins(**where):
        return draws(op, 2**18, p, device=device, **where) == 1

    first = coins()
    for lag in (1, 2, 3, 4, 8, 16, 256, 1024, 2**16):
        assert independent(first[lag:], first[:-lag]), lag
    for where in [
        {"seed": SEED + 1},
        {"seed": SEED + 2**32},
        {"seed": SEED + 2**63},
        {"offset": 8},
        {"offset": 2**34},
        {"offset": 2**63},
    ]:
        other = coins(**where)
        for shift in (0, 4, 8, 16):  # nor is one stream the other, a few blocks on
            assert independent(first[shift:], other[: other.size - shift]), (where, shift)


def test_geometric_has_no_gaps_in_its_support_at_tiny_p(device, kernel):
    """Arithmetic in float32 would leave the low bits of a billion at zero."""
    values = draws(ta.geometric_, N, 1e-9, "int64", device=device, kernel=kernel)
    assert stats.chisquare(np.bincount(values % 64, minlength=64)).pvalue > LEVEL


def test_geometric_is_one_when_p_is_nearly_one(device, kernel):
    for p in (1 - 1e-9, 1 - 2.0**-53):
        assert (draws(ta.geometric_, N, p, device=device, kernel=kernel) == 1).all()


@pytest.mark.parametrize(
    ("dtype", "p"),
    [
        ("int8", 0.01),
        ("uint8", 0.01),
        ("int16", 1e-5),
        ("uint16", 1e-5),
        ("int32", 1e-9),
        ("int32", 1e-12),  # scipy#18372
        ("uint32", 1e-9),
        ("int64", 1e-20),  # numpy#17007
        ("uint64", 1e-20),
        ("float16", 1e-5),
        ("bfloat16", 1e-39),
        ("float32", 1e-39),
    ],
)
def test_geometric_stops_at_the_largest_finite_value(device, kernel, dtype, p):
    info = ml_dtypes.finfo if dtype in FLOATS else np.iinfo
    largest = int(np.asarray(info(np_dtype(dtype)).max).item())
    unbounded = draws(ta.geometric_, 10_007, p, "float64")
    capped = [min(int(value), largest) for value in unbounded]
    assert min(capped) < largest == max(capped)
    want = host(np.array(capped, float), dtype) if dtype in FLOATS else np.array(capped, dtype)
    assert_same(draws(ta.geometric_, 10_007, p, dtype, device=device, kernel=kernel), want)


@pytest.mark.parametrize("p", [1e-308, 5e-324])
def test_geometric_stays_finite_in_float64(device, kernel, p):
    values = draws(ta.geometric_, 10_007, p, "float64", device=device, kernel=kernel)
    assert values.min() > 1e300
    assert values.max() == np.finfo(np.float64).max


def hits_in_1e8(device, kernel, p):
    x, generator = torch.empty(10**7, dtype=torch.bool, device=device), ta.Philox(SEED)
    calls = (ta.bernoulli_(x, p, generator=generator, kernel=kernel) for _ in range(10))
    return sum(int(torch.count_nonzero(result)) for result in calls)


def test_bernoulli_is_exact_at_0_and_1(device, kernel):
    for p in (0, 0.0, -0.0, 1, 1.0):
        assert (draws(ta.bernoulli_, N, p, device=device, kernel=kernel) == p).all()


def test_bernoulli_is_exact_at_1_where_torch_would_miss_three(device):
    assert hits_in_1e8(device, "tuned", 1.0) == 10**8


@pytest.mark.parametrize("as_array", [False, True], ids=["number", "array"])
def test_a_tiny_p_is_not_rounded_up(device, as_array):
    """jax#28017, pytorch#26807: a 24-bit uniform would give six hits, where 0.01 are due."""
    p = torch.full((10**7,), 1e-10, device=device) if as_array else 1e-10
    assert hits_in_1e8(device, "tuned", p) <= 1


def test_a_p_below_16_bits_is_neither_lost_nor_rounded(device, kernel):
    assert fits_bernoulli(
        draws(ta.bernoulli_, 2**24, 6e-6, "bool", device=device, kernel=kernel), 6e-6
    )


def test_a_float16_p_does_not_make_the_uniform_float16(lib, kernel):
    """jax#28039."""
    x, p = lib.full(4 * N, 1, "bool"), lib.full(4 * N, 0.001, "float16")
    ta.bernoulli_(x, p, generator=ta.Philox(SEED), kernel=kernel)
    assert fits_bernoulli(fetch(x), float(np.float16(0.001)))


@pytest.mark.parametrize("p_dtype", ["float32", "float64"])
@pytest.mark.parametrize("p", [0.3, 1e-5, 1 - 1e-5])
def test_an_array_p_gives_the_values_of_the_same_number(lib, kernel, p_dtype, p):
    """A million elements include some whose first 16 random bits tie with p."""
    p = float(host(p, p_dtype))
    dtype = "float32" if p_dtype == "float32" else "bool"
    x = lib.full(N, 1, dtype)
    ta.bernoulli_(x, lib.full(N, p, p_dtype), generator=ta.Philox(SEED), kernel=kernel)
    assert_same(fetch(x), host(draws(ta.bernoulli_, N, p), dtype))


@pytest.mark.parametrize(
    ("op", "p"),
    [(ta.bernoulli_, 0.3), (ta.geometric_, 0.3), (ta.geometric_, 1e-3), (ta.geometric_, 1e-9)],
)
def test_values_do_not_depend_on_device_rung_length_or_dtype(device, kernel, op, p):
    want = draws(op, 2 * N + 5, p, "float64", offset=12)
    for n, dtype in [(want.size, "float32"), (want.size, "float64"), (1001, "int64")]:
        got = draws(op, n, p, dtype, offset=12, device=device, kernel=kernel)
        assert_same(got, host(want[:n], dtype))
