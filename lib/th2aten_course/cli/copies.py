"""Recognising a learner's copy of a lesson, and which of its cells are the learner's.

Editors drop cell ids and metadata, and people rename files, so both go by the text of the cells.
recorded/cells.json has a digest of every cell that a lesson has had. `run --refresh` adds to it.
"""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from th2aten_course import files
from th2aten_course.cli import lessons, notebook
from th2aten_course.cli.notebook import Notebook
from th2aten_course.editions import TEMPLATE, edition_in


@dataclass
class Copy:
    cells: list[Notebook]  # without outputs
    lesson: Path  # today's
    released: set[str]  # the digests of that lesson's cells, in every edition
    is_older: bool

    @property
    def holds_another_op(self) -> bool:
        """Today's lesson in its place would test SiLU, and pass, whatever became of their op."""
        code = notebook.code_of(notebook.of([c for c in self.cells if self.is_learners(c)]))
        defines_op = re.search(r"(?m)^(NAME|def reference)\b", code)
        return self.lesson.stem == TEMPLATE and bool(defines_op)

    def is_learners(self, cell: Notebook) -> bool:
        """Whether they added or changed it."""
        return bool(cell.source.strip()) and cell_digest(cell) not in self.released


def recognise(path: Path) -> Copy | None:
    """The file as a copy of a lesson, if it is one. A damaged file raises UserError."""
    saved = notebook.read_cells(path)
    code = notebook.code_of(saved)
    name = lesson_of(saved)
    lesson = {each.stem: each for each in lessons.all_lessons()}.get(name or path.stem)
    if lesson is None:
        return None
    today = notebook.read_cells(lesson)
    current = set(map(cell_digest, today.cells))
    released = current | set(_history().get(lesson.stem, []))
    found = released & set(map(cell_digest, saved.cells))
    copied_from = notebook.stamp_of(saved).get("copied_from")
    if not (name or found or copied_from):
        return None
    edition, latest = edition_in(code), edition_in(notebook.code_of(today))
    if name and edition != latest:
        is_older = edition < latest
    elif copied_from:
        is_older = copied_from != notebook.source_digest(today)
    else:
        is_older = bool(found - current)
    return Copy(saved.cells, lesson, released, is_older)


def fresh(lesson: Path) -> Notebook:
    """A new copy. Its stamp describes the lesson as it is now, so edits do not age it."""
    copy = notebook.read(lesson)
    notebook.clear(copy)
    copy.metadata.th2aten = {"copied_from": notebook.source_digest(copy)}
    return copy


def lesson_of(source: Notebook) -> str | None:
    """The lesson that a notebook says it is, whatever its file is called."""
    found = re.search(r"""\bLesson\(\s*["'](.+?)["']""", notebook.code_of(source))
    return found[1] if found else None


def cell_digest(cell: Notebook) -> str:
    """The same whatever an editor does to line ends, trailing spaces and accents."""
    lines = unicodedata.normalize("NFC", cell.source).strip().splitlines()
    return notebook.digest([cell.cell_type, *(line.rstrip() for line in lines)])[:10]


def remember(lesson: str, released: Notebook) -> None:
    """Add its cells to those that are known to be the course's."""
    history = _history()
    history[lesson] = sorted({*history.get(lesson, []), *map(cell_digest, released.cells)})
    lines = (f"{json.dumps(name)}: {json.dumps(history[name])}" for name in sorted(history))
    files.RECORDED.mkdir(exist_ok=True)
    notebook.write_text(files.RECORDED / "cells.json", "{\n" + ",\n".join(lines) + "\n}\n")


def _history() -> dict[str, list[str]]:
    path = files.RECORDED / "cells.json"
    return json.loads(path.read_bytes()) if path.is_file() else {}
