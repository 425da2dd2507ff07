"""A module's variables as tensors, which hold their values whichever device a kernel runs on.

On a GPU such a tensor is the variable's own memory. A launch on any other device copies the
tensor there first, and copies back what the kernel changed.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from th2aten_cuda import signature
from th2aten_cuda.arrays.dtypes import FROM_NUMPY
from th2aten_cuda.arrays.layout import CPU
from th2aten_cuda.cpu.job import worker
from th2aten_cuda.cpu.variables import Variables, variables_of
from th2aten_cuda.kernel_classes.raw_code import RawCode, default_device
from th2aten_cuda.kernel_classes.spec import KernelSpec

TITLE = "RawModule"


class Globals:
    """The variables of one module that `get_global` has been asked for."""

    def __init__(self, code: RawCode, name_expressions: tuple[str, ...]) -> None:
        self._code, self._name_expressions = code, name_expressions
        self._bytes: dict[str, torch.Tensor] = {}
        self._last_device: int | None = None

    def tensor(self, name: str) -> torch.Tensor:
        """A new one is on the device of the last launch, where the variable has its value."""
        device = default_device() if self._last_device is None else self._last_device
        element, size, *extents = self._code.parameter_types(_probe(name), device, TITLE)
        if element.const:
            raise ValueError(
                f"{TITLE}: `{name}` is const, so its values may be built into the kernels. "
                "Declare it without `const`"
            )
        item = np.dtype("uint8") if element.item is None else element.item
        shape = [extent.size for extent in extents]
        shape += [size.size // item.itemsize] if size.size > item.itemsize else []
        if name not in self._bytes and device == CPU:
            self._bytes[name] = _as_tensor(self._read(name, CPU))
        elif name not in self._bytes:
            self._bytes[name] = self._on_gpu(name, device, math.prod(shape) * item.itemsize)
        return self._bytes[name].view(FROM_NUMPY[item]).view(shape)

    @contextmanager
    def on(self, device: int) -> Iterator[None]:
        """Around a launch on that device."""
        self._last_device = device
        with worker.lock if device == CPU else nullcontext():
            before = {
                name: tensor.cpu().numpy().tobytes()
                for name, tensor in self._bytes.items()
                if not self._is_own_memory(name, device)
            }
            for name, data in before.items():
                self._write(name, device, data)
            try:
                yield
            finally:
                for name, data in before.items():
                    if (after := self._read(name, device)) != data:
                        self._bytes[name].copy_(_as_tensor(after))

    def _is_own_memory(self, name: str, device: int) -> bool:
        return device != CPU and self._pointer(name, device).ptr == self._bytes[name].data_ptr()

    def _read(self, name: str, device: int) -> bytes:
        if device != CPU:
            return self._on_gpu(name, device, len(self._bytes[name])).cpu().numpy().tobytes()
        with worker.lock:
            variables, symbol = self._on_cpu(name)
            return variables.read(symbol)

    def _write(self, name: str, device: int, data: bytes) -> None:
        if device != CPU:
            self._on_gpu(name, device, len(data)).copy_(_as_tensor(data))
        else:
            variables, symbol = self._on_cpu(name)
            variables.write(symbol, data)

    def _on_cpu(self, name: str) -> tuple[Variables, str]:
        library = self._code.library(_probe(name), TITLE)
        variables = variables_of(library.build.source)
        variables.add(library)
        for copy in library.variables:
            # The optimiser may take a static variable for a constant, unless it is `__constant__`.
            symbols = [_symbol(name), _symbol(name, static=copy.space == "constant")]
            if copy.space != "shared" and copy.symbol in symbols:
                return variables, copy.symbol
        raise ValueError(
            f"{TITLE}: `{name}` cannot be reached from the host. Declare it `__constant__` or "
            "`__device__`, without `static`"
        )

    def _on_gpu(self, name: str, device: int, size: int) -> torch.Tensor:
        import cupy

        with cupy.cuda.Device(device):
            return torch.from_dlpack(cupy.ndarray((size,), np.uint8, self._pointer(name, device)))

    def _pointer(self, name: str, device: int) -> Any:
        return _cupy_pointer(self._code.spec(), self._code, self._name_expressions, name, device)


@lru_cache(maxsize=4096)
def _cupy_pointer(
    spec: KernelSpec, code: RawCode, listed: tuple[str, ...], name: str, device: int
) -> Any:
    import cupy

    with cupy.cuda.Device(device):
        return code.cupy_module(listed).get_global(_symbol(name))


def _probe(name: str) -> str:
    return signature.variable_probe(f"decltype((::{name}))")


def _symbol(name: str, static: bool = False) -> str:
    """What C++ compilers and NVRTC call a variable, such as "table" or "ops::table"."""
    *spaces, last = (f"{len(word)}{word}" for word in name.split("::"))
    last = f"L{last}" if static else last
    if spaces:
        return f"_ZN{''.join(spaces)}{last}E"
    return f"_Z{last}" if static else name


def _as_tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)
