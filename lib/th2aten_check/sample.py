"""The arguments of one call."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from th2aten_check.inputs import floating
from th2aten_check.shapes import Sizes
from th2aten_cuda.arrays.dtypes import dtype_name


@dataclass(frozen=True)
class Sample:
    """Their values, on the CPU, and how each is to lie in memory."""

    values: tuple[Tensor, ...]
    layouts: tuple[str, ...]
    note: str = ""
    out: str | None = None  # the layout of out=, if it is passed
    same: bool = False  # one tensor is passed for every input
    earlier: tuple[Tensor, ...] = ()  # what the same tensors held in a call before this one
    subnormal: bool = False  # a result of zero must be exact
    band: int = 0  # how far the magnitudes are from ordinary: above 0 if large, below if tiny
    constant: bool = False  # most elements are equal, so the rounding errors of a sum do not cancel
    cancels: bool = False  # each value meets its negative, so a sum of them is exactly 0
    sizes: Sizes = field(default_factory=dict)  # of the letters, in a case about sizes or layouts

    @property
    def size(self) -> int:
        return max(x.numel() for x in self.values)

    @property
    def ndim(self) -> int:
        return max(x.ndim for x in self.values)

    @property
    def precision(self) -> torch.dtype:
        """The dtype that a Python float in the result is held to."""
        return next((x.dtype.to_real() for x in self.values if floating(x)), torch.float64)

    def __str__(self) -> str:
        dtypes = [dtype_name(x.dtype) for x in self.values]
        mixed = len(set(dtypes)) > 1
        inputs = " and ".join(
            f"{dtype if mixed else ''} {layout} {tuple(x.shape)}".lstrip()
            for x, layout, dtype in zip(self.values, self.layouts, dtypes, strict=True)
        )
        out = self.out and f"into a {self.out} out="
        return ", ".join(filter(None, ["" if mixed else dtypes[0], inputs, out, self.note]))


def contiguous(*values: Tensor) -> Sample:
    return Sample(values, ("contiguous",) * len(values))
