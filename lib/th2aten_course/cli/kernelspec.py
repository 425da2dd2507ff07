"""Making Jupyter's `python3` kernel this interpreter, whatever other kernels are installed."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def own_kernel(**variables: str) -> Iterator[None]:
    """Within the block, kernels run this Python, with `variables` added to their environment."""
    from ipykernel.kernelspec import write_kernel_spec

    def first(folder: str, variable: str) -> str:
        return os.pathsep.join(filter(None, [folder, os.environ.get(variable)]))

    with tempfile.TemporaryDirectory(prefix="th2aten-") as data:
        write_kernel_spec(Path(data, "kernels", "python3"))
        variables["JUPYTER_PATH"] = first(data, "JUPYTER_PATH")  # searched before all others
        variables["PATH"] = first(os.path.dirname(sys.executable), "PATH")  # for `!papermill`
        variables["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"  # "Agg" shows nothing
        variables["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # an older ipykernel warns at each start
        # A kernel starts in its notebook's folder, where relative paths would mean something else.
        if path := os.environ.get("PYTHONPATH"):
            variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
        if cache := os.environ.get("TH2ATEN_CACHE"):
            variables["TH2ATEN_CACHE"] = os.path.abspath(os.path.expanduser(cache))
        with patch.dict(os.environ, variables):
            yield
