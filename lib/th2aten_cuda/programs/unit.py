"""A translation unit: one source file after the preprocessor, with the user's part as tokens."""

import ast
import itertools
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.diagnostics import gpu_only, hints
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.files import CPU_HEADERS, CUDA_FILES, HOST_HEADERS
from th2aten_cuda.source import labelled

DEVICE_HEADER = re.compile(r"cub/.*|cooperative_groups.*|mma\.h|cuda_pipeline.*")
# These have nothing for host code, beyond what cuda_runtime.h gives it.
EMPTY_HEADERS = (
    *("cuda.h", "cuda_profiler_api.h", "builtin_types.h", "driver_types.h", "host_defines.h"),
    *("device_launch_parameters.h", "device_functions.h", "device_atomic_functions.h"),
    *("device_types.h", "vector_types.h", "vector_functions.h", "math_functions.h"),
    *("driver_functions.h", "sm_20_atomic_functions.h", "sm_60_atomic_functions.h"),
)
MARKER = re.compile(r'(?m)^# (\d+) ("(?:\\.|[^"\\])*")(.*)\n')
TOKEN = re.compile(
    r"""^[ \t]*\#.*|(?:u8|[uUL])?R"([^(\s]*)\((?s:.*?)\)\1"|\w*"(?:\\.|[^"\\\n])*"\w*"""
    r"""|\.?\d(?:[eEpP][-+]|'?[\w.])*|\w*'(?:\\.|[^'\\\n])+'|(?:[\w$]|\\[uU])+|::|->|\.\.\.|\S""",
    re.MULTILINE,
)
# Labels that mean something else to the rest of the engine.
TAKEN = {"wrapper", *CUDA_FILES, *(path.name for path in CPU_HEADERS.rglob("*"))}


class Token(NamedTuple):
    text: str
    start: int  # in the unit's text
    label: str
    line: int
    column: int


class Unit(NamedTuple):
    text: str  # with each user's file named by its label
    tokens: list[Token]
    files: dict[str, str]  # each of the user's files as it was written, by its label
    headers: list[str]  # those that device code must include too


class Preprocessor:
    """For the units of one program. `folder` is an empty one that it may fill."""

    def __init__(self, folder: Path, flags: Sequence[str]) -> None:
        self.stand_ins = folder
        self.labels: dict[str, str] = {}  # by path
        self.flags = [*flags, "-isystem", HOST_HEADERS, "-isystem", folder]
        self.device_headers = ["cuda_fp16.h", "cuda_bf16.h", "math_constants.h"]
        for path in CPU_HEADERS.rglob("*"):
            name = path.relative_to(CPU_HEADERS).as_posix()
            if path.is_file() and re.match(rf"cuda/|{DEVICE_HEADER.pattern}", name):
                self.device_headers.append(name)
                self.stand_in(name, _for_the_host(name))
        for name in EMPTY_HEADERS:
            self.stand_in(name, "#include <cuda_runtime_api.h>\n")
        self.stand_in("math_constants.h", f'#include "{CPU_HEADERS / "math_constants.h"}"\n')
        self.stand_in("th2aten_half.cuh", CUDA_FILES["half.cuh"].read_text(encoding="utf-8"))

    def stand_in(self, name: str, text: str) -> None:
        (self.stand_ins / name).parent.mkdir(parents=True, exist_ok=True)
        (self.stand_ins / name).write_text(text, encoding="utf-8")

    def run(self, path: Path, *flags: object) -> Unit:
        language = "c" if path.suffix == ".c" else "c++"
        tracking = () if compiler().defines("__clang__") else ("-ftrack-macro-expansion=0",)
        short = (
            f"-fmacro-prefix-map={path.parent}/="  # __FILE__ must not vary with a scratch folder
        )
        while True:
            done = run_compiler("-E", *tracking, short, *self.flags, *flags, "-x", language, path)
            missing = re.search(hints.NO_HEADER, done.stderr) if done.returncode else None
            if not missing or not gpu_only.for_header(missing[1]) or ".." in missing[1]:
                break
            self.stand_in(missing[1], "")  # a library that needs a GPU is refused where it is used
        if done.returncode:
            raise _error(path.name, done.stderr)
        return self._read(done.stdout)

    def _read(self, output: str) -> Unit:
        markers = list(MARKER.finditer(output))
        system = {m[2] for m in markers if m[3].startswith(" 1 3") or m[2].startswith('"<')}
        system |= {m[2] for m in markers if m[2].endswith('//"')}  # the working folder
        tokens: list[Token] = []
        pieces, files, size = [], {}, 0
        for marker, end in zip(markers, [*(m.start() for m in markers[1:]), None], strict=True):
            head, body = (
                marker[0].replace(str(self.stand_ins), "th2aten"),
                output[marker.end() : end],
            )
            if marker[2] not in system:
                path = _unquoted(marker[2])
                label = self._label(path)
                head = f'# {marker[1]} "{label}"{marker[3]}\n'
                if label not in files:
                    files[label] = _as_written(Path(path))
                tokens += _tokens(body, size + len(head), label, int(marker[1]))
            pieces += [head, body]
            size += len(head) + len(body)
        ours = "|".join(re.escape(str(folder)) for folder in (self.stand_ins, HOST_HEADERS))
        entered = set(re.findall(rf'"(?:{ours})/(.*?)"', " ".join(system)))
        return Unit(
            "".join(pieces), tokens, files, [h for h in self.device_headers if h in entered]
        )

    def _label(self, path: str) -> str:
        """The file's name, with a number if another has it."""
        whole = str(Path(path).resolve())
        if whole not in self.labels:
            name = re.sub(r'["\\:]|[^\w -~]', "_", Path(path).name)
            others = (f"{name} ({k})" for k in itertools.count(2))
            taken = {*TAKEN, *self.labels.values()}
            self.labels[whole] = next(x for x in itertools.chain([name], others) if x not in taken)
        return self.labels[whole]


def _for_the_host(header: str) -> str:
    """What host code gets from a header of the device's."""
    if header.endswith("/atomic"):
        return f'#define HOST_CODE\n#include "{CPU_HEADERS / "cuda/atomic"}"\n'
    if header.startswith("cuda/std/"):
        return f"#include <{Path(header).name}>\nnamespace cuda {{ namespace std = ::std; }}\n"
    if header.startswith(("mma", "cub/")):
        return "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
    return ""


def _error(title: str, log: str) -> CompileError:
    if not (found := re.search(r"(?m)^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)", log)):
        return CompileError(f"{title} did not compile. The compiler says: {log.strip()}", log)
    path, diagnostic = Path(found[1]), Diagnostic(f"The compiler says: {found[4]}")
    if missing := re.search(hints.NO_HEADER, found[4]):
        advice = "If it is one of yours, name its folder with -I."
        diagnostic = Diagnostic(f"The header `{missing[1]}` cannot be found.", None, advice)
    user = UserCode(title, labelled(path.name, _as_written(path)))
    where = user.locate(path.name, int(found[2]), int(found[3]) - 1)
    message = user.render(f"{title} did not compile.", diagnostic._replace(location=where))
    return CompileError(message, log)


def _tokens(text: str, start: int, label: str, line: int) -> Iterator[Token]:
    counted = 0
    for found in TOKEN.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        column = counted - text.rfind("\n", 0, counted) - 1
        if not found[0].lstrip().startswith("#"):
            yield Token(found[0], start + counted, label, line, column)


def _unquoted(literal: str) -> str:
    escaped = "".join(chr(b) if b < 128 else f"\\{b:o}" for b in as_bytes(literal))
    return str(ast.literal_eval("b" + escaped), "utf-8", "surrogateescape")


def _as_written(path: Path) -> str:
    """Nothing for a name that only a `#line` gave."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def as_bytes(text: str) -> bytes:
    """A program's strings keep their bytes, whatever the file's encoding."""
    return text.encode(errors="surrogateescape")


def run_compiler(*arguments: object, code: str = "") -> subprocess.CompletedProcess[str]:
    """The C++ compiler with its own standard library, as host code needs it."""
    tool = compiler()
    command = [part if part != "cc" else "c++" for part in tool.command]  # zig's
    return tool._replace(command=tuple(command), tuning=()).run(*arguments, code=code)
