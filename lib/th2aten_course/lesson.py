"""A lesson's parameters, and its GPU results: measured if there is a GPU, else recorded."""

import itertools
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import torch

from th2aten_check.bench.recording import Recording
from th2aten_course import card, editions
from th2aten_course.bench import plot
from th2aten_course.bench.sweep import find, sweep
from th2aten_course.exercises import Exercises
from th2aten_course.files import RECORDED
from th2aten_course.findings import Findings
from th2aten_course.fingerprint import DEVICES
from th2aten_course.show import say, tabulate
from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.gpu.choice import device_name
from th2aten_cuda.gpu.compatibility import NOT_CHECKED
from th2aten_cuda.gpu.nvrtc import available, compile_kernel

H100 = RECORDED / "h100.json"
_LADDER = ("before", "aten", "cupy", "tuned", "torch")
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Lesson:
    """Where a notebook's kernels run, its exercises, and its GPU results.

    `device` ("auto", "cpu" or "cuda"), `quick` and `exercises` ("learn", "strict" or "solutions")
    are the values of the `parameters` cell, as people type them. `edition` is for the course's own
    lessons: an older copy of one stops here, and says how to upgrade it.

        lesson = course.Lesson("week1", device, quick, exercises)
    """

    def __init__(
        self,
        name: str,
        device: str = "auto",
        quick: object = False,
        exercises: str = "learn",
        *,
        edition: int = 1,
    ) -> None:
        outdated = editions.is_outdated(name, edition)
        if outdated:
            if name != editions.TEMPLATE:
                raise RuntimeError(
                    f"This is an older copy of the lesson. {editions.how_to_upgrade()}"
                )
            say("*This is an older copy, and still runs. `th2aten upgrade` gives today's lesson.*")
        if str(quick).strip().lower() not in _FLAGS:
            raise ValueError(f"quick must be true or false, not {quick!r}")
        self.name, self.quick = name, _FLAGS[str(quick).strip().lower()]
        self.exercises = Exercises(exercises)
        self._may_give_way = device_name(device) == "auto"  # to others, on a card that is full
        self.device = DEVICES[card.take_device(device, self._may_give_way)]
        self.on_gpu = self.device == "cuda"
        self._measured = Recording.start("cuda") if self.on_gpu else None
        self._findings = Findings(name, self._measured, recall=not outdated)
        warnings.filterwarnings("ignore", NOT_CHECKED)  # it is said where the lesson is shown
        torch.manual_seed(0)
        plt.rcParams.update({"figure.dpi": 90, "axes.titlelocation": "left", "axes.titlesize": 11})

    def _repr_markdown_(self) -> str:
        if self._measured:
            return f"Kernels run on **{self._measured.hardware}** ({self._measured.software})."
        return (
            f"Kernels run on **the CPU**, compiled by `{Path(compiler().name).name}`, and every "
            f"check is real. GPU figures were {self.recorded.label}, and say so."
        ) + ("" if available() else f" {NOT_CHECKED}")

    @cached_property
    def recorded(self) -> Recording:
        """The full benchmark that comes with the course."""
        return Recording.load(H100)

    def bandwidth(self, op: str, case: str = "contiguous", dtype: str = "float32") -> Recording:
        """A recording that holds this case of `th2aten bench`."""
        job = find(op, case, dtype)
        if self._measured is None:
            return self.recorded
        if not self._measured.select(op, case, dtype):
            sweep([job], "cuda", quick=self.quick, into=self._measured)
        return self._measured

    def plot(
        self, op: str, case: str = "contiguous", dtype: str = "float32", **options: Any
    ) -> None:
        """Plot `bandwidth`. The options are `contenders`, `title` and `ax`."""
        plot.bandwidth(self.bandwidth(op, case, dtype), op, case, dtype, **options)

    def plots(self, *ops: str, **options: Any) -> None:
        """`plot` for several ops, two to a row."""
        rows = (len(ops) + 1) // 2
        _, axes = plt.subplots(rows, 2, figsize=(10, 3.4 * rows), layout="constrained")
        for op, ax in zip(ops, axes.flat, strict=False):
            speed = self.speeds(op)
            title = f"{op}: tuned ends at {speed['tuned'] / speed['torch']:.2f}× torch's speed"
            self.plot(op, title=title, ax=ax, **options)

    def speeds(self, op: str, case: str = "contiguous", dtype: str = "float32") -> dict[str, float]:
        """GB/s of each contender of `bandwidth` at the largest size, and of their "ceiling"."""
        recording = self.bandwidth(op, case, dtype)
        found = recording.select(op, case, dtype)
        ceiling = recording.ceiling(found["tuned"].ceiling)
        speeds = {name: series.gbps[-1] for name, series in found.items()}
        return speeds | ({"ceiling": ceiling} if ceiling else {})

    def shares(
        self, *ops: str, dtypes: Sequence[str] = ("float32",), contenders: Sequence[str] = _LADDER
    ) -> None:
        """A table of the share of its ceiling that each rung reaches at the largest size."""
        rows = {}
        for op, dtype in itertools.product(ops, dtypes):
            speed = self.speeds(op, dtype=dtype)
            rows[f"{op}, {dtype}"] = {name: speed[name] / speed["ceiling"] for name in contenders}
        tabulate("share of the ceiling", rows, ".0%")
        say(f"*At the largest size, {self.bandwidth(ops[0]).label}.*")

    def finding(
        self,
        name: str,
        experiment: Callable[[], Any],
        *,
        simulate: bool = False,
        runs_here: bool | None = None,
    ) -> Any:
        """The result of an experiment that needs a GPU: plain data, as JSON holds it.

        Without a GPU it is the recording, if nothing that the experiment reaches was edited.
        Otherwise a note replaces the rest of the cell, so use the result in that cell only.
        With `simulate=True` an edited experiment runs on the CPU instead, and `course.gbps` gives
        estimates. It must then make its tensors on `device`.
        For an experiment that needs something other than a GPU, pass `runs_here`.

            speeds = lesson.finding("exp", lambda: course.gbps(calls(), nbytes), simulate=True)
        """
        notebook = sys._getframe(1).f_globals
        if self.on_gpu if runs_here is None else runs_here:
            try:
                return self._findings.run(name, experiment, notebook)
            except (RuntimeError, MemoryError) as error:
                if not (self.on_gpu and self._may_give_way and card.is_out_of_memory(error)):
                    raise
            say(f"**The GPU has too little free memory for this experiment.** {card.ADVICE}.")
            return self._findings.stand_in(name, experiment, notebook, "more memory", False)
        needs = "a GPU" if runs_here is None else "what this machine lacks"
        on_cpu = simulate is True  # older copies of lesson 09 pass a function
        return self._findings.stand_in(name, experiment, notebook, needs, on_cpu)

    def label_of(self, finding: str) -> str:
        """Where the result of that finding comes from, for a figure's corner."""
        return self._findings.labels[finding]

    def ptx(self, name: str, code: str, kernel: str) -> str:
        """The H100's PTX for `kernel` in `code`: a finding that needs NVRTC, and no GPU."""
        experiment = partial(_ptx, code, kernel)
        if available():
            return self._findings.run(name, experiment, {})
        return self._findings.stand_in(name, experiment, {}, "NVRTC", simulate=False)


def _ptx(code: str, kernel: str) -> str:
    return compile_kernel(code, kernel, 90).ptx
