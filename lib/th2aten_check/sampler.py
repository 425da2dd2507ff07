"""A sampler against its distribution."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from th2aten_check import diagnosis
from th2aten_check.candidate import DeviceLost, Symptom, call
from th2aten_check.closeness import type_mismatch
from th2aten_check.distribution import Distribution
from th2aten_check.guards import GuardedBuffer
from th2aten_check.plan import Op, parameters
from th2aten_check.report import CaseResult, Failure
from th2aten_check.sample import Sample
from th2aten_check.shapes import Shape

DRAWS = 3 * 2**19  # in one call: more than the 4 × 270,336 of one round of an H100's threads
RARE = 2**28  # draws in the long run. A fault at one float32 uniform in 2²⁵ shows 8 times
SECONDS = 20  # after which the long run of a slow sampler stops, and says so

CAUSES = diagnosis.CAUSES | {
    "support": "It gives a value that the distribution never does. Try the ends of the uniform"
    " number, 0 and 1, by hand, and see whether the parameter survives rounding, as in 1 - p.",
    "distribution": "The values are possible, but their chances are off. Check the formula, and"
    " that the parameter and the uniform number keep enough bits: log1p(-p), not log(1 - p).",
    "neighbours": "Elements share random bits. Does each have a counter of its own, and is every"
    " word of a draw used once?",
    "calls": "Calls share random bits. Does each call advance the generator's offset by all that it"
    " uses?",
    "seed": "The seed does not decide the values. The check seeds torch's generator, or passes"
    ' `generator` or `seed` to a candidate that takes one. For another source, skip="same seed".',
}
CASES = ("every element", "support", "fit", "neighbours", "calls", "same seed", "rare values")


class Rejected(Exception):
    """Holds the symptom."""


def reject(kind: str, problem: str) -> None:
    if problem:
        raise Rejected(Symptom(kind, problem))


@dataclass
class SamplerCheck:
    """The cases of a sampler in one dtype."""

    candidate: Op
    distribution: Distribution
    dtype: torch.dtype
    seed: int
    device: str
    keywords: Callable[[], dict[str, Any]] = dict
    sample: Sample = field(init=False)  # of the last call

    def column(self, skipped: list[str]) -> Iterator[tuple[str, CaseResult]]:
        failed = False
        for case in CASES:
            if case in skipped:
                yield case, CaseResult("-", "left out with skip=")
            elif case == "rare values" and failed:
                yield case, CaseResult("-", "a shorter case fails")
            else:
                try:
                    self.start(self.seed)
                    with np.errstate(all="ignore"):
                        omission = getattr(self, case.replace(" ", "_"))()
                    yield case, CaseResult("pass", omission or "")
                except Rejected as rejected:
                    failed = True
                    yield case, self.failure(case, rejected.args[0])
                except DeviceLost as lost:
                    yield case, self.failure(case, Symptom("crash", lost.args[1]))
                    return

    def failure(self, case: str, symptom: Symptom) -> CaseResult:
        kind = "raises" if symptom.kind == "refuses" else symptom.kind
        failure = Failure(case, kind, CAUSES[kind], symptom.detail, None, self.sample, self.device)
        return CaseResult("FAIL", failure=failure)

    def start(self, seed: int) -> None:
        """Seed the source that the candidate's signature asks for, or else torch's own."""
        takes = parameters(self.candidate)
        bound = getattr(self.candidate, "keywords", {})  # by functools.partial
        if "generator" in takes and "generator" not in bound:
            generator = torch.Generator(self.device).manual_seed(seed)
            self.keywords = lambda: {"generator": generator}
        elif "seed" in takes and "seed" not in bound:
            seeds = iter(range(seed % 2**31, 2**32))
            self.keywords = lambda: {"seed": next(seeds)}
        else:
            torch.default_generator.manual_seed(seed)
            if self.device == "cuda":
                torch.cuda.manual_seed(seed)

    def fill(self, x: Tensor, layout: str = "contiguous") -> Tensor:
        """One call on `x`. The draws are what it returns, or else `x`; bool comes as uint8."""
        blank = torch.zeros((), dtype=self.dtype, device="cpu").expand(x.shape)
        self.sample = Sample((blank,), (layout,))
        run = partial(self.candidate, x, **self.keywords())
        result, symptom = call(run, self.device, self.sample)
        if symptom:
            raise Rejected(symptom)
        result = x if result is None else result
        if mismatch := type_mismatch([result], [x]):
            reject(*mismatch)
        return result.view(torch.uint8) if self.dtype is torch.bool else result

    def draw(self, n: int = DRAWS) -> Tensor:
        return self.fill(torch.zeros(n, dtype=self.dtype, device=self.device))

    @cached_property
    def draws(self) -> Tensor:
        return self.draw().to("cpu", copy=True)

    def every_element(self) -> str:
        """Each element is written and nothing else is, at awkward sizes and in each layout."""
        sizes: list[Shape] = [(0,), (), (1,), (3,), (33,), (257,), (1025,)]
        shapes = [(shape, "contiguous") for shape in sizes]
        shapes += [((5, 67), layout) for layout in ("transposed", "sliced", "misaligned")]
        omission = ""
        for shape, layout in shapes:
            try:
                self.written(shape, layout)
            except Rejected as rejected:
                if rejected.args[0].kind != "refuses" or len(shape) < 2:
                    raise
                omission = f"in part, as the candidate refuses, with {rejected.args[0].detail}"
        return omission

    def written(self, shape: Shape, layout: str) -> None:
        # A draw may equal what was there before, but not 0, 1, 0, 1, ... forty times running.
        kept = torch.ones(shape, dtype=torch.bool, device="cpu")
        for turn in range(40):
            before = torch.full(shape, turn % 2, dtype=self.dtype, device="cpu")
            buffer = GuardedBuffer(before, layout, self.device)
            drawn = self.fill(buffer.tensor, layout).cpu()
            if (offset := buffer.writes()[1]) is not None:
                reject("writes outside", f"it wrote at offset {offset}, outside the tensor")
            kept &= drawn == turn % 2
            if not kept.any():
                return
        reject("unwritten", f"element {kept.nonzero()[0].tolist()} keeps the value that it had")

    def support(self) -> None:
        reject("support", self.distribution.outside_support(self.draws))

    def fit(self) -> None:
        tails = np.concatenate([np.geomspace(1e-6, 1 / 256, 9), np.arange(1, 65) / 128])
        edges = self.distribution.bin_edges(tails, self.draws.dtype)
        ordered = np.sort(self.draws.double().numpy())
        below = ordered.searchsorted(edges.double().numpy(), side="right")
        self.sample = Sample((self.draws,), ("contiguous",))
        reject("distribution", self.distribution.goodness_of_fit(edges, below, DRAWS))

    def neighbours(self) -> None:
        if found := self.distribution.find_correlation(self.draw()):
            reject("neighbours", f"elements {found[0]:,} apart are correlated: {found[1]}")

    def calls(self) -> None:
        first, second = (self.draw(DRAWS // 8).clone() for _ in range(2))
        if found := self.distribution.find_correlation(first, second):
            reject(
                "calls",
                f"a call is correlated with the one before, shifted by {found[0]:,}: {found[1]}",
            )
        short = torch.cat([self.draw(3).clone() for _ in range(100)])
        if found := self.distribution.find_correlation(short):
            reject("calls", f"calls of 3 elements are correlated: {found[1]}")

    def same_seed(self) -> None:
        runs = []
        for seed in (self.seed, self.seed, self.seed ^ 1):
            self.start(seed)
            runs.append(self.draw(DRAWS // 8).double().nan_to_num().clone())
        if not torch.equal(runs[0], runs[1]):
            reject("seed", f"the same seed twice: {int((runs[0] != runs[1]).sum()):,} draws differ")
        if found := self.distribution.find_correlation(runs[0], runs[2]):
            reject("seed", f"two seeds give correlated values, shifted by {found[0]:,}: {found[1]}")

    def rare_values(self) -> str:
        """A long run, of which only the extremes and the counts in the far tails are kept."""
        edges = self.distribution.bin_edges(np.array([1e-5]), self.draws.dtype)
        x = torch.zeros(2**21, dtype=self.dtype, device=self.device)
        below, n, end = np.zeros(len(edges), np.int64), 0, time.monotonic() + SECONDS
        while n < RARE and (not n or time.monotonic() < end):
            drawn = self.fill(x)
            n += len(x)
            if problem := self.distribution.outside_support(torch.stack(drawn.aminmax())):
                reject("support", f"within {n:,} draws, {problem}")
            below += [int((drawn <= edge).count_nonzero()) for edge in edges.tolist()]
        reject("distribution", self.distribution.goodness_of_fit(edges, below, n))
        return f"in part, as {SECONDS} s gave {n:,} of {RARE:,} draws" if n < RARE else ""
