"""Works round a fault of g++ under the sanitizers, in `(c ? x : y)[i % n]`.

It copies the index into both arms, but works out the operands that it checks in only one, so the
other arm uses garbage. Passing the conditional through a function keeps it whole.
"""

import re
from collections.abc import Sequence

from th2aten_cuda.cpu import precompiled
from th2aten_cuda.cpu.toolchain import Compiler
from th2aten_cuda.source import without_comments


def mended(code: str, flags: Sequence[str], tool: Compiler) -> str:
    """`code` with its macros expanded and such conditionals wrapped, or "" if it has none."""
    if not _insertions(precompiled.compile(tool, code, flags, "-E").stdout):
        return ""
    text = tool.compile(code, *flags, "-E").stdout  # with the text of cuda.h
    for at, piece in sorted(_insertions(text), reverse=True):
        text = text[:at] + piece + text[at:]
    return text


def _insertions(text: str) -> list[tuple[int, str]]:
    bare = without_comments(text, literals=False)
    places = []
    for end in re.finditer(r"\)(?=[\s)]*\[)", bare):
        if (start := _conditional_before(bare, end.start())) is not None:
            places += [(start, "host::unchanged("), (end.start(), ")")]
    return places


def _conditional_before(code: str, end: int) -> int | None:
    """Where the parentheses that end there begin, if they hold one conditional."""
    depth, found = 0, False
    for at in range(end - 1, 0, -1):
        depth += (code[at] in ")]}") - (code[at] in "([{")
        if depth < 0 or (depth == 0 and code[at] in ",;"):
            return at + 1 if found else None
        found |= depth == 0 and code[at] == "?"
    return None
