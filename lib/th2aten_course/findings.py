"""The result of a lesson's experiment: measured, recalled, computed on the CPU, or none at all.

A recording is given only to the code that it was made for, so no cell can mix it with an edit.
"""

import dataclasses
import json
import os
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.getipython import get_ipython

from th2aten_check.bench.recording import Recording
from th2aten_check.bench.tables import escape
from th2aten_course.experiments import estimating
from th2aten_course.files import RECORDED
from th2aten_course.fingerprint import EXPERIMENT, edited, fingerprint
from th2aten_course.show import say
from th2aten_cuda.gpu import nvrtc

FOLDER = RECORDED / "findings"
Experiment = Callable[[], Any]
Namespace = dict[str, Any]


class NoResult(Exception):
    """An experiment has no result here, so the rest of its cell cannot run."""


class Findings:
    """The experiments of one lesson. `measured` is this machine's recording, if it has a GPU."""

    def __init__(self, lesson: str, measured: Recording | None, *, recall: bool = True) -> None:
        path = FOLDER / f"{lesson}.json"
        self.stored = json.loads(path.read_bytes()) if recall and path.exists() else {}
        self.lesson, self.measured = lesson, measured
        self.labels: dict[str, str] = {}  # where each result that was handed out comes from
        self._kept: dict[str, dict[str, Any]] = {"findings": {}, "code": {}}

    def run(self, name: str, experiment: Experiment, notebook: Namespace) -> Any:
        """On a machine that has what the experiment needs."""
        digests = fingerprint(experiment, notebook)
        value = _as_json(experiment())
        self.labels[name] = self.measured.label if self.measured else "computed on the CPU"
        self._kept["findings"][name], self._kept["code"][name] = value, digests
        folder = os.environ.get("TH2ATEN_RECORD")  # set by `th2aten run --refresh`
        if folder and self.measured:
            label = dataclasses.replace(self.measured).label  # a copy is not live
            stored = {"label": label, "software": self.measured.software, **self._kept}
            path = Path(folder, f"{self.lesson}.json")
            path.write_text(json.dumps(stored) + "\n", encoding="utf-8")
        return _as_json(value)

    def stand_in(
        self, name: str, experiment: Experiment, notebook: Namespace, needs: str, simulate: bool
    ) -> Any:
        """On a machine that lacks what it `needs`."""
        if name not in self.stored.get("findings", {}):
            why = "There is no recording of this experiment."
        elif names := edited(self.stored.get("code", {}).get(name, {}), experiment, notebook):
            what = ", ".join(each if each == EXPERIMENT else f"`{each}`" for each in names)
            skipped = "" if {*names} <= {*notebook, EXPERIMENT} else " or skipped a cell"
            why = f"You have edited {what}{skipped}, and there is no recording of this version."
        else:
            self.labels[name] = label = self.stored["label"]
            say(f"*{'No GPU' if needs == 'a GPU' else 'Not run'} here: this result was {label}.*")
            return _as_json(self.stored["findings"][name])
        if not simulate:
            _end_cell(f"{why} **It needs {needs}**, so this cell ends here. The others still run.")
        return self._simulate(name, experiment, notebook, why)

    def _simulate(self, name: str, experiment: Experiment, notebook: Namespace, why: str) -> Any:
        try:
            with estimating() as gaps:
                value = _as_json(experiment())
        except Exception as error:
            _end_cell(f"{why} **On the CPU, your code fails:**\n\n{_describe(error, notebook)}")
        self.labels[name] = "your code: estimated for an H100" if gaps else "your code, on the CPU"
        speeds = ", and its speeds are estimates for an H100" if gaps else ""
        if gaps and not nvrtc.available():
            speeds += " (upper bounds: without NVRTC, arithmetic is left out)"
        missing = "".join(
            f" No estimate for {escape(call)}: {escape(gap)}." for call, gap in gaps.items() if gap
        )
        say(f"{why} **This is your code's result.** It ran on the CPU{speeds}.{missing}")
        return value


def _as_json(value: Any) -> Any:
    """A copy that has been through JSON, so that it looks the same live and recorded."""
    return json.loads(json.dumps(value))


def _describe(error: Exception, notebook: Namespace) -> str:
    """The error, under the last line of the notebook that led to it, as a block of code."""
    frames = [at for at in traceback.walk_tb(error.__traceback__) if at[0].f_globals is notebook]
    lines = [frame.line for frame in traceback.StackSummary.extract(iter(frames[-1:]))]
    return textwrap.indent(
        "\n".join([*filter(None, lines), f"{type(error).__name__}: {error}"]), "    "
    )


def _end_cell(note: str) -> NoReturn:
    """Show `note` in place of the rest of this cell, which is no failure: Run All goes on."""
    say(note)
    if shell := get_ipython():
        shell.set_custom_exc((NoResult,), lambda *_, **__: None)  # no traceback
        shell.events.register("post_run_cell", _excuse)
    raise NoResult(note)


def _excuse(result: Any) -> None:
    if result and isinstance(result.error_in_exec, NoResult):
        result.error_in_exec = None
