"""Arguments, grids and references, by family. Each function gives a `Setup` for any size."""

from math import isqrt

import numpy as np

from corpus.case import Array, Setup

int32 = np.int32


def zeros(shape, dtype="float32", traffic=1):
    return Array(shape, dtype, "zeros", traffic)


def cover(n, each):
    return -(-n // each)


def pieces(x, size):
    return np.split(x, range(size, len(x), size))


def shared_floats(count):
    return {"shared_mem": 4 * count} if count else None


def mapped(f=np.copy, inputs=1, dtype="float32", block=256, each=1, blocks=None, shared=0):
    """n results. A thread takes `each` of them, unless the grid is fixed at `blocks`."""
    return lambda n: Setup(
        (zeros(n, dtype), *[Array(n, dtype)] * inputs, int32(n)),
        f,
        (blocks or cover(n, block * each),),
        (block,),
        shared_floats(shared),
    )


def in_blocks(f, block=256, each=1, shared=0):
    return mapped(
        lambda x: np.concatenate([f(p) for p in pieces(x, block * each)]),
        block=block,
        each=each,
        shared=shared,
    )


def flat(n, args, f):
    return Setup(args, f, (cover(n, 256),), (256,))


def read_strided(stride, offset=0):
    def setup(n):
        x = Array(n * stride + offset, traffic=n / (n * stride + offset))
        return flat(n, (zeros(n), x, *int32([n, stride, offset])), lambda x: x[offset::stride])

    return setup


def write_strided(stride):
    def spread(x):
        return np.pad(x[:, None], [(0, 0), (0, stride - 1)])

    return lambda n: flat(
        n, (zeros((n, stride), traffic=1 / stride), Array(n), *int32([n, stride])), spread
    )


def permuted(f):
    return lambda n: flat(n, (zeros(n), Array(n), Array(n, "int32", "shuffled"), int32(n)), f)


def fill(n):
    return flat(n, (zeros(n), int32(n)), lambda: np.full(n, 3))


def saxpy(n):
    return flat(n, (Array(n, traffic=2), Array(n), np.float32(2), int32(n)), lambda y, x: y + 2 * x)


def structs(n):
    return flat(n, (zeros(n), Array((n, 8), traffic=1 / 4), int32(n)), lambda p: p[:, 3] * p[:, 4])


def members(count):
    return lambda n: flat(n, (zeros(n), Array((n, count)), int32(n)), lambda x: x.sum(1))


def flat_transpose(n):
    side = isqrt(n)
    return flat(side**2, (zeros((side, side)), Array((side, side)), int32(side)), np.transpose)


def grey(n):
    return flat(
        n,
        (zeros(n, "uint8"), Array((n, 3), "uint8"), int32(n)),
        lambda rgb: rgb @ [77, 150, 29] >> 8,
    )


def total(f=np.sum, inputs=1, dtype="float32", block=256, each=1, blocks=None):
    """One result for the whole input."""
    return lambda n: Setup(
        (zeros(1, dtype), *[Array(n)] * inputs, int32(n)),
        f,
        (blocks or cover(n, block * each),),
        (block,),
    )


def per_block(f=np.sum, dtype="float32", block=256, each=1, shared=0, traffic=1):
    """One result for each block."""

    def setup(n):
        blocks = cover(n, block * each)
        return Setup(
            (zeros(blocks, dtype), Array(n, traffic=traffic), int32(n)),
            lambda x: [f(p) for p in pieces(x, block * each)],
            (blocks,),
            (block,),
            shared_floats(shared),
        )

    return setup


def last_block(n):
    blocks = cover(n, 4096)
    return Setup(
        (zeros(1), zeros(blocks, traffic=2), Array(n), int32(n)), np.sum, (blocks,), (256,)
    )


def histogram(below=256, each=1):
    return lambda n: Setup(
        (zeros(below, "int32", 2), Array(n, "int32", below=below), int32(n)),
        lambda x: np.bincount(x, minlength=below),
        (cover(n, 256 * each),),
        (256,),
    )


def square(f, block, tile=None, inputs=1, dtype="float32", shrink=1):
    """Square matrices. A block takes a tile of its own shape, unless `tile` is given."""

    def setup(n):
        side = max(1, isqrt(n) // shrink)
        args = zeros((side, side), dtype), *[Array((side, side), dtype)] * inputs, int32(side)
        return Setup(args, f, tuple(cover(side, size) for size in tile or block), block)

    return setup


def by_rows(f, cols, threads_per_row, block=128, vector=False, reduces=False):
    """A matrix with rows of a fixed length, and perhaps a vector as long as a row."""

    def setup(n):
        rows = cover(n, cols)
        inputs = [Array((rows, cols)), Array(cols)][: 1 + vector]
        args = zeros(rows if reduces else (rows, cols)), *inputs, *int32([rows, cols])
        return Setup(args, f, (cover(rows * threads_per_row, block),), (block,))

    return setup


def elementwise(f, inputs=1, dtype="float32"):
    return lambda n: Setup((zeros(n, dtype), *[Array(n, dtype)] * inputs), f)


def broadcast_row(n):
    shape = cover(n, 256), 256
    return Setup((zeros(shape), Array(shape), Array(256)), np.add)


def reduction(f, inputs, axis=None, length=1024):
    """Over everything, or over an axis of a fixed length."""

    def setup(n):
        results = cover(n, length)
        shape = {None: n, 0: (length, results), 1: (results, length)}[axis]
        args = zeros(() if axis is None else results), *[Array(shape)] * inputs
        return Setup(args, lambda *xs: f(*xs).sum(axis), options={"axis": axis})

    return setup


def faulty(shared):
    """Every wrong kernel takes (y, x, n), on blocks of 128 that cover n exactly."""
    return lambda n: Setup(
        (zeros(n), Array(n), int32(n)), None, (n // 128,), (128,), shared_floats(shared)
    )


def convolved(*taps):
    return lambda x: np.convolve(np.pad(x, len(taps) // 2), taps, "valid")


def convolved_2d(taps):
    return lambda x: (np.lib.stride_tricks.sliding_window_view(np.pad(x, 1), (3, 3)) * taps).sum(
        (2, 3)
    )


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def layer_norm(x, weight):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight
