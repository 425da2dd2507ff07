"""What each argument held before and after a launch, and which of its elements are amiss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from th2aten_cuda.launch import Buffer
from th2aten_cuda.simulator.replay import CannotShow
from th2aten_cuda.simulator.viewer.arrays import KernelArray
from th2aten_cuda.simulator.viewer.events import Rerun

RTOL, HALF_RTOL = 1e-4, 2e-2
_no_offsets = partial(np.zeros, 0, np.int64)


@dataclass
class Contents:
    """The first three have an entry for each element of memory."""

    before: np.ndarray  # bits
    after: np.ndarray
    writers: np.ndarray  # 1 + the last writer's number in the grid, or 0
    is_only_written: bool = False
    missed: np.ndarray = field(default_factory=_no_offsets)  # offsets that were never written
    wrong: np.ndarray = field(default_factory=_no_offsets)
    wanted: np.ndarray = field(default_factory=_no_offsets)  # a value for each of `wrong`


def contents_of(
    rerun: Rerun, writers: list[np.ndarray], expected: Any, rtol: Any, atol: Any
) -> list[Contents]:
    """One for each argument, just after a run. A launch that was stopped has nothing amiss yet."""
    sandbox, snapshot = rerun.sandbox, rerun.replay.snapshot
    assert snapshot
    arrays, found = rerun.arrays[: len(writers)], []
    for array, before, written in zip(arrays, snapshot.contents, writers, strict=True):
        after = sandbox.arena.ravel()[array.region.begin - sandbox.base :][: array.region.size]
        found.append(Contents(array.bits_in(before), array.bits_in(after).copy(), written))
    outputs = _outputs(rerun, found)
    wanted = _by_argument(expected, arrays, outputs, rerun.launch.title)
    for k, want in wanted.items():
        _compare(arrays[k], found[k], want, rtol, atol)
    for k in {*outputs, *wanted}:
        found[k].is_only_written = k in outputs and k not in rerun.outcome.read
        offsets = arrays[k].offsets.ravel()
        if rerun.replay.stopped:
            found[k].wrong = found[k].wanted = _no_offsets()
        elif k in outputs:
            found[k].missed = offsets[found[k].writers[offsets - arrays[k].low] == 0]
    return found


def _outputs(rerun: Rerun, found: list[Contents]) -> list[int]:
    """The arguments that are written, or that could be and are not even read."""
    buffers = [field for field in rerun.launch.given if isinstance(field, Buffer)]
    begins = [array.region.begin for array in rerun.arrays]
    return [
        k
        for k, (buffer, contents) in enumerate(zip(buffers, found, strict=True))
        if begins.index(begins[k]) == k  # an array that is passed twice goes by its first name
        and (contents.writers.any() or (buffer.written and k not in rerun.outcome.read))
    ]


def _by_argument(
    expected: Any, arrays: list[KernelArray], outputs: list[int], title: str
) -> dict[int, Any]:
    names = [array.name for array in arrays]
    if expected is None:
        return {}
    if not isinstance(expected, Mapping):
        if len(outputs) != 1:
            example = names[outputs[0]] if outputs else names[0] if names else "y"
            raise ValueError(
                f"view: {title} has {len(outputs)} outputs, so name the one that is meant, as in "
                f"expected={{{example!r}: ...}}"
            )
        return {outputs[0]: expected}
    for name in expected.keys() - set(names):
        raise ValueError(f"view: {title} has no argument {name!r}. It has: {', '.join(names)}")
    return {names.index(name): want for name, want in expected.items()}


def _compare(array: KernelArray, contents: Contents, expected: Any, rtol: Any, atol: Any) -> None:
    if isinstance(expected, torch.Tensor):
        expected = expected.float() if expected.dtype == torch.bfloat16 else expected
        expected = expected.numpy(force=True)
    want, offsets = np.asarray(expected), array.offsets
    if not np.can_cast(want.dtype, np.complex128, "same_kind"):
        raise TypeError(f"view: expected must hold numbers, not {want.dtype}")
    if array.dtype is None or array.item > 8:
        raise CannotShow(f"view: the values of {array.name} are of a type that it cannot compare")
    if want.size not in (1, offsets.size):
        raise ValueError(
            f"view: expected has the shape {want.shape}, and {array.name} has {array.shape}"
        )
    want = np.resize(want, offsets.shape)
    got = contents.after[offsets - array.low].view(array.dtype)
    if array.dtype.kind in "iub" and not np.any(rtol) and not np.any(atol):
        is_wrong = got != want
    else:
        exact = want.astype(np.complex128)
        if rtol is None:
            rtol = HALF_RTOL if array.item == 2 else RTOL
        if atol is None:  # a sum that nearly cancels has the error of a typical one
            sizes = abs(exact[np.isfinite(exact)])
            atol = rtol * np.median(sizes) if sizes.size else 0
        with np.errstate(invalid="ignore"):
            is_wrong = ~np.isclose(got.astype(np.complex128), exact, rtol, atol, equal_nan=True)
        if array.dtype == np.float32:  # so that it is shown with as many digits
            want = exact.real.astype(np.float32)
    contents.wrong, contents.wanted = offsets[is_wrong], want[is_wrong]
