"""A learner's work, as they hand it in. Nothing here writes to it."""

import hashlib
import itertools
import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from th2aten_course.exercises import load
from th2aten_course.files import BACKUPS

ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
NOTEBOOKS = (".ipynb", ".ipynb.json", ".ipynb.txt")  # as browsers save them
MAX_MEMBERS, MAX_UNPACKED = 5000, 2**28  # of a zip file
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

    @cached_property
    def neighbours(self) -> str:
        """A digest of the files that its answers can open."""
        each = [(path, hashlib.sha256(content).digest()) for path, content in files_beside(self)]
        return hashlib.sha256(ascii(each).encode()).hexdigest()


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
    _add_folder(submission, folder, "", None, subfolders)
    return submission


def collect_handed_in(learner: str, paths: Sequence[Path], scratch: Path) -> Submission:
    """From folders, notebooks and zip files. Those that are no folder get one in `scratch`."""
    submission = Submission(learner)
    for path in paths:
        if path.is_dir():
            _add_folder(submission, path, "", scratch)
        elif path.name.lower().endswith(NOTEBOOKS):  # its neighbours are other learners' files
            _add_notebook(submission, path, path.name, Path(tempfile.mkdtemp(dir=scratch)))
        else:
            _add_archive(submission, path, path.name, scratch)
    return submission


def _add_folder(
    submission: Submission, folder: Path, prefix: str, scratch: Path | None, subfolders: bool = True
) -> None:
    for path in files(folder, subfolders):
        name = prefix + path.relative_to(folder).as_posix()
        if name.lower().endswith(ARCHIVES):
            _add_archive(submission, path, name, scratch)
        elif name.lower().endswith(NOTEBOOKS):
            _add_notebook(submission, path, name, path.parent)


def _add_notebook(submission: Submission, path: Path, name: str, folder: Path) -> None:
    try:
        submission.notebooks.append(NotebookCode(name, folder, read_code(path)))
    except (OSError, ValueError, RecursionError) as error:
        submission.damaged.append(name)
        reason = error.strerror if isinstance(error, OSError) else error
        submission.notes.append(f"{name} cannot be read as a notebook: {reason}.")


def _add_archive(submission: Submission, path: Path, name: str, scratch: Path | None) -> None:
    """One inside another is not unpacked."""
    if not scratch or not name.lower().endswith(".zip"):
        return submission.notes.append(f"{name} is an archive. Unpack it to have it marked.")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        unpack(path, folder)
    except ValueError as error:
        return submission.notes.append(f"{name} cannot be unpacked: {error}.")
    _add_folder(submission, folder, f"{name}/", None)


def unpack(archive: Path, folder: Path) -> None:
    """zipfile keeps each name inside the folder, makes no link, and stops at a declared size."""
    try:
        with zipfile.ZipFile(archive) as opened:
            environments = tuple(
                name.removesuffix("pyvenv.cfg")
                for name in opened.namelist()
                if name.endswith("/pyvenv.cfg")
            )
            members = [x for x in opened.infolist() if not x.filename.startswith(environments)]
            if len(members) > MAX_MEMBERS:
                raise ValueError(f"it holds over {MAX_MEMBERS:,} files")
            if sum(member.file_size for member in members) > MAX_UNPACKED:
                raise ValueError(f"it holds over {MAX_UNPACKED >> 20} MiB")
            if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
                raise NotImplementedError  # only deflate is unpacked in pieces of a bounded size
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
                opened.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
        raise ValueError("it is damaged, or no zip file") from None
    except RuntimeError:
        raise ValueError("it has a password, or an unusual compression") from None


def files(folder: Path, subfolders: bool = True) -> Iterator[Path]:
    """Its files, but not hidden ones, checkpoints, backups, a Mac's extras or an environment."""

    def is_work(path: Path) -> bool:
        packages = any(os.path.exists(path / sign) for sign in ("pyvenv.cfg", "conda-meta"))
        return not (path.name.startswith((".", "__MACOSX", "__pycache__", BACKUPS)) or packages)

    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if subfolders and is_work(Path(root, name)))
        yield from (Path(root, name) for name in sorted(names) if not name.startswith("."))


def files_beside(notebook: NotebookCode) -> Iterator[tuple[Path, bytes]]:
    """What an answer may import or open: each file's path within the folder, and its content."""
    for path in itertools.islice(files(notebook.folder), MAX_FILES):
        with suppress(OSError):  # an answer that needs the file will say that it is not there
            if path.suffix != ".ipynb" and path.is_file() and path.stat().st_size <= MAX_BYTES:
                yield path.relative_to(notebook.folder), path.read_bytes()


def copy_files_beside(notebook: NotebookCode, target: Path) -> None:
    """So that an answer runs away from the learner's files."""
    target.mkdir()
    for path, content in files_beside(notebook):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).write_bytes(content)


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
