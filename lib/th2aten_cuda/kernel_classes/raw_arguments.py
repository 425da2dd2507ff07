"""A raw kernel's arguments, held against its C parameters. CUDA itself checks nothing."""

from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_cuda.arrays.dtypes import FROM_NUMPY, NAMES, complex_number
from th2aten_cuda.arrays.layout import layout_of
from th2aten_cuda.arrays.operands import AN_ARRAY, Array, Operand, is_array, read
from th2aten_cuda.signature import ParameterType


class Strided(NamedTuple):
    array: Array


def strided(x: Array) -> Strided:
    """Pass `x` to a raw kernel although it is not contiguous: the kernel is given its strides too.

    The kernel gets the address of the first element, and may reach from there to the last.

    >>> code = '''__global__ void clear(float* x, int step) {
    ...   x[threadIdx.x * step] = 0;
    ... }'''
    >>> column = torch.ones(2, 3)[:, 0]
    >>> ta.RawKernel(code, "clear")((1,), (2,), (ta.strided(column), column.stride(0)))
    >>> column
    tensor([0., 0.])
    """
    if not is_array(x):
        raise TypeError(f"strided: x must be {AN_ARRAY}, not {type(x).__name__}")
    return Strided(x)


class RawArgument(NamedTuple):
    name: str
    given: Any  # as it was passed, less ta.strided
    value: Any  # an Operand, a NumPy scalar, None, or an object of CuPy's such as a texture
    dtype: np.dtype | None = None  # of an array or a scalar, if C has a type to hold it against


def read_argument(kernel: str, name: str, given: Any, for_cupy: bool) -> RawArgument:
    """With `for_cupy`, what only CuPy knows how to pass is let through."""
    has_strides = isinstance(given, Strided)
    given = given.array if has_strides else given
    if isinstance(given, np.ndarray) and given.dtype.names and given.size == 1:
        given = given.flat[0]  # one record is a struct's value, as in CuPy
    if given is None:
        return RawArgument(name, None, None)
    if not is_array(given):
        if isinstance(given, np.generic):
            return RawArgument(name, given, given, given.dtype)
        if for_cupy and not isinstance(given, int | float):
            return RawArgument(name, given, given)
        scalar = np.asarray(complex_number(kernel, name, given))[()]  # the widest kind, as in CuPy
        return RawArgument(name, given, scalar, scalar.dtype)

    dtype = None
    if isinstance(given, np.ndarray) and given.dtype.names:
        operand = read(kernel, name, given[..., None].view(np.uint8))
    elif for_cupy and not isinstance(given, np.ndarray) and given.dtype not in FROM_NUMPY:
        shape, strides = (*given.shape, given.itemsize), (*given.strides, 1)
        as_bytes = layout_of("cupy", given.device.id, torch.uint8, shape, strides)
        operand = Operand(given, given.data.ptr, as_bytes)
    else:
        operand = read(kernel, name, given)
        dtype = NAMES[operand.layout.dtype].numpy
    if not (has_strides or operand.layout.is_contiguous):
        layout = operand.layout
        copy = f"{name}.contiguous()" if layout.library == "torch" else f"{name}.copy()"
        raise ValueError(
            f"{kernel}: {name} is not contiguous (shape {layout.shape}, strides {layout.strides}), "
            "and a raw kernel gets only its address, so it would use the wrong elements. Pass "
            f"{copy}, or ta.strided({name}) if the kernel is given the strides"
        )
    return RawArgument(name, given, operand, dtype)


def check_type(
    kernel: str, argument: RawArgument, parameter: ParameterType, for_cupy: bool
) -> None:
    """Refuse an argument whose bytes the parameter would read as something else."""
    name, given, value, dtype = argument
    is_pointer = value is None or isinstance(value, Operand)
    if not is_pointer and dtype is None:
        return  # one of CuPy's objects
    if is_pointer != parameter.pointer:
        if for_cupy and isinstance(value, np.int64 | np.uint64) and value > 1 << 32:
            return  # an address, such as x.data.ptr
        wanted = "a pointer" if parameter.pointer else "no pointer"
        what = "None" if given is None else f"a {type(given).__name__}"
        raise TypeError(f"{kernel}: `{name}` is {wanted}, so it cannot take {what}")
    item = parameter.item
    if dtype is None:
        return
    if is_pointer:
        if not _points_at(parameter, dtype):
            raise TypeError(
                f"{kernel}: `{name}` points at {item}, and would misread {dtype}; convert the "
                f"array to {item}, or view it as that if its bits are meant"
            )
    elif item is None or parameter.size != item.itemsize:  # a struct or a vector, as its bytes
        if dtype.itemsize != parameter.size:
            raise TypeError(
                f"{kernel}: `{name}` has {parameter.size} bytes, and would misread the "
                f"{dtype.itemsize} of {dtype}; pass a NumPy record of its size"
            )
    elif dtype != item and (
        item.kind not in "iub" or dtype.kind not in "iub" or dtype.itemsize < item.itemsize
    ):
        raise TypeError(f"{kernel}: `{name}` would misread {dtype}; pass np.{item}({given})")
    elif item.kind in "iub" and int(value.astype(item)) != int(value):
        raise TypeError(
            f"{kernel}: `{name}` is {item}, which cannot hold {given}; declare a type that can"
        )


def _points_at(parameter: ParameterType, dtype: np.dtype) -> bool:
    item = parameter.item
    if item is None or item == dtype:  # void and structs say nothing of what they point at
        return True
    if item.kind not in "iub":  # float* and float2* also read the parts of a complex64
        return dtype.kind == "c" and item == np.finfo(dtype).dtype
    if item == np.int8 or parameter.size > item.itemsize:  # char* and int4* move anything's bytes
        return True
    return dtype.kind in "iub" and dtype.itemsize == item.itemsize  # only the sign differs
