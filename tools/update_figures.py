"""Rewrites the tables and the plot in the README and docs/benchmarks.md from the recordings."""

import dataclasses
import re
from pathlib import Path

import matplotlib.pyplot as plt
import profile_tables
import targets

from th2aten_check.bench import Recording, tables
from th2aten_course.bench import plot
from th2aten_course.bench.cases import USER_KERNELS
from th2aten_course.bench.tables import summary
from th2aten_course.files import RECORDED

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", DOCS / "benchmarks.md"]
CARDS = ("H100", "H200")
MACHINES = (*CARDS, "CPU")  # each has a recording of that name, in lower case
HEADLINES = [
    ("exp", "contiguous", "`exp`"),
    ("exp", "transposed", "`exp`, transposed into a contiguous `out=`"),
    ("rsub_", "contiguous", "`rsub_`"),
    ("equal", "contiguous", "`equal`"),
    ("bernoulli_", "contiguous", "`bernoulli_`"),
    ("geometric_", "contiguous", "`geometric_`"),
]


def source(recording: Recording) -> str:
    return f"R{recording.label[1:]}; {recording.software}. {recording.describe_ceilings()}"


def bandwidth(recording: Recording, own: bool) -> str:
    """The table of the five ops, or of a user's own kernels."""
    series = [s for s in recording.series if s.op == "ceiling" or (s.op in USER_KERNELS) == own]
    header, rows = summary(dataclasses.replace(recording, series=series), wall=False)
    header = ["untuned" if own and name == "cupy" else name for name in header]
    return tables.markdown(header, rows) if rows else "Not recorded."


def blocks() -> dict[str, str]:
    """What goes between <!-- name --> and <!-- end --> in the pages."""
    paths = {machine: RECORDED / f"{machine.lower()}.json" for machine in MACHINES}
    recordings = {machine: Recording.load(path) for machine, path in paths.items() if path.exists()}
    gpu, cpu = recordings["H100"], recordings["CPU"]
    headline = [
        "| 2²⁸ float32 elements | torch, GB/s | th2aten, GB/s | Speed |",
        "|---|--:|--:|--:|",
    ]
    for op, case, name in HEADLINES:
        theirs, ours = (gpu.select(op, case)[who].gbps[-1] for who in ("torch", "tuned"))
        headline.append(f"| {name} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f}× |")
    missed = {card: targets.missed(card, recordings[card]) for card in CARDS}
    return {
        "headline": "\n".join(headline),
        "machines": "\n".join(f"- {name}: {source(each)}" for name, each in recordings.items()),
        "targets": targets.reached(recordings),
        "profiles": profile_tables.kernels(recordings, missed),
        "layers": profile_tables.small_exp(CARDS),
        "gpu": bandwidth(gpu, own=False),
        "own": bandwidth(gpu, own=True),
        "calls": tables.markdown(*summary(gpu, wall=True)),
        "cpu": f"{bandwidth(cpu, own=False)}\n\n{bandwidth(cpu, own=True)}",
    }


def updated(page: Path) -> str:
    made = blocks()
    return re.sub(
        r"(?s)<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{made[found[1]]}\n<!-- end -->",
        page.read_text(encoding="utf-8"),
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page), encoding="utf-8", newline="\n")
    h100 = Recording.load(RECORDED / "h100.json")
    _, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
    for op, ax in zip(("exp", "geometric_"), axes, strict=True):
        plot.bandwidth(h100, op, ax=ax)
    plt.savefig(DOCS / "bandwidth.png", dpi=100)
