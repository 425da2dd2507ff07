"""Loads a library of host code, and gives its bridge.cpp the way back to Python."""

import ctypes
import os
import threading
from collections.abc import Callable

from th2aten_cuda.programs.build import link_error
from th2aten_cuda.programs.runtime import Runtime

Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(ctypes.c_int64), ctypes.c_int
)
_callbacks: list[object] = []  # a library is never unloaded
_loading = threading.Lock()


def load(runtime: Runtime, on_error: Callable[[BaseException], int], *pipes: int) -> ctypes.CDLL:
    """`on_error` gives a call's result if Python raises in it. `pipes` are for crashes."""

    def call(name: bytes, place: int, arguments: "ctypes._Pointer[ctypes.c_int64]", n: int) -> int:
        try:
            return runtime.dispatch(name.decode(), place, arguments[:n] if n else ())
        except BaseException as error:
            return on_error(error)

    _callbacks.append(callback := Callback(call))
    address = ctypes.cast(callback, ctypes.c_void_p).value
    with _loading:
        os.environ["TH2ATEN_BRIDGE"] = " ".join([f"{address:#x}", *map(str, pipes)])
        try:
            return ctypes.CDLL(str(runtime.path))
        except OSError as error:
            raise link_error(str(error)) from None
        finally:
            del os.environ["TH2ATEN_BRIDGE"]
