"""The short way through a call that is like an earlier one.

On a small tensor, the checks and the choice of loop take longer than the kernel. They see only
what is in the keys below, so a call with the same key can go straight to its launch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor
from torch.autograd.graph import increment_version

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.arrays.operands import Operand
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.private import is_watched, quick_empty

Start = Callable[[Any], Any]
Makers = list[Callable[[], Tensor]]  # one for each result
_known: dict[tuple[Any, ...], tuple[Start, Makers]] = {}


def remember(who: object, inputs: Sequence[Any], results: Sequence[Layout], start: Start) -> None:
    """Note how `who` starts its kernel for these inputs, each an Operand or a number."""
    where = results[0] if results else inputs[0].layout
    if SIMULATOR.get() or where.library != "torch" or not where.count:
        return
    key = [who]
    for x in inputs:
        if isinstance(x, Operand):
            key += (
                x.array.device,
                x.layout.dtype,
                x.layout.shape,
                x.layout.strides,
                x.address & 15,
            )
        else:
            key.append(None)
    if len(_known) >= 4096:
        _known.clear()
    makers = [partial(quick_empty(x.device), x.shape, x.strides, x.dtype) for x in results]
    _known[tuple(key)] = start, makers  # type: ignore[assignment]


def op_again(who: object, x: Any, in_place: bool, members: bytes = b"") -> Tensor | None:
    """The result of an op on one tensor, or None if this call must go the long way."""
    if type(x) is not Tensor or x.requires_grad or x.is_neg() or is_watched() or SIMULATOR.get():
        return None
    try:
        address = x.data_ptr()
        start, (make,) = _known[who, x.device, x.dtype, x.shape, x.stride(), address & 15]
    except (KeyError, RuntimeError, TypeError):  # a new kind of call, or no plain, dense tensor
        return None
    if not address or (in_place and x.is_inference()):
        return None
    if in_place:
        start((members, address, address))
        increment_version(x)
        return x
    out = make()
    start((members, out.data_ptr(), address))
    return out


def recall(who: object, inputs: Sequence[Any]) -> tuple[Start, Makers, list[Any]] | None:
    """What `who` noted for inputs like these, and the number or address that each one is."""
    key, values = [who], []
    try:
        for x in inputs:
            if (
                type(x) is Tensor
                and not x.requires_grad
                and not x.is_neg()
                and (at := x.data_ptr())
            ):
                key += (x.device, x.dtype, x.shape, x.stride(), at & 15)
                values.append(at)
            elif type(x) in (int, float):
                key.append(None)
                values.append(x)
            else:
                return None
        start, makers = _known[tuple(key)]
    except (KeyError, RuntimeError):
        return None
    return None if is_watched() or SIMULATOR.get() else (start, makers, values)


def kernel_again(kernel: object, inputs: Sequence[Any]) -> list[Tensor] | None:
    """The results of a kernel that makes its own, or None if this call must go the long way."""
    if not (known := recall(kernel, inputs)):
        return None
    start, makers, values = known
    results = [make() for make in makers]
    start(values + [x.data_ptr() for x in results])
    return results
