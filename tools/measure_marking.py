"""Times `th2aten mark` on learners who have answered everything, for docs/workshop.md.

Run it on an idle Linux machine: `python tools/measure_marking.py`. Each learner's answers are the
solutions with a statement of their own in each kernel, so no build of one serves another.
"""

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from th2aten_course.exercises import EXERCISES

LEARNERS = 3
KERNEL = re.compile(r"__global__[^{]*\{")
OPERATION = re.compile(r"""(ElementwiseKernel\((?:\s*"[^"]*",){2}\s*r?(?:\"\"\"|"))""")
TERM = re.compile(r"""((?:ReductionKernel\((?:\s*"[^"]*",){2})\s*(?:map_expr=)?")""")


def hand_in(folder: Path, number: int) -> Path:
    cells = []
    for exercise in EXERCISES.values():
        own = f" int learner{number} = {number}; "
        code = OPERATION.sub(rf"\g<0>{own}", KERNEL.sub(rf"\g<0>{own}", exercise.solution))
        cells.append(nbformat.v4.new_code_cell(TERM.sub(rf"\g<0>/* {number} */ ", code)))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path := folder / f"{number}.ipynb")
    return path


def cpu_seconds(files: list[Path], out: Path) -> float:
    """With those of the workers and the compilers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "th2aten", "mark", *files, "--out", out]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.count(f"{len(EXERCISES)} of {len(EXERCISES)}") == len(files), said
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        salt = int(Path(name).stat().st_mtime) % 10**8 * 10  # so that no earlier run is cached
        first, *others = (hand_in(folder, salt + k) for k in range(LEARNERS + 1))
        print(f"The first learner: {cpu_seconds([first], folder / 'marks'):.1f} s of CPU time")
        each = cpu_seconds(others, folder / "marks") / LEARNERS
        print(f"Each of {LEARNERS} more: {each:.1f} s")
        print(f"All again, unchanged: {cpu_seconds([first, *others], folder / 'marks'):.1f} s")


if __name__ == "__main__":
    main()
