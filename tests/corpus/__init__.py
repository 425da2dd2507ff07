"""Kernels in the styles of CUDA tutorials: `RIGHT` ones with references, and `WRONG` ones.

    case = RIGHT["sum_shuffle"]
    args = case.setup(n).arguments()    # seeded NumPy arrays and scalars
    case.bind(ta, n)(args)              # args[0] should now be case.setup(n).expected()

`FAULTS` has the kind of fault in each wrong kernel: the name of its file.
"""

from pathlib import Path

import numpy as np

from corpus import setups as s
from corpus.case import SOURCES, Case, raw

SMALL, RAGGED, LARGE = 2**16, 10_007, 2**26  # to simulate; to end mid-warp; to fill the card
WRONG_SIZE = 512
RECORDING = Path(__file__).with_name("h100.json")

# A name is a kernel's, and after a slash, what sets this launch of it apart.
_RAW = {
    "copy_float": s.mapped(),
    "copy_float/blocks of 32": s.mapped(block=32),
    "copy_float/blocks of 100": s.mapped(block=100),
    "copy_float/blocks of 1024": s.mapped(block=1024),
    "copy_byte": s.mapped(dtype="uint8", block=512),
    "copy_float2": s.mapped(each=2),
    "relu_float4": s.mapped(lambda x: x.clip(0), each=4),
    "copy_grid_stride/8 blocks": s.mapped(blocks=8),
    "copy_grid_stride/64 blocks": s.mapped(blocks=64),
    "copy_grid_stride/1056 blocks": s.mapped(blocks=1056),
    "copy_one_block": s.mapped(blocks=1, block=1024),
    "copy_chunks": s.mapped(each=16),
    "copy_unrolled": s.mapped(each=4),
    "read_strided/offset 1": s.read_strided(1, offset=1),
    "read_strided/2": s.read_strided(2),
    "read_strided/8": s.read_strided(8),
    "read_strided/32": s.read_strided(32),
    "write_strided/2": s.write_strided(2),
    "write_strided/8": s.write_strided(8),
    "write_strided/32": s.write_strided(32),
    "fill": s.fill,
    "add_double": s.mapped(np.add, 2, "float64"),
    "saxpy": s.saxpy,
    "leaky_relu": s.mapped(lambda x: np.maximum(x, x / 8)),
    "gather": s.permuted(lambda x, index: x[index]),
    "scatter": s.permuted(lambda x, index: x[index.argsort()]),
    "momentum_of_structs": s.structs,
    "momentum_of_arrays": s.mapped(np.multiply, 2),
    "rgb_to_grey": s.grey,
    "reverse_in_blocks": s.mapped(np.flip, shared=256),
    "any_negative": s.total(lambda x: (x < -0.99).any(), dtype="int32"),
    "newton_root": s.mapped(lambda x: np.sqrt(x + 2)),
    "add_half": s.mapped(np.add, 2, "float16"),
    "add_half2": s.mapped(np.add, 2, "float16", each=2),
    "sum_atomic": s.total(),
    "sum_shared_atomic": s.per_block(),
    "sum_divergent": s.per_block(shared=256),
    "sum_interleaved": s.per_block(),
    "sum_sequential": s.per_block(shared=256),
    "sum_sequential/blocks of 1024": s.per_block(block=1024, shared=1024),
    "sum_last_warp": s.per_block(each=2),
    "sum_warp_atomic": s.total(),
    "sum_shuffle": s.per_block(),
    "sum_groups": s.per_block(each=4),
    "sum_last_block": s.last_block,
    "dot_grid_stride/32 blocks": s.total(np.dot, 2, blocks=32),
    "dot_grid_stride/528 blocks": s.total(np.dot, 2, blocks=528),
    "count_by_ballot": s.per_block(lambda x: (x > 0).sum(), "int32"),
    "count_atomic": s.total(lambda x: (x > 0).sum(), dtype="int32"),
    "scan_hillis_steele": s.in_blocks(np.cumsum),
    "scan_two_buffers": s.in_blocks(np.cumsum, block=128),
    "scan_brent_kung": s.in_blocks(np.cumsum, each=2),
    "scan_shuffle": s.in_blocks(np.cumsum),
    "sort_bitonic": s.in_blocks(np.sort),
    "transpose_naive": s.square(np.transpose, (32, 8)),
    "transpose_naive/16 by 16": s.square(np.transpose, (16, 16)),
    "transpose_by_reading": s.square(np.transpose, (32, 8)),
    "transpose_tiled": s.square(np.transpose, (32, 8), (32, 32)),
    "transpose_padded": s.square(np.transpose, (32, 8), (32, 32)),
    "transpose_padded/32 by 32": s.square(np.transpose, (32, 32)),
    "transpose_double": s.square(np.transpose, (16, 16), dtype="float64"),
    "matmul_naive": s.square(np.matmul, (16, 16), inputs=2, shrink=4),
    "matmul_tiled": s.square(np.matmul, (16, 16), inputs=2, shrink=4),
    "matvec_thread_per_row": s.by_rows(np.matmul, 128, 1, vector=True, reduces=True),
    "matvec_warp_per_row": s.by_rows(np.matmul, 512, 32, vector=True, reduces=True),
    "softmax_thread_per_row": s.by_rows(s.softmax, 64, 1),
    "softmax_block_per_row": s.by_rows(s.softmax, 1024, 128),
    "layer_norm": s.by_rows(s.layer_norm, 768, 32, vector=True),
    "histogram_global": s.histogram(),
    "histogram_global/8 bins": s.histogram(below=8),
    "histogram_shared": s.histogram(),
    "histogram_coarse": s.histogram(each=32),
    "stencil_three": s.mapped(s.convolved(1, -2, 1)),
    "stencil_halo": s.mapped(s.convolved(*[1] * 7)),
    "convolve_constant": s.mapped(s.convolved(1, 4, 6, 4, 1)),
    "laplace_five": s.square(s.convolved_2d([[0, 1, 0], [1, -4, 1], [0, 1, 0]]), (32, 8)),
    "blur_tiled": s.square(s.convolved_2d(1), (16, 16)),
    "cube": s.mapped(lambda x: x**3, block=128),
    "clamp_in_steps": s.mapped(lambda x: np.minimum(2 * x, 1)),
    "even_and_odd": s.mapped(lambda x: np.where(np.arange(len(x)) % 2, x * 2, x + 1)),
    "sum_of_members": s.members(4),
    "sum_of_four": s.members(4),
    "sum_of_float3": s.members(3),
    "sum_of_a_struct": s.members(4),
    "matvec_into_memory": s.by_rows(np.matmul, 32, 1, vector=True, reduces=True),
    "scaled_row_sums": s.by_rows(lambda a, x: a.sum(1) * x[0], 16, 1, vector=True, reduces=True),
    "sum_by_one_thread": s.per_block(),
    "sum_in_global": s.per_block(traffic=1.5),
    "max_by_comparing": s.per_block(np.max),
    "scan_blelloch": s.in_blocks(lambda x: x.cumsum() - x, each=2, shared=512),
    "copy_through_one_bank": s.mapped(),
    "copy_through_float4": s.mapped(each=4),
    "blur_naive": s.square(s.convolved_2d(1), (16, 16)),
    "copy_by_columns": s.square(np.copy, (32, 8)),
    "transpose_flat": s.flat_transpose,
    "gelu": s.mapped(lambda x: x / 2 * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3)))),
    "waves_in_double": s.mapped(lambda x: (2 + np.sin(x)) ** np.cos(x) + np.log(3 + np.tan(x))),
}
_ELEMENTWISE = {
    "squared_difference": (
        s.elementwise(lambda a, b: (a - b) ** 2, 2),
        "T a, T b",
        "y = (a - b) * (a - b)",
    ),
    "silu": (s.elementwise(lambda x: x / (1 + np.exp(-x))), "T x", "y = x / (1 + exp(-x))"),
    "negate_half": (s.elementwise(np.negative, dtype="float16"), "T x", "y = -x"),
    "add_row": (s.broadcast_row, "T x, T row", "y = x + row"),
    "backwards": (s.elementwise(np.flip), "raw T x", "y = x[_ind.size() - 1 - i]"),
}
_REDUCTIONS = {
    "dot_of_all": (s.reduction(np.multiply, 2), "T p, T q", "p * q"),
    "dot_of_rows": (s.reduction(np.multiply, 2, axis=1), "T p, T q", "p * q"),
    "squares_of_columns": (s.reduction(np.square, 1, axis=0, length=64), "T p", "p * p"),
}

RIGHT = {name: raw(name.partition("/")[0], setup) for name, setup in _RAW.items()}
for name, (setup, inputs, operation) in _ELEMENTWISE.items():
    RIGHT[name] = Case(setup, "ElementwiseKernel", (inputs, "T y", operation, name))
for name, (setup, inputs, term) in _REDUCTIONS.items():
    RIGHT[name] = Case(setup, "ReductionKernel", (inputs, "T y", term, "a + b", "y = a", "0", name))


def sample(names, *quick):
    """The names as a test's parameters, with all but the `quick` ones marked slow."""
    import pytest

    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


FAULTS = {
    name: path.stem for name, (path, _) in sorted(SOURCES.items()) if path.parent.name == "wrong"
}
WRONG = {
    name: raw(name, s.faulty(128 * ("extern __shared__" in SOURCES[name][1]))) for name in FAULTS
}
