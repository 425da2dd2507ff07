"""Measures the rates of a card that `ta.estimate` works from. Each kernel does one thing only.

Times are in nanoseconds, so bytes over them are GB/s.
"""

import math
import time
from functools import cache
from typing import Any

import numpy as np
import torch

from th2aten_check.bench.timing import measure
from th2aten_cuda.estimator.card import Card
from th2aten_cuda.kernel_classes import RawKernel

PROBE = """
__device__ unsigned mix(unsigned v) {  // consecutive numbers to scattered ones
  v *= 0x9E3779B1u, v ^= v >> 15, v *= 0x85EBCA77u;
  return v ^ v >> 13;
}
extern "C" __global__ void probe(float* y, const float* x, int turns, unsigned zero) {
  extern __shared__ float s[];
  unsigned t = threadIdx.x, first = blockIdx.x * blockDim.x + t, all = gridDim.x * blockDim.x;
  float v = t, c[4] = {};
  unsigned u = t;
  double d = t;
#pragma unroll UNROLL
  for (int k = 0; k < TURNS; k++) {
    unsigned i = first + k * all;
    BODY;
  }
  if (USED == 123456) y[0] = 1;  // never, but the compiler cannot know
}"""
ELEMENTS = 2**27  # in each array: far more than any cache holds
CHASE = "u = __float_as_uint({}) & zero"  # the next address waits for this load
EIGHT_HITS = "for (int j = 0; j < 8; j++) v += (x + (t + (k & zero)))[32 * j]"
PRODUCT = """asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, "
  "{%4,%4}, {%4}, {%0,%1,%2,%3};" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(t))"""
WIDER_PRODUCT = PRODUCT.replace("k8", "k16").replace("{%4,%4}, {%4}", "{%4,%4,%4,%4}, {%4,%4}")


class _Probes:
    def __init__(self) -> None:
        self.device: Any = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.sms = self.device.multi_processor_count
        self.full = self.sms * self.device.max_threads_per_multi_processor // 256  # blocks
        self.x, self.y = (torch.rand(ELEMENTS, device="cuda") for _ in range(2))
        self.launch_ns = self.time("", 1, less_launch=False)

    def time(
        self,
        body: str,
        blocks: int,
        threads: int = 256,
        turns: int = 1,
        *,
        unroll: int = 8,
        shared: int = 0,
        used: str = "v",
        launches: int = 1,
        less_launch: bool = True,
    ) -> float:
        kernel = _kernel(body, unroll, turns > 1, used)
        kernel.max_dynamic_shared_size_bytes = shared
        arguments = self.y, self.x, np.int32(turns), np.uint32(0)

        def call() -> None:
            for _ in range(launches):
                kernel((blocks,), (threads,), arguments, shared_mem=shared)

        ns = measure({"": call}, "cuda", repeats=5)[""].us * 1e3
        return ns - self.launch_ns if less_launch else ns

    def latency(self, body: str, turns: int = 4096, **options: Any) -> float:
        """Of one turn, for a warp that has an SM to itself."""
        return self.time(body, self.sms, 32, turns, shared=4096, **options) / turns

    def lanes_per_ns(self, body: str, turns: int = 256, **options: Any) -> float:
        """With the card full."""
        return self.full * 256 * turns / self.time(body, self.full, 256, turns, **options)

    def warps_per_ns(self, body: str, used: str = "v", turns: int = 2**14) -> float:
        """On each SM."""
        return self.lanes_per_ns(body, turns, unroll=128, shared=4096, used=used) / 32 / self.sms

    def one_sm_per_ns(self, body: str) -> float:
        return 1024 * 2048 / self.time(body, 1, 1024, 2048)

    def block_life(self, threads: int) -> float:
        """Of an empty block, whose shared memory keeps others off its SM."""
        shared = self.device.shared_memory_per_block_optin
        return self.time("", 256 * self.sms, threads, shared=shared) / 256

    def queue_ns(self, body: str, size: int, gbps: float, idle_ns: float) -> float:
        """A queue's wait is this times load / (1 - load). Each turn moves `size` bytes a thread."""
        lanes = self.lanes_per_ns(body, unroll=1)
        load = min(size * lanes / gbps, 0.95)
        return max(self.full * 256 / lanes - idle_ns, 1) * (1 - load) / load

    def stream_gbps(self, body: str, size: int) -> float:
        """With 16 bytes a thread in each of the arrays."""
        return size * ELEMENTS / self.time(body, ELEMENTS // 1024)

    def l2_kept_bytes(self) -> int:
        """Random reads of a table go as fast as the share of it that L2 does not keep allows."""
        sizes = 5 * self.device.L2_cache_size // 4, 4 * ELEMENTS
        read = "v += __ldcg(x + __umulhi(mix(i), {}))"
        near, far = (self.lanes_per_ns(read.format(size // 4)) for size in sizes)
        return int(float(f"{(near - far) / (near / sizes[0] - far / sizes[1]):.3g}"))


@cache
def _kernel(body: str, unroll: int, loops: bool, used: str) -> RawKernel:
    code = PROBE.replace("BODY", body).replace("UNROLL", str(unroll)).replace("USED", used)
    return RawKernel(code.replace("TURNS", "turns" if loops else "1"), "probe")


def calibrate() -> Card:
    """The current GPU's rates. It needs 1 GB of the card, and nothing else running there."""
    p = _Probes()
    device, sms = p.device, p.sms
    capability = 10 * device.major + device.minor
    small, large = p.block_life(32), p.block_life(1024)
    table = 2 ** int(math.log2(device.L2_cache_size / 4 / 4))  # floats that L2 surely holds

    def in_l2(body: str, stride: int, floats: int = table) -> str:
        return body.replace("AT", f"(i * {stride} & ({floats - 1} + zero))")

    load, store = "v += __ldcg(x + AT)", "y[AT] = 1"
    copy_gbps = p.stream_gbps("((float4*)y)[i] = ((const float4*)x)[i]", 8)
    read_gbps = 4 * p.lanes_per_ns("v += x[i]", ELEMENTS // p.full // 256)
    memory_ns = p.latency("v += x[i]", 1024, unroll=1)
    spin = "for (long long t0 = clock64(); clock64() - t0 < 1000000;) {}"
    tensor_flops = 4096 if capability >= 80 else 2048
    product = WIDER_PRODUCT if capability >= 80 else PRODUCT
    rates = {
        "ghz": 1e6 / p.time(spin, sms, 32),
        # A launch, a second one behind it, and the start and end of a block.
        "launch_ns": p.launch_ns,
        "next_launch_ns": p.time("", 1, launches=9) / 8,
        "blocks_per_ns": 2**20 / p.time("", 2**20, 32),
        "start_ns": small,
        "start_ns_per_warp": (large - small) / 31,
        # Memory: streams, and then one float from, or to, each random place.
        "copy_gbps": copy_gbps,
        "read_gbps": read_gbps,
        "write_gbps": p.stream_gbps("((float4*)y)[i] = make_float4(v, v, v, v)", 4),
        "pages_read_per_ns": p.lanes_per_ns("v += x[mix(i) >> 5]"),
        "pages_written_per_ns": p.lanes_per_ns("y[mix(i) >> 5] = 1"),
        "copy_queue_ns": p.queue_ns("y[i] = x[i]", 8, copy_gbps, memory_ns),
        "read_queue_ns": p.queue_ns("v += x[i]", 4, read_gbps, memory_ns),
        # L2: a sector to each lane, and a line to each lane. Then the same from a single SM.
        "l2_load_sectors_per_ns": p.lanes_per_ns(in_l2(load, 8)),
        "l2_load_lines_per_ns": p.lanes_per_ns(in_l2(load, 32)),
        "l2_store_sectors_per_ns": p.lanes_per_ns(in_l2(store, 8)),
        "l2_store_lines_per_ns": p.lanes_per_ns(in_l2(store, 32)),
        "l2_atomic_sectors_per_ns": p.lanes_per_ns(in_l2("atomicAdd(y + AT, 1.0f)", 8)),
        "sm_load_sectors_per_ns": p.one_sm_per_ns(in_l2(load, 8, table // 8)),
        "sm_load_lines_per_ns": p.one_sm_per_ns(in_l2(load, 32, table // 8)),
        "sm_store_sectors_per_ns": p.one_sm_per_ns(in_l2(store, 1, table // 8)) / 8,
        # Atomics on one place. `zero` hides from the compiler that it is one place.
        "atomic_ns": 1 / p.lanes_per_ns("atomicAdd((int*)y + (i & zero), 1)", 2),
        "float_atomic_ns": 1 / p.lanes_per_ns("atomicAdd(y, 1.0f)", 2),
        # How long a result takes, when the next step needs it.
        "memory_ns": memory_ns,
        "l2_ns": p.latency(CHASE.format("__ldcg(x + u + k % 64 * 1056)"), used="u"),
        "l1_ns": p.latency(CHASE.format("x[u]"), used="u"),
        "shared_ns": p.latency(CHASE.format("s[u]"), used="u"),
        "shuffle_ns": p.latency("u = __shfl_xor_sync(~0u, u, 1)", used="u"),
        "special_ns": p.latency("v = rsqrtf(v)"),
        "float64_ns": p.latency("d = d * d + 0.5", used="d"),
        "barrier_ns": p.latency("__syncthreads()"),
        # What an SM gets through, counted in warps.
        "float32_per_ns": p.warps_per_ns("v = v * v + 0.1f"),
        "float16_per_ns": p.warps_per_ns('asm("fma.rn.f16x2 %0, %0, %0, %0;" : "+r"(u))', "u"),
        "float64_per_ns": p.warps_per_ns("d = d * d + 0.5", "d"),
        "integer_per_ns": p.warps_per_ns("u = __funnelshift_l(u, u, u)", "u"),
        "multiply_per_ns": p.warps_per_ns("u = u * u + t", "u"),
        "wide_multiply_per_ns": p.warps_per_ns("u = __umulhi(u, u)", "u"),
        "special_per_ns": p.warps_per_ns("v = rsqrtf(v)"),
        "conversion_per_ns": p.warps_per_ns("u = __float2uint_rz(__uint_as_float(u))", "u"),
        "tensor_flops_per_ns": tensor_flops * p.warps_per_ns(product, "c[0]"),
        "shuffles_per_ns": p.warps_per_ns("u = __shfl_xor_sync(~0u, u, 1)", "u"),
        "passes_per_ns": 32 * p.warps_per_ns("v += ((volatile float*)s)[t % 32 * 32]", turns=512),
        "l1_requests_per_ns": 8 * p.lanes_per_ns(EIGHT_HITS, 1024) / 32 / sms,
        "barriers_per_ns": p.warps_per_ns("__syncthreads()"),
    }
    if wrong := [name for name, rate in rates.items() if not 0 < rate < math.inf]:
        raise RuntimeError(
            f"The times for {', '.join(wrong)} make no sense. Is something else using the GPU?"
        )
    import cupy

    limits = cupy.cuda.Device(torch.cuda.current_device()).attributes
    return Card(
        name=device.name,
        date=time.strftime("%Y-%m-%d"),
        capability=capability,
        sms=sms,
        max_blocks=limits["MaxBlocksPerMultiprocessor"],
        max_warps=device.max_threads_per_multi_processor // 32,
        registers=device.regs_per_multiprocessor,
        shared_bytes=device.shared_memory_per_multiprocessor,
        l2_kept_bytes=p.l2_kept_bytes(),
        **{name: float(f"{rate:.4g}") for name, rate in rates.items()},
    )
