"""Options that several commands share."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from th2aten_cuda.gpu.choice import device_name

DEFAULT_FOLDER = "th2aten-work"
Lessons = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="LESSON",
        help="Lessons (04_exp, exp or 4), notebook files or folders. All lessons by default.",
    ),
]
WorkFolder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help=f"Your work folder: {DEFAULT_FOLDER}, or else this one."),
]


def _parse_device(typed: str) -> str:
    try:
        return device_name(typed)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Device = Annotated[
    str,
    typer.Option(
        parser=_parse_device,
        metavar="auto|cpu|cuda",
        help="auto takes the GPU if the machine has one.",
    ),
]


def choose_device_in_subprocess(name: str) -> str:
    """choose_device, for a command that only starts notebooks and should hold no GPU memory."""
    import torch  # here, since `th2aten cuda` does without

    from th2aten_cuda.gpu.machine import choose_device

    if name == "cpu" or not torch.cuda.is_available():
        return choose_device(name)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(choose_device, name).result()
