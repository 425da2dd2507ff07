"""Builds a whole program and runs it in a process of its own, on the GPU or on the CPU."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from th2aten_cuda.files import PACKAGE

SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse")  # linked if a file includes them
NO_NVCC = "A whole program needs `nvcc`, of NVIDIA's CUDA Toolkit, on the PATH to run on a GPU."
ONLY_POSIX = "With no GPU, host code runs only on Linux and macOS. On Windows, use WSL."

Start = Callable[[Sequence[str], Mapping[str, str]], int]  # runs a command with an environment


def in_the_terminal(command: Sequence[str], environment: Mapping[str, str]) -> int:
    return subprocess.call(command, env=environment)


def run_program(
    files: Sequence[Path],
    includes: Sequence[Path] = (),
    defines: Sequence[str] = (),
    arguments: Sequence[str] = (),
    report: bool = False,
    device: str = "auto",
    start: Start = in_the_terminal,
) -> int:
    """Gives its exit status, or 1 if that is 0 and it had a fault. Bad input raises ValueError."""
    for file in files:
        if not file.exists() and file.suffix not in SUFFIXES:
            raise ValueError(f"{file}: there is no such file. A program's arguments go after `--`.")
    check_sources(files)
    for folder in includes:
        if not folder.is_dir():
            raise ValueError(f"-I {folder}: there is no such folder")
    for define in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?(=.*)?", define):
            raise ValueError(f"-D {define}: write NAME or NAME=VALUE")
    on_gpu = _is_for_the_gpu(device, report)
    if not on_gpu:  # the Toolkit's own headers would hide the CPU's
        includes = [folder for folder in includes if not (folder / "cuda_runtime_api.h").exists()]
    flags = [*(f"-I{folder}" for folder in includes), *(f"-D{define}" for define in defines)]
    names = [os.path.join(os.curdir, file) for file in files]  # so that none looks like an option
    with tempfile.TemporaryDirectory() as folder_name:
        made = Path(folder_name, "program.exe" if on_gpu else "fault")
        if on_gpu:
            status = start([*_nvcc(files), *flags, *names, "-o", str(made)], os.environ)
            status = status or start([str(made), *arguments], os.environ)
        else:
            job = {"files": names, "flags": flags, "arguments": list(arguments), "report": report}
            command = [sys.executable, "-P", "-m", "th2aten_cuda.programs.process"]
            paths = filter(None, [os.environ.get("PYTHONPATH"), str(PACKAGE.parent)])
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
            status = start([*command, json.dumps(job | {"on_fault": str(made)})], environment)
            status = status or made.exists()
    return 128 - status if status < 0 else int(status)  # a signal, as a shell gives it


def refuse_nvcc_flags(words: Sequence[str]) -> None:
    """`words` are those of a command, up to any `--`."""
    for word in words:
        if re.match(r"-(?![ID]|-(?:report|device|help))", word):
            ours = "-I, -D, --report and --device"
            raise ValueError(f"{word}: leave out nvcc's flags. The options here are {ours}.")


def check_sources(files: Sequence[Path]) -> None:
    for file in files:
        if not file.is_file():
            raise ValueError(f"{file}: there is no such file")
        if file.suffix not in SUFFIXES:
            raise ValueError(f"{file}: a source file's name must end in {', '.join(SUFFIXES)}")
        if b"\0" in file.read_bytes():
            raise ValueError(f"{file} is in UTF-16, or is no text at all. Save it as UTF-8.")


def _is_for_the_gpu(device: str, report: bool) -> bool:
    if device == "cuda" and report:
        raise ValueError("--report counts on the CPU, so it does not go with --device cuda.")
    has_gpu = device != "cpu" and not report and _has_gpu()
    if has_gpu and shutil.which("nvcc"):
        return True
    if device == "cuda":
        raise ValueError(NO_NVCC if has_gpu else "This machine shows no NVIDIA GPU.")
    if sys.platform == "win32":
        raise ValueError(NO_NVCC if has_gpu else ONLY_POSIX)
    if has_gpu:
        print(f"th2aten: {NO_NVCC} It runs on the CPU instead.", file=sys.stderr)
    return False


def _has_gpu() -> bool:
    """Asks the driver, since importing torch would take longer than a small program does."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0


def _nvcc(files: Sequence[Path]) -> list[str]:
    text = "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    included = " ".join(re.findall(r'#\s*include\s*[<"](.*)[>"]', text))
    flags = ["-arch=native", "--extended-lambda", "--expt-relaxed-constexpr"]
    flags += ["--pre-include=stdio.h,assert.h,float.h,stdint.h"]  # as on the CPU
    flags += [f"-l{name}" for name in LIBRARIES if name in included]
    flags += ["-Xcompiler=-fopenmp"] if "omp.h" in included else []
    flags += ["-rdc=true"] if sum(file.suffix == ".cu" for file in files) > 1 else []
    return ["nvcc", *flags]
