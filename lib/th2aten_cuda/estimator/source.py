"""What the model needs of a kernel: traces of its blocks, and what each instruction is."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from th2aten_cuda.cpu.sandbox import Snapshot
from th2aten_cuda.estimator.native_library import Block
from th2aten_cuda.gpu.limits import Resources
from th2aten_cuda.gpu.sass import Place
from th2aten_cuda.launch import Dim3, Launch


class CannotTell(Exception):
    """Its message says why."""


class Operation(NamedTuple):
    """One instruction, as far as its time goes."""

    mnemonic: str  # such as "IMAD.WIDE.U32"
    place: Place | None
    stall: int = 1  # cycles until the warp's next
    writes: int = 7  # the scoreboards that stand for its result, and for its reading of operands
    reads: int = 7
    issue: int = 1  # cycles of its scheduler: more where it reads too many registers of one bank


class Array(NamedTuple):
    """An argument, a variable, or shared memory."""

    name: str
    begin: int
    size: int
    shared: bool = False


class Inputs(NamedTuple):
    """What a launch starts from."""

    given: Sequence[Any]
    variables: dict[str, bytes]  # by name
    snapshot: Snapshot | None = None  # if so, the addresses in `given` are never followed


class Source(Protocol):
    launch: Launch
    operations: list[Operation]
    resources: Resources
    regions: list[Array]  # what a trace's region numbers stand for
    arrays: list[Array]  # to name an address by
    worst: np.ndarray  # a Worst for each operation, outside shared memory and in it
    lacks: str  # why there is no machine code, if there is none

    def blocks(self, numbers: Sequence[int], keep: bool = False, steps: int = 0) -> Iterator[Block]:
        """Traces. With `steps`, long loops are cut to about so many. `keep` their writes?"""

    def on_grid(self, grid: Dim3) -> "Source": ...


def warps_of(launch: Launch) -> int:
    return math.ceil(math.prod(launch.block) / 32)
