"""cupy.RawKernel, on any operands."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.arrays.layout import CPU, Layout, layout_of
from th2aten_cuda.arrays.operands import Operand, mark_written, require_same_device, writable
from th2aten_cuda.dispatch import run
from th2aten_cuda.kernel_classes import on_gpu
from th2aten_cuda.kernel_classes.call import as_integer, refuse_stream
from th2aten_cuda.kernel_classes.cupy_errors import invoke
from th2aten_cuda.kernel_classes.listing import Compilable
from th2aten_cuda.kernel_classes.raw_arguments import (
    RawArgument,
    Strided,
    check_type,
    read_argument,
)
from th2aten_cuda.kernel_classes.raw_code import RawCode, default_device, raw_code, source_of
from th2aten_cuda.kernel_classes.spec import KernelSpec
from th2aten_cuda.launch import Argument, Buffer, CupyCall, Dim3, Launch, UserKernel, Value
from th2aten_cuda.signature import ParameterType, bare_name, declared_kernels

NULL = np.uint64(0)


class RawKernel(Compilable):
    """A whole CUDA C kernel, launched on a grid of your choice. Takes cupy.RawKernel's arguments.

    `name` is that of a `__global__` function in `code`, such as "scale" or "ops::tile<float, 16>".
    GPU operands run CuPy's class. On CPU operands, the grid's threads take turns.

    >>> code = '''__global__ void scale(float* x, float a, int n) {
    ...   int i = blockIdx.x * blockDim.x + threadIdx.x;
    ...   if (i < n) x[i] *= a;
    ... }'''
    >>> x = torch.ones(3)
    >>> ta.RawKernel(code, "scale")((1,), (32,), (x, np.float32(2), 3))
    >>> x
    tensor([2., 2., 2.])
    """

    # Set it to launch with more than 48 KB of shared memory.
    max_dynamic_shared_size_bytes: int | None = None

    def __init__(
        self,
        code: str,
        name: str,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        *,
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        jitify: bool | None = None,
    ) -> None:
        flags = {
            "translate_cucomplex": translate_cucomplex,
            "enable_cooperative_groups": enable_cooperative_groups,
            "jitify": jitify,
        }
        self._adopt(raw_code(name, code, options, backend, **flags), name)

    def _adopt(self, code: RawCode, name: str) -> None:
        self._code, self.name = code, name
        self.code, self.options, self.backend = code.code, code.options, code.backend

    @property
    def spec(self) -> KernelSpec:
        return self._code.spec(self.name)

    @property
    def cupy(self) -> Any:
        """The cupy.RawKernel that GPU operands run."""
        return _cupy_kernel(self.spec, self._code)

    def __call__(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[Any],
        *,
        shared_mem: int = 0,
        stream: Any = None,
    ) -> None:
        """Launch `grid` blocks of `block` threads, with `shared_mem` bytes of `extern` memory.

        An array in `args` arrives as a bare pointer, and None as a null one.
        """
        blocks, threads = self._dim3("grid", grid, least=0), self._dim3("block", block, least=1)
        if math.prod(threads) > 1024:
            raise ValueError(f"{self.name}: a block has at most 1,024 threads, not {block}")
        if (shared_mem := as_integer(self.name, "shared_mem", shared_mem)) < 0:
            raise ValueError(f"{self.name}: shared_mem must be 0 or more bytes, not {shared_mem}")
        if not isinstance(args, tuple | list) or isinstance(args, Strided):
            raise TypeError(f"{self.name}: args must be a tuple. With one argument, write (x,)")
        for_cupy = on_gpu.all_cupy([x.array if isinstance(x, Strided) else x for x in args])
        names = _argument_names(self.code, self.name, len(args))
        arguments = [
            read_argument(self.name, *pair, for_cupy) for pair in zip(names, args, strict=True)
        ]
        where = self._device_of(arguments)
        types = self.parameter_types(where.device)
        written = self._check(arguments, types, for_cupy)
        if 0 in blocks:
            return
        try:
            if where.device != CPU:
                launch = partial(
                    self._on_cupy, blocks, threads, shared_mem=shared_mem, stream=stream
                )
                values = [x.given if for_cupy else x.value for x in arguments]
                on_gpu.call(lambda *given: invoke(self.spec, launch, given), where, values)
            else:
                refuse_stream(self.name, stream)
                self._on_cpu(blocks, threads, shared_mem, where, arguments, written)
        finally:
            for k in written:
                if where.library == "torch":
                    mark_written(arguments[k].given, arguments[k].value)

    def _launches(self, *arguments: Any, **options: Any) -> list[Launch]:
        """Its code depends on no argument."""
        spec, one = self.spec, (1, 1, 1)
        cupy = CupyCall(spec.texts, spec.options, other_compiler=self._code.other_compiler)
        user = UserKernel(self.name, cupy=cupy)
        return [Launch(source_of(spec), self.name, one, one, (), user=user)]

    def parameter_types(self, device: int = CPU) -> list[ParameterType] | None:
        """Compile it for that device, and give the C type of each parameter if that can be told."""
        if device != CPU and self._code.other_compiler:
            return None
        return self._code.parameter_types(self.name, device)

    def _device_of(self, arguments: list[RawArgument]) -> Layout:
        """The layout of its first array. With no array it runs on the GPU, if there is one."""
        arrays = [x for x in arguments if isinstance(x.value, Operand)]
        for x in arrays:
            require_same_device(
                self.name, arrays[0].name, arrays[0].value.layout, x.name, x.value.layout
            )
        if arrays:
            return arrays[0].value.layout
        return layout_of("torch", default_device(), torch.uint8, (), ())

    def _check(
        self, arguments: list[RawArgument], types: list[ParameterType] | None, for_cupy: bool
    ) -> tuple[int, ...]:
        """Hold each argument against its parameter. Gives the positions of those it may write."""
        if types is not None and len(types) != len(arguments):
            raise TypeError(f"{self.name} takes {len(types)} arguments, not {len(arguments)}")
        written = []
        for k, argument in enumerate(arguments):
            if types:
                check_type(self.name, argument, types[k], for_cupy)
            if isinstance(argument.value, Operand) and not (types and types[k].const):
                written.append(k)
                if not for_cupy:
                    array = argument.given if argument.dtype else argument.value.array
                    arguments[k] = argument._replace(
                        value=writable(self.name, argument.name, array)
                    )
        return tuple(written)

    def _on_cupy(self, blocks: Dim3, threads: Dim3, *values: Any, **options: Any) -> None:
        if self.max_dynamic_shared_size_bytes is not None:  # CuPy keeps it for each device
            self.cupy.max_dynamic_shared_size_bytes = self.max_dynamic_shared_size_bytes
        self.cupy(blocks, threads, values, **options)

    def _on_cpu(
        self,
        blocks: Dim3,
        threads: Dim3,
        shared_bytes: int,
        where: Layout,
        arguments: list[RawArgument],
        written: tuple[int, ...],
    ) -> None:
        fields: list[Argument] = []
        given: list[Any] = []
        for k, (name, _, value, _) in enumerate(arguments):
            if isinstance(value, Operand):
                c_type = f"{NAMES[value.layout.dtype].c}*"
                fields.append(Argument(c_type, (Buffer(name, value.layout, k in written),)))
                given.append(value)
            else:
                scalar = NULL if value is None else value
                fields.append(Argument(scalar.dtype.name, (Value(name, scalar.itemsize),)))
                given.append(scalar.tobytes())
        spec = self.spec
        cupy = CupyCall(
            spec.texts,
            spec.options,
            max_dynamic_shared=self.max_dynamic_shared_size_bytes,
            other_compiler=self._code.other_compiler,
        )
        text, user = source_of(spec), UserKernel(self.name, cupy=cupy)
        launch = _launch(text, self.name, blocks, threads, tuple(fields), shared_bytes, user=user)
        run(launch, where, *given)

    def _dim3(self, what: str, sizes: Sequence[int], least: int) -> Dim3:
        if not isinstance(sizes, Sequence) or not 1 <= len(sizes) <= 3:
            raise TypeError(f"{self.name}: {what} must be a tuple of 1 to 3 sizes, not {sizes!r}")
        x, y, z, *_ = *(as_integer(self.name, f"a {what} size", size) for size in sizes), 1, 1
        if not all(least <= size < 2**31 for size in (x, y, z)):
            raise ValueError(
                f"{self.name}: {what} sizes must be from {least} to 2**31 - 1, not {sizes}"
            )
        return x, y, z


_launch = lru_cache(maxsize=4096)(Launch)  # equal launches are one object, which is built once


@lru_cache(maxsize=4096)
def _cupy_kernel(spec: KernelSpec, code: RawCode) -> Any:
    import cupy

    name = spec.name
    if code.backend == "nvcc" or (name.isidentifier() and code.gpu_symbol(name) == name):
        return cupy.RawKernel(name=name, **code.cupy_arguments())
    return code.cupy_module([name]).get_function(name)  # C++ has changed its name


@lru_cache(maxsize=4096)
def _argument_names(code: str, kernel: str, count: int) -> tuple[str, ...]:
    """What messages call the arguments: their names in the code, unless a macro hides them."""
    names = declared_kernels(code).get(bare_name(kernel), [])
    return tuple(names if len(names) == count else (f"argument {k}" for k in range(count)))
