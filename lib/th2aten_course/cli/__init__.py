"""The `th2aten` command.

Each command has a module that reads arguments and prints. The other modules do the work on
notebooks. Jupyter's packages are imported only where they are used, so that doctor can still say
which one is missing.
"""

from th2aten_course.cli.main import app

__all__ = ["app"]
