"""Which kernels a case of the benchmark launches on an H100, from its layouts alone."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch

from th2aten import bernoulli, geometric
from th2aten.equal import CUPY as EQUAL_CUPY
from th2aten.exp import CUPY as EXP_CUPY
from th2aten.exp import SOURCE as EXP_SOURCE
from th2aten.rsub import SOURCE as RSUB_SOURCE
from th2aten.rsub import cupy_kernel as rsub_cupy
from th2aten.rungs import history
from th2aten.rungs.by_rows import in_rows
from th2aten.rungs.in_packs import threads_for_packs
from th2aten.rungs.pointwise import LOOPS
from th2aten_course.bench.cases import chance
from th2aten_course.bench.sweep import find
from th2aten_course.show import cuda_parts
from th2aten_cuda.arrays.layout import Layout, layout_of, result_layout
from th2aten_cuda.files import CUDA_FILES
from th2aten_cuda.gpu.nvrtc import compile_kernel
from th2aten_cuda.kernel_classes.generate import elementwise, reduction
from th2aten_cuda.launch import H100, Launch
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.pointwise import copy_launch
from th2aten_cuda.loops.predicate import all_launch
from th2aten_cuda.loops.sampler import fill_launch
from th2aten_cuda.simulator import Report, simulate
from th2aten_cuda.source import without_comments


class Choice(NamedTuple):
    op: str = "exp"
    layout: str = "contiguous"
    dtype: str = "float32"
    rung: str = "tuned"
    size: int = 2**28

    @property
    def case(self) -> tuple[str, str, str]:
        return self.op, self.layout, self.dtype


class Kernel(NamedTuple):
    name: str
    code: str  # all that the compiler needs
    grid: str  # in words
    strings: str = ""  # of a "cupy" rung, as Python

    def ptx(self) -> str:
        """For an H100. Needs NVRTC."""
        return _ptx(self.code, self.name)

    def sources(self) -> dict[str, str]:
        """By file: the definitions that it names, and what those use from their own file."""
        found = {}
        for file in reversed(re.findall(r'#line 1 "((?!cupy).+\.cuh)"', self.code)):
            parts = list(cuda_parts(CUDA_FILES[file].read_text(encoding="utf-8")))
            text = ""
            for _ in parts:  # each round follows the calls one step further
                code = without_comments(f"{self.strings or self.name}\n{text}")
                named = set(re.findall(r"\w+", code)) - {"float16", "bfloat16", "cast", "Philox"}
                text = "\n\n".join(dict.fromkeys(p.strip() for name, p in parts if name in named))
            if text:
                found[f"kernels/{CUDA_FILES[file].parent.name}/{file}"] = text
        return dict(sorted(found.items(), key=lambda item: "__global__" not in item[1]))


@cache
def _ptx(code: str, name: str) -> str:
    return compile_kernel(code, name, 90).ptx.strip("\0\n")


@cache
def launched(choice: Choice) -> tuple[Kernel, ...]:
    """The kernels that the benchmark's call for `choice` starts on an H100, in order."""
    case, dtype = find(*choice.case)
    tensors = case.build(choice.size, getattr(torch, dtype), "meta").operands
    layouts = [layout_of("torch", 0, x.dtype, tuple(x.shape), x.stride()) for x in tensors]
    aligned = tensors[0].itemsize if tensors[0].storage_offset() else 16
    launches, cupy = _launches(choice, aligned, *layouts)
    return tuple(_kernel(launch, cupy) for launch in launches)


@lru_cache(maxsize=8)
def simulated(choice: Choice) -> list[Report]:
    """The same call, really made, on the CPU under the simulator."""
    case, dtype = find(*choice.case)
    with torch.random.fork_rng([]), simulate() as simulation:
        case.build(choice.size, getattr(torch, dtype), "cpu").ours(kernel=choice.rung)
    return simulation.launches


def _launches(choice: Choice, aligned: int, x: Layout, *more: Layout) -> tuple[list[Launch], Any]:
    """The launches, and the kernel object of the op's "cupy" rung."""
    if choice.op == "equal":
        return _equal(choice.rung, aligned, x, *more), EQUAL_CUPY
    if choice.op in ("bernoulli_", "geometric_"):
        return _sampler(choice, aligned, x, *more)
    new, rung = result_layout(choice.op, x.dtype, x), choice.rung
    if choice.op == "rsub_":
        op = functor("Rsub" if more else "RsubFromNumber", x.dtype, RSUB_SOURCE)
        cupy, out, inputs = rsub_cupy(x.dtype, bool(more)), x, (*more, x)
    else:
        op, cupy, inputs = functor("Exp", x.dtype, EXP_SOURCE), EXP_CUPY, (x,)
        out = x if choice.op == "exp_" else more[0] if more else new
    if rung == "cupy":
        numbers = [None] * (len(cupy.parameters) - len(inputs) - 1)
        return [elementwise(cupy.spec, (*inputs, *numbers, out), out.shape, 128, True)], cupy
    if (choice.op, rung) == ("rsub_", "before"):
        into_new = LOOPS["aten"](op, H100, aligned, new, *inputs)
        return [into_new, copy_launch(H100, aligned, x, new)], None
    return [LOOPS[rung](op, H100, aligned, out, *inputs)], None


def _equal(rung: str, aligned: int, a: Layout, b: Layout) -> list[Launch]:
    same = functor("Same", a.dtype, EQUAL_CUPY.preamble)
    if rung == "tuned":
        return [all_launch(same, H100, aligned, a, b)]
    if rung == "cupy":
        pieces = in_rows([a, b])
        spec = EQUAL_CUPY.spec
        return [
            reduction(spec, (x, y, rows), axes, True) for rows, axes, ((x, _), (y, _)) in pieces
        ]
    flags = result_layout("equal", torch.uint8, a, b)
    launches = [LOOPS[rung](same, H100, aligned, flags, a, b)]
    while flags.count > 1:
        launch, flags = history.reduce_launch(rung, H100, flags)
        launches.append(launch)
    return launches


def _sampler(choice: Choice, aligned: int, x: Layout, *p: Layout) -> tuple[list[Launch], Any]:
    size = 0 if p else threads_for_packs(H100, aligned, x)
    if choice.op == "geometric_":
        op = geometric.functor_for(chance(choice.layout), x.dtype)
        cupy = geometric.cupy_kernel(x.dtype, size > 0)
    else:
        op = functor("BernoulliOfArray" if p else "Bernoulli", x.dtype, bernoulli.SOURCE)
        cupy = bernoulli.CUPY_OF_ARRAY if p else bernoulli.CUPY_IN_PACKS if size else bernoulli.CUPY
    if choice.rung == "cupy":
        numbers = [None] * (len(cupy.parameters) - len(p) - 1)
        launch = elementwise(cupy.spec, (*numbers, *p, x), (size,) if size else x.shape, 128, True)
    elif choice.rung == "tuned":
        launch = fill_launch(op, H100, aligned, x, *p)
    else:
        launch, _ = history.fill_launch(choice.op, choice.rung, H100, x, *p)
    in_range = functor("IsProbability", x.dtype, bernoulli.SOURCE)
    return [*(all_launch(in_range, H100, aligned, each) for each in p), launch], cupy


def _kernel(launch: Launch, cupy: Any) -> Kernel:
    blocks, threads = launch.grid[0], launch.block[0]
    grid = f"{blocks:,} {'blocks' if blocks > 1 else 'block'} of {threads:,} threads"
    if launch.grids == "resident" and blocks > 1:
        grid += ", or as many of them as the card runs at once"
    from_strings = cupy and launch.name == cupy.name
    return Kernel(launch.name, launch.source, grid, _as_python(cupy) if from_strings else "")


def _as_python(kernel: Any) -> str:
    strings = {
        side: ", ".join(
            f"{'raw ' if p.raw else ''}{p.type} {p.name}"
            for p in kernel.parameters
            if p.output == output
        )
        for side, output in [("in_params", False), ("out_params", True)]
    }
    names = ("operation", "map_expr", "reduce_expr", "post_map_expr", "identity", "name")
    strings |= {name: getattr(kernel, name) for name in names if hasattr(kernel, name)}
    quoted = {
        name: f'"""{text}"""' if "\n" in text else f'"{text}"' for name, text in strings.items()
    }
    lines = "".join(f"    {name}={text},\n" for name, text in quoted.items())
    preamble = re.findall(r'#line 1 "(.+)"', kernel.preamble)[0]
    return f'{type(kernel).__name__}(\n{lines}    preamble=source("{preamble}"),\n)'
