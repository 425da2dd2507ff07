"""Lets torch's ops inside `ta.estimate` read what kernels wrote, or notes that they could not."""

from typing import Any

import torch

from th2aten_cuda.estimator.writes import Extent, Writes, overlaps
from th2aten_cuda.private_torch import EagerDispatchMode, tree_leaves, tree_map


def _extent(x: object) -> Extent:
    """Of a plain CPU tensor's storage. Anything else has an empty one."""
    if type(x) not in (torch.Tensor, torch.nn.Parameter):
        return 0, 0
    assert isinstance(x, torch.Tensor)
    if not x.is_cpu or x.layout != torch.strided or x.is_nested:
        return 0, 0
    storage = x.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


class TorchOps(EagerDispatchMode):
    def __init__(self, writes: Writes) -> None:
        super().__init__()
        self.writes = writes

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        writes, kwargs, name = self.writes, kwargs or {}, op.overloadpacket.__name__
        if op.is_view or op.namespace != "aten":  # an op of ours, or a user's, launches kernels
            return op(*args, **kwargs)
        reads_values = not (name.endswith("_like") or name.startswith(("new_", "zero_", "fill_")))
        known = writes.written + writes.spoilt if reads_values else []
        read = [x for x in map(_extent, tree_leaves((args, kwargs))) if overlaps(x, known)]
        if torch.Tag.data_dependent_output in op.tags and any(map(writes.is_unsure, read)):
            writes.finish()  # Python may go by the number that it gets
        is_in_place = name.endswith("_") or "out" in kwargs
        is_spoilt = bool(read) and (is_in_place or any(map(writes.is_unsure, read)))
        if read and not is_spoilt:
            args, kwargs = tree_map(self._as_written, (args, kwargs))
        result = op(*args, **kwargs)
        made = [x for x in map(_extent, tree_leaves(result)) if x[1]]
        if is_spoilt:
            writes.spoilt += made
        elif not is_in_place:  # its memory may be that of a tensor that is gone
            writes.spoilt = [x for x in writes.spoilt if not overlaps(x, made)]
        return result

    def _as_written(self, x: Any) -> Any:
        if not overlaps(extent := _extent(x), self.writes.written):
            return x
        copy = torch.empty(extent[1] - extent[0], dtype=torch.uint8)
        self.writes.read(extent, copy.data_ptr())
        return x.new_empty(0).set_(copy.untyped_storage(), x.storage_offset(), x.shape, x.stride())
