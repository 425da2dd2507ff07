"""The strings that a user wrote, and locations in them that a message can point at."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from th2aten_cuda.files import CUDA_FILES
from th2aten_cuda.source import lines_of, without_comments

EXPRESSIONS = ("map_expr", "reduce_expr", "post_map_expr", "identity")
WIDEST = 90  # characters of a quoted line


class Location(NamedTuple):
    label: str  # which string, such as "operation"
    offset: int


class Diagnostic(NamedTuple):
    message: str
    location: Location | None = None
    advice: str = ""


class UserCode:
    """The labelled parts of a kernel's source.

    `texts` has them all, by label. `code` has the user's, with comments and literals blanked.
    `provided` has the names that generated text gives them, such as parameters, and `raw` those
    of these that are whole arrays.
    """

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
        self.code = {
            label: without_comments(text, literals=False)
            for label, text in self.texts.items()
            if text and label not in CUDA_FILES
        }
        generated = " ".join(re.findall(r'(?s)(?:\A|#line \d+ "wrapper")(.*?)(?=#line|\Z)', source))
        self.provided = set(re.findall(r"\b[a-zA-Z]\w*", generated))
        self.raw = set(re.findall(r"CArray<[^>]*> ([a-zA-Z]\w*)", generated))
        self.names = self.provided | set(
            re.findall(r"\b[a-zA-Z_]\w*", " ".join(self.code.values()))
        )

    @property
    def is_raw(self) -> bool:
        """Whether it is whole CUDA C, and not the strings of one of CuPy's loops."""
        return "operation" not in self.texts and "map_expr" not in self.texts

    def matches(self, pattern: str) -> Iterator[tuple[Location, re.Match[str]]]:
        """Each match in the code, located at the pattern's group `at` if it has one."""
        for label, code in self.code.items():
            for match in re.finditer(pattern, code, re.MULTILINE):
                yield Location(label, match.start("at" if "?P<at>" in pattern else 0)), match

    def find(self, pattern: str) -> Location | None:
        return next((location for location, _ in self.matches(pattern)), None)

    def locate(self, label: str, number: int, byte: int) -> Location | None:
        """From a line number and a column, which compilers count in bytes."""
        lines = self.texts.get(label, "").split("\n")
        if not any(lines):
            return None
        if not 0 < number <= len(lines):
            return Location(label, len(self.texts[label]))
        column = len(lines[number - 1].encode()[:byte].decode(errors="ignore"))
        return Location(label, sum(len(line) + 1 for line in lines[: number - 1]) + column)

    def line(self, location: Location) -> tuple[str, int]:
        return location.label, self.texts[location.label].count("\n", 0, location.offset) + 1

    def render(self, opening: str, diagnostic: Diagnostic) -> str:
        """What is wrong, the line with a caret, and what to do."""
        quoted = self._quote(diagnostic.location) if diagnostic.location else []
        return "\n".join([f"{opening} {diagnostic.message}", *quoted, diagnostic.advice]).strip()

    def _quote(self, location: Location) -> list[str]:
        text, (label, number) = self.texts[location.label], self.line(location)
        line = re.sub(r"[^\S\xa0]", " ", text.split("\n")[number - 1]).rstrip()
        column = location.offset - text.rfind("\n", 0, location.offset) - 1
        indent = len(line) - len(line.lstrip(" "))
        line, column = line[indent:], max(column - indent, 0)
        if (cut := min(column - WIDEST // 2, len(line) - WIDEST)) > 0:
            line, column = "..." + line[cut:], column - cut + 3
        if len(line) > WIDEST + 3:
            line = line[: WIDEST + 3] + "..."
        where = f"    {label}, line {number}:  "
        return [where + line, " " * (len(where) + min(column, len(line))) + "^"]
