"""The exercises as notebook cells, and in the lessons."""

import json
from functools import cache

import nbformat
import numpy as np
import papermill
import pytest
import torch

import th2aten as ta
from th2aten_course.exercises import EXERCISES, Exercises, cells
from th2aten_course.files import NOTEBOOKS


class Lesson:
    exercises = Exercises()


def run(*sources):
    names = {"lesson": Lesson, "ta": ta, "torch": torch, "np": np}
    before = set(names)
    for source in sources:
        exec(source, names)
    return set(names) - before - {"__builtins__"}


@cache
def lessons():
    return {path.stem: json.loads(path.read_bytes()) for path in NOTEBOOKS.glob("*.ipynb")}


@cache
def all_text():
    """Sources and outputs, each with its lines joined."""
    return json.dumps([nbformat.v4.to_notebook_json(book) for book in lessons().values()])


@pytest.mark.parametrize("id", EXERCISES)
def test_the_cells_keep_one_rhythm_and_define_one_name(id, capsys):
    kinds, (task, stub, check, way_out) = zip(*cells(id), strict=True)
    assert kinds == ("markdown", "code", "code", "markdown")
    assert task.count("<details>") == 2 and "checked on the CPU" in task
    assert f'solution("{id}")' in way_out
    assert run(stub, check) == {f"my_{id}"}
    assert "not attempted" in capsys.readouterr().out


@pytest.mark.parametrize("id", EXERCISES)
def test_the_lessons_hold_each_exercise_once_and_never_its_solution(id):
    exercise, wanted, homes = EXERCISES[id], cells(id), []
    for name, notebook in lessons().items():
        have = [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]
        for k, cell in enumerate(have):
            if f'exercises.check("{id}"' in cell[1]:
                assert have[k - 2 : k + 2] == wanted, f"{name} is out of step"
                homes.append(name)
    for secret in (exercise.solution, exercise.reason):
        assert json.dumps(secret.strip())[1:-1] not in all_text()
    assert homes == [exercise.lesson]


ZIP = """__global__ void zip(float* y, const float* a, const float* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && b[i] != 0) y[i] = a[i] * b[n - 1 - i];
}"""
RACY = """__global__ void block_reverse(float* x) {
  __shared__ float s[64];
  s[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
  x[blockIdx.x * 64 + threadIdx.x] = s[63 - threadIdx.x];
}"""


@pytest.mark.slow
def test_in_a_notebook(tmp_path):
    """What each outcome shows, and the kernel lives on after a crash."""
    stub, check = (source for kind, source in cells("bounds_guard") if kind == "code")
    _, check_reverse = (source for kind, source in cells("block_reverse") if kind == "code")
    sources = [
        "import types\nfrom th2aten.course import exercises as e\n"
        "lesson = types.SimpleNamespace(exercises=e.Exercises())",
        stub.replace("y[i]", "y[i + (1LL << 44)]"),
        f"try:\n    {check}\nexcept e.WrongAnswer as error:\n    print(error)",
        'lesson.exercises.solution("bounds_guard")',
        f"my_zip = {ZIP!r}\nlesson.exercises.check('zip', my_zip)",
        f"my_block_reverse = {RACY!r}\ntry:\n    {check_reverse}\nexcept e.WrongAnswer:\n    pass",
        stub.replace("threadIdx.x", "blockIdx.x * blockDim.x + threadIdx.x"),
        check,
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
    nbformat.write(notebook, path := tmp_path / "lesson.ipynb")
    with pytest.raises(papermill.PapermillExecutionError, match="out-of-bounds"):
        papermill.execute_notebook(path, path, kernel_name="python3", language="python")
    outputs = [cell.outputs for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert "out-of-bounds" in outputs[2][-1].text
    assert "if (i < n)" in outputs[3][0].data["text/markdown"]
    costs = outputs[4][-1].data["text/markdown"]
    assert "| store requests | 7 | 7 |" in costs and "estimate for an H100" in costs
    assert "| load requests | 21 | 14 |" in costs
    (view,) = outputs[5]  # and no picture of tidy writers
    assert "Race in block_reverse" in view.data["text/html"]
    picture, view, error = outputs[7]
    assert "image/png" in picture.data and "Out-of-bounds" in view.data["text/html"]
    assert error.traceback == [f"WrongAnswer: {error.evalue}"]
