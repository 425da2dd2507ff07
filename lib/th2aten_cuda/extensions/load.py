"""ta.load_inline and ta.load."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from functools import cache, partial, wraps
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

from th2aten_cuda import cache as kernel_cache
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.extensions import registry
from th2aten_cuda.extensions.request import Request, lacking
from th2aten_cuda.gpu.choice import device_name
from th2aten_cuda.programs.run import check_sources

Strings = str | Sequence[str] | None
_runtimes: dict[Path, Any] = {}


def load_inline(
    name: str,
    cpp_sources: Strings,
    cuda_sources: Strings = None,
    functions: Strings | Mapping[str, str] = None,
    *,
    with_pytorch_error_handling: bool = True,
    no_implicit_headers: bool = False,
    use_pch: bool = False,
    **options: Any,
) -> Any:
    """Build C++ and CUDA strings into a module, as torch.utils.cpp_extension.load_inline does.

    `cpp_sources` declares the `functions` that the module gets, and `cuda_sources` defines them.
    With no GPU they run on CPU tensors, checked. `options` are those of `ta.load`.

    >>> cuda = '''__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
    ... void twice_(torch::Tensor x) { twice<<<1, x.numel()>>>(x.data_ptr<float>()); }'''
    >>> module = ta.load_inline("mine", "void twice_(torch::Tensor x);", cuda, ["twice_"])
    >>> module.twice_(x := torch.ones(3))
    >>> x
    tensor([2., 2., 2.])
    """
    files: dict[str, str] = {}

    def included(label: str, sources: Strings, *headers: str) -> str:
        """Each string is a file of its own, so that messages count its lines from 1."""
        texts = _strings(label, sources)
        own = {label + (f"[{k}]" if texts[1:] else ""): text for k, text in enumerate(texts)}
        files.update(own)
        first = [] if no_implicit_headers else [f"#include <{header}>\n" for header in headers]
        return "".join([*first, *(f'#include "{each}"\n' for each in own)])

    main = included("cpp_sources", cpp_sources, "torch/extension.h")
    if functions is not None:
        main += _module(functions, with_pytorch_error_handling)
    files["main.cpp"] = main
    if cuda_sources:
        files["cuda.cu"] = included("cuda_sources", cuda_sources, "torch/types.h", "cuda_runtime.h")
    folder = _folder(files)
    for file, text in files.items():
        _write_once(folder / file, text.removeprefix("\ufeff") + "\n")
    return load(
        name, [folder / each for each in ("main.cpp", "cuda.cu") if each in files], **options
    )


def load(
    name: str,
    sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    extra_cflags: Strings = None,
    extra_cuda_cflags: Strings = None,
    *,
    extra_ldflags: Strings = None,
    extra_include_paths: Strings = None,
    build_directory: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    is_python_module: bool = True,
    keep_intermediates: bool = True,
    device: str = "auto",
) -> Any:
    """Build .cpp and .cu files into a module, as torch.utils.cpp_extension.load does.

    `device` says what the CUDA is built for: "auto" takes the GPU if there is one. Ops that
    TORCH_LIBRARY defines appear in `torch.ops`, in place of those of an earlier build. Unless it
    `is_python_module`, the result is the library's path.

        module = ta.load("mine", ["binding.cpp", "kernels.cu"])
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"load: name must be letters, digits and _, as in C, not {name!r}")
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    check_sources(paths := [Path(source).resolve() for source in listed])
    request = Request(
        name,
        tuple(paths),
        _strings("extra_cflags", extra_cflags),
        _strings("extra_cuda_cflags", extra_cuda_cflags),
        _strings("extra_ldflags", extra_ldflags),
        _strings("extra_include_paths", extra_include_paths),
        is_python_module,
    )
    if (device := device_name(device)) == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    on_gpu = device == "cuda" and (request.has_cuda or bool(with_cuda))
    if missing := lacking("cuda" if on_gpu else "cpu"):
        raise CompileError(f"{name} cannot be built here. {missing}")
    if request.has_cuda and not on_gpu:
        path, module = _for_the_cpu(request)
    else:
        from th2aten_cuda.extensions import native

        folder = Path(build_directory) if build_directory else _folder(request)
        build = partial(native.build, request, folder, verbose, on_gpu)
        made = _with_progress(name, lambda step: build())
        path, module = (made.__file__, made) if is_python_module else (made, None)
        if module and request.has_cuda:
            _simulate_on_the_cpu(module, request)
    registry.register(name, str(path), cuda_is_cpu=request.has_cuda and not on_gpu)
    return module or str(path)


def _for_the_cpu(request: Request) -> tuple[Path, ModuleType | None]:
    from th2aten_cuda.extensions import emulated
    from th2aten_cuda.extensions.runtime import TensorRuntime

    built = _with_progress(request.name, partial(emulated.build, request))
    if (path := built.library) not in _runtimes:
        _runtimes[path] = TensorRuntime(built)
    return path, emulated.loaded(path, request.name, _runtimes[path], request.is_python_module)


def _simulate_on_the_cpu(module: ModuleType, request: Request) -> None:
    """Inside ta.simulate, a GPU's module calls the CPU's build of the same code."""
    twin = cache(lambda: _for_the_cpu(request)[1])

    def either(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return (getattr(twin(), name) if SIMULATOR.get() else function)(*arguments, **keywords)

        return call

    for name, value in list(vars(module).items()):
        if isinstance(value, BuiltinFunctionType):
            setattr(module, name, either(name, value))


def _with_progress(name: str, build: Callable[[Callable[[str], None]], Any]) -> Any:
    """While `build` runs, show on one line what it last said that it was doing."""
    steps, began, shown = ["with torch's builder"], time.monotonic(), ""
    worker = futures.ThreadPoolExecutor(1)
    running = worker.submit(build, steps.append)
    try:
        while not futures.wait([running], 1).done:
            text = f"Building {name}: {steps[-1]} ({time.monotonic() - began:.0f} s)"
            print("\r" + text.ljust(len(shown)), end="", file=sys.stderr, flush=True)
            shown = text
        return running.result()
    finally:
        worker.shutdown(wait=False)
        if shown:
            print("\r" + " " * len(shown), end="\r", file=sys.stderr, flush=True)


def _module(functions: str | Sequence[str] | Mapping[str, str], handles_errors: bool) -> str:
    names = _strings("functions", list(functions) if isinstance(functions, Mapping) else functions)
    lines = []
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError(f"load_inline: {name!r} in functions is not the name of a function")
        about = functions[name] if isinstance(functions, Mapping) else name
        escaped = "".join(f"\\{byte:03o}" for byte in about.encode())
        function = f"torch::wrap_pybind_function({name})" if handles_errors else name
        lines.append(f'  m.def("{name}", {function}, "{escaped}");\n')
    return f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{''.join(lines)}}}\n"


def _strings(what: str, given: Any) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else given or ()
    if not isinstance(listed, Sequence) or not all(
        isinstance(x, str | os.PathLike) for x in listed
    ):
        raise TypeError(f"{what} must be a string or a list of strings, not {given!r}")
    return tuple(map(str, listed))


def _folder(key: object) -> Path:
    return (
        kernel_cache.folder() / "extensions" / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
    )


def _write_once(path: Path, text: str) -> None:
    """A newer date would have torch's builder start again."""
    if not path.is_file() or path.read_bytes() != text.encode():
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f"{path.name}.{os.getpid()}")
        scratch.write_bytes(text.encode())
        scratch.replace(path)
