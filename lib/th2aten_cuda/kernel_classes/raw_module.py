"""cupy.RawModule: kernels that share their `__constant__` and `__device__` variables."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import torch

from th2aten_cuda import signature
from th2aten_cuda.arrays.layout import CPU
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.kernel_classes.module_globals import TITLE, Globals
from th2aten_cuda.kernel_classes.raw import RawKernel
from th2aten_cuda.kernel_classes.raw_code import RawCode, default_device, raw_code
from th2aten_cuda.kernel_classes.spec import KernelSpec


class RawModule:
    """CUDA C with several kernels, and variables. Takes cupy.RawModule's arguments.

    `name_expressions` lists the instances of templates that `get_function` will be asked for.
    As in CuPy, modules that are made from the same arguments are one, and share their variables.

    >>> code = '''__constant__ float weights[2];
    ... template <class T> __global__ void weigh(T* x) { x[threadIdx.x] *= weights[threadIdx.x]; }
    ... '''
    >>> module = ta.RawModule(code=code, name_expressions=["weigh<float>"])
    >>> module.get_global("weights")[:] = torch.tensor([2.0, 3.0])
    >>> x = torch.ones(2)
    >>> module.get_function("weigh<float>")((1,), (2,), (x,))
    >>> x
    tensor([2., 3.])
    """

    def __init__(
        self,
        code: str | None = None,
        *,
        path: str | None = None,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Sequence[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if path is not None:
            raise ValueError(
                f"{TITLE}: path= names a cubin or PTX, which only a GPU runs. Pass CUDA C as "
                "code=, or use cupy.RawModule"
            )
        if isinstance(name_expressions, str):
            raise TypeError(f"{TITLE}: name_expressions must be a list: [{name_expressions!r}]")
        self.name_expressions = tuple(name_expressions or ())
        if self.name_expressions and backend == "nvcc":
            raise ValueError(f'{TITLE}: CuPy takes no name_expressions with backend="nvcc"')
        self._code = raw_code(
            TITLE,
            code,
            options,
            backend,
            translate_cucomplex=translate_cucomplex,
            enable_cooperative_groups=enable_cooperative_groups,
            jitify=jitify,
        )
        self.code, self.options, self.backend = self._code.code, self._code.options, backend
        self._globals = _globals(self._code, self.name_expressions)

    @property
    def cupy(self) -> Any:
        """The cupy.RawModule that GPU operands run. Its `get_global` gives CuPy's pointer."""
        return self._code.cupy_module(self.name_expressions)

    def compile(self) -> None:
        """Raise ta.CompileError now if the code has an error, and not when it is first used."""
        self._code.parameter_types(signature.variable_probe("char"), default_device(), TITLE)

    def get_function(self, name: str) -> RawKernel:
        """The `__global__` function `name`, such as "scale" or "ops::tile<16>", as a RawKernel."""
        if "<" in name and name not in self.name_expressions:
            raise ValueError(
                f"{TITLE}: `{name}` is an instance of a template, so name_expressions must list "
                f"it, spelt the same way. It lists {list(self.name_expressions)}"
            )
        kernel = _ModuleKernel(self, name)
        kernel.parameter_types(default_device())
        return kernel

    def get_global(self, name: str) -> torch.Tensor:
        """The `__constant__` or `__device__` variable `name`, as a tensor of its shape and dtype.

        What you write to the tensor, the module's kernels read on either device; what they write,
        it shows. A vector type or a struct adds a last dimension, of its items or of its bytes.
        The tensor is on the device of the module's last launch, or else on the GPU if there is one.
        """
        try:
            return self._globals.tensor(name)
        except CompileError:
            self.compile()
            raise ValueError(f"{TITLE}: the code has no variable named `{name}`") from None


_globals = cache(Globals)


class _ModuleKernel(RawKernel):
    def __init__(self, module: RawModule, name: str) -> None:
        self._module = module
        self._adopt(module._code, name)

    @property
    def cupy(self) -> Any:
        return _cupy_function(self.spec, self._code, self._module.name_expressions)

    def _on_cupy(self, *arguments: Any, **options: Any) -> None:
        import cupy

        with self._module._globals.on(cupy.cuda.get_device_id()):
            super()._on_cupy(*arguments, **options)

    def _on_cpu(self, *arguments: Any) -> None:
        with self._module._globals.on(CPU):
            super()._on_cpu(*arguments)


@lru_cache(maxsize=4096)
def _cupy_function(spec: KernelSpec, code: RawCode, listed: tuple[str, ...]) -> Any:
    name = spec.name if spec.name in listed else code.gpu_symbol(spec.name)
    return code.cupy_module(listed).get_function(name or spec.name)
