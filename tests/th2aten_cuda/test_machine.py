"""Choosing a device, on stand-ins for machines that have a GPU and cannot use it."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from th2aten_cuda.gpu import machine
from th2aten_cuda.gpu.machine import UnusableGPU, choose_device


def fail(error):
    def raise_it(*args, **kwargs):
        raise error

    return raise_it


@pytest.fixture
def pretend(monkeypatch):
    """Describe a machine. The defaults are a working GPU."""

    def pretend(
        cuda="13.0",
        available=True,
        smi=(0, "Tesla T4, 580.65.06\nTesla T4, 580.65.06\n"),
        on_bus=True,
        launch=lambda *args, **kwargs: torch.tensor([1.0]),
        capability=(7, 5),
        cupy="14.2.0",
        cupy_cuda=lambda: 13020,
        visible=None,
    ):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        fake_torch = SimpleNamespace(
            __version__="2.11.0",
            version=SimpleNamespace(cuda=cuda),
            ones=launch,
            cuda=SimpleNamespace(
                is_available=lambda: available,
                get_device_name=lambda: "Tesla T4",
                get_device_capability=lambda: capability,
                get_arch_list=lambda: ["sm_75", "sm_90"],
            ),
        )
        monkeypatch.setattr(machine, "torch", fake_torch)
        monkeypatch.setattr(machine, "shutil", SimpleNamespace(which=lambda name: smi and name))
        ask = SimpleNamespace(run=lambda query, **_: subprocess.CompletedProcess(query, *smi, ""))
        monkeypatch.setattr(machine, "subprocess", ask)
        monkeypatch.setattr(machine, "_card_on_the_bus", lambda: on_bus)
        runtime = SimpleNamespace(runtime=SimpleNamespace(runtimeGetVersion=cupy_cuda))
        monkeypatch.setitem(
            sys.modules, "cupy", cupy and SimpleNamespace(__version__=cupy, cuda=runtime)
        )

    return pretend


def test_this_machine(device):
    assert choose_device(device) == device
    assert choose_device() == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [("auto", "cuda"), (" cuda ", "cuda"), ("GPU", "cuda"), ("CPU", "cpu"), ("Auto\n", "cuda")],
)
def test_names_as_people_type_them(pretend, typed, chosen):
    pretend()
    assert choose_device(typed) == chosen


@pytest.mark.parametrize("typed", ["mps", "", "cuda:1", None, 0])
def test_other_names_are_refused(typed):
    with pytest.raises(ValueError, match=f'"auto", "cpu" or "cuda", got {typed!r}'):
        choose_device(typed)


NO_IMAGE = RuntimeError("CUDA error: no kernel image is available for execution on the device\n...")
UNUSABLE = {
    "no CuPy": ({"cupy": None}, 'pip install "cupy-cuda13x>=14"'),
    "no CuPy, CUDA 12": ({"cupy": None, "cuda": "12.8"}, 'pip install "cupy-cuda12x>=14"'),
    "old CuPy": ({"cupy": "13.6.0"}, "CuPy is 13.6.0"),
    "CuPy for CUDA 12": ({"cupy_cuda": lambda: 12090}, "built for CUDA 12, but torch for CUDA 13"),
    "CuPy cannot start": ({"cupy_cuda": fail(RuntimeError("old driver"))}, "CUDA: old driver"),
    "old driver": ({"available": False, "smi": (0, "Tesla T4, 550.54\n")}, "580 or later"),
    "CPU-only torch": ({"available": False, "cuda": None}, "a CUDA build of torch"),
    "old card": ({"launch": fail(NO_IMAGE), "capability": (6, 1)}, "built for CUDA 12.6"),
    "new card": ({"launch": fail(NO_IMAGE), "capability": (12, 0)}, "built for a newer CUDA"),
    "busy card": ({"launch": fail(RuntimeError("CUDA error: out of memory"))}, "out of memory"),
    "broken driver": ({"available": False, "smi": (18, "version mismatch\n")}, "version mismatch"),
    "wrong index": ({"available": False, "visible": "7"}, "CUDA_VISIBLE_DEVICES"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_gpu_is_never_a_quiet_cpu_run(pretend, case):
    description, words = UNUSABLE[case]
    pretend(**description)
    for name in ("auto", "cuda"):
        with pytest.raises(UnusableGPU) as error:
            choose_device(name)
        assert words in str(error.value)
        assert "Fix: " in str(error.value)
    assert choose_device("cpu") == "cpu"


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ({"available": False, "smi": None}, "no NVIDIA GPU"),
        ({"available": False, "smi": (6, "No devices were found\n")}, "no NVIDIA GPU"),
        ({"available": False, "smi": (9, "has failed\n"), "on_bus": False}, "no NVIDIA GPU"),
        ({"cuda": None, "smi": None}, "no NVIDIA GPU"),  # a ROCm build, which says "available"
        ({"available": False, "cupy": None, "visible": ""}, "hides"),
        ({"available": False, "cuda": None, "visible": "-1"}, "hides"),
    ],
)
def test_with_no_gpu_auto_is_the_cpu_and_cuda_an_error(pretend, description, words):
    pretend(**description)
    assert choose_device("auto") == "cpu"
    with pytest.raises(UnusableGPU, match=words):
        choose_device("cuda")
