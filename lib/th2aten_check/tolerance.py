"""How far rounding may move a result from the reference's, found by perturbing the inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from th2aten_check import values
from th2aten_check.closeness import (
    TOLERANCES,
    largest,
    magnitude,
    mismatches,
    summation_error,
    widened,
)
from th2aten_check.inputs import floating
from th2aten_check.plan import Plan, Unchecked
from th2aten_check.reference import call_reference, to_cpu
from th2aten_check.sample import Sample


@dataclass
class Comparator:
    """Compares values with `right`, which is result `k` of the reference on `sample`."""

    plan: Plan
    sample: Sample
    k: int
    right: Tensor

    @cached_property
    def summed(self) -> bool:
        """Whether this is the gradient of a broadcast input: a sum, even for a pointwise op."""
        if not self.plan.gradients or self.plan.shapes:
            return False
        return self.right.shape != torch.broadcast_shapes(*(x.shape for x in self.sample.values))

    @property
    def pointwise(self) -> bool:
        return self.plan.pointwise and not self.summed

    def wrong(self, got: Tensor) -> Tensor:
        """Which elements of `got` are out of tolerance."""
        if self.right.dtype not in TOLERANCES:
            return got != self.right
        wrong = self.far(got, self.right)
        if wrong.any() and (self.plan.rtol != 0 or self.plan.atol != 0):
            # A formula in torch rounds at every step. A kernel that does better is not wrong.
            wrong &= self.far(got, self.exact.to(self.right.dtype))
            if wrong.any() and self.plan.atol is None:
                wrong &= self.far(got, self.right, self.slack)
                wrong &= self.far(got, self.exact.to(self.right.dtype), self.slack)
            if wrong.any():
                wrong &= ~self.near_overflow(got)
            while wrong.any() and self.right_alone(got, at := tuple(wrong.nonzero()[0])):
                wrong[at] = False
        return wrong

    def right_alone(self, got: Tensor, at: tuple[Tensor, ...]) -> bool:
        """Whether the reference gives `got[at]` for those operands alone.

        torch's vector code and its scalar code differ at extremes, as for sinh(89) and fmod.
        """
        if not self.pointwise or self.plan.gradients:
            return False
        operands = [x[at].view(1) for x in torch.broadcast_tensors(*self.sample.values)]
        try:
            alone = to_cpu(call_reference(self.plan, operands)[0][self.k]).to(got.dtype)
        except Unchecked:
            return False
        return alone.shape == (1,) and not self.far(got[at].view(1), alone)

    def far(self, got: Tensor, right: Tensor, slack: Tensor | float = 0) -> Tensor:
        if torch.equal(got, right):
            return torch.zeros_like(right, dtype=torch.bool)
        info, (rtol, atol) = torch.finfo(right.dtype), TOLERANCES[right.dtype]
        size = widened(right).abs()
        floor: Tensor | float = atol
        if self.plan.atol is not None:
            floor = self.plan.atol
        elif self.plan.gradients:  # 1 - y * y and its kin are only as exact as the 1
            floor = max(atol, info.eps)
        elif self.sample.band < 0:  # atol would pass anything, so ask for the first digit
            floor = torch.where(size >= 16 * info.tiny, (size / 8).clamp(max=atol), atol)
        elif not self.plan.pointwise and right.numel() > 1000:  # a long softmax is all below atol
            floor = min(atol, 100 * atol * largest(right) + info.tiny * info.eps) or atol
        rtol = rtol if self.plan.rtol is None else self.plan.rtol
        if right.is_complex():  # part by part, as one may be infinite, but to the scale of both
            ours, theirs = torch.view_as_real(got), torch.view_as_real(right)
            floor = floor + slack + rtol * theirs.double().abs().nan_to_num(0, 0).amax(-1)
            wrong = mismatches(ours, theirs, 0, floor[..., None]).any(-1)
            wrong &= ~(got.isnan() & right.isnan())  # in either part
            if not self.plan.pointwise:  # a product with 1 + 0i turns an infinity into NaN
                wrong &= got.isfinite() | right.isfinite()
        else:
            wrong = mismatches(got, right, rtol, floor + slack)
        if self.sample.subnormal:  # the smallest subnormal itself may round either way
            wrong |= (got == 0) & (size > info.tiny * info.eps)
        return wrong

    def in_float64(self, inputs: Sequence[Tensor]) -> Tensor:
        """The reference on float64 copies of `inputs`. Failing that, `right`."""
        try:
            results, _ = call_reference(self.plan, map(widened, inputs))
        except Unchecked:
            return widened(self.right)
        result = widened(to_cpu(results[self.k]))
        return result if result.shape == self.right.shape else widened(self.right)

    @cached_property
    def exact(self) -> Tensor:
        return self.in_float64(self.sample.values)

    def scaled(self, k: int, factor: Tensor | float) -> Tensor:
        """The reference in float64, with input `k` multiplied by `factor`."""
        inputs = list(self.sample.values)
        inputs[k] = widened(inputs[k]) * factor
        return self.in_float64(inputs)

    @cached_property
    def sensitivity(self) -> Tensor:
        """How far the result moves for a relative change of the inputs: the sum of |x ∂y/∂x|.

        It is measured just beside the inputs, so that a step, as of `ceil`, is no excuse.
        """
        step = max(torch.finfo(self.right.dtype).eps / 256, 2.0**-40)
        generator, total = self.plan.generator(), torch.zeros_like(self.exact.real)
        for k, x in enumerate(self.sample.values):
            for _ in range(0 if not floating(x) else 1 if self.plan.pointwise else 2):
                h: Tensor | float = step
                if not self.plan.pointwise:  # each element its own way
                    h = step * torch.randn(x.shape, generator=generator, device="cpu").double()
                total += (self.scaled(k, 1 - 2 * h) - self.scaled(k, 1 - h)).abs() / step
        return total.nan_to_num(0, math.inf)

    @cached_property
    def terms(self) -> Tensor:
        """The size of the terms of a pointwise result, which may cancel: a·b in a·b + c."""
        each = [self.scaled(k, 0.5) for k, x in enumerate(self.sample.values) if floating(x)]
        sizes = [(2 * (half - self.exact)).abs().nan_to_num(0, math.inf) for half in each]
        return torch.stack([torch.zeros_like(self.exact.real), *sizes]).amax(0)

    @cached_property
    def slack(self) -> Tensor | float:
        """The error of another valid way to compute the result."""
        eps, sample = torch.finfo(self.right.dtype).eps, self.sample
        if self.pointwise:
            # What two ulps of the inputs would change, up to a point: sin(1e9) is no free choice.
            most = min(128 * eps, 1 / 16) * (self.terms + self.exact.abs())
            return torch.minimum(2 * eps * self.sensitivity, most).nan_to_num(0, 0)
        terms = self.in_float64(list(map(magnitude, sample.values)))
        sides = (n for x in sample.values for n in x.shape)
        count = max(sample.size // max(self.right.numel(), 1), *sides, 1)
        roundings = count if sample.constant else 4 * math.sqrt(count)
        order = summation_error(self.right.dtype, largest(self.exact), largest(terms), roundings)
        rounded_terms = 2 * eps * largest(self.sensitivity)
        is_sum_of_pairs = sample.cancels and self.right.numel() < sample.size
        if is_sum_of_pairs and (self.exact.abs() <= order).all():  # x and -x round alike
            return order
        if self.plan.shapes:
            return order + rounded_terms + self.layer_slack()
        return order + rounded_terms + (self.broadcast_slack() if self.summed else 0)

    def layer_slack(self) -> float:
        """What rounding inside a layer does, and a slope hides: a saturated softmax has none.

        Its steps may cancel, which the reference's own error shows. Among large scores,
        rounding may change which is the largest.
        """
        wide = torch.promote_types(self.right.dtype, torch.float32)
        own = largest(self.right - self.exact) if self.right.dtype is wide else 0
        slack, generator = min(16 * own, 1e-3 * largest(self.exact)), self.plan.generator()
        for k, x in enumerate(self.sample.values if self.sample.band > 0 else ()):
            if floating(x):
                steps = (
                    8
                    * torch.finfo(wide).eps
                    * torch.randn(x.shape, generator=generator, device="cpu").double()
                )
                slack += largest(self.scaled(k, 1 + steps) - self.exact)
        return slack

    def broadcast_slack(self) -> Tensor:
        """The errors of the terms that autograd adds up, which remain when the terms cancel."""
        full = torch.broadcast_tensors(*self.sample.values)
        sample, shape = replace(self.sample, values=full), self.right.shape
        terms = Comparator(self.plan, sample, self.k, self.right.expand(full[0].shape))
        errors = TOLERANCES[self.right.dtype][0] * (terms.exact.abs() + 1) + terms.slack
        at_random = 4 * errors.square().sum_to_size(shape).sqrt()
        return torch.minimum(errors.sum_to_size(shape), at_random).nan_to_num(0, 0)

    def near_overflow(self, got: Tensor) -> Tensor:
        """Where `got` is off only because the result, or a term of it, is at the dtype's end."""
        top, inputs = torch.finfo(self.right.dtype).max, self.sample.values
        fair = self.right.isinf() & (got != -self.right)
        if not self.plan.pointwise:  # what overflows once stays so, and inf - inf is anything
            fair |= (self.exact.isfinite() & (self.exact.abs() > top)).any()
            if all(x.isfinite().all() for x in inputs):
                fair |= self.right.isnan() & self.exact.isfinite()
            elif not any(x.isnan().any() for x in inputs):
                return self.right.isnan() & got.isinf()
        if not self.sample.band and not self.sample.subnormal:
            fair &= self.exact.isfinite() & (not self.plan.pointwise)
        elif self.pointwise:
            fair |= torch.minimum(self.terms, self.sensitivity) > top
            if len(inputs) == 1:  # x * 3 / 4 is a valid way to write 0.75 * x
                fair |= inputs[0].isfinite() & (inputs[0].abs() > top / 16)
        just = self.exact.abs() <= top * (1 + TOLERANCES[self.right.dtype][0])
        return fair & (~got.isfinite() | (just & (got == top * self.right.sgn())))


def sums_squares(plan: Plan) -> bool:
    """Whether a reduction overflows in float64 where a square does, as `std` does."""
    inputs = [widened(x) * 2.0**520 if floating(x) else x for x in plan.draw((8, 8))]
    try:
        return (
            not plan.pointwise and not to_cpu(call_reference(plan, inputs)[0][0]).isfinite().all()
        )
    except Unchecked:
        return False


def require_accurate_reference(plan: Plan, sample: Sample) -> None:
    """Unchecked if the reference itself overflows or cancels, up to one band beyond the sample's.

    A reference is often a plain formula. Its float32 results, compared with its float64 ones,
    show how far from ordinary magnitudes it can be believed.
    """
    band = sample.band
    sign, edges = (1, values.LARGE) if band > 0 else (-1, values.TINY)
    if (sample.subnormal or abs(edges[abs(band)]) > 50) and sums_squares(plan):
        # On a CPU torch sums the squares of floats in doubles. On a GPU it does not.
        raise Unchecked("the reference sums squares, which leave the range of the dtype")
    single = (
        replace(x, dtype=torch.complex64 if x.dtype.is_complex else torch.float32)
        if floating(x)
        else x
        for x in plan.inputs
    )
    plan = replace(plan, inputs=tuple(single))
    for step in range(1, min(abs(band) + 2, len(edges)) if band else 0):
        if (key := (plan.gradients, sign * step)) not in plan.accurate:
            plan.accurate[key] = is_accurate(plan, sign * step)
        if not plan.accurate[key]:
            raise Unchecked(
                "the reference itself loses its accuracy at magnitudes near "
                f"{2.0 ** edges[step]:.0e}"
            )


def is_accurate(plan: Plan, band: int) -> bool:
    for sample in values.magnitudes(plan, band):
        try:
            results, _ = call_reference(plan, sample.values)
        except Unchecked:
            continue
        for k, result in enumerate(results):
            comparator = Comparator(plan, sample, k, right := to_cpu(result, torch.float32))
            if (
                floating(right)
                and comparator.far(right, comparator.exact.to(right.dtype), comparator.slack).any()
            ):
                return False
    return True
