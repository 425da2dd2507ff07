"""Telling the reader of an older copy of a lesson how to bring it up to date.

A lesson names its edition where it calls `Lesson`. It takes the next one when the copies that
readers hold would no longer run, or would not fit the recorded findings.
"""

import json
import re
from pathlib import Path

from th2aten_course import files

TEMPLATE = "09_port_your_own"  # people port their own ops in copies of it, and run those in CI


def edition_in(code: str) -> int:
    found = re.search(r"\bLesson\([^()]*\bedition\s*=\s*(\d+)", code)
    return int(found[1]) if found else 1


def is_outdated(lesson: str, edition: int) -> bool:
    """Whether the course has a later edition of it."""
    path = files.NOTEBOOKS / f"{lesson}.ipynb"
    cells = json.loads(path.read_bytes())["cells"] if path.is_file() else []
    return edition < edition_in("\n".join("".join(cell["source"]) for cell in cells))


def how_to_upgrade() -> str:
    return (
        f'Save and close it, and run `th2aten upgrade "{Path.cwd()}"` in a terminal. '
        "That keeps your answers and your own cells."
    )


class MissingModuleHint:
    """The last finder of `sys.meta_path`. An older copy may fail before it gets to `Lesson`."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name.startswith("th2aten."):
            # `from th2aten import ...` would replace the text of a ModuleNotFoundError.
            raise ImportError(
                f"There is no {name}. Is this an older copy of a lesson? {how_to_upgrade()}",
                name=name,
            )
