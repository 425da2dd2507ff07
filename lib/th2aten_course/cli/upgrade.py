"""`th2aten upgrade`."""

import itertools
import os
from pathlib import Path

import typer

from th2aten_course.cli import copies, lessons, notebook, results
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.options import DEFAULT_FOLDER, WorkFolder
from th2aten_course.files import BACKUPS


def upgrade(folder: WorkFolder = None) -> None:
    """Bring older copies of the lessons up to date, with your answers and cells in them.

    Close them in Jupyter first. The old files are kept in the subfolder before-upgrade.
    """
    root = (folder or Path(DEFAULT_FOLDER if os.path.isdir(DEFAULT_FOLDER) else ".")).expanduser()
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Name the folder that holds your lessons.")
    if root.resolve().name == BACKUPS:
        raise UserError(f"{root} keeps the old files. The upgraded ones are in the folder above.")
    paths = lessons.notebooks_in(root)
    if not paths:
        raise UserError(f"There are no notebooks in {root}. Name the folder with your lessons.")
    upgraded = failed = 0
    for path in paths:
        try:
            upgraded += _upgrade(path)
        except (UserError, OSError, UnicodeError) as error:
            typer.secho(f"{path.name} is left alone. {error}", fg="yellow")
            failed += 1
    if upgraded:
        typer.echo(f"\nUpgraded {upgraded} of {len(paths)}. The old files are in {root / BACKUPS}")
    elif not failed:
        typer.echo(f"There is nothing to upgrade in {root.resolve()}")
    raise typer.Exit(1 if failed else 0)


def _upgrade(path: Path) -> bool:
    """Each of the two writes is whole or nothing, so an interrupt leaves the old or the new."""
    from th2aten_course.cli.migration import migrate

    content = path.read_bytes()
    old = copies.recognise(path)
    if not old or not old.is_older or results.own_notebook(path):
        return False
    if old.holds_another_op:
        typer.echo(f"{path.name} holds an op of your own. It still runs, and stays as it is.")
        return False
    new = migrate(old)
    _back_up(path, content)
    if path.read_bytes() != content:
        raise UserError("It was saved meanwhile. Close it, and run this again.")
    notebook.write(path.resolve(), new.notebook)  # a link stays a link
    typer.echo(f"{path.name}: answers in place: {new.answers}; cells at the end: {new.gathered}")
    return True


def _back_up(path: Path, content: bytes) -> None:
    """Beside any earlier backup, unless that has the same bytes."""
    folder = path.with_name(BACKUPS)
    folder.mkdir(exist_ok=True)
    later = (path.with_stem(f"{path.stem}-{n}").name for n in itertools.count(2))
    for backup in (folder / name for name in itertools.chain([path.name], later)):
        if not os.path.lexists(backup):
            notebook.write_bytes(backup, content)
        if backup.is_file() and not backup.samefile(path) and backup.read_bytes() == content:
            return
