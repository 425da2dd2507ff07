"""Lesson 16's ladder of matrix products: each step's estimate, beside its measurement."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch

import th2aten as ta
from th2aten_check.bench.timing import measure
from th2aten_course.exercises import EXERCISES, answers
from th2aten_course.exercises.grading import grade
from th2aten_course.findings import NoResult
from th2aten_course.lesson import Lesson
from th2aten_course.pictures import charts
from th2aten_course.show import say, table
from th2aten_cuda.estimator.results import Estimate
from th2aten_cuda.gpu import nvrtc

N = 4096


class Step(NamedTuple):
    tile: int  # the side of a block's square of results
    block: tuple[int, ...]
    dtype: torch.dtype = torch.float32

    @property
    def rival(self) -> str:
        return f"cuBLAS, {str(self.dtype).removeprefix('torch.')}"


STEPS = {
    "naive": Step(32, (32, 32)),
    "coalesced": Step(32, (32, 32)),
    "shared_tiles": Step(32, (32, 32)),
    "register_tiles": Step(128, (256,)),
    "wide_loads": Step(128, (256,)),
    "prefetch": Step(128, (256,)),
    "tensor_cores": Step(16, (32,), torch.float16),
    "tensor_tiles": Step(128, (128,), torch.float16),
}


class Ladder:
    """Rates each step on matrices of 4,096 × 4,096, in TFLOP/s.

    >>> ladder = course.Ladder(lesson)
    >>> ladder.climb("naive", my_naive)
    """

    def __init__(self, lesson: Lesson) -> None:
        self._is_live = False  # or else the rates are a recording
        self._solutions = {step: answers.define(EXERCISES[step], "solution") for step in STEPS}
        try:
            self.measured = lesson.finding("ladder", partial(self._race, self._solutions))
            self._source = lesson.label_of("ladder")
        except NoResult:  # the estimates need neither a GPU nor a recording
            self.measured, self._source = defaultdict(lambda: math.nan), "not measured"

    def _race(self, solutions: dict[str, str]) -> dict[str, float]:
        rates = {step: _measure(step, code) for step, code in solutions.items()}
        for rival, dtype in {step.rival: step.dtype for step in STEPS.values()}.items():
            _, a, b = _operands(dtype, "cuda")
            rates[rival] = _time(partial(torch.mm, a, b, out=torch.empty_like(a)))
        self._is_live = True
        return rates

    def estimate(self, step: str, code: str | None = None) -> Estimate:
        """What `ta.estimate` says of `code` as that step, or else of the step's solution.

        >>> ladder.estimate("naive", my_naive)
        """
        _find(step)
        return _estimate(step, self._solutions[step] if code is None else code)

    def climb(self, step: str, answer: str) -> None:
        """Show the rates of the step's solution and of cuBLAS, and of `answer` once it passes."""
        rival, exercise = _find(step).rival, EXERCISES[step]
        stub = answers.define(exercise, "stub")
        answer = answers.require_same_kind(exercise, answer, stub)
        kernels = {"the solution": (self._solutions[step], self.measured[step])}
        if not answers.is_untouched(answer, stub):
            if grade(exercise, answer).problem:
                say("*Your kernel gets a row here once it passes the check above.*")
            else:
                kernels["yours"] = answer, _measure(step, answer) if self._is_live else math.nan
        rows = []
        for whose, (code, measured) in kernels.items():
            rows.append([whose, _show(_estimated(step, code)), *self._beside(measured, rival)])
        rows.append([rival, "", *self._beside(self.measured[rival], rival)])
        table(["TFLOP/s", "estimated for an H100", self._source, "of cuBLAS"], rows)
        if nvrtc.available():
            say(f"*The estimate's limit for {whose}: {_estimate(step, code).launches[0].limit}.*")
        else:
            say("*There is no estimate of arithmetic without NVRTC, which this machine lacks.*")

    def _beside(self, rate: float, rival: str) -> list[str]:
        return [_show(rate), _show(rate / self.measured[rival], ".0%")]

    def plot(self, dtype: torch.dtype) -> None:
        """The solutions of the steps that take `dtype`, and cuBLAS."""
        steps = [step for step in STEPS if STEPS[step].dtype == dtype]
        rival = STEPS[steps[0]].rival
        groups = {"measured": {name: self.measured[name] for name in [*steps, rival]}}
        if nvrtc.available():
            estimated = {step: _estimated(step, self._solutions[step]) for step in steps}
            groups["estimated for an H100"] = estimated | {rival: math.nan}
        share = max(self.measured[step] for step in steps) / self.measured[rival]
        title = f"The best step reaches {share:.0%} of cuBLAS" if share > 0 else "The steps"
        charts.bars(groups, title, "TFLOP/s", self._source)


def _find(step: str) -> Step:
    if step not in STEPS:
        raise ValueError(f"There is no step {step!r}. The steps are {', '.join(STEPS)}.")
    return STEPS[step]


def _operands(dtype: torch.dtype, device: str) -> tuple[torch.Tensor, ...]:
    """On the CPU they are only estimated on, where their values do not matter."""
    make = torch.zeros if device == "cpu" else torch.randn
    return torch.zeros(N, N, device=device), *make(2, N, N, dtype=dtype, device=device)


def _launch(step: str, code: str, operands: tuple[torch.Tensor, ...]) -> Callable[[], None]:
    tile, block, _ = STEPS[step]
    return partial(ta.RawKernel(code, step), (N // tile, N // tile), block, (*operands, N, N))


@cache
def _estimate(step: str, code: str) -> Estimate:
    return ta.estimate(_launch(step, code, _operands(STEPS[step].dtype, "cpu")))


def _estimated(step: str, code: str) -> float:
    return _tflops(_estimate(step, code).us) if nvrtc.available() else math.nan


def _measure(step: str, code: str) -> float:
    y, a, b = operands = _operands(STEPS[step].dtype, "cuda")
    rate = _time(_launch(step, code, operands))
    torch.testing.assert_close(y, (a.double() @ b.double()).float(), rtol=0, atol=0.05)
    return rate


def _time(call: Callable[[], object]) -> float:
    return _tflops(measure({"": call}, "cuda", repeats=3)[""].us)


def _tflops(us: float) -> float:
    return 2 * N**3 / us / 1e6


def _show(value: float, form: str = ".1f") -> str:
    return "" if math.isnan(value) else format(value, form)
