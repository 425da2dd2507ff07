"""Which elements a kernel wrote, and with which thread."""

import math

from th2aten_course.exercises.compare import Difference, element
from th2aten_course.exercises.feedback import WrongAnswer
from th2aten_course.exercises.harness import KernelHarness
from th2aten_course.threads import Writes, writes_to


def writes_by_output(harness: KernelHarness) -> dict[str, Writes]:
    """Who wrote each checked output, unless the launch was too large to list."""
    launch = harness.launch
    if not harness.raw or not launch or launch.trace.touches is None:
        return {}
    shapes = {name: tuple(harness.arguments[name].shape) for name in harness.checked}
    return {
        name: writes_to(harness.own_name(name), shape, launch) for name, shape in shapes.items()
    }


def explain_unset(harness: KernelHarness, outputs: dict[str, Writes], found: Difference) -> str:
    """A line to add, if a wrong element was never written or was made from its first value."""
    name, shape = found.name, tuple(harness.arguments[found.name].shape)
    if name in outputs and found.first not in outputs[name].writers:
        return "\n" + _unwritten(name, shape, found.first, len(outputs[name].missed))
    kept, reused = harness.unset(name)
    if reused.any() or (name in outputs and kept.flat[found.first]):
        return (
            f"\nThe result depends on what {name} held before the launch, which may be anything, "
            f"as with torch.empty. Store to {name} with `=` before you read it or add to it."
        )
    if kept.flat[found.first]:
        return "\n" + _unwritten(name, shape, found.first, int(kept.sum()))
    return ""


def _unwritten(name: str, shape: tuple[int, ...], index: int, missed: int) -> str:
    size = math.prod(shape)
    count = f" Never written: {missed:,} of {size:,} elements." if size > 1 else ""
    return f"No thread wrote {element(name, shape, index)}.{count}"


def check_one_writer(harness: KernelHarness, outputs: dict[str, Writes]) -> None:
    if not harness.case.rule("one_writer"):
        return
    for name, writes in _require_trace(outputs).items():
        for i in writes.twice[:1]:
            first, second = (writes.who(*writer) for writer in writes.writers[i][:2])
            raise WrongAnswer(
                f"{element(name, writes.shape, i)} was written by {first}, and again by {second}. "
                "Each element needs exactly one writer."
            )
        for i in writes.missed[:1]:
            raise WrongAnswer(_unwritten(name, writes.shape, i, len(writes.missed)))


def check_owners(harness: KernelHarness, outputs: dict[str, Writes]) -> None:
    owners = harness.case.numbers("owners")
    if owners is None:
        return
    name, writes = next(iter(_require_trace(outputs).items()))
    if owners.size != writes.size:
        raise harness.case.error("owners", f"it must give a number for each element of {name}.")
    for i, owner in enumerate(owners.ravel().astype(int).tolist()):
        wanted = divmod(owner, math.prod(writes.block))
        for writer in writes.writers.get(i, []):
            if owner >= 0 and writer != wanted:
                raise WrongAnswer(
                    f"The values are right, but {element(name, writes.shape, i)} was written by "
                    f"{writes.who(*writer)}. The task gives it to {writes.who(*wanted)}."
                )


def _require_trace(outputs: dict[str, Writes]) -> dict[str, Writes]:
    if not outputs:
        raise WrongAnswer("It touches global memory too often for the check to follow who wrote.")
    return outputs
