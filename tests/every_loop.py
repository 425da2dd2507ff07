"""Calls that between them reach every kernel in kernels/, and a way to see their launches."""

import contextlib

import torch

import th2aten as ta
from th2aten_cuda.dispatch import SIMULATOR


def operands(dtype, device="cpu"):
    """One tensor for each loop: contiguous with a tail, misaligned, rows with gaps, transposed."""
    values = (torch.arange(6000, device=device) * 37 % 101 / 50).to(dtype)
    return [
        values[:1237].clone(),
        values.clone()[1:1238],
        values[:1280].clone().view(10, 128)[:, :64],
        values[:5226].clone().view(2, 39, 67).mT,
    ]


def run_ops(x, kernel):
    """Every op on `x`, which is overwritten. Returns the results."""
    dense = x.clone(memory_format=torch.contiguous_format)
    other = dense.clone()
    other.view(-1)[-1] += 1
    out = torch.empty(x.shape, device=x.device, dtype=torch.result_type(x, 1.0))
    rng = {"generator": ta.Philox(7), "kernel": kernel}
    return [
        ta.exp(x, out=out, kernel=kernel),
        ta.equal(x, dense, kernel=kernel),
        ta.equal(x, other, kernel=kernel),
        ta.rsub_(x, dense[0], alpha=3, kernel=kernel).clone(),
        ta.rsub_(x, 1, kernel=kernel).clone(),
        ta.bernoulli_(x, 0.3, **rng).clone(),
        ta.bernoulli_(x, torch.full_like(out, 0.25), **rng).clone(),
        ta.geometric_(x, 0.2, **rng).clone(),
    ]


def run_skewed(dtype, device="cpu"):
    """The loops for a large transposed operand with odd sides."""
    x = torch.ones(2901, 2903, dtype=dtype, device=device).T
    return [ta.exp(x, out=x.contiguous()), ta.equal(x.contiguous(), x)]


SPLIT = ta.ElementwiseKernel("T x", "T low, T high", "low = x - 1; high += x", "split").tuned()
TOTAL = ta.ReductionKernel("T x", "T r", "x", "a + b", "r = a", "0", "total", "float").tuned()


def run_tuned(x):
    """The loops that only a user's kernel reaches: several outputs, and reductions."""
    low, high = (torch.ones(x.shape, dtype=x.dtype, device=x.device) for _ in range(2))
    short_columns = x.new_ones(5, 1_100_001, dtype=torch.float16)  # enough to fill an H100
    return [*SPLIT(x, low, high), TOTAL(x, axis=0), TOTAL(x, axis=-1), TOTAL(short_columns, axis=0)]


@contextlib.contextmanager
def launches_go_to(function):
    """`function(launch, given)` gets each launch on CPU operands, as it is made for an H100."""
    token = SIMULATOR.set(function)
    try:
        yield
    finally:
        SIMULATOR.reset(token)
