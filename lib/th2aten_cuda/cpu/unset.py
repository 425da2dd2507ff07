"""Finds values that were never set, and that change what a kernel does.

Right kernels often read such a value and discard it, as the lanes at the end of a shuffle do. So
the launch is run with different garbage in those places (runtime/garbage.h). It is at fault only
if the results differ, and then a bisection finds the place.
"""

import bisect

import numpy as np

from th2aten_cuda.cpu import unset_locals
from th2aten_cuda.cpu.faults import KernelFault, explain, explain_unset_local
from th2aten_cuda.cpu.job import Fault, FaultCode
from th2aten_cuda.cpu.sandbox import CHUNK, FILL, Garbage, Outcome, Sandbox
from th2aten_cuda.diagnostics.errors import CompileError

# As a number of any type: zero, a large positive one, and a large negative one.
OTHER_FILLS = (0x00, 0x7B, 0xFB)
ALL = 2**61  # sources of garbage
BULK = 5  # AccessKind in include/access_kind.h
# Faults that explain a difference better than any unset value could.
ORDERING = (FaultCode.RACE, FaultCode.OTHER_BARRIER, FaultCode.ABSENT_LANE, FaultCode.ROW_INDEX)


def find_unset(sandbox: Sandbox, first: Outcome) -> KernelFault | None:
    """The fault, if the blocks of that first run depend on a value that was never set."""
    code = first.faults[0].code if first.faults else None
    if first.tracer.left_on_heap or code in (FaultCode.STACK, FaultCode.TOO_LONG):
        return None  # a block of the heap has another address in each run
    trials = _Trials(sandbox, first)
    if code in ORDERING:  # unless an unset index or loop counter has led to it
        return _blame_a_local(trials, *OTHER_FILLS)
    for fill in OTHER_FILLS:
        if same(first, trials.run(fill, fill, ALL)):
            continue
        base = trials.run(FILL, FILL, 0)
        if not same(base, trials.run(FILL, FILL, 0)):
            return None  # it does not repeat
        if effect := trials.effect(base, fill, FILL, 0):
            return _blame_a_local(trials, fill) or trials.explain(
                Fault(FaultCode.UNSET_LOCAL), effect
            )
        if found := trials.bisect(base, fill, fill):
            return trials.explain(*found)
    # A variable in a loop's body starts each later turn with the last turn's value.
    if not first.faults and any(v.in_loop for v in unset_locals.declared(sandbox.launch.source)):
        return _blame_a_local(trials, *OTHER_FILLS)
    return None


def same(a: Outcome, b: Outcome) -> bool:
    """Whether two runs ended alike, with the same bytes everywhere."""
    return _ending(a) == _ending(b) and a.has_results_of(b)


def _ending(outcome: Outcome) -> list[tuple[int, int, bytes]]:
    return [(fault.code, fault.address, bytes(fault.access)) for fault in outcome.faults[:1]]


def _blame_a_local(trials: "_Trials", *fills: int) -> KernelFault | None:
    """Build it again, with each variable that has no initialiser as a source of garbage."""
    launch = trials.sandbox.launch
    variables = unset_locals.declared(launch.source)
    if not variables:
        return None
    try:
        source = unset_locals.marked(launch.source, variables)
        sandbox = Sandbox(launch, trials.sandbox.originals, trials.sandbox.eager, source=source)
    except CompileError:
        return None
    marked = _Trials(sandbox, trials.first, 4)
    base = marked.run(FILL, FILL, 0)
    for fill in fills:
        found = marked.bisect(base, FILL, fill)
        if found and found[0].code == FaultCode.UNSET_LOCAL:
            variable = variables[found[0].value]
            where = launch, sandbox.kernel, sandbox.regions
            return explain_unset_local(variable.name, variable.array, found[0], *where, found[1])
    return None


class _Trials:
    """Runs of the same blocks as a first run, each with other garbage."""

    def __init__(self, sandbox: Sandbox, first: Outcome, slack: int = 2) -> None:
        self.sandbox, self.first = sandbox, first
        self.limits = sandbox.limits_to_repeat(first, slack)

    def run(self, stack: int, other: int, other_for: int, watchpoint: int = 0) -> Outcome:
        garbage = Garbage(FILL, stack, other, other_for)
        return self.sandbox.run(garbage=garbage, watchpoint=watchpoint, **self.limits)

    def explain(self, source: Fault, effect: Fault) -> KernelFault:
        sandbox = self.sandbox
        return explain(source, sandbox.launch, sandbox.kernel, sandbox.regions, related=effect)

    def bisect(self, base: Outcome, stack: int, other: int) -> tuple[Fault, Fault] | None:
        """The first source of garbage that changes the result, and the effect that it has."""
        if not self.effect(base, stack, other, ALL):
            return None
        counts = range(1, self.run(stack, other, ALL).tracer.garbage.count + 1)
        at = bisect.bisect(counts, False, key=lambda n: bool(self.effect(base, stack, other, n)))
        effect = self.effect(base, stack, other, at + 1)
        source = self.run(stack, other, at + 1).tracer.garbage.last_other
        return (source, effect) if effect and source.code else None

    def effect(self, base: Outcome, stack: int, other: int, other_for: int) -> Fault | None:
        """The write or the fault by which a run with that garbage differs from `base`."""
        trial = self.run(stack, other, other_for)
        # On a GPU it does no harm to divide by garbage or loop over it, and discard the result.
        if trial.job.fault.code in (FaultCode.TOO_LONG, FaultCode.DIVISION):
            return None
        if _ending(base) != _ending(trial):
            return (
                None
                if base.job.fault.code == FaultCode.TOO_LONG
                else (base.faults + trial.faults)[0]
            )
        unfinished = base.tracer.unfinished.code or trial.tracer.unfinished.code
        if base.faults or (unfinished and base.tracer.path != trial.tracer.path):
            return None
        addresses, copied = self._differences(base, trial, {stack, other})
        if len(addresses):
            address = int(addresses[copied.argmin()])
            write = self.run(stack, other, other_for, address).tracer.last_write
            write = write if write.bytes else self.run(FILL, FILL, 0, address).tracer.last_write
            if write.bytes and not self._is_padding(write, address, addresses, bool(copied.all())):
                write.address = address
                return write
        return Fault() if base.printed != trial.printed else None

    def _differences(
        self, base: Outcome, trial: Outcome, fills: set[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The addresses of the first bytes that differ, and whether each is just the garbage."""
        sandbox, chunks = self.sandbox, np.union1d(base.chunks, trial.chunks)
        a, b = sandbox.before[chunks], sandbox.before[chunks]
        for image, outcome in (a, base), (b, trial):
            image[np.searchsorted(chunks, outcome.chunks)] = outcome.contents
        changed = np.flatnonzero((a != b).any(1))[:1024]
        rows, columns = np.nonzero(a[changed] != b[changed])
        addresses = [sandbox.base + CHUNK * chunks[changed][rows] + columns]
        pairs = [(a[changed][rows, columns], b[changed][rows, columns])]
        for region, *both in zip(sandbox.variables, base.variables, trial.variables, strict=True):
            x, y = (np.frombuffer(each, np.uint8) for each in both)
            addresses.append(region.begin + np.flatnonzero(x != y))
            pairs.append((x[x != y], y[x != y]))
        copied = [(x == FILL) & np.isin(y, list(fills)) for x, y in pairs]
        return np.concatenate(addresses), np.concatenate(copied)

    def _is_padding(self, write: Fault, address: int, differing: np.ndarray, copied: bool) -> bool:
        """A struct is copied with its padding: a part of one element, or of one write of bytes."""
        region = min(self.sandbox.regions, key=lambda region: region.distance(address))
        begin, size = write.address, write.bytes
        if region.layout and region.layout.itemsize > 1:
            size = region.layout.itemsize
            begin = address - (address - region.first) % size
        partly = np.count_nonzero((begin <= differing) & (differing < begin + size)) < size
        return partly and (copied or write.value >= BULK)
