"""Every private name of torch that th2aten uses. tests/test_structure.py tries each."""

import ctypes
import importlib
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch, _pytree


def stream_finder() -> Callable[[int], int]:
    """Gives torch's current stream on a device. cuda.current_stream() costs as much as a launch."""
    return torch._C._cuda_getCurrentRawStream


def spin(cycles: int) -> None:
    """Keep the GPU busy."""
    torch.cuda._sleep(cycles)


@cache
def parallel_for() -> int:
    """The address of that function of torch's stable C interface."""
    library = "torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__
    return ctypes.cast(ctypes.CDLL(library).torch_parallel_for, ctypes.c_void_p).value or 0


def has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def is_tracing() -> bool:
    """Whether torch.jit.trace or make_fx is recording torch's ops into a graph."""
    if _python_dispatch._is_in_torch_dispatch_mode:
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        if get_proxy_mode() is not None:
            return True
    return torch._C._is_tracing()


def is_fake(tensor: torch.Tensor) -> bool:
    """Whether it has a layout and no memory, as the tensors that a compiler traces with."""
    return torch._subclasses.fake_tensor.is_fake(tensor)


def in_transform() -> bool:
    """Whether one of torch.func's is running, such as vmap."""
    return torch._C._are_functorch_transforms_active()


def is_leaf_or_view_of_one(tensor: torch.Tensor) -> bool:
    return (tensor if tensor._base is None else tensor._base).is_leaf


def may_be_recording() -> bool:
    """A quick test. If it is false, no tensor has a tangent and nothing is tracing."""
    dispatching = _python_dispatch._is_in_torch_dispatch_mode
    return forward_ad._current_level >= 0 or dispatching or torch._C._is_tracing()


# As text, for fast_path.py: whether forward-mode autograd is on, or a mode such as make_fx's.
MODE_IS_ON = "forward_ad._current_level >= 0 or dispatch._is_in_torch_dispatch_mode"
MODE_NAMES = {"forward_ad": forward_ad, "dispatch": _python_dispatch}
increment_versions = torch._C._increment_version  # of a tuple of tensors


def tensor_guard(*tensors: torch.Tensor) -> Callable[..., bool]:
    """Dynamo's test, in C++, that other tensors are like these in all but their memory.

    It compares type, dtype, device, shape, strides, requires_grad and dispatch keys. The last tell
    of conjugate views and inference tensors, and of inference mode and torch.jit.trace.
    """
    guards: Any = torch._C._dynamo.guards
    return guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check


@cache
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


def import_dynamo() -> None:
    """It takes seconds. torch does it at the first op on the meta device."""
    importlib.import_module("torch._dynamo")


def dispatch_keys(tensor: torch.Tensor) -> str:
    return repr(torch._C._dispatch_keys(tensor))


def dispatch_table(op: str) -> str:
    """A line for each key that has a kernel, with the place where it was registered."""
    return torch._C._dispatch_dump_table(op)


def written_arguments(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Those that the op's schema says it changes."""
    declared = op._schema.arguments
    given = dict(zip((each.name for each in declared), args, strict=False)) | kwargs
    return [given.get(x.name) for x in declared if x.alias_info and x.alias_info.is_write]


TorchDispatchMode = _python_dispatch.TorchDispatchMode
tree_leaves, tree_map = _pytree.tree_leaves, _pytree.tree_map


class EagerDispatchMode(TorchDispatchMode):
    """One that no compiler will meet, and that so spares the seconds of importing Dynamo."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False
