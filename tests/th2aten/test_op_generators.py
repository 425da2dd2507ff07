"""Where the samplers' randomness comes from: ta.Philox, and torch's generators."""

import numpy as np
import pytest
import torch
from op_arrays import fetch
from op_checks import SEED, assert_same, draws

import th2aten as ta

STEP = 8
N = 1003

samplers = pytest.mark.parametrize("op", [ta.bernoulli_, ta.geometric_])


def default_generator(device):
    if device == "cpu":
        return torch.default_generator
    torch.cuda.init()
    return torch.cuda.default_generators[torch.cuda.current_device()]


def test_philox_holds_its_seed_and_offset():
    assert (ta.Philox(7).seed, ta.Philox(7).offset) == (7, 0)
    generator = ta.Philox(2**64 - 1, offset=2**40)
    assert (generator.seed, generator.offset) == (2**64 - 1, 2**40)


@pytest.mark.parametrize(
    ("seed", "offset", "error", "name"),
    [
        (1.5, 0, TypeError, "seed"),
        ("1", 0, TypeError, "seed"),
        (None, 0, TypeError, "seed"),
        (-1, 0, ValueError, "seed"),
        (2**64, 0, ValueError, "seed"),
        (0, 4.0, TypeError, "offset"),
        (0, -4, ValueError, "offset"),
        (0, 6, ValueError, "offset"),
        (0, 2**64, ValueError, "offset"),
    ],
)
def test_philox_refuses_a_bad_seed_or_offset(seed, offset, error, name):
    with pytest.raises(error, match=name):
        ta.Philox(seed, offset)


@samplers
def test_each_call_advances_philox_by_a_fixed_step(lib, kernel, op):
    generator = ta.Philox(SEED, 4)
    for call, n in enumerate([N, 1, 0, 100_003, N]):
        x = op(lib.full(n, 77), 0.3, generator=generator, kernel=kernel)
        assert_same(fetch(x), draws(op, n, 0.3, offset=4 + STEP * call))
        assert (generator.seed, generator.offset) == (SEED, 4 + STEP * (call + 1))


def test_the_step_does_not_depend_on_p(lib, kernel):
    generator = ta.Philox(SEED)
    for call, p in enumerate([0, 1, lib.full(N, 0.5)], start=1):
        ta.bernoulli_(lib.full(N, 77), p, generator=generator, kernel=kernel)
        assert generator.offset == STEP * call


@samplers
def test_the_offset_carries_into_the_high_word_of_the_counter(device, kernel, op):
    results = []
    for offset in (0, 2**34 - 4, 2**34):
        results.append(draws(op, N, 0.3, offset=offset, device=device, kernel=kernel))
        assert_same(results[-1], draws(op, N, 0.3, offset=offset))
    assert len({result.tobytes() for result in results}) == 3


@samplers
def test_philox_leaves_torch_generators_alone(lib, op):
    state = default_generator(lib.device).get_state()
    op(lib.full(N, 77), 0.3, generator=ta.Philox(SEED))
    assert torch.equal(default_generator(lib.device).get_state(), state)


@samplers
@pytest.mark.parametrize("rung", ["cupy", "tuned", "before", "aten"])
def test_manual_seed_makes_a_run_repeatable(lib, rung, op):
    def run(seed):
        torch.manual_seed(seed)
        return np.stack([fetch(op(lib.full(N, 77), 0.3, kernel=rung)) for _ in range(2)])

    first = run(1)
    assert_same(run(1), first)
    assert (first[0] != first[1]).any()
    assert (run(2) != first).any()


@samplers
def test_a_torch_generator_stands_in_for_the_default_one(lib, kernel, op):
    torch.manual_seed(5)
    want = [fetch(op(lib.full(N, 77), 0.3, kernel=kernel)) for _ in range(2)]
    state = default_generator(lib.device).get_state()
    generator = torch.Generator(lib.device).manual_seed(5)
    for values in want:
        assert_same(fetch(op(lib.full(N, 77), 0.3, generator=generator, kernel=kernel)), values)
    assert torch.equal(default_generator(lib.device).get_state(), state)


@samplers
def test_a_saved_state_replays_the_draws(lib, op):
    generator = torch.Generator(lib.device).manual_seed(5)
    torch.rand(10, device=lib.device, generator=generator)
    state = generator.get_state()
    first = fetch(op(lib.full(N, 77), 0.3, generator=generator))
    generator.set_state(state)
    assert_same(fetch(op(lib.full(N, 77), 0.3, generator=generator)), first)


@samplers
def test_an_empty_call_leaves_a_torch_generator_alone(lib, kernel, op):
    state = default_generator(lib.device).get_state()
    op(lib.full((0, 3), 77), 0.3, kernel=kernel)
    assert torch.equal(default_generator(lib.device).get_state(), state)


@samplers
@pytest.mark.parametrize("lib", [("torch", "cuda"), ("cupy", "cuda")], indirect=True, ids=str)
@pytest.mark.gpu
def test_gpu_operands_reserve_offsets_between_those_of_torch(lib, kernel, op):
    torch.manual_seed(SEED)
    generator = default_generator("cuda")
    torch.rand(10**6, device="cuda")
    before, cpu_state = generator.get_offset(), torch.get_rng_state()
    assert before > 0
    x = op(lib.full(N, 77), 0.3, kernel=kernel)
    assert_same(fetch(x), draws(op, N, 0.3, offset=before))
    assert generator.get_offset() == before + STEP
    assert torch.equal(torch.get_rng_state(), cpu_state)


@samplers
@pytest.mark.gpu
def test_a_torch_generator_of_another_device_is_refused(op):
    for device, other in [("cpu", "cuda"), ("cuda", "cpu")]:
        x, generator = torch.zeros(N, device=device), torch.Generator(other)
        state = generator.get_state()
        with pytest.raises(ValueError, match="generator"):
            op(x, 0.3, generator=generator)
        assert not x.any()
        assert torch.equal(generator.get_state(), state)
