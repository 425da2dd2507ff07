"""Builds an extension with torch's own builder: for a GPU, or if it has no CUDA."""

import logging
import os
import re
import shlex
from pathlib import Path
from typing import Any

from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.extensions.request import HEADERS, TORCH, Request

# torch says this on import if it finds nvcc and no GPU, which is no news here.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: "No CUDA runtime" not in record.getMessage()
)


def build(request: Request, folder: Path, verbose: bool, with_cuda: bool) -> Any:
    """Gives the module, or if it is none, the library's path."""
    import ninja
    from torch.utils import cpp_extension

    registry = shlex.quote(str(HEADERS / "th2aten_registry.h"))
    first = [f"/FI{registry}"] if os.name == "nt" else ["-include", registry]
    # ATen's headers include cuBLAS's and cuSPARSE's, which come with torch if not with nvcc.
    wheels = [shlex.quote(f"-idirafter{each}") for each in TORCH.parent.glob("nvidia/*/include")]
    same = [] if request.is_python_module else [f"-DTH2ATEN_EXTENSION_NAME={request.name}"]
    cflags = [*first, *same, *(wheels if with_cuda else ()), *request.cflags]
    cuda_cflags = ["-include", registry, *same, *(f"-Xcompiler={each}" for each in wheels)]
    if ninja.BIN_DIR not in os.environ["PATH"].split(os.pathsep):  # as in a venv that is not active
        os.environ["PATH"] += os.pathsep + ninja.BIN_DIR
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return cpp_extension.load(
            request.name,
            [str(source) for source in request.sources],
            extra_cflags=cflags,
            extra_cuda_cflags=[*cuda_cflags, "--extended-lambda", *request.cuda_cflags],
            extra_ldflags=list(request.ldflags),
            extra_include_paths=list(request.include_paths),
            build_directory=str(folder),
            verbose=verbose,
            with_cuda=with_cuda,
            is_python_module=request.is_python_module,
        )
    except (RuntimeError, ImportError, OSError) as error:
        log = str(error)
        said = re.search(r"(?m)^.*\berror\b[^:\n]*:.*(\n\s.*){0,2}", log.partition("FAILED")[2])
        gist = said[0] if said else log[-1000:]
        for prefix in (TORCH / "include", *(source.parent for source in request.sources)):
            gist = gist.replace(f"{prefix}{os.sep}", "")
        raise CompileError(f"{request.name} did not compile:\n{gist}", log) from None
