"""Builds and loads native/, and mirrors its structs."""

import ctypes
import hashlib
import os
import re
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.toolchain import Compiler, compiler
from th2aten_cuda.files import CPU_RUNTIME

NATIVE = Path(__file__).with_name("native")
lock = threading.RLock()  # the library keeps the running warp in static variables
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]


@cache
def _headers() -> str:
    return "".join(path.read_text(encoding="utf-8") for path in sorted(NATIVE.iterdir()))


def names(listing: str) -> dict[str, int]:
    """One of instruction.h's lists, with the number of each name."""
    text = re.split(r"(?<!\\)\n", _headers().partition(f"#define {listing}(_)")[2])[0]
    return {name: k for k, name in enumerate(re.findall(r"_\((\w+)\)", text))}


@cache
def record_type(name: str) -> np.dtype:
    """A struct whose fields are all `double`, or all 64-bit integers."""
    body = re.sub("//.*", "", _headers()).partition(f"struct {name} {{")[2].partition("};")[0]
    fields = re.findall(r"(\w+)(?:\[(\d+)\])?\s*[,;]", body)
    kind = "f8" if "double" in body else "i8"
    return np.dtype([(field, kind, (int(n),) if n else ()) for field, n in fields])


def _fields(kind: Any, fields: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in fields.split()]


class Operand(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int, "kind flags number other"),
        *(("halves", ctypes.c_int * 2), ("value", ctypes.c_int64)),
    )


class Instruction(ctypes.Structure):
    _fields_ = (
        ("modifiers", ctypes.c_uint64),
        *_fields(
            ctypes.c_int, "opcode uniform guard space width shape comparison to source outputs"
        ),
        *(("predicates", ctypes.c_int * 5), ("operands", Operand * 5)),
        *_fields(ctypes.c_int, "waits loop last test low_test"),
    )


class Kernel(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int64, "instructions tests count loops test_count registers"),
        ("banks", ctypes.c_int64 * 2 * 8),
        *_fields(ctypes.c_int64, "spans span_count shared_bytes local_bytes"),
        *(("grid", ctypes.c_int64 * 3), ("block", ctypes.c_int64 * 3), ("worst", ctypes.c_int64)),
    )


class Cost(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int, "unit writes reads"),
        *_fields(ctypes.c_float, "issue stall busy latency misses"),
    )


class Sm(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int64, "costs spent blocks warmth count distinct at_once most"),
        *_fields(ctypes.c_double, "cycle start_ns between_starts_ns pass_ns l1_lines"),
        *_fields(ctypes.c_double, "shared_ns l1_ns l2_ns memory_ns"),
        *_fields(ctypes.c_double, "load_sector_ns load_line_ns store_sector_ns"),
        *_fields(ctypes.c_double, "ns steady_ns longest_life"),
    )


class Owned(ctypes.Structure):
    """The head of an object that the library has made, and frees when this goes."""

    _free = ""

    @property
    def address(self) -> int:
        return ctypes.addressof(self)

    def __del__(self) -> None:
        getattr(library(), self._free)(self.address)


class Block(Owned):
    _fields_ = _fields(ctypes.c_int64, "number warps steps requests finished skipped doubts strays")
    _free = "free_block"


class Layer(Owned):
    _fields_ = (("below", ctypes.c_int64),)
    _free = "free_layer"


class L2(Owned):
    _fields_ = (
        *_fields(ctypes.c_double, "kept_bytes at_once brought_in atomics float_atomics swaps"),
        ("warmth", ctypes.c_int64),
    )
    _free = "free_l2"


def build(tool: Compiler) -> Path:
    flags = "-O2", "-ftree-vectorize", "-fno-trapping-math", "-I", NATIVE, "-I", CPU_RUNTIME

    def link(path: Path) -> None:
        done = tool.compile("#include <estimator.cpp>\n", *flags, *tool.linking, "-o", path)
        if done.returncode:
            raise RuntimeError(f"{tool.name} cannot build the estimator:\n{done.stderr}")

    return cached(tool.key(hashlib.sha256(_headers().encode()).hexdigest()), tool.suffix, link)


@cache
def library() -> ctypes.CDLL:
    """Every argument and result of its functions is a 64-bit integer or an address."""
    loaded = ctypes.CDLL(str(build(compiler())))
    for name, parameters in re.findall(r"HOST_EXPORT \S+ (\w+)\((.*?)\)", _headers()):
        function = getattr(loaded, name)
        function.argtypes = [ctypes.c_int64] * (parameters.count(",") + bool(parameters))
        function.restype = ctypes.c_int64
    return loaded


def check_memory() -> None:
    if library().ran_out_of_memory():
        raise MemoryError("There is too little memory to follow this kernel")
