"""A lesson's recorded results, and what to tell a reader who has edited the code behind one."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import th2aten as ta
from th2aten_check.bench.tables import escape
from th2aten_course.files import RECORDED
from th2aten_course.fingerprint import EXPERIMENT

FOLDER = RECORDED / "findings"


def load(lesson: str) -> dict[str, Any]:
    path = FOLDER / f"{lesson}.json"
    return json.loads(path.read_bytes()) if path.exists() else {"findings": {}}


def edit_notice(names: Sequence[str], label: str, tip: bool) -> str:
    what = ", ".join(name if name == EXPERIMENT else f"`{name}`" for name in names)
    advice = " To try a kernel of yours here, run it on CPU tensors inside `ta.simulate()`."
    return (
        f"> **This is not the result of your code.** You have edited {what}, and this machine "
        f"cannot run it. What follows is for the lesson's original, {label}."
    ) + (advice if tip else "")


def simulated(launches: Callable[[], object]) -> str:
    """The simulator's verdict or estimate for each kernel that `launches` runs."""
    with ta.simulate(faults="record") as sim:
        launches()
    heading = "**Your version, simulated on a small input:**\n\n"
    if sim.faults:
        return f"{heading}```text\n{sim.faults[0]}\n```"
    return heading + "\n".join(
        f"- `{launch.name}` has no fault. {escape(launch.estimate())}" for launch in sim.launches
    )
