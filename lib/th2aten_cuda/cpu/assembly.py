"""Reads and marks up a kernel's assembly, between the compiler and the assembler.

A running kernel knows only addresses. The assembly says which line each call came from, and where
each variable begins and ends, in nearly the same words on every system. That goes into a table
inside the library: a count, the addresses and sizes, and JSON that says what they are.
"""

import codecs
import json
import re
from collections.abc import Container, Iterator, Mapping
from itertools import cycle

from th2aten_cuda import signature
from th2aten_cuda.cpu.call_graph import LABEL, SECTION, UNKNOWN, reachable
from th2aten_cuda.cpu.toolchain import Compiler

Place = tuple[str, int]  # which of the user's strings, and which line
Definition = tuple[str, str, str, bool]  # a variable's symbol, size and space; if it is read-only

TABLE = 0x7AB1E7AB1E  # what `host_table` holds until it is filled in here
GAP = 1 << 18  # bytes after each shared array, so that an overrun does not land in the next
SPACES = {1024: "shared", 10: "shared", 512: "constant", 9: "constant"}  # by alignment, or its log

FILE = re.compile(r'\.(?:file\s+(\d+)\s+(?:".*?"\s+)?|cv_file\s+(\d+)\s+)"(.*?)"')
PLACE = re.compile(r"\.(?:loc|cv_loc\s+\d+)\s+(\d+)\s+(\d+)\s*(\d*)")
NOT_DATA = re.compile(r"text|debug|DWARF|eh_frame|note|[xp]data|init_|ctors|CRT|llvm|refptr")
READ_ONLY = re.compile(r"^\.(?:l?rodata|rdata|data\.rel\.ro)|__TEXT|__const")
ALIGN = re.compile(r"\.(?:p2|b)?align\s+(\d+)")
DATA = re.compile(
    r"\.(?:byte|short|value|h?word|long|quad|xword|zero|space|string|asci[iz]|base64)\b"
)
BLANK = re.compile(r"(\.(?:l?comm\s+|zerofill\s+\w+,\w+,)([\w.$]+),\s*)(\d+)(,\s*(\d+))?")
CALL = re.compile(r"(?:callq?|bl)\s+(\S+)")
JUMP = re.compile(r"(?:j\w+|b\.?\w{2}|b|[ct]bn?z)\s.*?(\.L\d+)$")
ACCESS = re.compile(r"__tsan_(?:unaligned_)?(?:read|write)")
SKIPPABLE = re.compile(rf"callq?\s+_?(?:{ACCESS.pattern}\d|__tsan_func_entry)")
FUNCTION_END = ".cfi_endproc", ".seh_endproc"
HEAP = {"malloc": "malloc|_Zn[wa][my]", "calloc": "calloc", "free": "free|_Zd[la]Pv[my]?"}
PRINTF_OR_HEAP = re.compile(r"_?(?:_ZN4host5print|host_(?:malloc|calloc|free)$)")
ROW_ADDRESS = re.compile(r"(?:[^\w\s)\]&]|\breturn)\s*&\s*(\w+)\[[^]]*\]\[")
CONVERSION = re.compile(r"(v?)cvtts([sd])2si[lq]?\s+(.*),\s*(%[er](\d+|\w\w)d?)")
COPY = re.compile(
    r"@llvm\.memcpy\S+\((ptr|i8\*) align (\d+) (.+), \1 align (\d+) (.+), i64 (\d+), i1 \w+\)"
)
CORRECTION = (  # see runtime/casts.h. A branch may be waiting on the flags, so they are kept
    "lea -128(%rsp), %rsp\npushfq\ncmpl $0, host_corrections(%rip)\nje 5f\n"
    "push {0}\npush %rdi\nlea 8(%rsp), %rdi\ncall host_correct\npop %rdi\npop {0}\n"
    "5: popfq\nlea 128(%rsp), %rsp"
)
INSTRUCTION = re.compile(r"[a-z]\w*(?:\s|$)")
FILL_FRAME = {  # by whether it is x86-64
    True: "mov ${0}, %r10d\ncall {1}\n",
    False: "mov x9, {0}\nmov x12, x30\nbl {1}\nmov x30, x12\n",
}
DIVISION = re.compile(r"idiv([lq])\s+([^#]+)")
BY_MINUS_ONE = (  # x86 alone stops at INT_MIN / -1. This wraps round, as the other operators do
    "cmp{0} $-1, {1}\njne 6f\nneg{0} {2}\nxorl %edx, %edx\njmp 7f\n6: idiv{0} {1}\n7:"
)


def _with_steps_in_empty_loops(lines: list[str], tool: Compiler) -> Iterator[str]:
    """g++ counts no step in `while (true) {}`, so no limit would end it."""
    call = "call" if tool.defines("__x86_64__") else "bl"
    labels: set[str] = set()  # since the last call
    for line in lines:
        if CALL.match(line):
            labels.clear()
        elif found := LABEL.match(line):
            labels.add(found[1])
        elif line.startswith(("jmp\t", "b\t")) and line.split()[1] in labels:
            yield f"{call} {_symbol('__sanitizer_cov_trace_pc', tool)}"
        yield line


def _with_filled_frames(lines: list[str], tool: Compiler, local: str) -> list[str]:
    """Begin each function that has a visible line by filling its frame: see runtime/garbage.h."""
    fill, numbers, start = FILL_FRAME[tool.defines("__x86_64__")], cycle(range(1024)), 0
    for k, line in enumerate(lines):
        if line.startswith((".cfi_startproc", ".seh_proc")):
            start = next(j for j in range(k, len(lines)) if INSTRUCTION.match(lines[j]))
        elif start and f"\n{local}_call" in line:
            lines[start] = (
                fill.format(next(numbers), _symbol("host_fill_frame", tool)) + lines[start]
            )
            start = 0
    return lines


def _symbol(name: str, tool: Compiler) -> str:
    return "_" + name if tool.defines("__APPLE__") else name


def _with_shortcuts(lines: list[str], tool: Compiler, local: str) -> Iterator[str]:
    """On x86-64, skip a check's call while the address is in the range that it last allowed.

    The calls move to the end of their function, so that a loop takes no jump for them.
    """
    address, prefix = "%rcx" if tool.defines("_WIN32") else "%rdi", _symbol("", tool)
    x86, numbers = tool.defines("__x86_64__"), iter(range(1024))
    calls: list[str] = []
    for at, line in enumerate(lines):
        found = SKIPPABLE.match(line) if x86 else None
        ask, go_on = f"{local}_ask{at}", f"{local}_go_on{at}"
        if found and "func_entry" in found[0]:
            yield f"cmp {prefix}host_stack_limit(%rip), %rsp\njbe {ask}\n{go_on}:"
            calls.append(f"{ask}:\n{line}\njmp {go_on}")
        elif found and (k := next(numbers, None)) is not None:
            begin, count = (f"{prefix}host_allowed+{16 * k + part}(%rip)" for part in (0, 8))
            yield f"mov {address}, %rax\nsub {begin}, %rax\ncmp {count}, %rax\njae {ask}\n{go_on}:"
            pending = f"lea {begin}, %rax\nmov %rax, {prefix}host_pending_check(%rip)"
            calls.append(f"{ask}:\n{pending}\n{line}\njmp {go_on}")
        else:
            if line.startswith(FUNCTION_END):
                yield from calls
                calls.clear()
            yield line


def with_aligned_copies(llvm: str) -> str:
    """clang copies a float4 as it does any 16 bytes. Make its copies say how they are aligned."""

    def call(found: re.Match[str]) -> str:
        pointer, to_alignment, to, from_alignment, source, size = found.groups()
        alignment = min(int(to_alignment), int(from_alignment))
        return f"@host_copy({pointer} {to}, {pointer} {source}, i64 {size}, i64 {alignment})"

    pointers = {found[0] for found in COPY.findall(llvm)}  # as this version spells them
    return COPY.sub(call, llvm) + "".join(
        f"declare void @host_copy({p}, {p}, i64, i64)\n" for p in pointers
    )


def marked_up(
    assembly: str,
    tool: Compiler,
    visible: Mapping[Place, str],
    shared_names: set[str],
    traced: bool,
    pointers: bool,
) -> str:
    """Add the table, and fit the calls to the runtime. Without `pointers`, no access is checked."""
    lines = [line.strip() for line in assembly.splitlines()]
    if traced:
        lines = list(_with_steps_in_empty_loops(lines, tool))
    else:
        unwanted = "__tsan_func_exit" + ("" if pointers else f"|{ACCESS.pattern}")
        lines = [line for line in lines if not re.match(rf"(callq?|bl)\s+_?({unwanted})", line)]
    local = "Lhost" if tool.defines("__APPLE__") else ".Lhost"
    lines, sites = _mark_calls(lines, tool, local, visible, shared_names, traced)
    lines = list((_with_filled_frames if traced else _with_shortcuts)(lines, tool, local))
    lines, variables = _mark_variables(lines, local)
    words = [f"{local}_call{k}" for k in range(len(sites))]
    words += [word for symbol, size, *_ in variables for word in (symbol, size)]
    about = {
        "sites": sites,
        "may_be_copied": not traced and _may_be_copied(lines, variables, tool),
        "variables": [
            (_demangled(symbol), space, symbol.removeprefix(_symbol("", tool)), read_only)
            for symbol, _, space, read_only in variables
        ],
        "parameters": signature.codes(assembly),
    }
    table = "".join(f".quad {word}\n" for word in (len(words), *words))
    table += f".asciz {json.dumps(json.dumps(about))}"
    return re.sub(rf"\.(?:quad|xword)\s+{TABLE}\b", lambda _: table, "\n".join([*lines, ""]))


def _may_be_copied(lines: list[str], variables: list[Definition], tool: Compiler) -> bool:
    """Whether the kernel leaves nothing in its library, so that a copy could run some blocks."""
    reached = reachable("\n".join(lines).splitlines(), _symbol("host_thread", tool))
    writable = {name for name, _, space, fixed in variables if space == "global" and not fixed}
    return not (reached & {UNKNOWN, *writable} or any(map(PRINTF_OR_HEAP.match, reached)))


def _mark_calls(
    lines: list[str],
    tool: Compiler,
    local: str,
    visible: Mapping[Place, str],
    shared_names: set[str],
    traced: bool,
) -> tuple[list[str], list[Place]]:
    """Put a label after each call that a visible line makes, be it through an inlined helper."""
    marked: list[str] = []
    sites: list[Place] = []
    clang, x86 = tool.defines("__clang__"), tool.defines("__x86_64__")
    for line, place, column in _with_places(lines, visible, clang):
        if CALL.match(line):
            bounds = place and "handle_out_of_bounds" in line
            named = indexed(visible[place], column) if place and bounds else set()
            if place and named & set(ROW_ADDRESS.findall(visible[place])):
                continue  # &a[rows][0] is where `a` ends
            if named & shared_names:  # its real bounds are checked anyway; see runtime/rows.h
                if not traced:
                    continue
                line = line.replace("__ubsan_handle_out_of_bounds", "host_shared_index")
            for ours, theirs in HEAP.items():  # with `new` and `delete`
                line = re.sub(rf"(\s_?)(?:{theirs})\b", rf"\1host_{ours}", line)
            if clang:  # older ones leave these to the sanitizer's library
                line = re.sub(r"(\s_?)(mem(?:cpy|move|set))\b", r"\1__tsan_\2", line)
            if place:
                line += f"\n{local}_call{len(sites)}:"
                sites.append(place)
        elif x86 and not clang and (found := CONVERSION.match(line)):
            line = _corrected(*found.groups())
        elif x86 and (found := DIVISION.match(line)):
            line = BY_MINUS_ONE.format(*found.groups(), "%eax" if found[1] == "l" else "%rax")
        elif x86:  # a GPU needs no more than 16 bytes' alignment, and none of a local array
            line = re.sub(r"^(v?mov)(?:a(p[sd])|(dq)a)", lambda m: _unaligned(*m.groups()), line)
        marked.append(line)
    return marked, sites


def _corrected(vex: str, kind: str, source: str, result: str, register: str) -> str:
    """A conversion of a float to an integer, which notes its source and looks for a correction."""
    noted, whole = "host_cast_source(%rip)", f"%r{register}"
    if source.startswith("%xmm"):
        note = f"{vex}movsd {source}, {noted}"
    else:
        low = f"{whole}d" if register.isdigit() else f"%e{register}"
        note = f"mov {source}, {low if kind == 's' else whole}\nmov {whole}, {noted}"
    return f"{note}\n{vex}cvtts{kind}2si {noted}, {result}\n{CORRECTION.format(whole)}"


def _with_places(
    lines: list[str], visible: Container[Place], clang: bool
) -> Iterator[tuple[str, Place | None, int]]:
    """Each line of assembly, with the visible line and the column that it comes from.

    g++ gives an inlined helper's code the helper's line. That code belongs to the statement that
    began last or, if it was moved aside, to the statement that jumps there.
    """
    files: dict[str, str] = {}
    jumps: dict[str, Place | None] = {}
    statement: Place | None = None
    here, column, begins = ("", 0), 0, True
    for line in lines:
        if found := FILE.match(line):
            files[found[1] or found[2]] = file_name(found[3])
        elif found := PLACE.match(line):
            here, column = (files[found[1]], int(found[2])), int(found[3] or 0)
            begins = clang or "is_stmt 1" in line or (begins and "is_stmt 0" not in line)
            statement = here if begins and here in visible else statement
        elif found := JUMP.match(line):
            jumps.setdefault(found[1] + ":", statement)
        elif line.startswith(FUNCTION_END):
            statement = None
        statement = jumps.get(line) or statement
        if here in visible:
            yield line, here, column
        else:  # line 0 stands for code that belongs to several lines
            yield line, statement if here[1] else None, 0


def file_name(escaped: str) -> str:
    """The last part of a path in a `.file` directive, which has each byte past ASCII in octal."""
    path = codecs.escape_decode(escaped.encode())[0].decode(errors="replace")
    return re.split(r"[/\\]", path)[-1]


def indexed(line: str, column: int) -> set[str]:
    """The array that is indexed there. A compiler points at its name, its `]`, or an `=` after."""
    before = line[:column].rstrip(" =+-*/|&^")
    names = re.findall(r"^\w+(?=\s*\[)", line[column - 1 :])
    if not names and before.endswith("]"):
        while (shorter := re.sub(r"\[[^][]*\]", "", before)) != before:
            before = shorter
        names = re.findall(r"\w+$", before)
    return set(names or re.findall(r"\w+", line))


def _unaligned(move: str, floats: str | None, integers: str | None) -> str:
    return f"{move}u{floats}" if floats else f"{move}{integers}u"


def _mark_variables(lines: list[str], local: str) -> tuple[list[str], list[Definition]]:
    """Find each variable and constant: where it begins and ends, and which memory it is in."""
    marked: list[str] = []
    variables: list[Definition] = []
    in_data, read_only, alignment, symbol = False, False, 0, ""
    for line in lines:
        if symbol and not DATA.match(line) and not line.startswith(("#", ";", "//")):
            if not LABEL.match(marked[-1]):
                end, space = f"{local}_end{len(variables)}", _space(symbol, alignment)
                marked += [f"{end}:", *([f".space {GAP}"] if space == "shared" else [])]
                variables.append((symbol, f"{end}-{symbol}", space, read_only))
            symbol, alignment = "", 0
        if found := SECTION.match(line):
            in_data = not NOT_DATA.search(found[1] or found[2])
            read_only = bool(READ_ONLY.search(found[1] or found[2]))
        elif found := ALIGN.match(line):
            alignment = int(found[1])
        elif found := BLANK.match(line):
            space = _space(found[2], int(found[5] or 0))
            variables.append((found[2], found[3], space, False))
            line = f"{found[1]}{int(found[3]) + GAP * (space == 'shared')}{found[4] or ''}"
        elif in_data and (found := LABEL.match(line)):
            symbol = "" if re.search("ubsan|unnamed|^(?:_|.?L)?host_", found[1]) else found[1]
        marked.append(line)
    return marked, variables


def _space(symbol: str, alignment: int) -> str:
    literal = re.match(r"\.L|[Ll][_C]|\.str|__const|__(real|xmm|ymm)@", symbol)
    guard = re.match("_?_ZGV", symbol)  # says that a static has been constructed; it cannot race
    return "constant" if literal or guard else SPACES.get(alignment, "global")


def _demangled(symbol: str) -> str:
    """`tile` from `_ZZ9transposeE4tile`. In a mangled name, each word follows its length."""
    for found in re.finditer(r"(?=(\d+)([A-Za-z_]\w*?)(?:_\d|E)?$)", symbol):
        if int(found[1]) == len(found[2]):
            return found[2]
    return symbol.lstrip("_")
