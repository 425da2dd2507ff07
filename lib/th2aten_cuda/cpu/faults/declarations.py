"""Reads an array's shape and type from its declaration, so that a message can name an element."""

import math
import re

from th2aten_cuda.source import without_comments

ITEM_BYTES = {"double|long|size_t|int64": 8, "float(?!16)|int(?![18]|16)|unsigned$": 4}
ITEM_BYTES |= {"short|half(?!2)|float16|int16": 2, "char|bool|int8": 1}


def declared_shape(name: str, declaration: str, source: str) -> list[int] | None:
    """A variable's declared sizes, if the text gives them plainly. One value has none."""
    text = without_comments(source)
    declarator = rf"\b{re.escape(name)}\s*((?:\[[^]]*\]\s*)*)(?:[,;=]|$)"
    found = re.search(declarator, declaration) or re.search(
        rf"__(?:device|constant)__[\w\s]*{declarator}", text
    )
    sizes = [_constant(size, text) for size in re.findall(r"\[(.*?)\]", found[1])] if found else [0]
    return sizes if all(sizes) else None


def item_bytes(declaration: str, accessed: int) -> int:
    """The size of an element of a shared array. For a type of the user's, that of the access."""
    kind = re.sub(r"\w+\(.*?\)+|\w+\s*[\[,].*|\w+\s*$", "", declaration, flags=re.DOTALL).strip()
    if not re.search(r"[a-z][234]$", kind.replace("32", "").replace("64", "")):  # not a vector
        for pattern, size in ITEM_BYTES.items():
            if re.search(pattern, kind):
                return size
    return max(accessed, 1)


def _constant(expression: str, text: str) -> int:
    """The value of `2 * TILE + 1`, if the text defines each name as one plain number. Else 0."""

    def value(word: str) -> int:
        defined = rf"(?m)\b{re.escape(word)}(?:\s*=\s*| +)(\d+)\s*(?:[;,]|$)"
        found = {word} if word.isdigit() else set(re.findall(defined, text))
        return int(found.pop()) if word and len(found) == 1 else 0

    terms = [
        math.prod(value(word.strip()) for word in term.split("*")) for term in expression.split("+")
    ]
    return sum(terms) if all(terms) else 0
