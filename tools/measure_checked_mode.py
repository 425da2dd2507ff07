"""Times matrix products in checked mode, in C++ and in Numba's simulator, for docs/performance.md.

Run it on an idle machine: `uv run --with numba python tools/measure_checked_mode.py`.
It takes a few minutes, and prints a Markdown table.
"""

import argparse
import contextlib
import ctypes
import io
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # read on import

import numba
import numpy as np
import torch
from numba import cuda

import th2aten as ta
from th2aten_check.bench import measure
from th2aten_cuda.cpu.toolchain import compiler

TILE, NUMBA_SIZE = 16, 64
KERNELS = """
__global__ void naive(const float* a, const float* b, float* c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || col >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

__global__ void tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int t = 0; t < n; t += TILE) {
    left[y][x] = row < n && t + x < n ? a[row * n + t + x] : 0;
    right[y][x] = t + y < n && col < n ? b[(t + y) * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}""".replace("TILE", str(TILE))
LOOP = """
extern "C" void loop(const float* a, const float* b, float* c, int n) {
  for (int row = 0; row < n; row++)
    for (int col = 0; col < n; col++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
      c[row * n + col] = sum;
    }
}"""

Product = Callable[[np.ndarray, np.ndarray, np.ndarray], None]  # c = a @ b


def grid_for(c: np.ndarray) -> tuple[tuple[int, int], tuple[int, int]]:
    blocks = -(-len(c) // TILE)
    return (blocks, blocks), (TILE, TILE)


def in_checked_mode(name: str, cores: int) -> Product:
    kernel = ta.RawKernel(KERNELS, name)

    def product(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
        torch.set_num_threads(cores)
        with contextlib.redirect_stderr(io.StringIO()):  # the progress line
            kernel(*grid_for(c), (a, b, c, len(c)))

    return product


def in_cpp(folder: str) -> Product:
    tool = compiler()
    path = Path(folder, "loop" + tool.suffix)
    flags = "-O2", "-ffp-contract=off", "-fPIC", *tool.linking
    tool.run(*flags, "-x", "c++", "-", "-o", path, code=LOOP).check_returncode()
    loop = ctypes.CDLL(str(path)).loop
    return lambda a, b, c: loop(a.ctypes, b.ctypes, c.ctypes, len(c))


@cuda.jit
def numba_naive(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    col, row = cuda.grid(2)
    total = np.float32(0)
    for k in range(len(c)):
        total += a[row, k] * b[k, col]
    c[row, col] = total


def in_numba(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    numba_naive[grid_for(c)](a, b, c)


def seconds(products: dict[str, Product], n: int, repeats: int) -> dict[str, float]:
    """Small whole numbers make every sum exact, so each result must be equal."""
    a, b = np.random.default_rng(0).integers(-4, 5, (2, n, n)).astype(np.float32)
    c, expected = np.empty_like(a), a @ b
    calls = {name: partial(product, a, b, c) for name, product in products.items()}
    for name, call in calls.items():
        c.fill(np.nan)
        call()
        np.testing.assert_array_equal(c, expected, err_msg=name)
    return {name: t.us / 1e6 for name, t in measure(calls, "cpu", repeats=repeats).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    asked, cores = parser.parse_args(), torch.get_num_threads()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        products = {"The naive loop in C++, 1 core": in_cpp(folder)}
        for name in "naive", "tiled":
            for count in sorted({1, cores}):
                label = f"Checked mode, {name}, {count} core{'s' if count > 1 else ''}"
                products[label] = in_checked_mode(name, count)
        columns = {n: seconds(products, n, asked.repeats) for n in asked.sizes}
        products[f"Numba {numba.__version__}'s simulator, naive"] = in_numba
        columns[NUMBA_SIZE] = seconds(products, NUMBA_SIZE, asked.repeats)

    version = compiler().run("--version").stdout.splitlines()[0]
    print(f"{torch.cpu.get_capabilities()['cpu_name']}; {version}\n")
    print("| Milliseconds |", " | ".join(f"{n:,} × {n:,}" for n in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in products:
        cells = (
            shown(column[name]) if name in column else "not run" for column in columns.values()
        )
        print(f"| {name} |", " | ".join(cells), "|")


def shown(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds >= 0.01 else 2}f}"


if __name__ == "__main__":
    main()
