"""Before `ta.compare` times them, the callables must give the same outputs.

They may take only the shape and dtype being timed, at gigabytes each, so the allowance for rounding
cannot come from float64 calls on other inputs, as that of `ta.check` does.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import torch
from torch import Tensor

from th2aten_check.closeness import difference, largest, magnitude, summation_error, type_mismatch
from th2aten_check.inputs import floating
from th2aten_check.plan import Op


def outputs(op: Op, inputs: Sequence[Tensor]) -> list[Tensor]:
    """What `op` gives for copies of `inputs`. If it returns nothing, it works in place."""
    copies = [x.clone() for x in inputs]
    result = op(*copies)
    if result is None:
        return copies[:1]
    precision = next((x.dtype for x in inputs if x.is_floating_point()), torch.float64)
    return [
        torch.tensor(x, dtype=precision) if isinstance(x, float) else torch.as_tensor(x)
        for x in leaves(result)
    ]


def leaves(result: Any) -> list[Any]:
    """The numbers and arrays in nested tuples, lists and dicts."""
    if isinstance(result, Mapping):
        result = [result[key] for key in sorted(result, key=str)]
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    return [result] if isinstance(result, Number) or hasattr(result, "__dlpack__") else []


def assert_outputs_match(ops: Mapping[str, Op], inputs: Sequence[Tensor], lettered: bool) -> None:
    """Call each op, and raise a ValueError if its outputs are not those of the first.

    With `lettered`, the inputs have shapes of their own, so the op is not taken for pointwise.
    """
    (first, op), *others = ops.items()
    expected = [x.clone() for x in outputs(op, inputs)]
    if others and any(map(only_nan, expected)):
        advice = " Choose their range with low= and high=; it is 0 to 1 by default."
        raise ValueError(
            f"compare: {first!r} gives only NaN on these inputs, or nearly, so agreement with it "
            f"would mean nothing, and nothing was timed.{advice if inputs else ''}"
        )
    for name, other in others:
        got = outputs(other, inputs)
        if got and expected and (problem := disagreement(got, expected, op, inputs, lettered)):
            raise ValueError(
                f"compare: {name!r} disagrees with {first!r}, so it was not timed: {problem}. "
                "ta.check finds out why; for a random op, pass check=False."
            )
        del got  # before the next is allocated


def only_nan(x: Tensor) -> bool:
    return int(x.isnan().count_nonzero()) > 0.99 * x.numel()  # 16 bits round a few draws to 1


def disagreement(
    results: list[Tensor], expected: list[Tensor], op: Op, inputs: Sequence[Tensor], lettered: bool
) -> str:
    if mismatch := type_mismatch(results, expected):
        return mismatch[1]
    for k, (got, right) in enumerate(zip(results, expected, strict=True)):
        loose = 1e-7 if right.dtype.to_real() is torch.float64 else None  # torch.testing's
        if not (problem := difference(got, right, loose, loose)):
            continue
        atol = order_error(right, k, op, inputs, lettered)
        if atol is None or difference(got, right, 2 * torch.finfo(right.dtype).eps, atol):
            return problem
    return ""


def order_error(
    right: Tensor, k: int, op: Op, inputs: Sequence[Tensor], lettered: bool
) -> float | None:
    """If output `k` is a sum, how far another order of its terms may move it."""
    x = max(filter(floating, inputs), key=Tensor.numel, default=None)
    if x is None or not floating(right):
        return None
    if right.shape == x.shape and not lettered:  # pointwise, if the results move with the elements
        moved = outputs(op, [y.flatten().roll(1).view(y.shape) for y in inputs])[k]
        if not difference(moved.flatten().roll(-1), right.flatten(), 1e-2, 0):
            return None
    terms = outputs(op, list(map(magnitude, inputs)))[k]
    count = x.numel() // max(right.numel(), 1) if right.numel() < x.numel() else max(x.shape)
    order = summation_error(right.dtype, largest(right), largest(terms), 4 * math.sqrt(count))
    # A fused op rounds once, where the formula rounds each step to the dtype.
    return order + (2 * torch.finfo(right.dtype).eps * largest(right) if lettered else 0)
