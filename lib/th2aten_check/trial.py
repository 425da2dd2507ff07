"""One call of the candidate, held against one of the reference."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from th2aten_check.closeness import Judge, require_sound_reference, show
from th2aten_check.guards import Guarded, GuardedAllocations, poisoned, raw
from th2aten_check.plan import Plan
from th2aten_check.reference import Unchecked, consult, describe, on_host, parts, require_room
from th2aten_check.sample import Sample
from th2aten_check.watch import NotSimulated, Watch
from th2aten_cuda.arrays.dtypes import dtype_name
from th2aten_cuda.cpu.faults import FAULT_KINDS, KernelFault
from th2aten_cuda.simulator import TooLarge


class DeviceLost(Exception):
    """A kernel faulted, and CUDA takes no more work from this process. Holds (sample, message)."""


@dataclass(frozen=True)
class Fault:
    """What was seen. The diagnosis says why."""

    kind: str
    detail: str
    index: tuple[int, ...] | None = None
    got: Any = None  # for wrong values: every wrong element, and what each should be
    expected: Any = None
    operands: tuple[Tensor, ...] = ()  # the input elements at `index`, if the shapes line up


def shares(x: Any, tensors: Iterable[Tensor]) -> bool:
    """Whether `x` starts in the storage of one of `tensors`."""
    storages = [other.untyped_storage() for other in tensors]
    return isinstance(x, Tensor) and any(
        0 <= x.untyped_storage().data_ptr() - s.data_ptr() < s.nbytes() for s in storages
    )


def wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def call(
    op: Callable[[], Any], device: str, sample: Sample, watch: Watch
) -> tuple[Any, Fault | None]:
    """The result of a call of the candidate, or the fault that it ended in."""
    simulator = watch.over(sample) if device == "cpu" else nullcontext()
    try:
        wait(device)
        with simulator, GuardedAllocations() as allocations:
            result = op()
        wait(device)
    except KernelFault as fault:
        return None, Fault(fault.kind if fault.kind in FAULT_KINDS else "raises", str(fault))
    except TooLarge as error:
        return None, Fault("endless", str(error))
    except NotSimulated:
        return None, Fault("again", "")
    except Exception as error:
        try:
            wait(device)
        except RuntimeError:
            raise DeviceLost(sample, describe(error)) from error
        refusal = isinstance(error, TypeError | ValueError | NotImplementedError)
        return None, Fault("refuses" if refusal else "raises", describe(error))
    if (offset := allocations.overrun()) is not None:
        detail = f"it wrote at offset {offset}, past a tensor it allocated"
        return None, Fault("writes outside", detail)
    return result, None


def attempt(plan: Plan, sample: Sample, shift: int = 0) -> Fault | None:
    """Call the candidate on `sample`, and return the first thing that is wrong."""
    if sample.size > 20_000 and not plan.pointwise and not plan.predicate:
        require_room(plan, [tuple(x.shape) for x in sample.values])
    expected, copies = consult(plan, sample.values)
    pairs = enumerate(
        zip(sample.values[: 1 if sample.same else None], sample.layouts, strict=False)
    )
    buffers = {f"input {k}": Guarded(x, layout, plan.device, shift + k) for k, (x, layout) in pairs}
    inputs = [buffer.tensor for buffer in buffers.values()]
    inputs *= len(sample.values) // len(inputs)
    output, keywords = None, {}
    if sample.out or (plan.out and plan.out.default is plan.out.empty):
        if len(expected) > 1 or not isinstance(expected[0], Tensor):
            raise Unchecked("out= is tried only where the result is one tensor")
        layout = sample.out if sample.out and expected[0].ndim else "contiguous"
        buffers["out"] = Guarded(poisoned(expected[0]), layout, plan.device, shift - 1)
        output = keywords["out"] = buffers["out"].tensor
    elif plan.target is not None:
        output = inputs[plan.target]
        if mismatch([output], expected):
            raise Unchecked("the reference's result does not fit into the input")

    run = partial(plan.candidate, *inputs, **keywords)
    kept = []
    if sample.earlier:
        for buffer, x in zip(buffers.values(), sample.earlier, strict=False):
            buffer.fill(x)
        first = parts(call(run, plan.device, sample, plan.watch)[0])
        owned = [x for x in first if isinstance(x, Tensor) and x.device.type == plan.device]
        kept = [(x, raw(x)) for x in owned if not shares(x, [b.tensor for b in buffers.values()])]
        for buffer in buffers.values():
            buffer.buffer.copy_(buffer.before)
    result, fault = call(run, plan.device, sample, plan.watch)
    if fault:
        return attempt(plan, sample, shift) if fault.kind == "again" else fault
    if not all(torch.equal(raw(x), before) for x, before in kept):
        return Fault("keeps state", "it changed the result of the call before")

    for name, buffer in buffers.items():
        index, offset = buffer.writes()
        if offset is not None:
            return Fault("writes outside", f"it wrote at offset {offset}, outside {name}")
        if index is not None and buffer.tensor is not output:
            return Fault("changes input", f"{name} was changed at {index}", tuple(index))
    results = parts(output if result is None else result)
    if fault := mismatch(results, expected):
        return fault
    if output is not None and not shares(results[0], [output]):
        return Fault("ignores out" if keywords else "not in place", "it returned a new tensor")
    for k, (got, right) in enumerate(zip(results, expected, strict=True)):
        if fault := wrong_values(plan, sample, got if output is None else output, expected, k):
            return fault
        if output is None and sample.size and shares(got, inputs) and not shares(right, copies):
            return Fault("alias", "the result shares memory with an input")
    return None


def mismatch(results: Sequence[Any], expected: Sequence[Any]) -> Fault | None:
    """A difference in anything but the values."""
    if len(results) != len(expected):
        return Fault("type", f"got {len(results)} result(s), expected {len(expected)}")
    for got, right in zip(results, expected, strict=True):
        if not isinstance(got, Tensor if isinstance(right, Tensor) else type(right)):
            return Fault("type", f"got {type(got).__name__}, expected {type(right).__name__}")
        for aspect in ("device", "dtype", "shape") if isinstance(right, Tensor) else ():
            if (ours := getattr(got, aspect)) != (theirs := getattr(right, aspect)):
                return Fault(
                    aspect, f"got {aspect} {dtype_name(ours)}, expected {dtype_name(theirs)}"
                )
    return None


def wrong_values(
    plan: Plan, sample: Sample, result: Any, expected: Sequence[Any], k: int
) -> Fault | None:
    got, right = (on_host(x, sample.precision) for x in (result, expected[k]))
    wrong = Judge(plan, sample, k, right).wrong(got)
    if not wrong.any():
        return None
    if sample.band or sample.subnormal:
        require_sound_reference(plan, sample)
    index = tuple(wrong.nonzero()[0].tolist())
    lined_up = torch.broadcast_tensors(*sample.values) if plan.pointwise else ()
    operands = tuple(x[index] for x in lined_up if x.shape == right.shape)
    ours, theirs = (show(x[index]) for x in (got, right))
    detail = f"result {k}: " if len(expected) > 1 else ""
    if plan.gradients:
        floats = [j for j, x in enumerate(sample.values) if x.is_floating_point()]
        detail = f"gradient of input {floats[k]}: "
    detail += f"at {list(index)}, " if index else ""
    detail += f"got {ours}, expected {theirs}"
    detail += f" from {', '.join(map(show, operands))}" if operands else ""
    detail += f" ({int(wrong.sum()):,} of {wrong.numel():,} wrong)" if wrong.numel() > 1 else ""
    return Fault("values", detail, index, got[wrong], right[wrong], operands)
