"""The folder that `run` or `mark` writes to.

Each file carries a digest of what was written. So a later run can tell its own files, which it may
replace, from an input, a learner's notebook or a result that someone has worked in since.
"""

import os
from pathlib import Path

from th2aten_course.cli import notebook
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.notebook import Notebook

SHEET, PAGE = "marks.csv", "marks.html"
_PAGE_STAMP = "\n<!-- th2aten run "


def prepare(folder: Path, names: list[str], inputs: list[Path]) -> None:
    """Make the folder, or refuse before anything runs if writing `names` would lose work."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--out {folder} is a file. Name a folder.")
    targets = [folder / name for name in names]
    for target in targets:
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise UserError(f"The result would replace its input, {target}. Choose another --out.")
    _check_replaceable(targets)
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise UserError(f"{folder} cannot be written to. Choose another --out.")


def save_notebook(path: Path, executed: Notebook) -> None:
    _check_replaceable([path])
    executed.metadata.th2aten = {"run_wrote": _content_digest(executed)}
    notebook.write(path, executed)


def save_page(path: Path, page: str) -> None:
    _check_replaceable([path])
    notebook.write_text(path, _stamped(page))


def earlier_marks(folder: Path) -> str:
    """Prepare the folder, and give the page of marks that it holds, if any."""
    prepare(folder, [SHEET, PAGE], [])
    return _text(folder / PAGE)


def save_marks(folder: Path, sheet: str, page: str) -> None:
    """A spreadsheet has no room for a digest, so the page carries it."""
    _check_replaceable([folder / SHEET, folder / PAGE])
    notebook.write_text(folder / SHEET, sheet)
    notebook.write_text(folder / PAGE, _stamped(page + _sheet_stamp(sheet)))


def own_notebooks(folder: Path) -> dict[str, Notebook]:
    """What this run and earlier ones wrote to the folder, by name."""
    found = {path.stem: own_notebook(path) for path in sorted(folder.glob("*.ipynb"))}
    return {name: executed for name, executed in found.items() if executed is not None}


def _check_replaceable(paths: list[Path]) -> None:
    def is_own(path: Path) -> bool:
        if path.name == SHEET:
            return _sheet_stamp(_text(path)) in _text(path.with_name(PAGE))
        return own_notebook(path) is not None if path.suffix == ".ipynb" else _is_own_page(path)

    taken = "".join(f"\n  {path}" for path in paths if os.path.lexists(path) and not is_own(path))
    if taken:
        raise UserError(
            f"Not written by this command, or changed since, and so left alone:{taken}\n"
            "Move what is listed, or choose another --out."
        )


def _content_digest(executed: Notebook) -> str:
    return notebook.digest([(cell.source, cell.get("outputs")) for cell in executed.cells])


def own_notebook(path: Path) -> Notebook | None:
    """The notebook, if it is just as `run` wrote it."""
    try:
        found = notebook.read(path)
    except (UserError, OSError):
        return None
    return found if notebook.stamp_of(found).get("run_wrote") == _content_digest(found) else None


def _stamped(page: str) -> str:
    return f"{page}{_PAGE_STAMP}{notebook.digest(page)} -->\n"


def _sheet_stamp(sheet: str) -> str:
    return f"\n<!-- {SHEET} {notebook.digest(sheet)} -->"


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8", errors="replace") if path.is_file() else ""


def _is_own_page(path: Path) -> bool:
    text = _text(path)
    return text == _stamped(text.rpartition(_PAGE_STAMP)[0])
