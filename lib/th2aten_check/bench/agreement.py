"""Before `ta.compare` times them, the contenders must give the same result."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from th2aten_check.closeness import largest, summation_error


def leaves(result: Any) -> list[Any]:
    if isinstance(result, Mapping):
        result = [result[key] for key in sorted(result, key=str)]
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    return [] if result is None else [result]


def outcome(op: Callable[..., Any], inputs: Sequence[Tensor]) -> list[Any]:
    """What `op` gives for copies of `inputs`. If it returns nothing, it works in place."""
    copies = [x.clone() for x in inputs]
    result = op(*copies)
    return copies[:1] if result is None else leaves(result)


def hold_together(
    ops: Mapping[str, Callable[..., Any]], inputs: Sequence[Tensor], check: bool
) -> int:
    """Call each once, hold it against the first, and say how many bytes the first one wrote."""
    (first, op), *others = ops.items()
    right = [x.clone() if isinstance(x, Tensor) else x for x in outcome(op, inputs)]
    if check and others and any(map(only_nan, right)):
        advice = " Choose their range with low= and high=; it is 0 to 1 by default." * bool(inputs)
        raise ValueError(
            f"compare: {first!r} gives only NaN on these inputs, or nearly, so agreement with it "
            f"would mean nothing, and nothing was timed.{advice}"
        )
    for name, other in others:
        got = outcome(other, inputs)
        if check and got and right and (complaint := disagreement(got, right, op, inputs)):
            raise ValueError(
                f"compare: {name!r} disagrees with {first!r}, so it was not timed. ta.check "
                f"finds out why; for a random op, pass check=False.\n{complaint}"
            )
    return sum(x.nbytes for x in right if isinstance(x, Tensor))


def only_nan(x: Any) -> bool:
    if isinstance(x, Tensor):
        return int(x.isnan().count_nonzero()) > 0.99 * x.numel()  # 16 bits round a few draws to 1
    return isinstance(x, float) and math.isnan(x)


def disagreement(
    got: list[Any], right: list[Any], op: Callable[..., Any], inputs: Sequence[Tensor]
) -> str:
    if len(got) != len(right):
        return f"It gives {len(got)} result(s), not {len(right)}."
    for k, (ours, theirs) in enumerate(zip(got, right, strict=True)):
        try:
            torch.testing.assert_close(ours, theirs, equal_nan=True)
        except (AssertionError, TypeError) as error:
            if not differs_by_order(ours, theirs, k, op, inputs):
                return str(error)
    return ""


def differs_by_order(
    got: Any, right: Any, k: int, op: Callable[..., Any], inputs: Sequence[Tensor]
) -> bool:
    """Whether result `k` is a sum, and no further off than another order of its terms makes it."""
    if not inputs or not inputs[0].is_floating_point():
        return False
    x = inputs[0]
    if isinstance(got, float) and isinstance(right, float):
        got, right = x.new_tensor(got), x.new_tensor(right)
    if not (isinstance(got, Tensor) and isinstance(right, Tensor) and right.is_floating_point()):
        return False
    if (got.shape, got.dtype, got.device) != (right.shape, right.dtype, right.device):
        return False
    if right.shape == x.shape:  # pointwise, if the results move with the elements
        moved = outcome(op, [y.flatten().roll(1).view(y.shape) for y in inputs])[k]
        if torch.allclose(moved.flatten().roll(-1), right.flatten(), 1e-2, 0, equal_nan=True):
            return False
    terms = torch.as_tensor(outcome(op, [y.abs() if y.is_signed() else y for y in inputs])[k])
    count = x.numel() // max(right.numel(), 1) if right.numel() < x.numel() else max(x.shape)
    atol = summation_error(right.dtype, largest(right), largest(terms), 4 * math.sqrt(count))
    return torch.allclose(got, right, 2 * torch.finfo(right.dtype).eps, atol, equal_nan=True)
