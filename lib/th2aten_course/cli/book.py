"""An executed lesson as a chapter: without what only makes sense in a running notebook."""

import copy
import re

from th2aten_course.cli import notebook
from th2aten_course.cli.notebook import Notebook

SET_UP = "set-up"  # the tag of a cell whose code is folded away
CHECK = re.compile(r"""(?:[\w.]+\.load\(.*\)\s+)?[\w.]+\.check\(\s*["'](\w+)["'],\s*my_\w+\s*\)""")


def chapter(executed: Notebook) -> Notebook:
    """If the lesson ran with the solutions, each follows its exercise."""
    from nbformat.v4 import new_markdown_cell

    lesson = copy.deepcopy(executed)
    cells, lesson.cells = lesson.cells, []
    section = ""
    for cell in cells:
        if cell.cell_type == "markdown":
            section = [section, *re.findall(r"(?m)^#+ +(.+)", cell.source)][-1].replace("`", "")
            if cell.source.startswith("For the solution, run"):
                continue
            cell.source = re.sub(
                r"\*Your answer is checked.*| Your answer is checked[^*\n]*", "", cell.source
            )
        elif cell.cell_type == "code":
            if any(notebook.has_tag(cell, tag) for tag in ("parameters", "injected-parameters")):
                continue
            _describe_figures(cell, section)
            if re.search(r"\bcourse\.Lesson\(", cell.source):
                cell.metadata.tags = [SET_UP]
            elif CHECK.fullmatch(cell.source.strip()):
                printed = "".join(output.get("text", "") for output in cell.outputs)
                if "not attempted" in printed:
                    continue
                if "the solution passed" in printed and (solution := cell.metadata.get("solution")):
                    lesson.cells.append(new_markdown_cell(f"#### Solution\n\n{solution}"))
                cell.metadata.transient = {"remove_source": True}
        lesson.cells.append(cell)
    return lesson


def keep_solutions(executed: Notebook) -> None:
    """Note each in its check cell: a later run makes this chapter again, without its TOML file."""
    from th2aten_course.exercises import EXERCISES

    for cell in executed.cells:
        if (check := CHECK.fullmatch(cell.source.strip())) and check[1] in EXERCISES:
            cell.metadata.solution = EXERCISES[check[1]].explained


def _describe_figures(cell: Notebook, section: str) -> None:
    """Most have their titles for a description already: see describe_figures.py."""
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):
            output.metadata.setdefault("image/png", {})
            output.metadata["image/png"].setdefault("alt", f"A figure for “{section}”")
