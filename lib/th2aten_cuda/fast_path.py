"""The fast path: a call with the same layouts as an earlier one goes straight to its launch.

On a small tensor, the checks and the choice of loop take longer than the kernel. They see only
what is in the key below. So the code that launches a kernel also leaves a replay, a function that
launches it again, and the next call with that key runs the replay in place of the function.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, TypeVar, cast

from torch import Tensor

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.arrays.operands import Operand
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.private_torch import may_be_recording, quick_empty

Function = TypeVar("Function", bound=Callable[..., Any])
Key = tuple[Any, ...]
# It is given the call's first argument, and a tuple with an address for each tensor and each
# number as it is. It returns the call's result, or None to leave this call to the function.
Replay = Callable[[Any, tuple[Any, ...]], Any]

MAX_REPLAYS = 4096
replays: dict[Key, Replay | None] = {}  # None for a kind of call that leaves none
_UNSEEN: Any = object()
_running: ContextVar[tuple[Key, tuple[Any, ...]] | None] = ContextVar("running", default=None)


def fast_path(function: Function) -> Function:
    """Cache the launch for calls with the same layouts. For an op, or a kernel's `__call__`."""
    takes_self = function.__name__ == "__call__"
    numbers = {name for name, x in (function.__kwdefaults__ or {}).items() if type(x) is int}

    @wraps(function)
    def call(*arguments: Any, kernel: Any = ..., **options: Any) -> Any:
        given = arguments
        if options:
            if options.keys() != numbers:  # a call with another keyword, such as out=, has no key
                if kernel is ...:
                    return function(*arguments, **options)
                return function(*arguments, kernel=kernel, **options)
            given += tuple(options.values())
        key: Any = (function, kernel, len(arguments))
        values: tuple[Any, ...] = ()
        try:
            for x in given:
                kind = type(x)
                if (
                    kind is Tensor
                    and not (x.requires_grad or x.is_neg() or x.is_conj())
                    and (at := x.data_ptr())
                ):
                    key += (x.get_device(), x.dtype, x.shape, x.stride(), at & 15)
                    values += (at,)
                elif kind is float or kind is int:
                    key += (None,)
                    values += (x,)
                elif takes_self and x is arguments[0]:
                    key += (x,)
                else:
                    key = None
                    break
            replay = replays.get(key, _UNSEEN)
        except (RuntimeError, TypeError):  # a sparse tensor, say: the function will name it
            key = None
        if not key or not replay or may_be_recording() or SIMULATOR.get():
            key = None
        elif replay is not _UNSEEN and (result := replay(arguments[0], values)) is not None:
            return result

        if kernel is not ...:
            options["kernel"] = kernel
        if not key:
            return function(*arguments, **options)
        token = _running.set((key, values))
        try:
            result = function(*arguments, **options)
            if key not in replays:
                remember(None)
            return result
        finally:
            _running.reset(token)

    return cast(Function, call)


def can_replay(*inputs: Operand) -> bool:
    """Whether the running call has a key, and these are its own tensors and no copies of them."""
    running = _running.get()
    return running is not None and all(x.address in running[1] for x in inputs)


def remember(replay: Replay | None) -> None:
    """Have later calls with the key of the running one run `replay`."""
    if running := _running.get():
        if len(replays) >= MAX_REPLAYS:
            replays.clear()
        replays[running[0]] = replay


def allocator(layout: Layout) -> Callable[[], Tensor]:
    """Makes a new tensor of this layout, for a replay."""
    return partial(quick_empty(layout.device), layout.shape, layout.strides, layout.dtype)
