"""`th2aten doctor`."""

import importlib.metadata
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext

import torch
import typer

import th2aten as ta
from th2aten_course import files
from th2aten_course.cli import lessons
from th2aten_cuda.cache import folder as cache_folder
from th2aten_cuda.cpu import toolchain
from th2aten_cuda.gpu import machine

PACKAGES = (
    *("numpy", "scipy", "ml-dtypes", "matplotlib"),
    *("jupyterlab", "ipykernel", "ipywidgets", "papermill", "nbconvert", "psutil"),
    *("latex2mathml", "sphinx-revealjs"),
)
_FIRST_COMPILE = {
    False: "Compiling two small kernels...",
    True: "Compiling two small kernels. The first time, zig also builds its own libraries, which\n"
    f"{'':22}can take minutes. That is done now, so that no lesson has to wait for it...",
}
_REVERSE = """
extern "C" __global__ void reverse(float* x) {
  __shared__ float tile[32];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[31 - threadIdx.x];
}
"""


def doctor() -> None:
    """Say what this machine will use, try a kernel, and give the fix for what is missing."""
    healthy = [
        _report("Python", _python),
        _report("torch", _torch),
        _report("Packages", _packages),
        _report("Lessons", _lessons),
        _report("Kernel cache", _cache),
    ]
    healthy.append(_report("Host compiler", lambda: toolchain.compiler().name))
    if healthy[-1]:
        typer.echo(f"{'':22}{_FIRST_COMPILE[toolchain.compiler().name == 'zig']}")
        healthy.append(_report("exp on the CPU", lambda: _try_exp("cpu")))
        healthy.append(_report("A barrier", _try_barrier))
    healthy.append(_report("GPU", _gpu))
    device = machine.choose_device() if healthy[-1] else None
    if device == "cuda":
        healthy.append(_report("exp on the GPU", lambda: _try_exp("cuda")))
    if not all(healthy):
        typer.secho("\nNot ready: see the lines marked FAIL.", fg="red")
        raise typer.Exit(1)
    typer.echo(f"\nReady. The lessons will use {'the GPU' if device == 'cuda' else 'the CPU'}.")


def _report(label: str, check: Callable[[], str]) -> bool:
    try:
        ok, text = True, check()
    except Exception as error:  # whatever is broken, the other checks still have something to say
        ok, text = False, str(error) or repr(error)
    mark = typer.style("ok  ", fg="green") if ok else typer.style("FAIL", fg="red")
    typer.echo(f"{mark}  {label:<16}" + text.strip().replace("\n", "\n" + " " * 22))
    return ok


def _python() -> str:
    return (
        f"{platform.python_version()} on {platform.system()} {platform.machine()}\n{sys.executable}"
    )


def _torch() -> str:
    if torch.__version__ < "2.11.0a0":  # compares as a version, not as text
        raise RuntimeError(f'{torch.__version__} is too old.\nFix: pip install "torch>=2.11"')
    build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    return f"{torch.__version__}, {build}"


def _packages() -> str:
    found, missing = [], []
    for name in PACKAGES:
        try:
            found.append(f"{name} {importlib.metadata.version(name)}")
        except importlib.metadata.PackageNotFoundError:
            missing.append(name)
    if missing:
        raise RuntimeError(f"Missing: {', '.join(missing)}\nFix: pip install {' '.join(missing)}")
    return "\n".join(", ".join(found[at : at + 3]) for at in range(0, len(found), 3))


def _lessons() -> str:
    return f"{len(lessons.all_lessons())} in {files.NOTEBOOKS}"


def _cache() -> str:
    try:
        folder = cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder):
            return str(folder)
    except OSError as error:
        fix = "set TH2ATEN_CACHE to a folder that you can write to."
        raise RuntimeError(f"{error}\nFix: {fix}") from None


def _gpu() -> str:
    card = machine.find_gpu()
    if card is None:
        hidden = machine.gpu_is_hidden()
        why = "hidden by CUDA_VISIBLE_DEVICES" if hidden else "no NVIDIA GPU found"
        return f"{why}; GPU timings will come from a recording"
    import cupy

    gib = torch.cuda.mem_get_info()[1] / 2**30
    major, minor = torch.cuda.get_device_capability()
    return f"{card}, sm_{major}{minor}, {gib:.0f} GiB, CuPy {cupy.__version__}"


def _try_exp(device: str) -> str:
    x = torch.linspace(-5, 5, 1001)
    try:
        # On a GPU, CuPy compiles the "cupy" rung itself, and needs CUDA's headers for it.
        for kernel in ("tuned", "cupy") if device == "cuda" else ("tuned",):
            torch.testing.assert_close(ta.exp(x.to(device), kernel=kernel).cpu(), torch.exp(x))
    except Exception as error:
        raise RuntimeError(f"{error}\nFix: {_exp_fix(device)}") from None
    return "compiled, ran and agrees with torch"


def _try_barrier() -> str:
    """A kernel whose threads cooperate, in checked mode and then in the simulator."""
    reverse, x = ta.RawKernel(_REVERSE, "reverse"), torch.arange(32.0)
    try:
        for mode in nullcontext(), ta.simulate():
            expected = x.flip(0)
            with mode:
                reverse((1,), (32,), (x,))
            torch.testing.assert_close(x, expected)
    except Exception as error:
        raise RuntimeError(f"{error}\nFix: {_exp_fix('cpu')}") from None
    return "a kernel with shared memory ran, also under ta.simulate"


def _exp_fix(device: str) -> str:
    if device == "cuda":
        package = f"cupy-cuda{str(torch.version.cuda).split('.')[0]}x[ctk]"
        return f'if NVRTC or a CUDA header is missing, pip install "{package}"'
    compiler = "unset TH2ATEN_CXX" if os.environ.get("TH2ATEN_CXX") else "set TH2ATEN_CXX=zig"
    return f"empty the kernel cache, or {compiler} to try another compiler."
