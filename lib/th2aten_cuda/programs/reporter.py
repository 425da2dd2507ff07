"""Tells of a mistake in host code, on the user's line."""

from collections.abc import Callable
from enum import IntEnum
from typing import NoReturn

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.programs.lines import LINE_BITS
from th2aten_cuda.programs.memory import Allocation


class Code(IntEnum):
    """Those of include/error_codes.h that can come about here."""

    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_CONFIGURATION = 9
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_DIRECTION = 21
    INVALID_DEVICE = 101
    INVALID_HANDLE = 400
    ILLEGAL_ADDRESS = 700
    ASSERT = 710
    MISALIGNED_ADDRESS = 716


class CudaError(Exception):
    """Ends a call of the runtime, which returns the code."""

    def __init__(self, code: int) -> None:
        self.code = code


class Reporter:
    """`on_fault` may raise. Each fault and note is passed on once, however often it comes about."""

    def __init__(
        self,
        files: dict[str, str],
        on_fault: Callable[[KernelFault], None],
        on_note: Callable[[str], None],
    ) -> None:
        self.files = [(label, text.split("\n")) for label, text in files.items()]
        self.place = 0  # of the call that is running
        self._on_fault, self._on_note = on_fault, on_note
        self._told: set[object] = set()

    def line(self, place: int) -> tuple[str, int]:
        return self.files[(place >> LINE_BITS) - 1][0], place % (1 << LINE_BITS)

    def quote(self, place: int) -> str:
        """The line, set off below the sentence that speaks of it."""
        if not place:
            return "."
        label, number = self.line(place)
        text = self.files[(place >> LINE_BITS) - 1][1][number - 1 : number]
        return f":\n    {label}, line {number}:  {''.join(text).strip()}"

    def history(self, it: Allocation) -> str:
        if it.freed_at is not None:
            return f"It was freed here{self.quote(it.freed_at)}"
        return f"It was allocated here{self.quote(it.made_at)}" if it.made_at else ""

    def mistake(self, kind: str, what: str, *more: str, place: int | None = None) -> None:
        place = self.place if place is None else place
        opening = f"{kind} fault on the host. {what}{self.quote(place)}"
        error = KernelFault("\n".join(filter(None, [opening, *more])), kind)
        error.lines = [self.line(place)] if place else []
        self.fault(error)

    def refuse(self, code: Code, kind: str, what: str, *more: str) -> NoReturn:
        """A mistake for which a GPU's runtime returns an error."""
        self.mistake(kind, what, *more)
        raise CudaError(code)

    def fault(self, error: KernelFault) -> None:
        if (key := (error.kind, *error.lines)) not in self._told:
            self._on_fault(error)
            self._told.add(key)

    def note(self, text: str, key: object = None) -> None:
        if (key := key or text) not in self._told:
            self._told.add(key)
            self._on_note(text)
