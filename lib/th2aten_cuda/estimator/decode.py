"""SASS statements as the records of native/instruction.h."""

import ctypes
import re
from typing import NamedTuple

from th2aten_cuda.estimator.native_library import Instruction, Operand, names
from th2aten_cuda.gpu.sass import Statement

OPCODES, MODIFIERS = names("OPCODES"), names("MODIFIERS")
RZ, URZ, FIRST_BARRIER, PT, NOT = 255, 319, 320, 7, 16
REGISTER, IMMEDIATE, CONSTANT, ADDRESS = range(1, 5)
NEGATED, ABSOLUTE, INVERTED, PAIR = 1, 2, 4, 8
TYPES = [f"{sign}{bits}" for bits in (8, 16, 32, 64) for sign in "US"]
TYPES += ["F16", "BF16", "F32", "F64", "F16x2", "BF16x2"]
SPACES = {"G": 1, "S": 2, "L": 3}
COMPARISONS = {"LT": 1, "EQ": 2, "LE": 3, "GT": 4, "NE": 5, "GE": 6}
COMPARISONS |= {f"{name}U": bits | 8 for name, bits in COMPARISONS.items()}
COMPARISONS |= {"NUM": 7, "NAN": 8, "T": 15}
SPECIAL = ["Z", *(f"{index}.{axis}" for index in ("TID", "CTAID") for axis in "XYZ"), "LANEID"]
SPECIAL += ["EQMASK", "LTMASK", "LEMASK", "GTMASK", "GEMASK", "SWINHI", "CLOCKLO"]
JUMPS = OPCODES["BRA"], OPCODES["CALL"]  # a conditional call may leave a loop
ALIASES = {
    **dict.fromkeys(("S2UR", "CS2R"), "S2R"),
    **dict.fromkeys(("F2F", "F2I", "I2F", "I2FP", "I2I", "FRND"), "CONVERT"),
    **dict.fromkeys(("LDG", "LDS", "LDL"), "LD"),
    **dict.fromkeys(("STG", "STS", "STL"), "ST"),
    **dict.fromkeys(("ATOMG", "ATOMS"), "ATOM"),
    **dict.fromkeys(("MEMBAR", "ERRBAR", "CGAERRBAR", "CCTL", "DEPBAR", "FENCE", "LEPC"), "NOP"),
    **{"ENDCOLLECTIVE": "NOP", "NANOSLEEP": "YIELD", "BPT": "EXIT", "BMOV": "MOV", "REDG": "RED"},
    **{"VIADD": "IADD3", "VIMNMX": "IMNMX", "VIMNMX3": "VIADDMNMX", "VOTEU": "VOTE"},
    **{"LDGDEPBAR": "NOP", "P2UR": "P2R", "R2UP": "R2P", "BRXU": "BRX"},
}


class Decoded(NamedTuple):
    instructions: ctypes.Array[Instruction]
    mnemonics: list[str]  # as written, such as "IMAD.WIDE.U32"
    tests: list[int]  # the loop that each ends, or -1
    loops: int


def decode(statements: list[Statement], labels: dict[str, int]) -> Decoded:
    instructions = (Instruction * len(statements))()
    mnemonics = []
    for op, statement in zip(instructions, statements, strict=True):
        guard, mnemonic, rest = re.findall(r"^(?:@(\S+) )?(\S+) ?(.*)", statement.text)[0]
        mnemonics.append(mnemonic)
        op.guard, op.waits = _predicate(guard or "PT"), statement.encoding >> 116 & 63
        op.predicates[:] = [PT] * 5
        _read_mnemonic(op, *mnemonic.split("."))
        try:
            if op.opcode != OPCODES["NOP"]:
                _read_operands(op, rest, statement.encoding >> 32 & 0xFFFFFFFF, labels)
        except (ValueError, LookupError):
            op.opcode = OPCODES["UNKNOWN"]
        if op.opcode == OPCODES["UNKNOWN"]:
            op.space = SPACES["G"] if re.search(r"(?:^| |desc)\[", rest) else 0
        # The wait for every cp.async. One that leaves the latest under way is taken to be free.
        if wait := re.fullmatch(r"DEPBAR.LE SB(\d), 0x0", f"{mnemonic} {rest}"):
            op.waits |= 1 << int(wait[1])
    return Decoded(instructions, mnemonics, *_mark_loops(instructions))


def _read_mnemonic(op: Instruction, name: str, *suffixes: str) -> None:
    op.uniform = name.startswith("U") or name == "S2UR"
    name = name.removeprefix("U")
    opcode = ALIASES.get(name, name)
    if {"S16x2", "U16x2", "2A", "E4M3", "E5M2"} & set(suffixes):
        opcode = "UNKNOWN"
    op.opcode = OPCODES.get(opcode, OPCODES["UNKNOWN"])
    for suffix in suffixes:
        suffix = {"BF16_V2": "BF16", "PAND": "AND", "COLLECTIVE": "EXCLUSIVE"}.get(suffix, suffix)
        op.modifiers |= 1 << MODIFIERS[suffix] if suffix in MODIFIERS else 0
        op.comparison |= COMPARISONS.get(suffix, 0)
    types = [suffix for suffix in suffixes if suffix in TYPES]
    if opcode == "CONVERT":
        types = _converted(name, types)
    op.to, op.source = (TYPES.index(each) for each in [*types, "U32", "U32"][:2])
    if opcode in ("LD", "ST", "ATOM", "RED", "LDC", "LDGSTS", "MOV", "MATCH", "UNKNOWN"):
        sizes = [s.lstrip("USF") for s in suffixes if re.fullmatch(r"[USF]?(8|16|32|64|128)", s)]
        op.width = int([*sizes, "32"][0]) // 8
        op.space = SPACES["G"] if opcode == "LDGSTS" else SPACES.get(name[-1], 0)
    if opcode == "S2R":
        op.width = 8 if name == "CS2R" and "32" not in suffixes else 4
    if opcode == "LDSM":
        op.space, op.width = SPACES["S"], 16
    if name == "REDUX" and not {"SUM", "MIN", "MAX", "OR", "XOR"} & set(suffixes):
        op.modifiers |= 1 << MODIFIERS["AND"]
    op.shape = _shape(name, suffixes)


def _converted(name: str, types: list[str]) -> list[str]:
    """The types that it converts to and from. Those of 32 bits may go unsaid."""
    floats = [*(each for each in types if "F" in each), "F32"]
    whole = [*(each for each in types if "F" not in each), "S32"]
    if name == "FRND":
        return [floats[0]] * 2
    return {"F2I": [whole[0], floats[0]], "F2F": floats, "I2I": whole}.get(
        name, [floats[0], whole[0]]
    )


def _shape(name: str, suffixes: tuple[str, ...]) -> int:
    if name == "HMMA":
        return int(suffixes[0][3:])
    if name == "LDSM":
        return int(suffixes[-1]) if suffixes[-1].isdigit() else 1
    for suffix in suffixes:
        if re.fullmatch(r"[MD][248]", suffix):
            return (
                int(suffix[1]).bit_length() - 1
                if suffix[0] == "M"
                else 1 - int(suffix[1]).bit_length()
            )
        if re.fullmatch(r"B[123]", suffix):
            return int(suffix[1])
    return name in ("VOTEU", "R2UR", "REDUX", "VIMNMX3")


def _predicate(word: str) -> int:
    number = PT if word.endswith("T") else int(word[-1])
    return number + 8 * ("U" in word) + NOT * word.startswith("!")


def _register(word: str) -> int:
    kind, number = re.findall(r"^(UR|R|B)(\d+|Z)$", word)[0]
    first, last = {"R": (0, RZ), "UR": (RZ + 1, URZ), "B": (FIRST_BARRIER, 0)}[kind]
    return last if number == "Z" else first + int(number)


def _read_operands(op: Instruction, text: str, immediate: int, labels: dict[str, int]) -> None:
    words = re.findall(r"[^,\s]+", re.sub(r"\(\*.*\*\)|desc\[\w+\]|\.reuse|\.ROW|\.COL", "", text))
    operands = predicates = 0
    after_float = False
    for word in words:
        if re.fullmatch(r"!?U?P[0-6T]", word):
            op.predicates[predicates] = _predicate(word)
            predicates += 1
            op.outputs += operands < 2
        elif re.fullmatch(r"[-+]?(\d[\d.]*(e[-+]\d+)?|INF|[QS]NAN)", word):
            # Its bits are exact where its digits are not. A pair of halves is written as two.
            if not after_float:
                op.operands[operands] = Operand(IMMEDIATE, halves=(0, 1), value=immediate)
                operands += 1
            after_float = not after_float
            continue
        elif word not in ("PR", "UPR"):
            op.shape |= (".SIGN" in word) << max(predicates + operands - 2, 0)
            op.operands[operands] = _operand(word, labels)
            operands += 1
        after_float = False
    if op.opcode in (OPCODES["CONVERT"], OPCODES["MUFU"]) and ".H" not in text and ".B" not in text:
        op.operands[1].halves[0] = 0


def _operand(word: str, labels: dict[str, int]) -> Operand:
    if word.startswith("`("):
        return Operand(IMMEDIATE, value=labels.get(word[2:-1], -1))
    if re.fullmatch(r"-?0x\w+", word):
        return Operand(IMMEDIATE, value=int(word, 16))
    if word.startswith("SR"):
        name = word.removeprefix("SR").lstrip("_").replace("GLOBALTIMER", "CLOCK")
        return Operand(IMMEDIATE, value=SPECIAL.index(name) if name in SPECIAL else 0)
    flags = NEGATED * (word[0] == "-") | ABSOLUTE * ("|" in word) | INVERTED * (word[0] == "~")
    word = word.lstrip("-~").replace("|", "")
    found = Operand(REGISTER, flags, RZ, URZ, halves=(0, 1))
    if "[" in word:
        *bank, inside = re.findall(r"\[(.*?)\]", word)
        for part in inside.split("+"):
            if "0x" in part:
                found.value = int(part, 16)
            elif part.startswith("UR") and not bank:
                found.other = _register(part.partition(".")[0])
            else:
                found.number = _register(part.partition(".")[0])
                found.flags |= PAIR * (not part.endswith(".U32"))
        found.kind, found.other = (CONSTANT, int(bank[0], 16)) if bank else (ADDRESS, found.other)
    else:
        found.number = _register(word.partition(".")[0])
    if part_of := re.search(r"\.[HB](\d)(?:_H(\d))?$", word):
        found.halves[:] = int(part_of[1]), int(part_of[2] or part_of[1])
    found.flags |= PAIR * word.endswith(".F32")
    return found


def _mark_loops(code: ctypes.Array[Instruction]) -> tuple[list[int], int]:
    """Marks the head of each loop, and the comparisons that decide when it ends."""
    ends = {}
    for at, op in enumerate(code):
        if op.opcode == OPCODES["BRA"] and 0 <= op.operands[0].value < at:
            ends[op.operands[0].value] = at
    tests: list[int] = []

    def mark(predicate: int, before: int, body: range, loop: int) -> int:
        """Gives 1 + the number of the test that sets this predicate, or 0."""
        earlier = (*range(before - 1, body.start - 1, -1), *range(body.stop - 1, before, -1))
        for at in earlier if predicate & 7 != PT else ():
            op = code[at]
            sets = op.opcode in (OPCODES["ISETP"], OPCODES["PLOP3"], OPCODES["FSETP"])
            if sets and predicate & 15 in op.predicates[:2]:
                is_test = op.opcode == OPCODES["ISETP"]
                if is_test and not op.test:
                    tests.append(loop)
                    op.test = len(tests)
                    op.low_test = mark(op.predicates[3], at, range(body.start, at), -1)
                for other in op.predicates[2 : 3 if is_test else 5]:
                    mark(other, at, range(body.start, min(at, body.stop)), loop)
                return op.test
        return 0

    for loop, (head, last) in enumerate(sorted(ends.items(), key=lambda end: end[1] - end[0])):
        body = range(head, last + 1)
        code[head].loop, code[head].last = loop + 1, last
        for at in body:
            op = code[at]
            leaves = op.operands[0].value not in body[1:]
            if op.opcode == OPCODES["EXIT"] or (op.opcode in JUMPS and leaves):
                mark(op.guard, at, body, loop)
                mark(op.predicates[0], at, body, loop)
    return tests, len(ends)
