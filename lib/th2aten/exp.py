"""exp, ported from TH in pytorch/pytorch#36652.

Its line of CUDA is `exp_op` in kernels/ops/exp.cuh, which all four rungs share. They differ in the
loop that carries it over the elements.
"""

from typing import Any

import torch

from th2aten.rungs import check_rung, pointwise
from th2aten_cuda.arrays.dtypes import is_inexact
from th2aten_cuda.arrays.operands import Array, Operand, mark_written, read, writable
from th2aten_cuda.arrays.recording import is_recorded
from th2aten_cuda.fast_path import fast_path
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.registration import register
from th2aten_cuda.source import source

SOURCE = source("exp.cuh")
CUPY = ElementwiseKernel("T x", "T y", "y = exp_op(x)", "exp_cupy", preamble=SOURCE)


@fast_path
def exp(x: Array, *, out: Array | None = None, kernel: str = "tuned") -> Array:
    """e to the power of each element of `x`, in `out` or in a new array.

    `x` is a torch tensor, a CuPy array or a NumPy array. Integers and bools give torch's default
    float dtype. `kernel` is the rung: "before", "aten", "cupy" or "tuned".

    >>> ta.exp(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 2.7183])
    """
    check_rung("exp", kernel)
    if is_recorded(x, out):
        return EXP(x, kernel) if out is None else pointwise.copy_back("exp", EXP(x, kernel), out)
    a = read("exp", "x", x)
    if out is None:
        return _exp("exp", a, None, kernel).array
    return mark_written(out, _exp("exp", a, writable("exp", "out", out), kernel))


@fast_path
def exp_(x: Array, *, kernel: str = "tuned") -> Array:
    """`exp` in place. Returns `x`, which must have a floating or complex dtype.

    >>> ta.exp_(torch.zeros(2))
    tensor([1., 1.])
    """
    check_rung("exp_", kernel)
    if is_recorded(x):
        return pointwise.copy_back("exp_", EXP(x, kernel), x)
    a = writable("exp_", "x", x)
    return mark_written(x, _exp("exp_", a, a, kernel))


def _exp(op: str, x: Operand, out: Operand | None, rung: str) -> Operand:
    dtype = x.layout.dtype if is_inexact(x.layout.dtype) else torch.get_default_dtype()
    operands = pointwise.prepare(op, dtype, out, x)  # the result, and then x

    if rung == "cupy":  # CuPy's own loop, around the strings above
        return pointwise.run_cupy(CUPY, dtype, operands)
    # One of our loops, around the struct `Exp`: kernels/loops/map.cuh has the tuned ones,
    # such as `map_contiguous`. A CPU runs `cpu_map`, of th2aten_cuda/cuda/cpu.cuh, in their place.
    return pointwise.run_loop(rung, functor("Exp", dtype, SOURCE), operands)


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(output)


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None]:
    return grad * ctx.saved_tensors[0].conj(), None  # exp is its own derivative


EXP = register(
    "exp(Tensor x, str kernel)",
    lambda x, kernel: exp(x, kernel=kernel),
    lambda x, kernel: torch.exp(x),
    _backward,
    _save,
)
