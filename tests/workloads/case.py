"""What a workload is made of: operands, kernels and launches."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

import th2aten as ta


class Operands:
    """Makes seeded tensors, with the same values on either device."""

    def __init__(self, device, small):
        self.device, self.small = device, small
        self.generator = torch.Generator().manual_seed(0)

    def size(self, real, small):
        return small if self.small else real

    def zeros(self, *shape, dtype=torch.float32):
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def normal(self, *shape, dtype=torch.float32):
        return self._tiled(torch.randn(65_521, generator=self.generator).to(dtype), shape)

    def uniform(self, low, high, *shape, dtype=torch.float32):
        block = torch.empty(65_521).uniform_(low, high, generator=self.generator)
        return self._tiled(block.to(dtype), shape)

    def integers(self, below, *shape):
        """Not tiled, since indices that repeat would hit in a cache."""
        drawn = torch.randint(below, shape, generator=self.generator, dtype=torch.int32)
        return drawn.to(self.device)

    def _tiled(self, block, shape):
        n = math.prod(shape)
        return block.to(self.device).repeat(blocks(n, len(block)))[:n].view(shape)


@dataclass
class Call:
    steps: Sequence[Callable]  # each is one call of a kernel or an op
    result: torch.Tensor
    expected: Callable = lambda: None

    def __call__(self):
        for step in self.steps:
            step()

    def matches(self):
        """Whether the first call gave torch's answer, or None if torch has none."""
        if (expected := self.expected()) is None:
            return None
        if not self.result.is_floating_point():
            return bool((self.result == expected).all())
        tolerance = {2: 2e-2, 4: 1e-3, 8: 1e-9}[self.result.element_size()]
        return bool((self.result - expected).abs().max() <= tolerance * expected.abs().max())


@dataclass
class Case:
    name: str
    job: str
    setup: Callable[[Operands, str], Call]

    def prepare(self, device, small=False):
        return self.setup(Operands(device, small), self.name)


@cache
def source(name):
    """A kernel's own paragraph, after those of its file that hold no kernel."""
    heading = re.compile(rf"__global__ void (__launch_bounds__\(.*\)\s+)?{name}\(")
    for path in Path(__file__).with_name("kernels").glob("*.cu"):
        paragraphs = path.read_text(encoding="utf-8").split("\n\n")
        for own in filter(heading.search, paragraphs):
            return "\n\n".join(p for p in paragraphs if p is own or "__global__" not in p)
    raise KeyError(name)


@cache
def kernel(name):
    return ta.RawKernel(source(name.partition("<")[0]), name)


def launch(name, grid, block, *args, shared_mem=0):
    """A step. A Python float goes as a `float`."""
    grid, block = (x if isinstance(x, tuple) else (x,) for x in (grid, block))
    args = tuple(np.float32(x) if type(x) is float else x for x in args)
    return partial(kernel(name.partition("/")[0]), grid, block, args, shared_mem=shared_mem)


def blocks(n, each):
    return -(-n // each)
