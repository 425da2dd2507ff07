"""Why a kernel did not compile, in plain words, where the text and the complaint agree on it."""

import difflib
import re
from collections.abc import Iterator

from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.lint import NAME, POWER
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, Diagnostic, Location, UserCode

HOST = "Keep only the `__global__` and `__device__` functions. Python does the rest."
INDEX = "A thread finds its element with `int i = blockIdx.x * blockDim.x + threadIdx.x;`."
SIZE = "Pass each size as an argument, such as `int n`. A `raw` array has `.size()` and `.shape()`."
DYNAMIC = "To size it at the launch, write `extern __shared__ float s[];` and pass shared_mem=."
MATHS = (
    "a?(?:sin|cos|tan)h?|exp(?:2|10|m1)?|log(?:2|10|1p)?|r?sqrt|cbrt|pow|erfc?|f?abs|f?max|f?min"
    "|floor|ceil|round|trunc|norm|hypot|fma|fmod|[lt]gamma"
)
SYNTAX = r"expected|extraneous|stray|unrecognized token|at end of"
POINTER = r"pointer|unary '\*'|operator\*|operator \"\*\""
INTEGERS = r"invalid operands|integral|operator ?\"?[%^]"
NO_MEMBER = r"member|class type|overloaded function|pointer-to-object"

# What the line holds, what the compiler must have said, and the two sentences. The first wins.
HABITS = [
    (r"(?<!#)#(?!#|[ \t]*(?:include[ \t]*[<\"]|pragma|define)|if|else|elif|end|undef|error)", "",
     "`#` does not start a comment in C.", "Write `//`."),
    (r"<<<", "", "`<<<...>>>` is how a C++ program launches a kernel.", HOST),
    (r"^\s*(?P<at>@\w|def\s+\w+\s*\(|import\s+\w|from\s+[\w.]+\s+import\b)", "",
     "This is Python, and the string must hold CUDA C.",
     'A kernel begins like `extern "C" __global__ void scale(float* x, int n) {`.'),
    (r"\bfor\s*\(?\s*(?:\w+[ ,]+){1,2}in\b", "", "C has no `for ... in`.",
     "Write `for (int k = 0; k < n; k++) { ... }`."),
    (r"(?<!#)\belif\b", "", "C has no `elif`.", "Write `else if (...) { ... }`."),
    (r"(?:[\w\]]|\))[ \t]+(?P<at>if)\b[^;{}\n]*\belse\b(?<!\belse if)", "",
     "C has no `a if c else b`.", "Write `c ? a : b`."),
    (r"(?<![#\w])(?:(?:if|while)\b(?![ \t]*(?:\(|constexpr))"
     r"|(?:if|while)\b[^?;\n]*:[ \t]*$|else[ \t]*:)",
     "", "C puts a condition in parentheses and a block in braces, with no colon.",
     "Write `if (x > 0) { ... } else { ... }`."),
    (r"[\w)\]]\s*(?P<at>\*\*)(?:=|\s*-?[\d.])", "", "C has no `**`.", POWER),
    (r"(?:[)\]]|\b(?!float|double|int|char|void)\w+)\s*(?P<at>\*\*)\s*[-\w(]", POINTER,
     "C has no `**`.", POWER),
    (r"\^", INTEGERS, "`^` is exclusive or in C, not a power, and it takes only integers.", POWER),
    (r"%", INTEGERS, "`%` takes only integers in C.",
     "Write `fmodf(x, y)`. Unlike Python's, its result has the sign of `x`."),
    (r"[\w)\]]\s*(?P<at>@)", "", "C has no `@`.", "Write the loop over the products yourself."),
    (r"[\w)\]][ \t]+(?P<at>is|in|not in)[ \t]+[\w([]", SYNTAX, "C has no `is` and no `in`.",
     "Compare with `==` or `!=`, and join comparisons with `&&` or `||`."),
    (r"\blambda\b[\w ,]*:", "", "C has no `lambda`.",
     "Write a function, such as `__device__ float f(float x) { return x * x; }`."),
    (r"\w\[[^][?:]*(?P<at>:)(?!:)[^][]*\]", "", "C has no slices.",
     "Use one element at a time, in a loop."),
    (r"=\s*(?P<at>\[)[^][]*\]\s*(?:;|$)", "", "C has no lists.",
     "Declare an array, as in `float w[3] = {1, 2, 1};`."),
    (r"\b\d+(?P<at>_)\d", "", "C has no `_` in a number.", "Leave it out."),
    (r"(?:^|;)\s*\w+(?P<at>:)\s*\w+\s*=", "", "C puts the type before the name.",
     "Write `float t = ...;`."),
    (r"\.(?P<at>shape|size|numel|ndim|strides?|dtype)\b(?!\(\)\[)", NO_MEMBER,
     "This is not an array that knows its shape.", SIZE),
    (r"\.(?P<at>exp|log|sqrt|abs|sin|cos|tanh|pow|sum|max|min|clamp|item|float|to|astype)\(",
     f"{NO_MEMBER}|{SYNTAX}", "A number has no methods in C.",
     "Call a function, as in `exp(x)`, or cast, as in `(float)x`."),
    (r"\bextern\s+__shared__[^;[]*(?P<at>\*)", "conflicting spec|cannot combine|__shared__",
     "Dynamic shared memory is declared as an array.", DYNAMIC),
    (r"\b__shared__[^;=]*(?P<at>\[)(?!\d+\])",
     "storage size|constant value|variable length|explicit size|incomplete type",
     "A `__shared__` array's size must be known when it is compiled.", DYNAMIC),
    (r"\b__shared__[^;]*(?P<at>=)", "initializer not allowed",
     "Shared memory cannot be given a first value.", "Have a thread set it, then __syncthreads()."),
    (r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\b(?!\s*\.)", r"uint3|dim3|\[\]|integral",
     "This holds three numbers.", "Pick one, with `.x`, `.y` or `.z`."),
    (r"\[", r"\[(?:float|double)\]' for array subscript|subscript is not an integer",
     "An index must be an integer.", "Work it out in `int`, or cast it with `(int)`."),
    (r"\[[^][]*\d\.\d", "integral", "An index must be an integer.", "Write `2`, not `2.0`."),
    (r"\batomicM(?:ax|in)\b", r"atomicM\w+\" matches.*\((?:float|double)",
     "CUDA has this atomic only for integers.", "For floats, write a loop around `atomicCAS`."),
    (r"\basm\b", r"asm|constraint|instruction|register", "Inline PTX runs only on a GPU.",
     "Put it under `#ifdef __CUDA_ARCH__`, with plain C under `#else`."),
    (r"[^\x00-\x7f]", rf"{SYNTAX}|character|\\[uU]|[^\x00-\x7f]",
     "This character is not part of C.", "It may have come with pasted text. Type it again."),
]  # fmt: skip

# Names that no one declared, and what their writer is likely to want.
FOREIGN = {
    "True|False": "C writes `true` and `false`.",
    "None": "C has no `None`. A null pointer is `nullptr`; a number always has a value.",
    "pass": "C has no `pass`. An empty block is `{}`.",
    "range": "Write a loop as `for (int k = 0; k < n; k++) { ... }`.",
    "len": SIZE,
    "print": 'C prints with `printf("%d %f\\n", i, x);`.',
    "inf|nan": "With `#include <cupy/math_constants.h>`, write `CUDART_INF_F` or `CUDART_NAN_F`.",
    "pi": "Write the number, `3.14159265f`.",
    "float32|float64|u?int(?:8|16|32|64)": "That is NumPy's name. C has `float`, `double`, `int`, "
    "`long long`, `unsigned int` and so on.",
    "maximum|minimum|clip|clamp": "C has `max(a, b)` and `min(a, b)`.",
    "where": "Write `c ? a : b`.",
    "sigmoid|relu|sign|square|sum|mean": "C has no such function. Write out its formula.",
    "_*synch?_?threads?": "The barrier is `__syncthreads()`.",
    "__shfl(?:_up|_down|_xor)?|__ballot|__any|__all": "Today's GPUs have only the form that ends "
    "in `_sync`. Its first argument names the lanes, as in `__shfl_down_sync(0xffffffff, v, 1)`.",
    r"(?:tex|surf)\dD\w*|cuda(?:Texture|Surface)Object_t": "In a kernel, that needs a GPU.",
    r"cuda[A-Z]\w+|cout|cerr|endl|s?rand|exit": f"That is host code. {HOST}",
    "CUDART_(?:INF|NAN)(?:_F)?": "Add `#include <cupy/math_constants.h>`.",
    "INFINITY|NAN|HUGE_VALF?": "NVRTC has no <math.h>. Write `CUDART_INF_F` or `CUDART_NAN_F`, "
    "which in a RawKernel need `#include <cupy/math_constants.h>`.",
    r"M_[A-Z\d_]+|(?:FLT|DBL|U?INT|U?LL?ONG)_(?:MAX|MIN|EPSILON)": "NVRTC has no <math.h>, "
    "<float.h> or <limits.h>. Write the number itself.",
    r"u?int\d+_t|uint|ushort|uchar|ulong": "NVRTC has no <stdint.h>. Write `int`, `unsigned int`, "
    "`long long` and so on.",
    r"__half2?|half2?": "Add `#include <cuda_fp16.h>`.",
    r"__nv_bfloat162?": "Add `#include <cuda_bf16.h>`.",
}
MODULES = {
    "np|numpy|math|torch|cp|cupy|F|jnp|scipy": "",
    "tl|triton": f"That is Triton. In CUDA C a thread loads and stores with `x[i]`. {INDEX}",
    "cuda|numba": "That is Numba. CUDA C has `__syncthreads()`, `atomicAdd(&x[i], v)` and "
    f"`__shared__ float s[256];`. {INDEX}",
}
HEADERS = {
    "iostream|vector|string$|chrono|random|algorithm|[fs]stream|iomanip|c?time|torch/|ATen/": (
        f"It is for host code. {HOST}"
    ),
    r"c?(?:std(?:io|lib|int|def)|math|float|limits|string|assert)(?:\.h)?$": (
        "NVRTC has no C library. Drop the line: `printf` and the maths functions are built in."
    ),
    r"cub/|thrust/|cuda/|cupy/|mma\.h|curand|cuComplex|cuda_(?:fp8|pipeline)": (
        "On the CPU there are only CUDA's basic headers: docs/kernels.md lists them."
    ),
}
NO_HEADER = r"([\w./+-]+)(?:: No such file|' file not found)|source file \"(.+?)\""
UNDECLARED = (
    r"'(\w+)' (?:was not declared|has not been declared|does not name a type|is not captured)"
    r"|'::(\w+)' has not been declared|no member named '(\w+)' in the global namespace"
    r'|the global scope has no "(\w+)"'
    r"|(?:undeclared identifier|unknown type name|no template named) '(\w+)'"
    r'|identifier "(\w+)" is undefined|no arguments to \'(\w+)\' that depend'
)


def explain(strings: UserCode, said: str, place: Location | None) -> Diagnostic | None:
    """`place` is where the compiler stopped, if that is in one of the strings."""
    return next(_findings(strings, said, place), None)


def _findings(strings: UserCode, said: str, place: Location | None) -> Iterator[Diagnostic]:
    def on_the_line(other: Location | None) -> bool:
        if not place or not other:
            return bool(re.search(SYNTAX, said))
        return strings.line(other) == strings.line(place)

    if option := re.search(r"unrecognized option (\S+)", said):
        yield Diagnostic(f"NVRTC has no option `{option[1]}`.", None, "Take it out of options=.")
    if header := re.search(NO_HEADER, said):
        yield no_header(strings, header[1] or header[2], place)
    clash = r'"C" linkage|conflicting (?:decl|types)|unresolved overloaded|call to .call.$'
    if re.search(clash, said) and (
        re.fullmatch(MATHS, strings.title) or f'"{strings.title}"' in said
    ):
        yield name_taken(strings)
    overloaded = re.search(r'more than one instance of overloaded function "(\w+)" matches', said)
    if overloaded and not strings.find(rf"\b(?!return|else)\w+\s+{overloaded[1]}\s*\("):
        yield ambiguous(overloaded[1], place)
    if re.search(r"""followed by "::"|['"]std['"]""", said):
        for at, match in strings.matches(r"\bstd::(\w+)"):
            if on_the_line(at):
                advice = "The maths functions, `min` and `max` need no prefix."
                yield Diagnostic(f"A kernel has no `std::{match[1]}`.", at, advice)
    end = place and _end_before(strings, place)
    for found in lint.floor_divisions(strings):
        before = end and found.place and strings.line(end) == strings.line(found.place)
        if on_the_line(found.place) or (before and re.search(SYNTAX, said)):
            yield found
    for pattern, complaint, what, advice in HABITS:
        for at, match in strings.matches(pattern):
            valid = match.string[: at.offset].rstrip().endswith("else") and "a if c" in what
            if on_the_line(at) and re.search(complaint, said) and not valid:
                yield Diagnostic(what, at, advice)
    if "chained comparison" in said:
        yield from (found for found in lint.chains(strings) if on_the_line(found.place))
    if name := re.search(UNDECLARED, said):
        yield from undeclared(strings, name[name.lastindex or 0], place)
    if place:
        yield from _misuses(strings, said, place)
    if not place or re.search(f"{SYNTAX}|not allowed here", said):
        yield from _brackets(strings)
        for label in EXPRESSIONS:
            semicolon = strings.code.get(label, "").find(";")
            if semicolon >= 0 and (not place or place.label == label):
                what = f"{label} must be one expression, with no `;`."
                yield Diagnostic(
                    what, Location(label, semicolon), "Move statements to a function in preamble."
                )
    if end and re.search(r"expected.*(?:['\"];['\"]|initializer before)", said):
        yield Diagnostic("A `;` is missing.", end, "C ends each statement with one.")


def _end_before(strings: UserCode, place: Location) -> Location | None:
    """The end of the code before this place, if a line or a block ends there and no statement."""
    code = strings.code.get(place.label, "")
    end = len(code[: place.offset].rstrip())
    unfinished = re.search(r"(?:[\w)\]}\"]|\+\+|--)\Z", code[:end])
    return (
        Location(place.label, end)
        if unfinished and re.match(r"[ \t]*(?:\n|\}|$)", code[end:])
        else None
    )


def no_header(strings: UserCode, name: str, place: Location | None) -> Diagnostic:
    advice = next((say for names, say in HEADERS.items() if re.match(names, name)), "")
    if place:
        place = place._replace(offset=max(strings.texts[place.label].find(name), 0))
    return Diagnostic(f"The header `{name}` cannot be found.", place, advice)


def undeclared(strings: UserCode, name: str, place: Location | None) -> Iterator[Diagnostic]:
    uses = [at for at, _ in strings.matches(rf"(?<![\w.]){name}\b")]
    if not place and name == strings.title.partition("<")[0] and "code" in strings.texts:
        yield no_such_kernel(strings)
    if not uses:
        return
    at = next((at for at in uses if place and strings.line(at) == strings.line(place)), uses[0])
    after = strings.code[at.label][at.offset + len(name) :]
    what, member = f"`{name}` is not declared.", re.match(r"\.(\w+)(\s*\()?", after)
    for modules, advice in MODULES.items():
        if member and re.fullmatch(modules, name):
            yield Diagnostic(f"`{name}.{member[1]}` is Python.", at, advice or _in_c(member[1]))
    if after.startswith("::") and name in ("torch", "at", "c10"):
        yield Diagnostic(what, at, f"That is host code. {HOST}")
    if name in strings.given and at.label in ("reduce_expr", "post_map_expr", "identity"):
        sees = {"reduce_expr": "`a` and `b`", "post_map_expr": "`a` and the outputs"}
        yield Diagnostic(what, at, f"{at.label} sees {sees.get(at.label, 'no element')}.")
    if re.match(r"\s*=(?!=)", after) and not _close(strings, name):
        advice = f"A new variable needs its type, as in `float {name} = ...;`."
        yield Diagnostic(
            what, at, advice + " An output must be in out_params." * (at.label != "code")
        )
    for names, advice in FOREIGN.items():
        if re.fullmatch(names, name):
            yield Diagnostic(what, at, advice)
    if close := _close(strings, name):
        yield Diagnostic(what, at, f"Did you mean `{close}`?")
    yield Diagnostic(what, at, INDEX if name == "i" and at.label == "code" else "")


def _close(strings: UserCode, name: str) -> str:
    known = (strings.names | lint.BUILT_IN | {"atomicAdd", "__syncthreads", "__shared__"}) - {name}
    same = [other for other in sorted(known) if other.lower() == name.lower() and len(name) > 1]
    return next(iter(same + difflib.get_close_matches(name, sorted(known), 1, 0.82)), "")


def _in_c(member: str) -> str:
    """What C has for a member of NumPy, torch or math."""
    advice = next((say for names, say in FOREIGN.items() if re.fullmatch(names, member)), "")
    if re.fullmatch(f"{MATHS}|isnan|isinf", member):
        return f"C has its own, with no prefix: write `{member}(...)`."
    return advice or "A kernel cannot call Python. It has C's maths functions, such as `exp(x)`."


def no_such_kernel(strings: UserCode) -> Diagnostic:
    pattern = rf"__global__\b(?:[^;{{(]|__launch_bounds__\s*\([^)]*\))*?\b(?!__)(?P<at>{NAME})\s*\("
    kernels = list(strings.matches(pattern))
    what = f"The code has no kernel named `{strings.title}`."
    if not kernels:
        return Diagnostic(
            what, None, f'Begin one with `extern "C" __global__ void {strings.title}(`.'
        )
    names = ", ".join(dict.fromkeys(f"`{match['at']}`" for _, match in kernels))
    return Diagnostic(what, kernels[0][0], f"It has {names}. The name that you pass must match.")


def _misuses(strings: UserCode, said: str, place: Location) -> Iterator[Diagnostic]:
    """Valid C in the wrong place."""

    def on_the_line(pattern: str) -> Iterator[tuple[Location, re.Match[str]]]:
        return (m for m in strings.matches(pattern) if strings.line(m[0]) == strings.line(place))

    for at, _ in on_the_line(r"\breturn\b(?!\s*;)"):
        if at.label in EXPRESSIONS:
            yield Diagnostic(f"{at.label} is an expression, with no `return`.", at, "Leave it out.")
        elif at.label == "operation" and re.search(r"return", said):
            yield Diagnostic("An operation returns nothing.", at, "Assign to an output: `y = ...`.")
        elif re.search(r"void.*return|return.*void|return value type does not match", said):
            advice = "A kernel stores its result through a pointer, as in `y[i] = ...;`."
            yield Diagnostic("A `void` function returns no value.", at, advice)
    if re.search(r"read-only|const-qualified|modifiable lvalue|captured by copy", said):
        for at, match in on_the_line(r"\b(\w+)\s*(?:\[[^;=]*\])?\s*[-+*/]?=(?!=)"):
            if _is_parameter(strings, match[1]):
                advice = "Assign to an output, or to a variable of your own."
                yield Diagnostic(f"`{match[1]}` is an input, which cannot be changed.", at, advice)
    if re.search(
        r"for array subscript|subscripted value|pointer-to-object|operator ?\"?\[\]", said
    ):
        if re.search(r"\[(?:const )?(?:float|double)\]", said):
            return
        for at, match in on_the_line(r"\b(\w+)\s*(?P<at>\[)"):
            if _is_parameter(strings, match[1]) and match[1] not in strings.raw:
                advice = f"Drop the index, or declare it `raw T {match[1]}` to index it yourself."
                yield Diagnostic(f"`{match[1]}` is one element here, not an array.", at, advice)
        for at, match in on_the_line(r"\b(\w+)\[[^][]*\](?P<at>\[)"):
            if not strings.find(rf"\w\s+{match[1]}\s*\[[^]]*\]\s*\[|\*\s*\*\s*{match[1]}\b"):
                advice = f"Work out the position, as in `{match[1]}[row * columns + column]`."
                yield Diagnostic(f"`{match[1]}` is flat memory, and takes one index.", at, advice)
    if "CArray" in said:
        for at, match in on_the_line(r"(?<![\w.])(\w+)\b(?!\s*[\[.])"):
            if match[1] in strings.raw:
                what = f"`{match[1]}` is declared `raw`, so it is the whole array."
                yield Diagnostic(what, at, f"Give it an index, as in `{match[1]}[i]`.")
    if re.search(r"atomic[A-Z]", said):
        for at, match in on_the_line(r"\b(atomic\w+)\(\s*(?P<at>\w+\[[^][]*\])\s*,"):
            yield Diagnostic(f"`{match[1]}` takes an address.", at, f"Write `&{match['at']}`.")


def _is_parameter(strings: UserCode, name: str) -> bool:
    declared = strings.find(rf"\b(?!else\b|return\b)\w+[ *&]+{name}\s*[=;[]")
    return name in strings.given and "code" not in strings.code and not declared


def _brackets(strings: UserCode) -> Iterator[Diagnostic]:
    for label, code in strings.code.items():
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
                yield Diagnostic(
                    f"This `{match[0]}` has no `{partner}` to close.", Location(label, at)
                )
        if opened:
            bracket = code[opened[-1]]
            at = outdented[0] if outdented and bracket == "{" else opened[-1]
            what = f"A `{bracket}` is never closed. It looks like this one."
            yield Diagnostic(what, Location(label, at))


def _indent(code: str, offset: int) -> int:
    line = code[code.rfind("\n", 0, offset) + 1 :]
    return len(line) - len(line.lstrip())


def ambiguous(function: str, place: Location | None) -> Diagnostic:
    return Diagnostic(
        f"More than one overload of `{function}` matches these arguments' types.",
        place,
        "NVRTC wants all floats or all doubles: write `0.5f` and `0.0f`, or cast with `(float)n`.",
    )


def name_taken(strings: UserCode) -> Diagnostic:
    what = f"CUDA has a function called `{strings.title}` already."
    place = strings.find(rf"__global__[^;{{]*\b(?P<at>{re.escape(strings.title)})\s*\(")
    return Diagnostic(what, place, f"Give the kernel another name, such as `my_{strings.title}`.")
