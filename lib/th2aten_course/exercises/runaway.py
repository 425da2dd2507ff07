"""Keeps a Python answer that never ends, or that crashes, from taking the notebook with it."""

import mmap
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import torch

from th2aten_course.exercises.verdict import WrongAnswer

SECONDS = 2  # of CPU time, for one call
HARD_SECONDS, WAITING_SECONDS = 6, 30  # for one that is stuck outside Python, or that sleeps
ENDLESS = "It did not finish, and was stopped{}. Does every loop end?"


class Stopped(BaseException):
    """Not an Exception, so that an answer's `except Exception` lets it through."""


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Raises Stopped in the function's own code once it has had its time."""
    home, lines, deadline = None, 0, time.thread_time() + SECONDS

    def watch(frame: FrameType, event: str, _: object) -> Any:
        nonlocal home, lines
        home, lines = home or frame.f_code.co_filename, lines + (event == "line")
        if frame.f_code.co_filename != home:
            return None
        if lines > 100 and time.thread_time() > deadline:  # one slow import is no loop
            raise Stopped(ENDLESS.format(f" on line {frame.f_lineno}"))
        return watch

    earlier = sys.gettrace()
    sys.settrace(watch)
    try:
        return function(*arguments)
    finally:
        sys.settrace(earlier)


def rehearse(runs: Sequence[Callable[[], object]]) -> tuple[int, str] | None:
    """Try the runs in a copy of this process. If one is fatal, give its number and what happened.

    Their results are not used: a copy cannot use the GPU, or on some machines autograd.
    """
    if not hasattr(os, "fork"):
        return None
    with mmap.mmap(-1, 256) as note, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside Jupyter's threads
        child = os.fork()
        if not child:
            _as_the_copy(runs, note)
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise
        number, _, told = note[:].rstrip(b"\0").decode().partition(" ")
    if not number:
        return None
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return int(number), ENDLESS.format("")
    how = f"crashed Python ({signal.strsignal(-status)})" if status < 0 else "made Python exit"
    return int(number), told or f"It {how}. That was a copy, so nothing is lost."


def _as_the_copy(runs: Sequence[Callable[[], object]], note: mmap.mmap) -> None:
    """The note holds the number of the run in progress, and is empty after the last."""
    import faulthandler

    def write(text: str) -> None:
        note[:] = text.encode().ljust(len(note), b"\0")

    try:
        faulthandler.disable()
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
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
                if isinstance(error.__context__, Stopped):
                    return write(f"{number} {error}")
        write("")
    finally:
        os._exit(0)
