"""The two clocks: how long the device worked, and how long the caller waited."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from th2aten_cuda.private_torch import spin

Call = Callable[[], object]


class Timing(NamedTuple):
    """Microseconds: the median, and the 20th and 80th percentiles."""

    us: float
    low: float
    high: float


def measure(
    calls: Mapping[str, Call],
    device: str,
    clock: str = "device",
    repeats: int = 11,
    reset: Call | None = None,
) -> dict[str, Timing]:
    """Time each call. They take turns, so that a drifting clock speed touches all alike.

    The "device" clock runs between two events, from a cold L2 cache. The "wall" clock times a
    call and a synchronise, back to back with warm caches. The CPU only has the wall clock.
    `reset` runs before each sample, untimed: it restores what an in-place op has changed.
    """
    if clock not in ("device", "wall"):
        raise ValueError(f'clock must be "device" or "wall", not {clock!r}')
    if clock == "device" and device != "cpu":
        sample = event_timer()
    else:
        sample = wall_timer(device, batch=100 if clock == "wall" else 1)
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + repeats):
        for name, call in calls.items():
            if reset:
                reset()
            samples[name].append(sample(call))
    return {  # the first round is the warm-up: it compiles, loads and allocates
        name: Timing(*np.percentile(times[1:], [50, 20, 80]).round(3).tolist())
        for name, times in samples.items()
    }


def event_timer() -> Callable[[Call], float]:
    l2_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    other_data = torch.ones(l2_bytes, device="cuda")  # four times the cache
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    late: list[Call] = []  # the calls whose Python has outlasted the spin

    def sample(call: Call) -> float:
        other_data.sum()  # read, not written: dirty lines would be flushed on the op's time
        spin(3_000_000 if call in late else 600_000)  # cycles; meanwhile Python queues the call
        start.record()
        call()
        end.record()
        if start.query():  # the clock is already running, so it may have timed the Python
            late.append(call)
        end.synchronize()
        return start.elapsed_time(end) * 1e3

    return sample


def wall_timer(device: str, batch: int) -> Callable[[Call], float]:
    wait = torch.cpu.synchronize if device == "cpu" else torch.cuda.synchronize

    def sample(call: Call) -> float:
        wait()
        calls, elapsed, start = 0, 0.0, time.perf_counter()
        while calls < batch and elapsed < 0.02:  # a slow call needs no batch
            call()
            wait()
            calls, elapsed = calls + 1, time.perf_counter() - start
        return elapsed / calls * 1e6

    return sample
