"""What `launch.estimate()` names as the limit, and when it takes a grid to stay as it is."""

import math

import numpy as np
import pytest
import torch

import th2aten as ta
from corpus import RIGHT, SMALL, sample
from th2aten_check.bench import Recording
from th2aten_course.files import RECORDED

LIMITS = {
    "relu_float4": "the memory",
    "copy_float": "too few bytes in flight",
    "copy_float/blocks of 100": "the rate at which blocks start",
    "read_strided/8": "wasted sectors",
    "transpose_naive": "wasted sectors",
    "gather": "wasted sectors",
    "copy_through_one_bank": "bank conflicts",
    "scan_hillis_steele": "barriers",
    "sum_atomic": "contended atomics",
    "histogram_global": "contended atomics",
    "copy_grid_stride/8 blocks": "too few blocks",
    "dot_of_all": "too few blocks",
    "newton_root": "arithmetic",
    "matmul_tiled": "arithmetic",
}


@pytest.mark.parametrize(
    "name", sample(LIMITS, "copy_float", "copy_float/blocks of 100", "newton_root")
)
def test_the_limit_is_named(name):
    with ta.simulate() as sim:
        RIGHT[name].bind(ta, SMALL)(RIGHT[name].setup(SMALL).arguments())
    estimate = sim.launches[-1].estimate()
    assert estimate.limit.startswith(LIMITS[name] + ": ")
    assert "estimate for an h100" in str(estimate).lower()
    assert (
        math.isnan(estimate.gbps)
        == ("cannot tell" in estimate.limit)
        == (LIMITS[name] == "arithmetic")
    )


def estimate_of(body, blocks, n):
    code = f'extern "C" __global__ void k(float* y, const float* x, int n) {{\n{body}\n}}'
    with ta.simulate() as sim:
        ta.RawKernel(code, "k")((blocks,), (256,), (torch.zeros(n), torch.ones(n), np.int32(n)))
    return sim.launches[-1].estimate()


SUM = """
  int i = blockIdx.x * blockDim.x + threadIdx.x, step = blockDim.x * gridDim.x;
  float sum = 0;
  while (i < n) {
    sum += x[i];
    i += step;
  }
  atomicAdd(y, sum);
"""


def test_what_follows_a_grid_stride_loop_counts_only_if_the_grid_grows():
    few_turns, many_turns = (estimate_of(SUM, 16, n) for n in (2**13, 2**16))
    assert few_turns.limit.startswith("too few blocks")
    assert few_turns.gbps == pytest.approx(many_turns.gbps, rel=0.01)
    assert estimate_of(SUM, 16, 2**12).limit.startswith("contended atomics")


@pytest.mark.slow
def test_a_small_grid_is_too_small_only_if_it_cannot_grow():
    copy = "int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = x[i];"
    assert estimate_of(copy, 1, 256).gbps == pytest.approx(estimate_of(copy, 64, 2**14).gbps)
    assert estimate_of("y[threadIdx.x] = x[threadIdx.x];", 1, 256).limit.startswith(
        "too few blocks"
    )
    assert estimate_of("", 1, 256).gbps == 0


@pytest.mark.slow
def test_the_ladder_of_exp_is_estimated_as_it_was_measured():
    measured = Recording.load(RECORDED / "h100.json").select("exp", "contiguous")
    for rung in "before", "aten", "cupy", "tuned":
        with ta.simulate() as sim:
            ta.exp(torch.rand(SMALL), kernel=rung)
        assert sim.launches[-1].estimate().gbps == pytest.approx(measured[rung].gbps[-1], rel=0.25)


@pytest.mark.slow
def test_a_lock_that_every_thread_takes_gets_no_estimate():
    lock = """int i = blockIdx.x * blockDim.x + threadIdx.x;
      while (atomicCAS((int*)y, 0, 1)) {}
      __threadfence(), y[1] += x[i], __threadfence(), atomicExch(y, 0);"""
    estimate = estimate_of(lock, 16, 2**12)
    assert math.isnan(estimate.gbps) and estimate.limit.startswith("contended atomicCAS")
