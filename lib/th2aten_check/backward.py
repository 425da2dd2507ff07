"""The backward against the reference's: the same cases, on ops that return the gradients."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from th2aten_check import cases, values
from th2aten_check.cases import Case, chain, each_of
from th2aten_check.guards import GuardedBuffer, repeated
from th2aten_check.inputs import floating
from th2aten_check.plan import Op, Plan
from th2aten_check.reference import as_list

SHAPES = each_of((), (1,), (3,), (64,), (2, 3), (8, 8), (3, 4, 5), (257,), (4099,), (0,))
LONG = each_of((300_007,), (70_000, 4))  # beyond a capped grid
LAYOUTS = chain(
    each_of((2, 3), (8, 8), layout="transposed"),
    each_of((2, 3, 4), layout="permuted 1-2-0"),
    each_of((2, 3), (8, 8), layout="sliced"),
    cases.smaller_operands,
)
BACKWARD = (
    Case("backward", chain(SHAPES, LONG), gradients=True),
    Case("backward, layouts", LAYOUTS, may_refuse=True, gradients=True),
    Case("backward, ties", chain(values.zeros, values.whole_numbers), gradients=True),
    Case("backward, large", values.large_magnitudes, gradients=True),
)


def incoming(y: Tensor, seed: int, layout: str) -> GuardedBuffer:
    """A gradient for `y`. It is not all ones, and it is the same in every dtype."""
    generator = torch.Generator().manual_seed(seed)

    def part() -> Tensor:
        return torch.randint(-64, 64, y.shape, generator=generator, device="cpu") / 64 + 1 / 128

    drawn = torch.complex(part(), part()) if y.is_complex() else part()
    layout = layout if y.ndim and y.numel() else "contiguous"
    for d in repeated(y.shape, layout):
        drawn = drawn.narrow(d, 0, 1).expand(y.shape)
    return GuardedBuffer(drawn.to(y.dtype), layout, y.device.type)


def gradients(op: Op, plan: Plan, layout: str) -> Op:
    """An op that returns the gradient of `op` for each floating input."""

    def differentiate(*inputs: Tensor) -> list[Tensor]:
        leaves = [x.detach().requires_grad_(floating(x)) for x in inputs]
        with torch.enable_grad():
            given = [x.clone() if k == plan.target else x for k, x in enumerate(leaves)]
            result = op(*given)
        results = as_list(given[plan.target or 0] if result is None else result)
        tracked = [y for y in results if isinstance(y, Tensor) and y.requires_grad]
        if not tracked:
            raise RuntimeError("the result does not require grad, so autograd knows no backward")
        buffers = [incoming(y, plan.seed ^ k, layout) for k, y in enumerate(tracked)]
        wanted = [x for x in leaves if x.requires_grad]
        found = torch.autograd.grad(tracked, wanted, [b.tensor for b in buffers], allow_unused=True)
        if any(buffer.writes() != (None, None) for buffer in buffers):
            raise RuntimeError("the backward wrote to the incoming gradient, which others may need")
        return [torch.zeros_like(x) if g is None else g for x, g in zip(wanted, found, strict=True)]

    return differentiate


def plans(plan: Plan, case: Case) -> Iterator[Plan]:
    """The plans for one row. `y.sum().backward()` hands an op an expanded gradient."""
    for layout in ("contiguous", "transposed", "expanded")[: 3 if case.may_refuse else 1]:
        ours, theirs = (gradients(op, plan, layout) for op in (plan.candidate, plan.reference))
        changes = {"out": None, "target": None, "predicate": False, "gradients": True}
        yield replace(plan, candidate=ours, reference=theirs, **changes)  # type: ignore[arg-type]
