"""`th2aten verify`."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from th2aten_course.cli.errors import UserError


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of exercises.")],
    notebook: Annotated[
        Path | None,
        typer.Option(metavar="NEW.ipynb", help="Also write a new notebook that holds them."),
    ] = None,
    for_learners: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write a copy with no solutions, and its notebook."),
    ] = None,
) -> None:
    """Test your own exercises: each solution passes, and each stub does not."""
    from th2aten_course.exercises import load
    from th2aten_course.exercises.escapes import check_escapes
    from th2aten_course.exercises.file import ExerciseFileError
    from th2aten_course.exercises.learners_copy import learners_copy
    from th2aten_course.exercises.verify import verify_exercise

    notebook = notebook and notebook.expanduser()
    if notebook and notebook.exists():
        raise UserError(f"{notebook} exists already. Name a new file.")
    try:
        exercises = load(file)
        first = next(iter(exercises.values()))
        check_escapes(first.file)
    except ExerciseFileError as error:
        raise UserError(str(error)) from None
    if not first.solution:
        raise UserError(f"{first.explained} Verify the file that it was made from.")
    # Notebooks and `mark` know a file by its name, so the copy has the same one.
    copy = for_learners and for_learners.expanduser() / first.file.path.name
    for path in (copy, copy.with_suffix(".ipynb")) if copy else ():
        if path.exists():
            raise UserError(f"{path} exists already. Name another folder.")
        if notebook and notebook.resolve() == path.resolve():
            raise UserError(f"--for-learners writes {path} itself. Leave out --notebook.")
    failed = 0
    for id, exercise in exercises.items():
        try:
            feedback = verify_exercise(exercise)
        except ExerciseFileError as error:
            typer.secho(f"{id}: {error}", fg="red", err=True)
            failed += 1
        else:
            typer.echo(f"{id}: the solution passes, and the stub fails:")
            typer.secho(textwrap.indent(str(feedback), "    "), dim=True)
    if failed:
        raise UserError(f"Mistakes in {failed} of {len(exercises)} exercises.")
    try:
        text, visible = learners_copy(exercises.values()) if copy else ("", {})
    except ExerciseFileError as error:
        raise UserError(str(error)) from None
    if notebook:
        _write_notebook(notebook, file, exercises)
    if copy:
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("x", encoding="utf-8") as new:
            new.write(text)
        for id, code in visible.items():
            typer.secho(f"{id}: learners can read this code, which the check needs:", fg="yellow")
            typer.echo(textwrap.indent("\n".join(code), "    "))
        typer.echo(f"Wrote {copy}, with no solutions.")
        _write_notebook(copy.with_suffix(".ipynb"), copy, load(copy))


def _write_notebook(path: Path, file: Path, ids: Iterable[str]) -> None:
    import nbformat

    from th2aten_course.exercises.notebook import worksheet

    with path.open("x", encoding="utf-8") as new:
        nbformat.write(worksheet(file.stem, ids), new)
    typer.echo(f"Wrote {path}. It needs {file.name} beside it.")
