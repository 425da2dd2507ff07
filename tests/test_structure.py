"""The shape of the package: which way imports go, and where private names are used."""

import ast
import importlib.util
import re

import pytest
import torch

import th2aten as ta
from th2aten.exp import EXP
from th2aten_course.files import PACKAGE
from th2aten_cuda import private
from th2aten_cuda.arrays.layout import layout_of
from th2aten_cuda.cpu import toolchain
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.launch import H100

# A module may import from its own line and from those above it.
LAYERS = [
    "files private dtypes layout operands philox",
    "launch",
    "loops",
    "custom",
    "ops",
    "simulator machine",
    "review bench",
    "course marking",
    "cli",
]
LAYER = {name: k for k, line in enumerate(LAYERS) for name in line.split()}
MODULES = [path for path in PACKAGE.rglob("*.py") if not path.match("th2aten/__*__.py")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    upward = []
    for path in MODULES:
        own = LAYER[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imports(path):
            top, part, *_ = *name.split("."), ""
            level = LAYER.get(part, LAYER["ops"])  # th2aten itself holds the ops
            if top == "th2aten" and level > own:
                upward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not upward


def test_private_names_are_used_in_one_module():
    pattern = r"\b(?:torch|cupy)(?:\.\w+)*\._[^_]\w*|cupy_backends"
    found = [
        (path.name, name)
        for path in MODULES
        for text in [*imports(path), path.read_text(encoding="utf-8")]
        for name in re.findall(pattern, text)
        if path.name != "private.py"
    ]
    assert not found


def test_torchs_private_names_are_still_there():
    assert not private.is_tracing()
    assert not private.has_tangent(torch.ones(1))
    assert callable(torch.cuda._sleep) and callable(private.parallel_for())
    assert hasattr(torch._C, "_cuda_getCurrentRawStream") or not torch.version.cuda


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
def test_cupys_private_names_are_still_there():
    text = (PACKAGE / "launch" / "gpu.py").read_text(encoding="utf-8")
    for name, module in zip(("driver", "runtime"), private.cuda_bindings(), strict=True):
        used = set(re.findall(rf"\b{name}\.(\w+)", text))
        assert used and used <= set(dir(module))
    assert any(option.startswith("-I") for option in private.cupy_options())
    assert nvrtc.available()


@pytest.mark.gpu
def test_the_raw_stream_is_torchs():
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        private.spin(1)
        assert private.stream_finder()(torch.cuda.current_device()) == stream.cuda_stream


def test_describing_a_launch_needs_no_compiler_and_no_device(monkeypatch):
    monkeypatch.setattr(toolchain.Compiler, "run", None)
    monkeypatch.setattr(private, "nvrtc", None)
    x = layout_of("torch", 5, torch.float16, (2**33,), (1,))
    launch = EXP.describe("tuned", torch.float16, H100, 16, x, x)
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
