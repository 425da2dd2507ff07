"""`kernel.ptx()` and `kernel.sass()`: what the compiler makes of a kernel, beside its source."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import FROM_NUMPY
from th2aten_cuda.arrays.operands import is_array
from th2aten_cuda.dispatch import SIMULATOR, setting
from th2aten_cuda.gpu.compatibility import check_gpu_compatibility
from th2aten_cuda.gpu.machine_code import MachineCode, machine_code
from th2aten_cuda.gpu.sass import Place, statements_of, written_place
from th2aten_cuda.launch import Launch

Row = tuple[Place | None, str]  # an instruction or a label, and the line that it comes from
CELL = '<td style="text-align: left; vertical-align: top; padding: 0.2em 0.7em">'
PRE = '<pre style="margin: 0; background: none; white-space: pre-wrap">'


class Listing(str):
    """The instructions as text, with each source line as a comment. A notebook shows a table."""

    _table: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._table


class Compilable:
    """For a kernel class."""

    __call__: Callable[..., Any]

    def ptx(self, *arguments: Any, **options: Any) -> Listing:
        """The PTX for an H100 that a call with these arguments would run. Needs only NVRTC."""
        return ptx(self._launches(*arguments, **options))

    def sass(self, *arguments: Any, **options: Any) -> Listing:
        """The H100's machine code that a call with these arguments would run. Needs no GPU."""
        return sass(self._launches(*arguments, **options))

    def _launches(self, *arguments: Any, **options: Any) -> list[Launch]:
        found: list[Launch] = []
        with setting(SIMULATOR, lambda launch, _: found.append(launch)):
            self(*map(_stand_in, arguments), **options)
        if not found:
            raise ValueError("With empty arrays no kernel is launched, so there is none to show")
        return found


def ptx(launches: Sequence[Launch]) -> Listing:
    return _listing(launches, _ptx_rows)


def sass(launches: Sequence[Launch]) -> Listing:
    return _listing(launches, _sass_rows)


def _stand_in(x: Any) -> Any:
    """For an array on a GPU, one on the CPU with its layout, and its place in 16 bytes."""
    if not is_array(x) or isinstance(x, np.ndarray):
        return x
    if isinstance(x, torch.Tensor):
        dtype, strides, offset = x.dtype, x.stride(), x.data_ptr() % 16 // x.itemsize
    else:
        strides = tuple(abs(stride) // x.itemsize for stride in x.strides)
        dtype, offset = FROM_NUMPY[x.dtype], x.data.ptr % 16 // x.itemsize
    reach = sum(max(size - 1, 0) * stride for size, stride in zip(x.shape, strides, strict=True))
    return torch.empty(offset + reach + 1, dtype=dtype).as_strided(x.shape, strides, offset)


def _ptx_rows(code: MachineCode, launch: Launch) -> Iterator[Row]:
    files = dict(re.findall(r'\.file\s+(\d+) "(.*?)"', code.ptx))
    callers: dict[tuple[str, ...], list[Place]] = {}  # the frames of each place, if inlined
    place = None
    body = code.ptx.partition(f".entry {code.symbol}(")[2].partition("{")[2].partition("\n}")[0]
    for line in (" ".join(line.partition("//")[0].split()) for line in body.splitlines()):
        if line.startswith(".loc "):
            here, *caller = re.findall(r"(?:\.loc|inlined_at) (\d+) (\d+) (\d+)", line)
            outer = callers.get(caller[0], []) if caller else []
            callers[here] = [(files.get(here[0], ""), int(here[1])), *outer]
            place = written_place(callers[here], launch.written_lines)
        elif line and not line.startswith(".reg "):
            yield place, line


def _sass_rows(code: MachineCode, launch: Launch) -> Iterator[Row]:
    statements, labels = statements_of(code.disassembly(), code.symbol)
    while statements[-1].text == "NOP":  # they pad it, after a branch that is never reached
        statements.pop()
    used = set(re.findall(r"`\((.*?)\)", " ".join(each.text for each in statements[:-1])))
    for k, statement in enumerate(statements[:-1]):
        place = written_place(statement.frames, launch.written_lines)
        yield from ((place, f"{label}:") for label in sorted(used) if labels.get(label) == k)
        yield place, statement.text


def _listing(
    launches: Sequence[Launch], rows_of: Callable[[MachineCode, Launch], Iterator[Row]]
) -> Listing:
    text, tables = [], []
    for launch in {(each.source, each.name): each for each in launches}.values():
        check_gpu_compatibility(launch)
        code = machine_code(launch)
        used = code.resources
        heading = (
            f"{launch.title}, for an H100: {used.registers} registers, {used.spilled:,} bytes "
            f"spilled, {used.shared:,} bytes of static shared memory"
        )
        text.append(f"// {heading}")
        cells = []
        for place, group in groupby(rows_of(code, launch), itemgetter(0)):
            instructions = [instruction for _, instruction in group]
            source = launch.written_lines[place].strip() if place else ""
            where = (
                ""
                if not place
                else f"line {place[1]}"
                if place[0] == "code"
                else "{}, {}".format(*place)
            )
            text += [f"// {where}:  {source}" if place else "// generated code"]
            text += [f"    {instruction}" for instruction in instructions]
            parts = where, source, "\n".join(instructions)
            cells.append("".join(f"{CELL}{PRE}{html.escape(part)}</pre></td>" for part in parts))
        rows = "".join(f"<tr>{row}</tr>" for row in cells)
        style = "margin-left: 0; table-layout: auto"
        tables.append(f'<p><b>{html.escape(heading)}</b></p><table style="{style}">{rows}</table>')
    listing = Listing("\n".join(text))
    listing._table = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(tables)}</div>'
    return listing
