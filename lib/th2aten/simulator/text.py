"""What a trace cannot show and the kernel's text can: its kinds of loop, and its arithmetic."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np

from th2aten.launch.program import Program
from th2aten.launch.source import without_comments

SITE = np.dtype([("rolled", "i8"), ("striding", "i8"), ("runs", "i8", 2)])  # see runtime/watch.h

# The compiler unrolls a loop whose step it knows, and by custom a constant is in capitals.
ROLLED = re.compile(r"\bwhile\b|\bfor\b.*;.*;[^)]*\+=[^)]*\b[a-z]")
MATHS = re.compile(
    r"\b(?:exp(?:2|10|m1)?|log(?:2|10|1p)?|pow|cbrt|a?(?:sin|cos|tan)h?|atan2|sincos|erf\w*|[lt]gamma)"
    r"(f?)\s*\("
)


def _striding(lines: dict[tuple[str, int], str]) -> set[tuple[str, int]]:
    """The lines of loops that step by the size of the grid in a RawKernel."""
    code = "\n".join(lines.values())
    names = "|".join(["gridDim", *re.findall(r"(\w+)\s*=[^;,=]*\bgridDim\b", code)])
    step = re.compile(rf"\+=[^;]*\b(?:{names})\b")
    inside: set[tuple[str, int]] = set()
    for (label, first), line in lines.items():
        if label != "code" or not re.match(r"[^#]*\b(?:for|while)\s*\(", line):
            continue
        last, text = first, line
        while not _whole(text) and (label, last + 1) in lines:
            last += 1
            text += lines[label, last]
        if step.search(text if "while" in line else text.partition("{")[0]):
            inside |= {(label, number) for number in range(first, last + 1)}
    return inside


def _whole(statement: str) -> bool:
    balanced = all(statement.count(a) <= statement.count(b) for a, b in ("()", "{}"))
    return balanced and statement.rstrip().endswith((";", "}"))


@lru_cache(maxsize=64)
def code_of(kernel: Program) -> dict[tuple[str, int], str]:
    return {place: without_comments(line) for place, line in kernel.lines.items()}


@lru_cache(maxsize=64)
def sites(kernel: Program) -> np.ndarray:
    """A SITE for no call, and then for each call in the kernel."""
    lines = code_of(kernel)
    inside = _striding(lines)
    known = [(bool(ROLLED.search(lines[at])), at in inside, 0) for at in kernel.sites.values()]
    return np.array([(0, 0, 0), *known], SITE)


def arithmetic(kernel: Program, runs: np.ndarray) -> Counter[str]:
    """How many operators, divisions and maths functions the warps went through."""
    on_line: dict[tuple[str, int], int] = {}
    for place, count in zip(kernel.sites.values(), runs[1:].tolist(), strict=True):
        on_line[place] = max(on_line.get(place, 0), count)
    total: Counter[str] = Counter()
    times = 0
    for place, line in code_of(kernel).items():
        times = on_line.get(place) or times  # a line with no branch runs as the one before it
        total["operators"] += times * len(re.findall(r"[-+*/%&|^<>!?]+=?|==|\[|\w\(", line))
        total["divisions"] += times * len(re.findall(r"[/%]=?\s*[a-z(]|sqrt", line))
        total["maths"] += times * len(MATHS.findall(line))
        times *= not line.startswith("}")
    return total
