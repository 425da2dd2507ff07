"""Users hold copies of the first edition. released/ has it, without outputs, and never changes."""

import re
from pathlib import Path

import nbformat
import pytest
from test_lessons import outputs, run, text_of

RELEASED = sorted(Path(__file__).with_name("released").glob("*.ipynb"))


def test_all_eleven_are_kept():
    assert len(RELEASED) == 11


@pytest.mark.slow
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_lesson_runs_with_its_solutions(path, device, tmp_path):
    notebook = nbformat.read(path, 4)
    checks = re.findall(r'exercises\.check\("(\w+)"', "".join(c.source for c in notebook.cells))
    mode = {"exercises": "solutions"} if checks else {}
    executed, problem = run(notebook, tmp_path, device=device, quick=True, **mode)
    assert not problem, problem
    assert not [output.text for output in outputs(executed) if output.get("name") == "stderr"]
    assert re.findall(r"(\w+): the solution passed", text_of(executed)) == checks
