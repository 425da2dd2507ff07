"""Has g++ read include/cuda.h once. Reading it is most of the time that a small kernel takes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.toolchain import FLAGS, FOLDERS, Compiler


def compile(
    tool: Compiler, code: str, flags: Sequence[str], *more: object
) -> CompletedProcess[str]:
    """`tool.compile`, for code that begins by including cuda.h.

    A failure is always the plain build's, since g++ may refuse a header that it precompiled.
    """
    if sys.platform == "linux" and not tool.defines("__clang__"):
        header = "-fpch-preprocess", "-include", _header(tool, flags).with_suffix("")
        if not (done := tool.compile(code, *flags, *header, *more)).returncode:
            return done
    return tool.compile(code, *flags, *more)


def _header(tool: Compiler, flags: Sequence[str]) -> Path:
    def build(path: Path) -> None:
        path.touch()  # it stays empty if the flags are bad, which the plain build will say
        (source := path.with_name("first.h")).write_text("#include <cuda.h>\n", encoding="utf-8")
        how = [flag for flag in flags if flag != "-S"]
        tool.run(*FLAGS, *FOLDERS, *how, "-x", "c++-header", source, "-o", path)

    return cached(tool.key(FOLDERS, flags), ".h.gch", build)
