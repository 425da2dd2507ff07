"""The speed that th2aten aims for, and the table of what the recordings reached."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from th2aten_check.bench import Recording, tables


class SpeedTarget(NamedTuple):
    name: str
    least: float
    of: str  # "ceiling" or "torch"
    cases: str  # a pattern for Series.name
    contender: str = "tuned"
    machines: tuple[str, ...] = ("H100", "H200")

    def show(self, value: float) -> str:
        if self.of == "ceiling":
            return f"{value:.1%}".replace(".0%", "%")
        hidden = value < self.least <= round(value, 2)  # two decimals would hide the miss
        return f"{int(value * 1000) / 1000:.3f}×" if hidden else f"{value:.2f}×"

    def reached(self, recording: Recording) -> dict[str, float]:
        """By case, at its largest size."""
        found = {}
        for s in recording.series:
            if s.contender == self.contender and re.fullmatch(self.cases, s.name):
                if self.of == "ceiling":
                    found[s.name] = s.gbps[-1] / recording.ceiling(s.ceiling)
                else:
                    found[s.name] = (
                        recording.select(s.op, s.case, s.dtype)["torch"].us[-1] / s.us[-1]
                    )
        return found

    def missed(self, machine: str, recording: Recording) -> dict[str, float]:
        found = self.reached(recording) if machine in self.machines else {}
        return {case: value for case, value in found.items() if value < self.least}


TARGETS = [
    SpeedTarget(
        ".tuned() pointwise, one to three inputs", 0.97, "ceiling", r"pointwise: \w+, odd.*"
    ),
    SpeedTarget(
        ".tuned() pointwise, one operand transposed", 0.9, "ceiling", "pointwise: .*transposed.*"
    ),
    SpeedTarget(".tuned() reduction, every shape", 0.8, "ceiling", "reduction: .*"),
    SpeedTarget(".tuned() reduction, every shape", 0.95, "torch", "reduction: .*"),
    SpeedTarget(
        '"cupy" rung: bernoulli_ and geometric_',
        *(0.95, "torch", "(bernoulli|geometric)_: (contiguous|odd), float32", "cupy"),
    ),
    SpeedTarget('"cupy" rung: equal, transposed', 0.95, "torch", "equal: transposed.*", "cupy"),
    SpeedTarget(
        'Small call of an ElementwiseKernel, and of the "cupy" rung',
        *(0.55, "torch", r"(pointwise|exp|rsub_): .*\d,000.*", "cupy"),
    ),
    SpeedTarget("Small call of a .tuned() kernel", 0.9, "torch", "pointwise: silu, 10,000.*"),
    SpeedTarget("Small exp", 1, "torch", "exp: 10,000.*"),
    SpeedTarget("Small rsub_, against 1 - a", 1, "torch", "rsub_: 1,000.*"),
    SpeedTarget("geometric_, p = 1e-5", 1, "torch", "geometric_: small p.*"),
    SpeedTarget(
        "exp and equal, transposed, 16 bits", 0.9, "ceiling", "(exp|equal): transposed.*16"
    ),
    SpeedTarget("exp, transposed, odd, 16 bits", 0.92, "ceiling", "exp: transposed, odd.*16"),
    SpeedTarget("rsub_, float64", 0.98, "torch", "rsub_: (contiguous|odd), float64"),
    SpeedTarget("CPU: exp", 1, "torch", "exp_?: contiguous.*", machines=("CPU",)),
    SpeedTarget(
        "CPU: offset, broadcast and transposed views",
        *(0.7, "torch", ".*(offset|broadcast|transposed).*", "tuned", ("CPU",)),
    ),
]


def missed(machine: str, recording: Recording) -> dict[str, str]:
    """The cases that miss a target, and what each reached."""
    return {
        case: target.show(value)
        for target in TARGETS
        for case, value in target.missed(machine, recording).items()
    }


def reached(recordings: Mapping[str, Recording]) -> str:
    """Each target with the range of its cases on each machine, and how many of them miss."""
    rows = []
    for target in TARGETS:
        aim = (
            f"{target.show(target.least)} {'of the ceiling' if target.of == 'ceiling' else 'torch'}"
        )
        rows.append([target.name, aim])
        for machine, recording in recordings.items():
            found = target.reached(recording) if machine in target.machines else {}
            short = target.missed(machine, recording)
            values = sorted(found.values())
            span = " to ".join(dict.fromkeys(map(target.show, values[:1] + values[-1:])))
            absent = "not recorded" if machine in target.machines else ""
            rows[-1].append(
                f"{span}; {len(short)} of {len(found)} miss" if short else span or absent
            )
    return tables.markdown(["Case", "Target", *recordings], rows)
