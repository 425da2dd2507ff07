"""CUDA C to PTX and machine code, with NVRTC. It needs no GPU and no driver.

CuPy's own compile step would do, but it always adds -ftz=true, which flushes subnormals.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from th2aten_cuda import private_cupy, signature
from th2aten_cuda.cache import cached
from th2aten_cuda.diagnostics.errors import compile_error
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
    program = nvrtc.createProgram(code, "kernel.cu", [], [])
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
        raise compile_error(title or name, code, log) from None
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
    return ["--std=c++17", *folders, DEVICE_BY_DEFAULT]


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

    key = f"{private_cupy.nvrtc().getVersion()} {arch} {name} {HALF}{code}"
    path = cached(key, ".cubin", lambda path: path.write_bytes(build()))
    symbol, binary = path.read_bytes().split(b"\n", 1)
    return symbol.decode(), binary


@cache
def parameters(code: str, name: str, arch: int, *options: str) -> list[signature.ParameterType]:
    """The types of the parameters of a raw kernel that CuPy is to compile with `options`."""
    text = signature.BEFORE + code + WRAPPER + signature.AFTER
    flags = [flag for flag in private_cupy.cupy_options(*options) if "std=" not in flag]
    flags += ["--std=c++17", architecture(arch).replace("sm_", "compute_"), DEVICE_BY_DEFAULT]

    def build() -> str:
        return compile_text(text, signature.probe(name), flags, name).symbol

    key = f"{private_cupy.nvrtc().getVersion()} {flags} {name} {text}"
    symbol = cached(key, ".txt", lambda path: path.write_text(build())).read_text()
    return [signature.decode(code) for code in signature.codes(symbol)]
