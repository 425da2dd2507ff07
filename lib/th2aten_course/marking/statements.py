"""A cell as top-level statements, each with the names that it reads and sets."""

import ast
import dis
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

from IPython.core.inputtransformer2 import TransformerManager

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_WRAPPERS = re.compile(r"\A\s*%%(?:time|capture)\b.*|^%time +", re.MULTILINE)  # around plain code
_LOOKS_SET = re.compile(r"^\s*(?:(?:def|class)\s+(\w+)|(\w+)\s*[:+]?=(?!=))", re.MULTILINE)


@dataclass
class Statement:
    source: str  # of its whole cell, as Python
    node: ast.stmt | None  # None stands for a cell with a syntax error
    text: str  # without comments or layout, so that equal statements have equal text
    reads: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)  # when a function that it defines is called
    sets: set[str] = field(default_factory=set)
    sets_later: set[str] = field(default_factory=set)
    edits: set[str] = field(default_factory=set)  # a, in `a[0] = 1` and `a.b = 1`
    calls: set[str] = field(default_factory=set)  # a, in a bare `a(b)`
    touches: set[str] = field(default_factory=set)  # a, in a bare `a.append(b)`

    @property
    def replaces(self) -> bool:
        """Whether what it sets surely loses its earlier value."""
        return isinstance(self.node, (ast.Assign, *DEFINITIONS, *IMPORTS))


@lru_cache(maxsize=4096)  # most cells are the course's, the same for everyone
def parse(cell: str) -> list[Statement]:
    source = cell = re.sub(r"\r\n?", "\n", cell)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of "\d" in a string, and the like
            source = TransformerManager().transform_cell(_WRAPPERS.sub("", cell))
            return [_statement(source, node) for node in ast.parse(source).body]
    except Exception:  # mostly a SyntaxError, which running the cell will report
        names = {"".join(found) for found in _LOOKS_SET.findall(cell)}
        return [Statement(source, None, source, sets=names)]


def _statement(source: str, node: ast.stmt) -> Statement:
    found = Statement(source, node, ast.unparse(node))
    code = compile(ast.Module([node], []), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            found.sets.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in found.sets:
            found.reads.add(step.argval)
    for step in _inner_steps(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            found.reads_later.add(step.argval)
        elif step.opname == "STORE_GLOBAL":
            found.sets_later.add(step.argval)
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            found.edits |= _root(part)
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            callee = part.value.func
            (found.calls if isinstance(callee, ast.Name) else found.touches).update(_root(callee))
    if isinstance(node, DEFINITIONS):  # its body does nothing yet
        found.sets_later |= (found.edits | found.touches) & found.reads_later
        found.edits, found.calls, found.touches = set(), set(), set()
    return found


def _inner_steps(code: CodeType) -> Iterator[dis.Instruction]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from dis.get_instructions(inner)
            yield from _inner_steps(inner)


def _root(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
