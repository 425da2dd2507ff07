"""Registers an extension's ops with torch, in place of those of its earlier build.

include/th2aten_registry.h has kept TORCH_LIBRARY from doing so while the library was loaded.
"""

import ctypes
import itertools
from typing import NamedTuple

import torch

from th2aten_cuda.diagnostics.errors import CompileError


class _Registered(NamedTuple):
    library: ctypes.CDLL
    cuda_is_cpu: bool
    namespaces: frozenset[str]  # in which it defines ops


_by_name: dict[str, _Registered] = {}


def register(name: str, path: str, cuda_is_cpu: bool) -> None:
    """If torch refuses the new ops, the old ones stay."""
    library = ctypes.CDLL(path)
    library.th2aten_namespace.restype = library.th2aten_register.restype = ctypes.c_char_p
    listed = (library.th2aten_namespace(ctypes.c_size_t(k)) for k in itertools.count())
    names = itertools.takewhile(lambda each: each is not None, listed)
    new = _Registered(library, cuda_is_cpu, frozenset(each.decode() for each in names if each))
    old = {key: x for key, x in _by_name.items() if key == name or x.namespaces & new.namespaces}
    for each in old.values():
        each.library.th2aten_unregister()
    if refusal := library.th2aten_register(cuda_is_cpu):
        for each in old.values():
            each.library.th2aten_register(each.cuda_is_cpu)
        log = refusal.decode(errors="replace")
        reason = log.split("Exception raised")[0].strip()
        raise CompileError(f"{name} compiles, but torch refuses its ops:\n{reason}", log)
    for key in old:
        del _by_name[key]
    _by_name[name] = new
    for namespace in new.namespaces & set(vars(torch.ops)):
        cached = vars(getattr(torch.ops, namespace))  # each op as it was, with its old schemas
        for op in [op for op, value in cached.items() if callable(value)]:
            del cached[op]
