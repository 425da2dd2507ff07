"""What a kernel can reach, by the names in its assembly. A source may hold other kernels too."""

import re
from collections import defaultdict
from collections.abc import Iterable

SECTION = re.compile(r"\.(?:section\s+(\S+)|(text|data|bss)\b)")
LABEL = re.compile(r"([\w.$]+):")
LOCAL_LABEL = re.compile(r"\.L|L(?:BB|func|tmp|loh|CPI|host)|ltmp|\d")
ALIAS = re.compile(r"\.set\s+([\w.$]+),(.*)|([\w.$]+)\s*=(.*)")
ADDRESS = re.compile(r"\.(?:quad|xword|long|word)\b")
NAME = re.compile(r"[A-Za-z_.][\w.$]*")
# A call through the linker's table names its function. Any other indirect one could go anywhere.
INDIRECT = re.compile(r"callq?\s+\*(?!__imp_|\S+@GOT)|blr\s")
UNKNOWN = "(a function pointer)"


def reachable(lines: Iterable[str], root: str) -> set[str]:
    """The functions and variables that `root` names, those that they name, and so on."""
    named = _references(lines)
    found, to_do = {root}, [root]
    while to_do:
        new = named[to_do.pop()] - found
        found |= new
        to_do += new
    return found


def _references(lines: Iterable[str]) -> defaultdict[str, set[str]]:
    named: defaultdict[str, set[str]] = defaultdict(set)
    in_code, function, variable = True, "", ""
    for line in lines:
        if found := SECTION.match(line):
            in_code, variable = "text" in (found[1] or found[2]), ""
        elif found := ALIAS.match(line):
            named[found[1] or found[3]].update(NAME.findall(found[2] or found[4]))
        elif found := LABEL.match(line):
            if not in_code:
                variable = found[1]
            elif not LOCAL_LABEL.match(found[1]):
                function = found[1]
        elif not in_code and ADDRESS.match(line):
            named[variable].update(NAME.findall(line))
        elif in_code and not line.startswith((".", "#", ";", "//")):
            named[function].update([UNKNOWN] if INDIRECT.match(line) else NAME.findall(line))
    return named
