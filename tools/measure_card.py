"""Measures the rates that simulator/estimate.py works from, and writes them beside it.

Run it on the card: `python tools/measure_card.py [OUT.json]`. Each rate comes from a kernel that
does one thing only. Times are in nanoseconds, so bytes over them are GB/s.
"""

import json
import sys
from pathlib import Path

import cupy
import numpy as np
import torch

from th2aten_check.bench import measure

OUT = Path(__file__).parents[1] / "lib" / "th2aten_cuda" / "simulator" / "h100.json"
PROBE = """
__device__ unsigned mix(unsigned v) {  // consecutive numbers to scattered ones
  v *= 0x9E3779B1u, v ^= v >> 15, v *= 0x85EBCA77u;
  return v ^ v >> 13;
}
extern "C" __global__ void probe(float* y, const float* x, int turns, unsigned zero) {
  extern __shared__ float s[];
  unsigned t = threadIdx.x, first = blockIdx.x * blockDim.x + t, all = gridDim.x * blockDim.x;
  float v = t;
#pragma unroll UNROLL
  for (int k = 0; k < TURNS; k++) {
    unsigned i = first + k * all;
    BODY;
  }
  if (v == 123.456f) y[0] = v;  // never, but the compiler cannot know
}"""
COPY = "y[i] = x[i]"
IN_L2 = "(i * {} & (2097151 + zero))"  # an index with a stride, within 8 MB

card = torch.cuda.get_device_properties(0)
SMS, FULL = card.multi_processor_count, card.multi_processor_count * 8
x, y = (cupy.asarray(torch.rand(2**28, device="cuda")) for _ in range(2))


def time(body, blocks, threads=256, turns=1, unroll=8, shared=8192):
    code = PROBE.replace("BODY", body).replace("UNROLL", str(unroll))
    kernel = cupy.RawKernel(code.replace("TURNS", "turns" if turns > 1 else "1"), "probe")
    kernel.max_dynamic_shared_size_bytes = shared
    args = y, x, np.int32(turns), np.uint32(0)
    call = {"": lambda: kernel((blocks,), (threads,), args, shared_mem=shared)}
    return measure(call, "cuda", repeats=5)[""].us * 1e3


LAUNCH = time("", 1)


def turn(body, blocks, threads=256, turns=1024, unroll=8):
    """How long each turn of the loop takes."""
    return (time(body, blocks, threads, turns, unroll) - LAUNCH) / turns


def lanes_per_ns(body, blocks=FULL, threads=256, turns=256):
    return blocks * threads / turn(body, blocks, threads, turns)


def warps_per_ns(body):
    """On each SM, with the card full."""
    return lanes_per_ns(body, turns=1024) / 32 / SMS


def block_life(threads):
    """Of a block that copies one float a thread. Its shared memory keeps others off its SM."""
    return (time(COPY, 256 * SMS, threads, shared=200_000) - LAUNCH) / 256


def rates():
    wait = turn(COPY, SMS, 32, unroll=1)
    small, large = block_life(32), block_life(1024)
    load, store = f"v += __ldcg(x + {IN_L2})", f"y[{IN_L2}] = 1"
    return {
        "sms": SMS,
        "shared_bytes": card.shared_memory_per_multiprocessor,
        # Memory: a copy with 16 bytes a thread; then one float from, or to, each random place.
        "memory_gbps": 2**31 / (time("((float4*)y)[i] = ((const float4*)x)[i]", 2**18) - LAUNCH),
        "pages_read_per_ns": lanes_per_ns("v += x[mix(i) >> 4]"),
        "pages_written_per_ns": lanes_per_ns("y[mix(i) >> 4] = 1"),
        # L2: a sector to each lane, and a line to each lane. Then the same from a single SM.
        "l2_load_sectors_per_ns": lanes_per_ns(load.format(8)),
        "l2_load_lines_per_ns": lanes_per_ns(load.format(32)),
        "l2_store_sectors_per_ns": lanes_per_ns(store.format(8)),
        "l2_store_lines_per_ns": lanes_per_ns(store.format(32)),
        "sm_load_sectors_per_ns": lanes_per_ns(load.format(16), 1, 1024, 1024),
        "sm_store_sectors_per_ns": lanes_per_ns(store.format(1), 1, 1024, 1024) / 8,
        # The life of a block: its start and end, a load, a step of a tree, a shared load.
        "blocks_per_ns": 2**20 / (time("", 2**20, 32, shared=0) - LAUNCH),
        "start_ns": small - wait,
        "start_ns_per_warp": (large - small) / 31,
        "wait_ns": wait,
        "barrier_ns": turn("if (t < 16) s[t] += s[t + 16]; __syncthreads()", SMS, 32, unroll=1),
        "shared_ns": turn("v += ((volatile float*)s)[t]", SMS, 32, 8192),
        # What an SM gets through, counted in warps.
        "barriers_per_ns": warps_per_ns("__syncthreads()"),
        "passes_per_ns": 32 * warps_per_ns("v += ((volatile float*)s)[t % 32 * 32]"),
        "operators_per_ns": 4 * warps_per_ns("v = v * v + 0.1f; " * 4),
        "divisions_per_ns": warps_per_ns("v = 1.5f / (v + 1)"),
        "functions_per_ns": warps_per_ns("v = sinf(v) + 1"),
        "double_functions_per_ns": warps_per_ns("v = sin(double(v)) + 1"),
        # Atomics on one place. `zero` hides from the compiler that it is one place.
        "atomic_ns": 1 / lanes_per_ns("atomicAdd((int*)y + (i & zero), 1)", turns=2),
        "float_atomic_ns": 1 / lanes_per_ns("atomicAdd(y, 1.0f)", turns=2),
        "retry_ns": SMS / lanes_per_ns("atomicAdd(s, 1.0f)", turns=16),
    }


if __name__ == "__main__":
    measured = {name: v if isinstance(v, int) else float(f"{v:.4g}") for name, v in rates().items()}
    path = Path(sys.argv[1]) if sys.argv[1:] else OUT
    path.write_text(json.dumps({"name": card.name, **measured}, indent=1) + "\n")
