"""What is timed: the operands of each of the five ops, and the list of all cases."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import th2aten as ta
from th2aten.rungs.names import RUNGS
from th2aten_check.closeness import chunks, difference
from th2aten_course.bench import formulas
from th2aten_course.bench.workload import Workload, odd_sides

FLOATS = ("float16", "bfloat16", "float32", "float64")
P = 0.3


class Benchmark(NamedTuple):
    op: str
    name: str
    build: Callable[[int, torch.dtype, str], Workload]  # given a size, a dtype and a device
    arrays: int  # how many arrays of that size the op must move
    ceiling: str
    dtypes: tuple[str, ...] = FLOATS
    size: int = 0  # the one size of a case that has no curve, or as much of it as fits
    rungs: tuple[str, ...] = RUNGS

    @property
    def clock(self) -> str:
        return "wall" if self.size and not self.ceiling else "device"


def operand(layout: str, n: int, dtype: torch.dtype, device: str) -> Tensor:
    """`n` uniform values. `n` is a square, and an odd layout has a little less."""
    values = partial(torch.rand, dtype=dtype, device=device)
    if layout == "offset":
        return values(n + 1)[1:]
    if layout == "stepped":
        return values(2 * n)[::2]
    if layout == "transposed, odd":
        return values(odd_sides(n)).t()
    if layout.endswith("odd"):
        return values(math.prod(odd_sides(n)))
    if layout in ("transposed", "broadcast row"):
        square = values(math.isqrt(n), math.isqrt(n))
        return square.t() if layout == "transposed" else square
    return values(n)


def exp(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    x = operand(layout, n, dtype, device)
    if "transposed" not in layout:
        return Workload(
            partial(ta.exp, x),
            torch.exp,
            (x,),
            partial(difference, expected=x.exp()),
            lambda cp, x: cp.exp(x),
        )
    out = torch.empty(x.shape, dtype=dtype, device=device)
    return Workload(
        partial(ta.exp, x, out=out),
        lambda x, out: torch.exp(x, out=out),
        (x, out),
        partial(difference, expected=x.exp().contiguous()),
        lambda cp, x, out: cp.exp(x, out=out),
        out.zero_,
    )


def exp_(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    x = operand(layout, n, dtype, device)
    return Workload(
        partial(ta.exp_, x),
        lambda x: x.exp_(),
        (x,),
        partial(difference, expected=x.exp()),
        lambda cp, x: cp.exp(x, out=x),
        partial(x.copy_, x.clone()),
    )


def rsub_(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    x = operand(layout, n, dtype, device)
    row = (operand("contiguous", len(x), dtype, device),) if layout == "broadcast row" else ()
    other: Any = row[0] if row else 1
    return Workload(
        partial(ta.rsub_, x, other),
        lambda x, other=1: torch.sub(other, x, out=x),
        (x, *row),
        partial(difference, expected=other - x),
        lambda cp, x, other=1: cp.subtract(other, x, out=x),
        partial(x.copy_, x.clone()),
    )


def one_minus(n: int, dtype: torch.dtype, device: str) -> Workload:
    """rsub_ against the `a = 1 - a` that it was meant to replace."""
    return rsub_("contiguous", n, dtype, device)._replace(eager=lambda a: 1 - a)


def equal(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    a = operand(layout, n, dtype, device)
    b = a.clone(memory_format=torch.contiguous_format)
    if layout == "first differs":
        b[0] += 1
    return _equal(a, b, layout != "first differs")


def equal_of_shape(
    shape: tuple[int, ...], same: bool, n: int, dtype: torch.dtype, device: str
) -> Workload:
    a, b = (torch.rand(shape, dtype=dtype, device=device) for _ in range(2))
    return _equal(a, a.clone() if same else b, same)


def _equal(a: Tensor, b: Tensor, same: bool) -> Workload:
    return Workload(
        partial(ta.equal, a, b),
        torch.equal,
        (a, b),
        lambda result: "" if bool(result) == same else f"got {result}",
        lambda cp, a, b: bool(cp.array_equal(a, b)),
    )


def _sampler(ours: Any, method: str, x: Tensor, p: Any, mean: float, deviation: float) -> Workload:
    def verify(result: Tensor) -> str:  # six standard errors, and 1% for torch's fast logarithm
        found = sum(float(part.sum(dtype=torch.float64)) for part in chunks(result))
        slack = 6 * deviation / math.sqrt(x.numel()) + mean / 100
        found /= x.numel()
        return "" if abs(found - mean) <= slack else f"the mean is {found:.4g}, not {mean:.4g}"

    operands = (x, p) if isinstance(p, Tensor) else (x,)
    return Workload(
        partial(ours, x, p), lambda x, p=p: getattr(x, method)(p), operands, verify, reset=x.zero_
    )


def bernoulli_(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    x = torch.empty(n, dtype=dtype, device=device) if dtype is torch.bool else None
    x = operand(layout, n, dtype, device) if x is None else x
    if layout == "array p":
        return _sampler(ta.bernoulli_, "bernoulli_", x, torch.rand_like(x), 0.5, 0.5)
    return _sampler(ta.bernoulli_, "bernoulli_", x, P, P, 0.5)


def chance(layout: str) -> float:
    return 1e-5 if "small p" in layout else P


def geometric_(layout: str, n: int, dtype: torch.dtype, device: str) -> Workload:
    p = chance(layout)
    return _sampler(ta.geometric_, "geometric_", operand(layout, n, dtype, device), p, 1 / p, 1 / p)


def _cases(build: Any, arrays: int, limit: str, *layouts: str, **more: Any) -> list[Benchmark]:
    return [Benchmark(build.__name__, k, partial(build, k), arrays, limit, **more) for k in layouts]


def _pointwise(formula: str, layout: str, arrays: int, dtypes: tuple[str, ...]) -> Benchmark:
    build = partial(formulas.pointwise, formula, layout)
    return Benchmark(
        "pointwise", f"{formula}, {layout}", build, arrays, "copy", dtypes, LARGE, LAST_RUNGS
    )


def _reduction(shape: tuple[int, int], axis: int | None, dtypes: tuple[str, ...]) -> Benchmark:
    sides = " × ".join(f"{side:,}" if side else "n" for side in shape)
    name = "whole" if axis is None else f"{sides}, axis {axis}"
    build = partial(formulas.reduction, shape, axis)
    return Benchmark("reduction", name, build, 1, "read", dtypes, LARGE, LAST_RUNGS)


ONE, TWO = ("float32",), ("float16", "float32")
LARGE = 2**28
LAST_RUNGS = ("cupy", "tuned")  # for a user's kernel: as it is, and after .tuned()
ODD: dict[str, Any] = {"size": LARGE, "rungs": LAST_RUNGS}
VIEWS = ("contiguous", "offset", "stepped")
SHAPES = {"(10⁶,)": (10**6,), "(1000, 1000)": (1000, 1000), "(10, 10)": (10, 10)}
SHAPES["(1, 2, …, 10)"] = tuple(range(1, 11))

CASES = [
    *_cases(exp, 2, "copy", *VIEWS, "transposed"),
    Benchmark("exp", "10,000", partial(exp, "contiguous"), 2, "", ONE, 10_000),
    *_cases(exp_, 2, "copy", *VIEWS),
    *_cases(rsub_, 2, "copy", *VIEWS, "broadcast row"),
    Benchmark("rsub_", "1,000 against a = 1 - a", one_minus, 2, "", ONE, 1000),
    *_cases(equal, 2, "read", "contiguous", "transposed"),
    *_cases(equal, 2, "", "first differs", dtypes=ONE),
    *(
        Benchmark(
            "equal", f"{name}, {same}", partial(equal_of_shape, s, same), 2, "", ONE, math.prod(s)
        )
        for name, s in SHAPES.items()
        for same in (True, False)
    ),
    *_cases(bernoulli_, 1, "write", "contiguous", dtypes=(*FLOATS, "bool")),
    *_cases(bernoulli_, 1, "write", "offset", "transposed", dtypes=ONE),
    *_cases(bernoulli_, 2, "copy", "array p", dtypes=ONE),
    *_cases(geometric_, 1, "write", "contiguous"),
    *_cases(geometric_, 1, "write", "small p", dtypes=ONE),
    *_cases(exp, 2, "copy", "transposed, odd", dtypes=TWO, **ODD),
    *_cases(rsub_, 2, "copy", "odd", dtypes=("float64",), **ODD),
    *_cases(equal, 2, "read", "transposed, odd", dtypes=TWO, **ODD),
    *_cases(bernoulli_, 1, "write", "odd", dtypes=ONE, **ODD),
    *_cases(geometric_, 1, "write", "odd", "small p, odd", dtypes=ONE, **ODD),
    _pointwise("silu", "odd", 2, TWO),
    _pointwise("product", "odd", 3, TWO),
    _pointwise("lerp", "odd", 4, TWO),
    _pointwise("product", "transposed", 3, TWO),
    _pointwise("product", "transposed, odd", 3, FLOATS),
    Benchmark(
        "pointwise",
        "silu, 10,000",
        partial(formulas.pointwise, "silu", ""),
        2,
        "",
        ONE,
        10_000,
        LAST_RUNGS,
    ),
    *(_reduction((0, length), 1, ONE) for length in (12, 100, 16_384)),
    *(_reduction(shape, 1, TWO) for shape in [(0, 13), (0, 1001)]),
    _reduction((7, 0), 1, ONE),
    *(_reduction(shape, 0, ONE) for shape in [(0, 12), (0, 16_384)]),
    *(_reduction(shape, 0, TWO) for shape in [(0, 1001), (12, 0)]),
    _reduction((1, 0), None, TWO),
]
USER_KERNELS = ("pointwise", "reduction")  # the "ops" that are none of the five
OPS = tuple(dict.fromkeys(case.op for case in CASES))
