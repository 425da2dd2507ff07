"""Times `th2aten mark` on learners who have answered everything, for docs/workshop.md.

Run it on an idle Linux machine: `python tools/measure_marking.py`. It starts from an empty cache.
Each learner's answers are the solutions, with a statement and line numbers of their own in each
kernel and op, so that no build of one serves another. Those who answered alike differ only in a
comment.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from th2aten_course.exercises import EXERCISES

LEARNERS, ALIKE = 4, 30
FUNCTION = re.compile(r"(__global__|Tensor \w+\()[^{]*\{")
OPERATION = re.compile(r"""(ElementwiseKernel\((?:\s*"[^"]*",){2}\s*r?(?:\"\"\"|"))""")
TERM = re.compile(r"""((?:ReductionKernel\((?:\s*"[^"]*",){2})\s*(?:map_expr=)?")""")


def hand_in(path: Path, number: int, comment: str = "") -> Path:
    cells = []
    own = f" int learner{number} = {number}; "
    for exercise in EXERCISES.values():
        code = FUNCTION.sub(r"\g<0>" + own + comment + "\n" * number, exercise.solution)
        code = TERM.sub(rf"\g<0>/* {number} */ ", OPERATION.sub(rf"\g<0>{own}", code))
        cells.append(nbformat.v4.new_code_cell(code))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def cpu_seconds(files: list[Path], folder: Path) -> float:
    """With those of the workers and the compilers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "th2aten", "mark", *files, "--out", folder / "marks"]
    variables = os.environ | {"TH2ATEN_CACHE": str(folder / "cache")}
    said = subprocess.run(command, capture_output=True, text=True, check=True, env=variables).stdout
    assert said.count(f"{len(EXERCISES)} of {len(EXERCISES)}") == len(files), said
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first, *others = (hand_in(folder / f"{k}.ipynb", k) for k in range(LEARNERS + 1))
        print(f"The first learner: {cpu_seconds([first], folder):.1f} s of CPU time")
        print(f"Each of {LEARNERS} more: {cpu_seconds(others, folder) / LEARNERS:.1f} s")
        print(f"All again, unchanged: {cpu_seconds([first, *others], folder):.1f} s")
        alike = [hand_in(folder / f"b{k}.ipynb", LEARNERS + 1, f"// {k}") for k in range(ALIKE)]
        print(f"Each of {ALIKE} who answered alike: {cpu_seconds(alike, folder) / ALIKE:.1f} s")


if __name__ == "__main__":
    main()
