"""A learner's folder, as they hand it in. Nothing here writes to it."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from th2aten_course.exercises import load
from th2aten_course.files import BACKUPS

ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
MAX_FILES, MAX_BYTES = 500, 2**22  # how many of a notebook's neighbours are copied, how large


@dataclass
class NotebookCode:
    name: str  # its path within the learner's folder
    folder: Path
    cells: list[str]  # the code, and nothing else: stored outputs count for nothing

    @property
    def exercise_files(self) -> set[Path]:
        """The instructor's files that it loads."""
        names = re.findall(
            r"""(?m)^[\w.]*exercises\.load\(["'](.+?)["']\)""", "\n".join(self.cells)
        )
        return {self.folder / name for name in names}


@dataclass
class Submission:
    learner: str
    notebooks: list[NotebookCode] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def load_exercises(self) -> None:
        """For a learner's own progress. A marker never trusts the learner's copy of a file."""
        for path in sorted({path for book in self.notebooks for path in book.exercise_files}):
            try:
                load(path)
            except ValueError as error:
                self.notes.append(str(error))


def collect(folder: Path, subfolders: bool = True) -> Submission:
    """Every notebook in the folder, under whatever name."""
    submission = Submission(Path(os.path.abspath(folder)).name)
    for path in files(folder, subfolders):
        name = path.relative_to(folder).as_posix()
        if name.lower().endswith(ARCHIVES):
            submission.notes.append(f"{name} is an archive. Unpack it to have it marked.")
        elif name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt")):  # as browsers save
            try:
                submission.notebooks.append(NotebookCode(name, path.parent, read_code(path)))
            except (OSError, ValueError, RecursionError) as error:
                submission.damaged.append(name)
                submission.notes.append(f"{name} cannot be read as a notebook: {error}.")
    return submission


def files(folder: Path, subfolders: bool = True) -> Iterator[Path]:
    """Its files, but not hidden ones, checkpoints, backups, a Mac's extras or an environment."""

    def is_work(path: Path) -> bool:
        packages = any(os.path.exists(path / sign) for sign in ("pyvenv.cfg", "conda-meta"))
        return not (path.name.startswith((".", "__MACOSX", "__pycache__", BACKUPS)) or packages)

    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if subfolders and is_work(Path(root, name)))
        yield from (Path(root, name) for name in sorted(names) if not name.startswith("."))


def copy_files_beside(notebook: NotebookCode, target: Path) -> None:
    """Copy what an answer may import or open, so that it runs away from the learner's files."""
    target.mkdir()
    for path in itertools.islice(files(notebook.folder), MAX_FILES):
        with suppress(OSError):  # an answer that needs the file will say that it is not there
            if path.suffix != ".ipynb" and path.is_file() and path.stat().st_size <= MAX_BYTES:
                copy = target / path.relative_to(notebook.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)


def read_code(path: Path) -> list[str]:
    """Not through nbformat: it refuses a notebook for faults in outputs and metadata."""
    if not path.is_file():
        raise ValueError("it is a link that leads nowhere, or not a file")
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return ["".join(cell.get("source") or "") for cell in cells if cell["cell_type"] == "code"]
    except json.JSONDecodeError as error:
        where = f"is damaged at line {error.lineno}" if error.doc.strip() else "is empty"
        raise ValueError(f"it {where}") from None
    except UnicodeError:
        raise ValueError("it is not text in UTF-8") from None
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its cells are missing, or not in Jupyter's form") from None
