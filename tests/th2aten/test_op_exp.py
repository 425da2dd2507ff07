"""exp: its accuracy in every dtype, and its promotion."""

import math
from decimal import Decimal, localcontext

import ml_dtypes
import numpy as np
import pytest
import torch
from op_arrays import FLOATS, HISTORICAL, INTEGERS, RUNGS, Library, fetch, host, np_dtype, to_torch
from op_checks import assert_is_exp, assert_same, check_exp, check_exp_, flushes, ulps

import th2aten as ta


def errors(x, device, kernel):
    """The error at each x in ulps, leaving out results that CuPy may flush."""
    got = fetch(ta.exp(to_torch(x, device), kernel=kernel))
    assert got.dtype == x.dtype
    with np.errstate(all="ignore"):
        exact = np.exp(x.astype(np.float64))
    if flushes(device, kernel, x.dtype.name):
        exact[(exact < 2.0**-126 * (1 + 2.0**-21)) & (host(got, "float32") == 0)] = 0
    return ulps(got, exact)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_float_dtype(lib, kernel, dtype):
    check_exp(lib, kernel, dtype, (1003,))
    check_exp_(lib, kernel, dtype, (1003,))


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_integers_and_bool_give_float32(lib, dtype):
    check_exp(lib, "tuned", dtype, (1003,))


@pytest.mark.parametrize("rung", ["cupy", *HISTORICAL])
def test_int8_gives_float32_on_the_other_rungs(lib, rung):
    check_exp(lib, rung, "int8", (1003,))


@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_value(device, rung, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(np_dtype(dtype))
    # Working in float32 leaves the final rounding, and 2 ulp of float32.
    assert errors(x, device, rung).max() <= 0.5 + 2 * 2.0**-13


def test_float32_is_within_2_ulp(device, kernel):
    any_bits = np.arange(0, 2**32, 4099, dtype=np.uint64).astype(np.uint32).view(np.float32)
    finite_results = np.linspace(-105, 90, 2**19, dtype=np.float32)
    overflow = np.float32(88.72284) + np.arange(-50, 50, dtype=np.float32) * np.float32(2**-17)
    assert errors(np.concatenate([any_bits, finite_results, overflow]), device, kernel).max() <= 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_layout_changes_no_bit(device, dtype):
    """On a CPU with AVX-512, a contiguous row has a loop of its own, which does not clamp."""
    any_bits = torch.arange(-(2**31), 2**31, 4099).int().view(torch.float32)
    ends = torch.tensor([math.inf, -math.inf, math.nan, 3e38, -3e38, 1e14, -1e14, -104, 88.8])
    x = torch.cat([ends, any_bits]).to(device, dtype)
    stepped = x.repeat_interleave(2)[::2]
    torch.testing.assert_close(ta.exp(x), ta.exp(stepped), rtol=0, atol=0, equal_nan=True)


def test_float64_is_within_2_ulp(device, kernel):
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [
            rng.uniform(-746, 709.78, 3000),
            rng.uniform(-746, -707, 500),  # subnormal results
            rng.normal(size=1000) * 10.0 ** rng.uniform(-20, 0, 1000),
            [709.782712893384],  # the largest with a finite result
        ]
    )
    got = fetch(ta.exp(to_torch(x, device), kernel=kernel))
    with localcontext(prec=40):
        for value, result in zip(x.tolist(), got.tolist(), strict=True):
            exact = Decimal(value).exp()
            assert abs(Decimal(result) - exact) <= 2 * Decimal(math.ulp(float(exact))), value


def test_the_ulp_measure_rejects_a_slightly_wrong_exp():
    x = np.linspace(-5, 5, 101, dtype=np.float32)
    right = np.exp(x.astype(np.float64)).astype(np.float32)
    assert_is_exp(right, x)
    three_ulp_high = (right.view(np.int32) + 3).view(np.float32)
    for wrong in (three_ulp_high, np.where(x == x[7], np.nan, right), right * np.inf):
        with pytest.raises(AssertionError):
            assert_is_exp(wrong, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(lib, kernel, dtype):
    info = ml_dtypes.finfo(np_dtype(dtype))
    big, tiny = float(info.max), float(info.smallest_subnormal)
    x = lib.array([0.0, -0.0, tiny, np.inf, -np.inf, np.nan, big, -big], dtype)
    want = host([1, 1, 1, np.inf, 0, np.nan, np.inf, 0], dtype)
    assert_same(fetch(ta.exp(x, kernel=kernel)), want)


@pytest.mark.parametrize(("dtype", "x"), [("float32", -100.0), ("bfloat16", -90.0)])
def test_a_subnormal_result_is_kept_except_by_cupy_on_a_gpu(lib, kernel, dtype, x):
    """cupy#8382: exp(-100) is 3.78e-44 in float32."""
    want = 0.0 if flushes(lib.device, kernel, dtype) else math.exp(x)
    assert_same(fetch(ta.exp(lib.array([x], dtype), kernel=kernel)), host([want], dtype))


def test_an_integer_is_promoted_and_cannot_hold_its_result(lib, kernel):
    """pytorch#28703."""
    x = lib.place(host([3], "int8"))
    result = fetch(ta.exp(x.array, kernel=kernel))
    assert result.dtype == np.float32
    assert result[0] == pytest.approx(20.0855369)
    with pytest.raises(TypeError, match="int8"):
        ta.exp_(x.array, kernel=kernel)
    x.assert_untouched()


@pytest.mark.parametrize(("dtype", "out_dtype"), [("float16", "float64"), ("float32", "float16")])
def test_out_of_another_dtype_gets_the_result_converted(lib, kernel, dtype, out_dtype):
    """As in torch, the input's dtype sets the precision, however wide `out` is."""
    x = lib.array(np.linspace(-4, 4, 1003), dtype)
    out = lib.place(host(np.zeros(1003), out_dtype))
    ta.exp(x, out=out.array, kernel=kernel)
    assert_same(out.read(), host(fetch(ta.exp(x, kernel=kernel)), out_dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_both_rungs_give_the_same_bits_and_agree_with_torch(device, dtype):
    x = Library("torch", device).array(np.linspace(-80, 80, 10_007), dtype)
    tuned = ta.exp(x)
    assert_same(fetch(ta.exp(x, kernel="cupy")), fetch(tuned))
    assert_same(fetch(ta.exp(x, kernel="tuned")), fetch(tuned))
    torch.testing.assert_close(tuned, torch.exp(x))
