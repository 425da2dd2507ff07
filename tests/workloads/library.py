"""Our own ops, each named with its rung, and CuPy's other two classes."""

from functools import partial

import torch

import th2aten as ta
from workloads.case import Call


def rung(name):
    return name.partition("/")[2]


def exp(make, name):
    x = make.normal(make.size(2**26, 1000), dtype=torch.float16)
    y = torch.zeros_like(x)
    return Call([partial(ta.exp, x, out=y, kernel=rung(name))], y, x.exp)


def sample(op, make, name):
    y = make.zeros(make.size(2**25, 1000))
    return Call([lambda: op(y, 0.3, generator=ta.Philox(1), kernel=rung(name))], y)


def equal(make, name):
    """It waits for its answer, so its time on a GPU includes a round trip to the host."""
    a = make.normal(make.size(2**26, 1000))
    b, same = a.clone(), torch.zeros(1, dtype=torch.bool)
    answer = same.numpy()
    return Call([lambda: answer.fill(ta.equal(a, b, kernel=rung(name)))], same, lambda: True)


def swiglu(make, name):
    shape = make.size((2048, 11_008), (4, 100))
    gate, up, y = make.normal(*shape), make.normal(*shape), make.zeros(*shape)
    kernel = ta.ElementwiseKernel("T g, T u", "T y", "y = g / (1 + exp(-g)) * u", "swiglu")
    return Call([partial(kernel, gate, up, y)], y, lambda: gate * gate.sigmoid() * up)


def distances(make, name):
    rows, n = make.size((20_000, 1024), (5, 100))
    x, query, y = make.normal(rows, n), make.normal(n), make.zeros(rows)
    strings = "T x, T q", "T y", "(x - q) * (x - q)", "a + b", "y = sqrt(a)", "0", "distances"
    step = partial(ta.ReductionKernel(*strings), x, query, y, axis=1)
    return Call([step], y, lambda: (x - query).norm(dim=1))


JOBS = {
    "exp in float16": (exp, "exp/before", "exp/cupy", "exp/tuned"),
    "bernoulli_": (partial(sample, ta.bernoulli_), "bernoulli_/aten", "bernoulli_/tuned"),
    "geometric_": (partial(sample, ta.geometric_), "geometric_/before", "geometric_/tuned"),
    "equal": (equal, "equal/tuned"),
    "SwiGLU": (swiglu, "swiglu"),
    "distances": (distances, "distances"),
}
