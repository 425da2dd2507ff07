r"""Finds a backslash that TOML took for an escape, as in "$\frac{1}{2}$"."""

import re
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.items import String

from th2aten_course.exercises.file import QUOTES, ExerciseFile, Keys

PROSE = {"title", "task", "hints", "reason", "advice", "name"}
BECOMES = {"b": "a backspace", "f": "a form feed", "n": "a new line", "r": "a return", "t": "a tab"}
LATEX = re.compile(
    r"n(abla|eg|eq|ewline|[gl]eq|mid|olimits|onumber|orm|ot|otin)|r[a-z]+"
    r"|t(anh?|au|ext[a-z]*|frac|heta|ilde|imes|o|op|riangle[a-z]*)"
)
IN_A_FORMULA = re.compile(r"n[eiu]|t[a-z]+")  # elsewhere, "\nu" may start a line with u


def check_escapes(file: ExerciseFile) -> None:
    """Raise an ExerciseFileError for the first. Such a file still loads: only `verify` asks."""
    for keys, written in _double_quoted(tomlkit.parse(file.text), ()):
        for escape in re.finditer(r"\\(?:\\|([bfnrt][A-Za-z]*))", written):
            word, in_formula = escape[1], len(re.findall(r"\$+", written[: escape.start()])) % 2
            if not word:
                continue
            latex = LATEX.fullmatch(word) or (in_formula and IN_A_FORMULA.fullmatch(word))
            if word[0] in "bf" or (latex and PROSE & {*keys[1:]}):
                raise file.error(keys, f"\\{word[0]} in \\{word} is {BECOMES[word[0]]}. {QUOTES}")


def _double_quoted(item: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    """Each such string as it is written, with its place."""
    if isinstance(item, String) and item.as_string().startswith('"'):
        yield keys, item.as_string()
    elif isinstance(item, dict | list):
        for key, inner in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _double_quoted(inner, (*keys, key))
