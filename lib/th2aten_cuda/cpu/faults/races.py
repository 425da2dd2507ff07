"""The message for a race, with the fix that fits it."""

import math
import re

from th2aten_cuda.cpu.faults.context import SUBSCRIPTS, VERBS, FaultContext, Message, coordinates
from th2aten_cuda.cpu.job import ATOMIC, READ, WRITE
from th2aten_cuda.diagnostics.user_code import UserCode
from th2aten_cuda.source import without_comments


def race_message(context: FaultContext) -> Message:
    access, other, region = context.fault.access, context.fault.other, context.region()
    element = context.place(region)[0] if region else "one place"
    text = context.did(other, f"{VERBS[other.action]} {element}")
    text += (
        f"\nand {context.did(access, f'{VERBS[access.action]} it, with no barrier between them')}"
    )
    line, one_line = context.text(access), len(set(context.lines)) == 1
    code = " ".join(UserCode(context.launch.name, context.launch.source).code.values())
    fenced = "__threadfence" in code
    updated = rf"\b{region and region.name}\b(?:{SUBSCRIPTS})?\s*(?:[-+|&^]=|\+\+|--)"
    once = one_line and region and len(re.findall(rf"\b{region.name}\b", line)) == 1
    both_write = access.action == other.action == WRITE
    if region and region.layout and (spill := _past_the_edge(context, region.layout.count)):
        fix = spill
    elif once and re.search(updated, line):
        fix = "Updates get lost. Use atomicAdd or its kin, or give each element one thread."
    elif both_write:
        fix = "Either may come last. Give each element one writer."
        if not one_line and region and region.space == "shared":
            fix += " If one is meant to come second, put __syncthreads() between the two."
    elif ATOMIC in (access.action, other.action) and one_line:
        fix = "An atomic is safe only among atomics. Use the value that it returns."
    elif access.block != other.block and (other.action, access.action) == (WRITE, ATOMIC):
        fix = "No barrier holds between blocks. Give it its first value before the launch."
    elif access.block != other.block and context.fault.value and not fenced:  # after an atomic
        fix = "No barrier holds between blocks. Use a second launch, or if an atomic says that "
        fix += "the value is ready, put __threadfence() between the write and that atomic."
    elif access.block != other.block:
        fix = "No barrier holds between blocks. Use an atomic, another array, or a second launch."
    elif _barrier_between(context) and re.search(r"\b(for|while|__device__)\b", code):
        fix = (
            "The barrier between these lines is not enough if they run twice, in a loop or in two "
            "calls of a function: a fast thread starts again while a slow one is at the later "
            "line. Put __syncthreads() after that line too."
        )
    elif access.thread // 32 == other.thread // 32 and re.search(r"volatile|__syncwarp", code):
        fix = (
            "A warp's lanes need not move in step, and `volatile` does not make them. Put "
            "__syncwarp() between each read and write, or __syncthreads() if other warps take part."
        )
    else:
        fix = "Either may come first. Put __syncthreads() between the two, where all threads pass."
        if one_line:
            fix = (
                "Either may come first. If the line runs twice, put __syncthreads() after it. "
                "Within one run of it, read into a variable, __syncthreads(), and then write."
            )
        if region and region.space != "shared" and math.prod(context.launch.grid) > 1:
            fix += (
                " If other blocks touch it too, no barrier helps: use an atomic, or another array."
            )
    if {access.action, other.action} == {READ, ATOMIC} and not one_line:
        fix += " For the value at this thread's own turn, use what the atomic returns."
    return Message("race", text, fix)


def _past_the_edge(context: FaultContext, count: int) -> str:
    """The advice, if both threads' index is row * width + column, and one's column is too large."""
    launch, places = context.launch, []
    for access in context.fault.access, context.fault.other:
        block = coordinates(access.block, launch.grid)
        thread = coordinates(access.thread, launch.block)
        places.append(([block[d] * launch.block[d] + thread[d] for d in range(2)], access))
    for across, down in (0, 1), (1, 0):
        (inside, _), (outside, culprit) = sorted(places, key=lambda place: place[0][across])
        rows = inside[down] - outside[down]
        width = (outside[across] - inside[across]) // rows if rows > 0 else 0
        indices = {at[down] * width + at[across] for at in (inside, outside)}
        if width > 1 and count % width == 0 and indices == {context.index}:
            return (
                f"A thread past the edge went on into the next row: {context.who(culprit)} has "
                f"column {outside[across]}, and a row has {width} elements. Guard the access with "
                "an `if` on both the row and the column."
            )
    return ""


def _barrier_between(context: FaultContext) -> bool:
    """Whether the text has a barrier between the two lines that were quoted."""
    if len(context.lines) < 2:
        return False
    (label, above), (same, below) = sorted(context.lines)
    lines = (context.source_lines.get((label, k), "") for k in range(above + 1, below))
    between = without_comments("\n".join(lines))
    return label == same and "__syncthreads" in between and "__global__" not in between
