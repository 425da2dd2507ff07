"""The short way through a call that is like an earlier one.

On a small tensor, an op's checks and its choice of loop take longer than its kernel. They see
only what is in `key` below, so a call with the same key can go straight to the launch.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, empty_like
from torch.autograd.graph import increment_version

from th2aten.launch import SIMULATOR, Launch, compiled
from th2aten.operands import Operand
from th2aten.private import is_watched

_starts: dict[tuple[Any, ...], Callable[[tuple[Any, ...]], None]] = {}


def remember(op: str, launch: Launch, x: Operand, out: Operand) -> None:
    """Note a launch that took the floating tensor `x` to itself, or to a new one like it."""
    like = x.layout
    if like is out.layout and like.library == "torch" and like.dtype.is_floating_point:
        if len(_starts) >= 4096:
            _starts.clear()
        key = (op, x.array.device, like.dtype, like.shape, like.strides, x.address & 15)
        if not SIMULATOR.get():
            _starts[key] = compiled(launch, like.device, like.library)


def again(op: str, x: Any, in_place: bool, members: bytes = b"") -> Tensor | None:
    """The result of `op`, or None if this call must go the long way."""
    if type(x) is not Tensor or x.requires_grad or x.is_neg() or is_watched() or SIMULATOR.get():
        return None
    try:
        address = x.data_ptr()
        start = _starts.get((op, x.device, x.dtype, x.shape, x.stride(), address & 15))
    except RuntimeError:  # it is no plain, dense tensor
        return None
    if not start or not address:
        return None
    if not in_place:
        out = empty_like(x)
        start((members, out.data_ptr(), address))
        return out
    if x.is_inference():
        return None
    start((members, address, address))
    increment_version(x)
    return x
