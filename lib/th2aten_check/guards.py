"""Memory with margins, so that a stray access is seen, and hits nothing that matters."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

MARGIN = 8192  # elements: more than one block of 1,024 threads with four elements each
POISON = 0x7B  # every byte of an output that is yet to be written: huge in each float dtype
# Not NaN, which most ops would write back unchanged. Of both signs, so that relu and abs show.
FILLER = (-77, 55, 0, -99, 111)
ALLOCATORS = (
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    Tensor.new_empty,
    Tensor.new_empty_strided,
)


def raw_bytes(x: Tensor) -> Tensor:
    """The bytes of `x`, a row for each element."""
    packed = torch.empty(x.shape, dtype=x.dtype, device="cpu").copy_(x)
    return packed.view(-1).view(torch.uint8).view(-1, x.itemsize)


def filled(like: Tensor, byte: int) -> Tensor:
    return raw_bytes(like).fill_(byte).view(like.dtype).view(like.shape)


def strides(shape: torch.Size, layout: str) -> tuple[int, ...]:
    """Where the elements of a view lie. A permuted layout names its dimensions, outermost first."""
    kind, _, listed = layout.partition(" ")
    order = [int(d) for d in listed.split("-")] if listed else list(range(len(shape)))
    steps = [0] * len(shape)
    step = 2 if kind == "sliced" else 1  # every other element
    for d in order if kind == "transposed" else order[::-1]:
        if d not in repeated(shape, layout):
            steps[d] = step
            step = step * max(shape[d], 1) + {"sliced": 1, "narrowed": 8}.get(kind, 0)
    return tuple(steps)


def repeated(shape: Sequence[int], layout: str) -> list[int]:
    """The dimension, if any, along which a view has stride 0."""
    return {"expanded": [0], "expanded-last": [len(shape) - 1]}.get(layout, [])


class GuardedBuffer:
    """`values` as a view, `.tensor`, into a larger buffer. `shift` varies what surrounds it."""

    def __init__(self, values: Tensor, layout: str, device: str, shift: int = 0) -> None:
        self.start = MARGIN + (layout == "misaligned")
        steps = strides(values.shape, layout)
        self.geometry = (values.shape, steps, self.start)
        span = sum((n - 1) * step for n, step in zip(values.shape, steps, strict=True))
        filler = torch.tensor(FILLER, device="cpu").roll(shift).to(values.dtype).repeat(256)
        self.before = filler.repeat((span + 2 * MARGIN) // len(filler) + 1)
        self.distinct = tuple(slice(None if step else 1) for step in steps)
        view = Tensor.conj if layout == "conjugated" else lambda x: x
        self.before.as_strided(*self.geometry)[self.distinct] = view(values)[self.distinct]
        self.buffer = self.before.to(device, copy=True)
        self.tensor = view(self.buffer.as_strided(*self.geometry))

    def fill(self, values: Tensor) -> None:
        self.tensor[self.distinct] = values[self.distinct]

    def writes(self) -> tuple[list[int] | None, int | None]:
        """The index of the first element changed, and the offset of the first change outside."""
        bits = getattr(torch, f"int{8 * min(self.before.itemsize, 8)}")
        after, before = self.buffer.cpu().view(bits), self.before.view(bits)
        if torch.equal(after, before):
            return None, None
        changed = (after != before).view(len(self.before), -1).any(1)
        view = changed.as_strided(*self.geometry)
        inside = view.nonzero()[0].tolist() if view.any() else None
        view.fill_(False)
        return inside, int(changed.nonzero()[0]) - self.start if changed.any() else None


class GuardedAllocations(TorchFunctionMode):
    """Poisons what `torch.empty` and its kin return, and adds a margin at the end.

    Left alone, an unwritten element may well hold the right value, from an earlier call.
    """

    def __init__(self, empty: int) -> None:
        super().__init__()
        self.empty = empty
        self.margins: list[tuple[Tensor, int, Tensor]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        x = func(*args, **kwargs)
        if torch.compiler.is_compiling() or func not in ALLOCATORS:
            return x
        ordinary = type(x) is Tensor and x.layout is torch.strided and not x.is_meta
        if ordinary and not kwargs.get("pin_memory") and kwargs.get("out") is None:
            storage, used = x.untyped_storage(), x.untyped_storage().nbytes()
            storage.resize_(used + MARGIN * max(x.itemsize, 8))
            everything = x.new_empty(0, dtype=torch.uint8).set_(storage).fill_(POISON)
            if self.empty != POISON:
                everything[:used] = self.empty
            self.margins.append((x, x.numel(), everything[used:]))
            if x.is_cuda:  # the candidate may write on another stream
                torch.cuda.synchronize(x.device)
        return x

    def overrun(self) -> int | None:
        """The offset, in elements, of the first write past the end of an allocation."""
        for x, size, margin in self.margins:
            if x.numel() == size and margin.aminmax() != (POISON, POISON):  # resize_ may use it
                return int(margin.storage_offset() + (margin != POISON).nonzero()[0]) // x.itemsize
        return None
