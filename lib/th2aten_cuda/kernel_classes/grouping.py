"""Refuses a reduction whose result depends on how its terms are grouped.

Each device, and each shape of input, groups them in its own way. So the strings are first tried on
the CPU, on a few made-up terms, with several numbers of partial totals. The results must agree.
"""

import contextlib
import dataclasses
import io
import warnings
from typing import Any

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import NAMES, is_inexact
from th2aten_cuda.arrays.operands import read
from th2aten_cuda.cpu import checked
from th2aten_cuda.kernel_classes import generate
from th2aten_cuda.kernel_classes.spec import KernelSpec, Parameter
from th2aten_cuda.loops.arguments import constant

# All differ, so that no tie is broken. Over 32, as floats, they are in most functions' domains.
TERMS = np.array([3, 11, 1, 7, 14, 2, 9, 5, 13, 4, 6, 8, 12])
PARTIALS = (1, 2, 4, 32)


def refuse_if_grouping_matters(
    spec: KernelSpec, dtypes: tuple[torch.dtype, ...], numbers: tuple[bool, ...]
) -> None:
    """`dtypes` has one for each parameter, and `numbers` says which arguments are no arrays."""
    if spec.has(generate.THREADED):  # it means to see the threads
        return
    try:
        chain, *others = _results(spec, dtypes, numbers)
    except RuntimeError:  # it needs a GPU or real data, or has an error that the call will name
        return
    rtol = 0.1 if torch.float16 in dtypes or torch.bfloat16 in dtypes else 0.01
    for partials, results in zip(PARTIALS[1:], others, strict=True):
        for name, found in results.items():
            expected = chain[name]
            atol = 1 if found.dtype.kind in "iu" else 1e-5  # a float total may be cut to an integer
            number = complex if found.dtype.kind == "c" else float
            if not np.isclose(number(found), number(expected), rtol, atol, equal_nan=True):
                raise ValueError(
                    f"{spec.name}: its result depends on how the terms are grouped, which differs "
                    f"between devices and sizes. On {len(TERMS)} trial terms, {name} is "
                    f"{number(expected):.6g} with one running total, and {number(found):.6g} "
                    f"with {partials} partial totals that are then joined.\n"
                    "Each partial total starts as the identity, so that must change nothing: 0 for "
                    "a sum, 1 for a product. In reduce_expr both `a` and `b` can be totals, in "
                    "either order, so work on one element belongs in map_expr."
                )


def _results(
    spec: KernelSpec, dtypes: tuple[torch.dtype, ...], numbers: tuple[bool, ...]
) -> list[dict[str, Any]]:
    """The outputs by name, for each number of partial totals."""
    arrays, given = {}, []
    for k, (p, dtype) in enumerate(zip(spec.parameters, dtypes, strict=True)):
        values = _made_up(p, k, dtype)
        if k < len(numbers) and numbers[k]:
            given.append(values[0].tobytes())
        else:
            arrays[p] = read(spec.name, p.name, values)
            given.append(arrays[p])
    layouts = tuple(arrays[p].layout if p in arrays else None for p in spec.parameters)
    launch = generate.reduction(spec, layouts, (0,), loop="_reduce_in_partials")
    outputs = {p.name: x.array for p, x in arrays.items() if p.output and not p.raw}

    results = []
    for partials in PARTIALS:
        arguments = (*launch.arguments[:-1], constant("int", partials))
        one_thread = dataclasses.replace(
            launch, grid=(1, 1, 1), block=(1, 1, 1), arguments=arguments
        )
        start = checked.prepare(one_thread, sanitize=False)
        for output in outputs.values():
            output[...] = 0
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            start(tuple(given))
        results.append({name: output[()] for name, output in outputs.items()})
    return results


def _made_up(p: Parameter, position: int, dtype: torch.dtype) -> np.ndarray:
    values = np.roll(TERMS, position) + position  # so that two inputs do not cancel
    if p.raw:
        values = np.resize(values, 256)
    elif p.output:
        values = np.array(0)
    if dtype is torch.bool:
        values = values % 2
    return np.array(values / 32 if is_inexact(dtype) else values, NAMES[dtype].numpy)
