"""The right answers, and one check per op that runs it on guarded arrays."""

import ml_dtypes
import numpy as np
import torch
from op_arrays import (
    CONTIGUOUS,
    FLOATS,
    RUNGS,
    Library,
    element_strides,
    fetch,
    host,
    np_dtype,
    sample,
    to_torch,
)

import th2aten as ta

SEED = 2024


def assert_same(got, want):
    """Same shape, dtype and values. NaN matches NaN, and 0 does not match −0."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if got.dtype.name in FLOATS:
        with np.errstate(invalid="ignore"):
            got, want = got.astype(np.float64), want.astype(np.float64)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
    np.testing.assert_array_equal(got, want)


def flushes(device, kernel, dtype):
    """Whether this is the contract's one exception: CuPy compiles with -ftz=true."""
    return device == "cuda" and kernel == "cupy" and dtype in ("float32", "bfloat16")


def ulps(got, exact):
    """The error of `got` in units in the last place, against a float64 result."""
    info = ml_dtypes.finfo(got.dtype)
    beyond = 2.0**info.maxexp if got.itemsize < 8 else np.inf  # where infinity counts as lying
    with np.errstate(invalid="ignore"):
        got, exact = np.minimum(got.astype(np.float64), beyond), np.minimum(exact, beyond)
        exponent = np.frexp(np.maximum(abs(exact), float(info.smallest_normal)))[1] - 1
        error = abs(got - exact) / np.ldexp(1.0, exponent - info.nmant)
    agree = (got == exact) | (np.isnan(got) & np.isnan(exact))
    return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))


def assert_is_exp(got, x):
    """Within 2 ulp, plus 1 in float64 for the reference's own error."""
    with np.errstate(all="ignore"):
        error = ulps(got, np.exp(x.astype(np.float64)))
    assert got.shape == x.shape
    assert error.max(initial=0) <= (3 if got.itemsize == 8 else 2), f"at {x.flat[error.argmax()]}"


def assert_laid_out_like(result, op, *inputs):
    """`result` has the strides that torch gives `op(*inputs)`, wherever they mean anything."""
    twins = [
        torch.empty_strided(tuple(x.shape), [abs(stride) for stride in element_strides(x)])
        for x in inputs
    ]
    want = op(*twins)
    dims = [dim for dim, size in enumerate(want.shape) if size > 1 and want.numel()]
    assert [element_strides(result)[d] for d in dims] == [want.stride(d) for d in dims]


def torch_rsub(x, other, alpha=1):
    """torch's result, for inputs on which its CPU and CUDA kernels agree."""
    if isinstance(other, np.ndarray):
        other = to_torch(other)
    if x.dtype.name in ("uint16", "uint32", "uint64"):  # which torch cannot subtract
        return host(fetch(torch.rsub(to_torch(host(x, "int64")), other, alpha=alpha)), x.dtype.name)
    return fetch(torch.rsub(to_torch(x), other, alpha=alpha))


def draws(op, n, p, dtype="float32", *, seed=SEED, offset=0, device="cpu", kernel="tuned"):
    """`n` samples in a contiguous array: by default, what every other way must reproduce."""
    x = Library("torch", device).full(n, 77, dtype)
    return fetch(op(x, p, generator=ta.Philox(seed, offset), kernel=kernel))


def check_exp(lib, kernel, dtype, shape, layout=CONTIGUOUS):
    x = lib.place(sample(shape, dtype), layout)
    result = ta.exp(x.array, kernel=kernel)
    assert lib.owns(result)
    assert fetch(result).dtype == np_dtype(dtype if dtype in FLOATS else "float32")
    assert_is_exp(fetch(result), x.values)
    assert_laid_out_like(result, torch.exp, x.array)
    x.assert_untouched()


def check_exp_out(lib, kernel, dtype, shape, layout=CONTIGUOUS, out_layout=CONTIGUOUS):
    x = lib.place(sample(shape, dtype), layout, guard=0x3C)
    out = lib.place(host(np.full(shape, -1), dtype if dtype in FLOATS else "float32"), out_layout)
    assert ta.exp(x.array, out=out.array, kernel=kernel) is out.array
    assert_is_exp(out.read(), x.values)
    x.assert_untouched()


def check_exp_(lib, kernel, dtype, shape, layout=CONTIGUOUS):
    x = lib.place(sample(shape, dtype), layout)
    assert ta.exp_(x.array, kernel=kernel) is x.array
    assert_is_exp(x.read(), x.values)


def check_rsub_number(lib, kernel, dtype, shape, layout=CONTIGUOUS):
    x = lib.place(sample(shape, dtype), layout)
    want = torch_rsub(x.values, 5, alpha=2)
    result = ta.rsub(x.array, 5, alpha=2, kernel=kernel)
    assert lib.owns(result)
    assert_same(fetch(result), want)
    assert_laid_out_like(result, lambda twin: torch.rsub(twin, 5), x.array)
    x.assert_untouched()
    assert ta.rsub_(x.array, 5, alpha=2, kernel=kernel) is x.array
    assert_same(x.read(), want)


def check_rsub_array(
    lib, kernel, dtype, shape, layout=CONTIGUOUS, other_layout=CONTIGUOUS, other_shape=None
):
    x = lib.place(sample(shape, dtype), layout)
    other_values = sample(shape if other_shape is None else other_shape, dtype, seed=1)
    other = lib.place(other_values, other_layout, guard=0x3C)
    want = torch_rsub(x.values, other.values, alpha=3)
    result = ta.rsub(x.array, other.array, alpha=3, kernel=kernel)
    assert lib.owns(result)
    assert_same(fetch(result), want)
    assert_laid_out_like(result, torch.rsub, x.array, other.array)
    x.assert_untouched()
    assert ta.rsub_(x.array, other.array, alpha=3, kernel=kernel) is x.array
    assert_same(x.read(), want)
    other.assert_untouched()


def check_equal(lib, kernel, dtype, shape, layout=CONTIGUOUS, other_layout=CONTIGUOUS):
    """True for a copy, and False for a copy with one element changed, wherever that lies."""
    a = lib.place(sample(shape, dtype), layout)
    b = lib.place(a.values, other_layout, guard=0x3C)  # a read out of bounds finds a difference
    assert ta.equal(a.array, b.array, kernel=kernel) is True
    assert ta.equal(b.array, a.array, kernel=kernel) is True
    a.assert_untouched()
    b.assert_untouched()
    n = a.values.size
    for index in {0, n - 1, *np.random.default_rng(n).integers(0, n, 3)} if n else ():
        changed = a.values.copy()
        changed.reshape(-1)[index] = not changed.reshape(-1)[index]
        b = lib.place(changed, other_layout)
        assert ta.equal(a.array, b.array, kernel=kernel) is False, f"missed element {index}"


def check_sampler(op, lib, kernel, dtype, shape, layout=CONTIGUOUS):
    """The contract's rungs give the reference values. The others must stay in the support."""
    fills = (0, 1) if dtype == "bool" else (101, 102)
    results = []
    for fill in fills:  # an element that is not written keeps its fill, and so differs
        x = lib.place(host(np.full(shape, fill), dtype), layout)
        assert op(x.array, 0.3, generator=ta.Philox(SEED), kernel=kernel) is x.array
        results.append(x.read())
    got = results[0]
    assert_same(got, results[1])
    if kernel in RUNGS:
        assert_same(got, host(draws(op, got.size, 0.3), dtype).reshape(shape))
    else:
        assert np.isin(host(got, "float64"), (0, 1) if op is ta.bernoulli_ else range(1, 80)).all()


def check_bernoulli_array(
    lib,
    kernel,
    dtype,
    shape,
    layout=CONTIGUOUS,
    p_layout=CONTIGUOUS,
    p_shape=None,
    p_dtype="float32",
):
    """Each element is what the number p would have given there."""
    levels = [0.0, 0.25, 0.8125, 1.0] if kernel in RUNGS else [0.0, 1.0]
    chosen = np.random.default_rng(0).choice(levels, shape if p_shape is None else p_shape)
    p = lib.place(host(chosen, p_dtype), p_layout)  # its guards are negative numbers
    x = lib.place(host(np.full(shape, 77), dtype), layout)
    assert ta.bernoulli_(x.array, p.array, generator=ta.Philox(SEED), kernel=kernel) is x.array
    want = np.zeros(shape)
    for level in levels:
        hits = draws(ta.bernoulli_, want.size, level).reshape(shape)
        want = np.where(host(p.values, "float64") == level, hits, want)
    assert_same(x.read(), host(want, dtype))
    p.assert_untouched()


# Every op that writes to its first argument, with arguments that change a tensor of sevens.
WRITERS = {
    "exp": lambda x, **kw: ta.exp(x, out=x, **kw),
    "exp_": lambda x, **kw: ta.exp_(x, **kw),
    "rsub_": lambda x, **kw: ta.rsub_(x, 1, **kw),
    "bernoulli_": lambda x, **kw: ta.bernoulli_(x, 0.3, generator=ta.Philox(SEED), **kw),
    "geometric_": lambda x, **kw: ta.geometric_(x, 0.3, generator=ta.Philox(SEED), **kw),
}

# Every argument that is only read, as a call on (that argument, a plain array of its shape).
READERS = {
    "exp-x": lambda it, plain, **kw: ta.exp(it, **kw),
    "rsub-x": lambda it, plain, **kw: ta.rsub(it, 1, **kw),
    "rsub-other": lambda it, plain, **kw: ta.rsub(plain, it, **kw),
    "rsub_-other": lambda it, plain, **kw: ta.rsub_(plain, it, **kw),
    "equal-a": lambda it, plain, **kw: ta.equal(it, plain, **kw),
    "equal-b": lambda it, plain, **kw: ta.equal(plain, it, **kw),
    "bernoulli_-p": lambda it, plain, **kw: ta.bernoulli_(
        plain, it, generator=ta.Philox(SEED), **kw
    ),
}
