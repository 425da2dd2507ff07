"""An install carries everything, and works outside the checkout with any allowed versions."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from th2aten_course.exercises import EXERCISES

ROOT = Path(__file__).resolve().parents[1]
UV = shutil.which("uv")


def call(*command, cwd, **variables):
    environment = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
        and not any(
            part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts
        )
    }


def test_installing_brings_no_second_cupy_and_pins_nothing():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert "torch>=2.11" in project["dependencies"]
    assert not [need for need in project["dependencies"] if re.search("cupy|==|<|~=", need)]


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A copy of the sources, and the folder that they were installed into, with no network."""
    if not (UV and shutil.which("git")):
        pytest.skip("needs uv and git")
    folder = tmp_path_factory.mktemp(request.param)
    clone, target = folder / "clone", folder / "target"
    for name in ("lib", "kernels", "notebooks", "docs"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)

    # Not --offline, under which uv refuses every git address. Nothing here needs an index.
    local = ["--python", sys.executable, "--no-build-isolation", "--no-index", "--no-cache"]
    if request.param == "wheel":
        call(UV, "build", *local, "--out-dir", folder, clone, cwd=folder)  # through an sdist
        [source] = folder.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        call("git", "init", cwd=clone)
        call("git", "add", ".", cwd=clone)
        call("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=clone)
        source = f"git+{clone.as_uri()}"
    call(UV, "pip", "install", *local, "--no-deps", "--target", target, source, cwd=folder)
    return clone, target


@pytest.mark.slow
def test_an_install_carries_the_code_kernels_lessons_and_recordings(installed):
    clone, target = installed
    expected = contents(clone / "lib")
    for name, package in ("kernels", "th2aten_cuda"), ("notebooks", "th2aten_course"):
        expected |= {f"{package}/{name}/{at}": data for at, data in contents(clone / name).items()}
    found = contents(target)
    assert [path for path in expected if found.get(path) != expected[path]] == []
    assert "th2aten_course/notebooks/recorded/cells.json" in found
    assert "th2aten_course/docs/glossary.md" in found


@pytest.mark.slow
def test_the_tour_runs_from_an_install(installed, tmp_path):
    _, target = installed
    outside = {"cwd": tmp_path, "PYTHONPATH": str(target)}
    where = (
        "from th2aten_course.files import RECORDED; from th2aten_cuda.files import KERNELS\n"
        "import th2aten, th2aten_check\n"
        "print(RECORDED, KERNELS, th2aten.__file__, th2aten_check.__file__, sep='\\n')"
    )
    for path in call(sys.executable, "-c", where, **outside).splitlines():
        assert Path(path).is_relative_to(target.resolve())

    command = shutil.which("th2aten", path=target / "bin")
    said = call(command, "run", "00_tour", "--quick", "--out", "out", **outside)
    assert "1 of 1 passed" in said
    assert (tmp_path / "out" / "00_tour.ipynb").is_file()


COLAB = ["ipython==7.34.0", "ipykernel==6.17.1", "ipywidgets==7.7.1", "traitlets==5.7.1"]
VERSIONS = {"lowest": ["--resolution=lowest-direct"], "newest": [], "colab": COLAB}


@pytest.mark.slow
@pytest.mark.parametrize("versions", VERSIONS)
def test_the_course_works_with_other_versions(versions, tmp_path, monkeypatch):
    """Needs a package index. The newest torch is a download of several GB on Linux."""
    if not UV:
        pytest.skip("needs uv")
    if versions == "lowest" and sys.version_info >= (3, 12):
        pytest.skip("the lowest versions have no wheels for this Python")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    here = {"cwd": tmp_path, "CUDA_VISIBLE_DEVICES": "-1", "PYTHONUTF8": "1"}
    same_torch = f"torch=={version('torch').split('+')[0]}"  # saves a download
    wanted = VERSIONS[versions] + ([same_torch] if versions == "colab" else [])
    call(UV, "venv", "--no-config", "--python", sys.executable, "env", **here)
    try:
        call(UV, "pip", "install", "--no-config", "--python", "env", *wanted, "-e", ROOT, **here)
        python = shutil.which("python", path=tmp_path / "env" / Path(sys.executable).parent.name)
        (tmp_path / "th2aten").mkdir()  # as a clone is, which must not hide an editable install

        def th2aten(*arguments):
            return call(python, "-m", "th2aten", *arguments, **here)

        assert "Usage" in th2aten("--help")
        assert "notebook files" in " ".join(th2aten("run", "--help").replace("│", "").split())
        options = "--quick", "--exercises", "solutions", "--html", "--out", "ana"
        assert "2 of 2 passed" in th2aten("run", "01", "10", *options)
        answer = {"cell_type": "code", "source": EXERCISES["bounds_guard"].solution}
        (tmp_path / "ana" / "mine.ipynb").write_text(json.dumps({"cells": [answer]}), "utf-8")
        assert "1 of 1" in th2aten("mark", "ana", "--only", "bounds_guard", "--out", "marks")
    finally:
        shutil.rmtree(tmp_path / "env")  # pytest would keep its gigabytes


@pytest.mark.slow
def test_uv_never_brings_both_cupy_packages():
    if not UV:
        pytest.skip("needs uv")
    command = [UV, "export", "--frozen", "--offline", "--extra", "cuda12"]
    both = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert both.returncode and "conflicts" in both.stderr
    listed = call(*command, "--no-group", "gpu", cwd=ROOT)
    assert re.findall(r"(?m)^cupy-\w+", listed) == ["cupy-cuda12x"]


@pytest.mark.slow
def test_the_small_install_brings_nvrtc_itself():
    if not UV:
        pytest.skip("needs uv")
    options = "--frozen", "--offline", "--no-default-groups", "--prune", "torch"
    listed = call(UV, "export", *options, "--extra", "nvrtc", cwd=ROOT)
    found = re.findall(r"(?m)^(?:cupy|nvidia)-[\w-]+", listed)
    tools = [f"nvidia-cuda-{name}" for name in ("nvdisasm", "nvrtc", "runtime")]
    assert found == ["cupy-cuda13x", *tools]


def test_uv_picks_a_python_that_the_locked_torch_has_wheels_for():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["uv"]
    allowed = SpecifierSet(settings["dependency-groups"]["dev"]["requires-python"])
    lock = (ROOT / "uv.lock").read_text(encoding="utf-8")
    wheels = {f"3.{minor}" for minor in re.findall(r"/torch-[\d.]+-cp3(\d+)-", lock)}
    assert set(allowed.filter(f"3.{minor}" for minor in range(8, 30))) == wheels
