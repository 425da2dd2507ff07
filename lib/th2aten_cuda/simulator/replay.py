"""Runs a simulated launch again, to list the part of it that someone asks about.

A list of every access would take gigabytes. A launch always runs the same way, so it is enough to
keep what its arrays held before it.
"""

import ctypes
import weakref
from collections.abc import Callable

from th2aten_cuda.cpu.access_log import AccessLog
from th2aten_cuda.cpu.job import FaultCode
from th2aten_cuda.cpu.sandbox import Outcome, Sample, Sandbox, Snapshot

MAX_KEPT_BYTES = 2**29  # for all launches together. The oldest are dropped first
LEAST_BYTES = 2**18  # that a launch counts as, which bounds their number too
Run = Callable[..., Outcome]  # takes a Sandbox, and settings for its `run`


class CannotShow(ValueError):
    """The question was sound, but this launch cannot answer it."""


class Replay:
    """`snapshot` is from before the `first` run, and `run` schedules the threads as that did."""

    def __init__(self, sandbox: Sandbox, snapshot: Snapshot, first: Outcome, run: Run) -> None:
        self.launch, self.arguments = sandbox.launch, sandbox.real
        self.stopped = bool(first.job.fault.code)  # by a fault, before its end
        self._run, self._path = run, _path(first)
        self.snapshot: Snapshot | None = snapshot
        self.last_use: Callable[[], Callable[[], object] | None] = lambda: None
        _kept[self] = LEAST_BYTES + sum(region.size for region in sandbox.real)
        _drop_oldest()

    def before_it_is_dropped(self, method: Callable[[], object]) -> None:
        self.last_use = weakref.WeakMethod(method)

    def kept(self) -> Snapshot:
        if not self.snapshot:
            raise CannotShow(
                f"{self.launch.title}: the inputs of only the latest launches are kept, up to "
                f"{MAX_KEPT_BYTES >> 20} MB. Simulate this one again to look inside it"
            )
        return self.snapshot

    def sandbox(self) -> Sandbox:
        """A new one, with what the arrays held before the launch."""
        return Sandbox(self.launch, self.kept().given, eager=True, snapshot=self.kept())

    def run(self, sandbox: Sandbox, log: AccessLog, blocks: int = -1) -> Outcome:
        """Of the whole launch, which is checked against the first run, or of its first `blocks`."""
        sandbox.arena[:] = 0  # an earlier run's stray writes are in its margins
        outcome = self._run(sandbox, access_log=ctypes.addressof(log), sample=Sample(head=blocks))
        if blocks < 0 and _path(outcome) != self._path:
            raise CannotShow(
                f"{self.launch.title} takes another path when it is run again, so its accesses "
                "cannot be listed. Does it read the clock, or memory from an earlier malloc?"
            )
        return outcome


def _path(outcome: Outcome) -> tuple[int, FaultCode]:
    return outcome.tracer.path, outcome.job.fault.code


_kept: "weakref.WeakKeyDictionary[Replay, int]" = weakref.WeakKeyDictionary()  # oldest first


def _drop_oldest() -> None:
    while len(_kept) > 1 and sum(_kept.values()) > MAX_KEPT_BYTES:
        oldest = next(iter(_kept))
        if use := oldest.last_use():
            use()
        oldest.snapshot = None
        del _kept[oldest]
