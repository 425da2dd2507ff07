"""The samplers' "cupy" rung for contiguous arrays.

An ElementwiseKernel gives a thread one element, so each would make a Philox block of its own.
With `raw` and `size=`, a thread fills packs of 16 bytes, whose elements share their blocks.
"""

from th2aten_cuda.arrays.layout import Layout, dense_strides
from th2aten_cuda.kernel_classes import ElementwiseKernel
from th2aten_cuda.launch import Target
from th2aten_cuda.loops.packs import ceil_div
from th2aten_cuda.loops.sampler import draws_per_thread
from th2aten_cuda.source import source

OPERATION = """
const %s;
constexpr int N = 16 / sizeof(T);
const i64 n = x.size();
for (i64 first = i * N; first + N <= n; first += _ind.size() * N)
  store(&x[first], sampler.draw<N>(first));
for (i64 last = n - n %% N + i; last < n; last += _ind.size())
  x[last] = sampler.draw<1>(last)[0];
"""


def in_packs(op: str, numbers: str, sampler: str) -> ElementwiseKernel:
    """`sampler` declares the functor, from `seed`, `offset` and `numbers`."""
    return ElementwiseKernel(
        f"uint64 seed, uint64 offset, {numbers}",
        "raw T x",
        OPERATION % sampler,
        f"{op}_in_packs",
        preamble=source(f"{op}.cuh", "access.cuh"),
    )


def threads_for_packs(card: Target, aligned: int, out: Layout) -> int:
    """The size= of such a kernel, or 0 if `out` is better filled an element at a time."""
    few = out.itemsize < 4 and out.count < 2**19  # long packs would leave too few threads
    if few or aligned < 16 or out.strides != dense_strides(out.shape):
        return 0
    width = 16 // out.itemsize
    return ceil_div(out.count, width * draws_per_thread(width, out, card))
