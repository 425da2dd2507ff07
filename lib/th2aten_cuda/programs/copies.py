"""cudaMemcpy and cudaMemset, with the mistakes that they can show."""

import ctypes
from typing import NamedTuple

import numpy as np

from th2aten_cuda.cpu.sandbox import UNSET_WORD
from th2aten_cuda.programs.memory import Allocation, Memory, view
from th2aten_cuda.programs.reporter import Code, CudaError, Reporter

KINDS = ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default")
SIZE = "Sizes count bytes: the number of elements times `sizeof` their type."


class Rows(NamedTuple):
    """One side of a copy."""

    address: int
    width: int  # bytes
    height: int = 1
    pitch: int = 0

    @property
    def size(self) -> int:
        return (self.height - 1) * self.pitch + self.width

    def array(self) -> np.ndarray:
        whole = view(self.address, self.size)
        return np.ndarray((self.height, self.width), np.uint8, whole, strides=(self.pitch, 1))


class Copies:
    def __init__(self, memory: Memory, reporter: Reporter, library: ctypes.CDLL) -> None:
        self.memory, self.reporter = memory, reporter
        self.shadows: dict[int, tuple[str, Allocation]] = {}  # of the device's variables
        self._room = library.host_room
        self._room.argtypes, self._room.restype = [ctypes.c_void_p], ctypes.c_size_t

    def copy(
        self, call: str, kind: int, to: Rows, source: Rows, excused: bool
    ) -> Allocation | None:
        """Gives what it wrote to. If a fault has `excused` it, it may copy what was never set."""
        if kind not in range(len(KINDS)):
            raise CudaError(Code.INVALID_DIRECTION)
        if not to.width or not to.height:
            return None
        if to.height > 1 and min(to.pitch, source.pitch) < to.width:
            self.reporter.refuse(Code.INVALID_PITCH, "copy", f"{call} has a pitch below its width")
        target, origin = self._side(call, "destination", to), self._side(call, "source", source)
        self._check_direction(call, kind, (target, origin), (to.address, source.address))
        with self.memory.opened(target, origin):
            if origin:
                origin.fill()
            if target:
                self._before_write(target, to, may_be_unset=bool(origin and origin.may_be_unset))
            if to.height == 1:
                ctypes.memmove(to.address, source.address, to.width)
            else:
                to.array()[:] = source.array()
            if origin and origin.may_be_unset and not (target and target.kind == "device"):
                self._look_for_unset(call, origin, to, source, excused)
        return target

    def set(self, to: Rows, byte: int) -> None:
        if not to.width or not to.height:
            return
        if not (target := self._side("cudaMemset", "destination", to)):
            what, advice = "cudaMemset was given a host pointer", self._slip(to.address)
            self.reporter.refuse(Code.INVALID_VALUE, "copy", what, advice or "Use memset for that.")
        with self.memory.opened(target):
            self._before_write(target, to, may_be_unset=False)
            to.array()[:] = byte % 256

    def _side(self, call: str, role: str, rows: Rows) -> Allocation | None:
        it, refuse, invalid = (
            self.memory.find(rows.address),
            self.reporter.refuse,
            Code.INVALID_VALUE,
        )
        if not rows.address:
            refuse(invalid, "copy", f"The {role} of {call} is a null pointer")
        if it and it.freed_at is not None:
            what = f"The {role} of {call} has been freed"
            refuse(invalid, "use-after-free", what, self.reporter.history(it))
        room = it.end - rows.address if it else self._room(rows.address)
        if it and not it.begin <= rows.address < it.end:
            where = f"{it.begin - rows.address:,} bytes before" if room > 0 else "past the end of"
            what = f"The {role} of {call} begins {where} its {it.size:,} bytes"
            refuse(invalid, "out-of-bounds", what, self.reporter.history(it))
        if room and rows.size > room:
            what = f"{call} was asked for {rows.size:,} bytes, but its {role} has only {room:,}"
            refuse(invalid, "out-of-bounds", what, self.reporter.history(it) if it else "", SIZE)
        return it

    def _check_direction(
        self, call: str, kind: int, sides: tuple[Allocation | None, ...], addresses: tuple[int, int]
    ) -> None:
        if KINDS[kind] == "Default":
            return
        said = KINDS[kind].split("To")[::-1]
        # Managed and pinned memory will do for either.
        are = [
            ("Device" if it.kind == "device" else s) if it else "Host"
            for it, s in zip(sides, said, strict=True)
        ]
        if are == said:
            return
        what = f"{call} was told cudaMemcpy{KINDS[kind]}, but its source is on the "
        what += f"{are[1].lower()} and its destination on the {are[0].lower()}"
        advice = f"If that is meant, write cudaMemcpy{are[1]}To{are[0]}."
        missed = [
            at for at, s, it in zip(addresses, said, sides, strict=True) if s == "Device" and not it
        ]
        if not missed:  # CUDA leaves it undefined, but an H100 makes the copy
            place = self.reporter.place
            return self.reporter.note(f"{what}{self.reporter.quote(place)}\n{advice}", place)
        if are == said[::-1]:
            advice = "The destination comes first, and the source second."
        self.reporter.refuse(Code.INVALID_VALUE, "copy", what, self._slip(missed[0]) or advice)

    def _slip(self, address: int) -> str:
        """Why a host pointer may have been taken for a device pointer."""
        if address in self.shadows:
            name = self.shadows[address][0]
            return f"`{name}` takes cudaMemcpyToSymbol or cudaMemcpyFromSymbol."
        return ""

    def _before_write(self, it: Allocation, rows: Rows, may_be_unset: bool) -> None:
        if rows.width * rows.height == it.size:
            it.is_filled, it.may_be_unset = True, False
        it.fill()
        it.may_be_unset |= may_be_unset and it.kind == "device"

    def _look_for_unset(
        self, call: str, origin: Allocation, to: Rows, source: Rows, excused: bool
    ) -> None:
        """The host gets zeros for such words, as it mostly would from a GPU."""
        if (source.address | source.pitch | to.pitch) % 4 or to.width < 4:
            return
        words = to.array()[:, : to.width // 4 * 4].view(np.uint32)
        unset = words == UNSET_WORD
        count, history = np.count_nonzero(unset), self.reporter.history(origin)
        if count == 0 or (count == 1 and unset.size > 1 << 16):  # which may be a true value
            return
        words[unset] = 0
        if excused:
            return
        if count == unset.size:
            what = f"{call} read {4 * count:,} bytes of device memory that nothing has written"
            advice = "cudaMalloc leaves garbage. Copy into it or launch a kernel on it first."
            self.reporter.mistake("uninitialized", what, history, advice)
        elif not origin.holds_structs:
            what = (
                f"{4 * count:,} of the {4 * unset.size:,} bytes that {call} read were never written"
            )
            what += f", the first at byte {4 * int(unset.argmax()):,}. On a GPU they hold garbage"
            self.reporter.note(what + self.reporter.quote(self.reporter.place), self.reporter.place)
