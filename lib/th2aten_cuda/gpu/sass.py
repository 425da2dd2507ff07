"""Reads nvdisasm's listing: one kernel's instructions, and the file's data."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

Place = tuple[str, int]  # a label and a line
INSTRUCTION = re.compile(r" ?/\*[0-9a-f]+\*/ (.*?) ?; ?/\* 0x(\w+) \*/")
SECOND_WORD = re.compile(r" ?/\* 0x(\w+) \*/")
FRAME = re.compile(r' ?//## File "(.*?)", line (\d+)')
DATA = re.compile(r" ?(?:/\*\w+\*/ )?\.(byte|short|word|dword|zero|align) (.*)")
WIDTHS = {"byte": 1, "short": 2, "word": 4, "dword": 8}


class Statement(NamedTuple):
    text: str  # such as "@P0 LDG.E R2, desc[UR4][R2.64]"
    encoding: int  # 128 bits
    frames: tuple[Place, ...]  # files and lines, from the innermost function that was inlined


class Section(NamedTuple):
    data: bytearray
    symbols: dict[str, int]  # the offset of each
    addresses: dict[int, str]  # the symbol whose address belongs at each offset


def _sections(listing: str) -> dict[str, list[str]]:
    parts = re.split(r"(?m)^ ?\.section ([^,\s]+).*\n", listing)
    return {name: text.splitlines() for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def statements_of(listing: str, symbol: str) -> tuple[list[Statement], dict[str, int]]:
    """The instructions, and the number of the one that each label names."""
    statements: list[Statement] = []
    labels: dict[str, int] = {}
    frames: tuple[Place, ...] = ()
    fresh = True
    for line in _sections(listing)[f".text.{symbol}"]:
        if found := FRAME.match(line):
            frames, fresh = (*(() if fresh else frames), (found[1], int(found[2]))), False
        elif found := INSTRUCTION.match(line):
            statements.append(Statement(found[1], int(found[2], 16), frames))
            fresh = True
        elif found := SECOND_WORD.match(line):
            last = statements[-1]
            statements[-1] = last._replace(encoding=int(found[1], 16) << 64 | last.encoding)
        elif line.endswith(":"):
            labels[line[:-1]] = len(statements)
            frames = () if line.startswith("$") else frames  # a routine, such as for a division
    return statements, labels


def data(listing: str) -> dict[str, Section]:
    """The sections of constant, global and shared memory."""
    found = {}
    for name, lines in _sections(listing).items():
        if not name.startswith((".nv.constant", ".nv.global", ".nv.shared")):
            continue
        section = found[name] = Section(bytearray(), {}, {})
        for line in lines:
            if line.endswith(":") and not line.startswith("."):
                section.symbols[line[:-1]] = len(section.data)
            elif item := DATA.match(line):
                _extend(section, item[1], item[2])
    return found


def _extend(section: Section, kind: str, values: str) -> None:
    if kind not in WIDTHS:
        size = int(values)
        return section.data.extend(bytes(size if kind == "zero" else -len(section.data) % size))
    for value in map(str.strip, values.split(",")):
        if not value.startswith("0x"):
            section.addresses[len(section.data)], value = value, "0"
        section.data.extend(int(value, 16).to_bytes(WIDTHS[kind], "little"))


def written_place(frames: Iterable[Place], written: Collection[Place]) -> Place | None:
    """The innermost that is a line of the kernel's own. A compiler puts a folder before a label."""
    for file, line in frames:
        parts = re.split(r"(?<=[/\\])", file)
        for label in ("".join(parts[k:]) for k in range(len(parts))):
            if (label, line) in written:
                return label, line
    return None
