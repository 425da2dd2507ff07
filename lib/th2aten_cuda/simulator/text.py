"""What a trace cannot show and the kernel's text can: its kinds of loop, and its arithmetic."""

import math
import re
from collections import Counter
from functools import lru_cache

import numpy as np

from th2aten_cuda.cpu.program import Program
from th2aten_cuda.launch import Buffer, Launch
from th2aten_cuda.source import without_comments

# As in runtime/tracer.h.
SITE = np.dtype(
    [*((name, "i8") for name in ("rolled", "unrolled", "striding", "guard")), ("runs", "i8", 2)]
)
BODY, HEAD = 1, 2  # of a grid-stride loop

# The compiler unrolls a loop whose step it knows, and by custom a constant is in capitals.
ROLLED = re.compile(r"\bwhile\b|\bfor\b.*;.*;[^)]*\+=[^)]*\b[a-z]")
UNROLLED = re.compile(r"\bfor\s*\(\s*\w+ (\w+)\b(?:\b\1\b|[^a-z()])*\)")  # with constant bounds
GUARDED = re.compile(r"\bif\b|\?")
COSTS = {
    "operators": re.compile(r"[-+*/%&|^<>!?]+=?|==|\[|\w\("),
    "divisions": re.compile(r"[/%]=?\s*[a-z(]|(?:sqrt|exp2?)f?\s*\("),  # and what costs as much
    "functions": re.compile(
        r"\b(?:log\w{0,3}|expm1|pow|cbrt|a?(?:sin|cos|tan)\w{0,3}|erf\w*|[lt]gamma)f?\s*\("
    ),
}


def _striding(lines: dict[tuple[str, int], str]) -> dict[tuple[str, int], int]:
    """The lines of loops that step by the size of the grid in a RawKernel."""
    code = "\n".join(lines.values())
    names = "|".join(["gridDim", *re.findall(r"(\w+)\s*=[^;,=]*\bgridDim\b", code)])
    step = re.compile(rf"\+=[^;]*\b(?:{names})\b")
    inside: dict[tuple[str, int], int] = {}
    for (label, first), line in lines.items():
        if label != "code" or not re.match(r"[^#]*\b(?:for|while)\s*\(", line):
            continue
        last, text = first, line
        while not _whole(text) and (label, last + 1) in lines:
            last += 1
            text += lines[label, last]
        if step.search(text if "while" in line else text.partition("{")[0]):
            body = {(label, number): BODY for number in range(first + 1, last + 1)}
            inside = {(label, first): HEAD} | body | inside
    return inside


def _whole(statement: str) -> bool:
    balanced = all(statement.count(a) <= statement.count(b) for a, b in ("()", "{}"))
    return balanced and statement.rstrip().endswith((";", "}"))


@lru_cache(maxsize=64)
def code_of(kernel: Program) -> dict[tuple[str, int], str]:
    """Its lines without comments. Parameters in capitals, which are no constants, lose them."""
    lines = {place: without_comments(line) for place, line in kernel.lines.items()}
    code = re.sub(r"template\s*<.*?>", "", " ".join(lines.values()))
    given = set(re.findall(r"\b(?:int|unsigned|long|\w+_t) ([A-Z]\w*)\s*[,)]", code))
    return {
        at: re.sub(r"\w+", lambda w: w[0].lower() if w[0] in given else w[0], line)
        for at, line in lines.items()
    }


@lru_cache(maxsize=64)
def sites(kernel: Program) -> np.ndarray:
    """A SITE for no call, and then for each call in the kernel."""
    lines = code_of(kernel)
    inside = _striding(lines)
    found = np.zeros(1 + len(kernel.sites), SITE)
    for number, at in enumerate(kernel.sites.values(), 1):
        rolled, unrolled, guarded = (bool(p.search(lines[at])) for p in (ROLLED, UNROLLED, GUARDED))
        found[number] = rolled, unrolled, inside.get(at, 0), guarded * at[1], 0
    return found


@lru_cache(maxsize=64)
def cast_alignment(kernel: Program) -> int:
    """The alignment that a cast vouches for, if the text goes on to use `p[i].x` and the like."""
    code = " ".join(code_of(kernel).values())
    cast = re.search(r"\b(?:float|u?int)([24])\s*\*\s*[)>]", code)
    return 4 * int(cast[1]) if cast and re.search(r"\]\.y\b", code) else 0


def arithmetic(kernel: Program, runs: np.ndarray) -> Counter[str]:
    """How many operators, divisions and maths functions the warps went through."""
    on_line: dict[tuple[str, int], int] = {}
    for place, count in zip(kernel.sites.values(), runs[1:].tolist(), strict=True):
        on_line[place] = max(on_line.get(place, 0), count)
    total: Counter[str] = Counter()
    times = 0
    # The library's loops are long templates of which little is left once compiled.
    counted = {at: line for at, line in code_of(kernel).items() if not at[0].endswith(".cuh")}
    for place, line in counted.items():
        times = on_line.get(place) or times  # a line with no branch runs as the one before it
        for kind, pattern in COSTS.items():
            total[kind] += times * len(pattern.findall(UNROLLED.sub("", line)))
        times *= not line.startswith("}")
    if any(re.search(r"\bdouble\b", line) for line in counted.values()):
        total["double_functions"] = total.pop("functions", 0)
    return total


def draws_random_numbers(kernel: Program) -> bool:
    return any(label in ("philox.cuh", "stateful.cuh") for label, _ in kernel.sites.values())


def keeps_its_grid(launch: Launch, kernel: Program, sites: np.ndarray) -> bool:
    """Whether a larger input would get the same grid, and so more work for each thread."""
    lines = code_of(kernel)
    code = "\n".join(line for (label, _), line in lines.items() if label == "code")
    if "_reduce_as_cupy<" in launch.source:  # CuPy gives a result one block, unless CUB takes it
        results = max(f.layout.count for f in launch.given if isinstance(f, Buffer) and f.written)
        return results == 1 and launch.arguments[-1].fields != (bytes(8),)
    if not code:  # no RawKernel, so the grid was made to fit
        return False
    blocks = math.prod(launch.grid)
    heads = sites["runs"][sites["striding"] == HEAD, 1]
    if heads.any():  # if each warp takes one turn of a grid-stride loop, the grid was made to fit
        turns = heads.max() / (blocks * math.ceil(math.prod(launch.block) / 32)) - 1
        return not 1 - 1 / blocks < turns <= 1
    if re.search(r"/[\s(]*(?:blockDim\.x\s*\*\s*)?gridDim", code):  # it shares out the input
        return True
    return blocks == 1 and not re.search("blockIdx|group_index|this_grid", code)
