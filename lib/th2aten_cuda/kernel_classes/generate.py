"""CuPy's strings as a whole kernel, on the loop and the grid that CuPy would choose."""

import math
from collections.abc import Sequence
from functools import lru_cache

from th2aten_cuda.arrays.layout import Layout, Sizes, broadcast_shape, dense_strides, merge
from th2aten_cuda.kernel_classes.spec import KernelSpec, Layouts, Parameter, c_types, defines
from th2aten_cuda.launch import Argument, Buffer, CupyCall, Grids, Launch, UserKernel, Value
from th2aten_cuda.loops.arguments import constant, integers
from th2aten_cuda.loops.packs import ceil_div
from th2aten_cuda.source import COMPLEX, WRAPPER, labelled, source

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
  {loop}<_type_reduce>(_out_ind.size(), _in_ind.size() / _out_ind.size(), _block_stride,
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


@lru_cache(maxsize=4096)
def elementwise(
    spec: KernelSpec, layouts: Layouts, shape: Sizes, threads: int, from_op: bool
) -> Launch:
    if not 0 < threads <= 1024:
        raise ValueError(f"{spec.name}: block_size must be from 1 to 1,024, not {threads}")
    threads = min(threads, math.prod(shape))  # as in CuPy
    kernel = _Kernel(spec, layouts)
    kernel.index("_ind", shape, {p: x.broadcast(shape) for p, x in kernel.looped.items()})
    texts = dict(spec.texts)
    any_grid = not (texts["loop_prep"] or texts["after_loop"] or spec.has(THREADED))
    text = ELEMENTWISE.format(
        **kernel.pieces(),
        elements=kernel.elements(False, "_ind.get()") + kernel.elements(True, "_ind.get()"),
        # On a GPU each element has a thread, so `return` and `break` end only that element.
        before="[&]() -> void { do {" if any_grid else "",
        after="} while (false); }();" if any_grid else "",
    )
    return kernel.launch(text, ceil_div(math.prod(shape), threads), threads, any_grid, from_op)


@lru_cache(maxsize=4096)
def reduction(
    spec: KernelSpec,
    layouts: Layouts,
    axes: Sizes,
    from_op: bool = False,
    loop: str = "_reduce_as_cupy",
) -> Launch:
    kernel = _Kernel(spec, layouts)
    inputs = {p: x for p, x in kernel.looped.items() if not p.output}
    outputs = {p: x for p, x in kernel.looped.items() if p.output}
    if not outputs:
        raise NotImplementedError(f"{spec.name}: a reduction needs an output that is not raw")
    shape = broadcast_shape(spec.name, *inputs.values())
    kept = [d for d in range(len(shape)) if d not in axes]
    results, length = (math.prod(shape[d] for d in dims) for dims in (kept, axes))

    order = [*axes, *kept]  # term _J of result _i is element _J * results + _i
    permuted = {p: tuple(x.broadcast(shape)[d] for d in order) for p, x in inputs.items()}
    sizes = kernel.index("_in_ind", tuple(shape[d] for d in order), permuted)
    kernel.index(
        "_out_ind", next(iter(outputs.values())).shape, {p: x.strides for p, x in outputs.items()}
    )
    pieces = kernel.pieces()
    if not dict(spec.texts)["reduce_type"]:
        pieces["reduce_type"] = kernel.types[next(p for p in spec.parameters if p.output)]
    pieces["head"] += f"typedef {'long long' if length >= 2**31 else 'int'} IndexT;\n"
    # Where the terms and the results are one dimension each, no division is needed.
    matrix = sizes == (length, results) and not spec.has(DIMENSIONS)
    text = REDUCTION.format(
        **pieces,
        loop=loop,
        locate="const ptrdiff_t _at[] = {_J, _i};" if matrix else "_in_ind.set(_j);",
        inputs=kernel.elements(False, "_at" if matrix else "_in_ind.get()"),
        outputs=kernel.elements(True, "_out_ind.get()"),
    )

    # Neighbouring threads take neighbouring results, as far as those are neighbours in memory.
    rows = tuple(shape[d] for d in kept)
    together = max(_dense_run(rows, strides[len(axes) :]) for strides in permuted.values())
    per_block = 1 << max(min(together, 32), 512 // max(length, 1), 1).bit_length() - 1
    blocks, threads = ceil_div(results, per_block), 512
    any_grid = not spec.has(THREADED)
    kernel.cub = len(layouts) == 2 and _fits_cub(next(iter(inputs.values())), axes)
    if any_grid and kernel.cub:
        per_block, threads = 0, min(max(32, 1 << (ceil_div(length, 4) - 1).bit_length()), 512)
        blocks = results if kept else ceil_div(length, 4 * threads)
    kernel.indexers.append(("_block_stride", constant("int", per_block)))
    return kernel.launch(text, blocks, threads, any_grid, from_op)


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

    def __init__(self, spec: KernelSpec, layouts: Sequence[Layout | None]) -> None:
        self.spec = spec
        pairs = list(zip(spec.parameters, layouts, strict=True))
        self.looped = {p: x for p, x in pairs if x and not p.raw}
        self.letters, self.types = c_types(spec.parameters, layouts)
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
                f"{self.spec.name}: an array of more than {MAX_DIMS} dimensions needs a GPU"
            )
        steps = [stride * layout.itemsize for stride in strides]
        members = integers(math.prod(shape), strides == dense_strides(shape), *shape, *steps)
        c_type = f"{'' if p.output else 'const '}CArray<{self.types[p]}, {len(shape)}>"
        self.arguments[p] = Argument(c_type, (Buffer(p.name, layout, p.output), members))

    def index(self, name: str, shape: Sizes, strides: dict[Parameter, Sizes]) -> Sizes:
        """Add an indexer over `shape`, and the arrays that follow it. Gives its merged sizes."""
        steps: Sequence[Sizes] = list(strides.values())
        if self.spec.reduce_dims or not shape:
            nest = merge(shape, steps or [dense_strides(shape)], range(len(shape))[::-1])
            shape, steps = nest.shape[::-1], [each[::-1] for each in nest.strides]
        # Each number of dimensions is a new kernel to compile, so three become four.
        more = int(len(shape) == 3 and not self.spec.has(DIMENSIONS))
        shape = (1,) * more + shape
        for p, each in zip(strides, steps, strict=False):
            self._array(p, self.looped[p], shape, (0,) * more + each)
        self.indexers.append((name, constant(f"CIndexer<{len(shape)}>", math.prod(shape), *shape)))
        return shape

    def elements(self, output: bool, position: str) -> str:
        """Declare each input, or each output, as its element at `position`."""
        return " ".join(
            f"{'' if output else 'const '}{self.types[p]}& {p.name} = _raw_{p.name}[{position}];"
            for p in self.looped
            if p.output == output
        )

    def pieces(self) -> dict[str, str]:
        """What both templates are filled with."""
        pieces = {label: labelled(label, text) for label, text in self.spec.texts}
        letters = "".join(f"typedef {c} {letter};\n" for letter, c in self.letters.items())
        head = COMPLEX + ARRAYS + LOOPS + WRAPPER + defines(self.spec.options) + letters
        declared = [
            f"{self.arguments[p].type} {'_raw_' if p in self.looped else ''}{p.name}"
            for p in self.spec.parameters
        ]
        declared += [f"{argument.type} {name}" for name, argument in self.indexers]
        return pieces | {"head": head + pieces["preamble"], "parameters": ", ".join(declared)}

    def launch(self, text: str, blocks: int, threads: int, any_grid: bool, from_op: bool) -> Launch:
        arguments = [self.arguments[p] for p in self.spec.parameters]
        arguments += [argument for _, argument in self.indexers]
        spec, name, user = self.spec, "_kernel", None
        if from_op:  # an op's, whose name is known not to clash with any of CUDA's
            name, text = spec.name, text.replace("void _kernel(", f"void {spec.name}(")
        else:
            cupy = CupyCall(spec.texts, spec.options, spec.parameters, self.cub)
            user = UserKernel(spec.name, spec.has(ADDRESSES), cupy)
        grid, block = (blocks, 1, 1), (threads, 1, 1)
        grids: Grids = "any" if any_grid else "exact"
        return Launch(text, name, grid, block, tuple(arguments), grids=grids, user=user)
