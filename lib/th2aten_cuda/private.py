"""Every private name of torch and CuPy that th2aten uses. tests/test_structure.py tries each."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch


def stream_finder() -> Callable[[int], int]:
    """Gives torch's current stream on a device. cuda.current_stream() costs as much as a launch."""
    return torch._C._cuda_getCurrentRawStream


def spin(cycles: int) -> None:
    """Keep the GPU busy."""
    torch.cuda._sleep(cycles)


@cache
def parallel_for() -> Any:
    """Of torch's stable C interface: (begin, end, grain, function(begin, end, data), data)."""
    library = "torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__
    function = ctypes.CDLL(library).torch_parallel_for
    function.argtypes = (*[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p)
    return function


def has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def is_tracing() -> bool:
    """Whether torch.jit.trace or make_fx is recording torch's ops into a graph."""
    if _python_dispatch._is_in_torch_dispatch_mode:
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        if get_proxy_mode() is not None:
            return True
    return torch._C._is_tracing()


def may_be_recording() -> bool:
    """A quick test. If it is false, no tensor has a tangent and nothing is tracing."""
    dispatching = _python_dispatch._is_in_torch_dispatch_mode
    return forward_ad._current_level >= 0 or dispatching or torch._C._is_tracing()


def quick_empty(device: int) -> Callable[..., torch.Tensor]:
    """torch.empty_strided(shape, strides, dtype) without the dispatcher, as Inductor calls it."""
    guards: Any = torch._C._dynamo.guards
    if device < 0:
        return guards._empty_strided_cpu
    current, on_current = torch._C._cuda_getDevice, guards._empty_strided_cuda
    if torch.cuda.device_count() == 1:
        return on_current

    def empty(shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        if current() == device:
            return on_current(shape, strides, dtype)
        return torch.empty_strided(shape, strides, dtype=dtype, device=f"cuda:{device}")

    return empty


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


def cupy_kernel_text(
    name: str, texts: dict[str, str], parameters: Sequence[tuple[str, bool, np.dtype, int | None]]
) -> str:
    """What CuPy would compile for an ElementwiseKernel or ReductionKernel. It needs no GPU.

    A parameter is its declaration, whether it is an output, its dtype, and an array's ndim.
    """
    from cupy._core import _kernel, _reduction, core

    array, indexer, number = 1, 2, 3  # CuPy's kinds of argument
    declared: tuple[Any, ...] = ()
    letters: dict[str, np.dtype] = {}
    given, ndims = [], {False: 1, True: 1}
    for declaration, output, dtype, ndim in parameters:
        declared += _kernel._get_param_info(declaration, not output)
        given += [_kernel._ArgInfo(array if ndim else number, object, dtype, ndim or 0, 1, 1)]
        *raw, letter, _ = declaration.split()
        letters |= {letter: dtype} if len(letter) == 1 else {}
        ndims |= {output: ndim} if ndim and not raw else {}

    def index(ndim: int) -> object:
        return _kernel._ArgInfo(indexer, object, None, ndim, 1, 1)

    if "operation" in texts:
        text = _kernel._get_elementwise_kernel_code(
            (*given, index(max(ndims.values()))),
            _kernel._TypeMap(tuple(letters.items())),
            declared + _kernel._get_param_info("CIndexer _ind", False),
            *(texts["operation"], name, texts["preamble"], texts["loop_prep"], texts["after_loop"]),
        )
    else:
        outputs = [p for p, (_, output, *_) in zip(declared, parameters, strict=True) if output]
        declared += _kernel._get_param_info("CIndexer _in_ind, CIndexer _out_ind", False)
        stride = _kernel._ArgInfo(number, object, np.dtype("int32"), 0, 1, 1)
        text = _reduction._ReductionKernel_get_cached_function_code(
            *(len(parameters) - len(outputs), len(outputs)),
            declared + _kernel._get_param_info("int32 _block_stride", True),
            (*given, index(ndims[False]), index(ndims[True]), stride),
            _kernel._TypeMap((*letters.items(), ("IndexT", np.dtype("int32")))),
            *(name, 512, texts["reduce_type"] or outputs[0].ctype, texts["identity"]),
            *(
                texts["map_expr"],
                texts["reduce_expr"],
                texts["post_map_expr"],
                texts["preamble"],
                (),
            ),
        )
    return "".join(f"#include <{header}>\n" for header in core._cupy_header_list) + text
