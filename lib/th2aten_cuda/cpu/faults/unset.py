"""The messages for a value that was never set: where it came from, and what it changed."""

import math

from th2aten_cuda.cpu.faults.context import MATRIX_FIX, VERBS, FaultContext, Message
from th2aten_cuda.cpu.job import Fault

LOCAL_FIX = "In C, a variable holds garbage until it is given a value."


def unset_local(context: FaultContext, name: str = "", array: bool = False) -> Message:
    if not name:
        text = "a local variable is used before it is given a value."
        return _message(context, text, f"{LOCAL_FIX} Give each one a first value.")
    context.array = name
    what = f"an element of `{name}`" if array else f"`{name}`"
    text = context.did(context.fault.access, f"used {what} before giving it a value")
    if "fragment<" in context.text(context.fault.access):
        fix = "A fragment starts as garbage. Load it, or set it to 0 with `fill_fragment`."
        return _message(context, text, fix)
    example = "`= {}` sets a whole array to 0" if array else "a sum starts from 0"
    return _message(context, text, f"{LOCAL_FIX} Give it one where it is declared: {example}.")


def unset_shared(context: FaultContext) -> Message:
    access, returned, region = context.fault.access, context.fault.value, context.region()
    element = context.place(region)[0] if region else "shared memory"
    what = f"{VERBS[access.action]} {element}, which no thread of its block has written"
    fix = "Shared memory starts as garbage. Write each element, then __syncthreads(), then read."
    if returned:
        fix = (
            f"{returned} of the block's threads had returned before the barrier. If they were to "
            "write it, let them stay: guard their load with an `if`, in place of the `return`."
        )
    elif context.is_wmma_call:
        fix = MATRIX_FIX
    return _message(context, context.did(access, what), fix)


def unset_lane(context: FaultContext) -> Message:
    fault = context.fault
    threads, lane = math.prod(context.launch.block), fault.other.thread % 32
    if fault.other.thread >= threads:
        why = f"which does not exist in a block of {threads} threads"
        fix = "Use a block of whole warps, or take a lane's value only if that lane exists."
    elif not fault.value >> lane & 1:
        why = f"which is not in the mask {fault.value:#010x}"
        fix = "Take a lane's value only if that lane is in the mask, or let every lane take part."
    else:
        why = "which ended without making this call"
        fix = (
            "A shuffle gets values only from lanes that make it too. Let every lane reach it, "
            "outside any `if` and before any `return`, with a neutral value if it has none."
        )
    what = f"used a value shuffled from lane {lane}, {why}"
    return _message(context, context.did(fault.access, what), fix)


def unset_heap(context: FaultContext) -> Message:
    what = "allocated memory that is read before it is written"
    fix = "What malloc and new give holds garbage. Write it first."
    return _message(context, context.did(context.fault.access, what), fix)


def unset_global(context: FaultContext) -> Message:
    access, region = context.fault.access, context.region()
    element = context.place(region)[0] if region else "device memory"
    what = f"{VERBS[access.action]} {element}, which nothing has written"
    fix = "cudaMalloc leaves garbage, even if that is often 0. Use cudaMemset or cudaMemcpy first."
    return _message(context, context.did(access, what), fix)


def _message(context: FaultContext, text: str, fix: str) -> Message:
    return Message("uninitialized", f"{text}\n{_effect(context, context.related or Fault())}", fix)


def _effect(context: FaultContext, effect: Fault) -> str:
    if effect.code:
        return f"That leads {context.who(effect.access)} to a fault{context.quote(effect.access)}"
    other = FaultContext(effect, context.launch, context.kernel, context.regions, -1)
    if not effect.bytes or not (region := other.region()):
        return "That changes what the kernel prints."
    writer = f"{context.who(effect.access)} wrote{context.quote(effect.access)}"
    return f"That changes {other.place(region)[0]}, which {writer}"
