"""`th2aten mark` and `th2aten progress`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from th2aten_course.cli import lessons, results
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.options import DEFAULT_FOLDER, WorkFolder

if TYPE_CHECKING:
    from th2aten_course.exercises.file import Exercise
    from th2aten_course.marking.marks import Marks
    from th2aten_course.marking.submission import Submission

Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAMES",
        help="The exercises that were set: ids or whole lessons, such as 1,grid_stride,equal.",
    ),
]
TimeLimit = Annotated[
    int,
    typer.Option(
        min=1, max=3600, metavar="SECONDS", help="For an answer's cells, and again for its check."
    ),
]


def mark(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="One folder for each learner.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where marks.csv and marks.html go.")],
    only: Only = None,
    exercises_file: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A TOML file of your own exercises.")
    ] = None,
    time_limit: TimeLimit = 15,
) -> None:
    """Mark a class. This runs the learners' code, with your rights."""
    from th2aten_course.exercises import load
    from th2aten_course.marking import report, submission

    own = {path.expanduser().resolve() for path in exercises_file or []}
    if len({path.name for path in own}) < len(own):
        raise UserError(
            "Two files of exercises have one name. Notebooks know them by it: rename one."
        )
    try:
        for path in exercises_file or []:
            load(path)
    except ValueError as error:
        raise UserError(str(error)) from None
    exercises, out = _chosen(only), out.expanduser()
    folders = _learners([folder.expanduser() for folder in folders], out)
    results.prepare_marks(out)
    submissions = [submission.collect(folder) for folder in folders]
    if len(submissions) == 1 and len({book.folder for book in submissions[0].notebooks}) > 1:
        _warn(f"{folders[0]} is marked as one learner. For a class, name {folders[0] / '*'}")
    used = {path.name for h in submissions for book in h.notebooks for path in book.exercise_files}
    for name in sorted(used - {path.name for path in exercises_file or []}):
        _warn(f"The exercises of {name} are not marked. Name your copy with --exercises-file.")
    everyone = _with_progress(submissions, exercises, time_limit)
    results.save_marks(
        out, report.spreadsheet(everyone, exercises), report.page(everyone, exercises)
    )
    width = max(len(marks.learner) for marks in everyone)
    for marks in everyone:
        typer.echo(f"{marks.learner:<{width}}  {marks.passed:>2} of {len(exercises)}")
        for note in marks.notes:
            typer.secho(f"    {note}", fg="yellow")
    typer.echo(f"\nWrote {out / results.SHEET} and {out / results.PAGE}")


def progress(folder: WorkFolder = None, only: Only = None, time_limit: TimeLimit = 15) -> None:
    """Check the answers in your saved notebooks, and show how far you have come."""
    from th2aten_course.marking import report, submission

    root = folder.expanduser() if folder else Path(DEFAULT_FOLDER)
    here = not folder and not root.is_dir()
    if not here and not root.is_dir():
        raise UserError(f"{root} is not a folder.")
    work = submission.collect(Path() if here else root, subfolders=not here)
    if not work.notebooks and not work.damaged:
        where = "here" if here else f"in {root}"
        raise UserError(f"There are no notebooks {where}. Name the folder that holds your lessons.")
    work.load_exercises()
    exercises = _chosen(only)
    (marks,) = _with_progress([work], exercises, time_limit)
    typer.echo(report.progress(marks, exercises))


def _chosen(only: list[str] | None) -> list["Exercise"]:
    from th2aten_course.exercises import EXERCISES

    if not only:
        return list(EXERCISES.values())
    ids = set()
    for name in re.findall(r"[^,;\s]+", ",".join(only)) or [""]:
        meant = {id for id in EXERCISES if id.lower() == name.lower()} or {
            id for id, exercise in EXERCISES.items() if lessons.means(name, exercise.lesson)
        }
        if not meant:
            raise UserError(
                f"--only: {name!r} is not an exercise, or a lesson that has any. "
                f"The exercises are {', '.join(EXERCISES)}."
            )
        ids |= meant
    return [exercise for id, exercise in EXERCISES.items() if id in ids]


def _learners(folders: list[Path], out: Path) -> list[Path]:
    """What `class/*` brings, without its stray files and the marks from last time."""
    by_name: dict[str, Path] = {}
    for folder in folders:
        name = Path(os.path.abspath(folder)).name
        if not folder.exists():
            raise UserError(f"There is no folder {folder}.")
        if not folder.is_dir():
            _warn(f"{folder} is left out: it is a file, and each learner needs a folder.")
        elif name == "__MACOSX" or (_is(out, folder) and not any(folder.rglob("*.ipynb"))):
            continue
        elif out.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"--out {out} is within the learner's folder {folder}. Choose another.")
        elif not by_name.setdefault(name, folder).samefile(folder):
            raise UserError(f"{by_name[name]} and {folder} have the same name. Rename one.")
    if not by_name:
        raise UserError("Name one folder for each learner, for example: handed-in/*")
    return list(by_name.values())


def _is(out: Path, folder: Path) -> bool:
    return out.exists() and out.samefile(folder)


def _with_progress(
    submissions: list["Submission"], exercises: list["Exercise"], seconds: int
) -> list["Marks"]:
    from th2aten_course.marking.marks import mark_all

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=console.is_terminal) as bar:
        task = bar.add_task("Checking answers", total=len(submissions) * len(exercises))
        return mark_all(submissions, exercises, seconds, on_mark=lambda: bar.advance(task))


def _warn(text: str) -> None:
    typer.secho(text, fg="yellow", err=True)
