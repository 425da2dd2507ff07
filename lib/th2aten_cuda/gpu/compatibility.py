"""Whether a user's kernel, which the CPU has just compiled, would also run on a GPU (an H100)."""

import importlib.util
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import torch

from th2aten_cuda import private
from th2aten_cuda.cache import cached
from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.errors import CompileError, diagnose, too_much
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.gpu import cupy_rules, cupy_source, nvrtc
from th2aten_cuda.launch import Launch

MAX_SHARED, MAX_LOCAL, REGISTERS = 227 << 10, 512 << 10, 65_536
INVALID = "CUDA_ERROR_INVALID_VALUE"


class GpuCompatibilityError(CompileError, ValueError):
    """Inside ta.simulate: a GPU would not compile this kernel, or not start this launch."""


class Verdict(NamedTuple):
    """What NVRTC made of a kernel."""

    compiled: bool
    log: str
    text: str = ""  # what it compiled, if that was CuPy's
    ptx: str = ""  # only the kernels' heads


def check_gpu_compatibility(launch: Launch, strict: bool = False) -> None:
    """Warn once of what a GPU would refuse, or raise that if `strict`. Warn of likely slips."""
    if not launch.user:
        return
    strings = _strings(launch.title, launch.source)
    verb, finding, log = _refusal(launch)
    lint.warn_of_lints(strings, finding)
    if finding and strict:
        raise GpuCompatibilityError(
            strings.render(f"{strings.title} would not {verb} on a GPU.", finding), log
        )
    if finding:
        opening = f"{strings.title} runs here, but would not {verb} on a GPU."
        lint.warn_once(strings, strings.render(opening, finding))


_strings = lru_cache(maxsize=256)(UserCode)


@lru_cache(maxsize=4096)
def _refusal(launch: Launch) -> tuple[str, Diagnostic | None, str]:
    strings, origin = _strings(launch.title, launch.source), launch.cupy
    if origin and (habit := next(cupy_rules.habits_of_cupy(launch, strings), None)):
        return "compile", habit, ""
    other_compiler = bool(origin and origin.other_compiler)
    verdict = None if other_compiler else _verdict(launch)
    if verdict and not verdict.compiled:
        log = cupy_source.relabelled(strings, verdict.text, verdict.log) if origin else verdict.log
        return "compile", diagnose(strings, log), verdict.log
    if verdict and "code" in strings.code and f".entry {launch.name}(" not in verdict.ptx:
        return "start", cupy_source.not_found(strings), verdict.log
    needs = _needs(launch.name, strings, verdict)
    return "start", next(_over_the_limits(launch, strings, needs), None), ""


class Needs(NamedTuple):
    shared: int  # static, in bytes
    max_threads: int | None  # from __launch_bounds__
    local: int = 0
    registers: int = 0


def _needs(name: str, strings: UserCode, verdict: Verdict | None) -> Needs:
    if not verdict:
        return Needs(0, None)
    entry = re.escape(name) if "code" in strings.code else r"\w+"
    used = re.search(rf"(?s)Compiling entry function '{entry}'.*?Used [^\n]*", verdict.log)

    def figure(what: str) -> int:
        return max(map(int, re.findall(rf"(\d+) {what}", used[0] if used else "")), default=0)

    bound = re.search(rf"\.entry {entry}\([^{{]*\.maxntid (\d+)", verdict.ptx)
    max_threads = int(bound[1]) if bound else None
    return Needs(figure("bytes smem"), max_threads, figure("bytes stack"), figure("registers"))


def _over_the_limits(launch: Launch, strings: UserCode, needs: Needs) -> Iterator[Diagnostic]:
    threads, dynamic = math.prod(launch.block), launch.shared_bytes
    for axis, blocks in zip("yz", launch.grid[1:], strict=True):
        if blocks > 65_535:
            what = f"The grid has {blocks:,} blocks in {axis}, and the limit is 65,535 ({INVALID})."
            yield Diagnostic(what, None, "Put the long side in x, which takes up to 2**31 - 1.")
    if launch.block[2] > 64:
        what = f"A block has {launch.block[2]} threads in z, and the limit is 64 ({INVALID})."
        yield Diagnostic(what, None, "Put the long side in x or y, which take up to 1,024.")
    if needs.max_threads and threads > needs.max_threads:
        what = f"A block has {threads} threads, but at most {needs.max_threads} were promised"
        place = strings.find("__launch_bounds__")
        yield Diagnostic(
            f"{what} ({INVALID}).", place, "Raise the bound, or launch smaller blocks."
        )
    allowed = launch.cupy and launch.cupy.max_dynamic_shared
    beside = f", beside {needs.shared:,} of `__shared__` arrays" * bool(needs.shared)
    if needs.shared + max(dynamic, allowed or 0) > MAX_SHARED:
        what = f"It asks for {max(dynamic, allowed or 0):,} bytes of dynamic shared memory{beside}"
        yield Diagnostic(f"{what}, and an H100 has {MAX_SHARED:,} for a block ({INVALID}).")
    if dynamic > (cupy_rules.SHARED - needs.shared if allowed is None else allowed):
        limit = f"{cupy_rules.SHARED:,} in all" if allowed is None else f"set to {allowed:,}"
        yield Diagnostic(
            f"It asks for shared_mem={dynamic:,}{beside}, and the limit is {limit} ({INVALID}).",
            None,
            f"Set `kernel.max_dynamic_shared_size_bytes = {dynamic}` before the launch.",
        )
    if needs.local > MAX_LOCAL:
        yield too_much(strings, "local", needs.local)
    # Registers are given out 8 a thread at a time, and each quarter of them serves its own warps.
    if math.ceil(needs.registers / 8) * 8 * math.ceil(threads / 128) * 128 > REGISTERS:
        yield Diagnostic(
            f"{threads} threads with {needs.registers} registers each need more than a block's "
            f"{REGISTERS:,} (CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES).",
            None,
            f"Launch smaller blocks, or put `__launch_bounds__({threads})` before its name.",
        )


def _verdict(launch: Launch) -> Verdict | None:
    if not (origin := launch.cupy):  # a user's functor in a loop of ours
        return _judged(launch.name, (("source", launch.source),), None, ())
    name = launch.title
    if origin.cub:
        name += "_pass1"  # as CuPy names it there, so it cannot clash
    return _judged(name, origin.texts, cupy_source.parameters(launch), origin.options)


class _NoNvrtc(Exception):
    pass


@lru_cache(maxsize=4096)
def _judged(
    name: str,
    texts: tuple[tuple[str, str], ...],
    parameters: tuple[cupy_source.Parameter, ...] | None,
    options: tuple[str, ...],
) -> Verdict | None:
    """From the disk if it is there, and then CuPy is not even imported."""

    def ask(path: Path) -> None:
        if not nvrtc.available():
            raise _NoNvrtc
        ours = ["-arch=sm_90", "--ptxas-options=-v"]
        if private.nvrtc().getVersion() >= (12, 9):
            ours += ["--no-cache"]  # its cache would start the driver, which a fork cannot share
        if parameters is None:
            text, expression = nvrtc.HALF + texts[0][1], name
            flags = [*ours, *nvrtc.options(texts[0][1])]
        else:
            text, expression = cupy_source.text(name, dict(texts), parameters), ""
            flags = [*ours, *private.cupy_options(*options), "--device-as-default-execution-space"]
        try:
            done = nvrtc.compile_text(text, expression, flags, name)
            verdict = Verdict(True, done.log, "", "".join(re.findall(r"\.entry [^{]*\{", done.ptx)))
        except CompileError as error:
            if not _works([*ours, *private.cupy_options()]):
                raise _NoNvrtc from None
            verdict = Verdict(False, error.log, text if parameters is not None else "")
        path.write_text(json.dumps(verdict), encoding="utf-8")

    if not _installed():
        return None
    try:
        path = cached(f"{_installed()} {name} {texts} {parameters} {options}", ".json", ask)
    except _NoNvrtc:
        return None
    return Verdict(*json.loads(path.read_text(encoding="utf-8")))


def _works(flags: Sequence[str]) -> bool:
    """A rejection counts only if this NVRTC knows an H100, and finds CUDA's headers."""
    try:
        nvrtc.compile_text("#include <cuda_fp16.h>\n", "", flags)
    except CompileError:
        return False
    return True


@cache
def _installed() -> str:
    """Something that changes with CuPy or CUDA. Empty if there is no CuPy."""
    spec = importlib.util.find_spec("cupy")
    if not spec or not spec.origin:
        return ""
    return f"{spec.origin} {os.stat(spec.origin).st_mtime} {torch.version.cuda}"
