"""Has a worker grade an answer, and stops it if it takes too much time or memory.

It watches from outside, since a learner's cells are any code at all: an import, a shell command, a
thread. exercises/runaway.py only guards one call of a function, inside a running notebook.
This keeps one answer's accidents from the others. It is no defence against code that means harm.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import psutil

from th2aten_course import files
from th2aten_course.marking.answer import Answer, Step
from th2aten_course.marking.submission import copy_files_beside
from th2aten_cuda.cache import folder as cache_folder

# Where forking is safe, each answer gets a fork of a worker that has imported torch already.
# Elsewhere a learner's answers share a worker, until one of them ends it.
FORK = sys.platform == "linux"
SECONDS = 15
MAX_MEMORY = 4 * 2**30
LONGEST_WAIT = 600  # seconds, for what the time limit leaves out: starting up and compiling


class MarkStatus(StrEnum):  # the best first
    PASSED = "passed"
    WRONG = "wrong"
    ERROR = "error"
    NOT_ATTEMPTED = "not attempted"
    MISSING = "missing"


class MarkingJob(NamedTuple):
    id: str
    variable: str
    file: Path
    steps: list[Step]
    seconds: int
    fork: bool
    is_op: bool


class Supervisor:
    """For one thread at a time, though any thread may `cancel` it."""

    def __init__(self, seconds: int = SECONDS) -> None:
        self.seconds = seconds
        self._worker: subprocess.Popen[bytes] | None = None
        self._cancelled = threading.Event()
        self._scratch = tempfile.TemporaryDirectory(prefix="th2aten-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name, "log")

    def grade(self, answer: Answer) -> tuple[MarkStatus, str]:
        steps = list(answer.steps)
        stops: list[str] = []
        while True:
            status, message, at = self._attempt(answer, steps)
            if at is None:
                return status, "" if status is MarkStatus.PASSED else "\n".join([*stops, message])
            if at == len(steps):
                return status, "\n".join([*stops, f"In the check, the answer {message}."])
            step = steps.pop(at)
            line = f", line {step.statement.node.lineno}" if step.statement.node else ""
            stops.append(f"Code cell {step.cell}{line} {message}.")
            if step.own or len(stops) == 3:  # else the answer may well do without that statement
                return status, "\n".join(stops)

    def next_learner(self) -> None:
        if not FORK:
            self._stop()

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    def _attempt(self, answer: Answer, steps: list[Step]) -> tuple[MarkStatus, str, int | None]:
        """The outcome and, if the process came to an early end, the step that it had reached."""
        exercise = answer.exercise
        about = exercise.id, exercise.variable, exercise.file.path
        job = MarkingJob(*about, steps, self.seconds, FORK, bool(exercise.op))
        with tempfile.TemporaryDirectory(
            dir=self._scratch.name, ignore_cleanup_errors=True
        ) as name:
            folder = Path(name)
            (folder / "job").write_bytes(pickle.dumps(job))
            copy_files_beside(answer.notebook, folder / "files")
            stopped = self._watch(self._send(folder), folder, len(steps))
            with suppress(OSError, ValueError):
                status, message = json.loads((folder / "outcome").read_bytes())
                return MarkStatus(status), message, None
            if not (progress := _progress(folder)):
                last_line = self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                raise ChildProcessError(f"No answer can be checked here. {last_line}")
            return MarkStatus.ERROR, stopped or "crashed Python, or made it exit", progress[1]

    def _send(self, folder: Path) -> subprocess.Popen[bytes]:
        if self._worker is None or self._worker.poll() is not None:
            self._stop()
            self._worker = self._start()
        assert self._worker.stdin
        self._worker.stdin.write(json.dumps(str(folder)).encode() + b"\n")
        return self._worker

    def _start(self) -> subprocess.Popen[bytes]:
        path = [str(files.PACKAGE.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        variables = {
            "CUDA_VISIBLE_DEVICES": "-1",
            "IPYTHONDIR": self._scratch.name,
            "MPLBACKEND": "Agg",
            "OMP_NUM_THREADS": "1",  # idle threads would use up its time
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, path))),
            "PYTHONUTF8": "1",
            "TH2ATEN_CACHE": str(cache_folder()),  # an answer runs in another folder
        }
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "th2aten_course.marking.worker"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | variables,
                start_new_session=True,  # Ctrl-C is for this process, which then stops the worker
            )

    def _watch(self, worker: subprocess.Popen[bytes], folder: Path, steps: int) -> str | None:
        """Wait for the job's end. If it had to be stopped, say why."""
        clocks: dict[bool, _Clock] = {}  # one for the learner's cells, and one for the check
        start = looked = time.monotonic()
        stopped = None
        while worker.poll() is None and not (folder / "done").exists():
            if self._cancelled.wait(0.02):
                raise InterruptedError
            if time.monotonic() < looked + 0.25:
                continue
            looked = time.monotonic()
            pid, at = _progress(folder) or (worker.pid, None)
            with suppress(psutil.Error):  # it has just ended
                process = psutil.Process(pid)
                if at is not None and (at == steps) not in clocks:
                    clocks[at == steps] = _Clock(process)
                if at is not None and clocks[at == steps].read() > self.seconds:
                    stopped = f"was still running after {self.seconds} s, and was stopped"
                elif _memory(process) > MAX_MEMORY:
                    stopped = f"took over {MAX_MEMORY >> 30} GiB of memory, and was stopped"
                elif looked > start + LONGEST_WAIT + 2 * self.seconds:
                    stopped = "was waiting for another program, and was stopped"
                if stopped:
                    _kill(process)
        return stopped

    def _stop(self) -> None:
        if self._worker:
            with self._worker, suppress(psutil.Error):
                if self._worker.poll() is None:
                    _kill(psutil.Process(self._worker.pid))
        self._worker = None


class _Clock:
    """Counts the time in which a process computes or sleeps.

    Not the time that it waits for a core or a compiler: a busy machine must not change a mark.
    """

    def __init__(self, process: psutil.Process) -> None:
        self._process, self._seconds = process, 0.0
        self._last = self._now()

    def read(self) -> float:
        before, self._last = self._last, self._now()
        wall, own, children = (now - then for now, then in zip(self._last, before, strict=True))
        ready = self._process.status() == psutil.STATUS_RUNNING and psutil.LINUX
        asleep = not ready and not children and own < wall / 20
        self._seconds += wall if asleep else own
        return self._seconds

    def _now(self) -> tuple[float, float, float]:
        children = sum(sum(p.cpu_times()[:2]) for p in self._process.children(recursive=True))
        return time.monotonic(), sum(self._process.cpu_times()[:2]), children


def _progress(folder: Path) -> tuple[int, int] | None:
    """The process that has the job, and the step that it is at."""
    try:
        pid, at = (folder / "progress").read_bytes().split()[-2:]
    except (OSError, ValueError):
        return None
    return int(pid), int(at)


def _memory(process: psutil.Process) -> int:
    """Of the largest among it and its children: a function is first tried in a fork."""
    return max(p.memory_info().rss for p in (process, *process.children(recursive=True)))


def _kill(process: psutil.Process) -> None:
    for each in [*process.children(recursive=True), process]:
        with suppress(psutil.Error):
            each.kill()
