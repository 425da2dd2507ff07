"""From an error in the text that CuPy generates, back to the user's strings."""

import re
from collections.abc import Iterator

from th2aten_cuda.diagnostics import hints, lint
from th2aten_cuda.diagnostics.errors import NVRTC_LOCATION, diagnose
from th2aten_cuda.diagnostics.user_code import EXPRESSIONS, Diagnostic, Location, UserCode
from th2aten_cuda.signature import bare_name, declared_kernels
from th2aten_cuda.source import line_comments

MACROS = {"post_map_expr": "POST_MAP(", "reduce_expr": "REDUCE("}  # what CuPy makes of these


def diagnose_cupy(user: UserCode, text: str, log: str) -> Diagnostic:
    """Why NVRTC refused `text`, into which CuPy had pasted the user's strings."""
    text, log = text.replace("\r\n", "\n"), log.replace("\r\n", "\n")
    return next(_badly_pasted(user, text), None) or diagnose(user, _relabelled(user, text, log))


def not_found(user: UserCode) -> Diagnostic:
    """Why the driver finds no kernel of that name in what nvcc compiled, which cannot be asked."""
    name = bare_name(user.title)
    if name not in declared_kernels("\n".join(user.code.values())):
        return hints.no_such_kernel(user)
    return Diagnostic(
        f"CuPy cannot find `{user.title}` in the compiled code (CUDA_ERROR_NOT_FOUND).",
        user.find(rf"\b{re.escape(name)}\s*\("),
        'Put `extern "C"` before `__global__`, or leave out backend="nvcc".',
    )


def _badly_pasted(user: UserCode, text: str) -> Iterator[Diagnostic]:
    """Strings that are valid alone, and break where CuPy puts them."""
    yield from hints.semicolons(user)
    for label, own in user.texts.items():
        if label in MACROS and (end := re.search(r"(?<!\\)\n", own)):
            message = f"CuPy makes {label} a macro, which ends with its first line."
            yield Diagnostic(message, Location(label, end.start()), "Write it on one line.")
        closer = ")" if label in EXPRESSIONS else ";"
        ended = closer == ";" and re.search(r"(?:\A|[;}])\s*\Z", user.code.get(label, ""))
        for comment in line_comments(own):
            if comment.end() == len(own) and comment[0] + closer in text and not ended:
                at = Location(label, comment.start())
                yield from (found for found in lint.floor_divisions(user) if found.location == at)
                message = f"This comment swallows the `{closer}` that CuPy puts after {label}."
                yield Diagnostic(message, at, "Write it as `/* ... */`.")


def _relabelled(user: UserCode, text: str, log: str) -> str:
    """NVRTC's log for `text`, with each location counted from the start of the user's string."""
    lines = text.split("\n")

    def locate(number: int, byte: int) -> Location | None:
        if not 0 < number <= len(lines):
            return None
        line = lines[number - 1]
        offset = sum(len(above) + 1 for above in lines[: number - 1])
        offset += len(line.encode()[:byte].decode(errors="ignore"))
        for label in sorted(user.code, key=lambda label: -len(user.texts[label])):
            own = user.texts[label]
            # A short string such as "0" is all over the text, so it must stand where strings go.
            start = r"(?:^|(?<=[(])|(?<=typedef ))\s*" if len(own) < 12 else ""
            for found in re.finditer(f"(?m){start}({re.escape(own)})", text):
                if found.start(1) <= offset <= found.end() + 1:
                    return Location(label, min(offset - found.start(1), len(own)))
        return next((Location(label, 0) for label, macro in MACROS.items() if macro in line), None)

    def spelt(at: Location | None) -> tuple[str, int, int]:
        if not at or at.label not in user.code:
            return "wrapper", 1, 1
        before = user.texts[at.label][: at.offset].rpartition("\n")[2]
        return *user.line(at), len(before.encode()) + 1

    def error(match: re.Match[str]) -> str:
        label, number, column = spelt(locate(int(match["number"]), len(match["indent"])))
        return f"{label}:{number}:{column}:{match['rest']}"

    def instance(match: re.Match[str]) -> str:
        line = lines[int(match[1]) - 1] if int(match[1]) <= len(lines) else ""
        label, number, _ = spelt(locate(int(match[1]), len(line.rstrip()) - 1))
        return f"at line {number} of {label}"

    log = re.sub(rf"(?m)^.*\.cu{NVRTC_LOCATION}", error, log)
    return re.sub(r"at line (\d+) of \S*\.cu\b", instance, log)
