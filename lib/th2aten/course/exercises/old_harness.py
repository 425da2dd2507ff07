"""Launches a learner's kernel under the simulator."""

from collections.abc import Callable
from typing import Any

import numpy as np

import th2aten as ta
from th2aten.course.exercises.old_verdict import Verdict, wrong
from th2aten.course.exercises.verdict import Picture
from th2aten.course.threads import Writes, writes_to
from th2aten.simulator import Report, Simulation, TooLarge

MOST_DRAWN = 64
MOST_STEPS = 2**25  # about a second


def blank(n: int, dtype: Any = np.float32) -> np.ndarray:
    """An output that holds no right answer by chance."""
    return np.full(n, np.nan if np.dtype(dtype).kind == "f" else 0x45454545).astype(dtype)


class Kernel:
    """An answer: a kernel object, or the code of the raw kernel `name`."""

    def __init__(self, answer: Any, name: str, verdict: Verdict) -> None:
        self.code = answer if isinstance(answer, str) else ""
        self.kernel: Any = ta.RawKernel(answer, name) if self.code else answer
        self.verdict, self.writes = verdict, Writes(0, {})  # of the last traced launch

    def _simulate(self, case: str, call: Callable[[], object]) -> Report:
        self.verdict.case = case
        self.verdict.cases += 1
        try:
            with Simulation("record", MOST_STEPS) as simulation:
                call()
        except TooLarge:
            raise wrong("It did not finish, and was stopped.") from None
        except (ta.CompileError, TypeError) as error:
            raise wrong(str(error)) from None
        return simulation.launches[-1]

    def _passed(self, launch: Report) -> None:
        if launch.faults:
            raise wrong(str(launch.faults[0]))

    def map(self, case: str, inputs: list[Any], dtype: Any = np.float32, outputs: int = 1) -> Any:
        """Run an ElementwiseKernel on broadcast inputs."""
        arrays = [np.array(array) for array in np.broadcast_arrays(*inputs)]
        results = [blank(arrays[0].size, dtype) for _ in range(outputs)]
        self._passed(self._simulate(case, lambda: self.kernel(*arrays, *results)))
        return results[0] if outputs == 1 else results

    def reduce(self, case: str, inputs: list[np.ndarray], dtype: Any = np.float32) -> np.ndarray:
        """Run a ReductionKernel over all of its inputs."""
        result = blank(1, dtype)
        self._passed(self._simulate(case, lambda: self.kernel(*inputs, result, keepdims=True)))
        return result

    def launch(
        self, case: str, blocks: int, threads: int, out: str, traced: bool = True, **args: Any
    ) -> np.ndarray:
        """Return the array `out` after a launch that had no fault, and left its inputs alone.

        If `traced`, each element of `out` must also be written by exactly one thread.
        """
        case += f", {blocks} block{'s' * (blocks > 1)} of {threads} threads"
        # By identity, so that an array which is passed twice has one address.
        copies = {id(a): a.copy() for a in args.values() if isinstance(a, np.ndarray)}
        values = [copies.get(id(value), value) for value in args.values()]
        launch = self._simulate(case, lambda: self.kernel((blocks,), (threads,), values))
        name = launch.trace.launch.given[list(args).index(out)].name
        if traced:
            self.writes = writes_to(name, (args[out].size,), launch)
            if self.writes.size <= MOST_DRAWN:
                self.verdict.picture = Picture(case, self.writes)
        self._passed(launch)
        for to in launch.accesses:
            if to.action != "load" and to.array != name:
                raise wrong(f"It wrote to {to.array}[{to.index}], but {to.array} is an input.")
        if traced:
            self._once_each(out)
        return copies[id(args[out])]

    def _once_each(self, out: str) -> None:
        for i in self.writes.twice[:1]:
            (b0, t0), (b1, t1), *_ = self.writes.writers[i]
            cause = "the index leaves out the block." if t0 == t1 else "their shares overlap."
            raise wrong(
                f"{out}[{i}] was written by thread {t0} of block {b0}, and again by thread {t1} "
                f"of block {b1}.",
                cause + " Each element needs one owner.",
            )
        if missed := self.writes.missed:
            at_the_end = missed == list(range(missed[0], self.writes.size))
            raise wrong(
                f"No thread wrote {out}[{missed[0]}]. Missed: {len(missed)} of "
                f"{self.writes.size} elements.",
                "the work stops too early." if at_the_end else "the index skips elements.",
            )
