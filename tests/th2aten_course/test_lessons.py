"""The lessons, run by papermill alone from another folder, and as they are stored."""

import os
import re
import shutil
from contextlib import chdir
from unittest.mock import patch
from urllib.parse import unquote

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell

import corpus
import th2aten as ta
from th2aten import course
from th2aten_course import files
from th2aten_course.cli.execute import failure
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.exercises import EXERCISES
from th2aten_course.threads import Writes
from th2aten_cuda.files import CUDA_FILES, KERNELS, PACKAGE

LESSONS = sorted(path.stem for path in files.NOTEBOOKS.glob("*.ipynb"))
WITH_EXERCISES = sorted({exercise.lesson for exercise in EXERCISES.values()})
each_lesson = pytest.mark.parametrize("name", LESSONS)
EDITED = "no recording of this"
FIX = "on an H100, run `th2aten run --refresh`"

# Each edit still compiles. A sampler's shortcut is broken with it, so the rungs still agree.
BREAKS = {
    "04_exp": ("exp.cuh", {"exp(Math<T>(x))": "exp(Math<T>(x)) * 1.01f"}),
    "05_rsub": ("rsub.cuh", {"fma(-alpha": "fma(alpha"}),
    "06_equal": ("equal.cuh", {"Math<T>(a) == Math<T>(b)": "Math<T>(a) <= Math<T>(b)"}),
    "07_bernoulli": ("bernoulli.cuh", {"* 65536": "* 60000"}),
    "08_geometric": ("geometric.cuh", {"scale) + 1": "scale) + 2", "scale, 0.5f)": "scale, 1.5f)"}),
}


def stored(name):
    return nbformat.read(files.NOTEBOOKS / f"{name}.ipynb", 4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def text_of(notebook):
    """All of its output but the pictures."""
    data = [{"text": o.get("text", ""), **o.get("data", {})} for o in outputs(notebook)]
    whole = "\n".join(text for d in data for kind, text in d.items() if kind.startswith("text"))
    return re.sub(r'base64,[^"]*', "", whole)


def run(notebook, folder, *first_on_the_path, **parameters):
    """The executed notebook, and why it failed, if it did."""
    nbformat.write(notebook, folder / "in.ipynb")
    path = [*map(str, first_on_the_path), str(files.PACKAGE.parent), os.getenv("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, path))}
    settings = {"execution_timeout": 900, "request_save_on_cell_execute": False}
    with patch.dict(os.environ, variables), own_kernel(), chdir(folder):
        try:
            papermill.execute_notebook(
                "in.ipynb", "out.ipynb", parameters, progress_bar=False, **settings
            )
            raised = None
        except papermill.PapermillExecutionError as error:
            raised = error
    executed = nbformat.read(folder / "out.ipynb", 4)
    problem = failure(executed)  # it also fails a cell that never ran
    assert bool(raised) == bool(problem), problem or raised
    return executed, problem


def without_cupy(folder):
    """A folder to put first on the path, for a machine such as a Mac."""
    folder.mkdir()
    for module in "cupy", "cupy_backends":
        line = f"raise ModuleNotFoundError('No module named {module}', name='{module}')"
        (folder / f"{module}.py").write_text(line, encoding="utf-8")
    return folder


# Running


@pytest.mark.parametrize("name", corpus.sample(LESSONS, "01_first_kernel"))
def test_it_runs_in_full_with_the_solutions(name, device, tmp_path, tmp_path_factory):
    """With parameters as people type them, and on the CPU without CuPy.

    The other runs, of edited lessons, are `quick` and have CuPy if it is installed.
    """
    notebook = stored(name)
    if (name, device) == ("17_fused_op", "cpu"):  # each further dtype takes 15 s
        for cell in notebook.cells:
            cell.source = cell.source.replace('"float32", "float64", "float16", "bf', '"bf')
    notebook.cells.append(new_code_cell(f"assert (device, quick) == ({device!r}, False)"))
    path = [without_cupy(tmp_path_factory.mktemp("path") / "mac")] if device == "cpu" else []
    mode = {"exercises": "solutions"} if name in WITH_EXERCISES else {}
    executed, problem = run(notebook, tmp_path, *path, device=device.upper(), quick="false", **mode)
    assert not problem, problem
    text = text_of(executed)
    warned = [output.text for output in outputs(executed) if output.get("name") == "stderr"]
    assert not [text for text in warned if "\r" not in text]  # a progress line may show
    assert ("Kernels run on **the CPU**" in text) == (device == "cpu")
    assert text.count("GPU compatibility was not checked") == (device == "cpu")
    assert "Not built here" not in text or device == "cuda"  # lesson 14, which then needs nvcc
    assert EDITED not in text, f"its code has changed since it was recorded; {FIX}"
    solved = re.findall(r"(\w+): the solution passed", text)
    assert sorted(solved) == sorted(e.id for e in EXERCISES.values() if e.lesson == name)
    assert sorted(os.listdir(tmp_path)) == ["in.ipynb", "out.ipynb"]


@pytest.mark.slow
def test_strict_fails_on_a_stub(tmp_path):
    """That every lesson hands the mode on shows in its run with the solutions."""
    _, problem = run(stored("15_puzzles"), tmp_path, device="cpu", exercises="strict")
    assert re.search(r"NotAttempted: \w+: not attempted", str(problem)), problem


@pytest.mark.parametrize(
    ("threads", "counts"), [(8, [3, 5, 8]), (16, [11, 5, 16]), (9, [0, 0, 9]), (32, [27, 5, 0])]
)
def test_the_first_lessons_pictures_follow_its_block_size(threads, counts, monkeypatch):
    titles, names = [], {"device": "cpu", "quick": True, "exercises": "learn"}
    monkeypatch.setattr(Writes, "plot", lambda self, title: titles.append(title))
    for cell in [cell for cell in stored("01_first_kernel").cells if cell.cell_type == "code"][1:]:
        if len(titles) < 4:
            exec(cell.source.replace("threads = 8", f"threads = {threads}"), names)
    assert [int(re.search(r"\d+", title)[0]) for title in titles] == [threads, *counts]


@pytest.mark.parametrize("parameter", ["device", "quick", "exercises"])
def test_a_nonsense_parameter_is_named(parameter):
    with pytest.raises(ValueError, match=rf"{parameter} must be .*'banana'"):
        course.Lesson("week1", **{"device": "cpu", parameter: "banana"})


@pytest.mark.slow
@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_op_fails_its_lesson(name, device, tmp_path):
    file, edits = BREAKS[name]
    code = CUDA_FILES[file].read_text(encoding="utf-8")
    for right, wrong in edits.items():
        assert right in code, f"{file} has changed, so BREAKS must follow"
        code = code.replace(right, wrong)
    copy = tmp_path / "broken" / "th2aten_cuda"
    shutil.copytree(PACKAGE, copy)
    shutil.copytree(KERNELS, copy / "kernels", dirs_exist_ok=True)
    (copy / "kernels" / CUDA_FILES[file].relative_to(KERNELS)).write_text(code, encoding="utf-8")
    _, problem = run(stored(name), tmp_path, copy.parent, device=device, quick=True)
    assert re.search(r"(?m)^AssertionError|gave a wrong result", str(problem)), problem


# As stored


def test_the_readme_the_tour_and_the_explorer_show_the_whole_course():
    assert [name[:2] for name in LESSONS] == [f"{k:02}" for k in range(len(LESSONS))]
    readme = (files.NOTEBOOKS.parent / "README.md").read_text(encoding="utf-8")
    assert [name for name in LESSONS if f"notebooks/{name}.ipynb" not in readme] == []
    for lesson, later in ("00_tour", LESSONS[1:]), ("10_explorer", LESSONS[11:]):
        text = "".join(cell.source for cell in stored(lesson).cells)
        assert [name for name in later if f"({name}.ipynb)" not in text] == []


@each_lesson
def test_it_leaves_the_librarys_internals_free_to_change(name):
    code = "\n".join(cell.source for cell in stored(name).cells if cell.cell_type == "code")
    imports = re.findall(r"(?m)^\s*((?:from|import) th2aten.*)", code)
    public = r"import th2aten as ta$|from th2aten import course$|from th2aten\.course import "
    assert [line for line in imports if not re.match(public, line)] == []
    names = re.findall(r"\w+", " ".join(re.findall(r"th2aten\.course import (.*)", code)))
    assert {*names, *re.findall(r"\bcourse\.(\w+)", code)} <= {*course.__all__}
    assert {*re.findall(r"\bta\.(\w+)", code)} <= {*ta.__all__}
    assert not re.findall(r"""show_source\(.*(/|["']_)""", code)


@each_lesson
def test_it_is_stored_with_the_outputs_of_a_full_run_on_the_h100(name):
    notebook = stored(name)
    assert failure(notebook) is None, FIX
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), FIX
    assert re.search(r"Kernels run on \*\*NVIDIA H100", text_of(notebook)), FIX
    assert not re.search("(No GPU|Not run|Not built) here", text_of(notebook)), FIX


@each_lesson
def test_it_is_stored_clean(name):
    notebook = stored(name)
    nbformat.validate(notebook)
    assert (files.NOTEBOOKS / f"{name}.ipynb").stat().st_size < 600_000
    assert notebook.metadata.kernelspec.name == "python3"
    assert notebook.metadata.keys() <= {"kernelspec", "language_info"}  # no widget state or paths
    assert not [o for o in outputs(notebook) if o.get("name") == "stderr"]
    assert not [kind for o in outputs(notebook) for kind in o.get("data", {}) if "widget" in kind]
    assert not re.findall(r"\w*Warning: .*", text_of(notebook))
    everything = text_of(notebook) + "\n".join(cell.source for cell in notebook.cells)
    local = r"(?<![\w./<])/(?:\w[\w.-]*/){2,}|/tmp/|site-packages|\b[A-Z]:\\\w"
    assert not re.findall(local, everything)


@each_lesson
def test_it_has_one_parameters_cell_with_the_defaults(name):
    tagged = [cell for cell in stored(name).cells if cell.metadata.get("tags")]
    assert [cell.metadata.tags for cell in tagged] == [["parameters"]]
    values = {}
    exec(tagged[0].source, values)
    assert (values["device"], values["quick"]) == ("auto", False)
    assert values.get("exercises") == ("learn" if name in WITH_EXERCISES else None)


@each_lesson
def test_its_links_lead_somewhere(name):
    """Only the lessons and the primer are copied to a work folder, so a link must be to those."""

    def prose(lesson):
        text = "\n".join(c.source for c in stored(lesson).cells if c.cell_type == "markdown")
        return re.sub(r"(?s)```.*?```", "", text)

    for link in re.findall(r"\]\((?!https://)([^)\s]+)\)", re.sub("`[^`]*`", "", prose(name))):
        file, _, anchor = unquote(link).partition("#")
        assert file in ["", "c_primer.md", *(f"{lesson}.ipynb" for lesson in LESSONS)], link
        if file == "c_primer.md":
            assert (files.NOTEBOOKS / file).is_file() and not anchor, link
            continue
        headings = re.findall(r"(?m)^#+ (.+)", prose(file.removesuffix(".ipynb") or name))
        assert anchor in ["", *(h.replace("`", "").replace(" ", "-") for h in headings)], link
