"""What the runtime found, in words."""

import ctypes
import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

from th2aten_cuda.cpu.assembly import indexed
from th2aten_cuda.cpu.faults.context import MATRIX_FIX, VERBS, FaultContext, Message
from th2aten_cuda.cpu.faults.error import IndexFault, KernelFault
from th2aten_cuda.cpu.faults.races import race_message
from th2aten_cuda.cpu.faults.unset import (
    unset_global,
    unset_heap,
    unset_lane,
    unset_local,
    unset_shared,
)
from th2aten_cuda.cpu.job import Fault, FaultCode, Region
from th2aten_cuda.cpu.program import Program
from th2aten_cuda.launch import Launch


def explain(
    fault: Fault,
    launch: Launch,
    kernel: Program,
    regions: Sequence[Region],
    element: int = -1,
    related: Fault | None = None,
) -> KernelFault:
    context = FaultContext(fault, launch, kernel, regions, element)
    context.related = related
    message = MESSAGES[FaultCode(fault.code)](context)
    if related and related.code == FaultCode.SIGNED_OVERFLOW:
        message = _after_overflow(context, message, related)
    return _error(context, message)


def explain_unset_local(
    name: str,
    array: bool,
    fault: Fault,
    launch: Launch,
    kernel: Program,
    regions: Sequence[Region],
    effect: Fault,
) -> KernelFault:
    context = FaultContext(fault, launch, kernel, regions, -1)
    context.related = effect
    return _error(context, unset_local(context, name, array))


def _error(context: FaultContext, message: Message) -> KernelFault:
    kind, text, fix = message
    whole = f"{kind} in {context.launch.title}. {text[0].upper()}{text[1:]}\n{fix}".strip()
    error = (IndexFault if context.fault.code == FaultCode.BAD_INDEX else KernelFault)(whole, kind)
    error.array, error.index, error.lines = context.array, context.index, context.lines
    error.fix, error.address, error.sides = fix, context.fault.address, context.sides
    return error


def warn_of(warning: Fault, launch: Launch, kernel: Program, regions: Sequence[Region]) -> None:
    """Something that the CPU carried out, and a GPU would not, or not with this result."""
    if (kernel, warning.code) not in _warned:
        _warned.add((kernel, warning.code))
        warnings.warn(str(explain(warning, launch, kernel, regions)), stacklevel=5)


_warned: set[tuple[Program, int]] = set()


def _out_of_bounds(context: FaultContext) -> Message:
    access, region = context.fault.access, context.region()
    what = f"the address {context.fault.address:#x}, which is in none of its arrays"
    fix = "Check how this line's index or pointer is worked out."
    if region:
        what = "{}, but {}".format(*context.place(region))
        near = region.distance(context.fault.address) <= max(region.size, 1 << 14)
        each = context.fault.bytes // region.layout.itemsize if region.layout else 1
        if region.stray:
            fix = region.stray[1]
        elif region.begin == context.kernel.dynamic_shared:
            fix = "An `extern` array gets its size at the launch, in bytes: from shared_mem=, or "
            fix += "from a third value in <<<...>>>."
        elif context.is_wmma_call:
            fix = MATRIX_FIX
        elif region.space == "shared":
            fix = "Check the index against the array's size. Each block has its own, from 0."
        elif 0 < region.begin - context.fault.address <= max(region.size, 1 << 14):
            fix = "Keep the index inside the array. In C, a negative one does not wrap around."
        elif near and each > 1:
            fix = f"This access moves {each} elements at once. It needs a guard for all of them."
        elif near and re.search(r"\bif\s*\(.*<", context.text(access)):
            fix = "Keep the index inside the array. The guard on this line lets it through."
        elif near:
            fix = "Keep the index inside the array, as with a guard `if (i < n)` before this line."
    return Message("out-of-bounds", context.did(access, f"{VERBS[access.action]} {what}"), fix)


def _bad_index(context: FaultContext) -> Message:
    fault = context.fault
    same = [r for r in context.regions if r.layout and r.first == fault.address]
    region = next((r for r in same if not 0 <= fault.value < r.layout.count), same[0])  # type: ignore[union-attr]
    context.array, context.index, count = region.name, fault.value, region.layout.count  # type: ignore[union-attr]
    what = f"used {region.name}[{fault.value}], but {region.name} has {count} elements"
    return Message(
        "out-of-bounds", context.did(fault.access, what), "Guard the index, or lower size=."
    )


def _local_index(context: FaultContext) -> Message:
    fault, context.index = context.fault, context.fault.value
    names = indexed(context.text(fault.access), fault.address)  # the address holds the column
    context.array = names.pop() if len(names) == 1 else None
    where = f"{context.array}, which has" if context.array else "an array of"
    what = f"used the index {fault.value} in {where} {fault.bytes} elements"
    return Message(
        "out-of-bounds", context.did(fault.access, what), f"Keep it from 0 to {fault.bytes - 1}."
    )


def _misaligned(context: FaultContext) -> Message:
    fault, region = context.fault, context.region()
    where = context.place(region)[0] if region else f"the address {fault.address:#x}"
    what = f"accessed {where} as a type that must start on a multiple of {fault.bytes} bytes, "
    what += f"and it starts {fault.address % fault.bytes} past one"
    fix = 'A GPU stops with "misaligned address". Move single elements there, or align the array.'
    return Message("misaligned", context.did(fault.access, what), fix)


def _division(context: FaultContext) -> Message:
    fix = "A GPU goes on with a meaningless value. Test the divisor first."
    return Message(
        "arithmetic", context.did(context.fault.access, "divided an integer by zero"), fix
    )


def _other_barrier(context: FaultContext) -> Message:
    first = context.did(context.fault.other, "waits at one barrier")
    text = f"{first}\nwhile {context.did(context.fault.access, 'waits at another')}"
    fix = "A block's threads must meet at the same one. Move it out of the `if`, or if it is in a "
    return Message("barrier", text, fix + "loop, give every thread the same number of turns.")


def _absent_lane(context: FaultContext) -> Message:
    access, other, mask = context.fault.access, context.fault.other, f"{context.fault.value:#010x}"
    fix = "A mask must name exactly the lanes that make the call. Or let all of them make it."
    if access.thread == other.thread:
        return Message(
            "barrier", context.did(access, f"gave the mask {mask}, which leaves itself out"), fix
        )
    fix = (
        "Every lane of the mask must make this call, and a shuffle gets values only from those "
        "that do. Move it out of the `if`, or leave lanes that have no part in it out of the mask."
    )
    first = context.did(access, f"waits for the lanes of the mask {mask}")
    return Message(
        "barrier", f"{first}\nbut {context.did(other, 'never comes, as it waits here')}", fix
    )


def _row_index(context: FaultContext) -> Message:
    fault, region = context.fault, context.region()
    assert region
    lands = context.place(region)[0]
    what = f"used the inner index {fault.value} in {region.name}, whose rows have {fault.bytes} "
    what += f"elements, and so {VERBS[fault.access.action]} {lands}"
    fix = f"Keep that index from 0 to {fault.bytes - 1}, or make the rows longer."
    return Message("out-of-bounds", context.did(fault.access, what), fix)


def _after_overflow(context: FaultContext, message: Message, overflow: Fault) -> Message:
    left = ctypes.c_int64(overflow.address).value
    sum_ = f"{left:,} {chr(overflow.bytes)} {overflow.value:,}"
    text = f"Before that came a signed overflow: {sum_} does not fit an int"
    fix = "An int ends at 2,147,483,647. Work the index out in 64 bits: cast one operand to size_t."
    return Message(message.kind, f"{message.text}\n{text}{context.quote(overflow.access)}", fix)


def _fixed(kind: str, what: str, fix: str = "") -> Any:
    def message(context: FaultContext) -> Message:
        fault = context.fault
        sizes = {
            "value": fault.value,
            "bits": 8 * fault.bytes,
            "kb": math.floor(fault.value / 1024),
        }
        return Message(kind, context.did(fault.access, what.format(**sizes)), fix)

    return message


WMMA_RULES = (  # as in include/runtime.h
    _fixed(
        "barrier",
        "called a wmma function in a warp of only {value} threads",
        "All 32 lanes must call it. Launch whole warps, and let no lane return before it.",
    ),
    _fixed(
        "misaligned",
        "gave a wmma function a matrix that begins {value} bytes past a multiple of 16",
        "CUDA asks for a multiple of 32 bytes. Begin each tile at a multiple of 16 elements.",
    ),
    _fixed(
        "misaligned",
        "gave a wmma function rows or columns that are {value} elements apart",
        "`ldm` must be a multiple of 16 bytes: 8 halves or 4 floats. Pad the matrix.",
    ),
)
MESSAGES = {
    FaultCode.WMMA: lambda context: WMMA_RULES[context.fault.address](context),
    FaultCode.OUT_OF_BOUNDS: _out_of_bounds,
    FaultCode.BAD_INDEX: _bad_index,
    FaultCode.LOCAL_INDEX: _local_index,
    FaultCode.MISALIGNED: _misaligned,
    FaultCode.DIVISION: _division,
    FaultCode.OTHER_BARRIER: _other_barrier,
    FaultCode.ABSENT_LANE: _absent_lane,
    FaultCode.RACE: race_message,
    FaultCode.ROW_INDEX: _row_index,
    FaultCode.UNSET_LOCAL: unset_local,
    FaultCode.UNSET_SHARED: unset_shared,
    FaultCode.UNSET_LANE: unset_lane,
    FaultCode.UNSET_HEAP: unset_heap,
    FaultCode.UNSET_GLOBAL: unset_global,
    FaultCode.TOO_LONG: _fixed(
        "endless", "was still running after {value:,} steps", "Look for a loop that never ends."
    ),
    FaultCode.ASSERTION: _fixed("assertion", "failed an assert"),
    FaultCode.LOCAL_OVERRUN: _fixed(
        "out-of-bounds", "wrote {value:,} bytes at once into a local variable that is smaller"
    ),
    FaultCode.BAD_FREE: _fixed(
        "out-of-bounds",
        "freed what is no block of the heap",
        "Free only what this kernel's malloc or new gave, and only once.",
    ),
    FaultCode.NO_RETURN: _fixed(
        "no-return", "left a function without returning a value", "Return one on every path."
    ),
    FaultCode.STACK: _fixed(
        "stack-overflow",
        "used up its {kb:,} KB of stack",
        "Look for a recursion that does not end, or a very large local array.",
    ),
    FaultCode.CRASH: _fixed(
        "crash",
        "crashed, and was stopped",
        "Look for a pointer that runs off a local array, or a printf whose %s is given a number.",
    ),
    FaultCode.CAST_OVERFLOW: _fixed(
        "arithmetic",
        "cast a float that does not fit to an integer of {bits} bits. A GPU gives {value}, and "
        "this compiler does not",
        "Clamp the float first.",
    ),
    FaultCode.SHIFT_OVERFLOW: _fixed(
        "arithmetic",
        "shifted an integer of {bits} bits by {value}",
        "C++ leaves the result open, though a GPU shifts every bit out. Treat that case apart.",
    ),
}
