"""Cases for the exercises about random numbers. The check supplies the bits, so none is chancy."""

import numpy as np

from th2aten.course.exercises.old_harness import Kernel
from th2aten.course.exercises.old_verdict import expect, wrong

UNIFORM = ((np.arange(1024) * 389 + 300) % 1024 + 0.5).astype(np.float32) / 1024


def philox_round(kernel: Kernel) -> None:
    small = np.array([[2], [0], [3], [0], [0], [0]], np.uint32)
    random = np.random.default_rng(0).integers(0, 2**32, (6, 100), np.uint32)
    for case, words in [("c0 = 2, c2 = 3, the rest 0", small), ("100 random counters", random)]:
        results = kernel.map(case, list(words), np.uint32, outputs=4)
        c0, c1, c2, c3, k0, k1 = words
        (hi_a, lo_a), (hi_b, lo_b) = (
            np.array(divmod(c.astype(np.uint64) * factor, 2**32), np.uint32)
            for c, factor in [(c0, 0xD2511F53), (c2, 0xCD9E8D57)]
        )
        for r, (hi, lo, crossed, c, k) in enumerate(
            [(hi_b, lo_b, hi_a, c1, k0), (hi_a, lo_a, hi_b, c3, k1)]
        ):
            suspects = {
                "the product has only 32 bits, so its high half is lost.": c ^ k,
                "the high and low halves are swapped.": lo ^ c ^ k,
                "A and B are swapped.": crossed ^ c ^ k,
                "the key is not mixed in.": hi ^ c,
                "the words are added. XOR is ^.": hi + c + k,
            }
            cause = "a wrong constant, or a wrong word in this line of the round."
            expect(results[2 * r], hi ^ c ^ k, cause, suspects, name=f"r{2 * r}", rtol=0)
            expect(results[2 * r + 1], lo, cause, name=f"r{2 * r + 1}", rtol=0)


def bernoulli_one(kernel: Kernel) -> None:
    # Multiples of the golden ratio spread evenly, so a rate is sharp without many draws.
    spread = np.arange(2**18, dtype=np.uint32) * np.uint32(0x9E3779B9)
    ends = np.arange(512, dtype=np.uint32)
    words = np.concatenate([~ends, ends, spread])
    for p, cause in [
        (1, "u can still be 1. A float has 24 bits, so the largest words round up."),
        (0, "u can be 0, and the test lets 0 count as a hit."),
    ]:
        hits = kernel.map(f"p = {p}", [words, np.float32(p)], bool)
        expect(hits, p, cause, name="hit", inputs={"word": words})
    for rate in np.array([0.3, 0.5, 0.001, 0.999], np.float32):
        mean = kernel.map(f"p = {rate:g}", [spread, rate], bool).mean()
        if abs(mean - rate) > 2e-4:
            raise wrong(
                f"Of {spread.size:,} evenly spread words, a share of {mean:.5f} were hits.",
                "u no longer covers 0 to 1 evenly: the scale must match the number of bits kept.",
            )


def inverse_cdf(kernel: Kernel) -> None:
    for rate in np.array([1, 4, 0.01], np.float32):
        x, u = kernel.map(f"rate = {rate:g}", [UNIFORM, rate]), UNIFORM.astype(np.float64)
        tail = u if x[u.argmin()] > x[u.argmax()] else 1 - u  # 1 - u is as uniform as u
        suspects = {
            "the sign: the logarithm of a number below 1 is negative.": np.log(u) / rate,
            "the sign: log(1 - u) is negative.": np.log(1 - u) / rate,
            "it multiplies by the rate. A higher rate means a shorter wait.": -np.log(tail) * rate,
            "the rate is not used.": -np.log(tail),
            "this is F itself, not its inverse.": 1 - np.exp(-rate * u),
        }
        cause = "a slip in solving u = 1 - exp(-rate * x) for x."
        expect(x, -np.log(tail) / rate, cause, suspects, name="x", inputs={"u": u}, rtol=1e-4)


def geometric_small_p(kernel: Kernel) -> None:
    formula = "the rounding. The first try counts, so the least result is 1."
    rounded = "1 - p is rounded to float32, which loses most of a small p."
    cases: list[tuple[float, np.ndarray, str]] = [
        (0.5, UNIFORM, formula),
        (0.999, UNIFORM, formula),
        (1e-7, UNIFORM, rounded),
        (1e-4, UNIFORM, rounded),
        (1e-9, UNIFORM, rounded),
        (0.5, np.ones(1, np.float32), "log(1) is 0, and ceil leaves it there."),
    ]
    for p, u, cause in cases:
        got = kernel.map(f"p = {p:g}" + ", u = 1" * (u.size == 1), [u, np.float32(p)])
        log_u = np.log(u.astype(np.float64))
        exact = log_u / np.log1p(-float(np.float32(p)))
        either_side = abs(exact - exact.round()) < 1e-5 * exact  # too close to a step to call
        want = np.floor(exact) + 1
        suspects = {
            "log(1 - p) is close to -p only for small p.": np.ceil(log_u / -p),
            "the sign: log1p(x) is log(1 + x).": np.floor(log_u / np.log1p(p)) + 1,
        }
        shown = {"u": u, "p": p}
        expect(
            got,
            want,
            cause,
            suspects if u.size > 1 else {},
            name="tries",
            inputs=shown,
            atol=1.0 * either_side,
        )
