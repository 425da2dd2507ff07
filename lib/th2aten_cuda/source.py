"""Kernel text: the files of kernels/, and labels that say where each line came from."""

import re
from functools import cache, lru_cache

from th2aten_cuda.files import CUDA_FILES

WRAPPER = '\n#line 1 "wrapper"\n'  # what follows is generated, and no message should show it
COMPLEX = "#include <cupy/complex.cuh>\n"  # on the CPU, the one in cpu/include/
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
)


@cache
def source(*names: str) -> str:
    """The files `names` of kernels/ with their includes filled in. Such texts can be joined."""
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = CUDA_FILES[name].read_text(encoding="utf-8").replace("#pragma once", "")

        def include(match: re.Match[str]) -> str:
            line = text.count("\n", 0, match.end()) + 2
            return f'{expand(match[1])}#line {line} "{name}"'

        guard = "TH2ATEN_" + re.sub(r"\W", "_", name.upper())
        body = re.sub(r'(?m)^#include "(.+)"$', include, text)
        return f'#ifndef {guard}\n#define {guard}\n#line 1 "{name}"\n{body}#endif\n'

    return "".join(map(expand, names)) + '#line 1 "your text"\n'


def labelled(label: str, text: str) -> str:
    """Make compilers count lines from the start of this string."""
    return f'\n#line 1 "{label}"\n{text}\n{WRAPPER}'


def without_comments(code: str, literals: bool = True) -> str:
    """`code` with spaces in place of its comments, so that all else keeps its line and column.

    With `literals=False`, the insides of strings and characters are blanked too.
    """

    def blank(found: re.Match[str]) -> str:
        spaces = re.sub(r"[^\n]", " ", found[0])
        if found[0][0] == "/":
            return spaces
        return found[0] if literals else f'"{spaces[2:]}"'

    return COMMENT_OR_LITERAL.sub(blank, code)


def line_comments(code: str) -> list[re.Match[str]]:
    """Each comment that begins with `//`."""
    return [found for found in COMMENT_OR_LITERAL.finditer(code) if found[0].startswith("//")]


@lru_cache(maxsize=256)
def lines_of(text: str) -> dict[tuple[str, int], str]:
    """The lines that a message may quote, by their label and number."""
    lines: dict[tuple[str, int], str] = {}
    label, number = "wrapper", 1
    for line in re.split(r"\r\n?|\n", text):
        if found := re.fullmatch(r'#line (\d+) "(.+)"', line):
            label, number = found[2], int(found[1])
            continue
        if label not in ("wrapper", "cupy.cuh") and not line.startswith("#ifndef TH2ATEN_"):
            lines[label, number] = lines.get((label, number)) or line
        number += 1
    return lines
