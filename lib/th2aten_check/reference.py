"""Calling the reference, and learning from it what kind of op this is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from th2aten_check.closeness import mismatches
from th2aten_check.growth import squared_letters
from th2aten_check.inputs import floating
from th2aten_check.plan import Plan, Unchecked, describe
from th2aten_check.sample import contiguous
from th2aten_check.shapes import Shape, Shapes, Sizes
from th2aten_cuda.arrays.dtypes import dtype_name


def as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def to_cpu(x: Any, precision: torch.dtype = torch.float64) -> Tensor:
    """A result as a CPU tensor. A Python float takes the `precision` of the inputs."""
    if isinstance(x, Tensor):  # bool as bytes, so that one which is neither 0 nor 1 shows
        x = x.detach().resolve_conj()
        return (x.view(torch.uint8) if x.dtype is torch.bool else x).cpu()
    return torch.tensor(x, dtype=precision if isinstance(x, float) else None, device="cpu")


def call_reference(plan: Plan, values: Iterable[Tensor]) -> tuple[list[Any], list[Tensor]]:
    """The reference's results, and its inputs afterwards. It gets contiguous copies of its own."""
    copies = [x.to(plan.device).clone(memory_format=torch.contiguous_format) for x in values]
    try:
        result = plan.reference(*copies)
    except Exception as error:
        raise Unchecked(f"the reference raises {describe(error)}") from error
    results = as_list(copies[plan.target] if result is None and plan.target is not None else result)
    if not results or not all(isinstance(x, Tensor | int | float) for x in results):
        raise Unchecked(f"the reference returns a {type(result).__name__}, not tensors or numbers")
    return results, copies


def agree(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and not mismatches(a, b, 2e-2, 1e-3).any()


def probe(plan: Plan, inplace: bool | None) -> Plan:
    """The plan, with what a few calls of the reference show. Unchecked, if it is of no use."""
    if any(each.usual[0] > each.usual[1] for each in plan.inputs):
        raise Unchecked("the dtype has no value between low and high")
    trying = replace(plan, target=0)  # so that a reference may return None
    refusals = []
    for size in first_sizes(plan.shapes):
        try:
            results, after = call_reference(trying, values := plan.draw(size))
            break
        except Unchecked as refusal:
            refusals.append(refusal)
    else:
        raise refusals[0 if plan.shapes else 1]
    first = to_cpu(results[0], contiguous(*values).precision)
    if not agree(first, to_cpu(call_reference(trying, values)[0][0], first.dtype)):
        raise Unchecked("the reference is random; pass its distribution, as scipy.stats.norm()")
    if first.isnan().all() and first.numel() > 1:
        raise Unchecked("the reference gives only NaN between low and high")
    written = [k for k, x in enumerate(values) if not torch.equal(x, after[k].cpu())]
    if written and inplace is None and plan.out is None:
        plan = replace(plan, target=written[0])
    if is_rounding(values, first) and plan.rtol is None and plan.atol is None:
        plan = replace(plan, rtol=0, atol=0)  # or any float32 above 2²⁰ could be off by one
    alike = not plan.shapes or len(set(plan.shapes.patterns)) == 1
    return replace(
        plan,
        shapes=None if isinstance(size, tuple) else probe_letters(trying, size),
        rank=max(x.ndim for x in values),
        pointwise=not plan.shapes and is_pointwise(trying),
        predicate=alike and first.numel() == 1 and not floating(first),
        bound=bound_tensors(trying, values),
    )


def first_sizes(shapes: Shapes | None) -> list[Shape | Sizes]:
    """Small inputs, of which the reference should take one. Letters differ, if they may."""
    if shapes is None:
        return [(64,), (8, 8), (4, 4, 4), (3, 3, 3, 3)]
    count = len(shapes.letters)
    falling, rising = range(count + 2, 2, -1), range(3, count + 3)
    tries = [falling, rising, [n + 8 for n in falling], *([n] * count for n in (8, 16, 32, 64))]
    every = [shapes.snap(dict(zip(shapes.letters, each, strict=True))) for each in tries]
    return [every[0], *(sizes for sizes in every[1:] if shapes.work(sizes) <= 2**24)]


def probe_letters(plan: Plan, small: Sizes) -> Shapes:
    """The plan's shapes, with what the reference shows of their letters."""
    assert plan.shapes
    shapes: Shapes = plan.shapes

    def takes(sizes: Sizes) -> bool:
        try:
            return bool(call_reference(plan, plan.draw(shapes.snap(sizes))))
        except Unchecked:
            return False

    least, bounds = dict(small), {}
    for letter in reversed(shapes.free):
        smaller = (n for n in range(2, min(small[letter], 16)) if takes({**least, letter: n}))
        least[letter] = next(smaller, small[letter])
        if not takes({**small, letter: 33}):
            others = (x for x in shapes.free if x != letter and takes({**small, letter: 33, x: 40}))
            bounds[letter] = next(others, "")
    shapes = replace(shapes, small=small, least=shapes.snap(least), bounds=bounds)
    squared = squared_letters(shapes, lambda *values: call_reference(plan, values), plan.draw)
    return replace(shapes, squared=squared)


class ForeignTensors(TorchFunctionMode):
    """Collects the tensors that a call uses, but was not given and did not make."""

    def __init__(self, given: Iterable[Tensor]) -> None:
        super().__init__()
        self.known = {id(x): x for x in given}  # held, so that no id is used again
        self.found: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        used = [x for argument in (*args, *(kwargs or {}).values()) for x in as_list(argument)]
        self.found += [x for x in used if isinstance(x, Tensor) and id(x) not in self.known]
        self.known |= {id(x): x for x in (*used, *as_list(result))}
        return result


def bound_tensors(plan: Plan, values: Sequence[Tensor]) -> tuple[str, ...]:
    """The tensors that the reference takes from a closure, a global or a module."""
    copies = [x.to(plan.device, copy=True) for x in values]
    with ForeignTensors(copies) as foreign:
        plan.reference(*copies)
    return tuple(f"{dtype_name(x.dtype)} {tuple(x.shape)}" for x in foreign.found)


def is_rounding(values: Sequence[Tensor], result: Tensor) -> bool:
    x = values[0]
    if (
        len(values) > 1
        or not x.is_floating_point()
        or (result.shape, result.dtype) != (x.shape, x.dtype)
    ):
        return False
    return torch.equal(result, result.round()) and 0 < float((result - x).abs().max()) <= 1


def is_pointwise(plan: Plan) -> bool:
    """Whether elements give the same results with other neighbours, and in another shape."""
    values = plan.draw((8, 8))
    some = torch.tensor([41, 7, 63, 20, 2, 58, 33], device="cpu")
    try:
        whole = [to_cpu(x) for x in call_reference(plan, values)[0]]
        apart = [to_cpu(x) for x in call_reference(plan, [x.flatten()[some] for x in values])[0]]
    except Unchecked:
        return False
    pairs = zip(whole, apart, strict=False)
    return all(x.shape == (8, 8) and agree(x.flatten()[some], y) for x, y in pairs)


class LargestTensor(TorchFunctionMode):
    elements = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        x = func(*args, **(kwargs or {}))
        self.elements = max(self.elements, x.numel() if isinstance(x, Tensor) else 0)
        return x


def require_linear_memory(plan: Plan, shapes: Sequence[Shape]) -> None:
    """Unchecked if the reference's memory grows faster than its inputs, as that of x @ x.T does."""
    most = []
    for limit in (128, 256):
        values = [plan.draw(tuple(min(n, limit) for n in s))[k] for k, s in enumerate(shapes)]
        with LargestTensor() as largest:
            call_reference(plan, values)
        most.append(largest.elements)
    if most[1] > 3 * most[0]:
        raise Unchecked("the reference's memory grows with the square of the size")
