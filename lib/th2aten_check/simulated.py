"""Which calls of the candidate run under the simulator. It sees only our kernels, on the CPU."""

import math
from bisect import bisect
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from th2aten_check.sample import Sample
from th2aten_cuda.gpu.compatibility import GpuCompatibilityError
from th2aten_cuda.simulator import TooLarge, simulate

LARGEST = 10_000  # elements
BUDGET = 2**19  # threads, for one dtype. Only a kernel with a large fixed grid uses them up


class NotSimulated(Exception):
    """The simulator will not run this kernel, though the CPU does. Make the call again."""


@dataclass
class SimulatedCalls:
    """The simulator's part in one column of the report. It takes the first call of each kind."""

    exhaustive: bool = True  # if not, no strided layout: each would cost a compilation
    launches: int = 0
    threads: int = 0
    omission: str = ""  # why it ran less than usual
    refused: bool = False
    chosen: dict[Hashable, Sample] = field(default_factory=dict)

    def kind(self, sample: Sample) -> Hashable:
        """What decides which kernel runs, and on how many blocks. None, if it is left out."""
        size, layouts = sample.size, frozenset(x.split()[0] for x in sample.layouts)
        if self.refused or size > LARGEST:
            return None
        if self.threads > BUDGET:
            self.omission = f"only some calls were simulated, as they took over {BUDGET:,} threads"
            return sample.ndim == 1 if size > 1000 else None
        if not self.exhaustive and layouts not in ({"contiguous"}, {"misaligned"}):
            return None
        scale = bisect([1, 100, 300, 2000] if self.exhaustive else [1000], size)
        broadcast = len({x.shape for x in sample.values}) > 1
        equal = sample.note == "equal in value" and layouts == {"contiguous"}
        return layouts, sample.out, min(sample.ndim, 3), scale, size % 8 == 0, broadcast, equal

    @contextmanager
    def over(self, sample: Sample) -> Iterator[None]:
        """Around a call on `sample`."""
        kind = self.kind(sample)
        if kind is None or self.chosen.setdefault(kind, sample) is not sample:
            yield
            return
        try:
            with simulate() as simulation:
                yield
        except (TooLarge, GpuCompatibilityError) as error:
            if isinstance(error, TooLarge) and error.endless:
                raise
            self.refused, self.omission = (
                True,
                f"the simulator stopped, as {' '.join(str(error).split())}",
            )
            raise NotSimulated from error
        finally:
            self.launches += len(simulation.launches) + len(simulation.faults)
            self.threads += sum(math.prod(x.grid + x.block) for x in simulation.launches)
        if simulation.faults:  # the candidate caught it
            raise simulation.faults[0]
