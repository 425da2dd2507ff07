"""Products of matrices, and attention."""

from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

from workloads.case import Call, blocks, launch

# The side of a block's tile of the result, and the block.
TILES = {
    "matmul_uncoalesced": (32, (32, 32)),
    "matmul_coalesced": (16, (16, 16)),
    "matmul_shared<float, 16>": (16, (16, 16)),
    "matmul_shared<float, 32>": (32, (32, 32)),
    "matmul_shared<double, 16>": (16, (16, 16)),
    "matmul_column_tiles": (64, 512),
    "matmul_register_tiles<float, 8>": (128, 256),
    "matmul_register_tiles<double, 4>": (64, 256),
    "matmul_vectorised": (128, 256),
    "matmul_warp_tiles": (128, 128),
    "matmul_half2": (32, (16, 32)),
    "wmma_from_global": (64, (128, 4)),
    "wmma_from_shared": (128, 256),
}


def matmul(n, dtype, make, name):
    side, block = TILES[name.partition("/")[0]]
    n = make.size(n, max(side, 64))
    a, b = make.normal(n, n, dtype=dtype), make.normal(n, n, dtype=dtype)
    c = make.zeros(n, n, dtype=torch.promote_types(dtype, torch.float32))
    step = launch(name, (n // side, n // side), block, a, b, c, n)
    return Call([step], c, lambda: a.to(c.dtype) @ b.to(c.dtype))


def gemv(make, name):
    m, n = make.size((11_008, 4096), (20, 512))
    a, x, y = make.normal(m, n), make.normal(n), make.zeros(m)
    rows_each = {"gemv_thread_per_row": 128, "gemv_warp_per_row": 4, "gemv_float4": 1}[name]
    return Call([launch(name, blocks(m, rows_each), 128, a, x, y, m, n)], y, lambda: a @ x)


def attention(causal, make, name):
    heads, n = make.size((24, 1024), (1, 64))
    q, k, v = (make.normal(heads, n, 64) for _ in range(3))
    out = make.zeros(heads, n, 64)
    if name == "attention_scores/then softmax and values":
        scores = make.zeros(heads, n, n)
        steps = [
            launch(name, (n // 16, n // 16, heads), (16, 16), q, k, scores, n),
            launch("attention_softmax", heads * n // 4, 128, scores, n),
            launch("attention_values", (n // 4, heads), (64, 4), scores, v, out, n),
        ]
    else:
        queries, block = {
            "flash_in_shared": (32, 32),
            "flash_in_registers<false>": (64, 64),
            "flash_in_registers<true>": (64, 64),
            "causal_warp_per_query": (8, 256),
        }[name]
        steps = [launch(name, (n // queries, heads), block, q, k, v, out, n)]
    return Call(steps, out, lambda: scaled_dot_product_attention(q, k, v, is_causal=causal))


JOBS = {
    "matmul of 512": (
        partial(matmul, 512, torch.float32),
        "matmul_coalesced/512",
        "matmul_vectorised/512",
    ),
    "matmul of 2048": (
        partial(matmul, 2048, torch.float32),
        "matmul_uncoalesced",
        "matmul_coalesced",
        "matmul_shared<float, 16>",
        "matmul_column_tiles",
    ),
    "matmul of 4096": (
        partial(matmul, 4096, torch.float32),
        "matmul_shared<float, 32>",
        "matmul_register_tiles<float, 8>",
        "matmul_vectorised",
        "matmul_warp_tiles",
    ),
    "matmul of 4096 in float16": (
        partial(matmul, 4096, torch.float16),
        "matmul_half2",
        "wmma_from_global",
        "wmma_from_shared",
    ),
    "matmul of 1536 in float64": (
        partial(matmul, 1536, torch.float64),
        "matmul_shared<double, 16>",
        "matmul_register_tiles<double, 4>",
    ),
    "gemv": (gemv, "gemv_thread_per_row", "gemv_warp_per_row", "gemv_float4"),
    "attention": (
        partial(attention, False),
        "attention_scores/then softmax and values",
        "flash_in_shared",
        "flash_in_registers<false>",
    ),
    "causal attention": (
        partial(attention, True),
        "causal_warp_per_query",
        "flash_in_registers<true>",
    ),
}
