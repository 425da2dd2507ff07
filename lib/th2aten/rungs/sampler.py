"""A sampler on each rung: reserve the random bits, and fill the array."""

import struct
from collections.abc import Sequence
from typing import Any

from th2aten.philox import Generator, Philox, check_generator, reserve
from th2aten.rungs import history
from th2aten.rungs.names import check_rung
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.arrays.operands import Array, Operand, writable
from th2aten_cuda.dispatch import refuse_capture, run, target
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.loops.packs import alignment
from th2aten_cuda.loops.sampler import fill_launch

WORDS = 8  # two draws of every subsequence: one for all elements, one for the close calls

_pack_philox = struct.Struct("QQ").pack


def fillable(op: str, x: Array, generator: Generator, rung: str) -> Operand:
    """Check the arguments that every sampler has."""
    out = writable(op, "x", x)
    if out.layout.dtype.is_complex:
        raise TypeError(f"{op}: x is {dtype_name(out.layout.dtype)}; use a float or integer dtype")
    check_rung(op, rung)
    check_generator(op, generator, out.layout.device)
    refuse_capture(op, out.layout, "every replay would repeat the same values")
    return out


def skip_empty(rung: str, generator: Generator, out: Operand) -> None:
    """Nothing is drawn for an empty array, but a Philox takes its fixed step all the same."""
    if isinstance(generator, Philox) and rung in ("cupy", "tuned"):
        reserve(generator, out.layout.device, WORDS)


def run_cupy(
    kernel: ElementwiseKernel, generator: Generator, out: Operand, *inputs: Any, size: int = 0
) -> None:
    """Call `kernel(seed, offset, *inputs, out)`. With a `size`, it takes `out` raw and flat."""
    stream = reserve(generator, out.layout.device, WORDS)
    if size:
        kernel(*stream, *inputs, out.view((out.layout.count,), (1,)), size=size)
    else:
        kernel(*stream, *inputs, out)


def run_tuned(
    sampler: Functor, generator: Generator, operands: Sequence[Operand], scalars: Sequence[Any] = ()
) -> None:
    """Fill operands[0] by a loop of kernels/loops/fill.cuh. `scalars` are the functor's members."""
    out, layouts = operands[0].layout, [x.layout for x in operands]
    launch = fill_launch(sampler, target(out.device), alignment(operands), *layouts)
    rng = _pack_philox(*reserve(generator, out.device, WORDS))
    run(launch, out, rng + b"".join(scalars), *operands)


def run_historical(
    op: str, rung: str, generator: Generator, out: Operand, p: float | Operand
) -> None:
    """These kernels take `p` itself, and reserve as many words as torch would."""
    layouts = [out.layout, p.layout] if isinstance(p, Operand) else [out.layout]
    launch, words = history.fill_launch(op, rung, target(out.layout.device), *layouts)
    rng = _pack_philox(*reserve(generator, out.layout.device, words))
    if isinstance(p, Operand):
        run(launch, out.layout, rng, out, p)
    else:
        run(launch, out.layout, rng, struct.pack("d", p), out)
