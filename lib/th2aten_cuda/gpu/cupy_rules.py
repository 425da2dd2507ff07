"""What is sure to fail on a GPU, read from the text alone. NVRTC finds more, where there is one."""

import re
from collections.abc import Iterator, Sequence

from th2aten_cuda.cpu.program import Variable
from th2aten_cuda.diagnostics import hints, lint
from th2aten_cuda.diagnostics.errors import too_much
from th2aten_cuda.diagnostics.strings import EXPRESSIONS, Finding, Place, Strings
from th2aten_cuda.gpu import cupy_source
from th2aten_cuda.launch import Launch
from th2aten_cuda.source import COMMENT_OR_LITERAL

SHARED, CONSTANT = 48 << 10, 64 << 10  # bytes that a kernel may declare
STATEMENTS = ("loop_prep", "operation", "after_loop")
UNDEFINED = r"INFINITY|NAN|M_(?:E|SQRT2|SQRT1_2|LN2|LN10|LOG2E|PI_[24]|[12]_PI)|INT_M(?:AX|IN)"
UNDEFINED += r"|u?int(?:8|16|32|64)_t|uint"
C_LIBRARY = r"c(?:std(?:io|lib|int|def)|math|float|limits|string|assert)|limits|type_traits"
C_LIBRARY += r"|(?:std(?:io|lib|int|def)|math|float|limits|string|assert)\.h"


def habits_of_cupy(launch: Launch, strings: Strings) -> Iterator[Finding]:
    assert launch.origin
    yield from in_cupys_text(strings, dict(launch.origin.texts))
    if cupy_source.uses_cub(launch):
        for name, _, _, output in launch.origin.parameters:
            yield from renamed(strings, name, output)


def in_cupys_text(strings: Strings, texts: dict[str, str]) -> Iterator[Finding]:
    """Where CuPy puts the strings, some that the CPU takes are broken."""
    for label in (label for label in EXPRESSIONS if label in strings.code):
        code, text = strings.code[label], texts[label]
        if ";" in code and "{" not in code:
            what = f"{label} must be one expression: CuPy puts it where a `;` cannot stand."
            advice = "Leave it out. Join two assignments with a comma."
            yield Finding(what, Place(label, code.index(";")), advice)
        in_a_macro = label in ("reduce_expr", "post_map_expr")
        if in_a_macro and (end := re.search(r"(?<!\\)\n", text)):
            what = f"CuPy makes {label} a macro, which ends with its first line."
            yield Finding(what, Place(label, min(end.start(), len(code))), "Write it on one line.")
    for label, code in strings.code.items():
        ended = label in STATEMENTS and re.search(r"(?:\A|[;}])\s*\Z|^\s*#.*\Z", code, re.MULTILINE)
        for comment in COMMENT_OR_LITERAL.finditer(texts.get(label, "")):
            last = comment[0].startswith("//") and comment.end() == len(texts[label])
            if last and label in STATEMENTS + EXPRESSIONS and not ended:
                place = Place(label, comment.start())
                yield from (f for f in lint.floor_divisions(strings) if f.place == place)
                closer = ";" if label in STATEMENTS else ")"
                what = f"This comment swallows the `{closer}` that CuPy puts after {label}."
                yield Finding(what, place, "Write it as `/* ... */`.")


def renamed(strings: Strings, name: str, output: bool) -> Iterator[Finding]:
    """For CUB, CuPy calls the input `in0` and the output `out0`, and replaces by substring."""
    label = "post_map_expr" if output else "map_expr"
    for word in re.finditer(rf"\w*{name}\w*", strings.code.get(label, "")):
        if word[0] != name and name != ("out0" if output else "in0"):
            yield Finding(
                f"For this reduction CuPy replaces each `{name}` in {label} with a name of its "
                f"own, even the one in `{word[0]}`.",
                Place(label, word.start() + word[0].index(name)),
                f"Give `{name}` a longer name.",
            )


def without_nvrtc(
    launch: Launch, strings: Strings, variables: Sequence[Variable]
) -> Iterator[Finding]:
    """The commonest of NVRTC's objections."""
    if strings.find(r"^\s*#\s*if") or (launch.origin and launch.origin.options):
        return  # a GPU may see other text
    raw, name = "code" in strings.code, strings.title
    if raw and ("<" in name or not strings.find("__global__") or not strings.find(r'extern\s*"')):
        yield cupy_source.not_found(strings)
    if launch.origin and re.fullmatch(hints.MATHS, name) and not cupy_source.uses_cub(launch):
        yield hints.name_taken(strings)
    for label, text in strings.texts.items():
        for found in re.finditer(rf"(?m)^\s*#\s*include\s*[<\"]({C_LIBRARY})[>\"]", text):
            if "#" in strings.code.get(label, "")[found.start() : found.end()]:
                yield hints.no_header(strings, found[1], Place(label, found.start(1)))
    if not strings.find(r"#\s*include"):
        for place, match in strings.matches(rf"\b(?:{UNDEFINED}{'|M_PI|FLT_MAX' * raw})\b"):
            if not strings.find(rf"(?:define\s+|typedef[^;]*\b){match[0]}\b|\b{match[0]} *=[^=]"):
                yield from hints.undeclared(strings, match[0], place)
    yield from _mixed_calls(launch, strings)
    for space, limit in (("shared", SHARED), ("constant", CONSTANT)):
        if (size := declared_bytes(strings, variables, space)) > limit:
            yield too_much(strings, space, size)


def declared_bytes(strings: Strings, variables: Sequence[Variable], space: str) -> int:
    """At least this much. Among several kernels, it is not known whose a variable is."""
    code = " ".join(strings.code.values())
    if code.count("__global__") > 1:
        return 0
    used = [v for v in variables if len(re.findall(rf"\b{re.escape(v.name)}\b", code)) > 1]
    return sum(v.size for v in used if v.space == space)


def launch_bound(strings: Strings) -> int | None:
    pattern = rf"__launch_bounds__\s*\(\s*(\d+)[^;{{]*\b{re.escape(strings.title)}\s*\("
    return next((int(match[1]) for _, match in strings.matches(pattern)), None)


def _mixed_calls(launch: Launch, strings: Strings) -> Iterator[Finding]:
    """`pow(x, 0.5)` and `max(x, 0)`, where x can only be a float."""
    floats = set()
    if launch.origin and "code" not in strings.code:
        parameters = cupy_source.parameters(launch)
        floats = {p.declaration.split()[-1] for p in parameters if p.c_type == "float"}
    value = r"(?P<x>\w+)(?:\[[^][]*\])?"
    for function, number in (("pow|fmax|fmin|fmod|atan2", r"\d*\.\d+|\d+\."), ("max|min", r"\d+")):
        literal = rf"-?(?:{number})"
        for arguments in (rf"{value}\s*,\s*{literal}", rf"{literal}\s*,\s*{value}"):
            for place, match in strings.matches(rf"(?<![\w.:])({function})\(\s*{arguments}\s*\)"):
                declared = rf"\b(\w+)[\s*&]+(?:__restrict__ )?{match['x']}\b\s*[=,;)[]"
                types = {found[1] for _, found in strings.matches(declared)} - {"return", "else"}
                types |= {"float"} if match["x"] in floats else set()
                own = strings.find(rf"\b(?!return|else)\w+\s+{match[1]}\s*\(")
                if types == {"float"} and not own:
                    yield hints.ambiguous(match[1], place)
