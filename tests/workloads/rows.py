"""What a transformer does to each row."""

from functools import partial

import torch
from torch.nn import functional as F

from workloads.case import Call, blocks, launch

# The rows that a block takes, and its threads.
SHAPES = {
    "softmax_thread_per_row": (64, 64),
    "softmax_tree": (1, 256),
    "softmax_online": (4, 128),
    "layer_norm_thread_per_row": (256, 256),
    "layer_norm_warp": (8, 256),
    "rms_norm_block": (1, 1024),
    "rms_norm_warp": (1, 32),
    "rms_norm_bfloat16": (1, 256),
    "rms_norm_packed": (1, 128),
    "cross_entropy_block": (1, 1024),
    "cross_entropy_warp": (4, 128),
}


def by_rows(name, out, x, *more):
    each, threads = SHAPES[name]
    return [launch(name, blocks(len(x), each), threads, out, x, *more, *x.shape)]


def softmax(make, name):
    x = make.normal(*make.size((8192, 2048), (8, 300)))
    y = torch.zeros_like(x)
    return Call(by_rows(name, y, x), y, lambda: x.softmax(1))


def layer_norm(make, name):
    x, weight, bias = make.normal(make.size(32_768, 8), 768), make.normal(768), make.normal(768)
    y = torch.zeros_like(x)
    return Call(by_rows(name, y, x, weight, bias), y, lambda: F.layer_norm(x, [768], weight, bias))


def rms_norm(shape, dtype, make, name):
    rows, n = make.size(shape, (2, 1024))
    x, weight = make.normal(rows, n, dtype=dtype), make.normal(n, dtype=dtype)
    y = torch.zeros_like(x)
    return Call(by_rows(name, y, x, weight), y, lambda: F.rms_norm(x, [n], weight, 1e-5))


def cross_entropy(make, name):
    rows, n = make.size((1024, 50_257), (4, 1500))
    x, target, loss = make.normal(rows, n), make.integers(n, rows).long(), make.zeros(rows)
    expected = partial(F.cross_entropy, x, target, reduction="none")
    return Call(by_rows(name, loss, x, target), loss, expected)


def rope(make, name):
    tokens, heads = make.size((4096, 32), (6, 2))
    x, y = make.normal(tokens, heads, 128), make.zeros(tokens, heads, 128)
    angles = torch.outer(torch.arange(tokens), 1e4 ** (-torch.arange(64) / 64)).to(make.device)
    turns = torch.polar(torch.ones_like(angles), angles)
    if name == "rope_computed":
        step = launch(name, blocks(x.numel() // 2, 256), 256, y, x, heads, x.numel() // 2)
    else:
        step = launch(name, (heads, tokens), 64, y, x, torch.view_as_real(turns))
    pairs = torch.view_as_complex(x.view(tokens, heads, 64, 2))
    return Call([step], y, lambda: torch.view_as_real(pairs * turns[:, None]).flatten(2))


JOBS = {
    "softmax": (softmax, "softmax_thread_per_row", "softmax_tree", "softmax_online"),
    "layer norm": (layer_norm, "layer_norm_thread_per_row", "layer_norm_warp"),
    "RMSNorm of one row": (
        partial(rms_norm, (1, 16_384), torch.float32),
        "rms_norm_block",
        "rms_norm_warp",
    ),
    "RMSNorm in bfloat16": (
        partial(rms_norm, (8192, 4096), torch.bfloat16),
        "rms_norm_bfloat16",
        "rms_norm_packed",
    ),
    "cross-entropy": (cross_entropy, "cross_entropy_block", "cross_entropy_warp"),
    "rope": (rope, "rope_computed", "rope_from_table"),
}
