"""The `th2aten` command.

Each command has a module that reads arguments and prints. The other modules
do the work on notebooks. They import Jupyter's packages only where they use them, so that doctor
can still say which one is missing.
"""

import io
import sys

import typer

from th2aten_course.cli import bench, doctor, lab, mark, run, verify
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
app.command()(plain_errors()(run.run))
app.command()(plain_errors()(mark.mark))
app.command()(plain_errors()(mark.progress))
app.command()(plain_errors()(verify.verify))
app.command()(plain_errors()(bench.bench))
app.command()(plain_errors()(doctor.doctor))
