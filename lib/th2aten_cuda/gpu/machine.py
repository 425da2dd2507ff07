"""Which device this machine will use and, if its GPU cannot be used, what would fix that."""

import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import torch

from th2aten_cuda.gpu.choice import UnusableGPU, device_name

_OLDEST_DRIVER = {12: 525, 13: 580}  # by major version of CUDA
_TORCH_BUILDS = "https://pytorch.org/get-started/locally/"


def choose_device(name: str = "auto") -> str:
    """Return "cpu" or "cuda" for "auto", "cpu", "cuda" or "gpu", in any case.

    "auto" gives the CPU only if there is no NVIDIA GPU, or CUDA_VISIBLE_DEVICES hides it.
    One that is present but unusable raises UnusableGPU, so nobody times a CPU by mistake.
    """
    wanted = device_name(name)
    if wanted == "cpu":
        return "cpu"
    if find_gpu():
        return "cuda"
    if wanted == "auto":
        return "cpu"
    if gpu_is_hidden():
        raise UnusableGPU("CUDA_VISIBLE_DEVICES hides every GPU.", "unset that variable.")
    raise UnusableGPU(
        "A GPU was asked for, but this machine shows no NVIDIA GPU.",
        "if it has one, install NVIDIA's driver (in a container, pass the GPU in).",
    )


def gpu_is_hidden() -> bool:
    """Whether CUDA_VISIBLE_DEVICES is set and names no GPU, as "" and "-1" do."""
    return not re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))


def find_gpu() -> str | None:
    """The name of the GPU that will be used, or None if there is none. May raise UnusableGPU."""
    if gpu_is_hidden():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch only warns of what is an error here
        if not (torch.version.cuda and torch.cuda.is_available()):
            if listed := _ask_driver():
                raise _why_torch_misses(*listed)
            return None
        _check_torch()
    _check_cupy()
    return torch.cuda.get_device_name()


def _cuda_major() -> int:
    return int(str(torch.version.cuda).split(".")[0])


def _ask_driver() -> tuple[str, str] | None:
    """The first card and its driver's version, from nvidia-smi, which works without torch."""
    smi = shutil.which("nvidia-smi")
    if smi is None:
        return None
    query = [smi, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, encoding="utf-8", errors="replace")
    said = (done.stdout or done.stderr).strip().partition("\n")[0]
    if done.returncode == 0 and ", " in said:
        card, _, driver = said.rpartition(", ")
        return card, driver
    # It fails with a broken driver, but also on a cluster's login node, which has no card.
    if "No devices" not in said and _card_on_the_bus():
        raise UnusableGPU(
            f"NVIDIA's driver does not answer. nvidia-smi says: {said}",
            "restart the machine, and if that does not help, reinstall the driver.",
        )
    return None


def _card_on_the_bus() -> bool:
    vendors = Path("/sys/bus/pci/devices").glob("*/vendor")  # empty except on Linux
    return any(vendor.read_text(encoding="utf-8").strip() == "0x10de" for vendor in vendors)


def _why_torch_misses(card: str, driver: str) -> UnusableGPU:
    if not torch.version.cuda:
        return UnusableGPU(
            f"This machine has a GPU ({card}), but torch {torch.__version__} has no CUDA support.",
            f"install a CUDA build of torch ({_TORCH_BUILDS}).",
        )
    needed = _OLDEST_DRIVER.get(_cuda_major(), 0)
    if int(driver.split(".")[0]) < needed:
        return UnusableGPU(
            f"The driver of the {card} is {driver}, too old for torch's CUDA {torch.version.cuda}.",
            f"update the driver to {needed} or later, or install a torch built for an older CUDA "
            f"({_TORCH_BUILDS}) and the CuPy that matches it.",
        )
    return UnusableGPU(
        f"This machine has a GPU ({card}, driver {driver}), but torch cannot start CUDA on it.",
        "check that CUDA_VISIBLE_DEVICES, if set, names a card that `nvidia-smi -L` lists. "
        "After a suspend or a driver update, restart the machine.",
    )


def _check_torch() -> None:
    try:
        (torch.ones(1, device="cuda") + 1).item()
    except RuntimeError as error:
        said = str(error).partition("\n")[0]
        if "no kernel image" not in said:
            raise UnusableGPU(
                f"torch cannot run on the GPU: {said}",
                "see in nvidia-smi whether another program holds the card or its memory.",
            ) from None
        major, minor = torch.cuda.get_device_capability()
        cuda = "CUDA 12.6" if (major, minor) < (7, 5) else "a newer CUDA"
        raise UnusableGPU(
            f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name()} "
            f"(sm_{major}{minor}), only for {', '.join(torch.cuda.get_arch_list())}.",
            f"install a torch built for {cuda} ({_TORCH_BUILDS}) and the CuPy that matches it.",
        ) from None


def _check_cupy() -> None:
    install = f'pip install "cupy-cuda{_cuda_major()}x>=14"'
    replace = f"pip uninstall cupy cupy-cuda12x cupy-cuda13x, then {install}"
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            raise UnusableGPU("This machine has a GPU, but CuPy is missing.", install) from None
        raise UnusableGPU(f"CuPy does not load: {error}", replace) from None
    if int(cupy.__version__.split(".")[0]) < 14:
        raise UnusableGPU(f"CuPy is {cupy.__version__}, and th2aten needs 14 or later.", replace)
    try:
        built_for = cupy.cuda.runtime.runtimeGetVersion() // 1000
    except RuntimeError as error:
        raise UnusableGPU(f"CuPy cannot start CUDA: {error}", replace) from None
    if built_for != _cuda_major():
        raise UnusableGPU(
            f"CuPy is built for CUDA {built_for}, but torch for CUDA {torch.version.cuda}.", replace
        )
