"""Profiles the cases that miss a target: kernels with Nsight Compute, and a small call by layers.

Run it on that card: `python tools/profile_misses.py H100`. It writes docs/profiles/h100.json.
"""

import csv
import json
import subprocess
import sys
from functools import partial

import profile_tables
import targets
import torch

import th2aten as ta
from th2aten_check.bench.recording import Recording, case_name
from th2aten_check.bench.timing import measure
from th2aten_course.bench.cases import CASES, LARGE
from th2aten_course.files import RECORDED
from th2aten_cuda.arrays.operands import read
from th2aten_cuda.dispatch import compiled, target
from th2aten_cuda.loops.loop import functor
from th2aten_cuda.loops.pointwise import map_launch
from th2aten_cuda.private_torch import quick_empty
from th2aten_cuda.source import source

OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
METRICS = {
    "ns": "gpu__time_duration.sum",
    "memory": "dram__throughput" + OF_PEAK,
    "l2": "lts__throughput" + OF_PEAK,
    "l1": "l1tex__throughput" + OF_PEAK,
    "issue": "sm__issue_active" + OF_PEAK,
    "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "loaded": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "stored": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "instructions": "smsp__thread_inst_executed.sum",
}
NCU = ["ncu", "--clock-control=none", "--profile-from-start=off", "--csv", "--page=raw"]
NCU += ["--nvtx", "--print-nvtx-rename=kernel", "--print-units=base"]
JOBS = {case_name(c.op, c.name, d): (c, d) for c in CASES for d in c.dtypes if c.clock == "device"}


def run(names):
    """Under the profiler: the second call of each case, with the case's number as its name."""
    for number, name in enumerate(names):
        case, dtype = JOBS[name]
        work = case.build(LARGE, getattr(torch, dtype), "cuda")
        work.ours(kernel="tuned")
        with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(f"case{number}/"):
            work.ours(kernel="tuned")


def kernels(names):
    """The counters of each case's kernel. Of a reduction's passes, the first reads the operand."""
    command = [*NCU, f"--metrics={','.join(METRICS.values())}", sys.executable, __file__, "--run"]
    text = subprocess.run([*command, *names], stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))
    cases = {}
    for number, name in enumerate(names):
        first = next(row for row in rows if row["Kernel Name"].startswith(f"case{number}/"))
        cases[name] = {key: float(first[m].replace(",", "")) for key, m in METRICS.items()}
    return cases


def small_exp():
    """Wall time in microseconds. Each of our layers includes the one before."""
    x = torch.rand(10_000, device="cuda")
    out = ta.exp(x)
    layout, op = read("exp", "x", x).layout, functor("Exp", x.dtype, source("exp.cuh"))
    described = map_launch(op, target(layout.device), 16, layout, layout)
    start = compiled(described, layout.device, "torch")
    make = partial(quick_empty(layout.device), layout.shape, layout.strides, layout.dtype)

    def launch(result):
        start((b"", result.data_ptr(), x.data_ptr()))

    layers = {
        "Waiting for an idle GPU": lambda: None,
        "and our launch": lambda: launch(out),
        "and making the result": lambda: launch(make()),
        "and our checks: ta.exp": lambda: ta.exp(x),
        "torch.exp": lambda: torch.exp(x),
    }
    return {name: t.us for name, t in measure(layers, "cuda", "wall", repeats=101).items()}


def profile(machine):
    recording = Recording.load(RECORDED / f"{machine.lower()}.json")
    here = Recording.start("cuda")
    if here.hardware != recording.hardware:
        sys.exit(f"This is an {here.hardware}, and the recording is of an {recording.hardware}.")
    missed = targets.missed(machine, recording)
    found = {"hardware": here.hardware, "date": here.date, "metrics": METRICS}
    found["small exp"] = small_exp()
    found["cases"] = kernels([name for name in dict.fromkeys(missed) if name in JOBS])
    out = profile_tables.path_of(machine)
    out.parent.mkdir(exist_ok=True)
    out.write_text(json.dumps(found, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run(sys.argv[2:]) if sys.argv[1] == "--run" else profile(sys.argv[1])
