"""Every private name of torch and CuPy that th2aten uses. tests/test_private.py calls each."""

from types import ModuleType

import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch


def raw_stream(device: int) -> int:
    """torch's current stream. torch.cuda.current_stream() costs as much as a launch."""
    return torch._C._cuda_getCurrentRawStream(device)


def spin(cycles: int) -> None:
    """Keep the GPU busy."""
    torch.cuda._sleep(cycles)


def has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def is_tracing() -> bool:
    """Whether torch.jit.trace or make_fx is recording torch's ops into a graph."""
    if _python_dispatch._is_in_torch_dispatch_mode:
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        if get_proxy_mode() is not None:
            return True
    return torch._C._is_tracing()


def cuda_bindings() -> tuple[ModuleType, ModuleType]:
    """CuPy's bindings of CUDA's driver and runtime, which take raw streams and raw bytes."""
    from cupy_backends.cuda.api import driver, runtime

    return driver, runtime


def nvrtc() -> ModuleType:
    from cupy_backends.cuda.libs import nvrtc

    return nvrtc


def cupy_options(*options: str) -> tuple[str, ...]:
    """`options` with those that CuPy adds when it compiles, such as its include folders."""
    from cupy._core.core import assemble_cupy_compiler_options

    return tuple(assemble_cupy_compiler_options(options))


def dispatch_keys(tensor: torch.Tensor) -> str:
    return repr(torch._C._dispatch_keys(tensor))


def dispatch_table(op: str) -> str:
    """A line for each key that has a kernel, with the place where it was registered."""
    return torch._C._dispatch_dump_table(op)


TorchDispatchMode = _python_dispatch.TorchDispatchMode
