"""rsub: promotion, wrap-around and rounding, as torch does them on CUDA."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from op_arrays import (
    FLOATS,
    HISTORICAL,
    INTEGERS,
    RUNGS,
    element_strides,
    fetch,
    host,
    sample,
    to_torch,
)
from op_checks import assert_same, check_rsub_number, flushes, torch_rsub

import th2aten as ta


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_every_dtype(lib, kernel, dtype):
    check_rsub_number(lib, kernel, dtype, (1003,))


@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
def test_alpha_scales_the_first_argument(lib, rung):
    """pytorch#94144."""
    for op in (ta.rsub, ta.rsub_):
        assert fetch(op(lib.array([1.0]), lib.array([10.0]), alpha=2, kernel=rung)) == 8
        assert fetch(op(lib.array([1.0]), lib.array([10.0]), kernel=rung)) == 9


def test_a_number_is_not_rounded_to_half(lib, kernel):
    """pytorch#60454: 70000 is beyond float16, the result is not."""
    for op in (ta.rsub, ta.rsub_):
        result = op(lib.array([60000], "float16"), 70000.0, kernel=kernel)
        assert_same(fetch(result), host([10000], "float16"))
        result = op(lib.array([0.5], "float16"), 0, alpha=100_000, kernel=kernel)
        assert fetch(result) == np.float16(-50_000)


def test_one_minus_a_mask_suggests_the_invert_operator(lib, kernel):
    """PreSumm#54."""
    mask = lib.place(np.array([True, False]))
    for op in (ta.rsub, ta.rsub_):
        with pytest.raises(TypeError, match="~"):
            op(mask.array, 1, kernel=kernel)
    mask.assert_untouched()


@pytest.mark.parametrize(
    ("dtype", "x", "other", "alpha", "want"),
    [
        ("uint8", 2, 1, 1, 255),
        ("uint8", 2, 300, 1, 42),
        ("uint8", 2, -1, 1, 253),
        ("int8", -128, 0, 1, -128),
        ("int8", 100, 0, -3, 44),
        ("int16", 30_000, -30_000, 1, 5536),
        ("uint16", 65_535, 0, 65_535, 65_535),
        ("int32", -(2**31), 1, 1, -(2**31) + 1),
        ("uint32", 2**32 - 1, 0, 1, 1),
        ("int64", 1, 2**53 + 2, 1, 2**53 + 1),
        ("int64", 2**62 + 1, 0, 4, -4),
        ("int64", 1, 0, 2**53 + 1, -(2**53) - 1),
        ("uint64", 2, 1, 1, 2**64 - 1),
        ("uint64", 1, 2**64 - 1, 1, 2**64 - 2),
    ],
)
def test_integers_are_exact_and_wrap(lib, kernel, dtype, x, other, alpha, want):
    result = ta.rsub(lib.array([x] * 37, dtype), other, alpha=alpha, kernel=kernel)
    assert_same(fetch(result), host([want] * 37, dtype))


def fma(a, b, c, dtype):
    """a * b + c, rounded once."""
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    near = dtype(float(exact))
    choices = [near, np.nextafter(near, dtype(-np.inf)), np.nextafter(near, dtype(np.inf))]
    return min(choices, key=lambda choice: abs(Fraction(float(choice)) - exact))


@pytest.mark.parametrize("dtype", FLOATS)
def test_scalars_are_rounded_to_the_compute_type_and_there_is_one_fma(device, kernel, dtype):
    compute = np.float64 if dtype == "float64" else np.float32
    other, alpha = compute(0.7), compute(1 / 3)
    x = host(np.random.default_rng(0).uniform(1.5, 2.7, 501), dtype)  # 2.1 cancels
    want = np.array([fma(-alpha, value, other, compute) for value in x])
    assert (want != other - alpha * x.astype(compute)).any(), "two roundings would pass"
    result = ta.rsub(to_torch(x, device), 0.7, alpha=1 / 3, kernel=kernel)
    assert_same(fetch(result), host(want, dtype))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FLOATS)
def test_random_values_match_torch_on_cuda_bit_for_bit(kernel, dtype):
    rng = np.random.default_rng(0)
    x, y = (to_torch(host(rng.normal(size=10_007), dtype), "cuda") for _ in range(2))
    for other in (y, 0.7):
        result = ta.rsub(x, other, alpha=1 / 3, kernel=kernel)
        assert_same(fetch(result), fetch(torch.rsub(x, other, alpha=1 / 3)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(lib, kernel, dtype):
    x = lib.array([0.0, -0.0, np.inf, -np.inf, np.nan], dtype)
    for other, alpha, want in [
        (0.0, 1, [0.0, 0.0, -np.inf, np.inf, np.nan]),
        (-0.0, 1, [-0.0, 0.0, -np.inf, np.inf, np.nan]),
        (np.inf, 1, [np.inf, np.inf, np.nan, np.inf, np.nan]),
        (2.0, 0, [2, 2, np.nan, np.nan, np.nan]),
    ]:
        assert_same(fetch(ta.rsub(x, other, alpha=alpha, kernel=kernel)), host(want, dtype))


def test_zeros_of_either_sign_are_not_confused_between_calls(lib, kernel):
    x = lib.array([0.0])
    signs = [np.signbit(fetch(ta.rsub(x, zero, kernel=kernel)))[0] for zero in (0, -0.0, 0.0)]
    assert signs == [False, True, False]


@pytest.mark.parametrize(
    ("dtype", "tiny"),
    [("float16", 2.0**-20), ("bfloat16", 2.0**-130), ("float32", 1e-40), ("float64", 1e-310)],
)
def test_subnormals_are_kept_except_by_cupy_on_a_gpu(lib, kernel, dtype, tiny):
    want = 0.0 if flushes(lib.device, kernel, dtype) else tiny
    assert_same(fetch(ta.rsub(lib.array([-tiny], dtype), 0, kernel=kernel)), host([want], dtype))


@pytest.mark.parametrize(
    ("dtype", "other_dtype", "want"),
    [
        ("uint8", "int8", "int16"),
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("float32", "float64", "float64"),
    ],
)
def test_two_arrays_promote_by_torch_rules_in_every_library(lib, kernel, dtype, other_dtype, want):
    x, other = sample((1003,), dtype), sample((1003,), other_dtype, seed=1)
    result = fetch(ta.rsub(lib.place(x).array, lib.place(other).array, kernel=kernel))
    assert result.dtype.name == want
    assert_same(result, torch_rsub(x, other))


@pytest.mark.parametrize("shapes", [((0,), (0,)), ((0,), ()), ((), (0,))], ids=str)
def test_the_whole_promotion_table(lib, shapes):
    """Empty results need no kernel. A 0-d operand widens only from another category."""
    dtypes = [*FLOATS, "int8", "int16", "int32", "int64", "uint8"]
    for dtype in dtypes:
        x = sample(shapes[0], dtype)
        for other in (sample(shapes[1], other_dtype) for other_dtype in dtypes):
            result = ta.rsub(lib.place(x).array, lib.place(other).array)
            assert_same(fetch(result), torch_rsub(x, other))
        for number in (1, 1.5) if x.ndim else ():
            assert_same(fetch(ta.rsub(lib.place(x).array, number)), torch_rsub(x, number))


def test_operands_are_converted_to_the_common_dtype_first(lib, kernel):
    """2049 becomes 2048 in float16. Only a Python number skips that step."""
    x, other = lib.array([2049] * 37, "int64"), lib.array([2048] * 37, "float16")
    assert_same(fetch(ta.rsub(x, other, kernel=kernel)), host([0] * 37, "float16"))
    x, other = lib.array([2048] * 37, "float16"), lib.array(2049, "float32")
    assert_same(fetch(ta.rsub(x, other, kernel=kernel)), host([0] * 37, "float16"))


def test_the_result_is_laid_out_like_other_where_the_operands_disagree(lib, kernel):
    """torch's rsub(x, other) is sub(other, x), and its first operand decides."""
    x, other = lib.full((3, 3), 1), lib.full((3, 3), 2)
    assert element_strides(ta.rsub(x, other.T, kernel=kernel)) == (1, 3)
    assert element_strides(ta.rsub(x.T, other, kernel=kernel)) == (3, 1)


def test_a_float_minus_integers_is_float32(lib, kernel):
    result = ta.rsub(lib.array([1, 2, 3], "int64"), 1.5, alpha=0.5, kernel=kernel)
    assert_same(fetch(result), host([1.0, 0.5, 0.0], "float32"))


def test_numpy_scalars_count_as_numbers(lib):
    result = ta.rsub(lib.array([1, 2, 3]), np.float64(1.5), alpha=np.int64(2))
    assert_same(fetch(result), host([-0.5, -2.5, -4.5], "float32"))


@pytest.mark.parametrize(
    ("dtype", "x", "other_dtype", "other", "want"),
    [("float32", 1, "float64", 1 + 2.0**-40, 2.0**-40), ("int8", 1, "int64", 1000, -25)],
)
def test_in_place_computes_wide_and_then_narrows(lib, kernel, dtype, x, other_dtype, other, want):
    target = lib.place(host([x] * 37, dtype))
    ta.rsub_(target.array, lib.array([other] * 37, other_dtype), kernel=kernel)
    assert_same(target.read(), host([want] * 37, dtype))
