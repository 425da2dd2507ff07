"""The simulator beside the recording. In tests/, `python -m corpus.accuracy` updates the docs."""

import json
import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest import mock

import th2aten as ta
from corpus import FAULTS, RECORDING, RIGHT, SMALL
from th2aten_cuda.gpu import machine_code

PAGE = Path(__file__).parents[2] / "docs" / "simulator.md"
ABOUT, RECORDED = json.loads(RECORDING.read_text(encoding="utf-8")).values()
TOOLS = "memcheck", "racecheck", "synccheck", "initcheck"
# A product's work grows faster than its input, so its GB/s at two sizes cannot be compared.
STREAMING = [name for name in RIGHT if not name.startswith("matmul")]


@cache
def errors(name, nvrtc=True):
    """The largest relative error of a counter, and the estimate over the measured speed."""
    with ta.simulate() as sim:
        RIGHT[name].bind(ta, SMALL)(RIGHT[name].setup(SMALL).arguments())
    (launch,) = sim.launches
    with (
        nullcontext()
        if nvrtc
        else mock.patch.object(machine_code, "trial_build", return_value=None)
    ):
        worst = max(
            abs(getattr(launch, key) - count) / max(count, 1)
            for key, count in RECORDED[name][f"counters at {SMALL}"].items()
            if key != "instructions"
        )
        return worst, launch.estimate().gbps / RECORDED[name]["gbps"]


def score(nvrtc):
    ratios = [errors(name, nvrtc)[1] for name in STREAMING]
    return {
        f"All six counters within 1%, of {len(RIGHT)}": sum(
            errors(k, nvrtc)[0] <= 0.01 for k in RIGHT
        ),
        f"Estimate within 25%, of {len(ratios)}": sum(abs(r - 1) <= 0.25 for r in ratios),
        "Estimate within a factor of two": sum(0.5 <= r <= 2 for r in ratios),
    }


def sanitizer_finds(name):
    return any(RECORDED[name].get(tool) not in (None, "(the kernel hangs)") for tool in TOOLS)


def figures():
    with_it, without = score(True), score(False)
    lines = ["Recorded on an {card}, {date}; {software}.".format(**ABOUT), ""]
    lines += ["| | With NVRTC | Without |", "|---|--:|--:|"]
    lines += [f"| {mark} | {with_it[mark]} | {without[mark]} |" for mark in with_it]
    counters = (f"`{k}` {errors(k)[0]:.0%}" for k in RIGHT if errors(k)[0] > 0.01)
    speeds = (f"`{k}` {errors(k)[1]:.2f}" for k in STREAMING if not abs(errors(k)[1] - 1) <= 0.25)
    lines += ["", f"With NVRTC the counters miss on {', '.join(counters)}."]
    lines += [f"Estimated speed over measured, where that is off: {', '.join(speeds)}."]
    lines += ["", "| Fault | Wrong kernels | compute-sanitizer reports |", "|---|--:|--:|"]
    for kind in sorted(set(FAULTS.values())):
        names = [name for name in FAULTS if FAULTS[name] == kind]
        lines.append(f"| {kind} | {len(names)} | {sum(map(sanitizer_finds, names))} |")
    return "\n".join(lines)


if __name__ == "__main__":
    pattern = r"(?s)(?<=<!-- accuracy -->\n).*?(?=<!-- end -->)"
    page = re.sub(pattern, lambda _: figures() + "\n", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8", newline="\n")
