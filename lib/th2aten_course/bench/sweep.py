"""Runs cases over sizes: checks every contender, times them in turns, and keeps the results."""

import importlib.util
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch

from th2aten_check.bench.ceilings import measure_ceilings, sweep_sizes
from th2aten_check.bench.recording import Recording, Series, case_name
from th2aten_check.bench.timing import Call, measure
from th2aten_check.plan import isolated
from th2aten_course.bench.cases import CASES, OPS, USER_KERNELS, Benchmark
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
    compiled: bool = False,
    into: Recording | None = None,
    progress: Callable[[Sequence[Job]], Iterable[Job]] = iter,
) -> Recording:
    """Measure the jobs and the three ceilings. `compiled` adds torch.compile, which is slow."""
    device = choose_device(device)
    recording = into or Recording.start(device)
    with isolated(device):
        if not recording.series:
            measure_ceilings(recording, quick)
        for case, dtype in progress(jobs):
            recording.series += _run(case, dtype, device, quick, compiled)
    return recording


def can_compile() -> bool:
    """On a GPU, torch.compile needs Triton, which torch for Windows lacks."""
    return importlib.util.find_spec("triton") is not None


def _run(case: Benchmark, name: str, device: str, quick: bool, compiled: bool) -> list[Series]:
    dtype = getattr(torch, name)
    counts = sweep_sizes(device, dtype.itemsize, quick)
    if case.size:
        counts = [case.size if case.clock == "wall" else min(case.size, counts[-1])]
    clock = "wall" if device == "cpu" else case.clock
    repeats = 11 if device == "cuda" else 3 if quick or case.clock == "wall" else 5
    headline = (case.name, name) == ("contiguous", "float32") or case.op in USER_KERNELS
    compiled = compiled and headline and device == "cuda" and can_compile()
    found: dict[str, Series] = {}
    for n in counts:
        work = case.build(n, dtype, device)
        count = work.operands[0].numel()
        calls = _contenders(case, work, device)
        if compiled and n == counts[-1]:
            calls["torch.compile"] = _compile(case, work)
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
    torch.compiler.reset()  # after 8 recompiles it would fall back to eager without a word
    options = {"fullgraph": True, "dynamic": False}
    if case.op == "equal":  # a graph cannot return a Python bool
        every = torch.compile(lambda a, b: (a == b).all(), **options)  # type: ignore[call-overload]
        return lambda: bool(every(*work.operands))
    eager = torch.compile(lambda *xs: work.eager(*xs), **options)  # type: ignore[call-overload]
    return partial(eager, *work.operands)


def _verify(work: Workload, call: Call, what: str) -> None:
    if work.reset:
        work.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch.compile warns of its own deprecations
        result = call()
    is_cupy = not isinstance(result, torch.Tensor | bool)
    if problem := work.verify(torch.from_dlpack(result) if is_cupy else result):
        raise RuntimeError(f"{what} gave a wrong result, so it was not timed: {problem}")
