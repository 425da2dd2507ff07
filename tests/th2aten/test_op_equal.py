"""equal: what counts as equal, and that one difference is found wherever it lies."""

import numpy as np
import pytest
import torch
from op_arrays import DTYPES, FLOATS, HISTORICAL, RUNGS, host, to_torch
from op_checks import check_equal, flushes

import th2aten as ta


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(lib, kernel, dtype):
    check_equal(lib, kernel, dtype, (1003,))


@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
@pytest.mark.parametrize("n", [1021, 2049, 2**20 + 7])  # 1021 is prime: it splits into no rows
def test_one_difference_is_found_wherever_it_lies(device, rung, n):
    a, b = torch.ones(n, device=device), torch.ones(n, device=device)
    edges = [edge + side for edge in (4, 256, 1024, 2**16, 2**20) for side in (-1, 0)]
    for index in [*range(0, n, n // 13), *range(n - 9, n), *(i for i in edges if i < n)]:
        b[index] = 1 + 2**-23
        assert ta.equal(a, b, kernel=rung) is False, index
        b[index] = 1
        assert ta.equal(a, b, kernel=rung) is True, "the last verdict was left behind"


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_differs_from_itself(lib, kernel, dtype):
    """pytorch#111251: torch on CUDA says True without reading."""
    for values in ([np.nan], [1.0] * 500 + [np.nan] + [1.0] * 502):
        x = lib.array(values, dtype)
        assert ta.equal(x, x, kernel=kernel) is False
        assert ta.equal(x, x[:], kernel=kernel) is False
        assert ta.equal(x, lib.array(values, dtype), kernel=kernel) is False


def test_the_aten_rung_keeps_the_shortcut_that_misses_nan(lib):
    x = lib.array([np.nan, 1.0])
    assert ta.equal(x, x, kernel="aten") is True
    assert ta.equal(x, x[:], kernel="aten") is True
    assert ta.equal(x, lib.array([np.nan, 1.0]), kernel="aten") is False
    assert ta.equal(x, x, kernel="before") is False


@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
def test_views_of_one_buffer_are_compared_by_value(lib, rung):
    x = lib.array([[1, 2], [3, 1]])
    assert ta.equal(x, x, kernel=rung) is True
    assert ta.equal(x, x.T, kernel=rung) is False
    assert ta.equal(x[0], x[1], kernel=rung) is False


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_are_compared_and_not_bits(lib, kernel, dtype):
    a = lib.array([0.0, np.inf, -np.inf] * 37, dtype)
    assert ta.equal(a, lib.array([-0.0, np.inf, -np.inf] * 37, dtype), kernel=kernel) is True
    assert ta.equal(a, lib.array([0.0, np.inf, np.inf] * 37, dtype), kernel=kernel) is False


@pytest.mark.parametrize(
    ("dtype", "tiny"),
    [("float16", 2.0**-20), ("bfloat16", 2.0**-130), ("float32", 1e-40), ("float64", 1e-310)],
)
def test_a_subnormal_is_not_zero_except_to_cupy_on_a_gpu(lib, kernel, dtype, tiny):
    """cupy#8382."""
    verdict = ta.equal(lib.array([tiny], dtype), lib.array([0], dtype), kernel=kernel)
    assert verdict is flushes(lib.device, kernel, dtype)


@pytest.mark.parametrize("rung", RUNGS + HISTORICAL)
@pytest.mark.parametrize(
    ("a", "b", "want"),
    [
        ((3,), (4,), False),
        ((3,), (1,), False),
        ((3,), (1, 3), False),
        ((), (1,), False),
        ((2, 3), (3, 2), False),
        ((0,), (0, 3), False),
        ((0, 3), (0, 3), True),
        ((), (), True),
    ],
    ids=str,
)
def test_shapes_must_match_without_broadcasting(lib, rung, a, b, want):
    assert ta.equal(lib.full(a, 1), lib.full(b, 1), kernel=rung) is want


@pytest.mark.parametrize(
    ("a", "a_dtype", "b", "b_dtype", "want"),
    [
        (2**24 + 1, "int64", 2**24, "float32", True),
        (2**24 + 2, "int64", 2**24, "float32", False),
        (2049, "int64", 2048, "float16", True),
        (255, "uint8", -1, "int8", False),
        (127, "uint8", 127, "int8", True),
        (0.1, "float32", 0.1, "float64", False),
        (0.5, "float32", 0.5, "float64", True),
        (True, "bool", 2, "int32", False),
        (True, "bool", 1, "int32", True),
        (2**53 + 1, "int64", 2**53, "int64", False),
        (2**32, "int64", 0, "int64", False),
    ],
)
def test_dtypes_are_promoted_as_in_torch(lib, kernel, a, a_dtype, b, b_dtype, want):
    a, b = host([a] * 37, a_dtype), host([b] * 37, b_dtype)
    assert torch.eq(to_torch(a, lib.device), to_torch(b, lib.device)).all().item() is want
    assert ta.equal(lib.place(a).array, lib.place(b).array, kernel=kernel) is want
