"""Compiles a user's kernel for an H100 as a GPU machine would, to see if it does. Needs no GPU.

The text comes from CuPy's own generator, and not from ours, since its faults are what we look for.
"""

import importlib.util
import json
import os
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from th2aten_cuda import private_cupy
from th2aten_cuda.cache import cached
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.gpu import nvrtc, prelude
from th2aten_cuda.launch import CupyCall, Launch

Texts = tuple[tuple[str, str], ...]
# Such as "raw T x"; whether it is an output; its dtype; its ndim, or None for a number.
TypedParameter = tuple[str, bool, np.dtype, int | None]


class TrialBuild(NamedTuple):
    compiled: bool
    log: str
    text: str = ""  # what did not compile
    entries: str = ""  # the head of each kernel's PTX
    symbol: str = ""  # of the kernel, if `entries` may have others


class _NoNvrtc(Exception):
    pass


def trial_build(launch: Launch) -> TrialBuild | None:
    """None if there is no NVRTC that works."""
    if not (call := launch.cupy):  # a user's functor in a loop of ours
        return _cached(launch.name, (("tuned", launch.source),), (), ())
    if not call.parameters:  # a raw kernel
        return _cached(launch.name, (("code", launch.source),), (), call.options)
    name = f"{launch.title}_pass1" if call.cub else launch.title  # as CuPy names it
    return _cached(name, call.texts, _typed_parameters(launch, call), call.options)


def _typed_parameters(launch: Launch, call: CupyCall) -> tuple[TypedParameter, ...]:
    if not call.parameters:
        return ()
    from th2aten_cuda.arrays.dtypes import NAMES  # a whole program runs without torch

    dtypes = {names.c: names.numpy for names in NAMES.values()}
    sees_dimensions = any(re.search(r"_ind\.get|_raw_", text) for _, text in call.texts)
    typed = []
    for (name, letter, raw, output), argument in zip(
        call.parameters, launch.arguments, strict=False
    ):
        c_type, ndim = re.findall(
            r"^(?:const )?(?:CArray<)?([\w ]+(?:<\w+>)?)(?:, (\d+))?", argument.type
        )[0]
        if ndim and not raw and not sees_dimensions:
            ndim = 1  # so that one build serves every shape
        declaration = f"raw {letter} {name}" if raw else f"{letter} {name}"
        typed.append((declaration, output, dtypes[c_type], int(ndim) if ndim else None))
    return tuple(typed)


@lru_cache(maxsize=4096)
def _cached(
    name: str, texts: Texts, parameters: tuple[TypedParameter, ...], options: tuple[str, ...]
) -> TrialBuild | None:
    """From the disk if it is there, and then CuPy is not even imported."""

    def write(path: Path) -> None:
        build = _build(name, dict(texts), parameters, options)
        path.write_text(json.dumps(build), encoding="utf-8")

    try:
        key = f"{_installed()} {prelude.digest()} {name} {texts} {parameters} {options}"
        path = cached(key, ".json", write)
    except _NoNvrtc:
        return None
    return TrialBuild(*json.loads(path.read_text(encoding="utf-8")))


def _build(
    name: str, texts: dict[str, str], parameters: Sequence[TypedParameter], options: Sequence[str]
) -> TrialBuild:
    if not nvrtc.available():
        raise _NoNvrtc
    h100 = ["-arch=sm_90", "--ptxas-options=-v", *nvrtc.no_cache()]
    if "tuned" in texts:
        text, expression, flags = nvrtc.HALF + texts["tuned"], name, nvrtc.options(texts["tuned"])
    else:
        options = nvrtc.with_prelude(prelude.as_one_text(texts), *options)
        flags = [*private_cupy.cupy_options(*options), nvrtc.DEVICE_BY_DEFAULT]
        text, expression = texts.get("code", ""), name
        if "code" not in texts:
            text, expression = private_cupy.cupy_kernel_text(name, texts, parameters), ""
    try:
        done = nvrtc.compile_text(text, expression, h100 + flags, name)
    except CompileError as error:
        if "pip install" in error.log.partition("\n")[0]:  # include/crt/mma.h found no header
            raise _NoNvrtc from None
        try:  # a refusal counts only if this NVRTC knows an H100, and finds CUDA's headers
            nvrtc.compile_text(
                "#include <cuda_fp16.h>\n", "", [*h100, *private_cupy.cupy_options()]
            )
        except CompileError:
            raise _NoNvrtc from None
        return TrialBuild(False, error.log, text)
    entries = "".join(re.findall(r"\.entry [^{]*\{", done.ptx))
    return TrialBuild(True, done.log, entries=entries, symbol=done.symbol)


@cache
def _installed() -> str:
    """Something that changes with CuPy or CUDA."""
    cupy, torch = map(importlib.util.find_spec, ("cupy", "torch"))  # torch brings NVRTC
    if not cupy:
        raise _NoNvrtc
    return str([(x.origin, os.stat(x.origin).st_mtime) for x in (cupy, torch) if x and x.origin])
