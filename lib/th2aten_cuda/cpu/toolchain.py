"""The C++ compiler that builds kernels for the CPU."""

import hashlib
import os
import platform
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from th2aten_cuda.files import CPU_HEADERS, CPU_RUNTIME, STD_HEADERS

FLAGS = (
    *("-std=c++17", "-fPIC", "-fvisibility=hidden", "-nostdinc++", "-fsigned-char"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-strict-aliasing"),
    *("-fno-math-errno", "-ffp-contract=off", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
)
FOLDERS = "-I", CPU_HEADERS, "-I", STD_HEADERS
NATIVE = "-mcpu=native" if platform.machine().lower() in ("arm64", "aarch64") else "-march=native"
# Older compilers lack some of what the checked mode needs.
PROBE = """#include <math.h>
#if defined(__clang__) ? __clang_major__ < 14 : __GNUC__ < 11
#error too old
#endif
"""


class Compiler(NamedTuple):
    name: str
    command: tuple[str, ...]
    tuning: tuple[str, ...]  # for which processor, or which system
    macros: str  # its version and the processor's features: a home folder can be shared

    def defines(self, macro: str) -> bool:
        return f"#define {macro} " in self.macros

    @property
    def suffix(self) -> str:
        return ".dll" if self.defines("_WIN32") else ".so"

    @property
    def linking(self) -> tuple[str, ...]:
        """ctypes does not look on the PATH for MinGW's runtime, so a DLL must hold it."""
        mingw = self.defines("__MINGW32__") and self.name != "zig"
        return ("-shared", "-static") if mingw else ("-shared",)

    def key(self, *more: object) -> str:
        """All that decides what it builds from `more`."""
        return f"{self.macros} {FLAGS} {_headers()} {more}"

    def run(self, *arguments: object, code: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *self.tuning, *map(str, arguments)],
            input=code,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape" if "-E" in arguments else "replace",
            env={**os.environ, "LC_ALL": "C"},  # its messages are read
        )

    def compile(self, code: str, *arguments: object) -> subprocess.CompletedProcess[str]:
        return self.run(*FLAGS, *FOLDERS, *arguments, "-x", "c++", "-", code=code)


@cache
def _headers() -> str:
    files = sorted([*CPU_HEADERS.rglob("*"), *CPU_RUNTIME.glob("*"), *STD_HEADERS.glob("*")])
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.is_file())).hexdigest()


def find(name: str, *tuning: str) -> Compiler | None:
    """The compiler of that name, if it works."""
    # `zig c++` would first build a C++ library that no kernel needs.
    zig = (sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=undefined")
    tool = Compiler(name, zig if name == "zig" else (name,), tuning, "")
    try:
        probe = tool.compile(PROBE, "-E", "-dM")
    except OSError:
        return None
    macros = "\n".join(sorted(probe.stdout.splitlines()))
    return None if probe.returncode else tool._replace(macros=macros)


@cache
def compiler() -> Compiler:
    """The system's `c++` if it works, else the `ziglang` wheel. TH2ATEN_CXX overrides that."""
    chosen = os.environ.get("TH2ATEN_CXX")
    names = [chosen] if chosen else ["c++", "zig"]
    for name in names:
        if tool := find(name, NATIVE):
            return tool
    fix = "Unset TH2ATEN_CXX" if chosen else "Run `pip install ziglang`"
    raise RuntimeError(
        f"No C++ compiler works (tried {' and '.join(names)}; g++ 11 or clang 14 will do). {fix}."
    )
