"""Compile errors in preprocessed text, shown on the lines that the user wrote."""

import difflib
import re
from collections.abc import Container

from th2aten_cuda.diagnostics import errors, gpu_only, hints
from th2aten_cuda.diagnostics.errors import CompileError, NeedsGpu
from th2aten_cuda.diagnostics.user_code import Diagnostic, UserCode
from th2aten_cuda.programs.declarations import CLOSERS, Parser
from th2aten_cuda.programs.device_text import DeviceText
from th2aten_cuda.programs.unit import MARKER, Token, Unit
from th2aten_cuda.source import lines_of

PLACE = re.compile(r"(?m)^([^:\n]+):(\d+):(\d+):")


def title_of(unit: Unit) -> str:
    return next(iter(unit.files))


def check_brackets(unit: Unit) -> None:
    if (k := Parser(unit.tokens).unmatched) is not None:
        token, user = unit.tokens[k], UserCode(title_of(unit), _as_written(unit))
        what = "is never closed" if token.text in CLOSERS else "closes nothing"
        line = unit.text[token.start - token.column :].partition("\n")[0]
        place = f"{token.label}:{token.line}:{token.column + 1}:"
        moved = _in_written_columns(unit, f'#line {token.line} "{token.label}"\n{line}', place)
        where = user.locate(token.label, token.line, int(moved.split(":")[2]) - 1)
        diagnostic = Diagnostic(f"This `{token.text}` {what}.", where)
        raise CompileError(user.render(f"{user.title} did not compile.", diagnostic))


def host_error(unit: Unit, compiled: str, log: str) -> CompileError:
    compiled = MARKER.sub(lambda found: f"#line {found[1]} {found[2]}\n", compiled)
    log = _in_written_columns(unit, compiled, log).replace("host_'", "host'")
    return errors.compile_error(title_of(unit), _as_written(unit), log, is_kernel=False)


def device_error(device: DeviceText, compiled: str, log: str) -> CompileError:
    unit, title = device.unit, title_of(device.unit)
    log = _in_written_columns(unit, compiled, log)
    error = errors.compile_error(title, _as_written(unit, lines_of(compiled)), log)
    first = errors.ERROR.search(log)
    missing = first and re.search(rf"{hints.UNDECLARED}|no member named '(\w+)'", first[1])
    place = first and PLACE.match(first[0])
    if missing and place and not isinstance(error, NeedsGpu):
        name = "".join(filter(None, missing.groups()))
        user = UserCode(title, _as_written(unit))
        if diagnostic := _on_the_host(device, name):
            where = user.locate(place[1], int(place[2]), int(place[3]) - 1)
            message = user.render(f"{title} did not compile.", diagnostic._replace(location=where))
            return CompileError(message, log)
    return error


def _on_the_host(device: DeviceText, name: str) -> Diagnostic | None:
    """Why device code cannot see a name that the file does declare."""
    members = [member for it in device.declarations for member in it.members if member.is_function]
    for it in (*device.declarations, *members):
        if name not in it.names or "__device__" in it.words:
            continue
        if it.is_kernel:
            return Diagnostic(gpu_only.DYNAMIC_PARALLELISM.sentence)
        if it.is_function and not it.words & {"constexpr"}:
            advice = "Put `__device__` before it, or `__host__ __device__` if both sides call it."
            return Diagnostic(
                f"`{name}` is a host function, which a kernel cannot call.", None, advice
            )
        if not it.words & {"const", "constexpr", "typedef", "using"} and not it.members:
            advice = (
                "Pass it as an argument, or make it `constexpr`, `__constant__` or `__device__`."
            )
            return Diagnostic(
                f"`{name}` is a host variable, which a kernel cannot see.", None, advice
            )
    if re.match(r"cuda[A-Z]", name):
        return Diagnostic(f"`{name}` is for host code, and this is device code.")
    return None


def refusal(unit: Unit, token: Token, sentence: str) -> NeedsGpu:
    user = UserCode(title_of(unit), _as_written(unit))
    where = user.locate(token.label, token.line, token.column)
    return NeedsGpu(
        user.render(f"{user.title} cannot run on the CPU.", Diagnostic(sentence, where))
    )


def _as_written(unit: Unit, only: Container[tuple[str, int]] | None = None) -> str:
    return "".join(
        f'#line {number} "{label}"\n{line}\n'
        for label, text in unit.files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if only is None or (label, number) in only
    )


def _in_written_columns(unit: Unit, compiled: str, log: str) -> str:
    """The preprocessor has closed up spaces, and expanded macros."""
    before, after = lines_of(_as_written(unit)), lines_of(compiled)

    def moved(found: re.Match[str]) -> str:
        place, column = (found[1], int(found[2])), int(found[3]) - 1
        if place not in before or place not in after:
            return found[0]
        matcher = difflib.SequenceMatcher(None, after[place], before[place], autojunk=False)
        for tag, begin, end, written, _ in matcher.get_opcodes():
            if begin <= column < end:
                column = written + (column - begin if tag == "equal" else 0)
                break
        else:
            column = len(before[place].rstrip())
        return f"{found[1]}:{found[2]}:{len(before[place][:column].encode()) + 1}:"

    return PLACE.sub(moved, log, count=20)
