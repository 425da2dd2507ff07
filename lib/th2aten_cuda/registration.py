"""Makes a function an op in torch.ops.th2aten, for the calls that autograd or a tracer must see.

No registered op writes to an argument. An in-place call computes a new tensor and copies it back,
so that autograd's rules for `copy_` cover views and leaves.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

LIBRARY = torch.library.Library("th2aten", "FRAGMENT")


def register(
    schema: str,
    function: Callable[..., Tensor],
    fake: Callable[..., Tensor],
    backward: Callable[..., Any] | None = None,
    save: Callable[..., None] | None = None,
) -> Any:
    """`fake` makes a result of the right layout, and `save` keeps what `backward` needs.

    torch.library.custom_op would do, but its first call spends seconds on importing the compiler.
    """

    def on_detached(*arguments: Any) -> Tensor:
        return function(*[x.detach() if isinstance(x, Tensor) else x for x in arguments])

    name = schema.partition("(")[0]
    LIBRARY.define(f"{schema} -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
    LIBRARY.impl(name, on_detached, "CompositeExplicitAutograd")
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.th2aten, packet), overload or "default")
    torch.library.register_fake(op, fake, lib=LIBRARY)
    if backward:
        torch.library.register_autograd(op, backward, setup_context=save, lib=LIBRARY)
    else:  # its result needs no gradient
        LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return op


class WithZeroGradient(torch.autograd.Function):
    """`value`, as a function of `x` that does not depend on it."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, x: Tensor) -> Tensor:
        ctx.shape = x.shape
        return value.view_as(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad.new_zeros(ctx.shape)
