"""Replacing the stored lessons of a checkout with their outputs from a GPU."""

import copy
from collections import Counter
from pathlib import Path

from th2aten_course import files
from th2aten_course.cli import copies, notebook
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.notebook import Notebook


def check_request(lessons: list[Path]) -> None:
    if not (files.NOTEBOOKS.parent / "pyproject.toml").is_file():
        raise UserError("--refresh works only in a checkout of th2aten, not in an installed copy.")
    for lesson in lessons:
        if not lesson.parent.samefile(files.NOTEBOOKS):
            raise UserError(f"--refresh replaces only the course's own lessons, not {lesson}.")


def store(lesson: Path, executed: Notebook, record: Path) -> None:
    """Replace a lesson with its executed copy, and its findings with those left in `record`."""
    stored, on_disk = _as_stored(executed), _as_stored(notebook.read(lesson))
    if notebook.source_digest(stored) != notebook.source_digest(on_disk):
        raise UserError(f"{lesson} was edited while it ran, so it was left alone.")
    findings = record / f"{lesson.stem}.json"
    if findings.is_file():
        folder = files.RECORDED / "findings"
        folder.mkdir(parents=True, exist_ok=True)
        notebook.write_text(folder / findings.name, findings.read_text(encoding="utf-8"))
    copies.remember(lesson.stem, stored)
    notebook.write(lesson, stored)


def _as_stored(executed: Notebook) -> Notebook:
    """Without papermill's cell, and numbered so that an unchanged cell makes no diff."""
    stored = copy.deepcopy(executed)
    notebook.strip_metadata(stored)
    stored.cells = [c for c in stored.cells if not notebook.has_tag(c, "injected-parameters")]
    seen: Counter[str] = Counter()
    for cell in stored.cells:
        seen[cell.source] += 1
        cell.id = notebook.digest([cell.source, seen[cell.source]])[:8]
    ran = [cell for cell in stored.cells if cell.get("execution_count")]
    for count, cell in enumerate(ran, start=1):
        for item in (cell, *cell.outputs):
            if "execution_count" in item:
                item.execution_count = count
    return stored
