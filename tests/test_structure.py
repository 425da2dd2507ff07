"""The shape of the packages: what each holds, and where private names are used."""

import ast
import doctest
import importlib.util
import re

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda import private_cupy, private_torch
from th2aten_cuda.arrays.layout import layout_of
from th2aten_cuda.cpu import toolchain
from th2aten_cuda.files import PACKAGE
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.launch import H100
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.pointwise import map_launch
from th2aten_cuda.source import source

MODULES = sorted(PACKAGE.parent.glob("th2aten*/**/*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_ops_package_stays_small():
    ops = (PACKAGE.parent / "th2aten").rglob("*.py")
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in ops) <= 1200


def test_an_init_holds_only_a_docstring_and_exports():
    for path in (path for path in MODULES if path.name == "__init__.py"):
        _, *rest = ast.parse(path.read_text(encoding="utf-8")).body
        code = [ast.unparse(node) for node in rest if not isinstance(node, ast.ImportFrom)]
        assert all(line.startswith("__all__ = ") for line in code), path


def test_private_names_are_used_in_one_module():
    pattern = r"\b(?:torch|cupy)(?:\.\w+)*\._[^_]\w*|cupy_backends"
    found = [
        (path.name, name)
        for path in MODULES
        for text in [*imports(path), path.read_text(encoding="utf-8")]
        for name in re.findall(pattern, text)
        if not path.name.startswith("private")
    ]
    assert not found


def test_torchs_private_names_are_still_there():
    assert not private_torch.is_tracing()
    assert not private_torch.has_tangent(torch.ones(1))
    assert callable(torch.cuda._sleep) and private_torch.parallel_for()
    assert hasattr(torch._C, "_cuda_getCurrentRawStream") or not torch.version.cuda


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
def test_cupys_private_names_are_still_there():
    text = (PACKAGE / "gpu" / "device.py").read_text(encoding="utf-8")
    for name, module in zip(("driver", "runtime"), private_cupy.cuda_bindings(), strict=True):
        used = set(re.findall(rf"\b{name}\.(\w+)", text))
        assert used and used <= set(dir(module))
    assert any(option.startswith("-I") for option in private_cupy.cupy_options())
    assert nvrtc.available()


@pytest.mark.gpu
def test_the_raw_stream_is_torchs():
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        private_torch.spin(1)
        assert private_torch.stream_finder()(torch.cuda.current_device()) == stream.cuda_stream


def test_describing_a_launch_needs_no_compiler_and_no_device(monkeypatch):
    monkeypatch.setattr(toolchain.Compiler, "run", None)
    monkeypatch.setattr(private_cupy, "nvrtc", None)
    x = layout_of("torch", 5, torch.float16, (2**33,), (1,))
    launch = map_launch(functor("Exp", torch.float16, source("exp.cuh")), H100, 16, x, x)
    assert launch.name.startswith("map_contiguous<8, ") and "exp_op" in launch.source
    assert launch.grid[0] * launch.block[0] * 8 == 2**33
    assert [field.layout.high for field in launch.given[1:]] == [2**34, 2**34]


@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_a_card_that_nvrtc_does_not_know_gets_ptx():
    code = "__global__ void k(float* x) { *x = 1; }"
    assert nvrtc.cached_binary(code, "k", 90)[1].startswith(b"\x7fELF")
    assert b".entry" in nvrtc.cached_binary(code, "k", 990)[1]
    with pytest.raises(RuntimeError, match=r"compute capability 2\.0"):
        nvrtc.cached_binary(code, "k", 20)


def test_all_that_is_exported_exists():
    assert all(getattr(ta, name) for name in ta.__all__)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x == "load_inline")) for x in ta.__all__]
)
def test_the_example_in_a_docstring_is_right(name):
    names = {"ta": ta, "torch": torch, "np": np}
    example = doctest.DocTestParser().get_doctest(getattr(ta, name).__doc__, names, name, "", 0)
    assert not doctest.DocTestRunner().run(example).failed
