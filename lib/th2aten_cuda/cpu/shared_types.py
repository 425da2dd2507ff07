"""Asks the compiler for the element type and the extents of each shared array.

Only those who look at values need them, so it is a compilation of its own. Each declaration is
followed by a pointer to a function whose symbol spells out the type, as in cuda/signature.cuh.
"""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from th2aten_cuda import signature
from th2aten_cuda.cache import cached
from th2aten_cuda.cpu.program import PIECES, SHARED, Program, as_cpp_file, shared_declarations
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.source import without_comments

PREFIX = "host_type_of_"
TEMPLATES = """
struct __half; struct __half2; struct __nv_bfloat16; struct __nv_bfloat162;
namespace th2aten_signature {
TH2ATEN_ITEM(float16, FLOAT, 2) TH2ATEN_ITEM(__half, FLOAT, 2) TH2ATEN_ITEM(__half2, FLOAT, 2)
TH2ATEN_ITEM(bfloat16, BFLOAT, 2) TH2ATEN_ITEM(__nv_bfloat16, BFLOAT, 2)
TH2ATEN_ITEM(__nv_bfloat162, BFLOAT, 2)
template <long long...> void spelled();
template <class T, long long... E> struct Shape {
  static constexpr auto of = &spelled<code<T>, E...>;
};
template <class T, size_t N, long long... E> struct Shape<T[N], E...> : Shape<T, E..., N> {};
// What program.py makes of an `extern` array. Its first extent comes with the launch.
template <class T> struct Shape<T* const> : Shape<T, 0> {};
template <class T> struct Shape<T (&)[]> : Shape<T, 0> {};
}
"""
PROBE = "; static auto {0}{1} __attribute__((used)) = th2aten_signature::Shape<decltype({1})>::of"
SPELLED = re.compile(rf"(?m)^(\S*{PREFIX}\S*):.*\n\s*\.(?:quad|xword)\s+(\S+)")


class SharedType(NamedTuple):
    name: str
    element: signature.ParameterType
    extents: tuple[int, ...]  # the first is 0 for an `extern` array


@lru_cache(maxsize=64)
def shared_types(kernel: Program) -> dict[str, SharedType]:
    """By `Variable.symbol`. An array is left out if a macro or a struct hides its declaration."""
    names = {variable.name for variable in kernel.variables if variable.space == "shared"}
    declared = shared_declarations(kernel.build.source)
    names |= {name for name, line in declared.items() if "extern" in line}
    if not names & declared.keys():
        return {}

    def probed(found: re.Match[str]) -> str:
        if found.lastgroup == "macro":
            return SHARED.sub(probed, found[0])
        is_whole = not found.string.startswith("{", found.end())
        own = [name for name in shared_declarations(found[0]) if name in names and is_whole]
        return found[0] + "".join(PROBE.format(PREFIX, name) for name in own)

    code = as_cpp_file(TEMPLATES + PIECES.sub(probed, without_comments(kernel.build.source)))
    code += f"auto host_instance = &::{kernel.build.name};"

    def ask(path: Path) -> None:
        done = compiler().compile(code, "-S", "-w", "-Wno-narrowing", "-o", path)
        found = [] if done.returncode else SPELLED.findall(path.read_text("utf-8", "replace"))
        path.write_text(json.dumps(found), encoding="utf-8")

    types = {}
    for probe, spelled in json.loads(cached(compiler().key(code), ".json", ask).read_bytes()):
        element, *extents = map(int, re.findall(r"Lx(\d+)E", spelled))
        for name in names:
            own = f"{len(PREFIX + name)}{PREFIX}{name}"
            if own in probe:
                symbol = re.sub("^__Z", "_Z", probe.replace(own, f"{len(name)}{name}"))
                types[symbol] = SharedType(name, signature.decode(element), tuple(extents))
    return types
