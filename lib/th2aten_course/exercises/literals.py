"""Writes a value as a Python expression that gives it back, without the code that made it."""

import base64
import io
import math
import zlib
from typing import Any

import numpy as np
import torch


class NotData(TypeError):
    """Only code can make this value: it is a function, say."""


def literal(value: Any) -> str:
    """An expression for numbers, text, arrays and tensors, alone or in Python's containers."""
    kind = type(value)
    if value is None or kind in (bool, int, str, bytes, range, torch.dtype, torch.Size):
        return repr(value)
    if kind is float:
        return repr(value) if math.isfinite(value) else f"float('{value}')"
    if kind is complex:
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if kind is dict:
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if kind in (list, tuple, set, frozenset):
        items = f"[{', '.join(map(literal, value))}]"
        return items if kind is list else f"{kind.__name__}({items})"
    if kind is torch.Tensor:
        array = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
        tensor = f"torch.tensor({literal(array)}, dtype={value.dtype})"
        return f"{tensor}.requires_grad_()" if value.requires_grad else tensor
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcSU":
        file = io.BytesIO()
        np.save(file, value)
        array = f"unpack_array('{base64.b64encode(zlib.compress(file.getvalue())).decode()}')"
        return array if kind is np.ndarray else f"{array}[()]"
    raise NotData(f"a {kind.__name__} cannot be stored")


def unpack_array(text: str) -> np.ndarray:
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))
