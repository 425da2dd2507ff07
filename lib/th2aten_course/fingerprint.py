"""Digests of the code behind an experiment, which tell whether a recording was made for it.

Each variable that the experiment reaches has its own. Data, functions and kernels are taken by
their contents. Any other object, such as a tensor or an extension, is taken by the statements that
made it or changed it in place. What a later kernel or function writes to it is not seen.

They are stored with the findings, so a change to what goes into one makes every copy of a lesson
look edited. They do not depend on Python's version, on comments, on layout or on the library.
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

from th2aten_course.marking.statements import DEFINITIONS, IMPORTS, Statement, parse
from th2aten_cuda.source import source, without_comments

EXPERIMENT = "the experiment"  # not an identifier, so no variable has this name
# Where a kernel keeps the reader's text. The names are CuPy's.
_TEXTS = (
    *("code", "preamble", "operation", "reduce_type"),
    *("map_expr", "reduce_expr", "post_map_expr", "identity"),
)
_SETTINGS = ("name", "options", "max_dynamic_shared_size_bytes")
_PARAMETERS = ("device", "quick", "exercises", "lesson")
# A lesson's `device` is one of these copies, so that it can be told from a "cpu" in the code.
DEVICES = {name: "".join(list(name)) for name in ("cpu", "cuda")}
_library_texts: dict[str, str] = {}


def kernel_text(*names: str) -> str:
    """The files `names` of kernels/ and all that they include, to put ahead of a kernel."""
    text = source(*names)
    _library_texts[text] = f" include {' '.join(names)} "
    return text


def fingerprint(experiment: object, namespace: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Digests of `experiment`, and of each variable of the notebook that it reaches."""
    parts = {EXPERIMENT: _Part(EXPERIMENT, experiment, namespace)}
    waiting = set(parts[EXPERIMENT].reaches)
    while waiting := (waiting & namespace.keys()) - {*parts, *_PARAMETERS}:
        name = min(waiting)
        parts[name] = _Part(name, namespace[name], namespace)
        waiting |= parts[name].reaches
    return {name: part.digests() for name, part in parts.items()}


def edited(
    recorded: Mapping[str, Mapping[str, str]], experiment: object, namespace: dict[str, Any]
) -> list[str]:
    """The names in a `recorded` fingerprint that stand for something else now."""
    names = []
    for name, before in recorded.items():
        value = experiment if name == EXPERIMENT else namespace.get(name)
        now = _Part(name, value, namespace).digests()
        if "exact" not in before:  # the first findings have none
            del now["exact"]
        if now != before:
            names.append(name)
    return names


class _Part:
    """What one variable holds, as words of four kinds."""

    def __init__(self, name: str, value: object, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.words: dict[str, list[str]] = {
            "text": [],
            "python": [],
            "numbers": [],
            "exact": [name],
        }
        self.reaches: set[str] = set()
        self.opaque = False  # it holds an object whose contents cannot be compared
        self._add(value, ())
        for statement in _makers(name, namespace) if self.opaque else ():
            self.words["exact"] += [*_python_words(statement.node), *_labels(statement.node)]
            self.reaches |= statement.reads | statement.reads_later

    def digests(self) -> dict[str, str]:
        return {
            kind: hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:12]
            for kind, words in self.words.items()
            if words
        }

    def _add(self, value: Any, within: tuple[int, ...]) -> None:
        if id(value) in within or any(value is device for device in DEVICES.values()):
            return
        exact = self.words["exact"]
        if isinstance(value, str):
            self.words["text"] += [] if value in DEVICES else _c_words(value)
            exact += [] if "\n" in value else [repr(value)]
        elif isinstance(value, torch.dtype):
            self.words["text"].append(str(value))
        elif isinstance(value, float | np.floating):
            self.words["numbers"].append(f"{value:.9g}")
            exact.append(f"{value:.12g}")  # the last bits differ between machines
        elif isinstance(value, int | np.integer | range):
            self.words["numbers"].append(str(value))
            exact.append(type(value).__name__)
        elif value is None or isinstance(value, bytes | complex | slice):
            exact.append(repr(value))
        else:
            exact.append("(")
            for inner in self._inside(value):
                self._add(inner, (*within, id(value)))
            exact.append(")")

    def _inside(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if type(value).__module__.startswith("th2aten_cuda.kernel_classes"):
            self.words["exact"] += [repr(getattr(value, name, None)) for name in _SETTINGS]
            texts = (getattr(value, name, None) for name in _TEXTS)
            parameters = [(p.type, p.name) for p in getattr(value, "parameters", ())]
            loop = ["tuned"] if getattr(value, "is_tuned", False) else []
            self.opaque = True  # it has more settings than these
            return [loop, parameters, *(text for text in texts if isinstance(text, str))]
        function = inspect.unwrap(value) if inspect.isroutine(value) else value
        if isinstance(function, FunctionType) and function.__globals__ is self.namespace:
            node = _definition(function.__code__)
            self.words["python"] += _python_words(node)
            self.words["exact"] += _labels(node)
            self.reaches |= set(_globals_read(function.__code__))
            enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
            return [function.__defaults__, function.__kwdefaults__, enclosed]
        self.opaque = True
        if inspect.isroutine(value):
            self.words["exact"].append(getattr(value, "__name__", ""))
        if isinstance(value, type) and value.__module__ == self.namespace.get("__name__"):
            return [member for member in vars(value).values() if inspect.isroutine(member)]
        return []


def _makers(name: str, namespace: dict[str, Any]) -> list[Statement]:
    """From IPython's history: what last set `name`, its items and attributes, and its callbacks."""
    latest: dict[str, Statement] = {}
    for statement in (each for cell in namespace.get("In", ()) for each in parse(cell)):
        if statement.node and name in statement.sets:
            latest = {} if isinstance(statement.node, IMPORTS) else {"": statement}
        elif name in statement.edits:
            target = getattr(statement.node, "targets", statement.node)
            latest[" ".join(_python_words(target))] = statement
        elif "" in latest and name in _changed_in_place(statement.node, namespace):
            latest[" ".join(_python_words(statement.node))] = statement
        elif name in statement.touches and "" in latest:
            latest |= dict.fromkeys(_given_callbacks(statement.node, namespace), statement)
    return [latest[target] for target in sorted(latest)]


def _changed_in_place(node: ast.stmt | None, namespace: dict[str, Any]) -> Iterator[str]:
    """The x of `x.mul_(2)`, `x.fill(1)`, `ta.exp_(x)` and `out=x`."""
    parts = ast.walk(node) if node and not isinstance(node, DEFINITIONS) else ()
    for call in (part for part in parts if isinstance(part, ast.Call)):
        yield from (_first_name(each.value) for each in call.keywords if each.arg == "out")
        if isinstance(call.func, ast.Attribute) and re.fullmatch(r"\w*[^_]_|fill", call.func.attr):
            owner, dotted = _first_name(call.func), "(" not in ast.unparse(call.func)
            of_module = dotted and inspect.ismodule(namespace.get(owner))
            yield from map(_first_name, call.args[:1]) if of_module else [owner]


def _first_name(node: ast.expr) -> str:
    return re.split(r"\W", ast.unparse(node))[0]


def _given_callbacks(node: Any, namespace: dict[str, Any]) -> Iterator[str]:
    """Each callee that is handed a function, as in `op.register_autograd(backward)`."""
    for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
        for given in *call.args, *(keyword.value for keyword in call.keywords):
            named = namespace.get(given.id) if isinstance(given, ast.Name) else None
            if isinstance(given, ast.Lambda) or isinstance(named, FunctionType):
                yield " ".join(_python_words(call.func))


def _labels(node: ast.AST | None) -> list[str]:
    """Its strings of one line. They may be keys, in which a space or a // counts."""
    parts = list(ast.walk(node)) if node else []
    docstrings = [part.value for part in parts if isinstance(part, ast.Expr)]
    values = (p.value for p in parts if isinstance(p, ast.Constant) and p not in docstrings)
    return [repr(text) for text in values if isinstance(text, str) and text and "\n" not in text]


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
