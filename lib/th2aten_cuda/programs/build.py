"""Builds source files for the CPU: their host code into one library, their device code checked."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from th2aten_cuda.cache import cached
from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.diagnostics.errors import UNDEFINED, CompileError
from th2aten_cuda.files import HOST_HEADERS
from th2aten_cuda.programs import errors, lines
from th2aten_cuda.programs.device_text import DeviceText, linked
from th2aten_cuda.programs.host_text import HostText
from th2aten_cuda.programs.unit import Preprocessor, Unit, as_bytes, run_compiler

# nvcc does not optimise host code either. A hidden name cannot be taken for one of the C library's.
HOST_FLAGS = ("-O0", "-g1", "-fPIC", "-fvisibility=hidden", "-pthread")
LENIENT = ("-w", "-Wno-narrowing", "-Wno-register")  # nvcc only warns of these
HEADERS = {
    "th2aten_nvcc.h": """#define __CUDACC__
#define __NVCC__
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#include <cuda_runtime.h>
""",
    "th2aten_device.h": "#define __CUDA_ARCH__ 900\n",
}
LAMBDA = "A `__device__` lambda in host code needs a GPU."

pool = ThreadPoolExecutor(thread_name_prefix="th2aten-build")


class Recipe(NamedTuple):
    """What a whole program and an extension are built with."""

    flags: Sequence[str] = ()  # for every file
    standard: str = "gnu++17"
    prelude: Callable[[Path], Sequence[object]] = (
        lambda path: ()
    )  # flags that include a header first
    stand_ins: Mapping[str, str] = {}  # headers, by name
    last_header: str = ""  # the text that comes just before each file
    renamed: Mapping[str, str] = {}  # words of host code
    edit: Callable[[HostText], None] = lambda host: None
    device_head: str = ""
    link: Sequence[object] = ()


class Built(NamedTuple):
    library: Path
    devices: list[DeviceText | None]  # for each file
    files: dict[str, str]  # as they were written, by their labels, in the order of their numbers


def build(paths: Sequence[Path], recipe: Recipe, more_code: str = "") -> Built:
    """`more_code` is linked in too."""
    bridge = pool.submit(_bridge)
    with tempfile.TemporaryDirectory() as folder:
        preprocessor = Preprocessor(Path(folder), recipe.flags)
        for name, text in {
            **HEADERS,
            **recipe.stand_ins,
            "th2aten_last.h": f"#define TH2ATEN_CPU\n{recipe.last_header}",
        }.items():
            preprocessor.stand_in(name, text)
        sides = [_preprocessed(preprocessor, path, recipe) for path in paths]
    for unit in (unit for pair in sides for unit in pair if unit):
        errors.check_brackets(unit)
    files = {label: text for pair in sides for x in pair if x for label, text in x.files.items()}
    numbers = {label: k for k, label in enumerate(files, 1)}
    units = [unit for _, unit in sides]
    devices = [
        DeviceText(linked(unit, filter(None, units)), recipe.device_head) if unit else None
        for unit in units
    ]
    checks = [pool.submit(_check, device) for device in devices if device]
    objects = [
        pool.submit(_host_object, path, unit, k, numbers, recipe)
        for k, (path, (unit, _)) in enumerate(zip(paths, sides, strict=True))
    ]
    for each in checks:
        each.result()
    made = [each.result() for each in (bridge, *objects)]
    # Once loaded, a library is tied to its device code. So that is a part of what it is.
    digest = hashlib.sha256(
        ascii([files, [x.unit.text for x in devices if x]]).encode()
    ).hexdigest()
    library = _linked(made, [unit for unit, _ in sides], recipe, f"{more_code}// {digest}\n")
    return Built(library, devices, files)


def _preprocessed(
    preprocessor: Preprocessor, path: Path, recipe: Recipe
) -> tuple[Unit, Unit | None]:
    """As the host sees it, and as the device does."""
    if path.suffix == ".c":
        return preprocessor.run(path), None
    flags = [f"-std={recipe.standard}", *HOST_FLAGS, *recipe.prelude(path)]
    last = ["-include", "th2aten_last.h"]
    if path.suffix != ".cu":
        return preprocessor.run(path, *flags, *last), None
    flags += ["-include", "th2aten_nvcc.h", *last]
    host = preprocessor.run(path, *flags)
    if not any("__CUDA_ARCH__" in text for text in host.files.values()):
        return host, host
    return host, preprocessor.run(path, *flags, "-include", "th2aten_device.h")


def _check(device: DeviceText) -> None:
    """Have the compiler read all device code, so that an error comes before the program starts.

    A kernel's local variable may share its name with a type or a constant that only the host can
    compile. Such a declaration is left out, if all is well without it.
    """
    functions = [it for it in device.declarations if it.is_function and "__device__" in it.words]

    def source() -> str:
        return device.source(device.needed([*device.kernels, *functions]))

    def find_what_to_leave_out(path: Path) -> None:
        whole = source()
        first = log = program.syntax_errors(whole)
        while log:
            places = re.findall(r"(?m)^([^:\n]+):(\d+):\d+: error", log)[:1]
            wrong = {it for label, line in places for it in device.at(label, int(line))}
            wrong = {it for it in wrong if not it.words & {"__global__", "__device__"}}
            if wrong <= device.left_out:
                in_vain = not device.left_out or any(
                    f"'{name}'" in log for it in device.left_out for name in it.names
                )
                raise errors.device_error(device, whole, first if in_vain else log)
            device.left_out |= wrong
            log = program.syntax_errors(source())
        path.write_text(json.dumps([device.declarations.index(it) for it in device.left_out]))

    if device.kernels or functions:
        key = compiler().key(
            source(), len(device.declarations), [it.begin for it in device.kernels]
        )
        found = json.loads(cached(key, ".json", find_what_to_leave_out).read_text())
        device.left_out = {device.declarations[k] for k in found}


def _host_object(
    path: Path, unit: Unit, number: int, numbers: dict[str, int], recipe: Recipe
) -> Path:
    text, flags = unit.text, [*HOST_FLAGS, "-w", "-x", "cpp-output"]
    if path.suffix != ".c":
        host = HostText(unit, number, recipe.renamed)
        if host.device_lambda:
            raise errors.refusal(unit, host.device_lambda, LAMBDA)
        recipe.edit(host)
        text = str(host)
        flags = [*HOST_FLAGS, *LENIENT, f"-std={recipe.standard}", "-x", "c++-cpp-output"]
    flags += _openmp([unit])

    def make(out: Path) -> None:
        written = out.with_suffix(".s")
        out.with_suffix(".ii").write_bytes(as_bytes(text))
        done = run_compiler(*flags, "-S", out.with_suffix(".ii"), "-o", written)
        if not done.returncode:
            assembly = written.read_text(encoding="utf-8", errors="surrogateescape")
            written.write_bytes(as_bytes(lines.with_lines(assembly, number, numbers)))
            done = run_compiler("-c", written, "-o", out)
        if done.returncode:
            raise errors.host_error(unit, text, done.stderr)

    return cached(compiler().key(ascii(text), flags, number, numbers, _own_code()), ".o", make)


def _linked(objects: list[Path], units: list[Unit], recipe: Recipe, more_code: str) -> Path:
    tables = [f"host_lines{k}" for k in range(len(units))]
    code = "".join(f"extern const char {table}[];\n" for table in tables)
    code += f"const void* host_line_tables[] = {{{', '.join(tables)}, 0}};\n{more_code}"
    flags = ["-shared", "-fPIC", "-pthread", *recipe.link, *_openmp(units)]

    def make(out: Path) -> None:
        done = run_compiler(*objects, *flags, "-x", "c", "-", "-o", out, code=code)
        if done.returncode:
            raise link_error(done.stderr)

    return cached(compiler().key(objects, flags, code), ".so", make)


def link_error(log: str) -> CompileError:
    found = re.search(UNDEFINED, log)
    name = found and re.sub(r"^_+Z\D*(\d+)(\w+)", lambda m: m[2][: int(m[1])], found[1])
    if name in ("main", "_main"):
        return CompileError(
            "The program has no `main`. To run a kernel alone, use ta.RawKernel.", log
        )
    if name:
        advice = "If it is in another file, name that file too."
        return CompileError(f"`{name}` is declared, but it is defined nowhere. {advice}", log)
    said = re.search(r"(?:multiple definition of|duplicate symbol).*?'.*?'?(?=;|$)", log, re.M)
    return CompileError(f"The files cannot be linked: {said[0] if said else log.strip()}", log)


def _openmp(units: Sequence[Unit]) -> list[str]:
    return ["-fopenmp"] if any('/omp.h"' in unit.text for unit in units) else []


def _bridge() -> Path:
    def make(out: Path) -> None:
        flags = ("-std=c++17", "-O1", "-fPIC", "-fvisibility=hidden", "-c")
        done = run_compiler(*flags, HOST_HEADERS.with_name("bridge.cpp"), "-o", out)
        if done.returncode:
            raise RuntimeError(f"{compiler().name} cannot build host code:\n{done.stderr}")

    return cached(compiler().key(_own_code()), ".o", make)


@cache
def _own_code() -> list[bytes]:
    files = HOST_HEADERS.with_name("bridge.cpp"), Path(lines.__file__), *HOST_HEADERS.glob("*.h")
    return [file.read_bytes() for file in sorted(files)]
