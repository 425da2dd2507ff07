"""The process in which learners' code runs: `python -m th2aten_course.marking.worker`.

Each line of its input names a folder that holds a `job`. The worker keeps `progress` up to date
there, leaves an `outcome` unless it crashes or is stopped, and last of all `done`.
"""

import ast
import asyncio
import contextlib
import importlib
import json
import linecache
import os
import pickle
import signal
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import th2aten as ta
from th2aten_course.exercises import Exercises, NotAttempted, WrongAnswer, load
from th2aten_course.exercises.runaway import run_in_fork, silence
from th2aten_course.marking.answer import Step
from th2aten_course.marking.supervisor import LONGEST_WAIT, MarkingJob, MarkStatus
from th2aten_cuda import private_cupy, private_torch
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.gpu.machine_code import disassembler


def serve() -> None:
    _check_toolchain()
    _preload()
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    jobs = os.fdopen(os.dup(0), "rb")
    silence()
    for line in jobs:
        folder = Path(json.loads(line))
        job = pickle.loads((folder / "job").read_bytes())
        if job.is_op:  # once, and not in each fork that checks a Meta kernel
            private_torch.import_dynamo()
        attempt = partial(_attempt, job, folder, shell)
        if job.fork:
            run_in_fork(attempt)
        else:
            attempt()
        (folder / "done").touch()


def _check_toolchain() -> None:
    """One that cannot compile or keep a kernel must end the marking, and not fail each answer."""
    code = 'extern "C" __global__ void ready(float* x) { *x = 1; }'
    with ta.simulate():
        ta.RawKernel(code, "ready")((1,), (1,), (torch.zeros(1),))
    tempfile.TemporaryFile(dir=os.environ["TH2ATEN_CACHE"]).close()


def _preload() -> None:
    """What each fork would otherwise load for itself."""
    for module in "numpy.ma", "numpy.random", "sympy":
        importlib.import_module(module)
    if nvrtc.available():
        disassembler()
        with contextlib.suppress(ta.CompileError):  # the checks then go without it
            nvrtc.compile_text("", "", [*private_cupy.cupy_options(), *nvrtc.no_cache()])


def _attempt(job: MarkingJob, folder: Path, shell: InteractiveShell) -> None:
    if job.fork:
        signal.alarm(LONGEST_WAIT + 2 * job.seconds)  # in case the supervisor is gone
    home, path = Path.cwd(), sys.path.copy()
    os.chdir(folder / "files")
    sys.path.append(str(folder / "files"))
    shell.user_ns.update(ta=ta, np=np, torch=torch)  # as a lesson's first cell does
    with (folder / "progress").open("w", encoding="utf-8") as progress:
        outcome = _grade(job, shell.user_ns, progress)
    (folder / "outcome").write_text(json.dumps(outcome), encoding="utf-8")
    os.chdir(home)
    sys.path[:] = path
    if not job.fork:
        shell.reset()


def _grade(job: MarkingJob, names: dict[str, Any], progress: Any) -> tuple[MarkStatus, str]:
    errors: list[str] = []
    excused = False
    for at, step in enumerate(job.steps):
        print(os.getpid(), at, file=progress, flush=True)
        try:
            _execute(step, names)
        except BaseException as error:  # sys.exit() too
            errors.append(_describe(error, step))
            excused |= _needs_more_than_this_machine(error)
            if step.own and (step.needed or not excused):
                return MarkStatus.ERROR, "\n".join(errors)
    print(os.getpid(), len(job.steps), file=progress, flush=True)
    if job.variable not in names:
        return MarkStatus.ERROR, "\n".join(
            [*errors, f"Its cell ran, and did not set {job.variable}."]
        )
    try:
        load(job.file)  # the marker's copy, whatever the learner's cells have loaded
        Exercises("strict").check(job.id, names[job.variable])
    except NotAttempted:
        return MarkStatus.NOT_ATTEMPTED, ""
    except WrongAnswer as error:
        return MarkStatus.WRONG, "\n".join([str(error), *errors])
    except BaseException as error:
        return MarkStatus.ERROR, "\n".join([*errors, f"In the check: {_summary(error)}"])
    return MarkStatus.PASSED, ""


def _execute(step: Step, names: dict[str, Any]) -> None:
    name, source, node = f"<code cell {step.cell}>", step.statement.source, step.statement.node
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    module = ast.Module([node], []) if node else source
    if waiting := eval(compile(module, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        asyncio.run(waiting)


def _needs_more_than_this_machine(error: BaseException) -> bool:
    """A try-out above the answer may need a package or a GPU that only its author has."""
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    in_gpu_code = any(module.startswith(("torch.cuda", "cupy")) for module in modules)
    return isinstance(error, ImportError) or in_gpu_code or "cuda" in str(error).lower()


def _describe(error: BaseException, step: Step) -> str:
    node = step.statement.node
    line = node.lineno if node else getattr(error, "lineno", 1)
    return f"Code cell {step.cell}, line {line}: {_summary(error)}"


def _summary(error: BaseException) -> str:
    said = traceback.format_exception_only(error)
    return (said[-1] if isinstance(error, SyntaxError) else "".join(said)).strip()


if __name__ == "__main__":
    serve()
