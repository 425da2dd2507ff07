"""Compiles a kernel as a GPU machine would, to see if it does and what it becomes. Needs no GPU.

The text comes from CuPy's own generator, and not from ours, since its faults are what we look for.
"""

import base64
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
from th2aten_cuda.source import labelled

Texts = tuple[tuple[str, str], ...]
# Such as "raw T x"; if it is an output; its dtype; its ndim, or None for a number; if it is dense.
TypedParameter = tuple[str, bool, np.dtype, int | None, bool]
OUTSIDE_MACROS = "preamble", "operation", "loop_prep", "after_loop", "map_expr"  # in CuPy's text


class TrialBuild(NamedTuple):
    compiled: bool
    log: str
    text: str = ""  # what did not compile
    ptx: str = ""
    symbol: str = ""  # of the kernel, if `ptx` may have others
    cubin: str = ""  # in base64


class _NoNvrtc(Exception):
    pass


def trial_build(launch: Launch, arch: int = 90, exactly: bool = False) -> TrialBuild | None:
    """None if there is no NVRTC that works. Unless `exactly`, one build serves many layouts."""
    if not (call := launch.cupy):  # a functor in a loop of ours
        return _cached(launch.name, (("tuned", launch.source),), (), (), arch)
    options = (*call.options, "-ftz=true") if call.texts else ()  # a program has no texts, nor CuPy
    if not call.parameters:  # a raw kernel
        return _cached(launch.name, (("code", launch.source),), (), options, arch)
    if (
        exactly and call.cub
    ):  # CuPy's text for that needs a GPU, so this is cupy_loops.cuh's likeness
        return _cached(launch.name, (("tuned", f"#define AS_CUB\n{launch.source}"),), (), (), arch)
    name = f"{launch.title}_pass1" if call.cub else launch.title  # as CuPy names it
    texts = tuple(
        (label, labelled(label, text) if exactly and text and label in OUTSIDE_MACROS else text)
        for label, text in call.texts
    )
    return _cached(name, texts, _typed_parameters(launch, call, exactly), options, arch)


def _typed_parameters(launch: Launch, call: CupyCall, exactly: bool) -> tuple[TypedParameter, ...]:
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
        if ndim and not (raw or sees_dimensions or exactly):
            ndim = 1  # so that one build serves every shape
        declaration = f"raw {letter} {name}" if raw else f"{letter} {name}"
        members = argument.fields[-1]  # of cupy.cuh's CArray: its size, and whether it is dense
        dense = not (exactly and isinstance(members, bytes)) or bool(members[8])
        typed.append((declaration, output, dtypes[c_type], int(ndim) if ndim else None, dense))
    return tuple(typed)


@lru_cache(maxsize=4096)
def _cached(
    name: str,
    texts: Texts,
    parameters: tuple[TypedParameter, ...],
    options: tuple[str, ...],
    arch: int,
) -> TrialBuild | None:
    """From the disk if it is there, and then CuPy is not even imported."""

    def write(path: Path) -> None:
        build = _build(name, dict(texts), parameters, options, arch)
        path.write_text(json.dumps(build), encoding="utf-8")

    try:
        key = f"{_installed()} {prelude.digest()} {nvrtc.HALF} {name} {texts} {parameters}"
        path = cached(f"{key} {options} {arch}", ".json", write)
    except _NoNvrtc:
        return None
    return TrialBuild(*json.loads(path.read_text(encoding="utf-8")))


def _for_nvrtc(
    name: str, texts: dict[str, str], parameters: Sequence[TypedParameter], options: Sequence[str]
) -> tuple[str, str, list[str]]:
    """The text, the name expression and the options."""
    if "tuned" in texts:
        return nvrtc.HALF + texts["tuned"], name, nvrtc.options(texts["tuned"])
    options = nvrtc.with_prelude(prelude.as_one_text(texts), *options)
    flags = [*private_cupy.cupy_options(*options), nvrtc.DEVICE_BY_DEFAULT]
    if "code" in texts:
        return texts["code"], name, flags
    return private_cupy.cupy_kernel_text(name, texts, parameters), "", flags


def _build(
    name: str,
    texts: dict[str, str],
    parameters: Sequence[TypedParameter],
    options: Sequence[str],
    arch: int,
) -> TrialBuild:
    if not nvrtc.available():
        raise _NoNvrtc
    card = [f"-arch=sm_{arch}", "-lineinfo", "--ptxas-options=-v", *nvrtc.no_cache()]
    text, expression, flags = _for_nvrtc(name, texts, parameters, options)
    try:
        done = nvrtc.compile_text(text, expression, card + flags, name)
    except CompileError as error:
        if "pip install" in error.log.partition("\n")[0]:  # include/crt/mma.h found no header
            raise _NoNvrtc from None
        try:  # a refusal counts only if this NVRTC knows the card, and finds CUDA's headers
            nvrtc.compile_text(
                "#include <cuda_fp16.h>\n", "", [*card, *private_cupy.cupy_options()]
            )
        except CompileError:
            raise _NoNvrtc from None
        return TrialBuild(False, error.log, text)
    cubin = base64.b64encode(done.cubin).decode()
    return TrialBuild(True, done.log, "", done.ptx, done.symbol or name, cubin)


@cache
def _installed() -> str:
    """Something that changes with CuPy or CUDA."""
    cupy, torch = map(importlib.util.find_spec, ("cupy", "torch"))  # torch brings NVRTC
    if not cupy:
        raise _NoNvrtc
    return str([(x.origin, os.stat(x.origin).st_mtime) for x in (cupy, torch) if x and x.origin])
