"""On a GPU, CuPy compiles. This rewords its errors as ours, and lints what compiled."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from th2aten_cuda.diagnostics import cupy_log, lint
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.diagnostics.user_code import UserCode
from th2aten_cuda.kernel_classes.spec import KernelSpec
from th2aten_cuda.source import labelled


def invoke(spec: KernelSpec, kernel: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Call CuPy's `kernel`, which the user wrote as `spec`."""
    try:
        result = kernel(*arguments)
    except Exception as error:
        if ours := _reworded(_user_code(spec), error):
            raise ours from None
        raise
    lint.warn_of_lints(_user_code(spec))
    return result


def _reworded(user: UserCode, error: Any) -> CompileError | None:
    """Ours for CuPy's CompileException, and for a kernel that the driver cannot find."""
    log = str(error)
    if type(error).__name__ == "CompileException":
        step, diagnostic = "compile", cupy_log.diagnose_cupy(user, error.source, log)
    elif "CUDA_ERROR_NOT_FOUND" in log and user.is_raw:
        step, diagnostic = "start", cupy_log.not_found(user)
    else:
        return None
    return CompileError(user.render(f"{user.title} did not {step}.", diagnostic), log)


@lru_cache(maxsize=256)
def _user_code(spec: KernelSpec) -> UserCode:
    names = " ".join(f"CArray<> {p.name}" if p.raw else p.name for p in spec.parameters)
    return UserCode(spec.name, names + "".join(labelled(*pair) for pair in spec.texts))
