"""Traces for a kernel with no machine code: the requests to memory that the traced build makes.

cpu/runtime/optimiser.h guesses what the GPU's compiler would drop and join. Arithmetic is unseen.
"""

import ctypes
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from th2aten_cuda.cpu.job import FaultCode
from th2aten_cuda.cpu.sandbox import Outcome, Sample, Sandbox
from th2aten_cuda.estimator.native_library import Block, check_memory, library, record_type
from th2aten_cuda.estimator.source import Array, CannotTell, Inputs, Operation, warps_of
from th2aten_cuda.gpu.limits import Resources
from th2aten_cuda.launch import Buffer, Dim3, Launch

MOST_STEPS = 2**27  # of one block
AT_A_TIME = 32  # blocks, as a Sample's `others`


class Counters(ctypes.Structure):
    """cpu/runtime/request_log.h"""

    _fields_ = tuple(
        (name, ctypes.c_int64) for name in ("pointees", "site_count", "consume", "collector")
    )


class Collector(ctypes.Structure):
    """native/estimator.cpp"""

    _fields_ = tuple((name, ctypes.c_int64) for name in ("worst", "warps", "blocks", "count"))


class Logged:
    """A Source. Nothing that it writes is kept."""

    def __init__(self, launch: Launch, inputs: Inputs, lacks: str) -> None:
        self.launch, self.inputs, self.lacks = launch, inputs, lacks
        self._sandbox = Sandbox(launch, inputs.given, snapshot=inputs.snapshot)
        kernel, regions = self._sandbox.kernel, self._sandbox.regions
        self.regions = self.arrays = [
            Array(r.name, r.begin, r.size, r.space == "shared") for r in regions
        ]
        self.resources = Resources(sum(x.size for x in kernel.variables if x.space == "shared"))
        # By site, then by whether shared, then by action. A barrier is the last.
        self.operations = [
            Operation(name + space, place, stall=4, writes=0 if name == "LD" else 7)
            for place in (None, *kernel.sites.values())
            for space in "GS"
            for name in ("LD", "ST", "ATOM")
        ] + [Operation("BAR", None)]
        self.worst = np.zeros((len(self.operations), 2), record_type("Worst"))
        self._pointees = np.zeros((len(regions), 2), np.int32)
        if len(kernel.parameters) == len(launch.given):  # each is one pointer or one value
            pairs = zip(kernel.parameters, launch.given, strict=True)
            pointers = [(p.size, p.alignment) for p, x in pairs if isinstance(x, Buffer)]
            self._pointees[: len(pointers)] = np.reshape(pointers, (-1, 2))

    def blocks(self, numbers: Sequence[int], keep: bool = False, steps: int = 0) -> Iterator[Block]:
        if not steps:  # the whole launch in one run, as far as it gets
            yield from self._run(Sample(head=len(numbers)), len(numbers))[0]
            return
        start, count = 0, 1
        while part := numbers[start : start + count]:
            sample = Sample(0, len(part), tuple(part))
            found, outcome = self._run(sample, len(part), block_steps=MOST_STEPS)
            if outcome.tracer.unfinished.code:
                raise CannotTell(f"a block is too long to follow, since {self.lacks}")
            if outcome.job.fault.code:
                raise CannotTell("it ends in a fault. Run it without ta.estimate to see where")
            for block in found:
                block.strays = any(x.code == FaultCode.OUT_OF_BOUNDS for x in outcome.faults)
                yield block
            start, count = start + count, min(2 * count, AT_A_TIME)

    def _run(self, sample: Sample, count: int, **limits: int) -> tuple[list[Block], Outcome]:
        addresses = np.zeros(count, np.int64)
        collector = Collector(self.worst.ctypes.data, warps_of(self.launch), addresses.ctypes.data)
        consume = ctypes.cast(library().collect, ctypes.c_void_p).value
        sites = len(self._sandbox.kernel.sites)
        counters = Counters(self._pointees.ctypes.data, sites, consume, ctypes.addressof(collector))
        settings = {"counters": ctypes.addressof(counters), "find_races": True, "recording": True}
        outcome = self._sandbox.run(sample=sample, **settings, **limits)
        check_memory()
        return [Block.from_address(at) for at in addresses[: collector.count].tolist()], outcome

    def on_grid(self, grid: Dim3) -> "Logged":
        return Logged(dataclasses.replace(self.launch, grid=grid), self.inputs, self.lacks)
