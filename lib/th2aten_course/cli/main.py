"""The commands of `th2aten`, in the order of its help."""

import io
import sys

import typer

from th2aten_course.cli import bench, doctor, lab, mark, run, upgrade, verify
from th2aten_course.cli.errors import plain_errors

app = typer.Typer(
    help="How a PyTorch op is written, checked and made fast. Start with `th2aten lab`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


@app.callback()
def _any_encoding() -> None:
    # A redirect on Windows is cp1252, which has no "≥" and not every learner's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


app.command(context_settings=_PASS_ON)(plain_errors()(lab.lab))
for command in (
    run.run,
    mark.mark,
    mark.progress,
    upgrade.upgrade,
    verify.verify,
    bench.bench,
    doctor.doctor,
):
    app.command()(plain_errors()(command))
