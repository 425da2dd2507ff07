"""What of a lesson goes on slides."""

import copy
import re
from collections.abc import Collection, Iterator

from th2aten_course.cli import book, notebook
from th2aten_course.cli.notebook import Notebook

_FOLDED = re.compile(r"(?s)<details\b.*?</details>")
_SECTION = re.compile(r"(?s)(?:```.*?```|.)*?(?:\n(?=##? )|\Z)")  # a heading in a fence is code
_ONLY_SHOWS = re.compile(r"(?:course\.show_\w+|lesson\.(?:plot|shares))\(|[\s)]|$")


def exercise_ids(lesson: Notebook) -> list[str]:
    return [id for cell in lesson.cells if (id := _checked_by(cell))]


def headings(lesson: Notebook) -> list[str]:
    return [heading for cell in _by_section(lesson.cells) if (heading := _heading(cell))]


def matches(words: str, heading: str) -> bool:
    return words.replace("`", "").casefold() in heading.replace("`", "").casefold()


def outline(lesson: Notebook, only: Collection[str] | None, skip: Collection[str]) -> Notebook:
    """Its chapter without set-up, checks, solutions and whatever is folded away, such as hints.

    `only` names the exercises to keep, and `skip` has words from the headings of sections to drop.
    """
    shown = copy.copy(lesson)
    shown.cells = _with_exercises(_without_sections(_by_section(lesson.cells), skip), only)
    shown = book.chapter(shown)
    shown.cells = [
        cell
        for cell in shown.cells
        if not notebook.has_tag(cell, book.SET_UP)
        and not (cell.cell_type == "code" and ".solution(" in cell.source)
    ]
    for cell in shown.cells:
        if cell.cell_type == "markdown":
            cell.source = _FOLDED.sub("", cell.source)
        elif cell.cell_type == "code" and _is_plumbing(cell):
            cell.metadata.transient = {"remove_source": True}
    return shown


def _by_section(cells: list[Notebook]) -> Iterator[Notebook]:
    """The cells, cut so that a section's heading always opens one."""
    for cell in cells:
        if cell.cell_type != "markdown":
            yield cell
            continue
        for source in filter(None, _SECTION.findall(cell.source)):
            part = notebook.new_cell("markdown", source)
            part.attachments = cell.get("attachments", {})
            yield part


def _without_sections(cells: Iterator[Notebook], skip: Collection[str]) -> list[Notebook]:
    kept, skipping = [], False
    for cell in cells:
        if heading := _heading(cell):
            skipping = any(matches(words, heading) for words in skip)
        if not skipping:
            kept.append(cell)
    return kept


def _with_exercises(cells: list[Notebook], only: Collection[str] | None) -> list[Notebook]:
    """An exercise is a task, a stub and a check.

    A rule takes the check's place and ends the slide, since what follows may give the answer away.
    """
    kept: list[Notebook] = []
    for cell in cells:
        if id := _checked_by(cell):
            has_task = len(kept) > 1 and kept[-2].source.startswith("### Exercise")
            if has_task and only is not None and id not in only:
                del kept[-2:]
            cell = notebook.new_cell("markdown", "<hr>")
        kept.append(cell)
    return kept


def _checked_by(cell: Notebook) -> str | None:
    check = book.CHECK.fullmatch(cell.source.strip())
    return check[1] if check else None


def _heading(cell: Notebook) -> str | None:
    heading = re.match(r"\s*##? +(.+)", cell.source) if cell.cell_type == "markdown" else None
    return heading[1] if heading else None


def _is_plumbing(cell: Notebook) -> bool:
    """Whether the code only fetches, draws or words what its output shows."""
    if not cell.outputs or re.search(r"__global__|\bta\.", cell.source):
        return False
    draws = any("image/png" in output.get("data", {}) for output in cell.outputs)
    says = "course.say(" in cell.source and len(cell.outputs) == 1
    return draws or says or all(_ONLY_SHOWS.match(line) for line in cell.source.splitlines())
