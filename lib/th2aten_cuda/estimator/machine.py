"""Traces from a kernel's machine code for an H100, which native/ runs on the CPU."""

import copy
import ctypes
import dataclasses
import re
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from operator import index
from typing import NamedTuple

import numpy as np

from th2aten_cuda.cpu.job import argument_regions
from th2aten_cuda.cpu.sandbox import lay_out
from th2aten_cuda.estimator import decode
from th2aten_cuda.estimator.native_library import (
    Block,
    Kernel,
    Layer,
    check_memory,
    library,
    lock,
    record_type,
)
from th2aten_cuda.estimator.source import Array, CannotTell, Inputs, Operation, warps_of
from th2aten_cuda.gpu import sass
from th2aten_cuda.gpu.machine_code import MachineCode, has_cupys_text, machine_code
from th2aten_cuda.launch import Dim3, Launch

FIRST_ADDRESS, APART = 1 << 48, 1 << 36  # of the arrays, as the kernel sees them
SHARED_WINDOW, LOCAL_WINDOW = 0xFFFF1, 0xFFFF2  # as in native/accesses.h
RESERVED_SHARED, RECURSION_BYTES, FIRST_PARAMETER = 1024, 1024, 0x210
SKIP_AFTER = 0, 128, 16  # turns. The next is tried if a block takes too many steps
MOST_STEPS = 2**25  # of one block
EARLIER_LAUNCH, UNKNOWN_INSTRUCTION, ADDRESS_FROM_EARLIER = 1, 2, 4  # a block's doubts
SPAN = np.dtype(
    [
        (name, "i8")
        for name in ("begin", "size", "host", "alias", "doubts", "copied", "read", "written")
    ]
)
PADDING = 256


class _Code(NamedTuple):
    decoded: decode.Decoded
    statements: list[sass.Statement]
    sections: dict[str, sass.Section]


@lru_cache(maxsize=64)
def _read(code: MachineCode) -> _Code:
    listing = code.disassembly()
    statements, labels = sass.statements_of(listing, code.symbol)
    return _Code(decode.decode(statements, labels), statements, sass.data(listing))


class Machine:
    """A Source. It writes to `layer`, or to one of its own above that, and never to the arrays."""

    lacks = ""

    def __init__(self, launch: Launch, inputs: Inputs, layer: Layer | None = None) -> None:
        self.launch, self.inputs = launch, inputs
        self.layer = new_layer() if layer is None else layer
        self._machine_code = machine_code(launch)
        self._code, self.resources = _read(self._machine_code), self._machine_code.resources
        self.operations = _operations(self._code, launch)
        self.worst = np.zeros((len(self.operations), 2), record_type("Worst"))
        self._memory: list[np.ndarray] = []  # that the spans point to
        self._skipping = 0  # which of SKIP_AFTER
        self._stack_bytes = self.resources.local + RECURSION_BYTES
        self._lay_out_arguments()
        self._lay_out_variables()

    def _lay_out_arguments(self) -> None:
        launch, (given, _, snapshot) = self.launch, self.inputs
        spans, places, _ = snapshot.placement if snapshot else lay_out(launch, given)
        real = argument_regions(launch, given)
        self._spans: list[tuple[int, ...]] = []
        for span in spans:
            size, host = span.end - span.begin, span.begin
            if snapshot:
                host = self._keep(bytes(size))
                for region, contents in zip(real, snapshot.contents, strict=True):
                    if span.begin <= region.begin < span.end:
                        ctypes.memmove(
                            host + region.begin - span.begin, contents.ctypes.data, region.size
                        )
            self._add_span(span.at % 256, size, host, span.begin)

        def seen_as(k: int) -> int:
            low = index(given[k]) + launch.given[k].layout.low  # type: ignore[union-attr]
            begin, _, _, alias, *_ = max(s for s in self._spans if s[3] <= low)
            return begin + index(given[k]) - alias

        self._given = tuple(seen_as(k) if k in places else x for k, x in enumerate(given))
        self.arrays = [
            Array(r.name, r.begin, r.size) for r in argument_regions(launch, self._given)
        ]

    def _keep(self, data: bytes | bytearray) -> int:
        """The address of a copy. Whole lines round it can be read."""
        self._memory.append(np.frombuffer(bytes(PADDING) + data + bytes(PADDING), np.uint8).copy())
        return self._memory[-1].ctypes.data + PADDING

    def _add_span(self, offset: int, size: int, host: int, alias: int) -> int:
        begin = FIRST_ADDRESS + APART * len(self._spans) + offset
        self._spans.append((begin, size, host, alias, 0, 0, 0, 0))
        return begin

    def _lay_out_variables(self) -> None:
        sections, symbol = self._code.sections, self._machine_code.symbol
        places: dict[str, int] = {}
        hosts = {}
        for name, section in sections.items():
            data = bytearray(section.data)
            for variable, at in section.symbols.items():
                if value := self.inputs.variables.get(_plain_name(variable)):
                    data[at : at + len(value)] = value[: len(data) - at]
            hosts[name] = self._keep(data)
            if name.startswith(".nv.global"):
                begin = self._add_span(0, len(data), hosts[name], hosts[name])
                places |= {variable: begin + at for variable, at in section.symbols.items()}
                self.arrays += [Array(_plain_name(v), places[v], 1) for v in section.symbols]
        self._banks = {}
        for name, section in sections.items():
            for at, variable in section.addresses.items():
                if variable in places:
                    ctypes.c_int64.from_address(hosts[name] + at).value = places[variable]
            if bank := re.fullmatch(rf"\.nv\.constant([1-7])(\.{re.escape(symbol)})?", name):
                self._banks[int(bank[1])] = hosts[name], len(section.data)
        self.spans = np.array(self._spans, SPAN)
        self.regions = [Array("", int(span["begin"]), int(span["size"])) for span in self.spans]
        self.arrays += _shared_arrays(self._machine_code, self.launch.shared_bytes)

    def _parameters(self) -> bytes:
        """Constant bank 0: the launch's shape, the windows, the stack, and the arguments."""
        launch = self.launch
        windows = 0, SHARED_WINDOW, 0, LOCAL_WINDOW, self._stack_bytes, launch.shared_bytes
        bank = bytearray(struct.pack("12I", *launch.block, *launch.grid, *windows))
        bank += bytes(FIRST_PARAMETER - len(bank))
        slots, at = bytearray(launch.argument_bytes), 0
        launch.pack_into(slots, self._given)
        pairs = zip(launch.arguments, self._machine_code.parameters, strict=False)
        for argument, (size, alignment) in pairs:
            value, at = slots[at : at + argument.room], at + argument.room
            if has_cupys_text(launch) and "CArray<" in argument.type:
                del value[16:24]  # CuPy's has no `dense_`
            bank += bytes(-(len(bank) - FIRST_PARAMETER) % alignment) + value[:size]
        return bytes(bank)

    def _kernel(self) -> Kernel:
        decoded, launch = self._code.decoded, self.launch
        parameters = self._parameters()
        tests = np.array(decoded.tests, np.int32).tobytes()
        kernel = Kernel(
            *(ctypes.addressof(decoded.instructions), self._keep(tests), len(decoded.instructions)),
            *(decoded.loops, len(decoded.tests), self._machine_code.resources.registers),
            spans=self.spans.ctypes.data,
            span_count=len(self.spans),
            shared_bytes=RESERVED_SHARED + self.resources.shared + launch.shared_bytes + 128,
            local_bytes=self._stack_bytes,
            grid=launch.grid,
            block=launch.block,
            worst=self.worst.ctypes.data,
        )
        for number, bank in {0: (self._keep(parameters), len(parameters)), **self._banks}.items():
            kernel.banks[number][:] = bank
        return kernel

    def blocks(self, numbers: Sequence[int], keep: bool = False, steps: int = 0) -> Iterator[Block]:
        kernel, native = self._kernel(), library()
        layer = self.layer if keep else new_layer(self.layer)
        for number in numbers:
            for skipping in range(self._skipping, len(SKIP_AFTER)) if steps else [0]:
                limit = steps if steps and skipping + 1 < len(SKIP_AFTER) else MOST_STEPS
                block = Block.from_address(native.new_block(number, warps_of(self.launch)))
                with lock:
                    native.run(
                        block.address,
                        ctypes.addressof(kernel),
                        layer.address,
                        SKIP_AFTER[skipping],
                        limit,
                    )
                    check_memory()
                if block.finished or block.doubts & UNKNOWN_INSTRUCTION:
                    break
                self._skipping = max(self._skipping, min(skipping + 1, len(SKIP_AFTER) - 1))
            self._refuse_if_unsure(block)
            yield block

    def _refuse_if_unsure(self, block: Block) -> None:
        if block.doubts & UNKNOWN_INSTRUCTION:
            decoded = self._code.decoded
            pairs = zip(decoded.instructions, decoded.mnemonics, strict=True)
            unknown = sorted({name for op, name in pairs if not op.opcode}) or ["malloc or printf"]
            raise CannotTell(
                f"an access or a branch depends on {', '.join(unknown)}, which is not modelled"
            )
        if not block.finished:
            raise CannotTell(
                f"block {block.number:,} had not ended after {MOST_STEPS:,} instructions. It may "
                "wait for another block, or have a loop whose end cannot be foreseen"
            )

    @property
    def extents(self) -> list[tuple[int, int]]:
        """Where each span begins and ends, in the host's memory."""
        return [(host, host + size) for host, size in self.spans[["host", "size"]].tolist()]

    @property
    def written_extents(self) -> list[tuple[int, int]]:
        return list(compress(self.extents, self.spans["written"]))

    @property
    def updates_an_array(self) -> bool:
        return bool((self.spans["read"] & self.spans["written"]).any())

    def on_grid(self, grid: Dim3) -> "Machine":
        other = copy.copy(self)
        other.launch, other.worst = (
            dataclasses.replace(self.launch, grid=grid),
            np.zeros_like(self.worst),
        )
        return other


def new_layer(below: Layer | None = None) -> Layer:
    layer = Layer.from_address(library().new_layer(below.address if below is not None else 0))
    layer.kept_below = below
    return layer


def _plain_name(symbol: str) -> str:
    """The last name in a mangled one."""
    name, rest = symbol, symbol if symbol.startswith("_Z") else ""
    while found := re.search(r"\d+", rest):
        end = found.end() + int(found[0])
        name, rest = rest[found.end() : end] or name, rest[end:]
    return name


def _shared_arrays(code: MachineCode, dynamic_bytes: int) -> list[Array]:
    """ptxas lays them out in the order of the PTX, with the dynamic one last."""
    entry = code.ptx.partition(f".entry {code.symbol}(")[2].partition("\n}")[0]
    declared = re.findall(r"\.shared \.align (\d+) \.[a-z](\d+) ([\w$]+)(\[\d*\])?", code.ptx)
    arrays, at = [], RESERVED_SHARED
    for alignment, bits, name, count in sorted(declared, key=lambda each: each[3] == "[]"):
        if re.search(rf"{re.escape(name)}\b", entry):
            size = dynamic_bytes if count == "[]" else int(bits) // 8 * int(count[1:-1] or 1)
            at += -at % int(alignment)
            arrays.append(Array(_plain_name(name), at, size, shared=True))
            at += size
    return arrays


def _operations(code: _Code, launch: Launch) -> list[Operation]:
    """Registers are in two banks, each of which gives one a cycle, up to two cycles late."""
    operations, backlog, reused = [], [0, 0], set[tuple[int, int]]()
    places = {s.frames: sass.written_place(s.frames, launch.written_lines) for s in code.statements}
    for statement, mnemonic in zip(code.statements, code.decoded.mnemonics, strict=True):
        control = statement.encoding >> 105
        stall, issue = control & 15, 1
        sources = list(enumerate(statement.text.split(",")[1:]))
        read = {(k, int(r[1])) for k, word in sources if (r := re.search(r"\bR(\d+)", word))}
        if mnemonic.startswith(("FFMA", "FMUL", "FADD")):
            for number in {number for _, number in read - reused}:
                backlog[number % 2] += 1
            issue = max(1, max(backlog) - 2)
        backlog = [max(0, each - max(issue, stall)) for each in backlog]
        reused = {(k, number) for k, number in read if ".reuse" in sources[k][1]}
        mnemonic += ".MOV" * ("HFMA2" in mnemonic and "-RZ, RZ" in statement.text)  # of a constant
        # cp.async names no scoreboard for its result: its wait is on the first.
        scoreboards = 0 if mnemonic.startswith("LDGSTS") else control >> 5 & 7, control >> 8 & 7
        operations.append(Operation(mnemonic, places[statement.frames], stall, *scoreboards, issue))
    return operations
