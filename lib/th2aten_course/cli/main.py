"""The commands of `th2aten`. Each is imported when it is asked for, since torch takes seconds."""

import importlib
import io
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from th2aten_course.cli.errors import plain_errors

COMMANDS = (
    *("lab", "cuda", "run", "slides", "mark"),
    *("progress", "upgrade", "verify", "bench", "calibrate", "doctor"),
)
_MODULES = {"progress": "mark"}  # any other is in the module of its own name


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        with plain_errors():
            module = importlib.import_module(f"{__package__}.{_MODULES.get(cmd_name, cmd_name)}")
        one = typer.Typer(add_completion=False)
        one.command(**getattr(module, "SETTINGS", {}))(plain_errors()(getattr(module, cmd_name)))
        return typer.main.get_command(one)


app = typer.Typer(
    cls=_Commands,
    help="How a PyTorch op is written, checked and made fast. Start with `th2aten lab`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _any_encoding() -> None:
    # A redirect on Windows is cp1252, which has no "≥" and not every learner's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
