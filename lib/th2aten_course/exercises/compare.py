"""Says where a result differs from the reference."""

from collections.abc import Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import torch

from th2aten_check.closeness import mismatches
from th2aten_cuda.arrays.operands import is_array

RTOL, HALF_RTOL = 1e-5, {"float16": 2**-9, "bfloat16": 2**-6}


class Difference(NamedTuple):
    text: str
    name: str = ""  # of the output, or the key in a dict
    first: int = 0  # wrong element, in the flattened array
    wrong: int = 0  # how many elements
    mended: Any = None  # the result, with those elements put right


class Matcher(NamedTuple):
    """A NaN is close only to a NaN. `shown` has what to quote beside a wrong element."""

    rtol: Any = None
    atol: Any = 0
    shown: Mapping[str, Any] = {}
    flat: bool = False  # name an element as C would index it

    def compare(self, got: Any, want: Any, name: str) -> Difference | None:
        """The first difference between numbers, arrays, or tuples, lists and dicts of them."""
        if isinstance(want, dict):
            for key in want:
                if not isinstance(got, Mapping) or key not in got:
                    return Difference(f"{name} must be a dict with the key {key!r}.")
                if found := self.compare(got[key], want[key], f"{name}[{key!r}]"):
                    return found._replace(name=key)
            return None
        if isinstance(want, tuple | list) and not all(isinstance(w, str) for w in want):
            got = list(got) if is_array(got) and got.ndim and _is_number(want[0]) else got
            if not isinstance(got, tuple | list) or len(got) != len(want):
                kind = type(want).__name__
                return Difference(f"{name} must be a {kind} of {len(want)}, not {brief(got)}.")
            parts = (self.compare(got[k], want[k], f"{name}[{k}]") for k in range(len(want)))
            return next(filter(None, parts), None)
        if is_array(want) or _is_number(want):
            return self._compare_numbers(got, want, name)
        plain = [list(x) if isinstance(x, tuple) else x for x in (got, want)]
        same = not is_array(got) and plain[0] == plain[1]
        return None if same else Difference(f"{name} is {brief(got)} and should be {want!r}.")

    def _compare_numbers(self, result: Any, reference: Any, name: str) -> Difference | None:
        if not is_array(result) and not _is_number(result):
            kind = "an array" if is_array(reference) else "a number"
            kind = "True or False" if isinstance(reference, bool | np.bool_) else kind
            return Difference(f"{name} must be {kind}, not {brief(result)}.")
        got, want = numpy(result), numpy(reference)
        if got.shape != want.shape:
            return Difference(f"{name} has the shape {got.shape}, and should have {want.shape}.")
        dtype = str(getattr(result, "dtype", "")).removeprefix("torch.")
        exact = got.dtype.kind in "iub" or (want.dtype.kind in "iub" and not is_array(result))
        rtol = (0 if exact else HALF_RTOL.get(dtype, RTOL)) if self.rtol is None else self.rtol
        bad = np.flatnonzero(mismatches(got, want, rtol, self.atol).numpy())
        if not bad.size:
            return None

        def text(values: Any) -> str:
            value = np.broadcast_to(numpy(values), got.shape).flat[bad[0]]
            if value.dtype == np.uint32:
                return f"{value:#010x}"
            return f"{value.item():.7g}" if value.dtype.kind in "fc" else f"{value.item()!r}"

        fits = {key: x for key, x in self.shown.items() if broadcasts(x, got.shape)}
        given = ", ".join(f"{key} = {text(values)}" for key, values in fits.items())
        place = element(name, got.shape, bad[0], self.flat)
        message = f"{place} is {text(got)} and should be {text(want)}"
        message += f" ({given})." if given else "."
        message += f" Wrong: {bad.size:,} of {got.size:,} elements." if got.size > 1 else ""
        mended = got.astype(np.result_type(got, want))
        mended.flat[bad] = want.flat[bad]
        return Difference(message, name, int(bad[0]), bad.size, mended)


def element(name: str, shape: tuple[int, ...], index: Any, flat: bool = True) -> str:
    """As C would index it, with its row and column if it has any, or else as NumPy would."""
    if not shape:
        return name
    place = [int(k) for k in np.unravel_index(index, shape)]
    if not flat:
        return f"{name}{place}"
    return f"{name}[{index}]" + (" (row {}, column {})".format(*place) if len(shape) == 2 else "")


def broadcasts(values: Any, shape: tuple[int, ...]) -> bool:
    try:
        return np.broadcast_to(numpy(values), shape).dtype.kind in "biufc"
    except ValueError:
        return False


def _is_number(value: Any) -> bool:
    return isinstance(value, Number | np.bool_)


def numpy(value: Any) -> np.ndarray:
    if isinstance(value, torch.Tensor):
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    array = np.asarray(value)
    return array.astype(float) if array.dtype == object and _is_number(value) else array


def brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 100 else text[:99] + "…"
