"""`th2aten lab`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from th2aten_course import files
from th2aten_course.cli import copies, lessons, notebook
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.cli.options import DEFAULT_FOLDER, Device, choose_device_in_subprocess

SETTINGS = {"context_settings": {"allow_extra_args": True, "ignore_unknown_options": True}}


def lab(
    context: typer.Context,
    folder: Annotated[
        str | None,
        typer.Argument(metavar="DIR", help=f"Your work folder, {DEFAULT_FOLDER} by default."),
    ] = None,
    device: Device = "auto",
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the address and open no browser.")
    ] = False,
) -> None:
    """Copy the lessons to a work folder and open them in JupyterLab.

    Nothing in the folder is ever overwritten. Other options, such as --port 8890, go to JupyterLab.
    """
    folder, passed_on = _split([folder, *context.args] if folder else context.args)
    root = Path(folder).expanduser().resolve()
    chosen = choose_device_in_subprocess(device)
    course = lessons.all_lessons()
    new = _copy_missing(root, course)
    typer.echo(f"Work folder: {root} ({len(new)} of {len(course)} lessons newly copied)")
    _name_older_and_foreign(root, course, new)
    typer.echo(f"The lessons will use {'the GPU' if chosen == 'cuda' else 'the CPU'}.")

    tour = course[0].name
    arguments = [f"--ServerApp.root_dir={root}", f"--LabApp.default_url=/lab/tree/{tour}"]
    if no_browser:
        arguments.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in passed_on:
        arguments.append("--allow-root")
    # The lessons ask for device = "auto", which takes the CPU when the GPU is hidden.
    with own_kernel(**({"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {})):
        _serve(arguments + passed_on)


def _copy_missing(folder: Path, course: list[Path]) -> list[Path]:
    """Give the folder the lessons that it lacks, and return those copies."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        notebook.write_text(folder / ".gitignore", "*\n")
    if not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the lessons.")
    for page in files.NOTEBOOKS.glob("[!.]*.md"):  # the lessons link to them
        if not os.path.lexists(folder / page.name):
            notebook.write_bytes(folder / page.name, page.read_bytes())
    missing = [lesson for lesson in course if not os.path.lexists(folder / lesson.name)]
    for lesson in missing:
        notebook.write(folder / lesson.name, copies.fresh(lesson))
    return [folder / lesson.name for lesson in missing]


def _name_older_and_foreign(folder: Path, course: list[Path], new: list[Path]) -> None:
    older, places = [], {folder / lesson.name for lesson in course}
    for path in sorted({*lessons.notebooks_in(folder), *places} - {*new}):
        try:
            copy, fault = copies.recognise(path), "is not a copy of the lesson"
        except (UserError, OSError):
            copy, fault = None, "cannot be read as a notebook"
        if copy and copy.is_older and not copy.holds_another_op:
            older.append(path.name)
        elif not copy and path in places:
            advice = "Rename it and run this again for a fresh copy."
            typer.secho(f"{path.name} {fault}. {advice}", fg="yellow")
    if older:
        typer.secho(
            f"These are from an older version of the course: {', '.join(older)}\n"
            f'`th2aten upgrade "{folder}"` brings them up to date, and keeps your answers.',
            fg="yellow",
        )


def _split(words: list[str]) -> tuple[str, list[str]]:
    """Tell the folder from JupyterLab's options and their values."""
    for at, word in enumerate(words):
        if not word.startswith("-") and not (at > 0 and _takes_value(words[at - 1])):
            return word, words[:at] + words[at + 1 :]
    return DEFAULT_FOLDER, words


def _takes_value(word: str) -> bool:
    """Whether the next word belongs to this one, as after --port but not after --debug."""
    if not word.startswith("-") or "=" in word:
        return False
    from jupyter_server import serverapp
    from jupyterlab.labapp import LabApp

    return word.lstrip("-") not in {*LabApp.flags, *serverapp.flags, "help-all"}


def _serve(arguments: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    # In this process, so that Ctrl-C or a kill reaches the server and it stops its kernels.
    LabApp.launch_instance(argv=arguments)
