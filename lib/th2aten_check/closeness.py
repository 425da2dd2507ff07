"""Compares two results: their types, and then their elements within a tolerance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from th2aten_check.inputs import floating
from th2aten_cuda.arrays.dtypes import dtype_name

# (rtol, atol). They are torch.testing's, except for float64, where its 1e-7 lets expf pass for exp.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-10, 1e-10),
}
TOLERANCES |= {dtype.to_complex(): TOLERANCES[dtype] for dtype in (torch.float32, torch.float64)}


def as_tensor(x: Any) -> Tensor:
    """A tensor, an array or a number as a tensor. A Python float becomes a float64."""
    return x if isinstance(x, Tensor) else torch.from_numpy(np.array(x))


def mismatches(got: Any, expected: Any, rtol: Any = None, atol: Any = None) -> Tensor:
    """A mask of the elements of `got` that are not close to `expected`. NaN equals NaN.

    The tolerances may be arrays. They default to those of `got`'s dtype, and to 0 for integers.
    """
    got, expected = as_tensor(got), as_tensor(expected)
    defaults = TOLERANCES.get(got.dtype.to_real(), (0, 0))
    rtol, atol = (
        as_tensor(default if given is None else given).to(got.device)
        for given, default in zip((rtol, atol), defaults, strict=True)
    )
    integers = not (floating(got) or floating(expected))
    if integers and not (rtol.any() or atol.any()):  # a double holds only 53 of their bits
        return (got.long() != expected.long()) | (got.double() != expected.double())
    wide = torch.complex128 if got.is_complex() or expected.is_complex() else torch.float64
    got, expected = got.to(wide), expected.to(wide)
    error = (got - expected).abs()
    close = (error <= atol + rtol * expected.abs()) & error.isfinite()
    return ~(close | (got == expected) | (got.isnan() & expected.isnan()))


def type_mismatch(results: Sequence[Any], expected: Sequence[Any]) -> tuple[str, str] | None:
    """The first difference in anything but the values: its kind, and a description."""
    if len(results) != len(expected):
        return "type", f"got {len(results)} result(s), expected {len(expected)}"
    for got, right in zip(results, expected, strict=True):
        if not isinstance(got, Tensor if isinstance(right, Tensor) else type(right)):
            return "type", f"got {type(got).__name__}, expected {type(right).__name__}"
        for aspect in ("device", "dtype", "shape") if isinstance(right, Tensor) else ():
            if (ours := getattr(got, aspect)) != (theirs := getattr(right, aspect)):
                return aspect, f"got {aspect} {dtype_name(ours)}, expected {dtype_name(theirs)}"
    return None


def difference(got: Tensor, expected: Tensor, rtol: Any = None, atol: Any = None) -> str:
    """How two tensors of any size differ, or "" if they are close."""
    if found := type_mismatch([got], [expected]):
        return found[1]
    pairs = zip(chunks(got), chunks(expected), strict=True)
    wrong = torch.cat([mismatches(*pair, rtol, atol) for pair in pairs]).view(got.shape)
    return describe_mismatch(got, expected, wrong) if wrong.any() else ""


def chunks(x: Tensor) -> tuple[Tensor, ...]:
    """`x` in flat pieces, so that temporaries stay small, and on a CPU stay in the cache."""
    return x.flatten().split(2**16 if x.is_cpu else 2**21)


def first_index(mask: Tensor) -> tuple[int, ...]:
    first = int(mask.flatten().view(torch.uint8).argmax())
    return tuple(map(int, np.unravel_index(first, mask.shape)))


def describe_mismatch(
    got: Tensor, expected: Tensor, wrong: Tensor, operands: Sequence[Tensor] = ()
) -> str:
    """The first wrong element, the `operands` that it came from, and how many are wrong."""
    index = first_index(wrong)
    text = f"at {list(index)}, " if index else ""
    text += f"got {format_element(got[index])}, expected {format_element(expected[index])}"
    if operands:
        text += f" from {', '.join(map(format_element, operands))}"
    if wrong.numel() > 1:
        text += f" ({int(wrong.count_nonzero()):,} of {wrong.numel():,} wrong)"
    return text


def format_element(x: Tensor) -> str:
    """With enough digits to tell it from its neighbours."""
    digits = {4: 9, 8: 17}.get(x.dtype.to_real().itemsize, 5)
    return f"{x.item():.{digits}g}" if floating(x) else str(x.item())


def widened(x: Tensor) -> Tensor:
    """Floats as float64 or complex128, and integers as they are."""
    return x.to(torch.promote_types(x.dtype, torch.float64)) if floating(x) else x


def magnitude(x: Tensor) -> Tensor:
    """Floats without their signs, so that no sum of them cancels."""
    return x.abs().to(x.dtype) if floating(x) else x


def largest(x: Tensor) -> float:
    """The greatest finite magnitude."""
    return float(x.abs().nan_to_num(0, 0).max()) if x.numel() else 0


def summation_error(dtype: torch.dtype, result: Any, terms: Any, roundings: float) -> Any:
    """What the order of a sum may change, if the magnitudes of its terms add up to `terms`.

    16-bit floats get float32's allowance, since that is what they should be summed in.
    """
    wide = torch.promote_types(dtype, torch.float32)
    return TOLERANCES[wide][0] * terms + torch.finfo(wide).eps * roundings * result
