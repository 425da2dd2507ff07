"""The sizes to time on a device, and the bandwidth that its memory reaches at them."""

from functools import partial

import torch

from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.timing import measure
from th2aten_check.memory import give_back_memory

LARGEST = {"cpu": 2**24, "cuda": 2**28}  # elements


def sweep_sizes(device: str, itemsize: int, quick: bool = False) -> list[int]:
    """Powers of 4 from 2¹⁰ up to LARGEST, as far as the free memory allows."""
    most = LARGEST[device]
    if device == "cuda":
        give_back_memory()
        l2_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
        free = torch.cuda.mem_get_info()[0] - 4 * l2_bytes - 2**27  # for the timer, and the check
        most = min(most, free // (8 * itemsize))  # a case holds 6 arrays
    every = [4**k for k in range(5, 15) if 4**k <= max(most, 2**10)]
    return sorted({*every[::3], every[-1]}) if quick else every


def clock_of(device: str) -> str:
    return "wall" if device == "cpu" else "device"


def measure_ceilings(recording: Recording, quick: bool) -> None:
    """Add the simplest copy, read and write that torch can do to `recording`."""
    device = recording.device
    for kind, arrays in ("copy", 2), ("read", 1), ("write", 1):
        series = Series("ceiling", kind, "float32", "torch", clock_of(device), 4 * arrays, "")
        for n in sweep_sizes(device, 4, quick):
            x, y = (torch.rand(n, dtype=torch.float32, device=device) for _ in range(2))
            calls = {"copy": partial(y.copy_, x), "read": x.sum, "write": partial(y.fill_, 0.3)}
            series.add(n, measure({kind: calls[kind]}, device)[kind])  # type: ignore[dict-item]
            del x, y, calls  # before the next size is allocated
        recording.series.append(series)
