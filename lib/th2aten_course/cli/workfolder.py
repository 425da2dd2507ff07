"""The learner's own copies of the lessons."""

import os
from enum import Enum, auto
from pathlib import Path

from th2aten_course import files
from th2aten_course.cli import notebook
from th2aten_course.cli.errors import UserError


class Copy(Enum):
    NEW = auto()
    CURRENT = auto()
    OLDER = auto()
    FOREIGN = auto()
    DAMAGED = auto()


def fill(folder: Path, lessons: list[Path]) -> dict[str, Copy]:
    """Copy the lessons that the folder lacks, and say what it holds under each lesson's name."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        notebook.write_text(folder / ".gitignore", "*\n")
    if not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the lessons.")
    for page in files.NOTEBOOKS.glob("[!.]*.md"):  # the lessons link to them
        if not os.path.lexists(folder / page.name):
            notebook.write_text(folder / page.name, page.read_text(encoding="utf-8"))
    return {lesson.name: _copy(lesson, folder / lesson.name) for lesson in lessons}


def _copy(lesson: Path, target: Path) -> Copy:
    fresh = notebook.read(lesson)
    # The stamp describes the lesson as it was when copied, so edits to the copy do not age it.
    version = notebook.source_digest(fresh)
    if not os.path.lexists(target):
        notebook.clear(fresh)
        fresh.metadata.th2aten = {"copied_from": version}
        notebook.write(target, fresh)
        return Copy.NEW
    try:
        copied_from = notebook.stamp_of(notebook.read(target)).get("copied_from")
    except (UserError, OSError):
        return Copy.DAMAGED
    if copied_from is None:
        return Copy.FOREIGN
    return Copy.CURRENT if copied_from == version else Copy.OLDER
