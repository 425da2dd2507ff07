"""A launch as plain data, and `run`, which hands one to a GPU, the CPU or the simulator."""

import dataclasses
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from th2aten_cuda.arrays.layout import Layout

Dim3 = tuple[int, int, int]
# "library": our own text. "pointers": a user's. "elements": a user's that forms no address.
Trust = Literal["library", "elements", "pointers"]
SLOT = 1024  # bytes of room for each argument
PROCESS = os.getpid()  # any other that runs this code is a fork


class Buffer(NamedTuple):
    """The address of an array, given at each call. Its layout says how far it extends."""

    name: str
    layout: Layout
    written: bool


class Value(NamedTuple):
    """Bytes that are given at each call, such as a functor's members. It ends its argument."""

    name: str


class Argument(NamedTuple):
    type: str  # in C
    fields: tuple[bytes | Buffer | Value, ...]


class Origin(NamedTuple):
    """What CuPy would be given on a GPU, for a launch of one of its three kinds of kernel."""

    texts: tuple[tuple[str, str], ...]  # each piece of C, by the name of its argument
    options: tuple[str, ...]
    parameters: tuple[tuple[str, str, bool, bool], ...] = ()  # name, type, raw, output
    cub: bool = False  # a reduction that CuPy hands to CUB
    max_dynamic_shared: int | None = None
    other_compiler: bool = False  # nvcc or Jitify


@dataclass(frozen=True, eq=False)
class Launch:
    """All of a launch that does not change from call to call. Making one needs no device."""

    source: str
    name: str  # of the kernel in `source`, such as "map_contiguous<4, Exp<float>, float, float>"
    grid: Dim3
    block: Dim3
    arguments: tuple[Argument, ...]
    shared_bytes: int = 0
    origin: Origin | None = dataclasses.field(default=None, kw_only=True)
    # "any": it is right on every grid, down to one thread. "resident": so is this, and it is
    # fastest with no more blocks than the card holds at once.
    grids: Literal["exact", "any", "resident"] = "exact"
    trust: Trust = "library"
    title: str = ""  # what messages call it, if not `name`
    probe: str = ""  # a user's functor alone, by which fast mode tells whether it can take it

    @cached_property
    def given(self) -> list[Buffer | Value]:
        """What a call supplies, in order."""
        return [f for a in self.arguments for f in a.fields if not isinstance(f, bytes)]

    @cached_property
    def pack_into(self) -> Callable[[Any, tuple[Any, ...]], None]:
        """Writes the arguments to a buffer, SLOT bytes apart, given what a call supplies."""
        fields = [field for argument in self.arguments for field in argument.fields]
        constants = (b"", *(field for field in fields if isinstance(field, bytes)))
        constant, given = iter(range(1, len(constants))), iter(range(len(constants), 1 << 30))
        order = [next(constant if isinstance(field, bytes) else given) for field in fields]
        formats = ["0s"]
        for argument in self.arguments:
            known = [f for f in argument.fields if not isinstance(f, Value)]
            head = "".join(f"{len(f)}s" if isinstance(f, bytes) else "Q" for f in known)
            rest = "s" if len(known) < len(argument.fields) else "x"
            formats.append(f"{head}{SLOT - struct.calcsize(head)}{rest}")
        pack, arrange = struct.Struct("".join(formats)).pack_into, itemgetter(0, *order)
        return lambda buffer, values: pack(buffer, 0, *arrange(constants + values))


class Target(NamedTuple):
    """What the choice of a loop depends on."""

    pack_bytes: int  # how much a thread draws or tests at a time
    resident_threads: int  # how many threads the device holds at once
    capability: int
    one_thread: bool = False  # it wants one thread to a block, and runs "any" grid as one block


H100 = Target(16, 132 * 2048, 90)
# Packs that the compiler can vectorise, and an H100's grids, so that "aten" replays its stream.
FAST_CPU = H100._replace(pack_bytes=128, one_thread=True)
