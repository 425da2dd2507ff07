"""On a GPU, CuPy compiles. This gives its errors, and the slips that it lets pass, our words."""

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.errors import CompileError, diagnose
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, UserCode
from th2aten_cuda.gpu import cupy_rules, cupy_source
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
        _warn_of_slips(kernel)
        return result

    return wrapper


def translated(kernel: Any, error: Exception) -> CompileError | None:
    """Ours for CuPy's CompileException, and for a kernel that the driver cannot find."""
    strings = _strings(kernel)
    if type(error).__name__ == "CompileException":
        log = cupy_source.relabelled(strings, error.source, str(error))  # type: ignore[attr-defined]
        habits = cupy_rules.in_cupys_text(strings, _texts(kernel))
        if renamed := re.search(r'identifier "(\w*(in0|out0)\w*)" is undefined', log):
            output = renamed[2] == "out0"
            name = (kernel.out_params if output else kernel.in_params)[0].name
            habits = cupy_rules.renamed(strings, name, output)
        opening, finding = "did not compile", next(habits, None) or diagnose(strings, log)
    elif "CUDA_ERROR_NOT_FOUND" in str(error) and "code" in strings.code:
        opening, finding = "did not start", cupy_source.not_found(strings)
    else:
        return None
    return CompileError(strings.render(f"{strings.title} {opening}.", finding), str(error))


@lru_cache(maxsize=4096)
def _warn_of_slips(kernel: Any) -> None:
    lint.warn_of_lints(_strings(kernel))


def _texts(kernel: Any) -> dict[str, str]:
    options = getattr(kernel, "kwargs", {})
    return {label: getattr(kernel, label, None) or options.get(label, "") for label in LABELS}


def _strings(kernel: Any) -> UserCode:
    parameters = (*getattr(kernel, "in_params", ()), *getattr(kernel, "out_params", ()))
    source = " ".join("CArray<> " * p.raw + p.name for p in parameters)
    source += "".join(labelled(label, text) for label, text in _texts(kernel).items())
    return UserCode(getattr(kernel, "name", "kernel"), source)
