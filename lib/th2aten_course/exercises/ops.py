"""An answer in C++ on ATen: it is built as an extension, and then checked as a function is."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import th2aten as ta
from th2aten_course.exercises.feedback import WrongAnswer
from th2aten_course.exercises.file import Exercise


def signature(exercise: Exercise) -> Callable[..., None]:
    """A function with the op's parameters, to stand for the stub."""

    def stub(*arguments: Any) -> None: ...

    kind = inspect.Parameter.POSITIONAL_ONLY
    try:
        parameters = [inspect.Parameter(name.strip(), kind) for name in exercise.op.split(",")]
        stub.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    except (ValueError, IndexError):
        what = 'it must name the op\'s arguments, as in "x, target".'
        raise exercise.file.error((exercise.id, "op"), what) from None
    return stub


def build(exercise: Exercise, source: str) -> Callable[..., Tensor]:
    """Calls the op that `source` defines, and holds its Meta kernel to the real one."""
    name = "answer_" + hashlib.sha256(source.encode()).hexdigest()[:12]
    try:
        ta.load_inline(name, source, is_python_module=False, no_implicit_headers=True, device="cpu")
    except ta.CompileError as error:
        raise WrongAnswer(str(error).replace(name, "The answer")) from error
    if not (op := getattr(getattr(torch.ops, name), exercise.id, None)):
        raise WrongAnswer(
            f"The check calls `{exercise.id}` in the library TORCH_EXTENSION_NAME: keep both names."
        )

    def call(*arguments: Any) -> Tensor:
        for given in ([_transposed(x) for x in arguments], arguments):
            if not isinstance(result := op(*given), Tensor):
                raise WrongAnswer(f"It returned {result!r:.40}, and not a tensor.")
            _check_meta(op, given, result)
        return result

    return call


def _transposed(x: Any) -> Any:
    """The same values, with the last two dimensions swapped in memory."""
    return x.mT.contiguous().mT if isinstance(x, Tensor) and x.ndim > 1 else x


def _check_meta(op: Callable[..., Any], arguments: Any, real: Tensor) -> None:
    try:
        meta = op(*(x.to("meta") if isinstance(x, Tensor) else x for x in arguments))
    except NotImplementedError:
        raise WrongAnswer("It has no kernel for the key Meta, so it cannot be traced.") from None
    if not isinstance(meta, Tensor):
        raise WrongAnswer(f"Its Meta kernel returned {meta!r:.40}, and not a tensor.")
    for what, ours, theirs in (
        ("shape", tuple(meta.shape), tuple(real.shape)),
        ("dtype", meta.dtype, real.dtype),
        ("strides", _strides(meta), _strides(real)),
    ):
        if ours != theirs:
            raise WrongAnswer(
                f"Its Meta kernel gives the {what} {ours}, and the real one {theirs}."
            )


def _strides(x: Tensor) -> tuple[int, ...]:
    """Those that matter."""
    return tuple(step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1 and x.numel())
