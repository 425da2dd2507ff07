"""The inputs that a reviewer tries. Each case is one row of the report."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from th2aten_check import values
from th2aten_check.guards import repeated
from th2aten_check.inputs import floating
from th2aten_check.near_equal import near_equal_pairs
from th2aten_check.plan import Plan
from th2aten_check.sample import Sample, contiguous
from th2aten_check.shapes import Shape

Source = Callable[[Plan], Iterator[Sample]]


@dataclass(frozen=True)
class Case:
    name: str
    source: Source  # of its samples, simplest first
    may_refuse: bool = False  # an op may turn down a layout, but not a size or a value
    only_if: Callable[[Plan], bool] | None = None  # the ops that it applies to, if not to all
    gradients: bool = False  # it is about the backward


def in_layout(plan: Plan, sample: Sample, layouts: Sequence[str]) -> Iterator[Sample]:
    """Every input in its layout at once, and then one input at a time. "" leaves one out."""

    def may_have(k: int, layout: str) -> bool:
        if repeated(
            sample.values[k].shape, layout
        ):  # it could not be written to, or keep a meaning
            return k != plan.target and not plan.inputs[k].maker
        return sample.values[k].is_complex() if layout == "conjugated" else bool(layout)

    every = [k for k, layout in enumerate(layouts) if may_have(k, layout)]
    for chosen in [every, *([k] for k in every)] if len(every) > 1 else [[k] for k in every]:
        inputs, names = list(sample.values), list(sample.layouts)
        for k in chosen:
            names[k] = layouts[k]
            for d in repeated(inputs[k].shape, layouts[k]):
                inputs[k] = inputs[k].narrow(d, 0, 1).expand(inputs[k].shape)
        yield replace(sample, values=tuple(inputs), layouts=tuple(names))


def shaped(plan: Plan, shape: Shape, layout: str) -> Iterator[Sample]:
    sample = contiguous(*plan.draw(shape))
    if layout != "contiguous":
        yield from in_layout(plan, sample, [layout] * len(plan.inputs))
        return
    yield sample
    if not plan.pointwise and math.prod(shape) > 1000:
        yield from itertools.islice(values.outliers(plan, shape), 3 if len(shape) == 1 else 1)


def each_of(*shapes: Shape, layout: str = "contiguous") -> Source:
    return lambda plan: (sample for shape in shapes for sample in shaped(plan, shape, layout))


def chain(*sources: Source) -> Source:
    return lambda plan: (sample for source in sources for sample in source(plan))


def smaller_operands(plan: Plan) -> Iterator[Sample]:
    """One input lacks some dimensions. Last, each input lacks one that the other has."""
    every = [k for k in range(len(plan.inputs)) if k != plan.target and len(plan.inputs) > 1]
    for shape, k in itertools.product(((2, 3), (8, 8), (35, 67), (3, 4, 5)), every):
        drawn = plan.draw(shape)
        x = drawn[k]
        for part in (x[0], x[:, :1], x[:1], x.flatten()[0]):
            yield contiguous(*drawn[:k], part, *drawn[k + 1 :])
        if plan.target is None:
            yield contiguous(*(y[:, :1] if j == k else y[:1] for j, y in enumerate(drawn)))


def outputs(plan: Plan) -> Iterator[Sample]:
    for shape in ((1,), (3,), (2, 3), (257,)):
        for out in ("contiguous", "transposed" if len(shape) > 1 else "sliced", "misaligned"):
            yield replace(contiguous(*plan.draw(shape)), out=out)


def second_call(plan: Plan) -> Iterator[Sample]:
    """New values in the same tensors, for an op that keeps something from call to call."""
    for shape in ((64,), (8, 8)):
        first, second = zip(*plan.draw((2, *shape)), strict=True)
        yield replace(
            contiguous(*second), earlier=first, note="in a second call on the same tensors"
        )


def large(plan: Plan) -> Iterator[Sample]:
    """Beyond the 270,336 threads that an H100 holds at once, and a grid's 65,535 rows."""
    yield from each_of((300_007,), (70_000, 4), (3, 70_001))(plan)
    yield from each_of((4099, 2, 3), (2, 4099, 3), (4100, 32))(plan)
    yield from each_of((8195,), layout="sliced")(plan)
    yield from each_of((17, 33, 35), layout="permuted 1-2-0")(plan)
    yield from each_of((4100, 17), layout="transposed")(plan)
    if plan.pointwise and any(each.dtype is torch.float32 for each in plan.inputs):
        yield contiguous(*plan.draw((2**20 + 4096,)))


def takes_integers(plan: Plan) -> bool:
    return not all(map(floating, plan.inputs))


def takes_complex(plan: Plan) -> bool:
    return any(x.dtype.is_complex for x in plan.inputs)


def may_sum(plan: Plan) -> bool:
    return not (plan.pointwise or plan.predicate)


# Around a vector, a warp and the usual blocks, and at them.
SIZES = [(n,) for n in (1, 2, 3, 7, 32, 33, 127, 256, 257, 1024, 1025, 4099)]
SHAPES = [(1, 1), (1, 5), (5, 1), (2, 3), (8, 8), (3, 1, 4), (3, 4, 5), (2, 3, 4, 5)]
SHAPES += [(2, 1, 3, 2, 2, 3), (33, 33), (3, 1025), (1025, 3), (33, 130)]
# Mostly not square, so that rows and columns cannot be swapped unseen. Two are of whole 16-byte
# packs, to reach a fast path, and the last is wider than a tile.
MATRICES = ((2, 3), (8, 8), (8, 16), (35, 67))
PERMUTED = chain(
    *(each_of((2, 3, 4), layout=f"permuted {o}") for o in ("0-2-1", "1-0-2", "1-2-0", "2-0-1")),
    each_of((2, 3, 4), layout="transposed"),
    each_of((4, 4, 4), (3, 35, 8), layout="permuted 1-2-0"),
    each_of((2, 3, 4, 5), layout="permuted 0-2-3-1"),  # channels last
    each_of((2, 3, 2, 4, 3), layout="permuted 3-0-4-2-1"),
)
SLICED = chain(
    each_of((3,), (64,), (2, 3), (8, 8), (35, 67), (2, 3, 4), layout="sliced"),
    each_of((2, 3), (8, 8), (2, 3, 8), layout="narrowed"),  # whole rows, with gaps between them
)
BROADCAST = chain(
    each_of(*MATRICES, (2, 3, 4), layout="expanded"),
    each_of((5,), (2, 3), (8, 8), layout="expanded-last"),
    smaller_operands,
)
CONJUGATED = each_of((3,), (64,), (8, 8), layout="conjugated")

CASES = (
    Case("contiguous", each_of((64,))),
    Case("awkward sizes", each_of(*SIZES)),
    Case("many dimensions", each_of(*SHAPES), may_refuse=True),
    Case("0-d", each_of(())),
    Case("empty", each_of((0,), (3, 0), (0, 3))),
    Case("ends of the range", values.ends),
    Case("zeros", values.zeros),
    Case("whole numbers", values.whole_numbers),
    Case("large magnitudes", values.large_magnitudes),
    Case("tiny magnitudes", values.tiny_magnitudes),
    Case("integer edges", values.integer_edges, only_if=takes_integers),
    Case("NaN", values.nans),
    Case("infinities", values.infinities),
    Case("subnormals", values.subnormals),
    Case("transposed", each_of(*MATRICES, layout="transposed"), may_refuse=True),
    Case("permuted", PERMUTED, may_refuse=True),
    Case("sliced", SLICED, may_refuse=True),
    Case("broadcast", BROADCAST, may_refuse=True),
    Case("misaligned", each_of((3,), (64,), (8, 8), (257,), layout="misaligned"), may_refuse=True),
    Case("conjugate views", CONJUGATED, may_refuse=True, only_if=takes_complex),
    Case("out=", outputs, may_refuse=True),
    Case("second call", second_call),
    Case("accumulation", values.accumulation, only_if=may_sum),
    Case("large", large),
)


def samples(plan: Plan, source: Source) -> Iterator[Sample]:
    for sample in source(plan):
        # As one row, if the op needs more dimensions.
        if not plan.shapes and all(x.ndim == 1 for x in sample.values):
            rows = (1,) * (plan.rank - 1)
            if rows and (sample.earlier or repeated((1,), sample.layouts[0])):
                continue
            sample = replace(sample, values=tuple(x.view(*rows, len(x)) for x in sample.values))
        yield sample
        if plan.predicate and len(plan.inputs) > 1 and not (sample.earlier or sample.constant):
            yield from near_equal_pairs(plan, sample)
