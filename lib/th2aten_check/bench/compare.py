"""`ta.compare`: anyone's callables, timed by the course's method."""

import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from th2aten_check.bench.agreement import hold_together
from th2aten_check.bench.comparison import Comparison, Curve, by_length
from th2aten_check.bench.outlook import Outlook, launches_ours, outlook, reduced
from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.timing import measure
from th2aten_check.inputs import Input, Shape
from th2aten_check.plan import Bound, DType, options_of, parameters, per_input
from th2aten_check.watch import unwatched
from th2aten_course.bench.sweep import clock_of, measure_ceilings, sweep_sizes, undisturbed
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.gpu.machine import choose_device


def compare(
    callables: Mapping[str, Callable[..., Any]],
    *,
    inputs: int | Sequence[DType | None] | None = None,
    sizes: int | Iterable[int | Sequence[int]] | None = None,
    dtype: torch.dtype = torch.float32,
    low: Bound = None,
    high: Bound = None,
    device: str = "auto",
    clock: str = "device",
    check: bool = True,
    bytes_per_element: float | None = None,
    quick: bool = False,
) -> Comparison:
    """Time callables that each take `inputs` tensors, at several sizes. See docs/check.md.

        compare({"torch": torch.log, "mine": my_log}, low=1, high=100)
        compare({"torch": lambda x: x.sum(1), "mine": my_sum}, sizes=[(4096, 12), (12, 4096)])

    `sizes` holds lengths or shapes. `inputs`, `low` and `high` may be lists, with an entry for
    each input, as in `ta.check`. `check` first holds each result against the first callable's;
    turn it off for random ops. Callables that take nothing are timed as they are.
    On a CPU, those that launch th2aten's kernels also get an estimate for an H100.
    """
    if not isinstance(callables, Mapping) or not all(map(callable, callables.values())):
        raise TypeError('compare: pass names and callables, as in {"torch": torch.exp, "mine": f}')
    if not callables:
        raise ValueError("compare: there is nothing to compare; name at least one callable")
    if not isinstance(dtype, torch.dtype):
        raise TypeError(
            f"compare: dtype must be a torch dtype such as torch.float32, not {dtype!r}"
        )
    device, ops = choose_device(device), {str(name): op for name, op in callables.items()}

    def usual(fixed: torch.dtype | None) -> tuple[float, float]:
        return 0, 1 if (fixed or dtype).is_floating_point else 100

    with options_of("compare"):
        given = per_input(inputs, low, high, partial(_count_inputs, ops.values()), usual)
    specs = [Input(fixed or dtype, *ends) for fixed, *ends in given]
    itemsize = sum(spec.dtype.itemsize for spec in specs)
    if sizes is None:
        sizes = sweep_sizes(device, itemsize, quick) if specs else [1]
    shapes = _shapes(sizes)

    recording = Recording.start(device)
    used = clock_of(device) if clock == "device" else clock
    about = ("compare", "contiguous", dtype_name(dtype) if specs else "")
    curves = {name: Curve(*about, name, used, 0, "") for name in ops}
    with undisturbed(device), unwatched():
        for shape in shapes:
            n, saved = math.prod(shape), [_draw(spec, shape, device) for spec in specs]
            written = hold_together(ops, saved, check)
            moved = (bytes_per_element or itemsize + written / n) if specs else 0
            tensors = [x.clone() for x in saved]
            calls = {name: partial(op, *tensors) for name, op in ops.items()}
            reset = partial(_restore, tensors, saved)
            for name, timing in measure(calls, device, clock, 3 if quick else 11, reset).items():
                curve = curves[name]
                curve.add(n, timing)
                curve.moved.append(moved * n)
                curve.bytes_per_element = moved  # the last size has the last word
                curve.ceiling = "copy" if written >= n else "read"
            del saved, tensors, calls, reset  # before the next size is allocated
        if specs:
            measure_ceilings(recording, quick=True)
        estimates = _estimates(ops, specs, shapes, curves) if device == "cpu" else {}
    for curve in curves.values():
        recording.series += _recorded(curve, shapes)
    return Comparison(recording, curves, shapes, estimates)


def _estimates(
    ops: Mapping[str, Callable[..., Any]],
    specs: list[Input],
    shapes: list[Shape],
    curves: Mapping[str, Curve],
) -> dict[str, list[Outlook]]:
    """For each callable that launches our kernels: at the largest length, or at each shape."""
    found: dict[str, list[Outlook]] = {}
    chosen = list(enumerate(shapes))[-1 if by_length(shapes) else 0 :]
    for (name, op), (k, shape) in itertools.product(ops.items(), chosen):
        if not launches_ours(partial(op, *(_draw(spec, shape, "cpu") for spec in specs))):
            continue
        per_element = curves[name].moved[k] / curves[name].sizes[k]
        for size in dict.fromkeys([reduced(shape), shape]):
            call = partial(op, *(_draw(spec, size, "cpu") for spec in specs))
            try:
                seen = outlook(call, size, per_element * math.prod(size), size != shape)
            except Exception:
                if size == shape:
                    raise
                continue  # it takes only the shape that it was timed on
            if seen:
                found.setdefault(name, []).append(seen)
            break
    return found


def _shapes(sizes: Any) -> list[Shape]:
    """Lengths in rising order, or shapes in the order given."""
    several = isinstance(sizes, Iterable) and not isinstance(sizes, torch.Size)
    try:
        shapes = [
            tuple(map(operator.index, size if isinstance(size, Sequence) else [size]))
            for size in (sizes if several else [sizes])
        ]
    except TypeError:
        raise TypeError(
            f"compare: sizes must hold lengths or shapes, as in [1000, (64, 512)], not {sizes!r}"
        ) from None
    if not shapes or any(n < 1 for shape in shapes for n in shape):
        raise ValueError(f"compare: sizes must be 1 or more, not {sizes!r}")
    shapes = list(dict.fromkeys(shapes))
    return sorted(shapes) if by_length(shapes) else shapes


def _draw(spec: Input, shape: Shape, device: str) -> Tensor:
    """Random values, made on the device: from 0 to 1 by default, or to 100 for integers."""
    if spec.dtype is torch.bool:
        return torch.rand(shape, device=device) < 0.5
    if spec.dtype.is_complex or "float8" in dtype_name(
        spec.dtype
    ):  # they lack the arithmetic below
        return _draw(Input(torch.float32, spec.low, spec.high), shape, device).to(spec.dtype)
    top = 1 if spec.dtype.is_floating_point else 99
    low, high = Input(spec.dtype, spec.low or 0, top if spec.high is None else spec.high).usual
    if low > high:
        raise ValueError(f"compare: {dtype_name(spec.dtype)} has no value between low and high")
    if not spec.dtype.is_floating_point:
        end = min(int(high) + 1, 2**63 - 1)
        return torch.randint(int(low), end, shape, device=device).to(spec.dtype)
    u = torch.rand(shape, device=device, dtype=torch.promote_types(spec.dtype, torch.float32))
    return (1 - u).mul_(low).add_(u, alpha=high).clamp_(low, high).to(spec.dtype)


def _restore(tensors: list[Tensor], saved: list[Tensor]) -> None:
    for x, values in zip(tensors, saved, strict=True):
        x.copy_(values)


def _recorded(curve: Curve, shapes: list[Shape]) -> list[Series]:
    """The curve as a recording holds it. Sizes must rise there, so each shape is a case."""
    whole = Series(**{key: value for key, value in vars(curve).items() if key != "moved"})
    if by_length(shapes):
        return [whole]
    points = zip(shapes, curve.moved, curve.sizes, curve.us, curve.low, curve.high, strict=True)
    return [
        replace(
            whole,
            case=str(shape),
            bytes_per_element=moved / n,
            sizes=[n],
            us=[us],
            low=[low],
            high=[high],
        )
        for shape, moved, n, us, low, high in points
    ]


def _count_inputs(ops: Iterable[Callable[..., Any]]) -> int:
    """From the first callable whose signature says."""
    for op in ops:
        required = [p for p in parameters(op).values() if p.default is p.empty]
        if all(p.kind is not p.VAR_POSITIONAL for p in required) and (
            required or inspect.isfunction(op) or isinstance(op, partial)
        ):
            return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in required)
    raise TypeError("compare: no signature says how many tensors to pass; say, as in inputs=1")
