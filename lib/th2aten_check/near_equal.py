"""Equal and almost equal inputs: on random ones, `equal` could just return False."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from th2aten_check.guards import repeated
from th2aten_check.inputs import neighbour
from th2aten_check.plan import Plan
from th2aten_check.sample import Sample

EXHAUSTIVE = 64  # elements, up to which every kind of pair is tried


def near_equal_pairs(plan: Plan, sample: Sample) -> Iterator[Sample]:
    """The sample's first input, with an equal or almost equal one in the place of the last."""
    first, last = sample.values[0], plan.inputs[-1]
    if (
        len(set(plan.inputs)) > 1
        or last.maker
        or any(x.shape != first.shape for x in sample.values)
    ):
        return
    if first.is_complex():
        yield from complex_pairs(plan, sample)
        return
    for d in {d for layout in sample.layouts for d in repeated(first.shape, layout)}:
        first = first.narrow(d, 0, 1).expand(first.shape)

    def against(other: Tensor, note: str) -> Sample:
        return replace(sample, values=(*[first] * (len(sample.values) - 1), other), note=note)

    signed = torch.where(first == 0, -first, first) if first.is_floating_point() else first
    yield against(signed, "equal in value")
    if repeated(first.shape, sample.layouts[-1]):
        return
    flat, n = first.flatten(), first.numel()
    exhaustive = n <= EXHAUSTIVE and not sample.band and set(sample.layouts) == {"contiguous"}
    for at in sorted({0, n // 2, n - 1} if exhaustive or n > 1024 else {n - 1}) if n else ():
        steps = [neighbour(flat[at], d).item() for d in (-1, 1)]
        if first.is_floating_point() and not sample.subnormal and not abs(flat[at]) > 2.0**-100:
            steps = []  # the difference would be subnormal, or NaN
        if flat[at].isinf():
            steps = []
        others = [x for x in last.usual if x != flat[at].item()]
        for choices, how in ((last.keep(steps), "one step in "), (others * exhaustive, "")):
            if choices:
                near = flat.clone()
                near[at] = last.tensor(choices[0])
                yield against(near.view(first.shape), f"equal but for {how}element {at}")
    if first.ndim == 2 and len(set(sample.layouts)) > 1 and "transposed" in sample.layouts:
        rows, columns = first.shape
        stored = first.T.reshape(rows, columns), first.reshape(columns, rows).T
        yield against(stored[sample.layouts[-1] == "transposed"], "equal in memory, not in value")
    if exhaustive:
        yield replace(against(first, "one tensor passed twice"), same=True)
        yield against(flat.flip(0).view(first.shape), "the same elements in reverse")
        for shape in (
            () if plan.shapes else {(n,), (1, *first.shape), (*first.shape, 1), first.shape[::-1]}
        ):
            yield against(first.reshape(shape), "the same elements in another shape")
        if first.ndim and n and not plan.shapes:
            yield against(first[:-1], "the same elements but fewer")
            yield against(first.expand(2, *first.shape), "the same elements twice")
        if last.limits[0] <= -last.limits[1] < 0:
            yield against(-first, "equal but for the signs")


def complex_pairs(plan: Plan, sample: Sample) -> Iterator[Sample]:
    """Pairs that are equal in one part, and equal or almost equal in the other."""
    real = replace(plan, inputs=tuple(each.parts[0] for each in plan.inputs))
    parts = [
        list(near_equal_pairs(real, replace(sample, values=tuple(map(part, sample.values)))))
        for part in (torch.real, torch.imag)
    ]
    for k, name in enumerate(("real", "imaginary")):
        other = parts[1 - k][0].values[0]  # the first pair is equal
        for pair in parts[k]:
            if all(x.shape == other.shape for x in pair.values):
                both = [(other, x) if k else (x, other) for x in pair.values]
                values = tuple(torch.complex(*each) for each in both)
                yield replace(pair, values=values, note=f"{name} parts: {pair.note}")
