"""Calls the candidate on one sample, and compares its result with the reference's."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from th2aten_check.closeness import describe_mismatch, first_index, type_mismatch
from th2aten_check.guards import POISON, GuardedAllocations, GuardedBuffer, filled, raw_bytes
from th2aten_check.inputs import floating
from th2aten_check.plan import Plan, Unchecked, describe
from th2aten_check.reference import (
    as_list,
    call_reference,
    require_linear_memory,
    to_cpu,
)
from th2aten_check.sample import Sample
from th2aten_check.tolerance import Comparator, require_accurate_reference
from th2aten_cuda.cpu.faults import FAULT_KINDS, KernelFault
from th2aten_cuda.cpu.sanitizer import step_limit

# On the CPU, a block that takes more steps than this, on up to so many elements, is endless.
MAX_STEPS, SMALL = 2**25, 2000


class DeviceLost(Exception):
    """A kernel faulted, and CUDA takes no more work from this process. Holds (sample, message)."""


@dataclass(frozen=True)
class Symptom:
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
    op: Callable[[], Any], device: str, sample: Sample, empty: int = POISON
) -> tuple[Any, Symptom | None]:
    """The result of a call of the candidate, or what went wrong in it."""
    limit = step_limit(MAX_STEPS) if sample.size <= SMALL else nullcontext()
    try:
        wait(device)
        with limit, GuardedAllocations(empty) as allocations:
            result = op()
        wait(device)
    except KernelFault as fault:
        known = fault.kind in (*FAULT_KINDS, "endless")
        return None, Symptom(fault.kind if known else "raises", str(fault))
    except Exception as error:
        try:
            wait(device)
        except RuntimeError:
            raise DeviceLost(sample, describe(error)) from error
        refusal = isinstance(error, TypeError | ValueError | NotImplementedError)
        return None, Symptom("refuses" if refusal else "raises", describe(error))
    if (offset := allocations.overrun()) is not None:
        detail = f"it wrote at offset {offset}, past a tensor it allocated"
        return None, Symptom("writes outside", detail)
    return result, None


def run_sample(plan: Plan, sample: Sample, shift: int = 0) -> Symptom | None:
    """Call the candidate on `sample`, and return the first thing that is wrong."""
    if sample.size > 20_000 and not (plan.pointwise or plan.predicate or plan.shapes):
        require_linear_memory(plan, [tuple(x.shape) for x in sample.values])
    expected, copies = call_reference(plan, sample.values)
    pairs = enumerate(
        zip(sample.values[: 1 if sample.same else None], sample.layouts, strict=False)
    )
    buffers = {
        f"input {k}": GuardedBuffer(x, layout, plan.device, shift + k) for k, (x, layout) in pairs
    }
    inputs = [buffer.tensor for buffer in buffers.values()]
    inputs *= len(sample.values) // len(inputs)
    output, keywords = None, {}
    if sample.out or (plan.out and plan.out.default is plan.out.empty):
        if len(expected) > 1 or not isinstance(expected[0], Tensor):
            raise Unchecked("out= is tried only where the result is one tensor")
        layout = sample.out if sample.out and expected[0].ndim else "contiguous"
        buffers["out"] = GuardedBuffer(
            filled(expected[0], plan.empty), layout, plan.device, shift - 1
        )
        output = keywords["out"] = buffers["out"].tensor
    elif plan.target is not None:
        output = inputs[plan.target]
        if type_mismatch([output], expected):
            raise Unchecked("the reference's result does not fit into the input")

    run = partial(plan.candidate, *inputs, **keywords)
    kept = []
    if sample.earlier:
        for buffer, x in zip(buffers.values(), sample.earlier, strict=False):
            buffer.fill(x)
        first = as_list(call(run, plan.device, sample)[0])
        owned = [x for x in first if isinstance(x, Tensor) and x.device.type == plan.device]
        kept = [
            (x, raw_bytes(x)) for x in owned if not shares(x, [b.tensor for b in buffers.values()])
        ]
        for buffer in buffers.values():
            buffer.buffer.copy_(buffer.before)
    result, symptom = call(run, plan.device, sample, plan.empty)
    if symptom:
        return symptom
    if not all(torch.equal(raw_bytes(x), before) for x, before in kept):
        return Symptom("keeps state", "it changed the result of the call before")

    for name, buffer in buffers.items():
        index, offset = buffer.writes()
        if offset is not None:
            return Symptom("writes outside", f"it wrote at offset {offset}, outside {name}")
        if index is not None and buffer.tensor is not output:
            return Symptom("changes input", f"{name} was changed at {index}", tuple(index))
    results = as_list(output if result is None else result)
    if mismatch := type_mismatch(results, expected):
        return Symptom(*mismatch)
    if output is not None and not shares(results[0], [output]):
        return Symptom("ignores out" if keywords else "not in place", "it returned a new tensor")
    for k, (got, right) in enumerate(zip(results, expected, strict=True)):
        if symptom := wrong_values(plan, sample, got if output is None else output, expected, k):
            return symptom
        if output is None and sample.size and shares(got, inputs) and not shares(right, copies):
            return Symptom("alias", "the result shares memory with an input")
    return None


def wrong_values(
    plan: Plan, sample: Sample, result: Any, expected: Sequence[Any], k: int
) -> Symptom | None:
    got, right = (to_cpu(x, sample.precision) for x in (result, expected[k]))
    wrong = Comparator(plan, sample, k, right).wrong(got)
    if not wrong.any():
        return None
    if sample.band or sample.subnormal:
        require_accurate_reference(plan, sample)
    index = first_index(wrong)
    lined_up = torch.broadcast_tensors(*sample.values) if plan.pointwise else ()
    operands = tuple(x[index] for x in lined_up if x.shape == right.shape)
    detail = f"result {k}: " if len(expected) > 1 else ""
    if plan.gradients:
        floats = [j for j, x in enumerate(sample.values) if floating(x)]
        detail = f"gradient of input {floats[k]}: "
    detail += describe_mismatch(got, right, wrong, operands)
    return Symptom("values", detail, index, got[wrong], right[wrong], operands)
