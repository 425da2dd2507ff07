"""Builds a user's kernel for the CPU, with the checks of runtime/ compiled in."""

import ctypes
import json
import re
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from th2aten_cuda import signature
from th2aten_cuda.cache import cached
from th2aten_cuda.cpu import assembly, call_graph, conditionals, name_clashes, precompiled, shifts
from th2aten_cuda.cpu.toolchain import Compiler, compiler
from th2aten_cuda.diagnostics.errors import compile_error
from th2aten_cuda.files import CPU_RUNTIME
from th2aten_cuda.source import COMMENT_OR_LITERAL, WRAPPER, lines_of, source, without_comments

CHECKS = "alignment,integer-divide-by-zero,float-cast-overflow,shift-exponent,return"
LARGEST_FRAME = 4_000_000  # bytes; job.py leaves more than that below the last stack
EITHER = ("-S", "-g1", "-fno-finite-loops", "-fno-optimize-sibling-calls")
GCC = (
    *(f"-fsanitize=thread,bounds,{CHECKS}", "--param=tsan-distinguish-volatile=1"),
    *("-fsanitize-recover=float-cast-overflow", f"-Werror=frame-larger-than={LARGEST_FRAME}"),
    *("-fno-section-anchors", "-fno-tree-loop-distribute-patterns", "-fno-tree-sink"),
    *("-fno-tree-vectorize", "-fno-reorder-blocks-and-partition", "-fno-ipa-icf"),
    "-fno-elide-constructors",  # or it does not check a struct that a call takes or returns
    "-fpeel-loops",  # with which small arrays stay in registers all the same
    *("-fno-crossjumping", "-fno-tree-tail-merge"),  # two lines must not share a call
    "-gstatement-frontiers",  # or a line that only calls an inlined helper leaves no trace
)
# Each cast of a float to an integer keeps an instruction of its own: see runtime/casts.h.
CASTS_APART = (
    *("-fno-tree-fre", "-fno-tree-pre", "-fno-code-hoisting", "-fno-tree-dominator-opts"),
    *("-fno-tree-loop-im", "-fno-move-loop-invariants", "-fno-gcse", "-fno-thread-jumps"),
    "-fno-peel-loops",
)
CLANG = (  # -Xclang, since its driver refuses sanitizers on systems that lack their libraries
    *("-Xclang", f"-fsanitize=thread,array-bounds,{CHECKS}"),
    *("-Xclang", f"-fsanitize-recover=array-bounds,{CHECKS.removesuffix(',return')}"),
    *("-mllvm", "-tsan-distinguish-volatile", "-mllvm", "-tsan-instrument-read-before-write"),
    *(f"-Wframe-larger-than={LARGEST_FRAME}", "-Werror=frame-larger-than", "-Wno-c++11-narrowing"),
    *("-fno-strict-float-cast-overflow", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-mllvm", "-simplifycfg-sink-common=false", "-mllvm", "-simplifycfg-hoist-common=false"),
    *("-mllvm", "-enable-tail-merge=false"),
)
# A lane may bring an unset variable to a shuffle. clang would conclude that no lane gets there.
CHECKED_CLANG = ("-O2", "-ftrivial-auto-var-init=pattern")
# A traced build shows every access as it was written, and every branch that a thread takes.
TRACED_GCC = ("-O0", "-fsanitize-coverage=trace-pc", "-fstack-reuse=none")
TRACED_CLANG = (
    *("-O0", "-Xclang", "-fsanitize-coverage-type=2", "-Xclang", "-fsanitize-coverage-trace-pc"),
    *("-Xclang", "-fsanitize-coverage-no-prune"),
)

OVERFLOWS = ("-fsanitize=signed-integer-overflow", "-fsanitize-recover=signed-integer-overflow")
RUNTIME_FLAGS: tuple[str, ...] = ("-O2",)

HEAD = "#include <cuda.h>\n" + source("half.cuh") + signature.BEFORE
ENTRY = f"""#undef call
#undef arguments
#undef of
extern "C" {{
void host_thread() {{ host::call(&::%s, host_launch.arguments); }}
const void* host_table[] = {{(void*){assembly.TABLE}}};
void (*host_parameters)() = &%s;
}}
"""
SHARED = re.compile(r'(?:\b(?:static|extern|alignas)\b[^;{}#=/"]*?)?\b__shared__\b[^;{]*')
ALIGNMENT = r"\b(?:alignas|__align__)\s*\((?:[^()]|\([^()]*\))*\)"
# A declaration ends with the macro that it is in, and there is none in a comment or a string.
PIECES = re.compile(
    rf"{COMMENT_OR_LITERAL.pattern}|(?P<macro>#[ \t]*define(?:\\\r?\n|.)*)|{SHARED.pattern}"
)
# Checked mode has one thread of the system's, so such a variable is an ordinary static one.
THREAD_LOCAL = re.compile(
    rf"{COMMENT_OR_LITERAL.pattern}|(?P<word>\b(static +)?thread_local( +static)?\b)"
)
# The copying that a compiler writes for a struct is put down to this line. Its caller's says more.
TYPE = re.compile(r"(?!.*__device__)\s*(template\s*<.*>\s*)?(typedef\s+)?(struct|class|union)\b")


class Build(NamedTuple):
    """What is to be built. It needs no launch shape and no arguments."""

    source: str
    name: str
    title: str
    one_thread: bool = False
    pointers: bool = True  # without them, there is no access to check
    traced: bool = False  # for the sanitizer and the simulator
    overflows: bool = False  # a traced build that also reports signed overflow


class Variable(NamedTuple):
    name: str
    space: str  # "shared", "global" or "constant"
    symbol: str  # the same in each build of a source
    read_only: bool
    address: int
    size: int


class Program:
    """A loaded library, and what its table says."""

    def __init__(self, build: Build, path: Path | None = None) -> None:
        self.path = path or library(build, compiler())
        try:
            self.library = ctypes.CDLL(str(self.path))
        except OSError as error:  # it calls a function that is only declared
            raise compile_error(build.title, build.source, str(error)) from None
        self.library.host_address.restype = self.library.host_new_team.restype = ctypes.c_void_p
        table, self.dynamic_shared, self.printed, *now = map(self.library.host_address, range(5))
        self.block, self.element = map(ctypes.c_int64.from_address, now)  # where a launch is
        count = ctypes.c_uint64.from_address(table).value
        words = iter((ctypes.c_uint64 * count).from_address(table + 8))
        about = json.loads(ctypes.string_at(table + 8 + 8 * count))
        self.build, self.lines = build, lines_of(build.source)
        self.sites = {next(words): (label, line) for label, line in about["sites"]}
        self.variables = [
            Variable._make((*each, next(words), next(words))) for each in about["variables"]
        ]
        self.may_be_copied: bool = about["may_be_copied"]
        self.parameters = [signature.decode(code) for code in about["parameters"]]


load = cache(Program)


def library(build: Build, tool: Compiler) -> Path:
    """Compile to assembly, mark that up, and link it with the runtime."""
    code = "#define ONE_THREAD\n" if build.one_thread else ""
    code += as_cpp_file(build.source) + signature.AFTER
    code += ENTRY % (build.name, signature.probe(build.name))
    clang = tool.defines("__clang__")
    flags = [*EITHER, *(CLANG if clang else GCC), *_no_wide_registers(tool)]
    if not clang and tool.defines("__x86_64__"):
        flags.append(shifts.GCC_BY_CL)
    if build.traced:
        flags += TRACED_CLANG if clang else TRACED_GCC
    else:
        flags += CHECKED_CLANG if clang else ["-O2"]
    if not build.overflows:
        flags.append("-fwrapv")
    for flag in OVERFLOWS if build.overflows else ():
        flags += ["-Xclang", flag] if clang else [flag]

    def to_assembly(code: str, out: Path) -> CompletedProcess[str]:
        return (_with_clang if clang else _with_gcc)(tool, code, flags, out, build.traced)

    def link(path: Path) -> None:
        written = path.with_suffix(".s")
        done = to_assembly(code, written)
        if done.returncode and (other := name_clashes.renamed(code, done.stderr)) != code:
            again = to_assembly(other, written)
            done = done if again.returncode else again
        if not done.returncode:
            marked = assembly.marked_up(
                written.read_text(encoding="utf-8", errors="replace"),
                tool,
                {at: line for at, line in lines_of(build.source).items() if not TYPE.match(line)},
                set(shared_declarations(build.source)),
                build.traced,
                build.pointers,
            )
            written.write_text(marked, encoding="utf-8")
            done = tool.run(*tool.linking, written, _runtime(tool, build.traced), "-o", path)
        if done.returncode:
            raise compile_error(build.title, build.source, done.stderr)

    files = __file__, assembly.__file__, call_graph.__file__, conditionals.__file__, shifts.__file__
    builders = [Path(each).read_bytes() for each in files]
    return cached(tool.key(flags, build.pointers, code, builders, RUNTIME_FLAGS), tool.suffix, link)


def syntax_errors(text: str) -> str:
    """What the compiler says of a Launch's `source`, if it does not take it."""
    code, flags = as_cpp_file(text), ["-fsyntax-only"]
    flags += ["-Wno-c++11-narrowing"] if compiler().defines("__clang__") else []
    done = compiler().compile(code, *flags)
    if done.returncode and (other := name_clashes.renamed(code, done.stderr)) != code:
        done = compiler().compile(other, *flags)
    return done.stderr.replace(name_clashes.OWN, "") if done.returncode else ""


def as_cpp_file(source: str) -> str:
    """A Launch's `source`, as a C++ compiler must be given it."""
    text = PIECES.sub(_as_cpp, source)
    text = THREAD_LOCAL.sub(lambda found: "static" if found["word"] else found[0], text)
    return HEAD + text + WRAPPER


def _with_gcc(
    tool: Compiler, code: str, flags: list[str], out: Path, traced: bool
) -> CompletedProcess[str]:
    done = precompiled.compile(tool, code, flags, "-o", out)
    if done.returncode:
        return done
    first = out.read_text(encoding="utf-8", errors="replace")
    shifting = shifts.CHECK in first
    more = [*CASTS_APART] if not traced and "float_cast_overflow" in first else []
    more += [shifts.GCC_AS_WRITTEN] if not traced and shifting else []
    if mended := conditionals.mended(code, flags, tool):
        done = tool.compile(mended, *flags, *more, "-o", out)
    elif more:
        done = precompiled.compile(tool, code, [*flags, *more], "-o", out)
    if shifting and not done.returncode:
        text = out.read_text(encoding="utf-8", errors="replace")
        mend = shifts.saturated_on_x86 if tool.defines("__x86_64__") else shifts.saturated_on_arm
        wide = shifts.PICKS_A_HALF.search(first)
        if wide and "int128" in precompiled.compile(tool, code, flags, "-E").stdout:
            mend = shifts.refused
        out.write_text(mend(text), encoding="utf-8")
    return done


def _with_clang(
    tool: Compiler, code: str, flags: list[str], out: Path, traced: bool
) -> CompletedProcess[str]:
    if not traced:
        done = tool.compile(code, *flags, "-o", out)
        if done.returncode or shifts.CHECK.encode() not in out.read_bytes():
            return done
    llvm = out.with_suffix(".ll")
    done = tool.compile(code, *flags, "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", llvm)
    if done.returncode:
        return done
    text = llvm.read_text(encoding="utf-8")
    text = assembly.with_aligned_copies(text) if traced else text
    text = shifts.saturated_in_llvm(text) if shifts.CHECK in text else text
    llvm.write_text(text, encoding="utf-8")
    return tool.run("-fPIC", "-w", *flags, llvm, "-o", out)


def shared_declarations(text: str) -> dict[str, str]:
    """For each name that `__shared__` declares, the whole declaration."""
    pieces = PIECES.finditer(without_comments(text))
    found = [line for piece in pieces for line in SHARED.findall(piece[0])]
    return {name: line for line in found for name in re.findall(r"(\w+)\s*(?:\[|,|$)", line)}


def _as_cpp(declaration: re.Match[str]) -> str:
    """The two forms of `__shared__` that the macro in include/checked.h cannot cover."""
    if declaration.lastgroup == "macro":
        return SHARED.sub(_as_cpp, declaration[0])
    if COMMENT_OR_LITERAL.match(declaration[0]):
        return declaration[0]
    text = _blanked(rf"\bstatic\b|{ALIGNMENT}", declaration[0])
    is_extern, text = re.search(r"\bextern\b", text), _blanked(r"\bextern\b", text)
    if is_extern and re.search(r"\[\s*\]", text):
        pointer = r"(*const \1)\2 = (decltype(\1))host_dynamic_shared"
        text = re.sub(r"(\w+)\s*\[\s*\]((?:\s*\[[^\]]+\])*)", pointer, text)
    elif is_extern and "[" not in text:  # a typedef holds the brackets
        text = re.sub(r"(\w+)\s*$", r"&\1 = (decltype(\1))host_dynamic_shared", text)
    else:  # with a size, even an `extern` array is static
        return text
    return _blanked(r"\b__shared__\b", text)


def _blanked(pattern: str, text: str) -> str:
    return re.sub(pattern, lambda found: re.sub(r".", " ", found[0]), text)


def _no_wide_registers(tool: Compiler) -> tuple[str, ...]:
    """fibers.h does not save AVX-512's registers, and casts.h does not know its conversions."""
    return ("-mno-avx512f",) if tool.defines("__x86_64__") else ()


def _runtime(tool: Compiler, traced: bool) -> Path:
    code = f"#include <{'traced' if traced else 'checked'}.cpp>\n"
    flags = (*RUNTIME_FLAGS, "-c", "-I", CPU_RUNTIME, *_no_wide_registers(tool))

    def build(path: Path) -> None:
        done = tool.compile(code, *flags, "-o", path)
        if done.returncode:
            raise RuntimeError(f"{tool.name} cannot build the runtime:\n{done.stderr}")

    return cached(tool.key(code, RUNTIME_FLAGS), ".o", build)
