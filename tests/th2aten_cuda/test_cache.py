"""The kernel cache survives company, damage and sudden death, and importing needs no tools."""

import os
import subprocess
import sys

import pytest

from th2aten_cuda import cache
from th2aten_cuda.cache import cached

# The module alone, since the package would import torch.
BUILDER = f"""
import os, runpy, sys, time
def build(path):
    path.write_bytes(b"wh")
    if "dies" in sys.argv:
        os._exit(9)
    time.sleep(0.1)
    path.write_bytes(b"whole")
assert runpy.run_path({cache.__file__!r})["cached"]("key", ".bin", build).read_bytes() == b"whole"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TH2ATEN_CACHE", str(tmp_path / "a folder"))
    return tmp_path / "a folder"


def python(code, *arguments, **environment):
    return subprocess.Popen([sys.executable, "-c", code, *arguments], env=os.environ | environment)


def whole(path):
    path.write_bytes(b"whole")


def test_two_processes_fill_a_cache_that_a_third_died_in(folder):
    assert python(BUILDER, "dies").wait() == 9
    assert [process.wait() for process in [python(BUILDER), python(BUILDER)]] == [0, 0]
    assert len([path for path in folder.glob("*/*") if path.is_file()]) == 1


def test_a_file_is_built_once_and_a_failed_build_leaves_nothing(folder):
    def fail(path):
        path.write_bytes(b"ha")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("key", ".bin", fail)
    assert not list(folder.glob("*/*"))
    cached("key", ".bin", whole)
    assert cached("key", ".bin", fail).read_bytes() == b"whole"


DAMAGE = {
    "cut short": lambda path: path.write_bytes(b"wh"),
    "forbidden": lambda path: path.chmod(0),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_that_cannot_be_used_is_built_again(damage):
    DAMAGE[damage](cached("key", ".bin", whole))
    assert cached("key", ".bin", whole).read_bytes() == b"whole"


def test_importing_needs_no_cupy_compiler_or_plotting():
    unwanted = {"cupy", "matplotlib", "IPython", "rich", "scipy", "th2aten_course"}
    code = f"import sys, th2aten; assert not {unwanted} & set(sys.modules)"
    assert python(code, TH2ATEN_CXX="no-such-compiler").wait() == 0


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "TH2ATEN_CACHE": "~/kc"}.items():
        monkeypatch.setenv(name, str(value))
    assert cached("key", ".bin", whole).parents[1] == tmp_path.resolve() / "kc"


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("TH2ATEN_CACHE", str(tmp_path / "a file" / "cache"))
    with pytest.raises(OSError, match=r"a file.cache cannot be written.*TH2ATEN_CACHE"):
        cached("key", ".bin", whole)
