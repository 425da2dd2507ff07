"""On a GPU, CuPy compiles. This rewords its errors as ours, and lints what compiled."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from th2aten_cuda.diagnostics import cupy_log, lint
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, UserCode
from th2aten_cuda.source import labelled

LABELS = ("code", "preamble", "loop_prep", "operation", "after_loop", "reduce_type", *EXPRESSIONS)


def explained(call: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that first takes a `partial` of a CuPy kernel, or of a RawKernel's method."""

    @wraps(call)
    def wrapper(bound: Any, *arguments: Any) -> Any:
        kernel = getattr(bound, "func", bound)
        kernel = getattr(kernel, "__self__", kernel)
        try:
            result = call(bound, *arguments)
        except Exception as error:
            if ours := translated(kernel, error):
                raise ours from None
            raise
        _lint(kernel)
        return result

    return wrapper


def translated(kernel: Any, error: Exception) -> CompileError | None:
    """Ours for CuPy's CompileException, and for a kernel that the driver cannot find."""
    user, log = _user_code(kernel), str(error)
    if type(error).__name__ == "CompileException":
        text = error.source  # type: ignore[attr-defined]
        step, diagnostic = "compile", cupy_log.diagnose_cupy(user, text, log)
    elif "CUDA_ERROR_NOT_FOUND" in log and "code" in user.code:
        step, diagnostic = "start", cupy_log.not_found(user)
    else:
        return None
    return CompileError(user.render(f"{user.title} did not {step}.", diagnostic), log)


@lru_cache(maxsize=4096)
def _lint(kernel: Any) -> None:
    lint.warn_of_lints(_user_code(kernel))


def _texts(kernel: Any) -> dict[str, str]:
    options = getattr(kernel, "kwargs", {})
    return {label: getattr(kernel, label, None) or options.get(label, "") for label in LABELS}


def _user_code(kernel: Any) -> UserCode:
    parameters = (*getattr(kernel, "in_params", ()), *getattr(kernel, "out_params", ()))
    source = " ".join("CArray<> " * p.raw + p.name for p in parameters)
    source += "".join(labelled(label, text) for label, text in _texts(kernel).items())
    return UserCode(getattr(kernel, "name", "kernel"), source)
