"""The bookkeeping of the lessons' experiments, which would only be in a reader's way."""

import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import torch

import th2aten as ta
from th2aten_check.bench.tables import escape
from th2aten_check.bench.timing import Call, measure
from th2aten_course.bench.compiled import NotCompiled, compile_strictly
from th2aten_course.show import say
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.dispatch import setting
from th2aten_cuda.launch import H100

Curves = dict[str, list[tuple[int, float]]]
_GAPS: ContextVar[dict[str, str] | None] = ContextVar("gaps", default=None)


@contextmanager
def estimating() -> Iterator[dict[str, str]]:
    """Inside, `gbps` estimates. This gives each call's name, with why it has no estimate, or ""."""
    gaps: dict[str, str] = {}
    with setting(_GAPS, gaps):
        yield gaps


def gbps(calls: Mapping[str, Call], nbytes: int) -> dict[str, float]:
    """The bandwidth of each call on the GPU, if it must move `nbytes`.

    In an experiment that `lesson.finding` simulates it is an estimate, or NaN where there is none.
    """
    gaps = _GAPS.get()
    if gaps is None:
        return {name: nbytes / timing.us / 1e3 for name, timing in measure(calls, "cuda").items()}
    rates = {}
    for name, call in calls.items():
        guess = ta.estimate(call, card="H100")
        reasons = [launch.limit for launch in guess.launches if math.isnan(launch.us)]
        reasons += [] if guess.launches else ["only a GPU can time torch's own kernels"]
        gaps[str(name)] = "; ".join(reasons) or gaps.get(str(name), "")
        rates[name] = math.nan if reasons else nbytes / guess.us / 1e3
    return rates


def compiled(function: Callable[..., Any], *examples: Any) -> dict[str, Callable[..., Any]]:
    """`function` under the name "torch.compile". If that cannot compile it, a note and no entry."""
    try:
        return {"torch.compile": compile_strictly(function, *examples)}
    except NotCompiled as why:
        say(f"*`torch.compile` is left out: {escape(why)}*")
        return {}


def resident_threads(device: str) -> int:
    """How many threads the card holds at once. For the CPU, that is an H100."""
    if device == "cpu":
        return H100.resident_threads
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    return card.multi_processor_count * card.max_threads_per_multi_processor


def waits(calls: Mapping[str, Call], device: str = "cuda") -> dict[str, float]:
    """The microseconds that a caller waits for each call, with a synchronise after it."""
    return {name: timing.us for name, timing in measure(calls, device, "wall").items()}


def before_and_after(sampler: Callable[..., Any]) -> Curves:
    """The benchmark of the samplers' pull requests: GB/s against size, in float and double."""
    curves: Curves = {}
    for name, dtype in ("float", torch.float32), ("double", torch.float64):
        for n in (2**k for k in range(16, 24)):
            x = torch.empty(n, dtype=dtype, device="cuda")
            calls = {rung: partial(sampler, x, 0.5, kernel=rung) for rung in ("before", "aten")}
            for rung, rate in gbps(calls, x.nbytes).items():
                curves.setdefault(f"{name}, {rung}", []).append((n, rate))
    return curves


def curand_generators() -> Curves:
    """GB/s against size of cuRAND's MTGP32 and Philox, each filling an array with uniforms."""
    from cupy.cuda import curand

    generators = {
        "MTGP32": curand.createGenerator(curand.CURAND_RNG_PSEUDO_MTGP32),
        "Philox": curand.createGenerator(curand.CURAND_RNG_PSEUDO_PHILOX4_32_10),
    }
    curves: Curves = {name: [] for name in generators}
    for n in (4**k for k in range(7, 14)):
        u = torch.empty(n, device="cuda")
        calls = {
            name: partial(curand.generateUniform, generator, u.data_ptr(), n)
            for name, generator in generators.items()
        }
        for name, call in calls.items():
            u.zero_()
            call()
            assert abs(u.mean() - 0.5) < 0.02, f"{name} gave a mean of {u.mean()}"
        for name, rate in gbps(calls, u.nbytes).items():
            curves[name].append((n, rate))
    for generator in generators.values():
        curand.destroyGenerator(generator)
    return curves


def preprocess(code: str, files: Mapping[str, str]) -> str:
    """What this machine's C preprocessor makes of `code`, which may include `files` by name."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = [*compiler().command, "-E", "-P", "-I", folder, "-x", "c++", "-"]
        text = subprocess.check_output(command, input=code, encoding="utf-8")
    # A macro comes out on one line, so put the line breaks back.
    return text.replace("{ ", "{\n  ").replace("; }", ";\n}").replace("; ", ";\n  ")
