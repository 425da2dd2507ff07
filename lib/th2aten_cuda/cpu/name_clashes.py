"""A kernel may define what the CPU's headers define too, such as a `float3` of its own.

Its definition wins. Whether a GPU would take it is for gpu/compatibility.py to say.
"""

import re

from th2aten_cuda.diagnostics.user_code import UserCode

OWN = "own_"  # goes before a name of the user's that clashes
CLASH = r"redefinition|redeclared|conflicting decl|ambigu|(?:expansion of|expanded from) macro"
DEFINED = re.compile(
    r"\b(?:struct|class|union)\s+(?:\w+\(\w+\)\s*)?(\w+)\s*[{:]"
    r"|}\s*(\w+)\s*;"
    r"|\b(?!return|else)\w+[\s*&]+(\w+)\s*(?:\([^;{}]*\)\s*{|[=;\[])"
)
# A stand-in for one of these would run, and give wrong values in silence.
OF_THREADS = r"\w+(?:Idx|Dim|_sync)|warpSize|__sync\w+|__activemask"


def renamed(code: str, log: str) -> str:
    """`code`, with new names for the user's definitions that `log` says clash with ours."""
    quoted = r"redefinition with different types.*\n.*"  # clang names a typedef only on that line
    complaints = " ".join(re.findall(rf"{quoted}|(?:{CLASH}).*|'.*' (?:{CLASH}|is ambigu)", log))
    user = UserCode("", code)
    own = " ".join(user.code.values())
    for label, line, column in re.findall(r"(?m)^(.+?):(\d+):(\d+): error", log):
        if at := user.locate(label, int(line), int(column) - 1):  # g++ does not name every macro
            complaints += " " + re.split(r"\W", user.texts[at.label][at.offset :], maxsplit=1)[0]
    names = {"".join(found) for found in DEFINED.findall(own)} & set(re.findall(r"\w+", complaints))
    macros = "".join(
        f"#undef {name}\n#define {name} {OWN}{name}\n"
        for name in sorted(names)
        if not re.fullmatch(OF_THREADS, name)
    )
    first = "|".join(map(re.escape, user.code))
    return re.sub(rf'(?=#line \d+ "(?:{first})")', macros, code, count=1)
