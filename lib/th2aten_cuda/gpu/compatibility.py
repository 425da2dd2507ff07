"""Whether a user's kernel, which the CPU has just compiled, would also run on a GPU (an H100)."""

from functools import lru_cache
from typing import NamedTuple

from th2aten_cuda.diagnostics import cupy_log, lint
from th2aten_cuda.diagnostics.errors import CompileError, diagnose
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.gpu import limits
from th2aten_cuda.gpu.trial_build import trial_build
from th2aten_cuda.launch import Launch

NOT_CHECKED = (
    "GPU compatibility was not checked, since NVRTC is missing: a kernel that runs here may not "
    "compile on a GPU. NVRTC comes with CuPy, on Linux and Windows."
)


class GpuCompatibilityError(CompileError, ValueError):
    """Inside ta.simulate: a GPU would not compile this kernel, or not start this launch."""


class Refusal(NamedTuple):
    step: str  # "compile" or "start"
    diagnostic: Diagnostic
    log: str = ""


def check_gpu_compatibility(launch: Launch, strict: bool = False) -> None:
    """Warn once of what a GPU would refuse, or raise that if `strict`. Warn of lints too."""
    if not launch.user:
        return
    user, refusal = _user_code(launch.title, launch.source), _refusal(launch)
    lint.warn_of_lints(user, refusal.diagnostic if refusal else None)
    if not refusal:
        return
    would_not = f"would not {refusal.step} on a GPU."
    if strict:
        message = user.render(f"{user.title} {would_not}", refusal.diagnostic)
        raise GpuCompatibilityError(message, refusal.log)
    message = user.render(f"{user.title} runs here, but {would_not}", refusal.diagnostic)
    lint.warn_once(message, *user.code.values())


_user_code = lru_cache(maxsize=256)(UserCode)


@lru_cache(maxsize=4096)
def _refusal(launch: Launch) -> Refusal | None:
    user, resources = _user_code(launch.title, launch.source), limits.Resources()
    if launch.cupy and launch.cupy.other_compiler:
        pass  # it may use what NVRTC alone cannot read
    elif not (build := trial_build(launch)):
        lint.warn_once(NOT_CHECKED)
    elif not build.compiled and launch.cupy:
        return Refusal("compile", cupy_log.diagnose_cupy(user, build.text, build.log), build.log)
    elif not build.compiled:
        return Refusal("compile", diagnose(user, build.log), build.log)
    elif "code" not in user.code:
        resources = limits.resources(build.log, build.entries)
    elif f".entry {launch.name}(" in build.entries:
        resources = limits.resources(build.log, build.entries, launch.name)
    else:
        return Refusal("start", cupy_log.not_found(user), build.log)
    excess = next(limits.exceeded(launch, user, resources), None)
    return Refusal("start", excess) if excess else None
