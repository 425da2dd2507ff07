"""The fast path: a call with the same layouts as an earlier one goes straight to its launch.

On a small tensor, the checks and the choice of loop take longer than the kernel. So the code that
launches a kernel also leaves a replay: a few lines of Python, written for that kind of call, as
torch.compile writes them for a graph. They test that a call is of that kind, and launch it.
"""

import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, wraps
from types import CodeType
from typing import Any, NamedTuple, TypeVar, cast

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from th2aten_cuda.arrays.operands import Operand, wants_huge_pages
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.private_torch import (
    MODE_IS_ON,
    MODE_NAMES,
    increment_versions,
    may_be_recording,
    quick_empty,
    tensor_guard,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Key = tuple[Any, ...]  # the op or the kernel, and the size of the first tensor
Replay = Callable[[tuple[Any, ...], dict[str, Any]], Any]  # gives None for another kind of call

MAX_KEYS, MAX_KINDS = 4096, 16
replays: dict[Key, tuple[Replay, ...]] = {}  # the newest first
_last: dict[Callable[..., Any], Replay] = {}  # by function
_repeated: dict[Callable[..., Any], Replay | None] = {}  # the last, if it also ran the time before


class Running(NamedTuple):
    """A call that found no replay."""

    key: Key
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]


_running: ContextVar[Running | None] = ContextVar("running", default=None)


def fast_path(function: Function) -> Function:
    """Cache the launch for calls with the same layouts. For an op, or a kernel's `__call__`."""
    takes_self = function.__name__ == "__call__"
    _repeated[function] = None

    def call(*arguments: Any, **options: Any) -> Any:
        if is_dynamo_compiling():
            return function(*arguments, **options)
        if (replay := _repeated[function]) and (result := replay(arguments, options)) is not None:
            return result
        for x in arguments:
            if type(x) is Tensor:
                break
        else:
            return function(*arguments, **options)
        key = arguments[0] if takes_self else function, x.numel()
        for replay in replays.get(key, ()):
            if (result := replay(arguments, options)) is not None:
                _repeated[function] = replay if replay is _last.get(function) else None
                _last[function] = replay
                return result
        token = _running.set(Running(key, function, arguments, options))
        try:
            return function(*arguments, **options)
        finally:
            _running.reset(token)

    call.__code__ = call.__code__.replace()  # torch.compile counts its compilations by code object
    return cast(Function, wraps(function)(call))


def forget() -> None:
    replays.clear()
    _repeated.update(dict.fromkeys(_repeated))


def remember(
    start: Callable[[tuple[Any, ...]], Any],
    outputs: Sequence[Operand],
    inputs: Sequence[Operand],
    members: Any = b"",
    pack: Callable[..., Any] = lambda *numbers: None,
    as_tuple: bool = False,
) -> None:
    """Have later calls like the running one run `start`, if it launched on its own tensors.

    `start` takes a tuple of `members` and the addresses of the outputs and inputs. A replay returns
    the outputs, or with none, what `start` returns. `pack` makes the members from a call's numbers,
    in the order of the function's parameters, or gives None to leave that call to the function.
    """
    call = _running.get()
    if call is None or may_be_recording() or SIMULATOR.get():
        return
    given = [*call.arguments, *call.options.values()]
    tensors = {id(x): k for k, x in enumerate(given) if type(x) is Tensor and not x.requires_grad}
    if any(wants_huge_pages(y.layout) for y in outputs if id(y.array) not in tensors):
        return  # only `allocate` asks for them
    numbers = [k for k, x in enumerate(given) if type(x) in (int, float, complex)]
    passed = {id(x.array) for x in (*outputs, *inputs)} & tensors.keys()
    others = (call.key[0] is not call.function) + ("kernel" in call.options)  # self, and the rung
    if len(passed) + len(numbers) + others < len(given) or any(
        id(x.array) not in passed for x in inputs
    ):
        return  # it has a tensor twice, or an argument of another kind, or it read a copy

    text, names = _write_replay(call, given, tensors, numbers, outputs, inputs, as_tuple)
    names |= {"start": start, "members": members, "pack": pack, "bump": increment_versions}
    names |= {"function": call.function, "simulating": SIMULATOR.get, **MODE_NAMES}
    names["guard"] = tensor_guard(*[given[k] for k in tensors.values()])
    exec(_compiled(text), names)
    if len(replays) >= MAX_KEYS:
        forget()
    replays[call.key] = (names["replay"], *replays.get(call.key, ()))[:MAX_KINDS]


# a0 is a call's first argument, p0 its address, n0 what it was at first, and y0 the first output.
REPLAY = """
def replay(arguments, options):
    try:
        {unpack}
    except (ValueError, KeyError):
        return None
    if len(options) != {options}{others} or not guard({tensors}) or {modes} or simulating():
        return None
    {addresses}
    if {misaligned}:
        return None
    packed = members if {unchanged} else pack({numbers})
    if packed is None or {unusable}:
        return function(*arguments, **options)
    {allocate}
    {launch}
"""


def _write_replay(
    call: Running,
    given: list[Any],
    tensors: dict[int, int],
    numbers: list[int],
    outputs: Sequence[Operand],
    inputs: Sequence[Operand],
    as_tuple: bool,
) -> tuple[str, dict[str, Any]]:
    """The text of a replay, and the values of its constants. `tensors` has positions by id."""
    count = len(call.arguments)
    names = {f"n{k}": x for k, x in enumerate(given) if id(x) not in tensors}
    differs = [f"type(a{k}) is not {type(given[k]).__name__}" for k in numbers]
    others = [k for k, x in enumerate(given) if k not in numbers and id(x) not in tensors]
    differs += [f"type(a{k}) is not str or a{k} != n{k}" if k else "a0 is not n0" for k in others]
    unpack = ["".join(f"a{k}, " for k in range(count)) + "= arguments"]
    unpack += [f"a{k} = options[{name!r}]" for k, name in enumerate(call.options, count)]

    passed = {tensors[id(x.array)]: x for x in (*outputs, *inputs) if id(x.array) in tensors}
    written = [tensors[id(y.array)] for y in outputs if id(y.array) in tensors]
    unusable = [f"not p{k}" for k in passed]  # its memory has been freed
    for j, k in ((j, k) for j in written for k in passed if j != k):  # they overlap
        unusable.append(f"p{j} < p{k} + bytes{k} and p{k} < p{j} + bytes{j}")
    names |= {f"bytes{k}": x.layout.high for k, x in passed.items()}
    low_bits = 0
    for x in passed.values():
        low_bits |= x.address & 15

    allocate, addresses = [], []
    for j, y in enumerate(outputs):
        if (k := tensors.get(id(y.array), -1)) >= 0:
            allocate.append(f"y{j} = a{k}")
            addresses.append(f"p{k}")
        else:
            names |= {"empty": quick_empty(y.layout.device), f"dtype{j}": y.layout.dtype}
            names |= {f"shape{j}": y.layout.shape, f"strides{j}": y.layout.strides}
            allocate.append(f"y{j} = empty(shape{j}, strides{j}, dtype{j})")
            addresses.append(f"y{j}.data_ptr()")
    addresses += [f"p{tensors[id(x.array)]}" for x in inputs]
    launch = f"start((packed, {', '.join(addresses)}))"
    if written:  # also after a fault, since some elements may have changed
        bump = "".join(f"a{k}, " for k in written)
        launch = f"try: {launch}\n    finally: bump(({bump}))"
    results = ", ".join(f"y{j}" for j in range(len(outputs))) + ("," if as_tuple else "")

    text = REPLAY.format(
        unpack="; ".join(unpack),
        options=len(call.options),
        tensors=", ".join(f"a{k}" for k in tensors.values()),
        others="".join(f" or {test}" for test in differs),
        modes=MODE_IS_ON,
        addresses="; ".join(f"p{k} = a{k}.data_ptr()" for k in passed),
        misaligned=f"({' | '.join(f'p{k}' for k in passed)}) & 15 != {low_bits}",
        unchanged=" and ".join(f"a{k} is n{k}" for k in numbers) or "True",
        numbers=", ".join(_numbers_in_order(call, numbers)),
        unusable=" or ".join(unusable),
        allocate="; ".join(allocate),
        launch=f"{launch}\n    return {results}" if outputs else f"return {launch}",
    )
    return text, names


def _numbers_in_order(call: Running, numbers: list[int]) -> list[str]:
    """What a replay calls the function's numbers, with those that are left at their default."""
    count = len(call.arguments)
    found = [f"a{k}" for k in numbers if k < count]
    keywords = {name: k for k, name in enumerate(call.options, count)}
    for name, parameter in list(_signature(call.function).parameters.items())[count:]:
        if keywords.get(name) in numbers:
            found.append(f"a{keywords[name]}")
        elif type(parameter.default) is int:
            found.append(str(parameter.default))
    return found


_signature = cache(inspect.signature)


@cache
def _compiled(text: str) -> CodeType:
    return compile(text, "<replay>", "exec")
