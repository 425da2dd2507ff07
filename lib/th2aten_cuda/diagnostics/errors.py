"""What a compiler said, put so that it points at the user's own line."""

import re
from collections.abc import Iterator

from th2aten_cuda.diagnostics import gpu_only, hints
from th2aten_cuda.diagnostics.user_code import Diagnostic, Location, UserCode

ERROR = re.compile(r"(?im)^.*?\b(?:error|ptxas fatal)(?: #\d+(?:-D)?)? *: (.*)")
# As g++ and clang write a location, and as NVRTC does: with the line and a caret below.
NVRTC_LOCATION = r"\((?P<number>\d+)\):(?P<rest>.*(?:\n.+){0,12}?\n  (?P<indent>[ \t]*)\^$)"
LOCATION = re.compile(
    rf"(?m)^(?P<label>(?:\w:)?[^:\n]+?)(?::(?P<line>\d+):(?P<column>\d+):|{NVRTC_LOCATION})"
    r"|at line (?P<at>\d+) of (?P<file>.+)"
)
UNDEFINED = (
    r"(?:undefined symbol:|undefined reference to|Unresolved extern function|[Ss]ymbol not found"
    r"[^'\n:]*:?|Undefined symbols.*\n)\s*['`\"]?([\w:]+)"
)
NOT_THERE = (
    r"not (?:been )?declared|does not name|not a member|undeclared|unknown type|no \w+ named"
)
INTERNAL_NAMES = {  # names in a complaint that the user never wrote
    r" ?[{(]aka '.*?'[})]| \[-[fW].*\]$|\b(?:host|thrust)::(?:\w+::)*|\b_raw_": "",
    r"(?:const )?CArray<([^,]+),[^>]*>": r"raw \1",
    r"CIndexer<[^>]*>": "indexer",
    r"\b_type_reduce\b": "reduce_type",
}


class CompileError(RuntimeError):
    """A kernel did not compile. `log` holds all that the compiler said."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the library's frames, which would teach nothing."""
        return [f"{type(self).__name__}: {self}"]


class NeedsGpu(CompileError):
    """The code uses a part of CUDA that only a GPU runs. gpu_only.py lists those."""


def compile_error(
    title: str, source: str, log: str, on_cpu: bool = True, is_kernel: bool = True
) -> CompileError:
    """Unless it `is_kernel`, it is host code, and gets no hint that is meant for a kernel."""
    user = UserCode(title, source)
    if on_cpu and (refusal := next(_gpu_only(user, log), None)):
        return NeedsGpu(user.render(f"{title} cannot run on the CPU.", refusal), log)
    return CompileError(
        user.render(f"{title} did not compile.", diagnose(user, log, is_kernel)), log
    )


def _gpu_only(user: UserCode, log: str) -> Iterator[Diagnostic]:
    """The parts of CUDA that a C++ compiler stopped at, and that the CPU does not have."""
    ptx = "Put it under `#ifndef TH2ATEN_CPU`, with plain C under `#else`."
    asm = [at for at, _ in user.matches(r"\b_*asm(?:__)?\b")]
    if asm and re.search(r"Assembler messages|<inline asm>", log):
        yield Diagnostic(gpu_only.INLINE_PTX.sentence, asm[0], ptx)
    errors = list(ERROR.finditer(log))
    for error, end in zip(errors, [*(each.start() for each in errors[1:]), None], strict=False):
        said = re.split(r"did you mean", error[1])[0]
        where = _location(user, log[error.start() : end], log[: error.start()])

        def on_the_line(pattern: str, where: Location | None = where) -> list[tuple[Location, str]]:
            found = user.matches(pattern)
            return [(at, m[0]) for at, m in found if where and user.line(at) == user.line(where)]

        header = re.search(hints.NO_HEADER, said)
        if header and (sentence := gpu_only.for_header(header[1] or header[2])):
            yield Diagnostic(sentence, user.find(re.escape(header[1] or header[2])) or where)
        names = re.findall(r"needs a GPU: (\w+)", said)
        names += re.findall(r"\w+", said) if re.search(NOT_THERE, said) else []
        names += [name for _, name in on_the_line(r"\b__\w+")]
        for name in names:
            if sentence := gpu_only.for_name(name):
                yield Diagnostic(sentence, user.find(rf"\b{name}\b") or where)
        for at, _ in on_the_line("<<<"):
            if _in_device_code(user.code[at.label][: at.offset]):
                yield Diagnostic(gpu_only.DYNAMIC_PARALLELISM.sentence, at)
        if asm and re.search(r"\basm\b|constraint|instruction|register", said):
            at = next((at for at, _ in on_the_line(r"\b_*asm(?:__)?\b")), asm[0])
            yield Diagnostic(gpu_only.INLINE_PTX.sentence, at, ptx)


def _in_device_code(before: str) -> bool:
    """Whether this text ends inside a `__global__` or `__device__` function."""
    while before != (shorter := re.sub(r"\{[^{}]*\}", ";", before)):
        before = shorter
    return bool(re.search(r"__(?:global|device)__[^;{]*\{", before))


def diagnose(user: UserCode, log: str, is_kernel: bool = True) -> Diagnostic:
    """The first error of a log. Later ones are mostly its echoes."""
    if diagnostic := _without_a_line(user, log):
        return diagnostic
    errors = list(ERROR.finditer(log))
    if not errors:
        return Diagnostic(f"The compiler says: {log.strip()[-300:] or 'nothing, and it stopped'}")
    said, start = errors[0][1].strip(), errors[0].start()
    end = errors[1].start() if errors[1:] else len(log)
    report = re.split(r"\n.*\bwarning\b.*:", log[start:end])[0]
    where = _location(user, report, log[:start])
    if types := re.search(r"argument types are: (.*)|operand types are: (.*)", report):
        said += f": {types[1] or types[2]}"
    explain = hints.explain if is_kernel else hints.explain_host_code
    if hint := next(explain(user, said, where), None):
        return hint
    for internal, plain in INTERNAL_NAMES.items():
        said = re.sub(internal, plain, said)
    said = re.sub(r"\b_kernel\b", lambda _: user.title, said)
    if not where:
        advice = "That is in none of your lines. Look at the kernel's name and its parameters."
        return Diagnostic(f"The compiler says: {said}", None, advice)
    return Diagnostic(f"The compiler says: {said}", where)


def _location(user: UserCode, report: str, before: str) -> Location | None:
    """Where the error is. For one inside a template of ours, the user's line that led there."""
    led_there = "\n".join(re.findall(r".*required from here", before)[-1:])
    locations = []
    for match in LOCATION.finditer(f"{report}\n{led_there}"):
        label = match["label"] or match["file"]
        number = int(match["line"] or match["number"] or match["at"])
        byte = int(match["column"]) - 1 if match["column"] else len(match["indent"] or "")
        if "to match this" not in match.string[match.start() :].partition("\n")[0]:
            locations.append(user.locate(label, number, byte))
    own = (where for where in locations if where and where.label in user.code)
    return next(own, None if user.code else next(filter(None, locations), None))


def _without_a_line(user: UserCode, log: str) -> Diagnostic | None:
    """Errors of the linker and the assembler, which name no line."""
    if symbol := re.search(UNDEFINED, log):
        parts = [symbol[1][m.end() :][: int(m[0])] for m in re.finditer(r"\d+", symbol[1])]
        parts = parts if re.match("_+Z", symbol[1]) else symbol[1].split("::")
        known = [n for part in parts for n in (part, part[1:]) if n in user.names]
        name = known[-1] if known else symbol[1]
        return Diagnostic(
            f"`{name}` is declared, but it is defined nowhere.",
            user.find(rf"\b{re.escape(name)}\b"),
            "Give it a body in the same string, with the same types. No other file is linked.",
        )
    if frame := re.search(r"error: (?:the|stack) frame size (?:of |\()(\d+)", log):
        return too_much_memory(user, "local", int(frame[1]))
    if data := re.search(r"too much (?:global )?(shared|constant|local) \w+ \((0x\w+) bytes", log):
        return too_much_memory(user, data[1], int(data[2], 16))
    return None


def too_much_memory(user: UserCode, space: str, size: int) -> Diagnostic:
    """More shared, constant or local memory than a GPU has."""
    if space == "local":
        pattern = r"[;{]\s*(?!return|else|__shared__|extern)(?:\w+\s+)+(?P<at>\w+)\s*\[[^]]+\]"
        arrays = [where for where, _ in user.matches(pattern)]
        return Diagnostic(
            f"Each thread's own arrays take {size / 1024:,.0f} KB, and a GPU allows 512 KB.",
            arrays[0] if len(arrays) == 1 else None,
            "Make them smaller, or pass in an array to work in.",
        )
    limit, advice = {
        "shared": (
            "49,152 (48 KB)",
            "Use less, or use `extern __shared__` with shared_mem= and the kernel's "
            "max_dynamic_shared_size_bytes.",
        ),
        "constant": ("65,536 (64 KB)", "Pass the table as an argument."),
    }[space]
    message = f"It declares {size:,} bytes of `__{space}__` memory, and a GPU allows {limit}."
    return Diagnostic(message, user.find(rf"\b__{space}__"), advice)
