"""A user's own kernels, untuned and `.tuned()`, beside the same formula in torch."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import th2aten as ta
from th2aten_check.closeness import difference
from th2aten_course.bench.workload import Workload, odd_sides

FORMULAS: dict[str, tuple[ta.ElementwiseKernel, Callable[..., Tensor]]] = {
    "silu": (
        ta.ElementwiseKernel("T x", "T y", "y = x / (1 + exp(-x))", "silu"),
        torch.nn.functional.silu,
    ),
    "product": (ta.ElementwiseKernel("T a, T b", "T y", "y = a * b", "product"), torch.mul),
    "lerp": (
        ta.ElementwiseKernel("T a, T b, T w", "T y", "y = a + w * (b - a)", "lerp"),
        torch.lerp,
    ),
}
# CuPy replaces a lone input's and output's names wherever they occur, as the r in sqrt.
NORM = ta.ReductionKernel(
    "T value", "T result", "value * value", "a + b", "result = sqrt(a)", "0", "two_norm", "float"
)


def _both(untuned: Any, *operands: Tensor, **options: Any) -> Callable[..., Any]:
    kernels = {"cupy": untuned, "tuned": untuned.tuned()}
    return lambda kernel: kernels[kernel](*operands, **options)


def pointwise(formula: str, layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    kernel, eager = FORMULAS[formula]
    sides = odd_sides(n) if "odd" in layout else (math.isqrt(n),) * 2
    operands = [torch.rand(sides, dtype=dtype, device=device) for _ in kernel.parameters[:-1]]
    if "transposed" in layout:
        operands[-1] = operands[-1].view(sides[::-1]).t()
    else:
        operands = [x.view(-1) for x in operands]
    verify = partial(difference, expected=eager(*operands).contiguous())
    return Workload(_both(kernel, *operands), eager, tuple(operands), verify)


def reduction(
    shape: tuple[int, int], axis: int | None, n: int, dtype: torch.dtype, device: str
) -> Workload:
    """The norm of a matrix. The side of `shape` that is 0 takes up the rest of `n`, and is odd."""
    rest = (n // max(shape) - 1) | 1
    x = torch.rand([side or max(rest, 1) for side in shape], dtype=dtype, device=device)
    expected = torch.linalg.vector_norm(x, dim=axis, dtype=torch.float64).to(dtype)
    return Workload(
        _both(NORM, x, axis=axis),
        lambda x: torch.linalg.vector_norm(x, dim=axis),
        (x,),
        partial(difference, expected=expected, rtol=1e-2, atol=0),  # as untuned long sums need
        results=expected.numel() / x.numel(),
    )
