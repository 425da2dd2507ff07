"""Keeps a Python answer that never ends, or that crashes, from taking the notebook with it.

The answer is a live object of the notebook's, so it cannot be sent to a fresh process, as `mark`
sends source text. A trace function stops a loop on every system, and names its line. Where there
is `fork`, a dry run in a child also survives a crash, and a call that is stuck outside Python.
"""

import faulthandler
import gc
import mmap
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

import torch

from th2aten_course.exercises.feedback import WrongAnswer

SECONDS = 2  # of CPU time, for one call
HARD_SECONDS, WAITING_SECONDS = 6, 30  # for one that is stuck outside Python, or that sleeps
ENDLESS = "It did not finish, and was stopped{}. Does every loop end?"


class TimedOut(BaseException):
    """Not an Exception, so that an answer's `except Exception` lets it through."""


def call_with_timeout(function: Callable[..., Any], *arguments: Any) -> Any:
    """Raises TimedOut in the function's own code once it has had its time."""
    filename, lines, deadline = None, 0, time.thread_time() + SECONDS

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal filename, lines
        filename, lines = filename or frame.f_code.co_filename, lines + (event == "line")
        if frame.f_code.co_filename != filename:
            return None
        if lines > 100 and time.thread_time() > deadline:  # one slow import is no loop
            raise TimedOut(ENDLESS.format(f" on line {frame.f_lineno}"))
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(*arguments)
    finally:
        sys.settrace(earlier)


def run_in_fork(function: Callable[[], object]) -> int:
    """Call it in a silent child, and return the child's exit code: minus a signal's number.

    Whatever the child started is killed with it, also on an interrupt.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside Jupyter's threads
        child = os.fork()
    if not child:
        try:
            os.setpgid(0, 0)
            gc.freeze()  # or a collection would touch, and so copy, all of torch's objects
            faulthandler.disable()
            silence()
            function()
        finally:
            os._exit(0)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise
    finally:
        with suppress(ProcessLookupError, PermissionError):  # the group is empty
            os.killpg(child, signal.SIGKILL)


def silence() -> None:
    """Connect this process's input and output to nothing."""
    sys.stdout = sys.stderr = open(os.devnull, "r+", encoding="utf-8")  # noqa: SIM115
    for stream in 0, 1, 2:
        os.dup2(sys.stdout.fileno(), stream)


def find_fatal(runs: Sequence[Callable[[], object]]) -> tuple[int, str] | None:
    """Try the runs in a fork. If one hangs or crashes, give its number and what happened.

    Their results are not used: a fork cannot use the GPU, or on some machines autograd.
    """
    if not hasattr(os, "fork"):
        return None
    with mmap.mmap(-1, 256) as status:
        code = run_in_fork(lambda: _dry_run(runs, status))
        number, _, message = status[:].rstrip(b"\0").decode().partition(" ")
    if not number:
        return None
    if -code in (signal.SIGPROF, signal.SIGALRM):
        return int(number), ENDLESS.format("")
    how = f"crashed Python ({signal.strsignal(-code)})" if code < 0 else "made Python exit"
    return int(number), message or f"It {how}. That was a copy, so nothing is lost."


def _dry_run(runs: Sequence[Callable[[], object]], status: mmap.mmap) -> None:
    """`status` holds the number of the run in progress, and is empty after the last."""

    def write(text: str) -> None:
        status[:] = text.encode().ljust(len(status), b"\0")

    torch.set_num_threads(1)  # its other threads were not copied
    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, signal.SIG_DFL)
    for number, run in enumerate(runs):
        write(str(number))
        signal.setitimer(signal.ITIMER_PROF, HARD_SECONDS)
        signal.alarm(WAITING_SECONDS)
        try:
            run()
        except WrongAnswer as error:
            if isinstance(error.__context__, TimedOut):
                return write(f"{number} {error}")
    write("")
