"""One kernel of a program: its builds, and the Launch for a call's arguments."""

import ctypes
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.arrays.layout import CPU, Layout
from th2aten_cuda.cpu import program
from th2aten_cuda.cpu.name_clashes import OWN
from th2aten_cuda.diagnostics.errors import CompileError, too_much_memory
from th2aten_cuda.diagnostics.hints import AMBIGUOUS
from th2aten_cuda.diagnostics.user_code import UserCode
from th2aten_cuda.gpu import limits
from th2aten_cuda.launch import SLOT, Argument, Buffer, CupyCall, Dim3, Launch, UserKernel, Value
from th2aten_cuda.programs import errors
from th2aten_cuda.programs.build import pool
from th2aten_cuda.programs.device_text import DeviceText
from th2aten_cuda.programs.memory import Allocation, Memory, view
from th2aten_cuda.programs.reporter import Code, Reporter
from th2aten_cuda.signature import ParameterType, bare_name

BYTE = np.dtype(np.uint8)
NO_TYPE = ParameterType(pointer=True, const=False, item=None, alignment=1, size=0)
HOST_POINTER = (
    "A kernel cannot reach the host's memory. Get device memory from cudaMalloc, fill it with "
    "cudaMemcpy, and pass that pointer."
)


class Call(NamedTuple):
    launch: Launch
    given: tuple[Any, ...]
    allocations: list[Allocation]  # all that it can reach


class Kernel:
    def __init__(self, device: DeviceText, name: str, overload: int, max_threads: int) -> None:
        declaration = device.kernel(bare_name(name), overload)
        self.name, self.max_threads = name, max_threads
        self.files = tuple(device.unit.files.items())
        needed = device.needed([declaration], re.findall(r"\w+", name)[1:])
        try:
            self._build(device.source(needed), name)
        except CompileError as error:
            if "template" in declaration.words or not re.search(AMBIGUOUS, error.log):
                raise errors.device_error(device, self.source, error.log) from None
            # It overloads a template, such as `max`, so its name alone does not pick it out.
            self._build(device.source(needed, declaration), re.sub(r"\w+$", rf"{OWN}\g<0>", name))
        self.types = self.programs[0].parameters
        names = [each for each, *_ in device.parser.parameters_of(declaration)]
        names += [None] * len(self.types)
        self.names = [each or f"argument {k}" for k, each in enumerate(names[: len(self.types)])]
        self.variables = [x for x in self.programs[0].variables if x.space != "shared"]
        self.shared_bytes = sum(x.size for x in self.programs[0].variables if x.space == "shared")
        self.max_dynamic_shared: int | None = None
        self.launches, self.is_race_free = 0, True  # as far as the sanitizer has seen
        if self.shared_bytes > limits.DEFAULT_SHARED:
            user = UserCode(name, self.source)
            diagnostic = too_much_memory(user, "shared", self.shared_bytes)._replace(advice="")
            raise CompileError(user.render(f"{name} would not compile on a GPU.", diagnostic))

    def _build(self, source: str, expression: str) -> None:
        self.source, self.expression = source, expression
        builds = [program.Build(source, expression, self.name, traced=x) for x in (False, True)]
        self.programs = list(pool.map(program.load, builds))

    @property
    def dynamic_shared_limit(self) -> int:
        return self.max_dynamic_shared or limits.DEFAULT_SHARED - self.shared_bytes

    def refusal(self, grid: Dim3, block: Dim3, shared_bytes: int) -> tuple[Code, str] | None:
        """Why an H100 would not start it."""
        if 0 in grid + block:
            what = "grid has no blocks" if 0 in grid else "blocks have no threads"
            return Code.INVALID_VALUE, f"Its {what}."
        if (threads := math.prod(block)) > 1024:
            return Code.INVALID_VALUE, f"A block has {threads:,} threads, and the limit is 1,024."
        if grid[0] >= 2**31:
            return Code.INVALID_VALUE, f"The grid has {grid[0]:,} blocks in x, over 2**31 - 1."
        if shared_bytes > (limit := self.dynamic_shared_limit):
            return Code.INVALID_VALUE, (
                f"It asks for {shared_bytes:,} bytes of dynamic shared memory, and the limit is "
                f"{limit:,}. cudaFuncSetAttribute can raise that."
            )
        launch = Launch(self.source, self.name, grid, block, ())
        used = limits.Resources(max_threads=self.max_threads)
        excess = next(limits.exceeded(launch, _user_code(self.name, self.source), used), None)
        return (
            (Code.INVALID_VALUE, re.sub(r" \(CUDA_\w+\)", "", excess.message)) if excess else None
        )

    def call(
        self,
        shape: tuple[Dim3, Dim3, int],
        values: Sequence[bytes],
        variables: Sequence[bytes],
        memory: Memory,
        reporter: Reporter,
    ) -> Call:
        """`values` are the arguments' bytes. It opens the memory that the call can reach."""
        arguments: list[Argument] = []
        given: list[Any] = []
        reached: dict[Allocation, None] = {}
        holding = [("", np.frombuffer(data, np.uint8)) for data in variables]  # may hold pointers

        def buffer(name: str, address: int, type_: ParameterType) -> Buffer:
            given.append(address)
            it = memory.find(address)
            if it is None or it.freed_at is not None:
                return Buffer(name, _layout(BYTE, 0, 0), True, stray=_stray(it, memory, reporter))
            if it not in reached:
                reached[it] = None
                memory.open([it])
                it.fill()
            if type_.item is None:
                it.holds_structs |= type_.alignment > 4
                holding.append(("", view(it.begin, it.size)))
            dtype = type_.item or np.dtype(f"V{type_.size or 1}")
            layout = _layout(dtype, it.size, address - it.begin)
            return Buffer(name, layout, not type_.const, it.may_be_unset, type_.item is None)

        for name, type_, data in zip(self.names, self.types, values, strict=True):
            if type_.pointer and (address := int.from_bytes(data, "little")):
                arguments.append(Argument("void*", (buffer(name, address, type_),)))
                continue
            arguments.append(Argument(str(type_.item), (Value(name, len(data)),)))
            given.append(data)
            holding += [(name, np.frombuffer(data, np.uint8))] if type_.item is None else []
        behind: list[Buffer] = []  # the kernel has no parameter for these, and reads past none
        seen: set[Allocation] = set()
        while holding:
            holder, words = holding.pop()
            for it in (found := memory.pointed_at(words)):
                if it not in seen:
                    seen.add(it)
                    type_ = NO_TYPE._replace(item=it.dtype) if it.dtype else NO_TYPE
                    name = holder if holder and len(found) == 1 else _name(it, reporter)
                    behind += [] if it in reached else [buffer(name, it.begin, type_)]
        for k in range(0, len(behind), SLOT // 8):
            arguments.append(Argument("void*", tuple(behind[k : k + SLOT // 8])))
        nvcc = CupyCall((), (), max_dynamic_shared=self.max_dynamic_shared, other_compiler=True)
        user = UserKernel(self.name, cupy=nvcc, files=self.files, follows_pointers=bool(seen))
        grid, block, shared_bytes = shape
        launch = _launch(
            self.source, self.expression, grid, block, tuple(arguments), shared_bytes, user=user
        )
        return Call(launch, tuple(given), list(reached))

    def share_heap(self, heap: ctypes.Array[Any]) -> None:
        """What one kernel's `malloc` gives, another may use and free."""
        for each in self.programs:
            each.library.host_share_heap(heap)


_launch = lru_cache(maxsize=4096)(Launch)  # equal launches are one object, which is sanitized once
_user_code = lru_cache(maxsize=256)(UserCode)


@lru_cache(maxsize=4096)
def _layout(dtype: Any, size: int, offset: int) -> Layout:
    """A pointer that is `offset` bytes into an allocation may reach all of it."""
    layout = Layout("C", CPU, dtype, (size // dtype.itemsize,), (1,))
    layout.low, layout.high = -offset, size - offset
    return layout


def _name(it: Allocation, reporter: Reporter) -> str:
    """For memory that the kernel reaches by way of a struct or of other memory."""
    if it.kind == "tensor":
        return "tensor"
    return f"(the memory from line {reporter.line(it.made_at)[1]})" if it.made_at else "(memory)"


def _stray(it: Allocation | None, memory: Memory, reporter: Reporter) -> tuple[str, str]:
    if it:
        return "has been freed", reporter.history(it)
    if memory.protects:
        return "is a host pointer", HOST_POINTER
    return "points into no tensor that is alive", "Pass what `data_ptr` gives, and keep the tensor."
