"""What is sure to fail on a GPU, read from the text alone. NVRTC finds more, where there is one."""

import re
from collections.abc import Iterator

from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, Diagnostic, Location, UserCode
from th2aten_cuda.launch import Launch
from th2aten_cuda.source import COMMENT_OR_LITERAL

SHARED, CONSTANT = 48 << 10, 64 << 10  # bytes that a kernel may declare
STATEMENTS = ("loop_prep", "operation", "after_loop")


def habits_of_cupy(launch: Launch, strings: UserCode) -> Iterator[Diagnostic]:
    assert launch.cupy
    yield from in_cupys_text(strings, dict(launch.cupy.texts))
    if launch.cupy.cub:
        for name, _, _, output in launch.cupy.parameters:
            yield from renamed(strings, name, output)


def in_cupys_text(strings: UserCode, texts: dict[str, str]) -> Iterator[Diagnostic]:
    """Where CuPy puts the strings, some that the CPU takes are broken."""
    for label in (label for label in EXPRESSIONS if label in strings.code):
        code, text = strings.code[label], texts[label]
        if ";" in code and "{" not in code:
            what = f"{label} must be one expression: CuPy puts it where a `;` cannot stand."
            advice = "Leave it out. Join two assignments with a comma."
            yield Diagnostic(what, Location(label, code.index(";")), advice)
        in_a_macro = label in ("reduce_expr", "post_map_expr")
        if in_a_macro and (end := re.search(r"(?<!\\)\n", text)):
            what = f"CuPy makes {label} a macro, which ends with its first line."
            yield Diagnostic(
                what, Location(label, min(end.start(), len(code))), "Write it on one line."
            )
    for label, code in strings.code.items():
        ended = label in STATEMENTS and re.search(r"(?:\A|[;}])\s*\Z|^\s*#.*\Z", code, re.MULTILINE)
        for comment in COMMENT_OR_LITERAL.finditer(texts.get(label, "")):
            last = comment[0].startswith("//") and comment.end() == len(texts[label])
            if last and label in STATEMENTS + EXPRESSIONS and not ended:
                place = Location(label, comment.start())
                yield from (f for f in lint.floor_divisions(strings) if f.place == place)
                closer = ";" if label in STATEMENTS else ")"
                what = f"This comment swallows the `{closer}` that CuPy puts after {label}."
                yield Diagnostic(what, place, "Write it as `/* ... */`.")


def renamed(strings: UserCode, name: str, output: bool) -> Iterator[Diagnostic]:
    """For CUB, CuPy calls the input `in0` and the output `out0`, and replaces by substring."""
    label = "post_map_expr" if output else "map_expr"
    for word in re.finditer(rf"\w*{name}\w*", strings.code.get(label, "")):
        if word[0] != name and name != ("out0" if output else "in0"):
            yield Diagnostic(
                f"For this reduction CuPy replaces each `{name}` in {label} with a name of its "
                f"own, even the one in `{word[0]}`.",
                Location(label, word.start() + word[0].index(name)),
                f"Give `{name}` a longer name.",
            )
