"""The code of a raw kernel or a module, with its options, as each back end is given it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from th2aten_cuda.arrays.layout import CPU
from th2aten_cuda.cpu import program
from th2aten_cuda.dispatch import SIMULATOR, target
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.kernel_classes import on_gpu
from th2aten_cuda.kernel_classes.includes import with_includes
from th2aten_cuda.kernel_classes.spec import KernelSpec, defines, parse_options
from th2aten_cuda.launch import H100
from th2aten_cuda.signature import ParameterType
from th2aten_cuda.source import labelled


class RawCode(NamedTuple):
    code: str
    options: tuple[str, ...]
    backend: str
    flags: tuple[str, ...]  # those of CuPy's keywords that are True

    @property
    def other_compiler(self) -> bool:
        """Whether the code may use what NVRTC alone cannot read."""
        return self.backend != "nvrtc" or bool({"jitify", "translate_cucomplex"} & set(self.flags))

    def spec(self, name: str = "") -> KernelSpec:
        """For the present state of the files that it includes."""
        return with_includes(KernelSpec(name, (), True, self.options, (("code", self.code),)))

    def library(self, name: str, title: str = "") -> program.Program:
        """The CPU's build of the function `name`."""
        text, traced = source_of(self.spec(name)), bool(SIMULATOR.get())
        return program.load(program.Build(text, name, title or name, traced=traced))

    def parameter_types(self, name: str, device: int, title: str = "") -> list[ParameterType]:
        """Compile it for that device, and give the C type of each parameter of that function."""
        if device == CPU:
            return self.library(name, title).parameters
        spec, arch = self.spec(name), target(device).capability
        return nvrtc.parameters(source_of(spec), name, arch, *_for_nvrtc(spec).options, title=title)

    def gpu_symbol(self, name: str) -> str | None:
        """What the driver calls the kernel `name`, unless NVRTC alone cannot tell."""
        if self.other_compiler:
            return None
        device = torch.cuda.current_device() if torch.cuda.is_available() else CPU
        arch = (H100 if device == CPU else target(device)).capability
        options = _for_nvrtc(self.spec(name)).options
        return nvrtc.lowered_name(labelled("code", self.code), name, arch, *options)

    def cupy_arguments(self) -> dict[str, Any]:
        """For cupy.RawKernel and cupy.RawModule."""
        spec = self.spec()
        if self.backend == "nvrtc" and "jitify" not in self.flags:
            spec = _for_nvrtc(spec)
        given = {"code": dict(spec.texts)["code"], "options": spec.options, "backend": self.backend}
        return given | dict.fromkeys(self.flags, True)

    def cupy_module(self, name_expressions: Sequence[str]) -> Any:
        import cupy

        return cupy.RawModule(name_expressions=name_expressions or None, **self.cupy_arguments())


def raw_code(
    title: str, code: object, options: Sequence[str], backend: str, **flags: Any
) -> RawCode:
    """From a user's arguments."""
    if not isinstance(code, str):
        raise TypeError(f"{title}: code must be a string of CUDA C, not {type(code).__name__}")
    if backend not in ("nvrtc", "nvcc"):
        raise ValueError(f'{title}: backend must be "nvrtc" or "nvcc", not {backend!r}')
    code = code.removeprefix("\ufeff")  # a file may begin with that mark
    true = tuple(flag for flag, value in flags.items() if value)
    return RawCode(code, parse_options(title, options), backend, true)


def default_device() -> int:
    """For a call that has no array: the GPU, if there is one and CuPy is installed."""
    on_cpu = SIMULATOR.get() or not (torch.cuda.is_available() and nvrtc.available())
    return CPU if on_cpu else torch.cuda.current_device()


@lru_cache(maxsize=4096)
def source_of(spec: KernelSpec) -> str:
    """A Launch's `source`."""
    return defines(spec.options) + labelled("code", dict(spec.texts)["code"])


_for_nvrtc = lru_cache(maxsize=4096)(on_gpu.with_prelude)
