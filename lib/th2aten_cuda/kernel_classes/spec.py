"""All that defines a kernel object, as plain data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES
from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.source import without_comments

Layouts = tuple[Layout | None, ...]  # for each parameter; None for a number


class Parameter(NamedTuple):
    name: str
    type: str  # a dtype's name, or one letter that stands for the dtype of an argument
    raw: bool
    output: bool


class KernelSpec(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    reduce_dims: bool
    options: tuple[str, ...]
    texts: tuple[tuple[str, str], ...]  # each piece of C, by the name of its argument

    def declarations(self) -> tuple[str, str]:
        """CuPy's in_params and out_params."""
        listed: tuple[list[str], list[str]] = ([], [])
        for p in self.parameters:
            listed[p.output].append(f"{'raw ' if p.raw else ''}{p.type} {p.name}")
        return ", ".join(listed[0]), ", ".join(listed[1])

    def find(self, pattern: str) -> list[str]:
        texts = (*(text for _, text in self.texts), *self.options)  # a -D can hold code
        return [found for text in texts for found in re.findall(pattern, without_comments(text))]

    def has(self, pattern: str) -> bool:
        return bool(self.find(pattern))


def parse_parameters(kernel: str, in_params: str, out_params: str) -> tuple[Parameter, ...]:
    """From CuPy's lists, such as "raw T x, float32 a"."""
    if not kernel.isidentifier():
        raise ValueError(f"A kernel's name must be a C identifier, not {kernel!r}")
    return tuple(
        _parse(kernel, item.strip(), output)
        for text, output in ((in_params, False), (out_params, True))
        if text.strip()
        for item in text.split(",")
    )


def _parse(kernel: str, item: str, output: bool) -> Parameter:
    words = item.split()
    if len(words) < 2 or words[:-2] not in ([], ["raw"]) or not words[-1].isidentifier():
        raise ValueError(
            f"{kernel}: cannot read the parameter {item!r}; "
            "write a type and a name, as in 'float32 x', 'T x' or 'raw T x'"
        )
    if len(words[-2]) > 1:
        try:
            np.dtype(words[-2])
        except TypeError:
            raise ValueError(
                f"{kernel}: {words[-2]!r} in {item!r} is no type; "
                "write a NumPy name such as float32, or one letter such as T"
            ) from None
    return Parameter(words[-1], words[-2], len(words) == 3, output)


def parse_options(kernel: str, options: Sequence[str]) -> tuple[str, ...]:
    """The compiler's options as a tuple, which is all that CuPy takes."""
    if not isinstance(options, tuple | list) or not all(isinstance(x, str) for x in options):
        raise TypeError(
            f'{kernel}: options must be a tuple of strings, such as ("-DN=4",), not {options!r}'
        )
    return tuple(options)


def defines(options: Sequence[str]) -> str:
    """The -D among a compiler's options, as text. The others mean nothing on the CPU."""
    found = re.findall(r"(?:^| )(?:-D ?|--define-macro[= ])(\w+)(=\S*)?", " ".join(options))
    return "".join(f"#define {name} {value[1:] if value else 1}\n" for name, value in found)


def c_types(
    parameters: Sequence[Parameter], layouts: Sequence[Layout | None]
) -> tuple[dict[str, str], dict[Parameter, str]]:
    """The C type of each letter, such as T, and of each parameter."""
    pairs = zip(parameters, layouts, strict=True)
    letters = {p.type: NAMES[x.dtype].c for p, x in pairs if x and len(p.type) == 1}
    named = {p: letters.get(p.type) or NAMES[FROM_NUMPY[np.dtype(p.type)]].c for p in parameters}
    return letters, named
