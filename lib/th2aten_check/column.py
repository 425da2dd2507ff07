"""Every case in one dtype: one column of the report."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from th2aten_check import backward
from th2aten_check.candidate import DeviceLost, Symptom, run_sample
from th2aten_check.cases import Case, each_of, samples
from th2aten_check.diagnosis import BY_CASE, CAUSES, diagnose
from th2aten_check.plan import Plan
from th2aten_check.reference import Unchecked
from th2aten_check.report import CaseResult, Failure
from th2aten_check.sample import Sample

LONG = ("accumulation", "large")  # in which a faulty op could outrun the margins
UNGUARDED = ", so writes outside the output are seen only past the end of a torch.empty"


def column(
    plan: Plan, cases: Sequence[Case], skipped: list[str], required: bool
) -> Iterator[tuple[str, CaseResult]]:
    """The cells, by case. They end early if the device is lost."""
    seen: dict[str, str] = {}
    blocked = None
    for case in cases:
        gradients = case in backward.BACKWARD
        if blocked:
            cell = blocked
        elif case.name in skipped:
            cell = CaseResult("-", "left out with skip=")
        elif case.name == "out=" and plan.out is None:
            cell = CaseResult(
                "-", "the candidate takes no out=" + (UNGUARDED if plan.target is None else "")
            )
        elif case.name in LONG and "FAIL" in seen.values():
            cell = CaseResult("-", "a smaller case fails")
        elif case.only_if and not case.only_if(plan):
            cell = CaseResult("-", "does not apply")
        else:
            first_call = set(seen.values()) <= {
                "-"
            }  # to refuse the first call is to refuse the dtype
            basics = ["backward"] if gradients else ["contiguous", "awkward sizes"]
            basics_pass = all(seen.get(name) == "pass" for name in basics)
            plans = list(backward.plans(plan, case)) if gradients else [plan]
            try:
                case = replace(case, may_refuse=not required) if first_call else case
                cell = row(plans, case, basics_pass, refuses_layouts="refused" in seen.values())
            except DeviceLost as lost:
                sample, message = lost.args
                yield case.name, failed(plan, case.name, sample, Symptom("crash", message), "crash")
                return
            if first_call and cell.status == "refused":
                blocked = cell
            elif first_call and cell.failure and cell.failure.kind == "raises":
                blocked = CaseResult("-", "the first call raises")
            elif cell.failure and cell.failure.kind == "endless":
                blocked = CaseResult("-", "an earlier call does not finish")
        seen[case.name] = cell.status
        yield case.name, cell


def row(plans: Sequence[Plan], case: Case, basics_pass: bool, refuses_layouts: bool) -> CaseResult:
    """One case, up to its first symptom.

    `basics_pass` says that ordinary inputs have passed.
    """
    passed, refusal, omission = 0, "", ""
    for plan, sample in ((p, x) for p in plans for x in samples(p, case.source)):
        try:
            symptom = run_sample(plan, sample)
        except Unchecked as reason:
            omission = omission or str(reason)
            continue
        if symptom is None:
            passed += 1
        elif symptom.kind == "refuses" and (
            case.may_refuse or (refuses_layouts and is_laid_out(plan, sample))
        ):
            refusal = refusal or f"the candidate refuses, with {symptom.detail}"
        else:
            if case.name in ("awkward sizes", "large") and symptom.kind != "endless":
                sample, symptom = shrink(plan, sample, symptom)
            kind = diagnose(plan, sample, symptom, BY_CASE.get(case.name) if basics_pass else None)
            return failed(plan, case.name, sample, symptom, kind)
    if refusal and (case.may_refuse or not passed):
        return CaseResult("refused", refusal)
    omission = omission or refusal
    if passed:
        return CaseResult("pass", omission and f"in part, as {omission}")
    return CaseResult("-", omission or "no such value fits the dtype and the range")


def is_laid_out(plan: Plan, sample: Sample) -> bool:
    return sample.ndim > plan.rank or set(sample.layouts) != {"contiguous"}


def shrink(plan: Plan, sample: Sample, symptom: Symptom) -> tuple[Sample, Symptom]:
    """Bisect the longest dimension, to a length that fails where one fewer passes."""
    shape, layout = list(sample.values[0].shape), min(sample.layouts, key="contiguous".__eq__)
    axis = shape.index(max(shape))
    good, bad = 0, shape[axis]
    while bad - good > 1:
        shape[axis] = middle = (good + bad) // 2
        for smaller in samples(plan, each_of(tuple(shape), layout=layout)):
            with suppress(Unchecked):
                if (found := run_sample(plan, smaller)) and found.kind == symptom.kind:
                    sample, symptom, bad = smaller, found, middle
                    break
        else:
            good = middle
    return sample, symptom


def failed(plan: Plan, case: str, sample: Sample, symptom: Symptom, kind: str) -> CaseResult:
    failure = Failure(case, kind, CAUSES[kind], symptom.detail, symptom.index, sample, plan.device)
    return CaseResult("FAIL", failure=failure)
