"""Every case in one dtype: one column of the report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from th2aten_check import backward, lettered
from th2aten_check.candidate import DeviceLost, Symptom, run_sample
from th2aten_check.cases import Case, Source, each_of, samples
from th2aten_check.diagnosis import BY_CASE, CAUSES, diagnose
from th2aten_check.plan import Plan, Unchecked
from th2aten_check.report import CaseResult, Failure
from th2aten_check.sample import Sample
from th2aten_check.shapes import Sizes

LONG = ("accumulation", "large")  # in which a faulty op could outrun the margins
UNGUARDED = ", so writes outside the output are seen only past the end of a torch.empty"


def column(
    plan: Plan, cases: Sequence[Case], skipped: list[str], required: bool
) -> Iterator[tuple[str, CaseResult]]:
    """The cells, by case. They end early if the device is lost."""
    seen: dict[str, str] = {}
    blocked = None
    for case in cases:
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
            first_call = set(seen.values()) <= {"-"}  # to refuse it is to refuse the dtype
            basics = ["backward"] if case.gradients else ["contiguous", "awkward sizes"]
            basics_pass = all(seen.get(name) == "pass" for name in basics)
            plans = list(backward.plans(plan, case)) if case.gradients else [plan]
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
    passed: list[Sizes] = []
    refusal, omissions = "", []

    def tries() -> Iterator[tuple[Plan, Sample]]:
        try:
            yield from ((p, x) for p in plans for x in samples(p, case.source))
        except Unchecked as reason:  # from a function in `inputs`
            omissions.append(str(reason))

    for plan, sample in tries():
        try:
            symptom = run_sample(plan, sample)
        except Unchecked as reason:
            omissions.append(str(reason))
            continue
        if symptom is None:
            passed.append(sample.sizes)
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
    omission = omissions[0] if omissions else refusal
    if passed:
        return CaseResult(
            "pass", omission and f"in part, as {omission}", sizes=tuple(filter(None, passed))
        )
    if plans[0].shapes and case.name in lettered.SOURCES:
        return CaseResult("-", omission or "the shapes allow no such input")
    return CaseResult("-", omission or "no such value fits the dtype and the range")


def is_laid_out(plan: Plan, sample: Sample) -> bool:
    return sample.ndim > plan.rank or set(sample.layouts) != {"contiguous"}


def shrink(plan: Plan, sample: Sample, symptom: Symptom) -> tuple[Sample, Symptom]:
    """Bisect the longest dimension, to a length that fails where one fewer passes."""
    good, (bad, shortened) = 0, longest(plan, sample)
    while bad - good > 1:
        middle = (good + bad) // 2
        for smaller in samples(plan, shortened(middle)):
            with suppress(Unchecked):
                if (found := run_sample(plan, smaller)) and found.kind == symptom.kind:
                    sample, symptom, bad = smaller, found, middle
                    break
        else:
            good = middle
    return sample, symptom


def longest(plan: Plan, sample: Sample) -> tuple[int, Callable[[int], Source]]:
    """The sample's greatest length, and a source of samples that have another in its place."""
    if plan.shapes:
        lengths = {x: sample.sizes[x] for x in plan.shapes.free}
        letter = max(lengths, key=lengths.__getitem__, default="")
        return lengths.get(letter, 0), lambda n: lettered.with_outliers(
            lettered.over(lambda shapes: [shapes.snap({**sample.sizes, letter: n})])
        )
    shape, layout = tuple(sample.values[0].shape), min(sample.layouts, key="contiguous".__eq__)
    axis = shape.index(max(shape))
    return shape[axis], lambda n: each_of((*shape[:axis], n, *shape[axis + 1 :]), layout=layout)


def failed(plan: Plan, case: str, sample: Sample, symptom: Symptom, kind: str) -> CaseResult:
    failure = Failure(case, kind, CAUSES[kind], symptom.detail, symptom.index, sample, plan.device)
    return CaseResult("FAIL", failure=failure)
