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


@pytest.mark.slow
def test_in_a_notebook(tmp_path):
    """One picture and a short error, and the kernel lives on after a crash."""
    stub, check = (source for kind, source in cells("bounds_guard") if kind == "code")
    sources = [
        "import types\nfrom th2aten.course import exercises as e\n"
        "lesson = types.SimpleNamespace(exercises=e.Exercises())",
        stub.replace("y[i]", "y[i + (1LL << 44)]"),
        f"try:\n    {check}\nexcept e.WrongAnswer as error:\n    print(error)",
        'lesson.exercises.solution("bounds_guard")',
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
    picture, error = outputs[5]
    assert "image/png" in picture.data
    assert error.traceback == [f"WrongAnswer: {error.evalue}"]
