"""Lints: Python that is valid C with another meaning, so that no compiler objects to it."""

import re
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache

from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, Diagnostic, Location, UserCode
from th2aten_cuda.source import line_comments

NAME, NUMBER = r"[A-Za-z_]\w*", r"\d+(?:\.\d*)?f?"
TERM = rf"(?:{NAME}(?:\.\w+(?:\(\))?)?(?:\[[^][]*\])*|{NUMBER})"
BUILT_IN = {"i", "threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"}
POWER = "Write a square as `x * x`, and other powers as `powf(x, 1.5f)`."


_warned: set[tuple[str, ...]] = set()


@lru_cache(maxsize=256)
def warn_of_lints(user: UserCode, reported: Diagnostic | None = None) -> None:
    """Warn of the first lint of each kind, unless that one is `reported` anyway."""
    opening = f"{user.title} compiles, but may not mean what it seems to."
    for find in (floor_divisions, _powers, _two_indices, chains, _unpackings, _fractions):
        if (diagnostic := next(find(user), None)) and diagnostic != reported:
            warn_once(user.render(opening, diagnostic), *user.code.values())


def warn_once(message: str, *about: str) -> None:
    """Once for each message `about` the same code, and from the line that called the library."""
    if (key := (message, *about)) not in _warned:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("th2aten"):
            level, frame = level + 1, frame.f_back
        warnings.warn(message, stacklevel=level)
        _warned.add(key)


def floor_divisions(user: UserCode) -> Iterator[Diagnostic]:
    """A comment that starts in the middle of a statement, and reads as the rest of it."""
    for label, code in user.code.items():
        for comment in line_comments(user.texts[label]):
            before = code[: comment.start()].rpartition("\n")[2].strip()
            if _divides(user, label, before, comment[0][2:], code[comment.end() :].lstrip()):
                yield Diagnostic(
                    "`//` starts a comment in C, so the rest of this line is ignored.",
                    Location(label, comment.start()),
                    "To divide, write `/`. On two integers it drops the remainder.",
                )


def _divides(user: UserCode, label: str, before: str, comment: str, after: str) -> bool:
    if not re.search(r"[\w)\]]$", before) or re.match(r"#|.*\b(else|do)$", before):
        return False
    rest = re.split(r"//|/\*", comment)[0].strip()
    divisor, semicolon, _ = rest.removeprefix("=").strip().partition(";")
    first = re.match(rf"\(*({NAME}|{NUMBER}\b)", divisor)
    if not first or re.search(r"\w\s+\w|\b\d+[a-eg-tv-z]|[^\w\s.,+*/%()[\]<>=?:&|{-]", divisor):
        return False  # it is prose
    open_bracket = any(
        before.count(a) > before.count(b) and divisor.count(b) > divisor.count(a)
        for a, b in ("()", "[]")
    )
    if open_bracket:
        return True
    if after[:1] and after[0] in "+-*/%&|^?:,;)]<>" and not semicolon:
        return False  # the statement goes on below
    statement = re.sub(r"^(?:else\s+)?(?:if|for|while)\s*\(.*\)\s*(?=\w|$)", "", before)
    if not re.search(r"(?<![=!<>])=(?!=)|\breturn\b", statement) and not (
        label in EXPRESSIONS or rest.startswith("=")
    ):
        return False
    if not set(re.findall(rf"(?<![\w.]){NAME}", divisor)) <= user.names | BUILT_IN:
        return False
    if semicolon:
        return not re.search(r"(?<![=!<>])=(?!=)", divisor)  # or it is code, put aside
    # Without one, it may restate the line, as `y = x * 0.5f // x / 2` does.
    restates = first[1] in re.findall(r"[\w.]+", before) and not before.endswith(")")
    return not restates and not re.search(r"[=<>,]|^[01]$|^\d+\.", divisor) and divisor != "(1)"


def _powers(user: UserCode) -> Iterator[Diagnostic]:
    """`^ 2` on data, in a kernel that shows no other interest in bits or in lanes."""
    code = " ".join(user.code.values())
    spoken = f"{user.title} {' '.join(user.texts[label] for label in user.code)}"
    others = re.sub(r"&&|\|\||\^\s*[23]\b|\b(?:2|10)\s*\^|[(,]\s*&|&\s*\w+\s*[,)=]", " ", code)
    if re.search(r"[&|^~]|<<|>>|\b0[xb]", others) or re.search(
        r"(?i)xor|bit|flip|toggle|mask|hash|swap|swizzle|partner|gray|parity", spoken
    ):
        return
    pattern = r"(?P<left>\w+|\]|\([^()]*\))\s*(?P<at>\^)\s*(?P<right>\w+)"
    for at, match in user.matches(pattern):
        left, before = match["left"], match.string[: at.offset]
        if before.count("[") > before.count("]"):
            continue  # an index
        names = set(re.findall(NAME, re.sub(r"\[.*?\]", "", left)))
        data = left == "]" or "[" in left or (names and all(_is_data(user, n) for n in names))
        if (data and match["right"] in ("2", "3")) or left in ("2", "10"):
            advice = f"{POWER} If you do mean the bits, write the number as `0x2` is written."
            yield Diagnostic("`^` is exclusive or in C, not a power.", at, advice)


def _is_data(user: UserCode, name: str) -> bool:
    """Whether it holds an element, and not a position."""
    if name in BUILT_IN:
        return False
    if found := next(user.matches(rf"\b{name}\s*=(?!=)([^;]*)"), None):
        value = found[1][1]
        return "[" in value or bool(set(re.findall(NAME, value)) & user.provided - BUILT_IN)
    return name in user.provided


def _two_indices(user: UserCode) -> Iterator[Diagnostic]:
    pattern = r"\b(?!return\b)(\w+)\[([^][(),;=&<]+)(?P<at>,)([^][(),;]+)\]"
    for at, match in user.matches(pattern):
        name, row, column = (part.strip() for part in match.group(1, 2, 4))
        if name != "auto" and not re.search(r"\+\+|--", row):
            row = row if row.isalnum() else f"({row})"
            yield Diagnostic(
                f"C takes one index in brackets, so this is `{name}[{column}]`.",
                at,
                f"For a matrix in flat memory write `{name}[{row} * columns + {column}]`; for an "
                f"array declared with two sizes, `{name}[{row}][{column}]`.",
            )


def chains(user: UserCode) -> Iterator[Diagnostic]:
    before, after = r"(?:^|[(=?]|&&|\|\|)\s*", r"(?=\s*[)?;&|]|\s*$)"
    pattern = rf"{before}(-?{TERM})\s*(([<>])=?)\s*({TERM})\s*(?P<at>\3=?)\s*(-?{TERM}){after}"
    for at, match in user.matches(pattern):
        low, first, middle, second, high = match.group(1, 2, 4, 5, 6)
        yield Diagnostic(
            f"C does not chain comparisons: this compares `{low} {first} {middle}`, "
            f"which is 0 or 1, with `{high}`.",
            at,
            f"Write `{low} {first} {middle} && {middle} {second} {high}`.",
        )


def _unpackings(user: UserCode) -> Iterator[Diagnostic]:
    pattern = rf"(?:\A|[;{{}}])\s*{TERM}\s*(?P<at>,)\s*{TERM}\s*=(?!=)[^;=]*,[^;=]*(?:;|\Z)"
    for at, _ in user.matches(pattern):
        yield Diagnostic(
            "C cannot assign two things at once: this sets only the second, to the first value.",
            at,
            "Write one assignment for each. A swap needs a third variable.",
        )


def _fractions(user: UserCode) -> Iterator[Diagnostic]:
    """Such as `1 / 2 * x`. In `n * 1 / 2` the product comes first, and all is well."""
    pattern = r"(?:^|[=(,+?-])\s*([1-9]\d*)\s*(?P<at>/)\s*([1-9]\d*)(?![\w.])"
    for at, match in user.matches(pattern):
        top, bottom = match.group(1, 3)
        before = match.string[: match.start(1)].rstrip()
        if int(top) < int(bottom) and not re.search(r"(?:[*/%]|\d[eE][-+]|[*/]\s*[-+])$", before):
            yield Diagnostic(
                f"`{top} / {bottom}` is 0 in C, which divides two integers as integers.",
                at,
                f"Write `{top}.0f / {bottom}`.",
            )
