"""The cases of an op whose inputs have shapes of their own: each letter takes its turn."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from th2aten_check import values
from th2aten_check.cases import Case, Source, chain, in_layout
from th2aten_check.plan import Plan, Unchecked
from th2aten_check.sample import Sample, contiguous
from th2aten_check.shapes import LEADING, Shapes, Sizes, format_sizes

Sweep = Callable[[Shapes], Iterable[Sizes]]
Layout = Callable[[int], str]  # for an input of so many dimensions, or "" if it has none

# Steps of work: a product of 128 on each side, and one of 256, or of 70,001 by 10 by 10.
MEDIUM, LARGE = 2**21 + 2**18, 2**24
AWKWARD = (1, 2, 3, 8, 32, 33, 64, 65, 127, 256, 257, 1024, 1025)


def at(plan: Plan, sizes: Sizes) -> Iterator[Sample]:
    """Ordinary inputs of those sizes, unless a function in `inputs` cannot make them."""
    with suppress(Unchecked):
        yield replace(contiguous(*plan.draw(sizes)), sizes=sizes)


def over(*sweeps: Sweep) -> Source:
    def source(plan: Plan) -> Iterator[Sample]:
        assert plan.shapes
        every = {format_sizes(sizes): sizes for sweep in sweeps for sizes in sweep(plan.shapes)}
        return (sample for sizes in every.values() for sample in at(plan, sizes))

    return source


def small(shapes: Shapes) -> Iterator[Sizes]:
    yield shapes.small


def in_turn(*lengths: int, budget: int = MEDIUM) -> Sweep:
    """One letter has the length, and the others stay small."""
    return lambda shapes: (shapes.stretched({x: n}, budget) for n in lengths for x in shapes.free)


def together(*lengths: int, budget: int = MEDIUM) -> Sweep:
    """Every letter is near the length, and no two are equal, so that none can stand for another."""
    return lambda shapes: (shapes.near(n, budget) for n in lengths)


def equal(*lengths: int, budget: int = MEDIUM) -> Sweep:
    """Whole packs and tiles, which take a kernel's fast path."""

    def sweep(shapes: Shapes) -> Iterator[Sizes]:
        every = (shapes.snap(dict.fromkeys(shapes.letters, n)) for n in lengths)
        return (sizes for sizes in every if shapes.fits(sizes, budget))

    return sweep


def in_pairs(shapes: Shapes) -> Iterator[Sizes]:
    """Two letters are past a tile at once, also where there are too many for all to be."""
    for pair in itertools.combinations(sorted(shapes.free, key=shapes.small.__getitem__), 2):
        yield shapes.stretched(dict(zip(pair, (35, 67), strict=True)), MEDIUM)


def listed(shapes: Shapes) -> Iterator[Sizes]:
    """Every size in a short list of `dims`."""
    for letter in shapes.free:
        if len(allowed := shapes.allowed.get(letter, ())) <= 16:
            yield from (shapes.stretched({letter: n}, MEDIUM) for n in allowed)


def leading(*each: tuple[int, ...]) -> Sweep:
    return lambda shapes: ({**shapes.small, LEADING: x} for x in each if LEADING in shapes.free)


def empty(shapes: Shapes) -> Iterator[Sizes]:
    """An empty batch. With no channels or no heads, torch's own ops go wrong or crash."""
    return ({**shapes.small, x: 0} for x in shapes.letters[:1] if x not in shapes.allowed)


def with_outliers(source: Source) -> Source:
    def more(plan: Plan) -> Iterator[Sample]:
        for sample in source(plan):
            yield sample
            if sample.size > 1000:
                yield from itertools.islice(values.outliers(plan, sample.sizes), 1)

    return more


def laid_out(*layouts: Layout, sizes: Source | None = None) -> Source:
    sizes = sizes or over(small, leading((2, 3), (2, 3, 4)), equal(8), together(35, budget=2**16))
    return lambda plan: (
        each
        for sample in sizes(plan)
        for layout in layouts
        for each in in_layout(plan, sample, [layout(x.ndim) for x in sample.values])
    )


def from_rank(least: int, name: str) -> Layout:
    return lambda ndim: name if ndim >= least else ""


def permuted(least: int, order: Callable[[list[int]], list[int]]) -> Layout:
    def name(ndim: int) -> str:
        if ndim < least:
            return ""
        listed = "-".join(map(str, order(list(range(ndim)))))
        return "transposed" if listed == "1-0" else f"permuted {listed}"

    return name


TRANSPOSED = permuted(2, lambda d: [*d[:-2], d[-1], d[-2]])
PERMUTED = (
    permuted(3, lambda d: [*d[:-3], d[-2], d[-3], d[-1]]),  # heads and sequence, in attention
    permuted(4, lambda d: [d[0], *d[2:], d[1]]),  # channels last
    permuted(3, lambda d: d[::-1]),
)
SLICED = from_rank(1, "sliced"), from_rank(2, "narrowed")
EXPANDED = from_rank(1, "expanded"), from_rank(2, "expanded-last")


def outputs(plan: Plan) -> Iterator[Sample]:
    for sample in over(small, equal(8))(plan):
        for out in ("contiguous", "transposed", "sliced", "misaligned"):
            yield replace(sample, out=out)


def second_call(plan: Plan) -> Iterator[Sample]:
    earlier = over(small)(replace(plan, seed=plan.seed ^ 1))
    for first, second in zip(earlier, over(small)(plan), strict=False):
        yield replace(second, earlier=first.values, note="in a second call on the same tensors")


@values.in_parts
def accumulation(plan: Plan) -> Iterator[Sample]:
    return over(in_turn(50_000, budget=LARGE))(values.fractions(plan))


FEW = over(small, leading((2, 3)), equal(8))
SOURCES: dict[str, Source | None] = {
    "contiguous": over(small),
    "awkward sizes": with_outliers(
        over(in_turn(*AWKWARD), listed, equal(1, 8, 32, 128), in_pairs, together(17, 33, 129))
    ),
    "many dimensions": over(leading((), (1, 1), (2, 3), (3, 1, 4), (2, 3, 4, 5), (33, 3))),
    "0-d": None,
    "empty": over(empty),
    "transposed": laid_out(TRANSPOSED),
    "permuted": laid_out(*PERMUTED),
    "sliced": laid_out(*SLICED),
    "broadcast": laid_out(*EXPANDED),
    "misaligned": laid_out(from_rank(0, "misaligned")),
    "conjugate views": laid_out(from_rank(0, "conjugated"), sizes=FEW),
    "out=": outputs,
    "second call": second_call,
    "accumulation": accumulation,
    "large": with_outliers(over(in_turn(4099, 70_001, budget=LARGE), together(257, budget=LARGE))),
    "backward": chain(
        FEW,
        over(in_turn(1, 33, 257, 1025), listed, together(33, 129), leading(()), empty),
        over(in_turn(70_001)),
    ),
    "backward, layouts": laid_out(TRANSPOSED, PERMUTED[0], SLICED[0], EXPANDED[0], sizes=FEW),
}


def adapt(cases: Sequence[Case], shapes: Shapes) -> list[Case]:
    """The same rows, with the samples above. Those about values need no change."""
    sources = dict(SOURCES)
    if LEADING not in shapes.free:
        sources["many dimensions"] = None
    if LEADING not in shapes.letters and max(map(len, shapes.patterns)) < 3:
        sources["permuted"] = None
    found = ((case, sources.get(case.name, case.source)) for case in cases)
    return [replace(case, source=source) for case, source in found if source]
