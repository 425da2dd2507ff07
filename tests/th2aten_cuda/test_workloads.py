"""The workloads that the estimate is held against do the jobs that they claim to."""

import json
import random

import pytest

from on_machine_code import on_machine_code
from th2aten_cuda.gpu import nvrtc
from workloads import CASES, RECORDING, accuracy

# One for each part of the model.
ESTIMATED = ["matmul_warp_tiles", "wmma_from_shared", "rms_norm_bfloat16", "filter_tiled"]
ESTIMATED += ["histogram_atomic", "black_scholes<double>", "collatz", "scan_by_warps"]
HAVE_ANSWERS = [
    name
    for name, case in CASES.items()
    if case.job not in ("dropout", "Gaussian noise", "Mandelbrot", "bernoulli_", "geometric_")
]


@pytest.mark.slow
@pytest.mark.parametrize("name", random.Random(0).sample(HAVE_ANSWERS, 8))
def test_a_small_workload_matches_torch(name):
    call = CASES[name].prepare("cpu", small=True)
    assert call.matches() is False
    call()
    assert call.matches()


def test_the_h100_ran_every_workload_and_gave_torchs_answers():
    recorded = json.loads(RECORDING.read_bytes())["cases"]
    assert recorded.keys() == CASES.keys()
    assert [name for name in CASES if recorded[name]["values_match"]] == HAVE_ANSWERS


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="needs NVRTC")
@pytest.mark.parametrize("name", ESTIMATED)
def test_the_estimate_is_that_of_the_card_and_its_machine_code_matches_torch(name):
    assert accuracy.outcome(name).same_resources
    for card in accuracy.RECORDED:
        assert accuracy.ratio(name, card) == pytest.approx(1, abs=0.25), card
    call = CASES[name].prepare("cpu", small=True)
    with on_machine_code():
        call()
    assert call.matches()
