"""Builds a CUDA extension for the CPU, against torch's real headers. programs/ runs its CUDA."""

import contextlib
import hashlib
import importlib.util
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import ModuleType

import torch

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.extensions.request import HEADERS, PYTHON_HEADERS, TORCH, Request
from th2aten_cuda.extensions.runtime import TensorRuntime
from th2aten_cuda.files import HOST_HEADERS
from th2aten_cuda.programs import bridge
from th2aten_cuda.programs.build import HOST_FLAGS, Built, Recipe, pool
from th2aten_cuda.programs.build import build as build_host_code
from th2aten_cuda.programs.host_text import HostText
from th2aten_cuda.programs.unit import run_compiler

STANDARD = "gnu++17" if torch.__version__ < "2.12" else "gnu++20"  # as torch's own builder has it
INCLUDES = (TORCH / "include", TORCH / "include/torch/csrc/api/include", PYTHON_HEADERS, HEADERS)
SYSTEM = [word for folder in INCLUDES for word in ("-isystem", str(folder))]
# What th2aten_torch_cuda.h stands in for.
CUDA_HEADERS = (
    *(f"c10/cuda/CUDA{x}.h" for x in ("Exception", "Stream", "Guard", "Functions", "Macros")),
    *("c10/cuda/CUDAMathCompat.h", "c10/cuda/CUDACachingAllocator.h", "ATen/cuda/Exceptions.h"),
    *(f"ATen/cuda/CUDA{x}" for x in ("Context.h", "ContextLight.h", "Utils.h", "ApplyUtils.cuh")),
    *("ATen/cuda/Atomic.cuh", "ATen/cuda/DeviceUtils.cuh", "ATen/cuda/detail/KernelUtils.h"),
    *("THC/THCAtomics.cuh", "THC/THCDeviceUtils.cuh"),
)
IN_THE_PRELUDE = ("torch/extension.h", "torch/torch.h", "torch/all.h")
STAND_INS = dict.fromkeys(CUDA_HEADERS + IN_THE_PRELUDE, "") | {
    "ATen/native/cuda/Loops.cuh": "#error ATen's own loops, such as gpu_kernel, need a GPU.\n"
}
RENAMED = {
    **{"is_cuda": "is_cpu", "kCUDA": "kCPU", '"cuda"': '"cpu"', '"cuda:0"': '"cpu"'},
    **{"__assert_fail": "host_assert_fail", "__assert_rtn": "host_assert_rtn"},
}
GIVES_AN_ADDRESS = re.compile(r"(\w+_)?(data_ptr|accessor\d*)|data")


def build(request: Request, step: Callable[[str], None]) -> Built:
    """`step` is told what it is doing."""
    step("torch's headers, which takes a minute the first time")
    tensors = pool.submit(_compiled, Path(__file__).with_name("tensors.cpp"), ".o", "-c")
    light, whole = pool.map(_prelude, ("th2aten_aten.h", "th2aten_torch.h"))
    # The user's macros come after the precompiled header, which must not depend on them.
    common = "#define TORCH_API_INCLUDE_EXTENSION_H\n#include <th2aten_torch_cuda.h>\n"
    # For a module that is written by hand. All else is hidden.
    common += (
        f'extern "C" [[gnu::visibility("default")]] struct _object* PyInit_{request.name}();\n'
    )
    common += f"#define TORCH_EXTENSION_NAME {request.name}\n#ifdef __CUDACC__\n"
    macros = f"{common}{_defines(request.cuda_cflags)}#else\n{_defines(request.cflags)}#endif\n"
    folders = [*request.include_paths, *_options("-I", request.cflags + request.cuda_cflags)]
    libraries = [f"-L{TORCH / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"]
    libraries += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    libraries += [flag for flag in _split(request.ldflags) if not re.match(r"-l(cu|nv)", flag)]
    recipe = Recipe(
        flags=[f"-I{each}" for each in folders if not Path(each, "cuda_runtime_api.h").exists()],
        standard=STANDARD,
        prelude=lambda path: whole,
        stand_ins=STAND_INS,
        last_header=macros,
        renamed=RENAMED,
        edit=_edit,
        device_head=(HEADERS / "th2aten_torch_device.h").read_text(encoding="utf-8"),
        link=[tensors.result(), *libraries],
    )
    step("your host code")
    with contextlib.suppress(CompileError):  # all of torch takes four times as long to build on
        quick = recipe._replace(prelude=lambda path: light if path.suffix == ".cu" else whole)
        return build_host_code(request.sources, quick)
    return build_host_code(request.sources, recipe)


def _prelude(header: str) -> list[object]:
    if compiler().defines("__clang__"):
        return [*SYSTEM, "-include", HEADERS / header]
    precompiled = _compiled(HEADERS / header, ".h.gch", "-x", "c++-header")
    return [*SYSTEM, "-fpch-preprocess", "-include", precompiled.with_suffix("")]


@cache
def loaded(path: Path, name: str, runtime: TensorRuntime, is_module: bool) -> ModuleType | None:
    bridge.load(runtime, runtime.raise_in_host_code)
    if not is_module:
        return None
    unique = hashlib.sha256(str(path).encode()).hexdigest()[:16]  # pybind11 caches by name
    spec = importlib.util.spec_from_file_location(f"th2aten_{unique}.{name}", path)
    assert spec and spec.loader
    try:
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    except ImportError as error:
        advice = "Name its functions in functions=, or pass is_python_module=False."
        has_no_module = "export function" in str(error)
        raise CompileError(
            f"{name} cannot be imported. {advice if has_no_module else error}"
        ) from None
    return module


def _edit(host: HostText) -> None:
    """Make CUDA mean the CPU, keep Python alive, and note each tensor whose address is taken."""
    words = host.words
    for k in list(host.host_code()):
        is_member, is_call = words[k - 1] in (".", "->"), words[k + 1] in ("(", "<")
        if words[k] == "CUDA" and words[k - 2] in ("DeviceType", "Backend", "DispatchKey"):
            if words[k - 6] != "make_optional":  # that is TORCH_LIBRARY_IMPL's, and moved later
                host.replaced[k] = "CPU"
        elif words[k] == "cuda" and is_member and is_call:
            host.replaced[k] = "cpu"
        elif words[k : k + 5] == ["type", "(", ")", ".", "is_cuda"]:  # which has no `is_cpu`
            host.replaced[k] = "device"
        elif words[k] in ("exit", "abort") and is_call and not is_member:
            host.replaced[k] = "host_exit"
        elif is_member and is_call and GIVES_AN_ADDRESS.fullmatch(words[k]):
            note = "noted" if words[k - 1] == "." else "noted_through"
            host.insert(host.parser.start_of_operand(k - 1), f" host::{note}(")
            host.insert(k - 1, ")")


def _compiled(source: Path, suffix: str, *how: str) -> Path:
    flags = [f"-std={STANDARD}", *HOST_FLAGS, "-w", *SYSTEM, "-isystem", HOST_HEADERS, *how]

    def make(out: Path) -> None:
        done = run_compiler(*flags, source, "-o", out)
        if done.returncode:
            raise CompileError(f"{compiler().name} cannot compile torch's headers.", done.stderr)

    shared = "th2aten_registry.h", "th2aten_aten.h"
    texts = [each.read_bytes() for each in (source, *(HEADERS / name for name in shared))]
    key = f"{compiler().macros} {torch.__version__} {torch.version.git_version} {flags} {texts}"
    return cached(key, suffix, make)


def _split(flags: Iterable[str]) -> list[str]:
    """torch's builder hands them to a shell."""
    return shlex.split(" ".join(flags))


def _options(name: str, flags: Iterable[str]) -> list[str]:
    """The values of `-Ia` and of `-I b`."""
    return re.findall(rf"(?m)^{name}\n?(.+)", "\n".join(_split(flags)))


def _defines(flags: Iterable[str]) -> str:
    pairs = (each.partition("=") for each in _options("-D", flags))
    return "".join(f"#define {name} {value if sign else 1}\n" for name, sign, value in pairs)
