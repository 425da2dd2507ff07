"""Times builds after an edit, beside torch's own builder, for docs/performance.md.

Run it on an idle machine with no GPU: `python tools/measure_builds.py`. It prints a Markdown table.
"""

import contextlib
import io
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ninja
import torch
from torch.utils import cpp_extension

import th2aten as ta

REPEATS = 3
KERNEL = """__global__ void add(float* x, float more, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += more + IN_KERNEL;
}
"""
LOOP = "void add(float* x, float more, int n) { while (n--) x[n] += more + IN_KERNEL; }\n"
MAIN = """int main() {
  float* x;
  cudaMallocManaged(&x, 4096);
  for (int i = 0; i < 1024; i++) x[i] = 0;
  add<<<4, 256>>>(x, IN_HOST, 1024);
  cudaDeviceSynchronize();
  printf("%.0f", x[1023]);
}"""
DECLARED = "torch::Tensor added(torch::Tensor x);"
HOST = """torch::Tensor added(torch::Tensor x) {
  auto y = x.clone();
  add<<<1, 32>>>(y.data_ptr<float>(), IN_HOST, y.numel());
  return y;
}"""

Way = Callable[[int, int], float]  # builds and runs with these two numbers, and gives their sum


def filled(code: str, in_kernel: int, in_host: int) -> str:
    return code.replace("IN_KERNEL", str(in_kernel)).replace("IN_HOST", str(in_host))


def program(*numbers: int) -> float:
    Path("add.cu").write_text(filled(KERNEL + MAIN, *numbers))
    command = [Path(sys.executable).with_name("th2aten"), "cuda", "add.cu", "--device", "cpu"]
    return float(subprocess.check_output(command))


def ours(*numbers: int) -> float:
    cuda = filled(KERNEL + HOST, *numbers)
    with contextlib.redirect_stderr(io.StringIO()):  # the progress line
        module = ta.load_inline("ours", DECLARED, cuda, ["added"], device="cpu")
    return module.added(torch.zeros(1)).item()


def torchs(*numbers: int) -> float:
    code = filled(LOOP + HOST.replace("<<<1, 32>>>", ""), *numbers)
    module = cpp_extension.load_inline("theirs", code, functions=["added"], build_directory=".")
    return module.added(torch.zeros(1)).item()


def seconds(way: Way, in_kernel: int, in_host: int) -> float:
    began = time.perf_counter()
    assert way(in_kernel, in_host) == in_kernel + in_host
    return time.perf_counter() - began


def main() -> None:
    ways: dict[str, Way] = {
        "`th2aten cuda`, a small program": program,
        "`ta.load_inline`": ours,
        "torch's `load_inline`, with a C++ loop for the kernel": torchs,
    }
    print("| Seconds to build and run | First build | Kernel edited | Host code edited too |")
    print("|---|--:|--:|--:|")
    new = itertools.count(1)
    for name, way in ways.items():
        first = seconds(way, 0, 0)
        kernel = statistics.median(seconds(way, next(new), 0) for _ in range(REPEATS))
        both = statistics.median(seconds(way, next(new), next(new)) for _ in range(REPEATS))
        print(f"| {name} | {first:.1f} | {kernel:.1f} | {both:.1f} |", flush=True)


if __name__ == "__main__":
    os.environ["PATH"] += os.pathsep + ninja.BIN_DIR
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["TH2ATEN_CACHE"] = folder
        main()
