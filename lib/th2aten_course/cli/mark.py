"""`th2aten mark` and `th2aten progress`."""

import re
import tempfile
from collections.abc import Mapping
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
    from th2aten_course.marking.gradebook import Gradebook
    from th2aten_course.marking.marks import Marks
    from th2aten_course.marking.submission import Submission

FEEDBACK = "feedback"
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
        list[Path],
        typer.Argument(metavar="FOLDER...", help="For each learner: a folder, .ipynb or .zip."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the marks go, or are added to.")],
    only: Only = None,
    exercises_file: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A TOML file of your own exercises.")
    ] = None,
    class_list: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Everyone's names, one on each line.")
    ] = None,
    time_limit: TimeLimit = 15,
) -> None:
    """Mark a class. This runs the learners' code, with your rights."""
    from th2aten_course.cli import learners
    from th2aten_course.exercises import load
    from th2aten_course.marking import gradebook, submission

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
    work = learners.handed_in([folder.expanduser() for folder in folders], out, _warn)
    listed = learners.class_list(class_list.expanduser()) if class_list else []
    before = results.earlier_marks(out)
    book = gradebook.read(before) if before else gradebook.Gradebook()
    with tempfile.TemporaryDirectory(prefix="th2aten-", ignore_cleanup_errors=True) as scratch:
        submissions = [submission.collect_handed_in(*each, Path(scratch)) for each in work.items()]
        _warn_of_slips(submissions, next(iter(work.values()))[0], exercises_file or [])
        earlier = {name: marks for name in work if (marks := book.find(name))}
        marked = _with_progress(submissions, exercises, time_limit, earlier)
    if results.earlier_marks(out) != before:
        raise UserError(f"Other marks were written to {out} meanwhile. Run this again.")
    book.add_columns(exercises)
    marked = [book.add(marks) for marks in marked]
    book.add_class(listed, exercises)
    _save(out, book)
    on_the_list = set(map(gradebook.same_name, listed))
    width = max(len(marks.learner) for marks in marked)
    for marks in marked:
        typer.echo(f"{marks.learner:<{width}}  {marks.passed:>2} of {len(marks.by_id)}")
        for note in marks.notes:
            typer.secho(f"    {note}", fg="yellow")
        if listed and gradebook.same_name(marks.learner) not in on_the_list:
            typer.secho("    This name is not on the class list.", fg="yellow")
    if absent := [marks.learner for marks in book.everyone if gradebook.NOTHING in marks.notes]:
        typer.secho(f"Nothing from: {', '.join(absent)}", fg="yellow")
    typer.echo(f"\nWrote {results.SHEET}, {results.PAGE} and {FEEDBACK}/ in {out}")


def _warn_of_slips(
    submissions: list["Submission"], first: Path, exercise_files: list[Path]
) -> None:
    folders = {book.folder for book in submissions[0].notebooks}
    if len(submissions) == 1 and len(folders) > 1:
        how = f"name {first / '*'}" if first.is_dir() else "unpack it first"
        _warn(f"{first} is marked as one learner. For a class, {how}")
    used = {path.name for h in submissions for book in h.notebooks for path in book.exercise_files}
    for name in sorted(used - {path.name for path in exercise_files}):
        _warn(f"The exercises of {name} are not marked. Name your copy with --exercises-file.")


def _save(out: Path, book: "Gradebook") -> None:
    from th2aten_course.marking import report

    results.save_marks(out, report.spreadsheet(book), report.page(book))
    (out / FEEDBACK).mkdir(exist_ok=True)
    taken: set[str] = set()
    for marks in book.everyone:
        name = re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", marks.learner)[:60]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        path = out / FEEDBACK / f"{name}.html"
        try:
            results.save_page(path, report.feedback(marks, book.columns))
        except UserError:
            _warn(f"{path} has been changed, so it is left as it is. Delete it to get a new one.")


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

    def meant(name: str) -> set[str]:
        return {id for id in EXERCISES if id.lower() == name.lower()} or {
            id for id, exercise in EXERCISES.items() if lessons.means(name, exercise.lesson)
        }

    pieces = [piece.strip() for piece in re.split("[,;]", ",".join(only))]
    # A space parts two names, unless it is in one, such as "week 2".
    names = [name for piece in pieces for name in ([piece] if meant(piece) else piece.split())]
    ids = set()
    for name in names or [""]:
        if not meant(name):
            raise UserError(
                f"--only: {name!r} is not an exercise, or a lesson that has any. "
                f"The exercises are {', '.join(EXERCISES)}."
            )
        ids |= meant(name)
    return [exercise for id, exercise in EXERCISES.items() if id in ids]


def _with_progress(
    submissions: list["Submission"],
    exercises: list["Exercise"],
    seconds: int,
    earlier: Mapping[str, "Marks"] = {},
) -> list["Marks"]:
    from th2aten_course.marking.marks import mark_all

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=console.is_terminal) as bar:
        task = bar.add_task("Checking answers", total=len(submissions) * len(exercises))
        return mark_all(submissions, exercises, seconds, lambda: bar.advance(task), earlier)


def _warn(text: str) -> None:
    typer.secho(text, fg="yellow", err=True)
