"""One input of an op: its dtype and its range, and values that keep to them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from th2aten_check.made import Maker
from th2aten_check.shapes import Shape

USUAL = (-5, 5)  # the range of ordinary values, on a side that the caller leaves open


def floating(x: "Tensor | InputSpec") -> bool:
    """Whether it is of real or complex floats."""
    return x.dtype.is_floating_point or x.dtype.is_complex


def neighbour(x: Tensor, direction: int) -> Tensor:
    """The next values that the dtype holds, upward for 1 and downward for -1."""
    if x.is_floating_point():
        return x.nextafter(torch.full_like(x, direction * math.inf))
    return ~x if x.dtype is torch.bool else x + direction


@dataclass(frozen=True)
class InputSpec:
    dtype: torch.dtype
    low: float | None = None
    high: float | None = None
    maker: Maker | None = None  # then its values are the caller's, and no special one is put in

    @property
    def parts(self) -> tuple["InputSpec", ...]:
        """The real and the imaginary part, each with the range, or else the input itself."""
        if self.dtype.is_complex and not self.maker:
            return (replace(self, dtype=self.dtype.to_real()),) * 2
        return (self,)

    def tensor(self, values: float | Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device="cpu")

    def _within(self, low: float, high: float) -> tuple[float, float]:
        """The least and the greatest value of the dtype from `low` to `high`."""
        if self.dtype is torch.bool:
            return 0, 1
        if self.dtype.is_complex:
            return InputSpec(self.dtype.to_real(), self.low, self.high)._within(low, high)
        low, high = low if self.low is None else self.low, high if self.high is None else self.high
        if not self.dtype.is_floating_point:
            edges = torch.iinfo(self.dtype)
            return max(math.ceil(low), edges.min), min(math.floor(high), edges.max)
        least, most = self.tensor(float(low)), self.tensor(float(high))
        return (
            (least if least.item() >= low else neighbour(least, 1)).item(),
            (most if most.item() <= high else neighbour(most, -1)).item(),
        )

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The ends of the range of ordinary values."""
        return self._within(*USUAL)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The ends of the range of all finite values."""
        largest = torch.finfo(torch.float64).max
        return self._within(-largest, largest)

    def keep(self, values: Iterable[float]) -> list[float]:
        """Those of `values` that the input may hold. No range excludes NaN or infinity."""
        if self.maker:
            return []
        low, high = self.limits
        if self.dtype.is_floating_point:
            return [x for x in values if low <= x <= high or not math.isfinite(x)]
        return [int(x) for x in values if low <= x <= high and x == int(x)]

    def nearest(self, value: float) -> float:
        """The ordinary value that is nearest to `value`."""
        low, high = self.usual
        return min(max(value if self.dtype.is_floating_point else round(value), low), high)

    def draw(self, shape: Shape, generator: torch.Generator) -> Tensor:
        """Ordinary values. They differ, or a wrong index would go unseen."""
        if self.dtype.is_complex:
            return torch.complex(*(part.draw(shape, generator) for part in self.parts))
        low, high = self.usual
        if self.dtype.is_floating_point:
            u = torch.rand(shape, generator=generator, dtype=torch.float64, device="cpu")
            return (low * (1 - u) + high * u).clamp(low, high).to(self.dtype)
        end = min(int(high) + 1, 2**63 - 1)
        return torch.randint(int(low), end, shape, generator=generator, device="cpu").to(self.dtype)
