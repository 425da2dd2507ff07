"""Much arithmetic for each element: samplers, physics, finance, and loops that diverge."""

from functools import partial

import torch
from torch.nn import functional as F

from workloads.case import Call, blocks, launch


def dropout(make, name):
    n = make.size(2**25, 2048)
    x, y = make.normal(n), make.zeros(n)
    grid = {"dropout_philox": n // 256, "dropout_philox4": n // 1024, "dropout_xorshift": 264}[name]
    return Call([launch(name, grid, 256, y, x, 0.1, 1234, n)], y)


def gaussians(make, name):
    y = make.zeros(make.size(2**25, 2048))
    return Call([launch(name, len(y) // 512, 256, y, 1234)], y)


def options(dtype, make, name):
    n = make.size(8_000_000, 500)
    spot, strike = (make.uniform(20, 60, n, dtype=dtype) for _ in range(2))
    years, price = make.uniform(0.25, 5, n, dtype=dtype), make.zeros(n, dtype=dtype)

    def expected():
        spread, normal = 0.3 * years.sqrt(), torch.special.ndtr
        d = ((spot / strike).log() + 0.065 * years) / spread
        return spot * normal(d) - strike * (-0.02 * years).exp() * normal(d - spread)

    return Call([launch(name, blocks(n, 128), 128, price, spot, strike, years, n)], price, expected)


def adam(make, name):
    n = make.size(12_000_000, 700)
    p, m, v, g = make.zeros(n), make.zeros(n), make.zeros(n), make.normal(n)
    grid = 40 if name.endswith("40 blocks") else blocks(n, 512)
    step = launch(name, grid, 512, p, m, v, g, 1e-3, 0.9, 0.999, 1, n)
    return Call([step], p, lambda: -1e-3 * g / (g.abs() + 1e-8))


def gelu(make, name):
    x = make.normal(make.size(8192 * 3072, 1024), dtype=torch.float16)
    y = torch.zeros_like(x)
    step = launch(name, len(x) // 256, 256, y, x)
    return Call([step], y, lambda: F.gelu(x, approximate="tanh"))


def gravity(n, dtype, make, name):
    n = make.size(n, 256)
    bodies, pull = make.uniform(0, 1, n, 4, dtype=dtype), make.zeros(n, 3, dtype=dtype)

    def on(some):
        apart = bodies[:, :3] - some[:, None, :3]
        return (apart * bodies[:, 3:] * (apart.square().sum(2, True) + 0.01) ** -1.5).sum(1)

    step = launch(name, n // 256, 256, pull, bodies, n)
    return Call([step], pull, lambda: torch.cat([on(some) for some in bodies.split(512)]))


def mandelbrot(make, name):
    n = make.size(2048, 32)
    y = make.zeros(n, n, dtype=torch.int32)
    return Call([launch(name, (n // 16, n // 16), (16, 16), y, n, 500)], y)


def collatz(make, name):
    y = make.zeros(make.size(2_000_000, 300), dtype=torch.int32)

    def expected():
        x, steps = torch.arange(1, len(y) + 1, device=y.device), torch.zeros_like(y)
        while (going := x > 1).any():
            x, steps = torch.where(going & (x % 2 == 1), 3 * x + 1, x // 2), steps + going
        return steps

    return Call([launch(name, blocks(len(y), 256), 256, y, len(y))], y, expected)


def matrix_powers(make, name):
    n = make.size(140 * 1024, 16)  # in blocks of 1,024, just over one wave
    a, y = make.uniform(0, 1 / 3, 36, n), make.zeros(36, n)
    threads = 1024 if "1024" in name else 128
    step = launch(name, blocks(n, threads), threads, y, a, 16, n)
    return Call([step], y, lambda: a.T.reshape(n, 6, 6).matrix_power(16).reshape(n, 36).T)


JOBS = {
    "dropout": (dropout, "dropout_philox", "dropout_philox4", "dropout_xorshift"),
    "Gaussian noise": (gaussians, "box_muller"),
    "Black-Scholes": (partial(options, torch.float32), "black_scholes<float>"),
    "Black-Scholes in float64": (partial(options, torch.float64), "black_scholes<double>"),
    "Adam": (adam, "adam", "adam/40 blocks"),
    "GELU in float16": (gelu, "gelu_half"),
    "N-body": (partial(gravity, 16_384, torch.float32), "gravity_direct<float>", "gravity_tiled"),
    "N-body in float64": (partial(gravity, 8192, torch.float64), "gravity_direct<double>"),
    "Mandelbrot": (mandelbrot, "mandelbrot<float>", "mandelbrot<double>"),
    "Collatz": (collatz, "collatz"),
    "powers of 6 by 6": (matrix_powers, "matrix_power<128>", "matrix_power<1024>"),
}
