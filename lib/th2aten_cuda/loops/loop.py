"""A functor, which is an op's arithmetic, and a loop, which carries one over the elements.

Together they make a Launch. That takes far longer than a small kernel runs, so callers cache it.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.arrays.layout import CPU, Layout, Sizes
from th2aten_cuda.launch import Argument, Buffer, Grids, Launch, UserKernel, Value
from th2aten_cuda.loops.arguments import integers
from th2aten_cuda.source import COMPLEX, WRAPPER


class Functor(NamedTuple):
    """The arithmetic that a loop carries: a C++ type such as "Copy<float>", and its definition."""

    type: str
    source: str
    # If it is given its outputs by reference, and does not return one: whether it reads each.
    updates: tuple[bool, ...] = ()
    user: UserKernel | None = None


@cache
def functor(template: str, dtype: torch.dtype, source: str) -> Functor:
    """The struct `template` of `source`, for elements of `dtype`."""
    return Functor(f"{template}<{NAMES[dtype].c}>", source)


class Loop(NamedTuple):
    """A kernel template, its leading template arguments, and the work that it is given."""

    name: str
    settings: tuple[object, ...]
    blocks: int
    threads: int
    sizes: tuple[Argument, ...]  # the arguments between the functor and the arrays
    strides: Sequence[Sizes]  # of each array's View; empty for a plain pointer
    height: int = 1  # blockDim.y
    parts: int = 1  # gridDim.y
    grids: Grids = "any"
    views: Sequence[str] = ()  # a type for each array in place of View, such as "Along<{}, 1>"

    def launch(
        self,
        source: str,
        op: Functor | None,
        layouts: Sequence[Layout],
        *,
        first: Sequence[Argument] = (),
        outputs: int = 1,
    ) -> Launch:
        """The loop in `source`, given `first`, the functor, its sizes and the arrays."""
        names = _numbered("out", outputs) + _numbered("in", len(layouts) - outputs)
        types = [getattr(x, "c_type", NAMES[x.dtype].c) for x in layouts]
        for k, reads in enumerate(op.updates if op else ()):
            types[k] = f"Output<{types[k]}, true>" if reads else f"Output<{types[k]}>"
        arrays = []
        for k, (name, x, strides) in enumerate(zip(names, layouts, self.strides, strict=True)):
            whole = f"View<{types[k]}, {len(strides)}>" if strides else f"{types[k]}*"
            if self.views:
                whole = types[k] = self.views[k].format(f"{types[k]}, {len(strides)}")
            address = integers(0) if isinstance(x, Indices) else Buffer(name, x, k < outputs)
            arrays.append(Argument(whole, (address, integers(*strides)) if strides else (address,)))
        carried = [Argument(op.type, (Value("members"),))] if op else []
        template = [*map(str, self.settings), *(argument.type for argument in carried), *types]
        name, op = f"{self.name}<{', '.join(template)}>", op or Functor("", "")
        text = (COMPLEX if any(x.dtype.is_complex for x in layouts) else "") + op.source + source
        if op.user:
            text, name = (
                _in_namespace(source) + op.source,
                re.sub(LOOP_NAMES, r"_loops::\g<0>", name),
            )
        arguments = (*first, *carried, *self.sizes, *arrays)
        grid, block = (self.blocks, self.parts, 1), (self.threads, self.height, 1)
        return Launch(text, name, grid, block, arguments, grids=self.grids, user=op.user)


LOOP_NAMES = r"^\w+|\b(?:u32|u64|Along|Output|Partial|RowMajor|SkewedTile|Stepped|Tile)\b"


def _in_namespace(source: str) -> str:
    """Our text in a namespace, so that a user's can have a `load` or a `Pack` of its own."""
    inside = re.sub(r"class b?float16;", "", source).replace("TH2ATEN_", "TH2ATEN_LOOPS_")
    return f"namespace _loops {{\n{inside}{WRAPPER}}}\n"


class Indices(Layout):
    """An input that holds each element's index, and takes no memory (RowMajor in access.cuh)."""

    c_type = "RowMajor"

    def __init__(self, shape: Sizes, strides: Sizes) -> None:
        super().__init__("", CPU, torch.uint8, shape, strides)


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}{k}" for k in range(count)]
