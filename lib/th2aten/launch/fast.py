"""Fast mode: the library's own loops on the CPU, optimised, unchecked, on torch's many threads."""

import contextlib
import ctypes
import os
import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from th2aten.launch import SLOT, Buffer, Launch
from th2aten.launch.cache import cached
from th2aten.launch.cpu import compiler
from th2aten.launch.messages.errors import compile_error
from th2aten.launch.source import WRAPPER, source

FLAGS = ("-O3", "-fno-trapping-math", "-fwrapv", "-DHOST_FAST")
GCC = ("-fno-tree-loop-distribute-patterns",)  # or it clears a few totals with a slow memset
HEAD = '#include "cuda.h"\n' + source("half.cuh")
ENTRY = """HOST_EXPORT
void host_run(const char* arguments, unsigned blocks, unsigned size, unsigned first, unsigned end) {
  host::each_thread(blocks, size, first, end, [=] { host::call(&%s, arguments); });
}
"""
GRAIN = 2**17  # elements that are worth waking a thread for
CHECKS = "integer-divide-by-zero,float-cast-overflow,shift-exponent,return,unreachable"
GUARDED = r"__ubsan|__tsan_(?!init|func)|\b_?_Z|\b(?:ud[12]\w?|brk)\b"  # _Z begins a C++ name


def prepare(launch: Launch) -> Callable[[tuple[Any, ...]], None]:
    kernel = _load(launch.source, launch.name, launch.grids != "exact")
    room = ctypes.c_char * (SLOT * len(launch.arguments))
    blocks = min(launch.grid[0], 2**31) if launch.grids == "exact" else 1
    count = max(field.layout.count for field in launch.given if isinstance(field, Buffer))
    most_threads = min(blocks, count // GRAIN)

    def start(given: tuple[Any, ...]) -> None:
        arguments = room()
        launch.pack_into(arguments, given)
        if most_threads < 2 or torch.get_num_threads() == 1:
            return kernel(arguments, blocks, launch.block[0], 0, blocks)
        work = partial(kernel, arguments, blocks, launch.block[0])
        _share(work, blocks, min(most_threads, torch.get_num_threads()), given)

    return start


def _share(work: Callable[[int, int], None], blocks: int, threads: int, keep: object) -> None:
    """Threads take ranges of blocks until none is left, so a slow one holds up no other."""
    size = -(-blocks // (4 * threads))
    firsts = iter(range(0, blocks, size))

    def take(keep: object) -> None:  # it holds the arrays, should the caller be interrupted
        for first in firsts:
            work(first, min(first + size, blocks))

    helpers: list[Future[None]] = []
    try:
        with contextlib.suppress(RuntimeError):  # while Python exits, no thread can start
            helpers += (_pool(os.getpid()).submit(take, keep) for _ in range(threads - 1))
        take(keep)
    finally:
        wait([helper for helper in helpers if not helper.cancel()])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process: a fork has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "th2aten")


@cache
def is_harmless(probe: str, trust: str) -> bool:
    """Whether a user's functor, which has no loop, can run unchecked.

    The compiler is asked to guard all that could crash or differ from a GPU. It must find nothing
    to guard, and leave no call but to the maths library. Otherwise it is a case for plain mode.
    """
    if not probe:
        return False
    tool = compiler()
    checks = f"-fsanitize={CHECKS}" + ",thread,null" * (trust == "pointers")
    asked = (
        ("-Xclang", f"{checks},array-bounds")
        if tool.defines("__clang__")
        else (f"{checks},bounds",)
    )
    flags = ("-S", "-g0", "-O1", "-fwrapv", "-DHOST_FAST", *asked)
    # A function that is inline and still there must be one that calls itself.
    code = f"{HEAD}#define inline\n#undef __device__\n#define __device__ __inline__\n{probe}"

    def build(path: Path) -> None:
        listing = path.with_suffix(".s")
        failed = tool.compile(code, *flags, "-o", listing).returncode
        doubt = failed or re.search(GUARDED, listing.read_text(errors="replace"))
        path.write_text("no" if doubt else "yes")

    return cached(tool.key(flags, code), ".txt", build).read_text() == "yes"


@cache
def _load(text: str, name: str, one_thread: bool) -> Any:
    tool = compiler()
    code = "#define ONE_THREAD\n" * one_thread + HEAD + text + WRAPPER + ENTRY % name
    flags = FLAGS + GCC * (not tool.defines("__clang__"))

    def build(path: Path) -> None:
        done = tool.compile(code, *flags, *tool.linking, "-o", path)
        if done.returncode:
            raise compile_error(name, text, done.stderr)

    kernel = ctypes.CDLL(str(cached(tool.key(flags, code), tool.suffix, build))).host_run
    kernel.argtypes, kernel.restype = (ctypes.c_void_p, *[ctypes.c_uint] * 4), None
    return kernel
