"""What is to be built, and whether this machine can."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

TORCH = Path(torch.__file__).parent
HEADERS = Path(__file__).with_name("include")
PYTHON_HEADERS = Path(sysconfig.get_path("include"))


class Request(NamedTuple):
    name: str
    sources: tuple[Path, ...]
    cflags: tuple[str, ...]
    cuda_cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    include_paths: tuple[str, ...]
    is_python_module: bool

    @property
    def has_cuda(self) -> bool:
        return any(source.suffix == ".cu" for source in self.sources)


def lacking(device: str) -> str:
    """What to install to build an extension for "cpu" or "cuda", or nothing."""
    if device == "cuda" and not torch.cuda.is_available():
        return "The CUDA version needs a GPU."
    if sys.platform == "win32" and device == "cpu":
        return "On Windows, use WSL, after `sudo apt install g++ python3-dev` there."
    if not (TORCH / "include/torch/library.h").is_file():
        return "This torch came without its C++ headers. The one from `pip install torch` has them."
    if sys.platform != "win32" and not shutil.which(os.environ.get("CXX", "c++")):
        return (  # zig will not do: its C++ library is not the one that torch uses
            "It takes a C++ compiler named `c++`, or named in `CXX`. Install one with "
            "`sudo apt install g++` on Debian or Ubuntu, or `xcode-select --install` on a Mac."
        )
    if not (PYTHON_HEADERS / "Python.h").is_file():
        return "It takes Python's C headers: `sudo apt install python3-dev` on Debian or Ubuntu."
    wanted = str(torch.version.cuda).split(".")[0]
    if device == "cuda" and _nvcc_release() != wanted:
        return f"It takes `nvcc` of CUDA {wanted} on the PATH: install NVIDIA's CUDA Toolkit."
    return ""


@cache
def _nvcc_release() -> str:
    said = subprocess.check_output(["nvcc", "--version"], text=True) if shutil.which("nvcc") else ""
    return "".join(re.findall(r"release (\d+)", said))
