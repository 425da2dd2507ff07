"""Samples of the values that ops get wrong."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from th2aten_check.inputs import InputSpec, neighbour
from th2aten_check.plan import Plan
from th2aten_check.sample import Sample, contiguous
from th2aten_check.shapes import Shape, Sizes

Pool = Callable[[InputSpec], Sequence[float]]

PAIRINGS = 2048  # of values, in one sample. Beyond that they are chosen at random
# The edges of the bands of magnitudes, as powers of 2. Formulas break at 11 and 89, where exp
# overflows; at 2²⁴ and 2³¹, where integers end; and at 2⁶⁴ and 2⁵¹², where squares do.
LARGE = (2, 4, 6, 8, 12, 16, 26, 40, 66, 100, 116, 128, 520, 1000, 1024)
TINY = (-2, -6, -12, -20, -32, -56, -80, -100, -540, -960)


def in_parts(source: Callable[..., Iterator[Sample]]) -> Callable[..., Iterator[Sample]]:
    """Lets a source of real values serve complex inputs, by taking each for two real ones."""

    @functools.wraps(source)
    def joined(plan: Plan, *arguments: Any) -> Iterator[Sample]:
        owners = [k for k, each in enumerate(plan.inputs) for _ in each.parts]
        real = replace(plan, inputs=tuple(part for each in plan.inputs for part in each.parts))
        if plan.shapes:
            patterns = tuple(plan.shapes.patterns[k] for k in owners)
            real = replace(real, shapes=replace(plan.shapes, patterns=patterns))
        for sample in source(real, *arguments):
            parts = iter(sample.values)
            values = tuple(
                torch.complex(next(parts), next(parts)) if each.parts[1:] else next(parts)
                for each in plan.inputs
            )
            yield replace(sample, values=values, layouts=sample.layouts[: len(values)])

    return joined


def ordinary(each: InputSpec) -> list[float]:
    """Three values of no special kind."""
    low, high = each.usual
    if each.dtype is torch.bool:
        return [0, 1, 1]
    mild = each.keep([0.7, -1.3, 2.2] if each.dtype.is_floating_point else [2, -3, 5])
    return [*mild, *(each.nearest(low * (1 - u) + high * u) for u in (0.57, 0.23, 0.86))][:3]


def pairings(plan: Plan, pools: Sequence[Sequence[float]]) -> list[Tensor]:
    """Inputs in which each value of one pool meets each value of the others."""
    lengths = [len(pool) for pool in pools]
    if math.prod(lengths) <= PAIRINGS:
        places = torch.meshgrid(*(torch.arange(n, device="cpu") for n in lengths), indexing="ij")
    else:
        generator = plan.generator()
        places = tuple(
            torch.randint(n, (PAIRINGS,), generator=generator, device="cpu") for n in lengths
        )
    columns = zip(plan.inputs, pools, places, strict=True)
    return [each.tensor(pool)[at.flatten()] for each, pool, at in columns]


def with_and_without_tail(values: Sequence[Tensor]) -> Iterator[Sample]:
    """The values in whole packs, and with a tail: many ops have a separate kernel for each."""
    n = values[0].numel()
    for length in (n | 1, -(-n // 64) * 64):
        yield contiguous(*(x.repeat(length // n + 1)[:length] for x in values))


def scattered(plan: Plan, pools: Sequence[Sequence[float]], shape: Shape) -> Sample:
    """Inputs that each hold random picks from its pool."""
    generator, values = plan.generator(), plan.draw(shape)
    for k, (each, pool) in enumerate(zip(plan.inputs, pools, strict=True)):
        if not each.maker:
            picks = torch.randint(len(pool), values[k].shape, generator=generator, device="cpu")
            values[k] = each.tensor(pool)[picks]
    return contiguous(*values)


def combined(plan: Plan, pools: Sequence[Sequence[float]]) -> Sample:
    """Every pairing if the inputs have one shape, and otherwise random picks."""
    return scattered(plan, pools, (8,)) if plan.shapes else contiguous(*pairings(plan, pools))


@in_parts
def special(plan: Plan, pool: Pool) -> Iterator[Sample]:
    """Special values, first among themselves and then among ordinary ones."""
    kept = [each.keep(pool(each)) for each in plan.inputs]
    if not any(kept):
        return
    both = list(zip(kept, map(ordinary, plan.inputs), strict=True))
    yield combined(plan, [rare or usual for rare, usual in both])
    yield (mixed := combined(plan, [[*usual[:2], *rare, usual[2]] for rare, usual in both]))
    if plan.pointwise:
        yield from with_and_without_tail(mixed.values)
        return
    for k, found in enumerate(kept):
        for value in found:
            yield from (planted_by_letters if plan.shapes else planted)(plan, k, value)


def planted(plan: Plan, k: int, value: float) -> Iterator[Sample]:
    """Ordinary inputs, but for `value` in some places of input `k`."""
    values = plan.draw((5, 67))
    values[k][0, 0] = values[k][1, 33] = values[k][2, -1] = values[k][3] = value
    yield contiguous(*values)
    yield contiguous(*(x[2] for x in values))  # last in its row
    yield contiguous(*(x[3] for x in values))  # with nothing else


def planted_by_letters(plan: Plan, k: int, value: float) -> Iterator[Sample]:
    """First, last, and in a whole row. Apart, since one may reach every element of the result."""
    ndim = plan.draw((35,))[k].ndim
    for place in dict.fromkeys([(0,) * ndim, (-1,) * ndim, (-1,) * (ndim - 1)]):
        values = plan.draw((35,))
        values[k][place] = value
        yield contiguous(*values)


def floats_only(pool: Callable[[torch.finfo], Sequence[float]]) -> Pool:
    return lambda each: pool(torch.finfo(each.dtype)) if each.dtype.is_floating_point else []


@in_parts
def ends(plan: Plan) -> Iterator[Sample]:
    """All of one sign, which a max that starts at 0 gets wrong, and then both."""
    for chosen in ([0], [1], [0, 1]):
        yield combined(plan, [[each.usual[k] for k in chosen] for each in plan.inputs])


def zeros(plan: Plan) -> Iterator[Sample]:
    return special(plan, lambda each: [0.0, -0.0])


def nans(plan: Plan) -> Iterator[Sample]:
    return special(plan, floats_only(lambda info: [math.nan]))


def infinities(plan: Plan) -> Iterator[Sample]:
    return special(plan, floats_only(lambda info: [math.inf, -math.inf]))


def subnormals(plan: Plan) -> Iterator[Sample]:
    """Subnormal numbers, and normal ones whose exponential and whose square are subnormal."""
    inputs = special(plan, floats_only(lambda info: [info.tiny / 2, -info.tiny / 8]))
    causes = floats_only(lambda info: [math.log(info.tiny) - 2, info.tiny**0.5 / 2, info.tiny / 2])
    # A sum of subnormal terms may come to zero in one order and not in another.
    for sample in itertools.islice(inputs, None if plan.pointwise else 2):
        yield replace(sample, subnormal=True)
    for sample in itertools.islice(special(plan, causes), 1, None if plan.pointwise else 2):
        yield replace(sample, subnormal=True)


@in_parts
def whole_numbers(plan: Plan) -> Iterator[Sample]:
    """Whole numbers and halves, where ops round and have their thresholds, and so ties too."""

    def halves(each: InputSpec) -> list[float]:
        low, high = (int(2 * end) if abs(end) < 2**52 else 0 for end in each.usual)
        twice = {*range(-7, 8), *range(low, low + 3), *range(high - 2, high + 1)}
        return each.keep(k / 2 for k in sorted(twice)) or ordinary(each)

    def all_round(each: InputSpec) -> list[float]:
        wider = [sign * k / 2 for k in range(8, 49) for sign in (1, -1)]
        return halves(each) + each.keep(wider)

    def beside(each: InputSpec) -> list[float]:
        whole = each.keep([-1, -0.5, 0.5, 1, 2, 3])
        near = [x for d in (-1, 1) for x in neighbour(each.tensor(whole), d).tolist()]
        return each.keep(whole + near) or ordinary(each)

    if plan.pointwise:
        for pool, band in ((halves, 0), (beside, 0), (all_round, 1)):
            values = pairings(plan, [pool(each) for each in plan.inputs])
            yield from (replace(sample, band=band) for sample in with_and_without_tail(values))
    else:
        for shape in ((3,), (8,), (67,), (8, 8), (9, 33)):
            yield scattered(plan, [halves(each) for each in plan.inputs], shape)


@in_parts
def integer_edges(plan: Plan) -> Iterator[Sample]:
    """The ends of the type, of the narrower types, and of the integers that a float holds."""

    def pool(each: InputSpec) -> list[float]:
        if each.dtype.is_floating_point:
            return ordinary(each)
        low, high = each.limits
        powers = [2**k + d for k in (7, 8, 15, 16, 24, 31, 32, 53, 62) for d in (-1, 0, 1)]
        # No 0 or -1: torch raises on a zero divisor, and the least integer over -1 is a crash.
        edges = [low, low + 1, high - 1, high, *powers, *(-x for x in powers[2::3]), 1, 2, -3]
        return each.keep(dict.fromkeys(x for x in edges if x not in (0, -1))) or ordinary(each)

    pools = [[0, 1] if each.dtype is torch.bool else pool(each) for each in plan.inputs]
    if not plan.shapes:
        yield from with_and_without_tail(pairings(plan, pools))
    if not plan.pointwise:
        for end in (min, max):
            yield scattered(plan, [[end(pool)] for pool in pools], (67,))
        yield scattered(plan, pools, (8, 8))


@in_parts
def magnitudes(plan: Plan, band: int) -> Iterator[Sample]:
    """Values from one band of LARGE or, if `band` is negative, of TINY. They count from 1."""
    edges = LARGE if band > 0 else TINY
    count = 256 if len(plan.inputs) == 1 else 18
    u = torch.rand(count, generator=plan.generator(), dtype=torch.float64, device="cpu")
    near, far = edges[abs(band) - 1 : abs(band) + 1]
    if plan.pointwise:
        spread = (near + (far - near) * (torch.arange(count, device="cpu") + u) / count).exp2()
        if 0 < far < 32:  # and whole numbers, and a half
            spread[-3:] = 2.0**far - torch.tensor([1, 0.5, 0], device="cpu").double()
    elif far in (128, 1024):  # whether a sum of these overflows depends on its order
        return
    else:  # of like size, so that the same goes for no product
        spread = 2.0**far * (0.1 + 0.89 * u)

    def pool(each: InputSpec, sizes: Tensor, signs: Sequence[int]) -> list[float]:
        if not each.dtype.is_floating_point:
            return []
        info = torch.finfo(each.dtype)
        found = [x for x in sizes.tolist() if info.tiny <= x <= info.max]
        if plan.pointwise and near < math.log2(info.max) <= far:
            found.append(info.max)
        return each.keep(sign * x for x in found for sign in signs)

    kinds = [(spread, [1, -1])]
    if band > 0 and not plan.pointwise:  # close together, far from 0: E[x²] − E[x]² cancels
        cluster = 2.0**far * (0.7 + u * max(2.0 ** (2 - far), 2**-12) / 4)
        kinds += [(cluster, [1]), (cluster, [-1])]
    for sizes, signs in kinds:
        both = [(pool(each, sizes, signs), ordinary(each)) for each in plan.inputs]
        if not any(rare for rare, _ in both):
            continue
        if plan.pointwise:
            pools = [rare + usual if len(both) > 1 else rare for rare, usual in both]
            found = list(with_and_without_tail(pairings(plan, pools)))
        else:
            pools = [rare or usual for rare, usual in both]
            found = [scattered(plan, pools, shape) for shape in ((67,), (8, 8))]
            if plan.shapes and len(both) > 1:  # and each alone, as activations are beside weights
                found[1:] = [
                    scattered(plan, [x[j != k] for j, x in enumerate(both)], (8,))
                    for k, (rare, _) in enumerate(both)
                    if rare
                ]
        yield from (replace(sample, band=band) for sample in found)


def large_magnitudes(plan: Plan) -> Iterator[Sample]:
    for band in range(1, len(LARGE)):
        yield from magnitudes(plan, band)


def tiny_magnitudes(plan: Plan) -> Iterator[Sample]:
    for band in range(1, len(TINY)):
        yield from magnitudes(plan, -band)


@in_parts
def outliers(plan: Plan, size: Shape | Sizes) -> Iterator[Sample]:
    """One or two elements that decide a reduction. Among random values, a lost one hides."""
    drawn = plan.draw(size)
    n = min(x.numel() for x in drawn)
    kinds = [(0, 5, [n - 1]), (0, 5, [n // 3, n - 2]), (1, 0, [n - 1])]
    for background, outlier, places in kinds[: 3 if n < 2**15 else 2]:  # float16 cannot count on
        values = [x.clone() for x in drawn]
        for x, each in zip(values, plan.inputs, strict=True):
            if not each.maker:
                x.fill_(each.nearest(background))
                x.view(-1)[[at - n for at in places]] = each.nearest(outlier)
        where = "the last element" if plan.shapes else f"element {' and '.join(map(str, places))}"
        sizes = {} if isinstance(size, tuple) else size
        yield replace(
            contiguous(*values), note=f"constant but for {where}", constant=True, sizes=sizes
        )


def fractions(plan: Plan) -> Plan:
    """The plan with values from 0 to 1."""
    specs = (replace(x, low=x.nearest(0), high=x.nearest(1)) for x in plan.inputs)
    return replace(plan, inputs=tuple(specs))


@in_parts
def accumulation(plan: Plan) -> Iterator[Sample]:
    """Sums that need a wide total: among random signs, it stays small and its error hides."""
    generator = plan.generator()
    for shape in ((50_000,), (2, 50_000), (50_000, 2)):  # float16 holds the sum
        yield contiguous(*(each.draw(shape, generator) for each in fractions(plan).inputs))
    # A tree of 16-bit totals is only a few ulps off, which shows if the sum should be 0.
    first = plan.inputs[0]
    narrow = first.dtype in (torch.float16, torch.bfloat16)
    bound = min(-first.usual[0], first.usual[1])
    if not narrow or bound <= 0 or plan.atol is not None:
        return
    for n in (256, 4096):
        halves = replace(plan, inputs=(replace(first, low=-bound, high=bound), *plan.inputs[1:]))
        x, *others = halves.draw((4, n // 2))
        order = torch.randperm(n, generator=generator, device="cpu")
        rows = [torch.cat(pair, 1)[:, order] for pair in [(x, -x), *((y, y) for y in others)]]
        for values in ([y[0] for y in rows], rows, [y.T for y in rows]):
            yield replace(contiguous(*values), note="in pairs that cancel", cancels=True)
