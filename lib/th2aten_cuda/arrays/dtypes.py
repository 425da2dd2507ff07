"""The element types, by their names in torch, NumPy and C, and how numbers become them."""

import ctypes
import numbers
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import torch


class Names(NamedTuple):
    c: str
    numpy: np.dtype
    math: Any  # Math<T> of kernels/loops/types.cuh. As a ctypes class it rounds and wraps as C does


def _complex(part: Any) -> type:
    """What ctypes lacks before Python 3.14."""

    class Complex(ctypes.Structure):
        _fields_ = (("real", part), ("imag", part))

        def __init__(self, value: complex) -> None:
            super().__init__(value.real, value.imag)

        @property
        def value(self) -> complex:
            return complex(self.real, self.imag)

    return Complex


NAMES = {
    torch.float16: Names("float16", np.dtype("float16"), ctypes.c_float),
    torch.bfloat16: Names("bfloat16", np.dtype(ml_dtypes.bfloat16), ctypes.c_float),
    torch.float32: Names("float", np.dtype("float32"), ctypes.c_float),
    torch.float64: Names("double", np.dtype("float64"), ctypes.c_double),
    torch.complex64: Names("complex<float>", np.dtype("complex64"), _complex(ctypes.c_float)),
    torch.complex128: Names("complex<double>", np.dtype("complex128"), _complex(ctypes.c_double)),
    torch.int8: Names("signed char", np.dtype("int8"), ctypes.c_int8),
    torch.int16: Names("short", np.dtype("int16"), ctypes.c_int16),
    torch.int32: Names("int", np.dtype("int32"), ctypes.c_int32),
    torch.int64: Names("long long", np.dtype("int64"), ctypes.c_int64),
    torch.uint8: Names("unsigned char", np.dtype("uint8"), ctypes.c_uint8),
    torch.uint16: Names("unsigned short", np.dtype("uint16"), ctypes.c_uint16),
    torch.uint32: Names("unsigned int", np.dtype("uint32"), ctypes.c_uint32),
    torch.uint64: Names("unsigned long long", np.dtype("uint64"), ctypes.c_uint64),
    torch.bool: Names("bool", np.dtype("bool"), ctypes.c_bool),
}
FROM_NUMPY = {names.numpy: dtype for dtype, names in NAMES.items()}


def dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def can_cast(dtype: torch.dtype, to: torch.dtype) -> bool:
    """torch.can_cast, which torch.compile cannot trace: a kind may widen, as int does to float."""
    a, b = ((x is not torch.bool) + is_inexact(x) + x.is_complex for x in (dtype, to))
    return a <= b


@cache
def largest(dtype: torch.dtype) -> float:
    """Its largest finite value, or that of each part."""
    return (torch.finfo if is_inexact(dtype) else torch.iinfo)(dtype).max


def number(op: str, name: str, value: object, expected: str = "a real number") -> float:
    """`value` as a Python bool, int or float."""
    if type(value) is float or (type(value) is int and abs(value) < 2**62):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float):
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{op}: {name} must be {expected}, not {type(value).__name__}")
        return float(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError(f"{op}: {name} is an integer of over 64 bits; pass it as a float")
    return value


def complex_number(op: str, name: str, value: object, expected: str = "a number") -> complex:
    """`value` as a Python bool, int, float or complex."""
    if isinstance(value, complex | np.complexfloating):
        return complex(value)
    return number(op, name, value, expected)


@cache
def promote(op: str, a: Any, b: Any, default: torch.dtype | None = None) -> torch.dtype:
    """torch's common dtype of two kinds: a Layout's, or the type of a Python number.

    `default` is torch's default dtype, which a float number can bring in, so the cache sees it.
    """
    x, y = (
        kind(1) if isinstance(kind, type) else torch.empty((0,) * kind[1], dtype=kind[0])
        for kind in (a, b)
    )
    try:
        dtype = torch.result_type(x, y)
    except RuntimeError:
        raise TypeError(
            f"{op}: the dtypes {dtype_name(a[0])} and {dtype_name(b[0])} have no common dtype; "
            "convert one"
        ) from None
    if dtype not in NAMES:
        raise TypeError(f"{op}: the common dtype would be {dtype_name(dtype)}; convert to float32")
    return dtype
