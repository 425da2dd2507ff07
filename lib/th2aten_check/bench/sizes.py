"""The sizes at which `ta.compare` times: one shape for all inputs, or a size for each letter."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from th2aten_check.bench.ceilings import sweep_sizes
from th2aten_check.growth import squared_letters
from th2aten_check.shapes import Shape, Shapes, Sizes, format_sizes

Size = Shape | Sizes

MOST_WORK = {"cpu": 2**24, "cuda": 2**36}  # by default: a product of 256 or 4,096 on each side


def by_length(sizes: Sequence[Size]) -> bool:
    return all(isinstance(size, tuple) and len(size) == 1 for size in sizes)


def format_shape(size: Size) -> str:
    if isinstance(size, tuple):
        return " × ".join(f"{n:,}" for n in size) or "0-d"
    return format_sizes(size)


def read_sizes(sizes: Any, shapes: Shapes | None) -> list[Size]:
    """The caller's option: lengths in rising order, or anything else in the order given."""
    several = isinstance(sizes, Iterable) and not isinstance(sizes, torch.Size | Mapping)
    given = list(sizes) if several else [sizes]
    if not given:
        raise ValueError(f"sizes must be 1 or more, not {sizes!r}")
    if shapes:
        return distinct(letter_sizes(size, shapes) for size in given)
    try:
        found = [
            tuple(map(operator.index, size if isinstance(size, Sequence) else [size]))
            for size in given
        ]
    except TypeError:
        raise TypeError(
            "sizes must hold lengths or shapes, as in [1000, (64, 512)], unless shapes= names "
            f"letters; got {sizes!r}"
        ) from None
    if any(n < 1 for shape in found for n in shape):
        raise ValueError(f"sizes must be 1 or more, not {sizes!r}")
    return distinct(sorted(found) if by_length(found) else found)


def distinct(sizes: Iterable[Size]) -> list[Size]:
    return list({format_shape(size): size for size in sizes}.values())


def letter_sizes(size: object, shapes: Shapes) -> Sizes:
    """One entry of `sizes`. A number stands for every letter that `dims` leaves free."""
    given = dict.fromkeys(shapes.free, size) if isinstance(size, int) else size
    listed = {**shapes.allowed, **shapes.read("each of sizes", given)}
    if lacking := [x for x in shapes.letters if len(listed.get(x, ())) != 1]:
        raise ValueError(f"each of sizes must give one size for {lacking[0]!r}, got {size!r}")
    return {letter: listed[letter][0] for letter in shapes.letters}


def default_sizes(
    device: str,
    itemsize: int,
    quick: bool,
    shapes: Shapes | None,
    op: Callable[..., object],
    draw: Callable[[Size], list[Tensor]],
) -> list[Size]:
    """Rising sizes, as far as the memory allows. `itemsize` is of all the inputs together."""
    lengths = sweep_sizes(device, itemsize, quick) if itemsize else [1]
    if shapes is None:
        return [(n,) for n in lengths]
    small = shapes.snap(dict.fromkeys(shapes.letters, 4))
    shapes = replace(shapes, squared=squared_letters(replace(shapes, small=small), op, draw))
    every = [shapes.snap(dict.fromkeys(shapes.letters, 2**k)) for k in range(3, 29)]
    fits = distinct(
        size
        for size in every
        if shapes.elements(size) <= lengths[-1] and shapes.work(size) <= MOST_WORK[device]
    )
    step = 2 if len(shapes.free) == 1 else 1
    return fits[::-step][: 2 if quick else 6][::-1] or [small]
