"""Sums, prefix sums and sorting, mostly in several launches."""

import torch

from workloads.case import Call, blocks, launch


def total(make, name):
    n = make.size(30_000_000, 3000)
    x = y = make.uniform(0, 1, n)
    if name == "sum_tree":
        steps = []
        while len(y) > 1:
            terms, y = y, make.zeros(blocks(len(y), 256))
            steps.append(launch(name, len(y), 256, y, terms, len(terms)))
    else:
        y, grid = make.zeros(1), 16 if name.endswith("16 blocks") else make.size(1024, 3)
        steps = [launch(name, grid, 256, y, x, n)]
    return Call(steps, y, x.sum)


def prefix_sum(make, name):
    n = make.size(2**24, 5000)
    x = make.integers(10, n)
    each = 512 if name == "scan_doubling" else 2048

    def scan(y, x):
        totals = make.zeros(blocks(len(x), each), dtype=torch.int32)
        steps = [launch(name, len(totals), 512, y, totals, x, len(x))]
        if len(totals) > 1:
            offsets = torch.zeros_like(totals)
            steps += scan(offsets, totals)
            steps.append(launch("add_offsets", blocks(len(x), 512), 512, y, offsets, each, len(x)))
        return steps

    y = torch.zeros_like(x)
    return Call(scan(y, x), y, lambda: x.cumsum(0))


def bitonic_merge(make, name):
    """The last phase of a bitonic sort: the input rises and then falls."""
    bits = make.size(22, 11)
    rising, falling = make.integers(100, 2, 2 ** (bits - 1)).cumsum(1).int()
    x = torch.cat([rising, falling.flip(0)])
    y, in_shared = torch.zeros_like(x), 10 if name == "merge_in_shared" else 0
    steps = [
        launch("merge_step", len(x) // 512, 256, y, x if bit == bits - 1 else y, 2**bit)
        for bit in reversed(range(in_shared, bits))
    ]
    if in_shared:
        steps.append(launch(name, len(x) // 1024, 512, y))
    return Call(steps, y, lambda: x.sort().values)


def sort_rows(make, name):
    rows = make.size(100_000, 8)
    x = make.integers(10**6, rows, 64)
    y = torch.zeros_like(x)
    grid, block = (blocks(rows, 128), 128) if name == "sort_by_insertion" else (rows, 64)
    return Call([launch(name, grid, block, y, x, rows)], y, lambda: x.sort().values)


JOBS = {
    "sum": (total, "sum_tree", "sum_grid_stride", "sum_grid_stride/16 blocks"),
    "prefix sum": (prefix_sum, "scan_doubling", "scan_by_warps"),
    "bitonic merge": (bitonic_merge, "merge_step", "merge_in_shared"),
    "sort rows of 64": (sort_rows, "sort_by_insertion", "sort_by_rank"),
}
