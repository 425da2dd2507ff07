"""The lessons, run by plain papermill from another folder, and as they are stored."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import nbformat
import pytest

import corpus
from th2aten_course import files
from th2aten_course.cli.execute import failure
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.exercises import EXERCISES

LESSONS = sorted(path.stem for path in files.NOTEBOOKS.glob("*.ipynb"))
WITH_EXERCISES = sorted({exercise.lesson for exercise in EXERCISES.values()})
each_lesson = pytest.mark.parametrize("name", LESSONS)
EDITED = "not the result of your code"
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
    return "\n".join(text for d in data for kind, text in d.items() if kind.startswith("text"))


def run(notebook, folder, *first_on_the_path, **parameters):
    """The executed notebook, and why it failed, if it did."""
    nbformat.write(notebook, folder / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    command += ["--execution-timeout", "900", "--no-request-save-on-cell-execute"]
    for name, value in parameters.items():
        command += ["-p", name, str(value)]
    with own_kernel():
        path = [*map(str, first_on_the_path), str(files.PACKAGE.parent), os.getenv("PYTHONPATH")]
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path))}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    assert (folder / "out.ipynb").exists(), done.stderr
    executed = nbformat.read(folder / "out.ipynb", 4)
    problem = failure(executed)  # it also fails a cell that never ran
    assert bool(done.returncode) == bool(problem), problem or done.stderr
    return executed, problem


def opening(name, then):
    """The lesson as far as the cell that reads its parameters, and one more cell."""
    notebook = stored(name)
    last = next(k for k, cell in enumerate(notebook.cells) if "course.Lesson(" in cell.source)
    notebook.cells[last + 1 :] = [nbformat.v4.new_code_cell(then)]
    return notebook


# Running


@pytest.mark.parametrize("name", corpus.sample(LESSONS, *BREAKS))
def test_it_runs(name, device, tmp_path):
    executed, problem = run(stored(name), tmp_path, device=device, quick=True)
    assert not problem, problem
    assert not [output.text for output in outputs(executed) if output.get("name") == "stderr"]
    assert ("Kernels run on **the CPU**" in text_of(executed)) == (device == "cpu")
    assert EDITED not in text_of(executed), f"its code has changed since it was recorded; {FIX}"
    assert sorted(os.listdir(tmp_path)) == ["in.ipynb", "out.ipynb"]


@pytest.mark.slow
@each_lesson
def test_it_runs_in_full_with_the_solutions(name, device, tmp_path):
    mode = {"exercises": "solutions"} if name in WITH_EXERCISES else {}
    executed, problem = run(stored(name), tmp_path, device=device, **mode)
    assert not problem, problem
    assert EDITED not in text_of(executed), f"its code has changed since it was recorded; {FIX}"
    solved = re.findall(r"(\w+): the solution passed", text_of(executed))
    assert sorted(solved) == sorted(e.id for e in EXERCISES.values() if e.lesson == name)


@pytest.mark.slow
@each_lesson
def test_it_runs_without_cupy_as_on_a_mac(name, tmp_path):
    absent = tmp_path / "absent"
    absent.mkdir()
    for module in "cupy", "cupy_backends":
        line = f"raise ModuleNotFoundError('No module named {module}', name='{module}')"
        (absent / f"{module}.py").write_text(line, encoding="utf-8")
    _, problem = run(stored(name), tmp_path, absent, device="cpu", quick=True)
    assert not problem, problem


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_strict_fails_on_a_stub(name, tmp_path):
    _, problem = run(stored(name), tmp_path, device="cpu", quick=True, exercises="strict")
    assert re.search(r"NotAttempted: \w+: not attempted", str(problem)), problem


@pytest.mark.slow
@each_lesson
def test_parameters_work_as_people_type_them(name, tmp_path):
    notebook = opening(name, "assert (device, quick) == ('cpu', False)")
    _, problem = run(notebook, tmp_path, device="CPU", quick="false")
    assert not problem, problem


@pytest.mark.slow
@pytest.mark.parametrize("parameter", ["device", "quick", "exercises"])
def test_a_nonsense_parameter_is_named(parameter, tmp_path):
    _, problem = run(opening("01_first_kernel", "pass"), tmp_path, **{parameter: "banana"})
    assert re.search(rf"ValueError: {parameter} must be .*'banana'", str(problem)), problem


@pytest.mark.slow
@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_op_fails_its_lesson(name, device, tmp_path):
    copy = tmp_path / "broken" / "th2aten"
    shutil.copytree(files.PACKAGE, copy)
    for folder in files.KERNELS, files.NOTEBOOKS:
        shutil.copytree(folder, copy / folder.name, dirs_exist_ok=True)
    file, edits = BREAKS[name]
    code = (files.KERNELS / file).read_text(encoding="utf-8")
    for right, wrong in edits.items():
        assert right in code, f"{file} has changed, so BREAKS must follow"
        code = code.replace(right, wrong)
    (copy / "kernels" / file).write_text(code, encoding="utf-8")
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
    for line in re.findall(r"(?m)^\s*((?:from|import) th2aten.*)", code):
        assert re.match(r"import th2aten as ta$|from th2aten( import course$|\.course\b)", line)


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
