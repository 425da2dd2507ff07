"""Rewrites the tables and the plot in the README and docs/benchmarks.md from the recordings."""

import re
from collections.abc import Iterable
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
RUNGS = ("before", "aten", "cupy", "tuned")
SPEEDUP = "tuned ÷ torch"
HEADLINES = [
    ("exp", "contiguous", "`exp`"),
    ("exp", "transposed", "`exp`, transposed into a contiguous `out=`"),
    ("rsub_", "contiguous", "`rsub_`"),
    ("equal", "contiguous", "`equal`"),
    ("bernoulli_", "contiguous", "`bernoulli_`"),
    ("geometric_", "contiguous", "`geometric_`"),
]

Row = dict[str, str]


def source(recording: Recording) -> str:
    return f"R{recording.label[1:]}; {recording.software}. {recording.describe_ceilings()}"


def rows_of(recording: Recording, wall: bool = False) -> list[Row]:
    """The rows that `th2aten bench` prints, each by its columns' names."""
    header, rows = summary(recording, wall=wall)
    return [dict(zip(header, row, strict=True)) for row in rows]


def table(rows: Iterable[Row], *columns: str) -> str:
    return tables.markdown(columns, ([row.get(name, "") for name in columns] for row in rows))


def five_ops(recording: Recording) -> list[Row]:
    return [row for row in rows_of(recording) if row["op"] not in USER_KERNELS]


def rungs(recording: Recording) -> str:
    """GB/s of the float32 cases that were timed on every rung."""
    rows = [row for row in five_ops(recording) if row["dtype"] == "float32" and row["before"]]
    return table(rows, "op", "case", *RUNGS, "torch", "torch.compile")


def by_dtype(recording: Recording) -> str:
    """The tuned rung against torch and the ceiling in every case, with a column for each dtype."""
    cases: dict[tuple[str, str], Row] = {}
    for row in five_ops(recording):
        case = cases.setdefault((row["op"], row["case"]), row)
        case[row["dtype"]] = f"{row[SPEEDUP]} ({row['of ceiling']})"
    dtypes = dict.fromkeys(row["dtype"] for row in five_ops(recording))
    return table(cases.values(), "op", "case", *dtypes)


def user_kernels(recording: Recording, *columns: str) -> str:
    """A table for pointwise kernels, and one for reductions."""
    rows = [row | {row["op"]: row["case"], "untuned": row["cupy"]} for row in rows_of(recording)]
    return "\n\n".join(
        table((row for row in rows if row["op"] == op), op, *columns) for op in USER_KERNELS
    )


def calls(recording: Recording) -> str:
    """Wall times. Small unequal arrays take as long as equal ones, and are left out."""
    rows = [row for row in rows_of(recording, wall=True) if not row["case"].endswith("False")]
    return table(rows, "op", "case", *RUNGS, "torch", "CuPy built-in", SPEEDUP)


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
    speeds = "untuned", "tuned", "torch"
    return {
        "headline": "\n".join(headline),
        "machines": "\n".join(f"- {name}: {source(each)}" for name, each in recordings.items()),
        "targets": targets.reached(recordings),
        "misses": profile_tables.misses(recordings),
        "layers": profile_tables.small_exp(CARDS),
        "rungs": rungs(gpu),
        "dtypes": by_dtype(gpu),
        "own": user_kernels(gpu, "dtype", *speeds, "torch.compile", "of ceiling"),
        "calls": calls(gpu),
        "cpu": table(five_ops(cpu), "op", "case", "tuned", "torch", SPEEDUP),
        "cpu_own": user_kernels(cpu, *speeds, SPEEDUP),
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
