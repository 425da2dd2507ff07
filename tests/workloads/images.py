"""Convolutions, stencils and transposes."""

from functools import partial

import torch
from torch.nn import functional as F

import th2aten as ta
from workloads.case import Call, blocks, launch, source


def filter_image(make, name):
    h, w = make.size((2160, 3840), (20, 40))
    x, y, taps = make.normal(h, w), make.zeros(h, w), make.normal(7, 7)
    grid = blocks(w, 16), blocks(h, 16)
    if name == "filter_global":
        step = launch(name, grid, (16, 16), y, x, taps, 3, h, w)
    else:
        module = ta.RawModule(code=source(name))
        module.get_global("TAPS").copy_(taps)
        step = partial(module.get_function(name), grid, (16, 16), (y, x, h, w))
    return Call([step], y, lambda: F.conv2d(x[None], taps[None, None], padding=3)[0])


def conv_layer(make, name):
    batch, channels, side = make.size((16, 64, 56), (1, 8, 8))
    x, w = make.normal(batch, channels, side, side), make.normal(channels, channels, 3, 3)
    y = torch.zeros_like(x)
    if name == "conv_direct":
        step = launch(name, blocks(y.numel(), 256), 256, y, x, w, channels, side, y.numel())
    else:
        grid = blocks(side * side, 128), channels // 8, batch
        step = launch(name, grid, 128, y, x, w, channels, side, shared_mem=channels * 9 * 8 * 4)
    return Call([step], y, lambda: F.conv2d(x, w, padding=1))


def blur(make, name):
    h, w = make.size((2160, 3840), (12, 40))
    x = make.uniform(0, 256, h, w, 3, dtype=torch.uint8)
    y, grid = torch.zeros_like(x), (blocks(w, 32), blocks(h, 8))
    if name == "blur_box":
        steps = [launch(name, grid, (32, 8), y, x, h, w)]
    else:
        sums = make.zeros(h, w, 3, dtype=torch.int16)
        steps = [
            launch(name, grid, (32, 8), sums, x, h, w),
            launch("blur_down", grid, (32, 8), y, sums, h, w),
        ]

    def expected():
        sums = F.avg_pool2d(x.permute(2, 0, 1).float(), 9, 1, 4, divisor_override=1)
        return sums.permute(1, 2, 0).int() // 81

    return Call(steps, y, expected)


def jacobi(make, name):
    n = make.size(2000, 24)
    x, a, b = make.normal(n, n), make.zeros(n, n), make.zeros(n, n)
    grid = blocks(n, 32), blocks(n, 8)
    turns = [(a, x)] + [(b, a), (a, b)] * 3

    def expected():
        u = x
        for _ in turns:
            u = F.pad((u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4, [1] * 4)
        return u

    return Call([launch(name, grid, (32, 8), *turn, n) for turn in turns], a, expected)


def heat(make, name):
    n = make.size(384, 32)
    x, y = make.normal(n, n, n), make.zeros(n, n, n)
    if name == "heat_cubes":
        step = launch(name, (n // 8,) * 3, (8, 8, 8), y, x, n)
    else:
        step = launch(name, (n // 32, n // 8), (32, 8), y, x, n)

    def expected():
        around = sum(x.roll(shift, axis) for shift in (1, -1) for axis in range(3))
        return F.pad((0.4 * x + 0.1 * around)[1:-1, 1:-1, 1:-1], [1] * 6)

    return Call([step], y, expected)


def transpose(make, name):
    h, w = make.size((5000, 7000), (40, 70))
    x, y = make.normal(h, w), make.zeros(w, h)
    block = (32, 32) if name == "transpose_direct" else (32, 8)
    return Call([launch(name, (blocks(w, 32), blocks(h, 32)), block, y, x, h, w)], y, x.t)


JOBS = {
    "7 by 7 filter": (filter_image, "filter_global", "filter_constant", "filter_tiled"),
    "convolution layer": (conv_layer, "conv_direct", "conv_eight_channels"),
    "blur": (blur, "blur_box", "blur_across/then down"),
    "Jacobi sweeps": (jacobi, "jacobi"),
    "heat in 3-D": (heat, "heat_cubes", "heat_marching"),
    "transpose": (transpose, "transpose_direct", "transpose_tile<32>", "transpose_tile<33>"),
}
