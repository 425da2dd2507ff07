"""The "aten" samplers give torch's CUDA values bit for bit, flaws included."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from op_arrays import fetch
from op_checks import assert_same, draws

import th2aten as ta

VECTORS = Path(__file__).with_name("torch-h100-vectors.json")
CASES = json.loads(VECTORS.read_text(encoding="utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids="{op}-{p}-{dtype}-{n}-seed{seed}".format_map)
def test_the_cpu_replays_an_h100(case):
    generator = ta.Philox(case["seed"], case["offset"])
    x = np.zeros(case["n"], case["dtype"])
    getattr(ta, case["op"])(x, case["p"], generator=generator, kernel="aten")
    values = x.astype("<i8")
    assert generator.offset == case["offset_after"]
    assert values[:10].tolist() == case["head"]
    assert values[-10:].tolist() == case["tail"]
    if case["op"] == "geometric_" and case["dtype"] != "float64":  # __logf is hardware
        assert abs(values.sum() - case["sum"]) <= case["n"] / 10_000
    else:
        assert values.sum() == case["sum"]
        assert hashlib.sha256(values.tobytes()).hexdigest() == case["sha256"]


def assert_matches_torch(name, p, dtype, n):
    theirs, ours = (torch.Generator("cuda").manual_seed(42) for _ in range(2))
    philox = ta.Philox(42)
    want = torch.empty(n, dtype=dtype, device="cuda")
    for _ in range(2):  # the second call starts where the first left the generator
        getattr(want, name)(p, generator=theirs)
        for generator in (ours, philox):
            x = torch.full_like(want, 77)
            getattr(ta, name)(x, p, generator=generator, kernel="aten")
            assert torch.equal(x.view(torch.uint8), want.view(torch.uint8))
        assert ours.get_offset() == philox.offset == theirs.get_offset()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["bernoulli_", "geometric_"])
@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float32, torch.float64, torch.uint8, torch.int64], ids=str
)
def test_the_gpu_matches_live_torch(name, dtype):
    for p in (0.3, 0.02):
        for n in (1, 10, 257, 100_003, 3_000_001):
            assert_matches_torch(name, p, dtype, n)


@pytest.mark.gpu
@pytest.mark.parametrize("p", [1e-7, 1e-5, 1 - 1e-9])
def test_the_gpu_matches_live_torch_where_torch_is_wrong(p):
    assert_matches_torch("geometric_", p, torch.float32, 100_003)


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize(("name", "p"), [("bernoulli_", 1.0), ("geometric_", 0.5)])
def test_the_gpu_matches_live_torch_at_the_largest_size_promised(name, p):
    assert_matches_torch(name, p, torch.float32, 2**28)
    torch.cuda.empty_cache()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["bernoulli_", "geometric_"])
def test_the_default_generator_is_left_where_torch_leaves_it(name):
    def run(sampler):
        torch.manual_seed(3)
        x = sampler(torch.empty(3_000_001, device="cuda"))
        return fetch(torch.cat([x, torch.rand(100, device="cuda")]))

    ours = run(lambda x: getattr(ta, name)(x, 0.3, kernel="aten"))
    assert_same(ours, run(lambda x: getattr(x, name)(0.3)))


def test_geometric_keeps_the_flaws_of_torch(device):
    def aten(p, dtype="float32"):
        return draws(ta.geometric_, 100_003, p, dtype, device=device, kernel="aten")

    assert abs(aten(1e-7).mean(dtype=np.float64) * 1e-7 - 1) > 0.1
    assert (aten(1 - 1e-9) == 0).all()
    assert (aten(0.01, "int8") < 0).any()


@pytest.mark.slow
def test_bernoulli_of_one_leaves_the_seven_zeros_that_an_h100_does():
    x = ta.bernoulli_(np.zeros(2**28, bool), 1.0, generator=ta.Philox(0), kernel="aten")
    assert x.size - np.count_nonzero(x) == 7
