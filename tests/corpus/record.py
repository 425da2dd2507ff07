"""Records what a GPU says of the corpus. In tests/, run `python -m corpus.record`.

It needs CuPy, Nsight Compute (ncu) and compute-sanitizer. The kernels go straight to CuPy, so that
nothing of th2aten stands between them and the card.
"""

import argparse
import csv
import json
import multiprocessing
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np

from corpus import FAULTS, LARGE, RAGGED, RECORDING, RIGHT, SMALL, WRONG, WRONG_SIZE
from corpus.case import Array

METRICS = {
    "load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_wavefronts": "memory_l1_wavefronts_shared",
    "shared_wavefronts_ideal": "memory_l1_wavefronts_shared_ideal",
    "instructions": "smsp__inst_executed.sum",
}
TOOLS = "memcheck", "racecheck", "synccheck", "initcheck"
# These faults end or hang a process, so each such kernel gets its own, under the tool that fits.
FATAL = {"out-of-bounds": "memcheck", "misaligned": "memcheck", "barrier": "synccheck"}
CASES = RIGHT | WRONG


def launch(name, n):
    args = CASES[name].setup(n).arguments(cupy.asarray)
    CASES[name].bind(cupy, n)(args)
    return args[0]


def child(launches):
    """What runs under a tool."""
    cupy.cuda.set_allocator(None)  # so that each array has an end that the tools know of
    cupy.cuda.Device().synchronize()
    for name, n in json.loads(launches):
        print("started:", name, flush=True)
        signal.alarm(5 if FAULTS.get(name) == "barrier" else 40)  # ends the process if it hangs
        launch(name, n)
        cupy.cuda.Device().synchronize()
        print("finished:", name, flush=True)
    signal.alarm(0)


def under(tool, launches, log):
    command = [*tool, sys.executable, "-m", "corpus.record", "--child", json.dumps(launches)]
    with log.open("w") as file:
        subprocess.run(["timeout", "-k", "2", "60", *command], stdout=file, stderr=file)
    return log.read_text()


def matches(name):
    result = launch(name, RAGGED).get()
    return np.allclose(result, RIGHT[name].setup(RAGGED).expected(), rtol=1e-5, atol=1e-5)


def values(logs):
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        for name, same in zip(RIGHT, pool.map(matches, RIGHT), strict=True):
            yield name, {"values_match": bool(same)}


def finding(log, name):
    """The first line of the tool's first report on a kernel, or None."""
    for report in re.split(r"(?m)^=+ *$", log):
        lines = re.findall(r"(?m)^========= (?!COMPUTE-SANITIZER)(.*)", report)
        if re.search(rf"\b{name.partition('/')[0]}\b", "\n".join(lines)):
            return lines[0].strip()
    if f"started: {name}\n" not in log:
        raise RuntimeError(f"the tool did not get as far as {name}:\n{log[-2000:]}")
    return None if f"finished: {name}\n" in log else "(the kernel hangs)"


def sanitizer(logs):
    survivable = [*RIGHT, *(name for name in WRONG if FAULTS[name] not in FATAL)]
    jobs = [(tool, survivable) for tool in TOOLS]
    jobs += [(FATAL[kind], [name]) for name, kind in FAULTS.items() if kind in FATAL]

    def run(tool, names):
        launches = [(name, WRONG_SIZE if name in WRONG else RAGGED) for name in names]
        command = ["compute-sanitizer", f"--tool={tool}", "--show-backtrace=device"]
        command += ["--padding=256"] * (tool == "memcheck")  # or one array may touch the next
        return under(command, launches, logs / f"{tool}-{names[0]}.log")

    with ThreadPoolExecutor(len(jobs)) as pool:
        for (tool, names), log in zip(jobs, pool.map(lambda job: run(*job), jobs), strict=True):
            for name in names:
                yield name, {tool: finding(log, name)}


def counters(logs):
    command = ["ncu", "--clock-control=none", "--cache-control=none", "--csv", "--page=raw"]
    command += ["--print-units=base", "--metrics=" + ",".join(METRICS.values())]
    outputs = {
        n: under(command, [(name, n) for name in RIGHT], logs / f"ncu-{n}.log")
        for n in (SMALL, RAGGED)
    }
    for n, log in outputs.items():
        _units, *rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
        ours = [row for row in rows if not row["Kernel Name"].startswith("cupy_")]
        for name, row in zip(RIGHT, ours, strict=True):
            assert row["Kernel Name"].startswith(name.partition("/")[0]), (name, row)
            counts = {key: round(float(row[m].replace(",", ""))) for key, m in METRICS.items()}
            yield name, {f"counters at {n}": counts}


def speed(logs):
    import torch

    from th2aten_check.bench import measure

    def on_card(array):
        shape, dtype = np.atleast_1d(array.shape).tolist(), getattr(torch, array.dtype)
        if array.values == "zeros":
            return torch.zeros(shape, dtype=dtype, device="cuda")
        if array.values == "shuffled":
            return torch.randperm(array.shape, dtype=dtype, device="cuda")
        if dtype.is_floating_point:
            return torch.randint(-16, 17, shape, dtype=dtype, device="cuda") / 16
        return torch.randint(0, array.below, shape, dtype=dtype, device="cuda")

    torch.manual_seed(0)
    for name, case in RIGHT.items():
        setup, call = case.setup(LARGE), case.bind(cupy, LARGE)
        args = [cupy.asarray(on_card(a)) if isinstance(a, Array) else a for a in setup.args]
        us = measure({name: lambda call=call, args=args: call(args)}, "cuda", repeats=5)[name].us
        yield name, {"gbps": round(setup.bytes / us / 1e3, 2)}


def main():
    stages = {stage.__name__: stage for stage in (values, sanitizer, counters, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", nargs="+", choices=stages, default=list(stages))
    parser.add_argument("--out", type=Path, default=RECORDING, help="it is updated, stage by stage")
    parser.add_argument("--logs", type=Path, default=Path("corpus-logs"), help="the tools' output")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(options.child)
    options.logs.mkdir(parents=True, exist_ok=True)
    kernels = json.loads(options.out.read_text())["kernels"] if options.out.exists() else {}
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    about = {
        "card": subprocess.check_output(query, text=True).splitlines()[0],
        "software": "CuPy {}, NVRTC {}.{}".format(cupy.__version__, *cupy.cuda.nvrtc.getVersion()),
        "date": time.strftime("%Y-%m-%d"),
    }
    for stage in options.stages:
        for name, facts in stages[stage](options.logs):
            kernels.setdefault(name, {}).update(facts)
            rows = ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in kernels.items())
            options.out.write_text(f'{{"about": {json.dumps(about)}, "kernels": {{\n{rows}\n}}}}\n')


if __name__ == "__main__":
    main()
