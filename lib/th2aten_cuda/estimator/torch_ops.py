"""Lets torch's ops and Python inside `ta.estimate` see what kernels wrote, or says they cannot."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from th2aten_cuda.estimator.writes import Extent, Writes, overlaps
from th2aten_cuda.private_torch import EagerDispatchMode, tree_leaves, tree_map, written_arguments

TO_PYTHON = {"tolist", "numpy", "__array__", "__repr__", "__format__"}  # which no op stands behind
UNKNOWN = (
    "estimate: the call reads a value that depends on a kernel's results, as .item() or `if` on a "
    "tensor does, and the estimate ran only a sample of that kernel. Leave the reading out of the "
    "call, and give a loop a fixed number of turns."
)


def _extent(x: object) -> Extent:
    """Of a plain CPU tensor's storage. Anything else has an empty one."""
    if type(x) not in (torch.Tensor, torch.nn.Parameter):
        return 0, 0
    assert isinstance(x, torch.Tensor)
    if not x.is_cpu or x.layout != torch.strided or x.is_nested:
        return 0, 0
    storage = x.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _extents(tree: object) -> set[Extent]:
    return {extent for extent in map(_extent, tree_leaves(tree)) if extent[1]}


class _Copies:
    """Stand-ins for tensors that kernels wrote, with the values that they would have by now."""

    def __init__(self, writes: Writes) -> None:
        self.writes = writes
        self.storages: dict[Extent, torch.Tensor] = {}
        self._originals: dict[int, torch.Tensor] = {}

    def of(self, x: Any) -> Any:
        if not overlaps(extent := _extent(x), self.writes.written):
            return x
        if extent not in self.storages:
            self.storages[extent] = torch.empty(extent[1] - extent[0], dtype=torch.uint8)
            self.writes.read(extent, self.storages[extent].data_ptr())
        storage = self.storages[extent].untyped_storage()
        copy = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
        self._originals[id(copy)] = x
        return copy

    def original(self, x: Any) -> Any:
        return self._originals.get(id(x), x)


class TorchOps(EagerDispatchMode):
    def __init__(self, writes: Writes) -> None:
        super().__init__()
        self.writes = writes

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        writes, kwargs, name = self.writes, kwargs or {}, op.overloadpacket.__name__
        is_view = op.is_view or torch.Tag.inplace_view in op.tags
        if is_view or op.namespace != "aten":  # an op of ours, or a user's, launches kernels
            return op(*args, **kwargs)
        given, changed = _extents((args, kwargs)), _extents(written_arguments(op, args, kwargs))
        read = set() if name.endswith("_like") or name.startswith("new_") else given
        if not all(map(writes.settle, _extents(_seen_by_python(op, args)))):
            raise ValueError(UNKNOWN)
        if is_spoilt := not all(map(writes.settle, read)):
            result = op(*args, **kwargs)
        else:
            copies = _Copies(writes)
            args, kwargs = tree_map(copies.of, (args, kwargs)) if read else (args, kwargs)
            result = tree_map(copies.original, op(*args, **kwargs))
            for extent in changed & copies.storages.keys():
                writes.write(extent, copies.storages[extent].data_ptr())
        writes.overwrite(changed)
        made = _extents(result) - given - changed
        for extent in made:
            writes.forget(extent)
        if is_spoilt:
            writes.spoilt |= made | changed
        return result


def _seen_by_python(op: Any, args: Any) -> object:
    """The arguments whose values decide a number that the op gives, or its result's shape."""
    if op.overloadpacket is torch.ops.aten.index:
        return [x for x in args[1] if x is not None and x.dtype in (torch.bool, torch.uint8)]
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return args if tags.intersection(op.tags) else ()


class PythonValues(TorchFunctionMode):
    def __init__(self, writes: Writes) -> None:
        super().__init__()
        self.writes = writes

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(call, "__name__", "") in TO_PYTHON:
            if not self.writes.settle(extent := _extent(args[0])):
                raise ValueError(UNKNOWN)
            if overlaps(extent, self.writes.written):
                args = args[0].clone(), *args[1:]  # by TorchOps, and so with its values
        return call(*args, **kwargs or {})
