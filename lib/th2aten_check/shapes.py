"""`shapes=` and `dims=`: the shape of each input in letters, and the sizes that they may take."""

import bisect
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Shape = tuple[int, ...]
Pattern = tuple[tuple[str, ...], ...]  # for each dimension its factors: letters, digits or "..."
Sizes = Mapping[str, Any]  # an int for each letter; for "..." an int or a shape

LEADING = "..."
RESERVED = ("shape", "dtype")  # parameters of a function in `inputs`
PAST_A_BLOCK = 1025  # each letter gets so long, unless that takes more steps than
MOST_WORK = 2**30
MOST_ELEMENTS = 2**19  # in an input, at any other length


def parse(text: object) -> Pattern:
    """As in "... 2*C 3". An empty text is the shape of a 0-d tensor."""
    words = re.sub(r"\s*\*\s*", "*", text).split() if isinstance(text, str) else [""]
    pattern = tuple(tuple(word.split("*")) for word in words)
    factors = [factor for each in pattern if each != (LEADING,) for factor in each]
    named = all(x.isdecimal() or (x.isidentifier() and x not in RESERVED) for x in factors)
    if not named or words.count(LEADING) > 1:
        raise ValueError(
            'each of shapes must be letters or numbers with spaces between, as in "M K", '
            f'"... 2*C" or "O C 3 3", got {text!r}'
        )
    return pattern


def as_shape(size: int | Shape) -> Shape:
    return size if isinstance(size, tuple) else (size,)


def shape_of(pattern: Pattern, sizes: Sizes) -> Shape:
    shape: list[int] = []
    for factors in pattern:
        if factors == (LEADING,):
            shape += as_shape(sizes[LEADING])
        else:
            shape.append(math.prod(int(x) if x.isdecimal() else sizes[x] for x in factors))
    return tuple(shape)


def format_sizes(sizes: Sizes) -> str:
    return ", ".join(
        f"{letter} = {n}" if isinstance(n, tuple) else f"{letter} = {n:,}"
        for letter, n in sizes.items()
    )


@dataclass(frozen=True)
class Shapes:
    patterns: tuple[Pattern, ...]
    allowed: Mapping[str, Sequence[Any]]  # by letter, in rising order, where `dims` says
    # What calls of the reference have shown:
    small: Sizes = field(default_factory=dict)  # small sizes that it takes
    least: Sizes = field(default_factory=dict)  # the smallest that it takes, from 2 up
    bounds: Mapping[str, str] = field(default_factory=dict)  # as an image does a filter's size
    squared: tuple[str, ...] = ()  # letters whose square its work grows with, as in attention

    @classmethod
    def of(cls, shapes: object, dims: object) -> "Shapes | None":
        """From the caller's options."""
        if shapes is None:
            if dims is not None:
                raise ValueError("dims must be left out, unless shapes= names its letters")
            return None
        texts = [shapes] if isinstance(shapes, str) else shapes
        if not isinstance(texts, list | tuple) or not texts:
            raise ValueError(
                f'shapes must be a text for each input, as in ["M K", "K N"], got {shapes!r}'
            )
        free = cls(tuple(map(parse, texts)), {})
        return cls(free.patterns, free.read("dims", {} if dims is None else dims))

    def read(self, option: str, given: object) -> dict[str, Sequence[Any]]:
        """The sizes that an option lists for each letter. A sequence for "..." is one shape."""
        if not isinstance(given, Mapping) or not set(given) <= set(self.letters):
            raise ValueError(
                f"{option} must be a dict whose keys are among {self.letters}, got {given!r}"
            )
        found: dict[str, Sequence[Any]] = {}
        for letter, value in given.items():
            several = value if isinstance(value, Iterable) else [value]
            try:
                sizes = [operator.index(n) for n in several]
            except TypeError:
                sizes = [0]
            if min(sizes, default=int(letter == LEADING)) < 1:
                raise ValueError(
                    f"{option} must be whole numbers of 1 or more, got {value!r} for {letter!r}"
                )
            is_shape = letter == LEADING and several is value
            found[letter] = [tuple(sizes)] if is_shape else sorted(set(sizes))
        return found

    @cached_property
    def letters(self) -> list[str]:
        factors = (x for pattern in self.patterns for each in pattern for x in each)
        return [x for x in dict.fromkeys(factors) if not x.isdecimal()]

    @cached_property
    def free(self) -> list[str]:
        """The letters that are not pinned to one size."""
        return [x for x in self.letters if len(self.allowed.get(x, ())) != 1]

    def snap(self, wanted: Sizes) -> Sizes:
        """For each letter, the next size that `dims` allows, or else the largest."""
        sizes = {}
        for letter in self.letters:
            allowed = self.allowed.get(letter) or [wanted[letter]]
            at = bisect.bisect_left(allowed, wanted[letter]) if allowed[1:] else 0
            sizes[letter] = allowed[min(at, len(allowed) - 1)]
        return sizes

    def each(self, sizes: Sizes) -> list[Shape]:
        return [shape_of(pattern, sizes) for pattern in self.patterns]

    def elements(self, sizes: Sizes) -> int:
        """Of the largest input."""
        return max(map(math.prod, self.each(sizes)))

    def fits(self, sizes: Sizes, budget: int) -> bool:
        return self.work(sizes) <= budget and self.elements(sizes) <= MOST_ELEMENTS

    def near(self, n: int, budget: int) -> Sizes:
        """Sizes from `n` up, or as near as fits, that differ as the small ones do."""
        lowest = min((self.small[x] for x in self.free), default=n)
        while n > lowest:
            sizes = self.snap({**self.small, **{x: n + self.small[x] - lowest for x in self.free}})
            if self.fits(sizes, budget):
                return sizes
            n -= n // 8 or 1
        return self.small

    def stretched(self, lengths: Mapping[str, int], budget: int) -> Sizes:
        """Those letters at those lengths. To fit, the others shrink, and then the lengths do."""
        wanted = dict(lengths)
        for letter, n in lengths.items():
            if bound := self.bounds.get(letter):
                wanted[bound] = max(n + 7, wanted.get(bound, 0))
        if self.fits(sizes := self.snap({**self.small, **wanted}), budget):
            return sizes
        sizes, longest = self.snap({**self.least, **wanted}), max(lengths.values())
        needed = longest <= PAST_A_BLOCK and self.work(sizes) <= MOST_WORK
        if needed or self.fits(sizes, budget) or longest <= 33:
            return sizes
        shorter = longest // 2 | 1
        return self.stretched({x: min(n, shorter) for x, n in lengths.items()}, budget)

    def work(self, sizes: Sizes) -> int:
        """The steps of a loop over every letter, as a product or a convolution takes."""
        return math.prod(math.prod(as_shape(sizes[x])) for x in (*self.letters, *self.squared))
