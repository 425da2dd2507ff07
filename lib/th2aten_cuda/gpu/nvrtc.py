"""CUDA C to PTX and machine code, with NVRTC. It needs no GPU and no driver.

CuPy's own compile step would do, but it always adds -ftz=true, which flushes subnormals.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from th2aten_cuda import private_cupy, signature
from th2aten_cuda.cache import cached
from th2aten_cuda.diagnostics.errors import ERROR, CompileError, compile_error
from th2aten_cuda.gpu import prelude
from th2aten_cuda.source import WRAPPER, source

HALF = source("half.cuh")
DEVICE_BY_DEFAULT = "--device-as-default-execution-space"  # as CuPy compiles


class Compiled(NamedTuple):
    symbol: str
    cubin: bytes
    ptx: str
    log: str


def available() -> bool:
    """Whether CuPy is installed and finds NVRTC. Neither exists for a Mac."""
    try:
        private_cupy.nvrtc().getVersion()
    except (ImportError, RuntimeError, OSError):
        return False
    return True


def compile_text(code: str, name: str, options: Sequence[str], title: str = "") -> Compiled:
    """Compile `code` as it is. `name` is an expression such as "scale<float>", or empty."""
    nvrtc = private_cupy.nvrtc()
    program = nvrtc.createProgram(prelude.with_our_cub(code), "kernel.cu", [], [])
    try:
        if name:
            nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, list(options))
        symbol = nvrtc.getLoweredName(program, name) if name else ""
        real = any("sm_" in option for option in options)
        # CuPy takes the last byte for a terminator.
        cubin = nvrtc.getCUBIN(program) + b"\0" if real else b""
        return Compiled(symbol, cubin, nvrtc.getPTX(program).decode(), nvrtc.getProgramLog(program))
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program) or str(error)
        raise compile_error(title or name, code, log, on_cpu=False) from None
    finally:
        nvrtc.destroyProgram(program)


def compile_kernel(code: str, name: str, arch: int) -> Compiled:
    """Compile the kernel `name` in `code` for a card such as 90, the H100."""
    return compile_text(HALF + code, name, [*options(code), architecture(arch)])


def options(code: str) -> list[str]:
    """For one of our loops. A user's strings in it see what CuPy would show them."""
    if "#include <cupy/" not in code:
        return ["--std=c++17"]
    folders = [flag for flag in private_cupy.cupy_options() if "std=" not in flag]
    return ["--std=c++17", *with_prelude(HALF + code), *folders, DEVICE_BY_DEFAULT]


@cache
def with_prelude(code: str, *options: str) -> tuple[str, ...]:
    """A user's `options`, and those of the prelude without the names that `code` defines itself."""
    flags = " ".join(options)
    own = prelude.names() & set(re.findall(r"(?:-D ?|--define-macro[= ])(\w+)", flags))
    includes = re.search(r'#\s*include\s*"', code) or re.search(r"-I|include", flags)
    if (includes or prelude.names() & set(re.findall(r"\w+", code))) and available():
        key = f"{private_cupy.nvrtc().getVersion()} {prelude.digest()} {options} {code}"
        path = cached(
            key, ".json", lambda path: path.write_text(json.dumps(_own_names(code, options, own)))
        )
        own = frozenset(json.loads(path.read_text()))
    return *options, *prelude.options(without=own)


def _own_names(code: str, options: Sequence[str], known: frozenset[str]) -> list[str]:
    """The prelude's names without which NVRTC finds fewer errors in `code`."""

    def errors(without: list[str]) -> str:
        flags = private_cupy.cupy_options(*options, *prelude.options(without))
        newest = f"-arch=compute_{min(90, max(private_cupy.nvrtc().getSupportedArchs()))}"
        try:
            compile_text(code, "", [*flags, newest, "-w", DEVICE_BY_DEFAULT, *no_cache()])
        except CompileError as error:
            return error.log
        return ""

    own, tried = sorted(known), set(known)
    log = errors(own)
    while suspects := prelude.names().intersection(re.findall(r"\w+", log)) - tried:
        tried.add(name := min(suspects))
        other = errors([*own, name])
        if len(ERROR.findall(other)) < len(ERROR.findall(log)):
            own, log = [*own, name], other
    return own


def no_cache() -> list[str]:
    """NVRTC's own cache would start the driver, which a fork cannot share."""
    return ["--no-cache"] if private_cupy.nvrtc().getVersion() >= (12, 9) else []


def architecture(arch: int) -> str:
    """For a card newer than this NVRTC, PTX for the newest it knows. The driver finishes that."""
    known = private_cupy.nvrtc().getSupportedArchs()
    if arch < min(known):
        raise RuntimeError(
            f"This NVRTC has no code for a card of compute capability {arch / 10}. "
            "Install a torch and a CuPy that are built for an older CUDA."
        )
    return (
        f"-arch=sm_{arch}"
        if arch in known
        else f"-arch=compute_{max(k for k in known if k < arch)}"
    )


def cached_binary(code: str, name: str, arch: int) -> tuple[str, bytes]:
    """The kernel's symbol, and what the driver loads."""

    def build() -> bytes:
        symbol, cubin, ptx, _ = compile_kernel(code, name, arch)
        return symbol.encode() + b"\n" + (cubin or ptx.encode() + b"\0")

    key = f"{private_cupy.nvrtc().getVersion()} {prelude.digest()} {arch} {name} {HALF}{code}"
    path = cached(key, ".cubin", lambda path: path.write_bytes(build()))
    symbol, binary = path.read_bytes().split(b"\n", 1)
    return symbol.decode(), binary


@cache
def parameters(
    code: str, name: str, arch: int, *options: str, title: str = ""
) -> list[signature.ParameterType]:
    """The types of the parameters of a raw kernel that CuPy is to compile with `options`."""
    text = signature.BEFORE + code + WRAPPER + signature.AFTER
    symbol = lowered_name(text, signature.probe(name), arch, *options, title=title or name)
    return [signature.decode(code) for code in signature.codes(symbol)]


def lowered_name(code: str, name: str, arch: int, *options: str, title: str = "") -> str:
    """The symbol for a name expression, in code that CuPy is to compile with `options`."""
    flags = [f for f in private_cupy.cupy_options(*options) if not re.search(r"std=c\+\+[01]", f)]
    flags += [] if any("std=" in flag for flag in flags) else ["--std=c++17"]
    flags += [architecture(arch).replace("sm_", "compute_"), DEVICE_BY_DEFAULT]

    def build() -> str:
        return compile_text(code, name, flags, title).symbol

    key = f"{private_cupy.nvrtc().getVersion()} {flags} {name} {code}"
    return cached(key, ".txt", lambda path: path.write_text(build())).read_text()
