"""Edits host code's assembly, so that bridge.cpp can name a line and knows the heap's blocks."""

import re
from collections.abc import Mapping

from th2aten_cuda.cpu.assembly import file_name
from th2aten_cuda.cpu.toolchain import compiler

LINE_BITS = 20  # a place is a file's number, counted from 1, and then a line in so many bits
HEAP = {
    **{name: f"host_{name}" for name in ("malloc", "calloc", "realloc", "free")},
    **dict.fromkeys(("_Znwm", "_Znam"), "host_new"),
    **dict.fromkeys(("_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"), "host_delete"),
}
STATEMENT = re.compile(
    r"(?m)^(?:(?P<label>(?!\.?L)[\w$.]+):.*"
    r'|\s*\.file\s+(?P<file>\d+)\s+(?:".*?"\s+)?"(?P<name>.*?)".*'
    r"|\s*\.loc\s+(?P<in>\d+)\s+(?P<line>\d+).*|\s*(?P<end>\.cfi_endproc))$"
)


def symbol(name: str) -> str:
    return "_" + name if compiler().defines("__APPLE__") else name


def with_lines(assembly: str, unit: int, numbers: Mapping[str, int]) -> str:
    """Add the table `host_lines<unit>`. `numbers` has each of the user's files by its label."""
    local = "Lhost" if compiler().defines("__APPLE__") else ".Lhost"
    files: dict[str, int] = {}
    rows: list[str] = []
    function, place = "", 0

    def marked(found: re.Match[str]) -> str:
        nonlocal function, place
        if found["label"]:
            function = found["label"]
        elif found["file"]:
            files[found["file"]] = numbers.get(file_name(found["name"]), 0)
        else:
            file = 0 if found["end"] else files[found["in"]]
            new = file << LINE_BITS | int(found["line"]) % (1 << LINE_BITS) if file else 0
            # A library's helper that is inlined belongs to the line that called it.
            if new != place and (new or found["end"]):
                place, label = new, f"{local}_line{len(rows)}"
                rows.append(f".quad {function}\n.long {label}-{function}, {place}\n")
                return f"{label}:\n{found[0]}"
        return found[0]

    assembly = STATEMENT.sub(marked, assembly)
    if "_Znwm:" not in assembly:  # unless the program has its own operator new
        calls = rf"(?m)^(\s*(?:callq?|bl)\s+{symbol('')})({'|'.join(HEAP)})\b"
        assembly = re.sub(calls, lambda found: found[1] + HEAP[found[2]], assembly)
    table = symbol(f"host_lines{unit}")
    head = f"\n.data\n.p2align 3\n.globl {table}\n{table}:\n.quad {len(rows)}\n"
    return "".join([assembly, head, *rows])
