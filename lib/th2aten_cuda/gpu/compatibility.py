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
    """A GPU would not compile this kernel, or not start this launch."""


class Refusal(NamedTuple):
    step: str  # "compile" or "start"
    diagnostic: Diagnostic
    log: str = ""


def check_gpu_compatibility(launch: Launch) -> None:
    """Raise what a GPU would refuse, and warn of lints."""
    if not launch.user:
        return
    user, refusal = _user_code(launch.title, launch.source), _refusal(launch)
    lint.warn_of_lints(user, refusal.diagnostic if refusal else None)
    if refusal:
        opening = f"{user.title} would not {refusal.step} on a GPU."
        raise GpuCompatibilityError(user.render(opening, refusal.diagnostic), refusal.log)


_user_code = lru_cache(maxsize=256)(UserCode)


@lru_cache(maxsize=4096)
def _refusal(launch: Launch) -> Refusal | None:
    user, resources = _user_code(launch.title, launch.source), limits.Resources()
    if launch.cupy and launch.cupy.other_compiler:
        pass  # it may use what NVRTC alone cannot read
    elif not (build := trial_build(launch)):
        lint.warn_once(NOT_CHECKED)
    elif not build.compiled and launch.cupy and launch.cupy.parameters:
        return Refusal("compile", cupy_log.diagnose_cupy(user, build.text, build.log), build.log)
    elif not build.compiled:
        return Refusal("compile", diagnose(user, build.log), build.log)
    else:
        resources = limits.resources(build.log, build.ptx, build.symbol)
    excess = next(limits.exceeded(launch, user, resources), None)
    return Refusal("start", excess) if excess else None
