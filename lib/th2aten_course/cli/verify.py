"""`th2aten verify`."""

import textwrap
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
) -> None:
    """Test your own exercises: each solution passes, and each stub does not."""
    import nbformat

    from th2aten_course.exercises import load
    from th2aten_course.exercises.file import ExerciseFileError
    from th2aten_course.exercises.notebook import worksheet
    from th2aten_course.exercises.verify import verify_exercise

    notebook = notebook and notebook.expanduser()
    if notebook and notebook.exists():
        raise UserError(f"{notebook} exists already. Name a new file.")
    try:
        exercises = load(file)
    except ExerciseFileError as error:
        raise UserError(str(error)) from None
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
    if notebook:
        with notebook.open("x", encoding="utf-8") as new:
            nbformat.write(worksheet(file.stem, exercises), new)
        typer.echo(f"Wrote {notebook}. It needs {file.name} beside it.")
