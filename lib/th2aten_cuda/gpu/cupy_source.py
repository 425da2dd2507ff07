"""The text that CuPy would compile on a GPU, and the way back from its errors to the user's."""

import re
from typing import NamedTuple

from th2aten_cuda import private
from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.diagnostics import hints
from th2aten_cuda.diagnostics.errors import NVRTC_PLACE
from th2aten_cuda.diagnostics.user_code import Diagnostic, Location, UserCode
from th2aten_cuda.launch import Launch

DTYPES = {names.c: names.numpy for names in NAMES.values()}


class Parameter(NamedTuple):
    declaration: str  # such as "raw T x"
    output: bool
    c_type: str
    ndim: int | None  # None for a number


def parameters(launch: Launch) -> tuple[Parameter, ...]:
    """Those of an ElementwiseKernel or ReductionKernel, with the types of this launch."""
    assert launch.cupy
    found = []
    for (name, letter, raw, output), argument in zip(
        launch.cupy.parameters, launch.arguments, strict=False
    ):
        c_type, ndim = re.findall(r"^(?:const )?(?:CArray<)?([\w ]+)(?:, (\d+))?", argument.type)[0]
        if ndim and not raw and not _sees_dimensions(launch):
            ndim = 1  # so that one verdict serves every shape
        declaration = f"{'raw ' * raw}{letter} {name}"
        found.append(Parameter(declaration, output, c_type, int(ndim) if ndim else None))
    return tuple(found)


def _sees_dimensions(launch: Launch) -> bool:
    assert launch.cupy
    return any(re.search(r"_ind\.get|_raw_", text) for _, text in launch.cupy.texts)


def text(name: str, texts: dict[str, str], parameters: tuple[Parameter, ...]) -> str:
    """By CuPy's own generator."""
    if "code" in texts:
        return texts["code"]
    typed = [(p.declaration, p.output, DTYPES[p.c_type], p.ndim) for p in parameters]
    return private.cupy_kernel_text(name, texts, typed)


def relabelled(strings: UserCode, text: str, log: str) -> str:
    """NVRTC's log for `text`, with each place counted from the start of the user's string."""
    text = text.replace("\r\n", "\n")
    lines = text.split("\n")

    def locate(number: int, byte: int) -> Location | None:
        if not 0 < number <= len(lines):
            return None
        line = lines[number - 1]
        offset = sum(len(above) + 1 for above in lines[: number - 1])
        offset += len(line.encode()[:byte].decode(errors="ignore"))
        for label in sorted(strings.code, key=lambda label: -len(strings.texts[label])):
            own = strings.texts[label]
            # A short string such as "0" is all over the text, so it must stand where strings go.
            start = r"(?:^|(?<=[(])|(?<=typedef ))\s*" * (len(own) < 12)
            for found in re.finditer(f"(?m){start}({re.escape(own)})", text):
                if found.start(1) <= offset <= found.end() + 1:
                    return Location(label, min(offset - found.start(1), len(own)))
        macros = (("POST_MAP(", "post_map_expr"), ("REDUCE(", "reduce_expr"))
        return next((Location(label, 0) for m, label in macros if m in line), None)

    def spelt(place: Location | None) -> tuple[str, int, int]:
        if not place or place.label not in strings.code:
            return "wrapper", 1, 1
        before = strings.texts[place.label][: place.offset].rpartition("\n")[2]
        return *strings.line(place), len(before.encode()) + 1

    def error(match: re.Match[str]) -> str:
        label, number, column = spelt(locate(int(match["number"]), len(match["indent"])))
        return f"{label}:{number}:{column}:{match['rest']}"

    def instance(match: re.Match[str]) -> str:
        line = lines[int(match[1]) - 1] if int(match[1]) <= len(lines) else ""
        label, number, _ = spelt(locate(int(match[1]), len(line.rstrip()) - 1))
        return f"at line {number} of {label}"

    log = re.sub(rf"(?m)^.*\.cu{NVRTC_PLACE}", error, log.replace("\r\n", "\n"))
    return re.sub(r"at line (\d+) of \S*\.cu\b", instance, log)


def not_found(strings: UserCode) -> Diagnostic:
    """Why the driver finds no kernel of that name in the compiled code."""
    name, template, _ = strings.title.partition("<")
    place = strings.find(rf"\b(?P<at>{re.escape(name)})\s*\(")
    what = f"CuPy cannot find `{strings.title}` in the compiled code (CUDA_ERROR_NOT_FOUND)."
    if not place:
        return hints.no_such_kernel(strings)
    if template or strings.find(rf"\btemplate\b[^;{{]*\b{re.escape(name)}\s*\("):
        advice = 'Make the template a `__device__` function, and call it from an `extern "C"` one.'
    elif strings.find(rf"__global__[^;{{]*\b{re.escape(name)}\s*\("):
        advice = 'Put `extern "C"` before `__global__`, or C++ changes the name.'
    else:
        advice = f'Begin it with `extern "C" __global__ void {name}(`.'
    return Diagnostic(what, place, advice)
