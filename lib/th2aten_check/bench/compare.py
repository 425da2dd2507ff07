"""`ta.compare`: checks that callables agree, and times them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from th2aten_check.bench.ceilings import clock_of, measure_ceilings
from th2aten_check.bench.comparison import Comparison, Curve
from th2aten_check.bench.estimates import CallEstimate, estimate_call
from th2aten_check.bench.outputs import assert_outputs_match, outputs
from th2aten_check.bench.recording import Recording, Series
from th2aten_check.bench.sizes import Size, by_length, default_sizes, read_sizes
from th2aten_check.bench.timing import measure
from th2aten_check.inputs import InputSpec
from th2aten_check.plan import (
    Bound,
    Inputs,
    count_inputs,
    isolated,
    options_of,
    per_input,
    with_shapes,
)
from th2aten_check.shapes import Shape, Shapes, Sizes, format_sizes
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.gpu.machine import choose_device


def compare(
    callables: Mapping[str, Callable[..., Any]],
    *,
    inputs: Inputs = None,
    shapes: Sequence[str] | None = None,
    dims: Sizes | None = None,
    sizes: int | Sizes | Iterable[int | Sequence[int] | Sizes] | None = None,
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
        compare(ways, shapes=["M K", "K N"], sizes=[{"M": 4096, "K": 1024, "N": 4096}])

    Args:
        callables: By name. Speed-ups are over the first. Those that take nothing are timed as is.
        inputs: How many tensors they take, or a list with the dtype of each, or with a function
            that makes it, as in `ta.check`.
        shapes, dims: The shape of each input in letters, and those that are pinned, as there.
        sizes: Lengths or shapes; with `shapes`, a dict of the letters' sizes, or one number for
            them all. By default, rising sizes as far as the memory allows.
        dtype: Of the inputs.
        low, high: The range of the inputs, or a list with one for each. By default 0 to 1.
        device: "cpu", "cuda", or "auto" for a GPU if there is one. On a CPU, callables that
            launch th2aten's kernels also get an estimate for an H100.
        clock: "device" times the GPU's work, and "wall" a call and a synchronise.
        check: First compare each result with the first callable's. Turn it off for random ops.
        bytes_per_element: For GB/s. By default the inputs and the result count once each.
        quick: Fewer sizes and samples.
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
        return 0, 1 if (fixed or dtype).to_real().is_floating_point else 100

    count = next((n for n in map(count_inputs, ops.values()) if n is not None), None)
    with options_of("compare"):
        lettered = Shapes.of(shapes, dims)
        dtypes, makers = with_shapes(inputs, lettered)
        given = per_input(dtypes, low, high, count, usual)
        chosen = None if sizes is None else read_sizes(sizes, lettered)
    specs = [InputSpec(fixed or dtype, least, most) for fixed, least, most in given]

    def draw(size: Size) -> list[Tensor]:
        if isinstance(size, tuple):
            return [_draw(spec, size, device) for spec in specs]
        assert lettered
        return [
            makers[k](size, dtype).to(device) if k in makers else _draw(specs[k], shape, device)
            for k, shape in enumerate(lettered.each(size))
        ]

    recording = Recording.start(device)
    used = clock_of(device) if clock == "device" else clock
    about = ("compare", "contiguous", dtype_name(dtype) if specs else "")
    curves = {name: Curve(*about, name, used, 0, "") for name in ops}
    estimates: dict[str, list[CallEstimate]] = {}
    with isolated(device):
        first, itemsize = next(iter(ops.values())), sum(spec.dtype.itemsize for spec in specs)
        asked = chosen or []
        chosen = chosen or default_sizes(device, itemsize, quick, lettered, first, draw)
        for size in chosen:
            saved = draw(size)
            n = math.prod(size) if isinstance(size, tuple) else max(x.numel() for x in saved)
            if check:
                assert_outputs_match(ops, saved, lettered=bool(lettered))
            read, written = (sum(x.nbytes for x in xs) for xs in (saved, outputs(first, saved)))
            moved = (bytes_per_element or (read + written) / n) if specs else 0
            tensors = [x.clone() for x in saved]
            calls = {name: partial(op, *tensors) for name, op in ops.items()}
            reset = partial(_restore, tensors, saved)
            for name, timing in measure(calls, device, clock, 3 if quick else 11, reset).items():
                curve = curves[name]
                curve.add(n, timing)
                curve.moved.append(moved * n)
                curve.bytes_per_element = moved  # the last size has the last word
                curve.ceiling = "copy" if written >= n else "read"
            for name, call in calls.items():
                if device == "cpu" and (size in asked or size == chosen[-1]):
                    reset()
                    if guess := estimate_call(call, size, moved * n):
                        estimates.setdefault(name, []).append(guess)
            del saved, tensors, calls, call, reset  # before the next size is allocated
        if specs:
            measure_ceilings(recording, quick=True)
    for curve in curves.values():
        recording.series += _recorded(curve, chosen)
    return Comparison(recording, curves, chosen, estimates)


def _draw(spec: InputSpec, shape: Shape, device: str) -> Tensor:
    """Random values, made on the device: from 0 to 1 by default, or to 100 for integers."""
    if spec.dtype is torch.bool:
        return torch.rand(shape, device=device) < 0.5
    if spec.dtype.is_complex:
        return torch.complex(*(_draw(part, shape, device) for part in spec.parts))
    if "float8" in dtype_name(spec.dtype):  # it lacks what is used below
        return _draw(InputSpec(torch.float32, spec.low, spec.high), shape, device).to(spec.dtype)
    top = 1 if spec.dtype.is_floating_point else 99
    low, high = InputSpec(spec.dtype, spec.low or 0, top if spec.high is None else spec.high).usual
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


def _recorded(curve: Curve, shapes: list[Size]) -> list[Series]:
    """The curve as a recording holds it. Sizes must rise there, so each shape is a case."""
    whole = Series(**{key: value for key, value in vars(curve).items() if key != "moved"})
    if by_length(shapes):
        return [whole]
    points = zip(shapes, curve.moved, curve.sizes, curve.us, curve.low, curve.high, strict=True)
    return [
        replace(
            whole,
            case=str(shape) if isinstance(shape, tuple) else format_sizes(shape),
            bytes_per_element=moved / n,
            sizes=[n],
            us=[us],
            low=[low],
            high=[high],
        )
        for shape, moved, n, us, low, high in points
    ]
