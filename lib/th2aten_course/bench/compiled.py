"""torch.compile as a contender. Where it cannot compile, it runs eager torch without an error."""

import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import torch


class NotCompiled(RuntimeError):
    """What ran was not compiled code, so its time is not torch.compile's."""


def compile_strictly(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """`function` as one graph for each shape, tried on `examples`. An eager call raises."""

    def telling(*inputs: Any) -> tuple[Any, bool]:
        return function(*inputs), torch.compiler.is_compiling()  # a constant of the traced code

    torch.compiler.reset()  # every `telling` counts towards one limit of 8 recompiles
    graph = torch.compile(telling, fullgraph=True, dynamic=False)

    def call(*inputs: Any) -> Any:
        result, was_traced = graph(*inputs)
        if not was_traced:
            raise NotCompiled("it fell back to eager torch")
        return result

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            call(*examples)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # no Triton, no C compiler, or a card that is too old
            reasons = [str(each.message) for each in said if "skipping" in str(each.message)]
            raise NotCompiled(textwrap.shorten(f"{[*reasons, error][0]}", 200)) from error
    return call
