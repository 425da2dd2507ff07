"""Names the mistakes that learners make, where their line and the compiler's complaint agree.

A hint only words an error that a compiler has already reported.
"""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.lint import POWER
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, Diagnostic, Location, UserCode
from th2aten_cuda.signature import bare_name, declared_kernels

HOST = "Keep only the `__global__` and `__device__` functions. Python does the rest."
INDEX = "A thread finds its element with `int i = blockIdx.x * blockDim.x + threadIdx.x;`."
SIZE = "Pass each size as an argument, such as `int n`. A `raw` array has `.size()` and `.shape()`."
SYNTAX = r"expected|extraneous|stray|unrecognized token|at end of"
INTEGERS = r"invalid operands|integral|operator ?\"?[%^]"
NO_MEMBER = r"member|class type|overloaded function|pointer-to-object"


class Hint(NamedTuple):
    pattern: str  # on the line of the error. The caret goes under its group `at`
    complaint: str  # in the compiler's error, or "" for any
    message: str
    advice: str


HINTS = [  # the first that fits is given
    Hint(r"(?<!#)#(?!#|[ \t]*(?:include[ \t]*[<\"]|pragma|define)|if|else|elif|end|undef|error)",
         "", "`#` does not start a comment in C.", "Write `//`."),
    Hint(r"<<<", "", "`<<<...>>>` is how a C++ program launches a kernel.", HOST),
    Hint(r"^\s*(?P<at>@\w|def\s+\w+\s*\(|import\s+\w)", "",
         "This is Python, and the string must hold CUDA C.",
         "A kernel begins like `__global__ void scale(float* x, int n) {`."),
    Hint(r"\bfor\s*\(?\s*(?:\w+[ ,]+){1,2}in\b", "", "C has no `for ... in`.",
         "Write `for (int k = 0; k < n; k++) { ... }`."),
    Hint(r"(?<!#)\belif\b", "", "C has no `elif`.", "Write `else if (...) { ... }`."),
    Hint(r"[\w\])](?<!\belse)[ \t]+(?P<at>if)\b[^;{}\n]*\belse\b", "",
         "C has no `a if c else b`.", "Write `c ? a : b`."),
    Hint(r"(?<![#\w])(?:(?:if|while)\b(?:(?![ \t]*(?:\(|constexpr))|[^?;\n]*:[ \t]*$)|else[ \t]*:)",
         "", "C puts a condition in parentheses and a block in braces, with no colon.",
         "Write `if (x > 0) { ... } else { ... }`."),
    Hint(r"[\w)\]]\s*(?P<at>\*\*)(?:=|\s*-?[\d.])", "", "C has no `**`.", POWER),
    Hint(r"(?:[)\]]|\b(?!float|double|int|char|void)\w+)\s*(?P<at>\*\*)\s*[-\w(]",
         r"pointer|unary '\*'|operator ?\"?\*", "C has no `**`.", POWER),
    Hint(r"\^", INTEGERS, "`^` is exclusive or in C, not a power, and takes only integers.", POWER),
    Hint(r"%", INTEGERS, "`%` takes only integers in C.",
         "Write `fmodf(x, y)`. Unlike Python's, its result has the sign of `x`."),
    Hint(r"\.(?P<at>shape|size|numel)\b(?!\(\)\[)", NO_MEMBER,
         "This is not an array that knows its shape.", SIZE),
    Hint(r"\.(?P<at>exp|log|sqrt|abs|pow|sum|max|min|clamp)\(", f"{NO_MEMBER}|{SYNTAX}",
         "A number has no methods in C.", "Call a function, as in `exp(x)`."),
    Hint(r"\b__shared__[^;=]*(?P<at>\[)(?!\d+\])",
         "storage size|constant value|variable length|explicit size|incomplete type",
         "A `__shared__` array's size must be known when it is compiled.",
         "To size it at the launch, write `extern __shared__ float s[];` and pass shared_mem=."),
    Hint(r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\b(?!\s*\.)", r"uint3|dim3|\[\]|integral",
         "This holds three numbers.", "Pick one, with `.x`, `.y` or `.z`."),
    Hint(r"\[", r"\[(?:float|double)\]' for array subscript|subscript is not an integer",
         "An index must be an integer.", "Work it out in `int`, or cast it with `(int)`."),
    Hint(r"\[[^][]*\d\.\d", "integral", "An index must be an integer.", "Write `2`, not `2.0`."),
    Hint(r"\batomic\w+\(\s*(?P<at>\w+\[[^][]*\])\s*,", "atomic[A-Z]", "An atomic takes an address.",
         "Put `&` before the element, as in `atomicAdd(&y[i], v)`."),
    Hint(r"\bstd::", r"""['"]std['":]""", "A kernel has only a part of `std::`.",
         "It has the maths functions, and parts of <algorithm>, <array>, <functional>, <limits>, "
         "<type_traits> and <utility> after their #include."),
    Hint(r"[^\x00-\x7f]", rf"{SYNTAX}|character|\\[uU]|[^\x00-\x7f]",
         "This character is not part of C.", "It may have come with pasted text. Type it again."),
]  # fmt: skip
IN_A_PROGRAM = [  # for host code
    Hint(r"\w\s*(?P<at><<)(?!\s*<)[^;<]*,[^;]*>>\s*\(", "",
         "A launch has three brackets on each side.", "Write `kernel<<<blocks, threads>>>(...)`."),
    Hint(r"\b_(?:global|device|host|shared|constant)_\b", "", "This has two `_` on each side.",
         "Write it as in `__global__`."),
    Hint(r"\.(?P<at>type)\(\)", "DeprecatedTypeProperties", "torch no longer takes `.type()` here.",
         "Write `.scalar_type()`."),
]  # fmt: skip

# Names that no one declared, and what their writer is likely to want.
WANTED = {
    "True|False": "C writes `true` and `false`.",
    "len": SIZE,
    "print": 'C prints with `printf("%d %f\\n", i, x);`.',
    "pi": "Write the number, `3.14159265f`.",
    "float32|float64|int32|int64": "That is NumPy's name. C has `float`, `double`, `int` and "
    "`long long`.",
    "__shfl(?:_up|_down|_xor)?|__ballot|__any|__all": "Today's GPUs have only the form that ends "
    "in `_sync`. Its first argument names the lanes, as in `__shfl_down_sync(0xffffffff, v, 1)`.",
    r"cuda[A-Z]\w+|cout|s?rand": f"That is host code. {HOST}",
    "inf|nan": "Write `INFINITY` or `NAN`.",
    r"CUDART_(?:INF|NAN|PI)(?:_F)?": "Add `#include <math_constants.h>`.",
    r"(?:__)?half2?": "Add `#include <cuda_fp16.h>`.",
}
PYTHON_MODULES = ("np", "numpy", "math", "torch", "cp", "cupy", "tl", "cuda")
HOST_HEADERS = "iostream|vector|string$|chrono|random|torch/|ATen/"
NO_HEADER = r"([\w./+-]+)(?:: No such file|' file not found)|source file \"(.+?)\""
UNDECLARED = (
    r"'(\w+)' (?:was not declared|has not been declared|does not name a type|is not captured)"
    r"|'::(\w+)' has not been declared|no member named '(\w+)' in the global namespace"
    r'|the global scope has no "(\w+)"'
    r"|(?:undeclared identifier|unknown type name|no template named) '(\w+)'"
    r'|identifier "(\w+)" is undefined|no arguments to \'(\w+)\' that depend'
)
AMBIGUOUS = (  # what compilers say of our launcher's use of the kernel's name
    r"call to .(?:call|of)(?:.<unresolved overloaded|.$)|which instance of|instance of .*::of"
)
READ_ONLY = r"read-only|const-qualified|const value|modifiable lvalue|captured by copy"
# The target of an assignment or an increment, with its operator. Compilers point at one of them.
CHANGED = (
    r"(?:\+\+|--)\s*(?P<prefixed>\w+)"
    r"|\b(?P<name>\w+)\s*(?:\[[^;=]*\])?\s*(?:\+\+|--|[-+*/%&|^]?=(?!=))"
)


def explain(user: UserCode, error: str, where: Location | None) -> Iterator[Diagnostic]:
    """What may lie behind the compiler's `error`, likeliest first.

    `where` is where the compiler stopped, if that is in the user's code.
    """

    def on_the_line(other: Location | None) -> bool:
        if not where or not other:
            return bool(re.search(SYNTAX, error))
        return user.line(other) == user.line(where)

    yield from _unknown_to_cuda(user, error, where)
    yield from _wrong_name(user, error, where)
    end = where and _unfinished_before(user, where)
    for found in lint.floor_divisions(user):
        above = end and found.location and user.line(end) == user.line(found.location)
        if on_the_line(found.location) or (above and re.search(SYNTAX, error)):
            yield found
    for hint in HINTS:
        for at, _ in user.matches(hint.pattern):
            if on_the_line(at) and re.search(hint.complaint, error):
                yield Diagnostic(hint.message, at, hint.advice)
    if "chained comparison" in error:
        yield from (found for found in lint.chains(user) if on_the_line(found.location))
    if name := re.search(UNDECLARED, error):
        yield from _undeclared(user, name[name.lastindex or 0], where)
    if where:
        yield from _misuses(user, error, where)
    if not where or re.search(f"{SYNTAX}|not allowed here", error):
        yield from _brackets(user)
        yield from semicolons(user)
    yield from _missing_semicolon(error, end)


def semicolons(user: UserCode) -> Iterator[Diagnostic]:
    for at, match in user.matches(";"):
        if at.label in EXPRESSIONS and "{" not in match.string:
            advice = "Join two assignments with a comma, or write a function in preamble."
            yield Diagnostic(f"{at.label} must be one expression, with no `;`.", at, advice)


def no_such_kernel(user: UserCode) -> Diagnostic:
    kernels = list(declared_kernels("\n".join(user.code.values())))
    message, name = f"The code has no kernel named `{user.title}`.", bare_name(user.title)
    if not kernels:
        return Diagnostic(message, None, f"Begin one with `__global__ void {name}(`.")
    if name in kernels:
        advice = f"Name it with its namespaces, as in `outer::inner::{name}`."
        return Diagnostic(message, user.find(rf"\b{name}\s*\("), advice)
    advice = f"It has `{'`, `'.join(kernels)}`. The name that you pass must match."
    return Diagnostic(message, user.find(rf"\b{kernels[0]}\s*\("), advice)


def _unknown_to_cuda(user: UserCode, error: str, where: Location | None) -> Iterator[Diagnostic]:
    """An option or a header that is missing."""
    if option := re.search(r"unrecognized option (\S+)", error):
        yield Diagnostic(f"NVRTC has no option `{option[1]}`.", None, "Take it out of options=.")
    if header := re.search(NO_HEADER, error):
        name = header[1] or header[2]
        advice = f"It is for host code. {HOST}" if re.match(HOST_HEADERS, name) else ""
        at = where and where._replace(offset=max(user.texts[where.label].find(name), 0))
        yield Diagnostic(f"The header `{name}` cannot be found.", at, advice)


def _wrong_name(user: UserCode, error: str, where: Location | None) -> Iterator[Diagnostic]:
    """The kernel's name picks out no kernel, or more than one."""
    name = re.escape(bare_name(user.title))
    ambiguous = re.search(AMBIGUOUS, error) and not where
    template = user.find(rf"\btemplate\b[^;{{]*\b(?P<at>{name})\s*\(")
    if ambiguous and template:
        advice = f"Name it with one argument for each parameter, as in `{name}<float, 16>`."
        yield Diagnostic(
            f"`{user.title}` names no one instance of this template.", template, advice
        )
    redeclared = re.search(r'"C" linkage|conflicting (?:decl|types)', error)
    if ambiguous or (redeclared and re.search(rf"\b{name}\b", error)):
        yield Diagnostic(
            f"There is a function called `{user.title}` already, CUDA's or your own.",
            where,
            f"Give the kernel another name, such as `my_{name}`.",
        )
    if "non-__global__" in error:
        at = user.find(rf"\b{name}\s*\(")
        yield Diagnostic(f"`{name}` is no kernel.", at, f"Begin it with `__global__ void {name}(`.")
    missing = re.search(rf"{UNDECLARED}|not a member|has no member|no member named", error)
    in_launcher = not where or re.search(rf"'::{name}'|'{name}' in the global", error)
    if missing and in_launcher and user.is_raw:
        yield no_such_kernel(user)


def explain_host_code(user: UserCode, error: str, where: Location | None) -> Iterator[Diagnostic]:
    if not where:
        return
    for hint in IN_A_PROGRAM:
        for at, _ in user.matches(hint.pattern):
            if user.line(at) == user.line(where) and re.search(hint.complaint, error):
                yield Diagnostic(hint.message, at, hint.advice)
    yield from _missing_semicolon(error, _unfinished_before(user, where))


def _missing_semicolon(error: str, end: Location | None) -> Iterator[Diagnostic]:
    if end and re.search(r"expected.*(?:['\"];['\"]|initializer before)", error):
        yield Diagnostic("A `;` is missing.", end, "C ends each statement with one.")


def _unfinished_before(user: UserCode, where: Location) -> Location | None:
    """The end of the code before `where`, if a line or a block ends there and no statement."""
    code = user.code.get(where.label, "")
    end = len(code[: where.offset].rstrip())
    unfinished = re.search(r"(?:[\w)\]}\"]|\+\+|--)\Z", code[:end])
    if unfinished and re.match(r"[ \t]*(?:\n|\}|$)", code[end:]):
        return Location(where.label, end)
    return None


def _undeclared(user: UserCode, name: str, where: Location | None) -> Iterator[Diagnostic]:
    if uses := [at for at, _ in user.matches(rf"(?<![\w.]){name}\b")]:
        at = next((at for at in uses if where and user.line(at) == user.line(where)), uses[0])
        yield Diagnostic(f"`{name}` is not declared.", at, _advice_on(user, name, at))


def _advice_on(user: UserCode, name: str, at: Location) -> str:
    """For an undeclared name."""
    after = user.code[at.label][at.offset + len(name) :]
    if name in PYTHON_MODULES and (member := re.match(r"\.(\w+)", after)):
        maths = "C's maths functions have no prefix, as in `exp(x)`."
        return f"A kernel cannot call Python. {_wanted(member[1]) or maths}"
    if name in user.provided and at.label in ("reduce_expr", "post_map_expr", "identity"):
        sees = {"reduce_expr": "`a` and `b`", "post_map_expr": "`a` and the outputs"}
        return f"{at.label} sees {sees.get(at.label, 'no element')}."
    similar = _similar(user, name)
    if re.match(r"\s*=(?!=)", after) and not similar:
        advice = "A new variable needs its type: `int` for an index, `float` for a real number."
        return advice if user.is_raw else f"{advice} An output must be in out_params."
    if name == "i" and user.is_raw:
        return INDEX
    return _wanted(name) or (f"Did you mean `{similar}`?" if similar else "")


def _wanted(name: str) -> str:
    return next((advice for names, advice in WANTED.items() if re.fullmatch(names, name)), "")


def _similar(user: UserCode, name: str) -> str:
    known = (user.names | lint.BUILT_IN | {"atomicAdd", "__syncthreads", "__shared__"}) - {name}
    same = [other for other in sorted(known) if other.lower() == name.lower() and len(name) > 1]
    return next(iter(same + difflib.get_close_matches(name, sorted(known), 1, 0.82)), "")


def _misuses(user: UserCode, error: str, where: Location) -> Iterator[Diagnostic]:
    """Valid C in the wrong place."""

    def on_the_line(pattern: str) -> Iterator[tuple[Location, re.Match[str]]]:
        return (m for m in user.matches(pattern) if user.line(m[0]) == user.line(where))

    for at, _ in on_the_line(r"\breturn\b(?!\s*;)"):
        if at.label in EXPRESSIONS:
            yield Diagnostic(f"{at.label} is an expression, with no `return`.", at, "Leave it out.")
        elif at.label == "operation" and "return" in error:
            yield Diagnostic("An operation returns nothing.", at, "Assign to an output: `y = ...`.")
        elif re.search(r"void.*return|return.*void|return value type does not match", error):
            advice = "A kernel stores its result through a pointer, as in `y[i] = ...;`."
            yield Diagnostic("A `void` function returns no value.", at, advice)
    if re.search(READ_ONLY, error):
        for at, match in on_the_line(CHANGED):
            name = match["prefixed"] or match["name"]
            if match.start() <= where.offset < match.end() and _is_parameter(user, name):
                advice = "Assign to an output, or to a variable of your own."
                yield Diagnostic(f"`{name}` is an input, which cannot be changed.", at, advice)
    if re.search(
        r"for array subscript|subscripted value|pointer-to-object|operator ?\"?\[\]", error
    ):
        for at, match in on_the_line(r"\b(\w+)\s*(?P<at>\[)"):
            if _is_parameter(user, match[1]) and match[1] not in user.raw:
                advice = f"Drop the index, or declare it `raw T {match[1]}` to index it yourself."
                yield Diagnostic(f"`{match[1]}` is one element here, not an array.", at, advice)
        for at, match in on_the_line(r"\b(\w+)\[[^][]*\](?P<at>\[)"):
            if not user.find(rf"\w\s+{match[1]}\s*\[[^]]*\]\s*\[|\*\s*\*\s*{match[1]}\b"):
                advice = f"Work out the position, as in `{match[1]}[row * columns + column]`."
                yield Diagnostic(f"`{match[1]}` is flat memory, and takes one index.", at, advice)
    if "CArray" in error:
        for at, match in on_the_line(r"(?<![\w.])(\w+)\b(?!\s*[\[.])"):
            if match[1] in user.raw:
                message = f"`{match[1]}` is declared `raw`, so it is the whole array."
                yield Diagnostic(message, at, f"Give it an index, as in `{match[1]}[i]`.")


def _is_parameter(user: UserCode, name: str) -> bool:
    """Of an ElementwiseKernel or a ReductionKernel."""
    declared = user.find(rf"\b(?!else\b|return\b)\w+[ *&]+{name}\s*[=;[]")
    return name in user.provided and not user.is_raw and not declared


def _brackets(user: UserCode) -> Iterator[Diagnostic]:
    for label, code in user.code.items():
        if re.search(r"#\s*(?:else|elif)", code):
            continue  # each branch may open its own
        opened: list[int] = []
        outdented: list[int] = []  # closed by a brace further left, which may be another's
        for match in re.finditer(r"[][(){}]", code):
            at, partner = match.start(), {")": "(", "]": "[", "}": "{"}.get(match[0])
            if not partner:
                opened.append(at)
            elif opened and code[opened[-1]] == partner:
                if _indent(code, at) < _indent(code, opened[-1]) and partner == "{":
                    outdented.append(opened[-1])
                opened.pop()
            elif any(code[other] == partner for other in opened):
                break
            else:
                message = f"This `{match[0]}` has no `{partner}` to close."
                yield Diagnostic(message, Location(label, at))
        if opened:
            bracket = code[opened[-1]]
            at = outdented[0] if outdented and bracket == "{" else opened[-1]
            message = f"A `{bracket}` is never closed. It looks like this one."
            yield Diagnostic(message, Location(label, at))


def _indent(code: str, offset: int) -> int:
    line = code[code.rfind("\n", 0, offset) + 1 :]
    return len(line) - len(line.lstrip())
