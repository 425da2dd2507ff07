"""One case at one size: its operands, its contenders, and the check that comes before timing."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from th2aten_cuda.arrays.operands import read
from th2aten_cuda.kernel_classes.on_gpu import as_cupy


class Workload(NamedTuple):
    ours: Callable[..., object]  # takes kernel=
    eager: Callable[..., object]  # torch's way, given `operands`
    operands: tuple[Tensor, ...]
    verify: Callable[[Any], str]  # what is wrong with a result, or ""
    builtin: Callable[..., object] | None = None  # CuPy's way, given cupy and the operands
    reset: Callable[[], object] | None = None
    results: float = 0  # how many a reduction writes, for each element that it reads

    def with_cupy(self) -> Callable[[], object]:
        import cupy

        assert self.builtin
        found = (read("bench", "x", x) for x in self.operands)
        return partial(self.builtin, cupy, *(as_cupy(x.address, x.layout) for x in found))


def odd_sides(n: int) -> tuple[int, int]:
    """A matrix of nearly `n` elements, whose rows and columns begin at every alignment."""
    side = math.isqrt(n)
    return side * 15 // 16 - 3 | 1, side * 17 // 16 - 5 | 1
