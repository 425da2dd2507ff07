"""Philox itself, the values that a seed gives, and the samplers at their extreme bits."""

import hashlib
import math

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten.geometric import scale
from th2aten_cuda.source import source

PHILOX = ta.ElementwiseKernel(
    "raw int64 c",
    "raw int64 w",
    "w[i] = philox(Block{u32(c[0]), u32(c[1]), u32(c[2]), u32(c[3])}, c[4], c[5])[i]",
    preamble=source("philox.cuh"),
)
GEOMETRIC = ta.ElementwiseKernel(
    "int64 high, int64 low, float64 scale",
    "float64 k",
    "k = geometric_op<double>(high, low, scale, 1e308)",
    preamble=source("geometric.cuh"),
)


def words(device, *counter_and_key):
    out = torch.empty(4, dtype=torch.int64, device=device)
    return PHILOX(torch.tensor(counter_and_key, device=device), out, size=4).tolist()


@pytest.mark.parametrize(
    ("given", "expected"),
    [  # the known answers that Random123 publishes for philox4x32-10: counter, key; result
        ("0 0 0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 6, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_known_answers(device, given, expected):
    got = words(device, *(int(word, 16) for word in given.split()))
    assert got == [int(word, 16) for word in expected.split()]


SEED, OFFSET = 0x0123_4567_89AB_CDEF, 2**34 + 12

# Released values: they must never change.
PINNED = {
    ("bernoulli_", 0.3): ([0, 0, 0, 0, 1, 0], "69f54f5705969081"),
    ("bernoulli_", 1e-05): ([0, 0, 0, 0, 0, 0], "aaa09f3db07fab24"),
    ("geometric_", 0.3): ([2, 3, 1, 2, 8, 6], "12619710be3c074b"),
    ("geometric_", 0.001): ([642, 919, 100, 600, 2766, 2131], "f4a14042eb1ea033"),
    ("geometric_", 1e-09): (
        [641328812, 919025023, 99162888, 599661141, 2767149282, 2131152301],
        "c5ad7173893b4325",
    ),
}


@pytest.mark.parametrize("kernel", ["cupy", "tuned"])
@pytest.mark.parametrize(("op", "p"), PINNED)
def test_a_seed_gives_the_released_values(device, kernel, op, p):
    x = torch.empty(1_000_003, dtype=torch.int64, device=device)
    getattr(ta, op)(x, p, generator=ta.Philox(SEED, OFFSET), kernel=kernel)
    digest = hashlib.sha256(x.cpu().numpy().astype("<i8").tobytes()).hexdigest()[:16]
    assert (x[:6].tolist(), digest) == PINNED[op, p]


def block(subsequence, draw):
    place = OFFSET // 4 + draw
    return words("cpu", place % 2**32, place >> 32, subsequence, 0, SEED % 2**32, SEED >> 32)


def test_geometric_follows_the_documented_mapping(device):
    x = torch.empty(40, dtype=torch.int64, device=device)
    ta.geometric_(x, 1e-7, generator=ta.Philox(SEED, OFFSET))
    for i, value in enumerate(x.tolist()):
        u = (block(i // 4, 0)[i % 4] * 2**32 + block(i // 4, 1)[i % 4] + 0.5) / 2**64
        assert value == math.floor(math.log(u) / math.log1p(-1e-7)) + 1


@pytest.mark.parametrize("kernel", ["cupy", "tuned"])
@pytest.mark.parametrize("as_array", [False, True])
def test_bernoulli_breaks_a_tie_with_the_documented_bits(device, kernel, as_array):
    for i in range(20):
        first = block(i // 8, 0)[i // 2 % 4] >> 16 * (i % 2) & 0xFFFF
        u = (first + block(i, 1)[0] / 2**32) / 2**16  # and less than 2**-48 more
        for p, hit in (u, 0), (u + 2**-48, 1):
            x = torch.empty(300, dtype=torch.float64, device=device)
            p = torch.full_like(x, p) if as_array else p
            assert ta.bernoulli_(x, p, generator=ta.Philox(SEED, OFFSET), kernel=kernel)[i] == hit


@pytest.mark.parametrize("p", [1e-9, 0.3, 1 - 1e-9])
def test_geometric_with_all_bits_0_or_all_bits_1(device, p):
    bits = torch.tensor([0, 2**32 - 1], device=device)
    most = math.floor(-65 * math.log(2) / math.log1p(-p)) + 1
    assert GEOMETRIC(bits, bits, scale(p)).tolist() == [most, 1]


def test_the_portable_logarithm_is_accurate_and_the_same_everywhere(device):
    log2 = ta.ElementwiseKernel(
        "float64 x", "float64 y", "y = portable_log2(x)", preamble=source("log2.cuh")
    )
    x = np.exp2(-np.geomspace(1e-15, 65, 200_001))
    y = log2(torch.from_numpy(x).to(device)).cpu().numpy()
    np.testing.assert_allclose(y, np.log2(x), rtol=1e-15)
    np.testing.assert_array_equal(y, log2(x))


GUESSES = ta.ElementwiseKernel(
    "int64 start, int64 run, float64 scale, bool fine",
    "int64 wrong, int64 certain",
    """wrong = certain = 0;
    for (i64 high = start; high < start + run; high++) {
      bool sure;
      double guess = fine ? double(FineGuess(scale)(high, sure)) : Guess(scale)(high, sure);
      certain += sure;
      wrong += sure && (guess != geometric_op<double>(high, 0, scale, 1e308) ||
                        guess != geometric_op<double>(high, ~0u, scale, 1e308));
    }""",
    preamble=source("geometric.cuh"),
)


@pytest.mark.parametrize(
    ("p", "fine"),
    [(p, False) for p in (1e-4, 1e-3, 0.02, 0.3, 0.5, 0.999, 1 - 1e-9)]
    + [(p, True) for p in (5e-7, 1e-5, 1e-3, 0.03)],
)
def test_a_certain_guess_is_never_wrong(device, p, fine):
    """A GPU tries all 2**32 high words; the CPU, the lowest (the hardest) and a sample."""
    start, run = torch.arange(0, 2**32, 2**12, device=device), 2**12
    if device == "cpu":
        start, run = torch.cat([torch.arange(2**19), start + 1234]), 1
    wrong, certain = GUESSES(start, run, scale(p), fine)
    assert wrong.sum() == 0
    assert certain.sum() > len(start) * run / 4
