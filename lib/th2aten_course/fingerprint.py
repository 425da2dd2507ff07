"""Digests of the code behind an experiment, which tell whether a recording was made for it.

They are stored with the findings, so a change to what goes into one makes every copy of a lesson
look edited. They do not depend on Python's version, on comments, on white space or on the library.
"""

import ast
import dis
import hashlib
import inspect
import linecache
import re
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import torch

from th2aten_cuda.source import source, without_comments

EXPERIMENT = "the experiment"  # not an identifier, so no variable has this name
# Where a kernel keeps the reader's text. The names are CuPy's.
_TEXTS = (
    *("code", "preamble", "operation", "reduce_type"),
    *("map_expr", "reduce_expr", "post_map_expr", "identity"),
)
_PARAMETERS = ("device", "quick", "exercises")
_library_texts: dict[str, str] = {}


def kernel_text(*names: str) -> str:
    """The files `names` of kernels/ and all that they include, to put ahead of a kernel."""
    text = source(*names)
    _library_texts[text] = f" include {' '.join(names)} "
    return text


def fingerprint(experiment: object, namespace: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Digests of `experiment`, and of each variable of the notebook that it reaches."""
    parts = {EXPERIMENT: _Part(experiment, namespace)}
    waiting = set(parts[EXPERIMENT].reaches)
    while waiting := (waiting & namespace.keys()) - {*parts, *_PARAMETERS}:
        name = min(waiting)
        parts[name] = _Part(namespace[name], namespace)
        waiting |= parts[name].reaches
    return {name: found for name, part in parts.items() if (found := part.digests())}


def edited(
    recorded: Mapping[str, Mapping[str, str]],
    experiment: object,
    namespace: dict[str, Any],
    quick: bool,
) -> list[str]:
    """The names in a `recorded` fingerprint that stand for something else now."""
    names = []
    for name, before in recorded.items():
        part = _Part(experiment if name == EXPERIMENT else namespace.get(name), namespace)
        now = part.digests()
        # Recordings are of full runs, and `quick` changes sizes.
        compared = {"text": True, "python": part.has_source, "numbers": not quick}
        if any(before.get(kind) != now.get(kind) for kind in compared if compared[kind]):
            names.append(name)
    return names


class _Part:
    """What one value holds of the reader's code. Arrays, modules and other objects hold none."""

    def __init__(self, value: object, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.words: dict[str, list[str]] = {"text": [], "python": [], "numbers": []}
        self.reaches: set[str] = set()
        self.has_source = True  # a function that `exec` defined has none
        self._add(value, ())

    def digests(self) -> dict[str, str]:
        return {
            kind: hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]
            for kind, words in self.words.items()
            if words
        }

    def _add(self, value: Any, within: tuple[int, ...]) -> None:
        if id(value) in within:
            return
        if isinstance(value, str):
            self.words["text"] += [] if value in ("cpu", "cuda") else _c_words(value)
        elif isinstance(value, torch.dtype):
            self.words["text"].append(str(value))
        elif isinstance(value, float | np.floating):
            self.words["numbers"].append(f"{value:.9g}")  # the last bits differ between machines
        elif isinstance(value, int | np.integer | range):
            self.words["numbers"].append(str(value))
        for inner in self._inside(value):
            self._add(inner, (*within, id(value)))

    def _inside(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, type) and value.__module__ == self.namespace.get("__name__"):
            return [member for member in vars(value).values() if inspect.isroutine(member)]
        if type(value).__module__.startswith("th2aten_cuda.kernel_classes"):
            texts = (getattr(value, name, None) for name in _TEXTS)
            parameters = [(p.type, p.name) for p in getattr(value, "parameters", ())]
            loop = ["tuned"] if getattr(value, "is_tuned", False) else []
            return [loop, parameters, *(text for text in texts if isinstance(text, str))]
        function = inspect.unwrap(value) if inspect.isroutine(value) else value
        if not isinstance(function, FunctionType) or function.__globals__ is not self.namespace:
            return []
        self.reaches |= set(_globals_read(function.__code__))
        if node := _definition(function.__code__):
            self.words["python"] += _python_words(node)
        else:
            self.has_source = False
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        return [function.__defaults__, function.__kwdefaults__, enclosed]


def _c_words(text: str) -> list[str]:
    for library in sorted(_library_texts, key=len, reverse=True):
        text = text.replace(library, _library_texts[library])
    return re.findall(r"\w+|\S", without_comments(text))


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)


def _definition(code: CodeType) -> ast.AST | None:
    """The `def` or `lambda` that `code` was compiled from, if its cell's text is known."""
    tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    starts = {(line, column) for line, _, column, _ in code.co_positions()}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if min([node.lineno, *(d.lineno for d in node.decorator_list)]) == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":  # a line may have two
            inside = (n for n in ast.walk(node.body) if isinstance(n, ast.expr))
            if starts & {(n.lineno, n.col_offset) for n in inside}:
                return node
    return None


def _python_words(node: Any) -> Iterator[str]:
    """Like `ast.dump`, which differs between versions in the empty fields that it shows."""
    match node:
        case ast.Expr(value=ast.Constant()) | None:  # a docstring
            pass
        case ast.Constant(value=str(text)):
            yield from _c_words(text)
        case list():
            for item in node:
                yield from _python_words(item)
        case ast.AST():
            yield type(node).__name__
            for field, value in ast.iter_fields(node):
                if words := list(_python_words(value)):
                    yield from (field, "(", *words, ")")
        case _:
            yield repr(node)
