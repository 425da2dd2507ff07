"""Fast mode: the library's own loops on the CPU, optimised, unchecked, on torch's threads."""

import ctypes
import os
import re
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.diagnostics.errors import compile_error
from th2aten_cuda.launch import PROCESS, Buffer, Launch
from th2aten_cuda.source import WRAPPER, source

FLAGS = ("-O3", "-fno-trapping-math", "-fwrapv", "-DHOST_FAST")
GCC = ("-fno-tree-loop-distribute-patterns",)  # or it clears a few totals with a slow memset
HEAD = '#include "cuda.h"\n' + source("half.cuh")
ENTRY = """using HostTask = void(long long first, long long end, void* data);
struct alignas(16) HostJob {  // the arguments follow it
  unsigned blocks, threads;
  int (*parallel_for)(long long first, long long end, long long grain, HostTask*, void* data);
};
static void host_run_some(long long first, long long end, void* data) {
  const HostJob* job = (HostJob*)data;
  const char* arguments = (const char*)(job + 1);
  host::each_thread(job->blocks, job->threads, first, end, [=] { host::call(&%s, arguments); });
}
HOST_EXPORT void host_run(HostJob* job) {
  if (job->parallel_for) job->parallel_for(0, job->blocks, 1, host_run_some, job);
  else host_run_some(0, job->blocks, job);
}
"""
GRAIN = 2**15  # elements that are worth waking the threads for
CHECKS = "integer-divide-by-zero,float-cast-overflow,shift-exponent,return,unreachable"
# In a listing: a guard; a C++ name; a trap; x86's division, which the least integer over -1 stops.
GUARDED = r"__ubsan|__tsan_(?!init|func)|\b_?_Z|\b(?:ud[12]\w?|brk|idiv\w?)\b"
# The C library follows a pointer with no guard.
FOLLOWS = r"\b_*(?:mem\w+|str(?![bh]?\b)\w+|free|sincos|frexp|modf|remquo|nan)f?\b"
PROBING = """
#define inline  // a function that is inline and still there must be one that calls itself
#undef __device__
#define __device__ __inline__
// clang would drop a copy that is sure to overrun.
#define memcpy(to, from, n) \\
  ((n) > sizeof *(to) || (n) > sizeof *(from) ? __builtin_trap() : void(), memcpy(to, from, n))
"""


def prepare(launch: Launch) -> Callable[[tuple[Any, ...]], None]:
    from th2aten_cuda.private_torch import parallel_for  # a whole program runs without torch

    run = _load(launch.source, launch.name, launch.title, launch.grids != "exact").host_run
    blocks = min(launch.grid[0], 2**31) if launch.grids == "exact" else 1
    count = max(field.layout.count for field in launch.given if isinstance(field, Buffer))
    # Threads of our own would compete with torch's, which spin after each of its ops.
    alone, together = (struct.pack("IIP", blocks, launch.block[0], f) for f in (0, parallel_for()))
    shared, pack = blocks > 1 and count > GRAIN, launch.pack

    def start(given: tuple[Any, ...]) -> None:
        # A fork has none of its parent's threads.
        run((together if shared and os.getpid() == PROCESS else alone) + pack(given))

    return start


@cache
def is_safe_unchecked(probe: str, pointers: bool) -> bool:
    """Whether a user's functor, which has no loop, can run unchecked.

    The compiler is asked to guard all that could crash or differ from a GPU. It must find nothing
    to guard, and leave no call but to the maths library. Otherwise it is a case for checked mode.
    """
    if not probe:
        return False
    tool = compiler()
    checks = f"-fsanitize={CHECKS}" + (",thread,null" if pointers else "")
    asked = (
        ("-Xclang", f"{checks},array-bounds")
        if tool.defines("__clang__")
        else (f"{checks},bounds",)
    )
    flags = ("-S", "-g0", "-O1", "-fwrapv", "-DHOST_FAST", "-Werror=uninitialized", *asked)
    code = HEAD + PROBING + probe
    unsafe = GUARDED + (f"|{FOLLOWS}" if pointers else "")

    def build(path: Path) -> None:
        listing = path.with_suffix(".s")
        failed = tool.compile(code, *flags, "-o", listing).returncode
        found = failed or re.search(unsafe, listing.read_text(errors="replace"))
        path.write_text("no" if found else "yes")

    return cached(tool.key(flags, code + unsafe), ".txt", build).read_text() == "yes"


@cache
def _load(text: str, name: str, title: str, one_thread: bool) -> Any:
    tool = compiler()
    code = ("#define ONE_THREAD\n" if one_thread else "") + HEAD + text + WRAPPER + ENTRY % name
    flags = FLAGS + (() if tool.defines("__clang__") else GCC)
    flags += ("-mprefer-vector-width=512",) if tool.defines("__AVX512F__") else ()

    def build(path: Path) -> None:
        done = tool.compile(code, *flags, *tool.linking, "-o", path)
        if done.returncode:
            raise compile_error(title, text, done.stderr)

    return ctypes.CDLL(str(cached(tool.key(flags, code), tool.suffix, build)))
