"""Work whose addresses come from its data. Repeated calls go on adding to the totals."""

import torch

from workloads.case import Call, blocks, launch


def histogram(make, name):
    n = make.size(20_000_000, 3000)
    x, counts = make.normal(n), make.zeros(1024, dtype=torch.int32)
    grid = blocks(n, 256) if name == "histogram_atomic" else make.size(528, 2)
    step = launch(name, grid, 256, counts, x, n)
    return Call(
        [step], counts, lambda: (x * 128 + 512).int().clamp(0, 1023).bincount(minlength=1024)
    )


def embedding(make, name):
    words, tokens, n = make.size((50_257, 32_768, 768), (50, 12, 64))
    table, ids, y = make.normal(words, n), make.integers(words, tokens), make.zeros(tokens, n)
    each = {"embed_per_token": n, "embed_per_element": 1, "embed_float4": 4}[name]
    step = launch(name, blocks(tokens * n // each, 256), 256, y, table, ids, tokens, n)
    return Call([step], y, lambda: table[ids])


def scatter_add(make, name):
    nodes, edges = make.size((100_000, 500_000), (20, 70))
    x, to, y = make.normal(edges, 64), make.integers(nodes, edges), make.zeros(nodes, 64)
    threads = edges if name == "scatter_add_per_edge" else edges * 64
    step = launch(name, blocks(threads, 256), 256, y, x, to, edges, 64)
    return Call([step], y, lambda: torch.zeros_like(y).index_add_(0, to, x))


def spmv(make, name):
    n = make.size(500_000, 100)
    lengths = 1 + make.integers(10, n) ** 2  # from 1 to 82 entries a row
    starts = torch.cat([lengths[:1] * 0, lengths.cumsum(0).int()])
    rows, entries = torch.repeat_interleave(lengths), int(starts[-1])
    columns, values = make.integers(n, entries), make.normal(entries)
    x, y = make.normal(n), make.zeros(n)
    threads, index, count = {
        "spmv_thread_per_row": (n, starts, n),
        "spmv_warp_per_row": (n * 32, starts, n),
        "spmv_coordinates": (entries, rows, entries),
    }[name]
    step = launch(name, blocks(threads, 256), 256, y, index, columns, values, x, count)
    return Call([step], y, lambda: torch.zeros_like(y).index_add_(0, rows, values * x[columns]))


def search(make, name):
    m, n = make.size((2**24, 2_000_000), (500, 300))
    table = torch.arange(0, 3 * m, 3, dtype=torch.int32, device=make.device)
    keys, places = make.integers(3 * m, n), make.zeros(n, dtype=torch.int32)
    step = launch(name, blocks(n, 256), 256, places, table, keys, m, n)
    return Call([step], places, lambda: torch.searchsorted(table, keys))


JOBS = {
    "histogram": (histogram, "histogram_atomic", "histogram_private"),
    "embedding": (embedding, "embed_per_token", "embed_per_element", "embed_float4"),
    "scatter-add": (scatter_add, "scatter_add_per_edge", "scatter_add_per_element"),
    "SpMV": (spmv, "spmv_thread_per_row", "spmv_warp_per_row", "spmv_coordinates"),
    "binary search": (search, "lower_bound"),
}
