"""Runs cases over sizes: checks every contender, times them in turns, and keeps the results."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch

from th2aten_check.bench.ceilings import measure_ceilings, sweep_sizes
from th2aten_check.bench.recording import Recording, Series, case_name
from th2aten_check.bench.timing import Call, measure
from th2aten_check.plan import isolated
from th2aten_course.bench.cases import CASES, OPS, USER_KERNELS, Benchmark
from th2aten_course.bench.compiled import NotCompiled, compile_strictly
from th2aten_course.bench.workload import Workload
from th2aten_cuda.gpu.machine import choose_device

Job = tuple[Benchmark, str]  # a case and a dtype
QUICK = ("contiguous", "silu, odd", "whole")


def select(ops: Sequence[str], device: str, quick: bool) -> list[Job]:
    """The jobs of `th2aten bench`. Without its underscore, a name also covers the in-place op."""
    for op in ops:
        if op not in OPS and f"{op}_" not in OPS:
            raise ValueError(f"There is no op {op!r} to measure; choose from {', '.join(OPS)}")
    return [
        (case, dtype)
        for case in CASES
        for dtype in case.dtypes
        if not ops or case.op in ops or case.op.rstrip("_") in ops
        if dtype == "float32" or (device == "cuda" and not quick)
        if not quick or case.name in QUICK
    ]


def find(op: str, case: str, dtype: str) -> Job:
    for each in CASES:
        if (each.op, each.name) == (op, case) and dtype in each.dtypes:
            return each, dtype
    known = [f"{c.name} ({', '.join(c.dtypes)})" for c in CASES if c.op == op]
    raise ValueError(f"No case {case!r} of {op!r} in {dtype}; there are: {'; '.join(known or OPS)}")


def sweep(
    jobs: Sequence[Job],
    device: str = "auto",
    *,
    quick: bool = False,
    not_compiled: dict[str, str] | None = None,
    into: Recording | None = None,
    progress: Callable[[Sequence[Job]], Iterable[Job]] = iter,
) -> Recording:
    """Measure the jobs and the three ceilings.

    `not_compiled` adds torch.compile, which is slow, and gets each case that it left out, with why.
    """
    device = choose_device(device)
    recording = into or Recording.start(device)
    with isolated(device):
        if not recording.series:
            measure_ceilings(recording, quick)
        for case, dtype in progress(jobs):
            recording.series += _run(case, dtype, device, quick, not_compiled)
    return recording


def _run(
    case: Benchmark, name: str, device: str, quick: bool, not_compiled: dict[str, str] | None
) -> list[Series]:
    dtype = getattr(torch, name)
    counts = sweep_sizes(device, dtype.itemsize, quick)
    if case.size:
        counts = [case.size if case.clock == "wall" else min(case.size, counts[-1])]
    clock = "wall" if device == "cpu" else case.clock
    repeats = 3 if device == "cpu" and (quick or case.clock == "wall") else 11
    headline = (case.name, name) == ("contiguous", "float32") or case.op in USER_KERNELS
    found: dict[str, Series] = {}
    for n in counts:
        work = case.build(n, dtype, device)
        count = work.operands[0].numel()
        calls = _contenders(case, work, device)
        if not_compiled is not None and headline and n == counts[-1]:
            try:
                calls["torch.compile"] = _compile(case, work)
            except NotCompiled as why:
                not_compiled[case_name(case.op, case.name, name)] = str(why)
        for contender, call in calls.items():
            what = f"{case_name(case.op, case.name, name)}, {count:,} elements, by {contender}"
            _verify(work, call, what)
        moved = (clock, (case.arrays + work.results) * dtype.itemsize, case.ceiling)
        for contender, timing in measure(calls, device, case.clock, repeats, work.reset).items():
            found.setdefault(contender, Series(case.op, case.name, name, contender, *moved))
            found[contender].add(count, timing)
        del work, calls, call  # before the next size is allocated
    return list(found.values())


def _contenders(case: Benchmark, work: Workload, device: str) -> dict[str, Call]:
    calls: dict[str, Call] = {rung: partial(work.ours, kernel=rung) for rung in case.rungs}
    calls["torch"] = partial(work.eager, *work.operands)
    if device == "cuda" and work.builtin:
        calls["CuPy built-in"] = work.with_cupy()
    return calls


def _compile(case: Benchmark, work: Workload) -> Call:
    if case.op == "equal":  # a graph cannot return a Python bool
        every = compile_strictly(lambda a, b: (a == b).all(), *work.operands)
        return lambda: bool(every(*work.operands))
    return partial(compile_strictly(work.eager, *work.operands), *work.operands)


def _verify(work: Workload, call: Call, what: str) -> None:
    if work.reset:
        work.reset()
    result = call()
    is_cupy = not isinstance(result, torch.Tensor | bool)
    if problem := work.verify(torch.from_dlpack(result) if is_cupy else result):
        raise RuntimeError(f"{what} gave a wrong result, so it was not timed: {problem}")
