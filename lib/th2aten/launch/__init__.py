"""A launch as plain data, and `run`, which hands one to a GPU, the CPU or the simulator."""

import ctypes
import dataclasses
import os
import struct
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from th2aten.layout import CPU, Layout

if TYPE_CHECKING:
    from th2aten.launch.gpu import Gpu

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
    axes: tuple[int, ...] = ()  # of a reduction
    most_dynamic_shared: int | None = None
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

# Inside ta.simulate(), what runs a launch in the CPU's place.
SIMULATOR: ContextVar[Callable[[Launch, Sequence[Any]], None] | None] = ContextVar(
    "simulator", default=None
)


@cache
def open_gpu(device: int) -> "Gpu":
    from th2aten.launch.gpu import Gpu

    return Gpu(device)


def refuse_simulated_gpu() -> None:
    if SIMULATOR.get():
        raise ValueError("ta.simulate runs kernels on the CPU; move the operands there with .cpu()")


def target(device: int) -> Target:
    if not SIMULATOR.get():
        return FAST_CPU if device == CPU else open_gpu(device).target
    if device != CPU:
        refuse_simulated_gpu()
    return H100


def run(launch: Launch, where: Layout, *given: Any) -> None:
    """Start a launch on the device of `where`, on its library's current stream.

    `given` has an Operand or an address for each Buffer, and bytes for each Value.
    """
    if simulator := SIMULATOR.get():
        if where.device != CPU:
            refuse_simulated_gpu()
        return simulator(launch, given)
    compiled(launch, where.device, where.library)(given)


@lru_cache(maxsize=4096)
def compiled(launch: Launch, device: int, library: str) -> Callable[[tuple[Any, ...]], None]:
    from th2aten.launch import fast, plain
    from th2aten.launch.messages import judge, slips

    if device != CPU:
        start = open_gpu(device).prepare(launch, library)
        if launch.trust != "library":
            slips.warn_of(slips.Strings(launch.title, launch.source))
    elif launch.trust == "library" or fast.is_harmless(launch.probe, launch.trust):
        start = fast.prepare(launch)
        judge.examine(launch)
    else:
        start = plain.prepare(launch)
    return start


def fetch(where: Layout, address: int, size: int) -> bytes:
    """Some bytes of the device's memory, once the launches so far have finished."""
    if where.device == CPU:
        return ctypes.string_at(address, size)
    return open_gpu(where.device).read(where.library, address, size)
