"""Finds the local variables that are declared with no value, so that a message can name one.

The text only suggests them. unset.py names one when garbage in it has changed the result.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from th2aten_cuda.source import COMMENT_OR_LITERAL

NOT_A_TYPE = (
    "return|else|do|goto|case|new|delete|typedef|using|static|extern|struct|class|union|enum"
    "|template|thread_local|constexpr|__shared__|__constant__"
)
DECLARATOR = r"[\s*]*(?:__restrict__\s+)?(?P<name>[A-Za-z_]\w*)\s*(?P<sizes>(?:\[[^]]*\]\s*)*)"
TYPE = re.compile(
    rf"\s*(?![\w\s]*\b(?:{NOT_A_TYPE})\b)(?:[A-Za-z_][\w:]*(?:<[^;()]*>)?(?:\s+|(?=\*))"
    rf"|(?:__align__|alignas)\(\w+\)\s*)+(?={DECLARATOR}(?:[,=({{]|$))"
)
NO_CODE = re.compile(
    r"\b(?:struct|class|union|enum|namespace)\b[^()]*(?:align\w*\(.*\)[^()]*)?$|extern\s*$"
)


class LocalVariable(NamedTuple):
    name: str
    array: bool
    in_loop: bool
    end: int  # of its declarator, in the source


@lru_cache(maxsize=256)
def declared(source: str) -> list[LocalVariable]:
    """Those in the user's own strings."""
    labels = [(m.start(), m[1]) for m in re.finditer(r'(?m)^#line \d+ "(.+)"', source)]
    code = COMMENT_OR_LITERAL.sub(lambda found: re.sub(r".", " ", found[0]), source)
    code = re.sub(r"(?m)^[ \t]*#(?:\\\r?\n|.)*", lambda found: " " * len(found[0]), code)
    variables: list[LocalVariable] = []
    heads: list[str] = []  # what comes before each open brace
    head = ""
    for piece in re.finditer(r"((?:=\s*{[^;]*}|[^;{}])*)([;{}])", code):
        text, head = piece[1], head + piece[1]
        if piece[2] == "{":
            heads.append(head)
        elif piece[2] == "}":
            del heads[-1:]
        elif heads and not NO_CODE.search(heads[-1]):
            label = max((at for at in labels if at[0] < piece.end()), default=(0, "wrapper"))[1]
            if label != "wrapper" and not label.endswith(".cuh"):
                in_loop = any(re.search(r"\b(?:for|while)\b", each) for each in heads)
                variables += _declared_in(text, piece.start(), in_loop)
        head = head if head.count("(") > head.count(")") and piece[2] == ";" else ""
    return variables


def _declared_in(statement: str, start: int, in_loop: bool) -> list[LocalVariable]:
    loop = re.match(r"(?s).*\bfor\s*\(", statement)
    if not (found := TYPE.match(statement, loop.end() if loop else 0)):
        return []
    flat = statement[found.end() :]
    while flat != (flatter := re.sub(r"[({][^(){}]*[)}]", lambda m: "=" * len(m[0]), flat)):
        flat = flatter
    return [
        LocalVariable(m["name"], bool(m["sizes"]), in_loop, start + found.end() + m.end())
        for m in re.finditer(rf"(?:^|,){DECLARATOR}(?=,|$)", flat)
    ]


def marked(source: str, variables: list[LocalVariable]) -> str:
    """`source` with one more declarator after each variable, which fills it with garbage."""
    for k, variable in reversed(list(enumerate(variables))):
        fill = f", *host_unset{k} = host::declared_unset({variable.name}, {k})"
        source = source[: variable.end] + fill + source[variable.end :]
    return source
