"""Cases for the exercises whose answer is a Python function. These run in the notebook."""

from collections.abc import Callable
from numbers import Real
from typing import Any

from th2aten.course.exercises.old_verdict import Verdict, wrong


def call(answer: Callable[..., Any], verdict: Verdict, case: str, *arguments: Any) -> Any:
    verdict.case = case
    verdict.cases += 1
    try:
        return answer(*arguments)
    except Exception as error:
        frame = error.__traceback__ and error.__traceback__.tb_next
        line = f" on line {frame.tb_lineno}" if frame else ""
        raise wrong(f"It raised {type(error).__name__}{line}: {error}") from None


def count_bytes(answer: Callable[..., Any], verdict: Verdict) -> None:
    for n, size in [(1000, 4), (77, 2), (2**28, 8)]:
        got = call(answer, verdict, f"n = {n:,}, itemsize = {size}", n, size)
        for op, (each, cause) in {
            "y = exp(x)": (2 * size, "one of the two arrays is not counted."),
            "x.exp_()": (2 * size, "in place saves memory, not traffic: x goes in and comes out."),
            "equal(x, y)": (2 * size, "both arrays are read, and no temporary is a must."),
            "x.bernoulli_(0.5)": (size, "the old values of x are never read."),
            "x.bernoulli_(p)": (size + 4, "p is read, and is float32 whatever x is."),
        }.items():
            count = got.get(op) if isinstance(got, dict) else None
            if not isinstance(count, Real):
                raise wrong(f"It must return a dict with a number under {op!r}, as the stub does.")
            if not n * each <= float(count) <= n * each + 8:  # equal's verdict may be counted
                if count in (4 * n * each / size, n * each / size):
                    cause = "the size of an element of x is itemsize, which changes with the dtype."
                raise wrong(f"{op} must move {n * each:,} bytes, not {count:,}.", cause)


class SimulatedGpu:
    """A queue of work and a clock. Time passes only when the host launches, waits or looks."""

    LAUNCH = 5e-6

    def __init__(self, kernel: float, queued: float, compiling: float) -> None:
        self._kernel, self._compiling = kernel, compiling
        self._now, self._idle_at = 100.0, 100.0 + queued
        self.looks = self.launches = 0

    def clock(self) -> float:
        self.looks += 1
        self._now += 1e-7
        return self._now

    def synchronize(self) -> None:
        self._now = max(self._now, self._idle_at)

    def launch(self) -> None:
        self._now += self.LAUNCH + (0 if self.launches else self._compiling)
        self._idle_at = max(self._now, self._idle_at) + self._kernel
        self.launches += 1


def async_timer(answer: Callable[..., Any], verdict: Verdict) -> None:
    for case, kernel, queued, compiling, cause in [
        ("an idle GPU", 400e-6, 0, 0, "the time covers more than one call, or a warm-up's work."),
        ("earlier work is still queued", 900e-6, 2, 0, "the clock starts before that work ends."),
        ("the first call compiles the kernel", 250e-6, 0, 2, "the first call is timed. Warm up."),
    ]:
        gpu = SimulatedGpu(kernel, queued, compiling)
        got = call(answer, verdict, case, gpu, gpu.launch)
        if not isinstance(got, Real):
            raise wrong(f"It must return a number of seconds, not {got!r:.40}.")
        if not gpu.looks or not gpu.launches:
            raise wrong("It must call op(), and read gpu.clock(): real clocks do not see this GPU.")
        if not 0.9 * kernel <= float(got) <= 1.1 * kernel:
            early = "the clock stops while the kernel is still in the queue."
            raise wrong(
                f"It measured {float(got) * 1e6:,.0f} µs for a kernel of {kernel * 1e6:.0f} µs.",
                early if float(got) < kernel else cause,
            )
