"""cupy.RawKernel, on any operands."""

import math
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from th2aten_cuda.arrays.dtypes import NAMES, number
from th2aten_cuda.arrays.layout import CPU, Layout
from th2aten_cuda.arrays.operands import (
    Operand,
    is_array,
    mark_written,
    read,
    require_same_device,
    writable,
)
from th2aten_cuda.cpu import program
from th2aten_cuda.dispatch import SIMULATOR, run, target
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.kernel_classes import on_gpu
from th2aten_cuda.kernel_classes.call import refuse_stream, whole
from th2aten_cuda.kernel_classes.generate import defines
from th2aten_cuda.launch import Argument, Buffer, CupyCall, Dim3, Launch, UserKernel, Value
from th2aten_cuda.signature import ParameterType
from th2aten_cuda.source import labelled, without_comments


class RawKernel:
    """A whole CUDA C kernel, launched on a grid of your choice. Takes cupy.RawKernel's arguments.

    GPU operands run CuPy's class. On CPU operands, the grid's threads take turns.
    """

    # Set it to launch with more than 48 KB of shared memory.
    max_dynamic_shared_size_bytes: int | None = None

    def __init__(
        self,
        code: str,
        name: str,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        **kwargs: Any,
    ) -> None:
        self.code, self.name = code.removeprefix("\ufeff"), name  # a file may begin with that mark
        self.kwargs = {"options": options, "backend": backend, **kwargs}

    @cached_property
    def cupy(self) -> Any:
        """The cupy.RawKernel that GPU operands run."""
        import cupy

        return cupy.RawKernel(self.code, self.name, **self.kwargs)

    def __call__(
        self, grid: Sequence[int], block: Sequence[int], args: Sequence[Any], **options: Any
    ) -> None:
        """Launch `grid` blocks of `block` threads. An array arrives as a bare pointer."""
        blocks, threads = self._dim3("grid", grid), self._dim3("block", block)
        if math.prod(threads) > 1024:
            raise ValueError(f"{self.name}: a block has at most 1,024 threads, not {block}")
        on_cupy = partial(self._on_cupy, blocks, threads, **options)
        if on_gpu.all_cupy(args):
            return on_gpu.call_directly(on_cupy, args)
        args = [_without_records(arg) for arg in args]
        names = _names(self.code, self.name, len(args))
        arrays = {k: read(self.name, names[k], x) for k, x in enumerate(args) if is_array(x)}
        if not arrays:
            raise TypeError(f"{self.name}: at least one argument must be an array")
        first, where = next((names[k], x.layout) for k, x in arrays.items())
        for k, operand in arrays.items():
            require_same_device(self.name, first, where, names[k], operand.layout)
        text = _text(self.code, tuple(self.kwargs["options"]))
        parameters = self._parameters(text, where.device)
        if parameters is not None and len(parameters) != len(args):
            raise TypeError(f"{self.name} takes {len(parameters)} arguments, not {len(args)}")
        values: list[Any] = []
        outputs = []
        for k, (name, arg) in enumerate(zip(names, args, strict=True)):
            parameter = parameters[k] if parameters else None
            values.append(arrays[k] if k in arrays else self._scalar(name, arg))
            if parameter:
                _check_fit(self.name, name, parameter, arg, values[k])
            if k in arrays and not (parameter and parameter.const):
                values[k] = writable(self.name, name, arg)
                outputs.append(k)
        try:
            if where.device != CPU:
                return on_gpu.call(on_cupy, where, values)
            kinds = tuple(v.layout if k in arrays else v.dtype for k, v in enumerate(values))
            shape = (blocks, threads, self._shared_bytes(**options))
            launch = _describe(
                text, self.name, *shape, names, kinds, tuple(outputs), self._origin()
            )
            run(launch, where, *[v if k in arrays else v.tobytes() for k, v in enumerate(values)])
        finally:
            for k in outputs:
                mark_written(args[k], values[k])

    def _on_cupy(self, blocks: Dim3, threads: Dim3, *values: Any, **options: Any) -> None:
        if self.max_dynamic_shared_size_bytes is not None:  # CuPy keeps it for each device
            self.cupy.max_dynamic_shared_size_bytes = self.max_dynamic_shared_size_bytes
        self.cupy(blocks, threads, values, **options)

    def _origin(self) -> CupyCall:
        return CupyCall(
            (("code", self.code),),
            tuple(self.kwargs["options"]),
            max_dynamic_shared=self.max_dynamic_shared_size_bytes,
            other_compiler=self.kwargs["backend"] != "nvrtc" or bool(self.kwargs.get("jitify")),
        )

    def _parameters(self, text: str, device: int) -> list[ParameterType] | None:
        """Ask the compiler. CUDA checks nothing, so a mismatch would be garbage."""
        if device == CPU:
            build = program.Build(text, self.name, self.name, traced=bool(SIMULATOR.get()))
            return program.load(build).parameters
        if self._origin().other_compiler:
            return None  # it may use what NVRTC alone cannot read
        return nvrtc.parameters(text, self.name, target(device).capability, *self.kwargs["options"])

    def _scalar(self, name: str, value: Any) -> Any:
        """CuPy passes a Python int as int64 and a Python float as float64."""
        plain = isinstance(value, np.generic)
        return value if plain else np.asarray(number(self.name, name, value))[()]

    def _shared_bytes(self, shared_mem: int = 0, stream: Any = None) -> int:
        refuse_stream(self.name, stream)
        if (size := whole(self.name, "shared_mem", shared_mem)) < 0:
            raise ValueError(f"{self.name}: shared_mem must be 0 or more bytes, not {shared_mem}")
        return size

    def _dim3(self, what: str, sizes: Sequence[int]) -> Dim3:
        if not isinstance(sizes, Sequence) or not 1 <= len(sizes) <= 3:
            raise TypeError(f"{self.name}: {what} must be a tuple of 1 to 3 sizes, not {sizes!r}")
        x, y, z, *_ = *(whole(self.name, f"a {what} size", size) for size in sizes), 1, 1
        if not all(0 < size < 2**31 for size in (x, y, z)):
            raise ValueError(f"{self.name}: {what} sizes must be from 1 to 2**31 - 1, not {sizes}")
        return x, y, z


@lru_cache(maxsize=4096)
def _text(code: str, options: tuple[str, ...]) -> str:
    # Undefined, it would compare as 0, and the code for every real GPU would drop out unseen.
    compared = re.search(r"__CUDA_ARCH__\s*[<>=]", code) and not re.search(r"\b(_*asm|w?mma)", code)
    h100 = "#ifndef __CUDA_ARCH__\n#define __CUDA_ARCH__ 900\n#endif\n" if compared else ""
    return h100 + defines(options) + labelled("code", code)


def _without_records(arg: Any) -> Any:
    """One NumPy record is a struct's value, as in CuPy. An array of them arrives as its bytes."""
    if not isinstance(arg, np.ndarray) or not arg.dtype.names:
        return arg
    return arg.flat[0] if arg.size == 1 else arg.view(np.uint8)


@lru_cache(maxsize=4096)
def _names(code: str, kernel: str, count: int) -> tuple[str, ...]:
    """What messages call the arguments: their names in the code, unless a macro hides them."""
    name = re.escape(kernel.partition("<")[0])
    found = re.search(rf"\b{name}\s*\(([^()]*)\)\s*{{", without_comments(code))
    names = (
        re.findall(r"(\w+)\s*(?:\[[^,]*)?(?:,|$)", re.sub("<.*?>", "", found[1])) if found else []
    )
    return tuple(names if len(names) == count else (f"argument {k}" for k in range(count)))


@lru_cache(maxsize=4096)
def _describe(
    text: str,
    name: str,
    grid: Dim3,
    block: Dim3,
    shared_bytes: int,
    names: tuple[str, ...],
    kinds: tuple[Layout | np.dtype, ...],
    outputs: tuple[int, ...],
    origin: CupyCall,
) -> Launch:
    arguments = tuple(
        Argument(f"{NAMES[kind.dtype].c}*", (Buffer(names[k], kind, k in outputs),))
        if isinstance(kind, Layout)
        else Argument(kind.name, (Value(names[k]),))
        for k, kind in enumerate(kinds)
    )
    return Launch(
        text, name, grid, block, arguments, shared_bytes, user=UserKernel(name, cupy=origin)
    )


def _check_fit(kernel: str, name: str, parameter: ParameterType, arg: Any, value: Any) -> None:
    item, array = parameter.item, isinstance(value, Operand)
    if array != parameter.pointer:
        wanted = "a pointer" if parameter.pointer else "no pointer"
        raise TypeError(f"{kernel}: `{name}` is {wanted}, so it cannot take a {type(arg).__name__}")
    given = NAMES[value.layout.dtype].numpy if array else value.dtype
    if array:
        if item is not None and not _reads_as(given, item):
            fix = f"pass an array of {item}, or a view as that if the bits are meant"
            raise TypeError(f"{kernel}: `{name}` would misread {given}; {fix}")
    elif item is None or parameter.size != item.itemsize:  # a struct or a vector, as its bytes
        if given.itemsize != parameter.size:
            raise TypeError(
                f"{kernel}: `{name}` has {parameter.size} bytes, and would misread the "
                f"{given.itemsize} of {given}; pass a NumPy record of its size"
            )
    elif given != item and (
        item.kind not in "iub" or given.kind not in "iub" or given.itemsize < item.itemsize
    ):
        raise TypeError(f"{kernel}: `{name}` would misread {given}; pass np.{item}({arg})")
    elif item.kind in "iub" and int(value.astype(item)) != int(value):
        raise TypeError(
            f"{kernel}: `{name}` is {item}, which cannot hold {arg}; declare a type that can"
        )


def _reads_as(given: np.dtype, declared: np.dtype) -> bool:
    if declared.kind not in "iub":
        return given == declared
    # Reading an array's bits as integers is a common trick.
    return given.itemsize == declared.itemsize or declared.itemsize == 1 or given.itemsize < 4
