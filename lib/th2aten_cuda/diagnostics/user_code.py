"""The strings that a user wrote, and places in them that a message can point at."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from th2aten_cuda.source import COMMENT_OR_LITERAL, lines_of

EXPRESSIONS = ("map_expr", "reduce_expr", "post_map_expr", "identity")
WIDEST = 90  # characters of a quoted line


class Location(NamedTuple):
    label: str  # which string, such as "operation"
    offset: int


class Diagnostic(NamedTuple):
    what: str
    place: Location | None = None
    advice: str = ""


class UserCode:
    """The labelled parts of a kernel's source. `code` has them without comments and literals."""

    def __init__(self, title: str, source: str) -> None:
        self.title = title
        lines: dict[str, dict[int, str]] = {}
        for (label, number), line in lines_of(source).items():
            if not line.startswith("#define TH2ATEN_"):  # the guard of the next file
                lines.setdefault(label, {})[number] = line
        self.texts = {
            label: "\n".join(each.get(k + 1, "") for k in range(max(each))).rstrip()
            for label, each in lines.items()
        }
        own = {label: text for label, text in self.texts.items() if not label.endswith(".cuh")}
        self.code = {
            label: COMMENT_OR_LITERAL.sub(_blank, text) for label, text in own.items() if text
        }
        generated = re.findall(r'(?s)(?:\A|#line \d+ "wrapper")(.*?)(?=#line|\Z)', source)
        self.given = set(re.findall(r"\b[a-zA-Z]\w*", " ".join(generated)))  # such as parameters
        self.raw = set(re.findall(r"CArray<[^>]*> ([a-zA-Z]\w*)", " ".join(generated)))
        self.names = self.given | set(re.findall(r"\b[a-zA-Z_]\w*", " ".join(self.code.values())))

    def matches(self, pattern: str) -> Iterator[tuple[Location, re.Match[str]]]:
        """Each match in the code, placed at the pattern's group `at` if it has one."""
        for label, code in self.code.items():
            for match in re.finditer(pattern, code, re.MULTILINE):
                yield Location(label, match.start("at" if "?P<at>" in pattern else 0)), match

    def find(self, pattern: str) -> Location | None:
        return next((place for place, _ in self.matches(pattern)), None)

    def place(self, label: str, number: int, byte: int) -> Location | None:
        """Compilers count columns in bytes."""
        lines = self.texts.get(label, "").split("\n")
        if not any(lines):
            return None
        if not 0 < number <= len(lines):
            return Location(label, len(self.texts[label]))
        column = len(lines[number - 1].encode()[:byte].decode(errors="ignore"))
        return Location(label, sum(len(line) + 1 for line in lines[: number - 1]) + column)

    def line(self, place: Location) -> tuple[str, int]:
        return place.label, self.texts[place.label].count("\n", 0, place.offset) + 1

    def render(self, opening: str, finding: Diagnostic) -> str:
        """What is wrong, the line with a caret, and what to do."""
        parts = [f"{opening} {finding.what}"]
        if place := finding.place:
            text, (label, number) = self.texts[place.label], self.line(place)
            line = re.sub(r"[^\S\xa0]", " ", text.split("\n")[number - 1]).rstrip()
            column = place.offset - text.rfind("\n", 0, place.offset) - 1
            line, column = line.lstrip(" "), max(column - len(line) + len(line.lstrip(" ")), 0)
            if (cut := min(column - WIDEST // 2, len(line) - WIDEST)) > 0:
                line, column = "..." + line[cut:], column - cut + 3
            line = line[: WIDEST + 3] + "..." * (len(line) > WIDEST + 3)
            where = f"    {label}, line {number}:  "
            parts += [where + line, " " * (len(where) + min(column, len(line))) + "^"]
        return "\n".join([*parts, finding.advice]).strip()


def _blank(match: re.Match[str]) -> str:
    inside = re.sub(r"[^\n]", " ", match[0])
    return inside if match[0][0] == "/" else f'"{inside[2:]}"'
