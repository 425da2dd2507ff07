"""The comparer that ta.check, ta.compare, the benchmark and the exercises share."""

import math

import numpy as np
import pytest
import torch

from th2aten_check.closeness import difference, mismatches


@pytest.mark.parametrize(
    ("got", "expected", "wrong"),
    [
        ([math.nan, math.nan, 1.0], [math.nan, 1.0, math.nan], [False, True, True]),
        ([math.inf, 1e308, -math.inf], [math.inf] * 3, [False, True, True]),
        ([2**60, 2**60], [2**60, 2**60 + 1], [False, True]),
        (np.uint32([2**32 - 1] * 2), [2**32 - 1, -1], [False, True]),
        (np.uint64([2**64 - 1]), [-1], [True]),
        (torch.tensor([1, 1]).half(), [1.0005, 1.002], [False, True]),
        (np.complex64([1j, 1j]), [1.000001j, -1j], [False, True]),
        (3, 3.5, True),
    ],
)
def test_the_wrong_elements_are_marked(got, expected, wrong):
    assert mismatches(got, expected).tolist() == wrong


def test_a_tolerance_may_be_an_array_and_may_apply_to_integers():
    assert mismatches([5, 5], [6, 6], atol=[0, 1]).tolist() == [True, False]


def test_a_difference_is_found_in_any_chunk_and_named():
    expected = torch.zeros(3, 2**16)
    got = expected.clone()
    assert difference(got, expected) == ""
    got[2, 5] = 1
    assert difference(got, expected) == "at [2, 5], got 1, expected 0 (1 of 196,608 wrong)"
    assert "dtype" in difference(got.double(), expected)
