"""Sharing a card among open lessons: an idle one holds little, and a late one can do without."""

import gc
import os
import re
from contextlib import suppress

import torch
from IPython.core.getipython import get_ipython

from th2aten_check.memory import give_back_memory
from th2aten_course.show import say
from th2aten_cuda.gpu.machine import UnusableGPU, choose_device
from th2aten_cuda.private_cupy import cuda_bindings

ROOM = 768 * 2**20  # bytes, that a lesson needs free
ADVICE = "To make room, shut down the kernels of other notebooks"
_stack_bytes: list[int] = []  # the limit that was in force, while it is lowered


def is_out_of_memory(error: Exception) -> bool:
    """torch's allocator, CuPy's, the driver and cuBLAS each have an error of their own."""
    return bool(re.search("(?i)out.of.memory|ALLOC_FAILED", str(error)))


def take_device(name: str, may_give_way: bool) -> str:
    """As `choose_device`. If it `may_give_way`, a card that is full gives the CPU and a note."""
    try:
        if choose_device(name) == "cpu":
            return "cpu"
        if shell := get_ipython():  # it registers a function only once
            shell.events.register("pre_run_cell", _wake)
            shell.events.register("post_run_cell", _rest)
        if not may_give_way or torch.cuda.mem_get_info()[0] >= ROOM:
            return "cuda"
    except UnusableGPU as error:
        if not (may_give_way and is_out_of_memory(error)):
            raise
    say(f"**The GPU's memory is full, so this lesson runs on the CPU.** {ADVICE}, and restart.")
    _hide_the_card()
    return "cpu"


def _hide_the_card() -> None:
    """torch.compile starts CUDA if it sees a card, even for CPU tensors, and that needs memory."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.cuda.is_available = lambda: False  # the driver has read that variable already


def _rest(result: object) -> None:
    """CUDA also keeps 1 KiB of stack for each thread that a card can hold: 264 MiB of an H100."""
    runtime = cuda_bindings()[1]
    if torch.cuda.memory_allocated() > 2**26:
        gc.collect()  # which takes too long to do after every cell
    with suppress(RuntimeError):  # a crash has ended CUDA, and its cell has said so
        give_back_memory()
        _stack_bytes[:] = _stack_bytes or [runtime.deviceGetLimit(runtime.cudaLimitStackSize)]
        runtime.deviceSetLimit(runtime.cudaLimitStackSize, 0)


def _wake(info: object) -> None:
    runtime = cuda_bindings()[1]
    if _stack_bytes:
        with suppress(RuntimeError):  # with no room for it, a launch takes the stack that it needs
            runtime.deviceSetLimit(runtime.cudaLimitStackSize, _stack_bytes[0])
            _stack_bytes.clear()
