"""The workloads that the estimate is held against do the jobs that they claim to."""

import json
import random

import pytest

from workloads import CASES, RECORDING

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
