"""A launch as plain data. dispatch.py hands one to a GPU, the CPU or the simulator."""

import itertools
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.source import lines_of

Dim3 = tuple[int, int, int]
# The grids on which a kernel is right. "exact": only the launch's own. "any": all, down to one
# thread. "resident": all, and it is fastest with no more blocks than the card holds at once.
Grids = Literal["exact", "any", "resident"]
SLOT = 1024  # bytes: arguments start on multiples of this, as in cpu/include/cuda.h
PROCESS = os.getpid()  # any other that runs this code is a fork


class Buffer(NamedTuple):
    """The address of an array, given at each call. Its layout says how far it extends."""

    name: str
    layout: Layout
    written: bool
    may_be_unset: bool = False  # parts of it may hold cpu/sandbox.py's UNSET_WORD
    may_hold_pointers: bool = False
    stray: tuple[str, str] | None = None  # for a pointer to no array: what it is, and what to do


class Value(NamedTuple):
    """Bytes that are given at each call, such as a functor's members. It ends its argument."""

    name: str
    size: int = 0  # if it is known, and may be more than a SLOT


class Argument(NamedTuple):
    type: str  # in C
    fields: tuple[bytes | Buffer | Value, ...]

    @property
    def room(self) -> int:
        """The bytes from its start to the next argument's: whole slots."""
        size = sum(field.size for field in self.fields if isinstance(field, Value))
        return SLOT * max(1, -(-size // SLOT))


class CupyCall(NamedTuple):
    """What CuPy would be given on a GPU, for a launch of one of its three kinds of kernel."""

    texts: tuple[tuple[str, str], ...]  # each piece of C, by the name of its argument
    options: tuple[str, ...]
    parameters: tuple[tuple[str, str, bool, bool], ...] = ()  # name, type, raw, output
    cub: bool = False  # a reduction that CuPy hands to CUB
    max_dynamic_shared: int | None = None
    other_compiler: bool = False  # nvcc or Jitify


class UserKernel(NamedTuple):
    """What the checks need to know of a kernel that a user wrote."""

    name: str  # what messages call it
    pointers: bool = True  # whether it can form an address. If not, it has no access to check
    cupy: CupyCall | None = None  # None under .tuned(), which runs on our own loops
    probe: str = ""  # a tuned kernel's functor alone, by which cpu/fast.py tells if it is safe
    files: tuple[tuple[str, str], ...] = ()  # by label, as written, if the source is preprocessed
    follows_pointers: bool = False  # to arrays, from a struct, a variable or another array


@dataclass(frozen=True, eq=False)
class Launch:
    """All of a launch that does not change from call to call. Making one needs no device."""

    source: str
    name: str  # of the kernel in `source`, such as "map_contiguous<4, Copy<float>, float, float>"
    grid: Dim3
    block: Dim3
    arguments: tuple[Argument, ...]
    shared_bytes: int = 0
    grids: Grids = "exact"
    user: UserKernel | None = None  # None for the library's own code

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.user.name if self.user else self.name

    @property
    def cupy(self) -> CupyCall | None:
        return self.user.cupy if self.user else None

    @cached_property
    def written_lines(self) -> dict[tuple[str, int], str]:
        """The lines that a message may quote, by their label and number."""
        files = self.user.files if self.user else ()
        return lines_of(self.source) | {
            (label, number): line
            for label, text in files
            for number, line in enumerate(text.split("\n"), 1)
            if text
        }

    @cached_property
    def given(self) -> list[Buffer | Value]:
        """What a call supplies, in order."""
        return [f for a in self.arguments for f in a.fields if not isinstance(f, bytes)]

    @cached_property
    def argument_bytes(self) -> int:
        return sum(argument.room for argument in self.arguments)

    @cached_property
    def pack(self) -> Callable[[tuple[Any, ...]], bytes]:
        """The arguments, each on a new slot, given what a call supplies."""
        return self._packer("lambda given: layout.pack({})")

    @cached_property
    def pack_into(self) -> Callable[[Any, tuple[Any, ...]], None]:
        """The same, written to a buffer."""
        return self._packer("lambda buffer, given: layout.pack_into(buffer, 0, {})")

    def _packer(self, function: str) -> Any:
        """`function` with each field spelt out, so that no call has to put them in order."""
        fields = [field for argument in self.arguments for field in argument.fields]
        given = (f"given[{k}]" for k in itertools.count())
        listed = ", ".join(repr(f) if isinstance(f, bytes) else next(given) for f in fields)
        formats = []
        for argument in self.arguments:
            known = [f for f in argument.fields if not isinstance(f, Value)]
            head = "".join(f"{len(f)}s" if isinstance(f, bytes) else "Q" for f in known)
            rest = "s" if len(known) < len(argument.fields) else "x"
            formats.append(f"{head}{argument.room - struct.calcsize(head)}{rest}")
        return eval(function.format(listed), {"layout": struct.Struct("".join(formats))})


class Target(NamedTuple):
    """What the choice of a loop depends on."""

    pack_bytes: int  # how much a thread draws or tests at a time
    resident_threads: int  # how many threads the device holds at once
    capability: int
    one_thread: bool = False  # it wants one thread to a block, and runs "any" grid as one block


H100 = Target(16, 132 * 2048, 90)
# Packs that the compiler can vectorise, and an H100's grids, so that "aten" replays its stream.
FAST_CPU = H100._replace(pack_bytes=128, one_thread=True)
