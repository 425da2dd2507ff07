"""`th2aten cuda`: build a whole CUDA program, and run it."""

from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperCommand

from th2aten_course.cli.errors import UserError
from th2aten_course.cli.options import Device
from th2aten_cuda.programs.run import refuse_nvcc_flags, run_program


class PassesArgumentsOn(TyperCommand):
    """Keeps what follows `--` apart from the files."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        ours = args.index("--") if "--" in args else len(args)
        ctx.meta["arguments"] = args[ours + 1 :]
        try:
            refuse_nvcc_flags(args[:ours])
        except ValueError as error:
            ctx.fail(str(error))
        return super().parse_args(ctx, args[:ours])


SETTINGS = {"cls": PassesArgumentsOn}


def cuda(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE... [-- ARGUMENT...]")],
    includes: Annotated[
        list[Path] | None, typer.Option("-I", metavar="DIR", help="A folder of headers.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="A macro.")
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Print counters and estimates. It runs on the CPU.")
    ] = False,
    device: Device = "auto",
) -> None:
    """Build a whole CUDA program and run it: with nvcc on a GPU, or else on the CPU, checked."""
    arguments = context.meta["arguments"]
    try:
        status = run_program(files, includes or (), defines or (), arguments, report, device)
    except ValueError as error:
        raise UserError(str(error)) from None
    raise typer.Exit(status)
