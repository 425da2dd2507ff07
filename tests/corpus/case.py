"""What a row of the table is. It needs only NumPy, so that a profiler's process starts quickly."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Array(NamedTuple):
    """An argument, described. Floats are sixteenths from -1 to 1, so that sums are exact."""

    shape: int | tuple[int, ...]
    dtype: str = "float32"
    values: str = "random"  # or "zeros", or "shuffled" for a permutation
    traffic: float = 1  # distinct bytes read plus written, as a share of the array
    below: int = 256  # the bound of random integers

    def make(self, random):
        if self.values == "zeros":
            return np.zeros(self.shape, self.dtype)
        if self.values == "shuffled":
            return random.permutation(self.shape).astype(self.dtype)
        if "float" in self.dtype:
            return (random.integers(-16, 17, self.shape) / 16).astype(self.dtype)
        return random.integers(0, self.below, self.shape).astype(self.dtype)


class Setup(NamedTuple):
    """A call at one size. Its first argument takes the result."""

    args: tuple
    reference: Callable | None  # from the arrays that do not start as zeros to the result
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    options: dict | None = None

    @property
    def bytes(self):
        arrays = [a for a in self.args if isinstance(a, Array)]
        return sum(
            math.prod(np.atleast_1d(a.shape).tolist()) * np.dtype(a.dtype).itemsize * a.traffic
            for a in arrays
        )

    def arguments(self, convert=np.asarray):
        random = np.random.default_rng(0)
        return [convert(a.make(random)) if isinstance(a, Array) else a for a in self.args]

    def expected(self):
        pairs = zip(self.args, self.arguments(), strict=True)
        return self.reference(
            *[x for a, x in pairs if isinstance(a, Array) and a.values != "zeros"]
        )


class Case(NamedTuple):
    setup: Callable[[int], Setup]  # for an input of about so many elements
    kind: str  # the class that runs it
    strings: tuple[str, ...]  # what that class is given

    def bind(self, library, n):
        """A function of the arguments that launches it, with `library` as th2aten or cupy."""
        kernel, setup = getattr(library, self.kind)(*self.strings), self.setup(n)
        options = setup.options or {}
        if self.kind == "RawKernel":
            return lambda args: kernel(setup.grid, setup.block, tuple(args), **options)
        return lambda args: kernel(*args[1:], args[0], **options)


def _sources():
    """Each kernel's file, and its code: its own paragraph, and those that hold no kernel."""
    for path in Path(__file__).parent.glob("*/*.cu"):
        paragraphs = path.read_text(encoding="utf-8").split("\n\n")
        for own in (p for p in paragraphs if "__global__" in p):
            name = own.partition("__global__ void ")[2].partition("(")[0]
            yield (
                name,
                (path, "\n\n".join(p for p in paragraphs if p is own or "__global__" not in p)),
            )


SOURCES = dict(_sources())


def raw(name, setup):
    return Case(setup, "RawKernel", (SOURCES[name][1], name))
