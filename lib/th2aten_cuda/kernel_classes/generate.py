"""The one place where CuPy's strings become a kernel, on the grid that CuPy would choose."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES
from th2aten_cuda.arrays.layout import Layout, Sizes, broadcast_shape, dense_strides, merge
from th2aten_cuda.kernel_classes.call import Parameter
from th2aten_cuda.launch import Argument, Buffer, CupyCall, Grids, Launch, UserKernel, Value
from th2aten_cuda.loops.loop import ceil_div, constant, integers
from th2aten_cuda.source import WRAPPER, labelled, source, without_comments

ARRAYS, LOOPS = source("cupy.cuh"), source("cupy_loops.cuh")
MAX_DIMS = 32

# Text that can tell its thread from another, so that one thread cannot stand in for the grid.
THREADED = (
    r"threadIdx|blockIdx|blockDim|gridDim|__sync|_sync\b|__activemask|__shared__|cooperative_"
)
# Text that can form an address: an index, a & of its own, a cast to a pointer, or a string.
ADDRESSES = r'\[|(?<!&)&(?![&=])|\*\s*(?:const|__restrict__)?\s*[)>]|->|"|\basm\b|#\s*include'
# Text that can see how many dimensions the loop has.
DIMENSIONS = r"_ind\b(?!\.size)|\b_raw_\w+\b(?!\.size)"

ELEMENTWISE = """{head}
extern "C" __global__ void _kernel({parameters}) {{
  {loop_prep};
  EACH_ELEMENT(i, _ind.size()) {{
    _ind.set(i);
    {elements}
    {before}{operation};{after}
  }}
  {after_loop};
}}
"""
REDUCTION = """{head}
typedef {reduce_type} _type_reduce;
extern "C" __global__ void _kernel({parameters}, int _block_stride) {{
  _reduce_as_cupy<_type_reduce>(_out_ind.size(), _in_ind.size() / _out_ind.size(), _block_stride,
    [&]() {{ return _type_reduce({identity}); }},
    [&](ptrdiff_t _i, IndexT _J) {{
      const ptrdiff_t _j = _J * _out_ind.size() + _i;
      {locate}
      {inputs}
      return static_cast<_type_reduce>({map_expr});
    }},
    [&](_type_reduce a, _type_reduce b) -> _type_reduce {{ return ({reduce_expr}); }},
    [&](ptrdiff_t _i, _type_reduce _s) -> void {{
      _out_ind.set(_i);
      {outputs}
      {{ _type_reduce& a = _s; {post_map_expr}; }}
    }});
}}
"""


class Strings(NamedTuple):
    """All that defines a kernel object."""

    name: str
    parameters: tuple[Parameter, ...]
    reduce_dims: bool
    options: tuple[str, ...]
    texts: tuple[tuple[str, str], ...]  # each piece of C, by the name of its argument

    def find(self, pattern: str) -> list[str]:
        texts = (*(text for _, text in self.texts), *self.options)  # a -D can hold code
        return [found for text in texts for found in re.findall(pattern, without_comments(text))]

    def has(self, pattern: str) -> bool:
        return bool(self.find(pattern))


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


@lru_cache(maxsize=4096)
def elementwise(
    strings: Strings, layouts: tuple[Layout | None, ...], shape: Sizes, threads: int, trusted: bool
) -> Launch:
    if not 0 < threads <= 1024:
        raise ValueError(f"{strings.name}: block_size must be from 1 to 1,024, not {threads}")
    kernel = _Kernel(strings, layouts)
    kernel.index("_ind", shape, {p: x.broadcast(shape) for p, x in kernel.looped.items()})
    texts = dict(strings.texts)
    alone = not (texts["loop_prep"] or texts["after_loop"] or strings.has(THREADED))
    text = ELEMENTWISE.format(
        **kernel.pieces(),
        elements=kernel.elements(False, "_ind.get()") + kernel.elements(True, "_ind.get()"),
        # On a GPU each element has a thread, so `return` and `break` end only that element.
        before="[&]() -> void { do {" * alone,
        after="} while (false); }();" * alone,
    )
    return kernel.launch(text, ceil_div(math.prod(shape), threads), threads, alone, trusted)


@lru_cache(maxsize=4096)
def reduction(
    strings: Strings, layouts: tuple[Layout | None, ...], axes: Sizes, trusted: bool
) -> Launch:
    kernel = _Kernel(strings, layouts)
    inputs = {p: x for p, x in kernel.looped.items() if not p.output}
    outputs = {p: x for p, x in kernel.looped.items() if p.output}
    if not outputs:
        raise NotImplementedError(f"{strings.name}: a reduction needs an output that is not raw")
    shape = broadcast_shape(strings.name, *inputs.values())
    kept = [d for d in range(len(shape)) if d not in axes]
    results, length = (math.prod(shape[d] for d in dims) for dims in (kept, axes))

    order = [*axes, *kept]  # term _J of result _i is element _J * results + _i
    turned = {p: tuple(x.broadcast(shape)[d] for d in order) for p, x in inputs.items()}
    sizes = kernel.index("_in_ind", tuple(shape[d] for d in order), turned)
    kernel.index(
        "_out_ind", next(iter(outputs.values())).shape, {p: x.strides for p, x in outputs.items()}
    )
    pieces = kernel.pieces()
    if not dict(strings.texts)["reduce_type"]:
        pieces["reduce_type"] = kernel.types[next(p for p in strings.parameters if p.output)]
    pieces["head"] += f"typedef {'long long' if length >= 2**31 else 'int'} IndexT;\n"
    # Where the terms and the results are one dimension each, no division is needed.
    matrix = sizes == (length, results) and not strings.has(DIMENSIONS)
    text = REDUCTION.format(
        **pieces,
        locate="const ptrdiff_t _at[] = {_J, _i};" if matrix else "_in_ind.set(_j);",
        inputs=kernel.elements(False, "_at" if matrix else "_in_ind.get()"),
        outputs=kernel.elements(True, "_out_ind.get()"),
    )

    # Neighbouring threads take neighbouring results, as far as those are neighbours in memory.
    rows = tuple(shape[d] for d in kept)
    together = max(_dense_run(rows, strides[len(axes) :]) for strides in turned.values())
    per_block = 1 << max(min(together, 32), 512 // max(length, 1), 1).bit_length() - 1
    blocks, threads = ceil_div(results, per_block), 512
    alone = not strings.has(THREADED)
    kernel.cub = len(layouts) == 2 and _fits_cub(next(iter(inputs.values())), axes)
    if alone and kernel.cub:
        per_block, threads = 0, min(max(32, 1 << (ceil_div(length, 4) - 1).bit_length()), 512)
        blocks = results if kept else ceil_div(length, 4 * threads)
    kernel.indexers.append(("_block_stride", constant("int", per_block)))
    return kernel.launch(text, blocks, threads, alone, trusted)


def _fits_cub(x: Layout, axes: Sizes) -> bool:
    """Whether CuPy reduces it with CUB, which takes a dense input over long last axes."""
    last = axes == tuple(range(len(x.shape) - len(axes), len(x.shape)))
    long = math.prod(x.shape[axis] for axis in axes) >= 128  # cupy/cupy#10076
    return last and long and x.strides == dense_strides(x.shape)


def _dense_run(shape: Sizes, strides: Sizes) -> int:
    """How many elements at the end of these dimensions lie side by side."""
    run = 1
    for size, stride in zip(shape[::-1], strides[::-1], strict=True):
        if stride != run:
            break
        run *= size
    return run


class _Kernel:
    """The parameters of the kernel, and the arguments that go with them."""

    def __init__(self, strings: Strings, layouts: Sequence[Layout | None]) -> None:
        self.strings = strings
        pairs = list(zip(strings.parameters, layouts, strict=True))
        self.looped = {p: x for p, x in pairs if x and not p.raw}
        self.letters, self.types = c_types(strings.parameters, layouts)
        self.cub = False
        self.indexers: list[tuple[str, Argument]] = []
        self.arguments: dict[Parameter, Argument] = {}
        for p, x in pairs:
            if x is None:
                self.arguments[p] = Argument(f"const {self.types[p]}", (Value(p.name),))
            elif p.raw:
                self._array(p, x, x.shape or (1,), x.strides or (1,))

    def _array(self, p: Parameter, layout: Layout, shape: Sizes, strides: Sizes) -> None:
        if len(shape) > MAX_DIMS:
            raise NotImplementedError(
                f"{self.strings.name}: an array of more than {MAX_DIMS} dimensions needs a GPU"
            )
        steps = [stride * layout.itemsize for stride in strides]
        members = integers(math.prod(shape), strides == dense_strides(shape), *shape, *steps)
        c_type = f"{'const ' * (not p.output)}CArray<{self.types[p]}, {len(shape)}>"
        self.arguments[p] = Argument(c_type, (Buffer(p.name, layout, p.output), members))

    def index(self, name: str, shape: Sizes, strides: dict[Parameter, Sizes]) -> Sizes:
        """Add an indexer over `shape`, and the arrays that follow it. Gives its merged sizes."""
        steps: Sequence[Sizes] = list(strides.values())
        if self.strings.reduce_dims or not shape:
            nest = merge(shape, steps or [dense_strides(shape)], range(len(shape))[::-1])
            shape, steps = nest.shape[::-1], [each[::-1] for each in nest.strides]
        # Each number of dimensions is a new kernel to compile, so three become four.
        more = int(len(shape) == 3 and not self.strings.has(DIMENSIONS))
        shape = (1,) * more + shape
        for p, each in zip(strides, steps, strict=False):
            self._array(p, self.looped[p], shape, (0,) * more + each)
        self.indexers.append((name, constant(f"CIndexer<{len(shape)}>", math.prod(shape), *shape)))
        return shape

    def elements(self, output: bool, position: str) -> str:
        """Declare each input, or each output, as its element at `position`."""
        return " ".join(
            f"{'const ' * (not output)}{self.types[p]}& {p.name} = _raw_{p.name}[{position}];"
            for p in self.looped
            if p.output == output
        )

    def pieces(self) -> dict[str, str]:
        """What both templates are filled with."""
        pieces = {label: labelled(label, text) for label, text in self.strings.texts}
        letters = "".join(f"typedef {c} {letter};\n" for letter, c in self.letters.items())
        head = ARRAYS + LOOPS + WRAPPER + defines(self.strings.options) + letters
        declared = [
            f"{self.arguments[p].type} {'_raw_' * (p in self.looped)}{p.name}"
            for p in self.strings.parameters
        ]
        declared += [f"{argument.type} {name}" for name, argument in self.indexers]
        return pieces | {"head": head + pieces["preamble"], "parameters": ", ".join(declared)}

    def launch(self, text: str, blocks: int, threads: int, alone: bool, trusted: bool) -> Launch:
        arguments = [self.arguments[p] for p in self.strings.parameters]
        arguments += [argument for _, argument in self.indexers]
        strings, name, user = self.strings, "_kernel", None
        if trusted:  # an op's, whose name is known not to clash with any of CUDA's
            name, text = strings.name, text.replace("void _kernel(", f"void {strings.name}(")
        else:
            cupy = CupyCall(strings.texts, strings.options, strings.parameters, self.cub)
            user = UserKernel(strings.name, strings.has(ADDRESSES), cupy)
        grid, block = (blocks, 1, 1), (threads, 1, 1)
        grids: Grids = "any" if alone else "exact"
        return Launch(text, name, grid, block, tuple(arguments), grids=grids, user=user)
