"""Records what a GPU says of the workloads. In tests/, run `python -m workloads.record`.

"compile" fills the kernel cache, on several cores. "times" measures each case from a cold L2 cache,
and checks its result. "counters" asks Nsight Compute (ncu) about its first three launches.
"""

import argparse
import csv
import json
import multiprocessing
import subprocess
import sys
import time
import traceback
from pathlib import Path

import cupy
import torch

from corpus.record import METRICS as CORPUS_METRICS
from th2aten_check.bench import measure
from workloads import CASES, RECORDING

METRICS = CORPUS_METRICS | {
    "registers": "launch__registers_per_thread",
    "blocks_by_registers": "launch__occupancy_limit_registers",
    "blocks_by_shared_memory": "launch__occupancy_limit_shared_mem",
    "blocks_by_warps": "launch__occupancy_limit_warps",
    "blocks_by_slots": "launch__occupancy_limit_blocks",
    "dram_bytes_read": "dram__bytes_read.sum",
    "dram_bytes_written": "dram__bytes_write.sum",
    "l2_sectors_read": "lts__t_sectors_op_read.sum",
    "ns": "gpu__time_duration.sum",
}
LAUNCHES = 3


def attempt(work, name):
    try:
        return work(name)
    except Exception:
        print(f"{name} failed:\n{traceback.format_exc(limit=-2)}", flush=True)
        return None


def run_once(name):
    CASES[name].prepare("cuda")()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def compile_all(options):
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        pool.starmap(attempt, [(run_once, name) for name in options.cases], chunksize=1)
    return ()


def time_of(name):
    call = CASES[name].prepare("cuda")
    call()
    matches = call.matches()
    return {"values_match": matches, **measure({name: call}, "cuda", repeats=5)[name]._asdict()}


def times(options):
    torch.backends.cudnn.enabled = False  # it would round the references to TF32
    for name in options.cases:
        if facts := attempt(time_of, name):
            yield name, facts


def profile(name):
    """What runs under ncu, which saves and restores all the memory that is allocated."""
    torch.cuda.empty_cache()
    call = CASES[name].prepare("cuda")
    with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(f"case{list(CASES).index(name)}_"):
        for step in call.steps[:LAUNCHES]:
            step()
        torch.cuda.synchronize()


def read_counters(log):
    _units, *rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    for index, name in enumerate(CASES):
        launches = [
            {"kernel": row["Kernel Name"].partition("(")[0]}
            | {key: round(float(row[metric].replace(",", ""))) for key, metric in METRICS.items()}
            for row in rows
            if f"case{index}_" in str(row)
        ]
        if launches:
            yield name, {"launches": launches[:LAUNCHES]}


def counters(options):
    command = ["ncu", "--clock-control=none", "--profile-from-start=off", "--nvtx", "--csv"]
    command += ["--page=raw", "--print-units=base", "--metrics=" + ",".join(METRICS.values())]
    command += [sys.executable, "-m", "workloads.record", "--child"]
    command += ["--until", str(time.time() + options.seconds), "--cases", *options.cases]
    with options.log.open("w") as file:
        subprocess.run(command, stdout=file, stderr=file)
    return read_counters(options.log.read_text())


def main():
    stages = {"compile": compile_all, "times": times, "counters": counters}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", nargs="+", choices=stages, default=list(stages))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--out", type=Path, default=RECORDING, help="it is updated, case by case")
    parser.add_argument("--log", type=Path, default=Path("ncu.log"), help="ncu's output")
    parser.add_argument("--processes", type=int, default=4, help="for compiling")
    parser.add_argument("--seconds", type=float, default=600, help="then ncu starts no more cases")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--until", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        for name in options.cases:
            if time.time() < options.until:
                attempt(profile, name)
        return
    cases = json.loads(options.out.read_text())["cases"] if options.out.exists() else {}
    about = {
        "card": torch.cuda.get_device_name(),
        "software": "torch {}, CuPy {}, NVRTC {}.{}".format(
            torch.__version__, cupy.__version__, *cupy.cuda.nvrtc.getVersion()
        ),
        "date": time.strftime("%Y-%m-%d"),
    }
    for stage in options.stages:
        for name, facts in stages[stage](options):
            cases.setdefault(name, {}).update(facts)
            rows = ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in cases.items())
            options.out.write_text(f'{{"about": {json.dumps(about)}, "cases": {{\n{rows}\n}}}}\n')


if __name__ == "__main__":
    main()
