"""The simulator beside the recording. In tests/, `python -m corpus.accuracy` updates the docs."""

import json
import math
import re
from functools import cache
from pathlib import Path

import th2aten as ta
from corpus import FAULTS, HELD_OUT, RAGGED, RECORDING, RIGHT, SMALL

PAGE = Path(__file__).parents[2] / "docs" / "simulator.md"
ABOUT, RECORDED = json.loads(RECORDING.read_text(encoding="utf-8")).values()
TOOLS = "memcheck", "racecheck", "synccheck", "initcheck"


@cache
def errors(name, n=SMALL):
    """The largest relative error of a counter, and the estimate over the measured speed."""
    with ta.simulate() as sim:
        RIGHT[name].bind(ta, n)(RIGHT[name].setup(n).arguments())
    (launch,) = sim.launches
    counted = RECORDED[name][f"counters at {n}"]
    worst = max(
        abs(getattr(launch, key) - count) / max(count, 1)
        for key, count in counted.items()
        if key != "instructions"
    )
    return worst, launch.estimate().gbps / RECORDED[name]["gbps"]


def score(names):
    """How many of these kernels meet each mark. An estimate that is withheld meets none."""
    ratios = [errors(name)[1] for name in names]
    return {
        "Kernels": len(names),
        f"All six counters within 1%, {SMALL:,} elements": sum(errors(k)[0] <= 0.01 for k in names),
        f"The same, {RAGGED:,} elements": sum(errors(k, RAGGED)[0] <= 0.01 for k in names),
        "Estimate within 25%": sum(abs(r - 1) <= 0.25 for r in ratios),
        "Estimate within a factor of two": sum(0.5 <= r <= 2 for r in ratios),
        "No estimate: arithmetic": sum(map(math.isnan, ratios)),
    }


def sanitizer_finds(name):
    return any(RECORDED[name].get(tool) not in (None, "(the kernel hangs)") for tool in TOOLS)


def figures():
    tuning, held_out = score(sorted(RIGHT.keys() - HELD_OUT)), score(sorted(HELD_OUT))
    lines = ["Recorded on an {card}, {date}; {software}.".format(**ABOUT), ""]
    lines += ["| | Used to shape the model | Held out |", "|---|--:|--:|"]
    lines += [f"| {mark} | {tuning[mark]} | {held_out[mark]} |" for mark in tuning]

    def misses(told):
        return ", ".join(
            f"`{k}`{'†' * (k in HELD_OUT)} {told(*errors(k))}" for k in RIGHT if told(*errors(k))
        )

    lines += ["", "The misses († is held out):", ""]
    lines += ["- Counters, worst error: " + misses(lambda e, _: f"{e:.0%}" * (e > 0.01)) + "."]
    lines += [
        "- Estimate over measured: " + misses(lambda _, r: f"{r:.2f}" * (abs(r - 1) > 0.25)) + "."
    ]
    lines += ["- No estimate: " + misses(lambda _, r: " " * math.isnan(r)).replace("  ", "") + "."]
    lines += ["", "| Fault | Wrong kernels | compute-sanitizer reports |", "|---|--:|--:|"]
    for kind in sorted(set(FAULTS.values())):
        names = [name for name in FAULTS if FAULTS[name] == kind]
        lines.append(f"| {kind} | {len(names)} | {sum(map(sanitizer_finds, names))} |")
    return "\n".join(lines)


def updated_page():
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(
        r"(?s)(?<=<!-- accuracy -->\n).*?(?=<!-- end -->)", lambda _: figures() + "\n", page
    )


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8", newline="\n")
