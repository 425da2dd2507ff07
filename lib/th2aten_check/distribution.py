"""A distribution, and exact tests of draws against it. Each returns what is wrong, or ""."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from th2aten_check.inputs import neighbour

ALPHA = 1e-7  # the chance that one test rejects a right sampler

# torch's distributions as SciPy's: from `scipy.stats` and torch's parameters, in this order.
FROM_TORCH: dict[str, tuple[str, Callable[..., Any]]] = {
    "Bernoulli": ("probs", lambda s, p: s.bernoulli(p)),
    "Beta": ("concentration1 concentration0", lambda s, a, b: s.beta(a, b)),
    "Binomial": ("total_count probs", lambda s, n, p: s.binom(int(n), p)),
    "Cauchy": ("loc scale", lambda s, loc, scale: s.cauchy(loc, scale)),
    "Exponential": ("rate", lambda s, rate: s.expon(scale=1 / rate)),
    "Gamma": ("concentration rate", lambda s, a, rate: s.gamma(a, scale=1 / rate)),
    "Geometric": ("probs", lambda s, p: s.geom(p, loc=-1)),  # it counts failures, not tries
    "Gumbel": ("loc scale", lambda s, loc, scale: s.gumbel_r(loc, scale)),
    "Laplace": ("loc scale", lambda s, loc, scale: s.laplace(loc, scale)),
    "LogNormal": ("loc scale", lambda s, loc, scale: s.lognorm(scale, scale=math.exp(loc))),
    "Normal": ("loc scale", lambda s, loc, scale: s.norm(loc, scale)),
    "Poisson": ("rate", lambda s, rate: s.poisson(rate)),
    "Uniform": ("low high", lambda s, low, high: s.uniform(low, high - low)),
}


def is_distribution(reference: object) -> bool:
    return hasattr(reference, "cdf")


class Distribution:
    def __init__(self, given: Any) -> None:
        from scipy import stats  # a second to import, which a check of another op need not pay

        self.stats, kind = stats, type(given).__name__
        if isinstance(given, torch.distributions.Distribution):
            if kind not in FROM_TORCH or given.batch_shape.numel() != 1:
                raise ValueError(
                    f"of torch's distributions, the reference must be {', '.join(FROM_TORCH)}"
                    ", with single numbers as parameters; or take one from scipy.stats"
                )
            names, convert = FROM_TORCH[kind]
            given = convert(stats, *(float(getattr(given, name)) for name in names.split()))
        try:
            with np.errstate(all="ignore"):
                valid = np.isfinite(float(given.cdf(given.ppf(0.5))))
        except (AttributeError, TypeError):
            valid = False
        if not valid:
            raise ValueError(
                "the reference must be a distribution of one number with valid parameters, such as "
                "scipy.stats.geom(0.3)"
            )
        self.frozen, self.discrete = given, hasattr(given, "pmf")
        keywords = [f"{key}={value}" for key, value in getattr(given, "kwds", {}).items()]
        arguments = ", ".join([*map(str, getattr(given, "args", ())), *keywords])
        self.name = f"{getattr(given, 'dist', given).name}({arguments})"
        self.low, self.high = map(float, given.support())
        median = float(given.ppf(0.5))
        self.certain = self.discrete and given.pmf(median) == 1
        if self.certain:  # SciPy gives bernoulli(1) the support of any other coin
            self.low = self.high = median

    def outside_support(self, x: Tensor) -> str:
        """Values outside the support. Its ends may round, and a heavy tail may overflow."""
        ends = torch.tensor([self.low, self.high], dtype=torch.float64, device="cpu")
        if x.is_floating_point():
            top = torch.finfo(x.dtype).max
            overflows = (
                torch.tensor([self.frozen.cdf(-top), self.frozen.sf(top)], device="cpu") > 1e-15
            )
            ends = torch.where(overflows, ends, ends.clamp(-top, top)).to(x.dtype).double()
        values = x.double().unique().cpu()
        bad = ~((ends[0] <= values) & (values <= ends[1]))
        if self.discrete:
            finite = values.isfinite()
            bad[finite] |= torch.from_numpy(self.frozen.logpmf(values[finite].numpy()) == -np.inf)
        if not bad.any():
            return ""
        return f"it drew {values[bad][0].item():.9g}, which {self.name} never gives"

    def bin_edges(self, chances: np.ndarray, dtype: torch.dtype) -> Tensor:
        """Values of `dtype` that cut off about these chances, from below and from above."""
        cuts = np.concatenate([self.frozen.ppf(chances), self.frozen.isf(chances)])
        cuts = np.concatenate([cuts, cuts - 1]) if self.discrete else cuts
        info: Any = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
        edges = torch.from_numpy(cuts[(info.min <= cuts) & (cuts < info.max)]).to(dtype).unique()
        return edges[edges < info.max]

    def goodness_of_fit(self, edges: Tensor, below: np.ndarray, n: int) -> str:
        """Whether the counts up to each edge, and between two, are those of `n` draws.

        A value between an edge and the next number of its dtype may round to either.
        """
        if not len(edges):
            return ""
        at, beyond = edges.double().numpy(), neighbour(edges, 1).double().numpy()
        least, most = self.frozen.cdf(at), self.frozen.cdf(np.nextafter(beyond, -np.inf))
        if not self.discrete and edges.is_floating_point():  # so may the uniform number behind it
            step = torch.finfo(edges.dtype).eps
            least, most = least - step, most + step
        counts = np.concatenate([below, np.diff(below)])
        least, most = (
            np.concatenate([least, least[1:] - most[:-1]]).clip(0, 1),
            np.concatenate([most, most[1:] - least[:-1]]).clip(0, 1),
        )
        binom = self.stats.binom
        chances = np.minimum(binom.cdf(counts, n, least), binom.sf(counts - 1, n, most))
        k = int(chances.argmin())
        if 2 * len(counts) * chances[k] >= ALPHA:
            return ""
        j = k - len(at)
        where = (
            f"at most {at[k]:.7g}" if j < 0 else f"above {at[j]:.7g} and at most {at[j + 1]:.7g}"
        )
        count, expected = counts[k], np.clip(counts[k], n * least[k], n * most[k])
        if j < 0 and expected > n / 2:
            where, count, expected = f"above {at[k]:.7g}", n - count, n - expected
        return f"{count:,} of {n:,} draws are {where}, where {expected:,.1f} are expected"

    def find_correlation(self, a: Tensor, b: Tensor | None = None) -> tuple[int, str] | None:
        """A distance at which `a` is correlated with `b`, or to itself, and the evidence.

        Draws are marked as high or low, and then as central or outlying. An FFT counts the marks
        that coincide at every distance at once. For independent draws, that is hypergeometric.
        """
        from scipy import fft

        pair = [x.double().cpu().numpy() for x in ([a] if b is None else [a, b])]
        n = len(pair[0])
        lower, median, upper = np.quantile(pair[0], [0.25, 0.5, 0.75], method="lower")
        for outlying in (False, True):
            if outlying and lower < upper and median < pair[0].max():
                marks = [(x <= lower) | (x > upper) for x in pair]
            elif outlying:
                break
            else:
                marks = [x > median if median < pair[0].max() else x < median for x in pair]
            spectra = [fft.rfft(mark.astype(np.float64)) for mark in marks]
            counts = fft.irfft(spectra[0].conj() * spectra[-1], n).round()
            first = int(b is None)  # against itself, 0 says nothing, and the second half repeats
            counts = counts[first : (n + 1) // 2 if first else n]
            chance = self.stats.hypergeom(n, marks[0].sum(), marks[-1].sum())
            expected = marks[0].sum() * marks[-1].sum() / n
            tails = {counts.argmax(): chance.sf(counts.max() - 1)}
            tails[counts.argmin()] = min(chance.cdf(counts.min()), tails.get(counts.argmin(), 1))
            at = min(tails, key=lambda k: tails[k])
            if 4 * len(counts) * tails[at] < ALPHA:
                evidence = f"{counts[at]:,.0f} pairs are alike where {expected:,.1f} are expected"
                return min(int(at) + first, n - int(at) - first), evidence
        return None
