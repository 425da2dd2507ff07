"""`check`: the options, and a column for each dtype."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from th2aten_check import lettered, sampler
from th2aten_check.backward import BACKWARD
from th2aten_check.cases import CASES, Case
from th2aten_check.column import column
from th2aten_check.distribution import Distribution, is_distribution
from th2aten_check.inputs import USUAL, InputSpec
from th2aten_check.plan import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Bound,
    DType,
    Inputs,
    Op,
    Plan,
    Unchecked,
    count_inputs,
    is_finite,
    isolated,
    name_of,
    options_of,
    parameters,
    per_input,
    pick,
    require,
    with_shapes,
)
from th2aten_check.reference import probe
from th2aten_check.report import CaseResult, CheckReport
from th2aten_check.shapes import Shapes, Sizes
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.gpu.machine import choose_device

LOST = CaseResult("-", "CUDA was lost to an earlier fault")
SIZE_CASES = ("awkward sizes", "many dimensions")
NEEDS_SHAPES = (
    'inputs of different shapes, or of a fixed size: say so, as in shapes=["... C", "C"] and '
    'dims={"C": 768}'
)


def check(
    candidate: Op,
    reference: Op | Any,
    *,
    inputs: Inputs = None,
    shapes: Sequence[str] | None = None,
    dims: Sizes | None = None,
    dtypes: Iterable[DType] | DType | None = None,
    low: Bound = None,
    high: Bound = None,
    rtol: float | None = None,
    atol: float | None = None,
    inplace: bool | None = None,
    backward: bool = False,
    skip: Iterable[str] | str = (),
    seed: int = 0,
    device: str = "auto",
) -> CheckReport:
    """Try `candidate` against `reference` on what a PyTorch reviewer would try.

    Both take torch tensors, and return a tensor, a number or a tuple of those. For a sampler,
    which fills a tensor, the reference is a distribution of `scipy.stats` or `torch.distributions`.

        check(my_exp, torch.exp, backward=True)
        check(my_where, torch.where, inputs=[torch.bool, None, None])
        check(my_div, torch.div, low=[None, 0.1])
        check(my_norm, rms_norm, shapes=["... C", "C"], dims={"C": 768})
        labels = lambda N, C: torch.randint(C, (N,))
        check(my_loss, F.cross_entropy, shapes=["N C", "N"], inputs=[None, labels])
        check(lambda x: x.geometric_(0.3), scipy.stats.geom(0.3))

    Args:
        inputs: How many tensors they take; by default, as many as the reference requires. Or a
            list with the dtype of each, where None stands for each of `dtypes` in turn. With
            `shapes`, an entry may be a function that makes the input from the sizes that it names.
        shapes: The shape of each input in letters, as in ["M K", "K N"], if they are not all the
            same. "..." is any leading dimensions; "3" and "2*C" are sizes too.
        dims: For a letter, its one size, or a list or range of those that it may have.
        dtypes: The dtypes that the candidate must take. By default the four floats are tried,
            and it may refuse some. A sampler is tried in float32.
        low, high: Bounds on every finite input, or a list with a bound or None for each input.
            Without them ordinary values run from -5 to 5, and some cases go as far as the dtype.
        rtol, atol: The tolerance for floating results. By default it depends on their dtype.
        inplace: Whether the candidate overwrites its first input. By default it should if its
            name ends in an underscore, or if the reference does.
        backward: Also compare the candidate's gradients, by autograd, with the reference's.
        skip: Cases to leave out, such as "subnormals". They are listed as not checked.
        seed: Chooses the random inputs. torch's own generators are left as they were.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
    """
    random = is_distribution(reference)
    for role, op in (("candidate", candidate), ("reference", reference))[: 1 if random else 2]:
        if not callable(op):
            raise TypeError(f"check: the {role} must be callable, got {type(op).__name__}")
    with options_of("check"):
        nested = isinstance(dtypes, list) and any(isinstance(x, tuple | list) for x in dtypes)
        require(not nested, "dtypes", dtypes, "flat; give each input its own with inputs=[...]")
        usual = FLOATS[:1] if random else FLOATS
        names = pick(
            "dtypes", usual if dtypes is None else dtypes, FLOATS + INTEGERS if random else DTYPES
        )
        require(bool(names), "dtypes", dtypes, "at least one dtype")
        require(inplace is None or isinstance(inplace, bool), "inplace", inplace, "True or False")
        require(isinstance(backward, bool), "backward", backward, "True or False")
        valid = type(seed) is int and 0 <= seed < 2**64
        require(valid, "seed", seed, "an integer from 0 to 2**64 - 1")
        for option, limit in (("rtol", rtol), ("atol", atol)):
            require(limit is None or (is_finite(limit) and limit >= 0), option, limit, "0 or more")
        known = sampler.CASES if random else [case.name for case in CASES + BACKWARD]
        skipped = pick("skip", skip, known)
        if random:
            idle = {"inputs": inputs, "shapes": shapes, "dims": dims, "low": low, "high": high}
            for option, value in (
                idle | {"rtol": rtol, "atol": atol, "backward": backward or None}
            ).items():
                require(value is None, option, value, "left out for a sampler")
            distribution = Distribution(reference)
        else:
            letters = Shapes.of(shapes, dims)
            given, makers = with_shapes(inputs, letters)
            specs = per_input(given, low, high, count_inputs(reference) or None, lambda _: USUAL)
            require(bool(specs), "inputs", inputs, "1 or more")
    device, name = choose_device(device), name_of(candidate)
    by_name = inplace is None and name.endswith("_") and not name.endswith("__")
    target = 0 if inplace or by_name else None
    unseen = ['races and unset values in kernels: pass device="cpu"'] if device == "cuda" else []

    if random:
        with isolated(device), torch.no_grad():
            columns = [
                sampler.SamplerCheck(candidate, distribution, getattr(torch, d), seed, device)
                for d in names
            ]
            cells = grid(names, sampler.CASES, (each.column(skipped) for each in columns))
        omitted = ["other dtypes: name them in dtypes="] if dtypes is None else []
        title = f"{name} against {distribution.name}, on {device}"
        return CheckReport(title, cells, (*omitted, *unseen))

    out = parameters(candidate).get("out") if target is None else None
    base = Plan(candidate, reference, (), rtol, atol, seed, device, out, target, letters)
    fixed = [dtype for dtype, _, _ in specs if dtype]
    if len(fixed) == len(specs):  # nothing varies, so there is one column
        names = [dtype_name(fixed[-1]) if len(set(fixed)) == 1 else "mixed"]

    def fit(column: str) -> Plan | Unchecked:
        each = tuple(
            InputSpec(dtype or getattr(torch, column), least, most, makers.get(k))
            for k, (dtype, least, most) in enumerate(specs)
        )
        try:
            return probe(replace(base, inputs=each, accurate={}), inplace)
        except Unchecked as reason:
            return reason

    with isolated(device), torch.no_grad():
        plans = {dtype: fit(dtype) for dtype in names}
        required = dtypes is not None or len(fixed) == len(specs)
        if not required and all("reference raises" in str(plan) for plan in plans.values()):
            whole = {dtype: fit(dtype) for dtype in INTEGERS if dtype != "bool"}  # as for &
            plans = whole if isinstance(whole["int32"], Plan) else plans
        floats_only = {*plans, *map(dtype_name, fixed)} <= {*FLOATS, "mixed"}
        usable = [plan for plan in plans.values() if isinstance(plan, Plan)]
        cases = [case for case in CASES if not case.only_if or any(map(case.only_if, usable))]
        cases += BACKWARD if backward else ()
        cases = lettered.adapt(cases, letters) if letters else cases
        by_plan = (cells_of(plan, cases, skipped, required) for plan in plans.values())
        cells = grid(list(plans), [case.name for case in cases], by_plan)
    omitted = [] if backward else ["the backward: pass backward=True"]
    if floats_only and not required:
        omitted.insert(0, "integer, bool and complex inputs: name them in dtypes=")
    by_size = (cell for (case, _), cell in cells.items() if case in SIZE_CASES)
    if not letters and any("reference raises" in cell.reason for cell in by_size):
        omitted.append(NEEDS_SHAPES)
    what = "its values, dtype and layout were not varied"
    what += ", and its gradient was not compared" if backward else ""
    for bound in dict.fromkeys(name for plan in usable for name in plan.bound):
        omitted.append(f"a bound {bound} tensor: {what}; make it an input")
    title = f"{name} against {name_of(reference)}, on {device}"
    return CheckReport(title, cells, (*omitted, *unseen))


def cells_of(
    plan: Plan | Unchecked, cases: Sequence[Case], skipped: list[str], required: bool
) -> Iterable[tuple[str, CaseResult]]:
    if isinstance(plan, Unchecked):
        return [(case.name, CaseResult("-", str(plan))) for case in cases]
    return column(plan, cases, skipped, required)


def grid(
    dtypes: Sequence[str], cases: Sequence[str], columns: Iterable[Iterable[tuple[str, CaseResult]]]
) -> dict[tuple[str, str], CaseResult]:
    """The cells of the report. Nothing more is run after a crash."""
    cells = {(case, dtype): LOST for dtype in dtypes for case in cases}
    for dtype, found in zip(dtypes, columns, strict=True):
        cells |= {(case, dtype): cell for case, cell in found}
        if any(cell.failure and cell.failure.kind == "crash" for cell in cells.values()):
            break
    return cells
