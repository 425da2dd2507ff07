"""The kernel cache survives company and sudden death, and importing needs no tools."""

import os
import subprocess
import sys

import pytest

from th2aten_cuda.cache import cached

EXP = "import torch, th2aten as ta; assert ta.exp(torch.zeros(5)).tolist() == [1] * 5"
DIES_HALF_WAY = """
import os, pathlib, torch, th2aten as ta
from th2aten.launch import cpu
cpu.compiler()
def half_a_library(tool, code, *arguments):
    pathlib.Path(arguments[-1]).write_bytes(b"\\x7fELF")
    os._exit(9)
cpu.Compiler.compile = half_a_library
ta.exp(torch.zeros(5))
"""


def python(code, cache, **environment):
    environment = {**os.environ, "TH2ATEN_CACHE": str(cache), **environment}
    return subprocess.Popen([sys.executable, "-c", code], env=environment)


@pytest.mark.slow
def test_two_processes_fill_a_cache_that_a_third_died_in(tmp_path):
    assert python(DIES_HALF_WAY, tmp_path).wait() == 9
    assert [process.wait() for process in [python(EXP, tmp_path), python(EXP, tmp_path)]] == [0, 0]
    assert len([path for path in tmp_path.iterdir() if path.is_file()]) == 1


def test_a_file_is_built_once_and_a_failed_build_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TH2ATEN_CACHE", str(tmp_path / "a folder"))

    def fail(path):
        path.write_bytes(b"ha")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("key", ".bin", fail)
    assert not list((tmp_path / "a folder").iterdir())
    cached("key", ".bin", lambda path: path.write_bytes(b"whole"))
    assert cached("key", ".bin", fail).read_bytes() == b"whole"


def test_importing_needs_no_cupy_compiler_or_plotting(tmp_path):
    unwanted = {"cupy", "matplotlib", "IPython", "rich", "scipy", "th2aten_course"}
    code = f"import sys, th2aten; assert not {unwanted} & set(sys.modules)"
    assert python(code, tmp_path, TH2ATEN_CXX="no-such-compiler").wait() == 0


def test_files_that_were_cut_short_are_built_again(tmp_path):
    both = EXP + "; assert ta.ElementwiseKernel('T x', 'T y', 'y = x')(torch.ones(1)) == 1"
    assert python(both, tmp_path).wait() == 0
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    assert python(both, tmp_path).wait() == 0


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "TH2ATEN_CACHE": "~/kc"}.items():
        monkeypatch.setenv(name, str(value))
    assert cached("key", ".bin", lambda path: path.touch()).parent == tmp_path.resolve() / "kc"


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("TH2ATEN_CACHE", str(tmp_path / "a file" / "cache"))
    with pytest.raises(OSError, match=r"a file.cache cannot be written.*TH2ATEN_CACHE"):
        cached("key", ".bin", lambda path: path.touch())
