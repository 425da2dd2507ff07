"""Whether autograd or a tracer is recording what is done to a tensor."""

import torch
from torch import Tensor

from th2aten_cuda import private_torch


def is_traced(x: Tensor) -> bool:
    """By torch.compile, torch.export, make_fx or torch.jit.trace."""
    if torch.compiler.is_dynamo_compiling():
        return True
    return private_torch.may_be_recording() and (
        private_torch.is_tracing() or private_torch.is_fake(x)
    )


def is_recorded(x: object, other: object = None) -> bool:
    """Whether a call on these must go through torch's dispatcher, as a registered op.

    Forward mode and torch.func's transforms do not count: a registered op has no rule for them.
    """
    if not isinstance(x, Tensor):
        return False
    tensors = (x, other) if isinstance(other, Tensor) else (x,)
    if not ((x.requires_grad or tensors[-1].requires_grad) and torch.is_grad_enabled()):
        return is_traced(x)
    if torch.compiler.is_dynamo_compiling():
        return True
    return not private_torch.in_transform() and not any(map(private_torch.has_tangent, tensors))
