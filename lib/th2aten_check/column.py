"""Every case in one dtype: one column of the report."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from th2aten_check import backward
from th2aten_check.cases import Case, each_of, samples
from th2aten_check.diagnosis import BY_CASE, CAUSES, diagnose
from th2aten_check.plan import Plan
from th2aten_check.reference import Unchecked
from th2aten_check.report import Cell, Failure
from th2aten_check.sample import Sample
from th2aten_check.trial import DeviceLost, Fault, attempt

UNGUARDED = ", so writes outside the output are seen only past the end of a torch.empty"


def column(
    plan: Plan, cases: Sequence[Case], skipped: list[str], demanded: bool
) -> Iterator[tuple[str, Cell]]:
    """The cells, by case. They end early if the device is lost."""
    seen: dict[str, str] = {}
    blocked = None
    for case in cases:
        gradients = case in backward.BACKWARD
        if blocked:
            cell = blocked
        elif case.name in skipped:
            cell = Cell("-", "left out with skip=")
        elif case.name == "out=" and plan.out is None:
            cell = Cell("-", "the candidate takes no out=" + UNGUARDED * (plan.target is None))
        elif case.name == "large" and "FAIL" in seen.values():  # it could outrun the margins
            cell = Cell("-", "a smaller case fails")
        elif case.name == "integer edges" and all(x.dtype.is_floating_point for x in plan.inputs):
            cell = Cell("-", "does not apply")
        else:
            opening = set(seen.values()) <= {"-"}  # to refuse the first call is to refuse the dtype
            basics = ["backward"] if gradients else ["contiguous", "awkward sizes"]
            sound = all(seen.get(name) == "pass" for name in basics)
            if case is backward.BACKWARD[0]:  # its kernels are others
                plan.watch.chosen.clear()
            plans = list(backward.plans(plan, case)) if gradients else [plan]
            try:
                case = replace(case, may_refuse=not demanded) if opening else case
                cell = row(plans, case, sound, picky="refused" in seen.values())
            except DeviceLost as lost:
                sample, message = lost.args
                yield case.name, failed(plan, case.name, sample, Fault("crash", message), "crash")
                return
            if opening and cell.status == "refused":
                blocked = cell
            elif opening and cell.failure and cell.failure.kind == "raises":
                blocked = Cell("-", "the first call raises")
            elif cell.failure and cell.failure.kind == "endless":
                blocked = Cell("-", "an earlier call does not finish")
        seen[case.name] = cell.status
        yield case.name, cell


def row(plans: Sequence[Plan], case: Case, sound: bool, picky: bool) -> Cell:
    """One case, up to its first fault.

    `sound` says that ordinary inputs have passed, and `picky` that a layout has been refused.
    """
    passed, refusal, gap = 0, "", ""
    for plan, sample in ((p, x) for p in plans for x in samples(p, case.source)):
        try:
            fault = attempt(plan, sample)
        except Unchecked as reason:
            gap = gap or str(reason)
            continue
        if fault is None:
            passed += 1
        elif fault.kind == "refuses" and (case.may_refuse or (picky and is_laid_out(plan, sample))):
            refusal = refusal or f"the candidate refuses, with {fault.detail}"
        else:
            if case.name in ("awkward sizes", "large") and fault.kind != "endless":
                sample, fault = shrink(plan, sample, fault)
            kind = diagnose(plan, sample, fault, BY_CASE.get(case.name) if sound else None)
            return failed(plan, case.name, sample, fault, kind)
    if refusal and (case.may_refuse or not passed):
        return Cell("refused", refusal)
    gap = gap or refusal
    if passed:
        return Cell("pass", gap and f"in part, as {gap}")
    return Cell("-", gap or "no such value fits the dtype and the range")


def is_laid_out(plan: Plan, sample: Sample) -> bool:
    return sample.ndim > plan.rank or set(sample.layouts) != {"contiguous"}


def shrink(plan: Plan, sample: Sample, fault: Fault) -> tuple[Sample, Fault]:
    """Bisect the longest dimension, to a length that fails where one fewer passes."""
    shape, layout = list(sample.values[0].shape), min(sample.layouts, key="contiguous".__eq__)
    axis = shape.index(max(shape))
    good, bad = 0, shape[axis]
    while bad - good > 1:
        shape[axis] = middle = (good + bad) // 2
        for smaller in samples(plan, each_of(tuple(shape), layout=layout)):
            with suppress(Unchecked):
                if (found := attempt(plan, smaller)) and found.kind == fault.kind:
                    sample, fault, bad = smaller, found, middle
                    break
        else:
            good = middle
    return sample, fault


def failed(plan: Plan, case: str, sample: Sample, fault: Fault, kind: str) -> Cell:
    failure = Failure(case, kind, CAUSES[kind], fault.detail, fault.index, sample, plan.device)
    return Cell("FAIL", failure=failure)
