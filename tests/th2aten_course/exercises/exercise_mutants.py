"""Mechanical mutants of each solution: one small edit each, of the kind that people make."""

import io
import re
import tokenize
from typing import NamedTuple

OPERAND = r"(?:[^()?;=]|[=!<>]=|\((?:[^()]|\([^()]*\))*\))+?"  # with balanced parentheses
SWAPS = {
    "bound": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
    "operator": {
        **{"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "+=": "=", "*=": "+=", "/=": "-="},
        **{"&&": "||", "||": "&&", "and": "or", "==": "!=", "!=": "==", "^": "|", ">>": "<<"},
    },
}
# For each kind of mutant: a pattern, and what replaces its group.
IN_BOTH = [
    (kind, rf" ({re.escape(old)}) ", new) for kind in SWAPS for old, new in SWAPS[kind].items()
]
IN_BOTH += [
    ("bound", r"(?:[<>=] |\w\[\w+ [-+] |range\()(\d+)\b(?![.ex])", lambda n: str(int(n) + 1)),
    ("bound", r"(?:[<>=] |range\()([1-9]\d*)\b(?![.ex])", lambda n: str(int(n) - 1)),
    ("operator", r"(max|min)f?\(", lambda name: {"max": "min", "min": "max"}[name]),
    ("operator", r"(?:= |\(|: |return )(-)\w", ""),
]
IN_C = [
    ("initialiser", r"(?:float|int|,) \w+( = \w+)[,;]", ""),
    ("initialiser", r"\) ([\w\[\]]+ = 0);", ""),
    ("guard", rf"if \(({OPERAND})\) (?!return)", "true"),
    ("guard", rf"if \(({OPERAND})\) return", "false"),
    ("guard", rf"(?: = |\()({OPERAND}) \? ", "true"),
    ("guard", r"(?:\(| = )([^()=]+(?:>=[^()=]+)? (?:&&|\|\|) )", ""),
    ("guard", r"( (?:&&|\|\|) [^()?\n]+?)(?:\)| \?)", ""),
    ("bound", r'(?: : |identity=")(0)\b', "1"),
    ("barrier", r"(__syncthreads\(\));", ""),
    ("type", r"\b(float)(?: \w|\()", "int"),
    ("type", r"(unsigned long long) ", "unsigned"),
    ("type", r"0x\w+(ull)", "u"),
]


class Mutant(NamedTuple):
    kind: str
    name: str  # the line, what stands before the edit, and the edit
    cell: str


def c_spans(cell):
    """Where the C is: in the cell's strings, but not in parameter lists or comments."""
    starts = [0, *(found.end() for found in re.finditer("\n", cell))]
    for token in tokenize.generate_tokens(io.StringIO(cell).readline):
        if token.type == tokenize.STRING:
            begin = starts[token.start[0] - 1] + token.start[1]
            for piece in re.finditer(r"(?s)(__global__.*?\{|//[^\n]*)|.", token.string):
                if not piece[1]:
                    yield begin + piece.start()


def mutants(exercise):
    cell = exercise.solution
    python = cell.startswith("def ")
    editable = range(cell.index("\n"), len(cell)) if python else set(c_spans(cell))
    seen = set()
    for kind, pattern, new in IN_BOTH if python else IN_C + IN_BOTH:
        for found in re.finditer(f"(?={pattern})", cell):
            begin, end = found.span(1)
            text = new(found[1]) if callable(new) else new
            mutated = cell[:begin] + text + cell[end:]
            if begin in editable and mutated not in seen:
                seen.add(mutated)
                before = cell[:begin].rpartition("\n")[2].lstrip()[-12:]
                line = cell.count("\n", 0, begin) + 1
                yield Mutant(kind, f"{line}: {before}[{found[1]} -> {text}]", mutated)
