"""What a user can put right is reported as a sentence, never as a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from th2aten_cuda.gpu.choice import UnusableGPU


class UserError(Exception):
    """A request that cannot be carried out. The message says what would do."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """Print the message of a user's error and exit with status 2. Also works as a decorator."""
    try:
        yield
    except (UserError, UnusableGPU, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed. `th2aten doctor` lists what is missing."
    else:
        return
    typer.secho(f"Error: {message}", fg="red", err=True)
    raise typer.Exit(2)
