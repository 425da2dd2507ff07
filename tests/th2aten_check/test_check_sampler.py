"""`check` holds a sampler against its distribution."""

import functools
import itertools

import pytest
import torch
from check_ops import in_memory_order, one_thread  # noqa: F401
from scipy import stats

import th2aten as ta
from th2aten_check import sampler
from th2aten_check.distribution import FROM_TORCH, Distribution

pytestmark = pytest.mark.usefixtures("one_thread")

COIN, UNIFORM = stats.bernoulli(0.3), stats.uniform()


def only(*cases):
    return [other for other in sampler.CASES if other not in cases]


def stream(x, start):
    """Uniform numbers from a fixed sequence, from place `start` on."""
    generator = torch.Generator().manual_seed(1)
    return x.copy_(torch.rand(start + x.numel(), generator=generator)[start:].view(x.shape))


def advancing(by):
    offset = [0]

    def fill(x):
        offset[0] += by(x.numel())
        return stream(x, offset[0] - by(x.numel()))

    return fill


def shared_words(x):
    return torch.rand(len(x), device=x.device).repeat_interleave(4)[: len(x)]


def shared_radius(x):
    z = torch.randn_like(x)
    z[1::2] = z[1::2].sign() * z[:-1:2].abs()
    return z


def whole_packs(x):
    x.view(-1)[: x.numel() // 4 * 4].bernoulli_(0.3)


def aten(op, p):
    return functools.partial(op, p=p, kernel="aten")


WRONG = {
    # name: (sampler, distribution, the case that rejects it)
    "p a little off": (lambda x: x.geometric_(0.303), stats.geom(0.3), "fit"),
    "failures for tries": (lambda x: x.geometric_(0.3) - 1, stats.geom(0.3), "support"),
    "not rounded": (lambda x: x.exponential_(0.36) + 1, stats.geom(0.3), "support"),
    "the drift at 1e-6": (aten(ta.geometric_, 1e-6), stats.geom(1e-6), "fit"),
    "the drift at 1e-7": (aten(ta.geometric_, 1e-7), stats.geom(1e-7), "fit"),
    "not finite at 1e-9": (aten(ta.geometric_, 1e-9), stats.geom(1e-9), "support"),
    "no tails": (lambda x: x.normal_().clamp_(-3.5, 3.5), stats.norm(), "fit"),
    "one word for four": (shared_words, UNIFORM, "neighbours"),
    "each block alike": (
        lambda x: torch.rand(2**18).repeat(8)[: len(x)].to(x),
        UNIFORM,
        "neighbours",
    ),
    "one radius for two": (shared_radius, stats.norm(), "neighbours"),
    "a fixed offset": (lambda x: stream(x, 0), UNIFORM, "calls"),
    "too short an advance": (advancing(lambda n: n // 4), UNIFORM, "calls"),
    "an advance rounded down": (advancing(lambda n: n // 4 * 4), UNIFORM, "calls"),
    "a seed added to the index": (lambda x, seed: stream(x, seed), UNIFORM, "calls"),
    "a seed of its own": (advancing(lambda n: n), UNIFORM, "same seed"),
    "an unused generator": (lambda x, generator: x.uniform_(), UNIFORM, "same seed"),
    "no tail": (whole_packs, COIN, "every element"),
    "strides": (lambda x: (in_memory_order(x).bernoulli_(0.3), x)[1], COIN, "every element"),
}
RARE = {
    "a certainty that fails": (aten(ta.bernoulli_, 1.0), stats.bernoulli(1)),
    "zero tries": (aten(ta.geometric_, 0.3), stats.geom(0.3)),
    "the log of zero": (lambda x: -torch.rand_like(x).log(), stats.expon()),
    "a coin of 16 bits": (
        lambda x: x.random_(2**16).lt_(1e-5 * 2**16),
        stats.bernoulli(1e-5),
    ),
}
RIGHT = {
    "bernoulli_": (functools.partial(ta.bernoulli_, p=0.3), COIN),
    "bernoulli_, certain": (lambda x: ta.bernoulli_(x, 1), stats.bernoulli(1)),
    "geometric_": (lambda x: ta.geometric_(x, 0.3), stats.geom(0.3)),
    "geometric_, tiny p": (lambda x: ta.geometric_(x, 1e-9), stats.geom(1e-9)),
    "a Philox for each seed": (
        lambda x, seed: ta.bernoulli_(x, 0.3, generator=ta.Philox(seed)),
        COIN,
    ),
}
TORCH = {
    "bernoulli_": (lambda x: x.bernoulli_(1e-5), torch.distributions.Bernoulli(1e-5)),
    "geometric_": (lambda x: x.geometric_(1e-7), stats.geom(1e-7)),
    "exponential_": (lambda x: x.exponential_(2), torch.distributions.Exponential(2.0)),
    "normal_": (lambda x: x.normal_(), stats.norm()),
    "cauchy_": (lambda x: x.cauchy_(), stats.cauchy()),
    "rand_like": (torch.rand_like, UNIFORM),
    "random_": (lambda x: x.random_(10), stats.randint(0, 10)),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_sampler_is_rejected(device, name):
    candidate, distribution, case = WRONG[name]
    report = ta.check(candidate, distribution, skip=only(case), device=device)
    assert report.failures and report.failures[0].kind != "raises", report


@pytest.mark.slow
@pytest.mark.parametrize("name", RARE)
def test_a_rare_fault_shows_in_the_long_run(device, name):
    report = ta.check(*RARE[name], skip=only("rare values"), device=device)
    assert report.failures and report.failures[0].kind in ("support", "distribution"), report


def test_a_right_sampler_passes_the_short_cases(device):
    state = torch.get_rng_state()
    ta.check(*TORCH["rand_like"], skip="rare values", device=device).assert_ok()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_our_samplers_pass(device, name):
    long_run = name in ("bernoulli_, certain", "geometric_")  # where RARE has a rung that fails
    ta.check(*RIGHT[name], skip=() if long_run else "rare values", device=device).assert_ok()
    others = ["float16", "bfloat16", "uint8", "int64"]
    ta.check(*RIGHT[name], dtypes=others, skip=only("support", "fit"), device=device).assert_ok()


@pytest.mark.slow
@pytest.mark.parametrize("name", TORCH)
def test_the_samplers_of_torch_pass_on_the_cpu(name):
    long_run = name in ("bernoulli_", "normal_")  # a discrete one and a continuous one
    ta.check(*TORCH[name], skip=() if long_run else "rare values", device="cpu").assert_ok()
    others = ["float64", "float16", "bfloat16"]
    ta.check(*TORCH[name], dtypes=others, skip=only("support", "fit"), device="cpu").assert_ok()


@pytest.mark.parametrize("name", FROM_TORCH)
def test_a_distribution_of_torch_means_the_same_in_scipy(name):
    names = FROM_TORCH[name][0].split()
    numbers = {"probs": 0.3, "total_count": 9}
    pairs = zip(names, itertools.count(1.5), strict=False)
    given = getattr(torch.distributions, name)(**{key: numbers.get(key, x) for key, x in pairs})
    ours = Distribution(given).frozen
    x = ours.ppf([0.2, 0.9])
    density = ours.logpmf if hasattr(ours, "pmf") else ours.logpdf
    assert density(x) == pytest.approx(given.log_prob(torch.tensor(x).float()).numpy(), abs=1e-5)


def test_a_slow_sampler_is_cut_short_and_the_report_says_so(monkeypatch):
    monkeypatch.setattr(sampler, "SECONDS", 0)
    report = ta.check(torch.rand_like, UNIFORM, skip=only("rare values"), device="cpu")
    assert "2,097,152 of 268,435,456 draws" in report.cells["rare values", "float32"].reason


@pytest.mark.parametrize(
    ("distribution", "options", "message"),
    [
        (stats.geom, {}, "valid parameters"),
        (stats.geom(2), {}, "valid parameters"),
        (stats.norm([0, 1]), {}, "of one number"),
        (torch.distributions.Normal(torch.zeros(2), 1), {}, "single numbers"),
        (UNIFORM, {"low": 0}, "low must be left out"),
        (UNIFORM, {"skip": "NaN"}, "skip must be"),
    ],
)
def test_bad_input_is_named(distribution, options, message):
    with pytest.raises(ValueError, match=message):
        ta.check(torch.rand_like, distribution, **options)
