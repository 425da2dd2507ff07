"""Kernels as tutorials write them give their references' values, on the CPU and on a GPU."""

import numpy as np
import pytest
import torch

import th2aten as ta
from corpus import RAGGED, RIGHT, sample


@pytest.mark.parametrize(
    "name", sample(RIGHT, "scan_shuffle", "transpose_padded", "histogram_shared")
)
def test_values(name, device):
    setup = RIGHT[name].setup(RAGGED)
    args = setup.arguments(lambda x: torch.as_tensor(x, device=device))
    RIGHT[name].bind(ta, RAGGED)(args)
    np.testing.assert_allclose(args[0].cpu(), setup.expected(), rtol=1e-5, atol=1e-5)
