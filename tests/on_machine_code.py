"""Runs launches as the estimate does, from their machine code, but whole and with effect."""

import ctypes
import math
from contextlib import contextmanager

import numpy as np

from th2aten_cuda.cpu.variables import variables_of
from th2aten_cuda.dispatch import SIMULATOR
from th2aten_cuda.estimator.machine import Machine
from th2aten_cuda.estimator.native_library import library
from th2aten_cuda.estimator.source import Inputs


def _run(launch, given):
    machine = Machine(launch, Inputs(given, variables_of(launch.source).by_name()))
    for block in machine.blocks(range(math.prod(launch.grid)), keep=True):
        assert not block.strays
    for begin, end in machine.written_extents:
        written = np.empty(end - begin, np.uint8)
        library().read_layer(machine.layer.address, begin, written.ctypes.data, len(written))
        ctypes.memmove(begin, written.ctypes.data, len(written))


@contextmanager
def on_machine_code():
    token = SIMULATOR.set(_run)
    try:
        yield
    finally:
        SIMULATOR.reset(token)
