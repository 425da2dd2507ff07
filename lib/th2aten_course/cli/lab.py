"""`th2aten lab`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from th2aten_course.cli import lessons, workfolder
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.cli.options import Device, choose_device_apart
from th2aten_course.cli.workfolder import Copy

DEFAULT_FOLDER = "th2aten-work"

_LEFT_ALONE = {
    Copy.OLDER: "is from an older version of the lesson",
    Copy.FOREIGN: "was not put there by `th2aten lab`",
    Copy.DAMAGED: "cannot be read as a notebook",
}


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
    chosen = choose_device_apart(device)
    copies = workfolder.fill(root, lessons.all_lessons())

    new = sum(state is Copy.NEW for state in copies.values())
    typer.echo(f"Work folder: {root} ({new} of {len(copies)} lessons newly copied)")
    for name, state in copies.items():
        if state in _LEFT_ALONE:
            advice = "Rename it and run this again for a fresh copy."
            typer.secho(f"{name} {_LEFT_ALONE[state]}. {advice}", fg="yellow")
    typer.echo(f"The lessons will use {'the GPU' if chosen == 'cuda' else 'the CPU'}.")

    tour = next(iter(copies))
    arguments = [f"--ServerApp.root_dir={root}", f"--LabApp.default_url=/lab/tree/{tour}"]
    if no_browser:
        arguments.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in passed_on:
        arguments.append("--allow-root")
    # The lessons ask for device = "auto", which takes the CPU when the GPU is hidden.
    with own_kernel(**({"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {})):
        _serve(arguments + passed_on)


def _split(words: list[str]) -> tuple[str, list[str]]:
    """Tell the folder from JupyterLab's options and their values."""
    for at, word in enumerate(words):
        is_value = at > 0 and words[at - 1].startswith("-") and "=" not in words[at - 1]
        if not word.startswith("-") and not is_value:
            return word, words[:at] + words[at + 1 :]
    return DEFAULT_FOLDER, words


def _serve(arguments: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    # In this process, so that Ctrl-C or a kill reaches the server and it stops its kernels.
    LabApp.launch_instance(argv=arguments)
