"""exp, ported from TH in pytorch/pytorch#36652."""

import torch

from th2aten.rungs.pointwise import Pointwise
from th2aten_cuda.arrays.operands import Array, Operand, mark_written, read, writable
from th2aten_cuda.fast_path import op_again
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.source import source

CUPY = ElementwiseKernel("T x", "T y", "y = exp_op(x)", "exp_cupy", preamble=source("exp.cuh"))

EXP = Pointwise("Exp", source("exp.cuh"), lambda dtype: CUPY)


def exp(x: Array, *, out: Array | None = None, kernel: str = "tuned") -> Array:
    """e to the power of each element. Integers and bools give torch's default float dtype."""
    if out is None and (y := op_again(("exp", kernel), x, False)) is not None:
        return y
    a = read("exp", "x", x)
    if out is None:
        return EXP.run("exp", kernel, _result_type(a), (a,), None).array
    return mark_written(
        out, EXP.run("exp", kernel, _result_type(a), (a,), writable("exp", "out", out))
    )


def exp_(x: Array, *, kernel: str = "tuned") -> Array:
    """`exp` in place. Returns `x`."""
    if op_again(("exp_", kernel), x, True) is not None:
        return x
    a = writable("exp_", "x", x)
    return mark_written(x, EXP.run("exp_", kernel, _result_type(a), (a,), a))


def _result_type(x: Operand) -> torch.dtype:
    return x.layout.dtype if x.layout.dtype.is_floating_point else torch.get_default_dtype()
