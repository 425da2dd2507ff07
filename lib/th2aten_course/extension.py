"""Building C++ or CUDA against the installed torch, and loading the ops that it registers.

torch.utils.cpp_extension does this for a package, but needs ninja and a name chosen in advance.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from th2aten_course.show import say
from th2aten_cuda.cache import cached
from th2aten_cuda.diagnostics.errors import CompileError

TORCH = Path(torch.__file__).parent


@dataclass(frozen=True)
class Extension:
    code: str = field(repr=False)
    ops: Any = None  # as torch.ops.aten is for torch's own; None if this machine cannot build it

    @property
    def built(self) -> bool:
        return self.ops is not None


def can_build(device: str = "cpu") -> bool:
    """Whether this machine can build for `device`. If not, it says what to install."""
    if lacking := _lacking(device):
        say(f"**Not built here.** {lacking} The cells that need it show a recording.")
    return not lacking


def build(code: str, device: str = "cpu") -> Extension:
    """Compile and load `code`, or say what this machine lacks. The result is cached on disk.

    The code registers its ops under TORCH_EXTENSION_NAME. Each version of it gets a name of its
    own, since a process can neither unload an op nor define it again.
    """
    if device not in ("cpu", "cuda"):
        raise ValueError(f'device must be "cpu" or "cuda", not {device!r}')
    if not re.search(r"TORCH_LIBRARY\s*\(\s*TORCH_EXTENSION_NAME\b", code):
        raise ValueError("The code must define its ops in TORCH_LIBRARY(TORCH_EXTENSION_NAME, m).")
    if not can_build(device):
        return Extension(code)
    command, source = _command(device), "op.cu" if device == "cuda" else "op.cpp"
    key = f"{torch.__version__} {torch.version.git_version} {command} {code}"
    name = f"lesson_{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    def make(path: Path) -> None:
        path.with_name(source).write_text(code, encoding="utf-8")
        compiler, *options = command
        done = _run([compiler, source, f"-DTORCH_EXTENSION_NAME={name}", *options, "-o", path])
        if done.returncode:
            first = re.search(r"(?m)^.*\berror\b.*(\n\s.*){0,2}", done.stdout)
            raise _error("It does not compile", first[0] if first else done.stdout[-1000:], done)
        # A schema that torch refuses aborts the process that loads it, so another one tries first.
        load = "import sys, torch; torch.ops.load_library(sys.argv[1])"
        done = _run([sys.executable, "-c", load, path])
        if done.returncode:
            reason = re.split(r"what\(\):|OSError:", done.stdout)[-1].split("Exception raised")[0]
            raise _error("It compiles, but torch cannot load it", reason.strip()[:1000], done)

    torch.ops.load_library(cached(key, ".so", make))
    return Extension(code, getattr(torch.ops, name))


def _run(command: list[Any]) -> subprocess.CompletedProcess[str]:
    """In the folder of the last argument, which is the library's path."""
    return subprocess.run(
        command,
        cwd=command[-1].parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def _error(what: str, gist: str, done: subprocess.CompletedProcess[str]) -> CompileError:
    gist = gist.replace(f"{TORCH / 'include'}{os.sep}", "")
    return CompileError(f"{what}:\n{gist}", done.stdout)


def _command(device: str) -> list[str]:
    common = ["-std=c++20", "-O2", "-shared", f"-I{TORCH / 'include'}", f"-L{TORCH / 'lib'}"]
    common += ["-lc10", "-ltorch_cpu"]
    if device == "cpu":
        return [_cxx(), "-fPIC", *common]
    major, minor = torch.cuda.get_device_capability()
    # ATen's headers include cuBLAS's and cuSPARSE's, which come with torch if not with nvcc.
    wheels = [f"-Xcompiler=-idirafter{folder}" for folder in TORCH.parent.glob("nvidia/*/include")]
    return [
        *("nvcc", f"-arch=sm_{major}{minor}", "--extended-lambda", "--expt-relaxed-constexpr"),
        *(f"-D__CUDA_NO_{what}__" for what in ("HALF_OPERATORS", "HALF_CONVERSIONS")),
        *("-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-Xcompiler=-fPIC", *wheels),
        *(*common, "-lc10_cuda", "-ltorch_cuda"),
    ]


def _cxx() -> str:
    return os.environ.get("CXX", "c++")


def _lacking(device: str) -> str:
    """What to install, or nothing. zig will not do: its C++ library is not the one torch uses."""
    if sys.platform == "win32":
        return "On Windows, run this lesson in WSL, after `sudo apt install g++` there."
    if device == "cuda" and not torch.cuda.is_available():
        return "The CUDA version needs a GPU."
    if not (TORCH / "include/torch/library.h").is_file():
        return "This torch came without its C++ headers. The one from `pip install torch` has them."
    if not _knows_cxx20(_cxx()):
        return (
            "It takes a C++20 compiler named `c++`, or named in `CXX`. Install one with "
            "`sudo apt install g++` on Debian or Ubuntu, or `xcode-select --install` on a Mac."
        )
    wanted = str(torch.version.cuda).split(".")[0]
    if device == "cuda" and _nvcc_release() != wanted:
        return f"It takes `nvcc` of CUDA {wanted} on the PATH: install NVIDIA's CUDA Toolkit."
    return ""


@cache
def _knows_cxx20(compiler: str) -> bool:
    probe = [compiler, "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    return bool(shutil.which(compiler)) and not (
        subprocess.run(probe, input=b"#include <concepts>\n", capture_output=True).returncode
    )


def _nvcc_release() -> str:
    said = subprocess.check_output(["nvcc", "--version"], text=True) if shutil.which("nvcc") else ""
    return "".join(re.findall(r"release (\d+)", said))
