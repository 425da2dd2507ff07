"""What to check: the caller's options, validated, and what the two signatures say."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from th2aten_check.guards import POISON
from th2aten_check.inputs import InputSpec
from th2aten_check.made import Maker
from th2aten_check.memory import give_back_memory
from th2aten_check.shapes import Shape, Shapes, Sizes
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.dispatch import SIMULATOR, setting

Op = Callable[..., Any]
DType = torch.dtype | str
Inputs = int | Sequence[DType | Callable[..., Tensor] | None] | None
Bound = float | Sequence[float | None] | None  # for all inputs, or for each

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "bool")
COMPLEX = ("complex64", "complex128")
DTYPES = FLOATS + INTEGERS + COMPLEX
VALUES_WORK = 2**15  # the steps of work in a sample that is about values, and not sizes


class Unchecked(Exception):
    """Nothing can be learnt from this input."""


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()


@dataclass(frozen=True)
class Plan:
    """How to check one column of the report."""

    candidate: Op
    reference: Op
    inputs: tuple[InputSpec, ...]
    rtol: float | None
    atol: float | None
    seed: int
    device: str
    out: inspect.Parameter | None  # the candidate's `out`, if it has one
    target: int | None  # the input that the candidate overwrites, if it works in place
    shapes: Shapes | None = None  # of the inputs, if they are not all the same
    empty: int = POISON  # every byte of an output that is yet to be written
    # What calls of the reference have shown:
    rank: int = 1  # the fewest dimensions that it takes
    pointwise: bool = False  # each element of a result depends on its own operands alone
    predicate: bool = False  # the result is one truth value, as that of `equal` is
    bound: tuple[str, ...] = ()  # dtype and shape of each other tensor that it uses, as a weight
    gradients: bool = False  # the two ops return the gradients of the caller's
    # Whether it can be believed, by (gradients, band of magnitudes). It is filled in on demand.
    accurate: dict[tuple[bool, int], bool] = field(default_factory=dict)

    def generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)

    def draw(self, size: Shape | Sizes) -> list[Tensor]:
        """Ordinary inputs. With `shapes`, a shape says only how large the letters should be."""
        generator = self.generator()
        if self.shapes is None:
            assert isinstance(size, tuple)
            return [each.draw(size, generator) for each in self.inputs]
        sizes = self.shapes.near(max(size), VALUES_WORK) if isinstance(size, tuple) else size
        torch.default_generator.manual_seed(self.seed)  # for the makers. `isolated` restores it
        return [
            made(each.maker, sizes, each.dtype) if each.maker else each.draw(shape, generator)
            for each, shape in zip(self.inputs, self.shapes.each(sizes), strict=True)
        ]


def made(maker: Maker, sizes: Sizes, dtype: torch.dtype) -> Tensor:
    try:
        return maker(sizes, dtype).cpu()
    except Exception as error:
        raise Unchecked(f"input {maker.position} cannot be made: {describe(error)}") from error


def per_input(
    inputs: object,
    low: object,
    high: object,
    count: int | None,
    usual: Callable[[torch.dtype | None], tuple[float, float]],
) -> list[tuple[torch.dtype | None, float | None, float | None]]:
    """The dtype, low and high of each input, from options that give one for all or one for each."""
    options: dict[str, Any] = {"inputs": inputs, "low": low, "high": high}
    lists = {name: list(x) for name, x in options.items() if isinstance(x, list | tuple)}
    if "inputs" in lists or inputs is None:
        if not lists and count is None:
            raise TypeError("no signature says how many tensors to pass; say, as in inputs=1")
        number = len(next(iter(lists.values()))) if lists else count or 0
    else:
        valid = isinstance(inputs, Integral) and int(inputs) >= 0 and inputs is not True
        require(valid, "inputs", inputs, "a number of tensors, or a list with a dtype for each")
        number = options["inputs"]
    for name, given in lists.items():
        require(len(given) == number, name, given, f"as long as there are inputs, {number}")
    fixed = lists.get("inputs", [None] * number)
    for dtype in fixed:
        valid = dtype is None or dtype_name(dtype) in DTYPES
        require(valid, "inputs", dtype, "a list of dtypes, with None for the dtype being tried")
    dtypes = [dtype and getattr(torch, dtype_name(dtype)) for dtype in fixed]
    ranges = [lists.get(name, [options[name]] * number) for name in ("low", "high")]
    for (lowest, highest), least, most in zip(map(usual, dtypes), *ranges, strict=True):
        for name, value in (("low", least), ("high", most)):
            require(value is None or is_finite(value), name, value, "a finite number or None")
        least, most = lowest if least is None else least, highest if most is None else most
        require(least < most, "low", least, f"below high={most}")
    return list(zip(dtypes, *ranges, strict=True))


def with_shapes(inputs: object, shapes: Shapes | None) -> tuple[object, dict[int, Maker]]:
    """`inputs` with a dtype or None for each of `shapes`, and the functions that stood in it."""
    listed = list(inputs) if isinstance(inputs, list | tuple) else None
    if shapes is None:
        valid = not any(map(callable, listed or ()))
        require(valid, "inputs", inputs, "free of functions, unless shapes= names their sizes")
        return inputs, {}
    count = len(shapes.patterns)
    valid = len(listed) == count if listed is not None else inputs in (None, count)
    require(valid, "inputs", inputs, f"as many as there are shapes, {count}")
    listed = listed or [None] * count
    makers = {k: Maker.of(x, k, shapes) for k, x in enumerate(listed) if callable(x)}
    return [None if callable(x) else x for x in listed], makers


def is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@contextmanager
def options_of(function: str) -> Iterator[None]:
    """Puts the function's name before a complaint about one of its options."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"{function}: {error}") from None


def require(valid: bool, option: str, value: object, wanted: str) -> None:
    if not valid:
        raise ValueError(f"{option} must be {wanted}, got {value!r}")


def pick(option: str, given: object, known: Iterable[str]) -> list[str]:
    """The names in an option that takes one of `known`, or several."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = list(dict.fromkeys(map(dtype_name, several)))
    for name in names:
        require(name in known, option, name, "among " + ", ".join(map(repr, known)))
    return names


def name_of(op: Op) -> str:
    if isinstance(op, functools.partial):
        return name_of(op.func)
    return str(getattr(op, "__name__", getattr(op, "name", type(op).__name__)))


def inspectable(op: Op) -> Op:
    """Something with the signature of `op`. torch keeps a stand-in for each of its builtins."""
    if isinstance(op, functools.partial):
        return functools.partial(inspectable(op.func), *op.args, **op.keywords)
    if isinstance(op, torch.nn.Module):
        return op.forward
    if inspect.isbuiltin(op) or inspect.ismethoddescriptor(op):
        return torch.overrides.get_testing_overrides().get(op, op)
    return op


def parameters(op: Op) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(inspectable(op)).parameters)
    except ValueError:  # a builtin that does not say
        return {}


def count_inputs(op: Op) -> int | None:
    """The number of positional parameters without a default, if the signature says."""
    required = [p for p in parameters(op).values() if p.default is p.empty]
    if any(p.kind is p.VAR_POSITIONAL for p in required):
        return None
    if not required and not (inspect.isfunction(op) or isinstance(op, functools.partial)):
        return None
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in required)


@contextmanager
def isolated(device: str) -> Iterator[None]:
    """Keeps the caller's random state, and leaves any `ta.simulate` of theirs, which large inputs
    would overwhelm. Afterwards, it gives back the card's memory."""
    devices = [torch.cuda.current_device()] if device == "cuda" else []
    try:
        with setting(SIMULATOR, None), torch.random.fork_rng(devices):
            yield
    finally:
        if device == "cuda":
            with suppress(RuntimeError):  # after a crash, which the report tells of
                give_back_memory()
