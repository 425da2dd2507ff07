"""Fast mode: the library's own loops on the CPU, optimised and unchecked."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from th2aten.launch import SLOT, Launch
from th2aten.launch.cache import cached
from th2aten.launch.cpu import compiler
from th2aten.launch.errors import compile_error
from th2aten.launch.source import WRAPPER, source

FLAGS = ("-O3", "-fno-trapping-math", "-DHOST_FAST")
HEAD = '#include "cuda.h"\n' + source("half.cuh")
ENTRY = """HOST_EXPORT void host_run(const char* arguments, unsigned blocks, unsigned threads) {
  host::each_thread(blocks, threads, [=] { host::call(&%s, arguments); });
}
"""


def prepare(launch: Launch) -> Callable[[tuple[Any, ...]], None]:
    kernel = _load(launch.source, launch.name, launch.grids != "exact")
    room = ctypes.c_char * (SLOT * len(launch.arguments))

    def start(given: tuple[Any, ...]) -> None:
        arguments = room()
        launch.pack_into(arguments, given)
        kernel(arguments, launch.grid[0], launch.block[0])

    return start


@cache
def _load(text: str, name: str, one_thread: bool) -> Any:
    tool = compiler()
    code = "#define ONE_THREAD\n" * one_thread + HEAD + text + WRAPPER + ENTRY % name

    def build(path: Path) -> None:
        done = tool.compile(code, *FLAGS, *tool.linking, "-o", path)
        if done.returncode:
            raise compile_error(name, text, done.stderr)

    kernel = ctypes.CDLL(str(cached(tool.key(FLAGS, code), tool.suffix, build))).host_run
    kernel.argtypes, kernel.restype = (ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint), None
    return kernel
