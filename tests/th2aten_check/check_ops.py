"""Wrong ops that `check` must fail, and right ones, written unlike torch's, that it must pass.

Each is (candidate, reference), and then any options.
"""

import functools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from th2aten_check.backward import BACKWARD
from th2aten_check.cases import CASES

INT32 = {"dtypes": "int32"}
INT64 = {"dtypes": "int64"}
WHERE = {"inputs": [torch.bool, None, None]}


@pytest.fixture(scope="module")
def one_thread():
    """On busy cores, torch's threads spend ten times longer waiting than working."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def all_but(*cases):
    """For skip=."""
    return [case.name for case in CASES + BACKWARD if case.name not in cases]


def wide(op):
    """`op` as a kernel would run it: 16-bit floats are widened, and the result is rounded once."""

    @functools.wraps(op)
    def widened(*xs):
        math_type = torch.promote_types(xs[0].dtype, torch.float32)
        return op(*(x.to(math_type) for x in xs)).to(xs[0].dtype)

    return widened


def with_backward(forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return Function.apply


def running(x, dim=-1, accumulator=None):
    """A sum from left to right that rounds at every step, as torch's on the CPU does not."""
    if x.ndim == 0:
        return x.clone()
    sums = np.cumsum(x.cpu().numpy(), dim, dtype=accumulator)
    return torch.from_numpy(sums).to(x.device, x.dtype)


def total(x, accumulator=None):
    return running(x.flatten(), 0, accumulator)[-1] if x.numel() else x.new_zeros(())


def tree(x):
    """A sum of rows in pairs, rounded at each level: the most accurate way in a narrow type."""
    while x.ndim and x.shape[-1] > 1:
        x = torch.add(*F.pad(x, (0, x.shape[-1] % 2)).chunk(2, -1))
    return x.sum(-1)


def row_total(x):
    return running(x)[..., -1] if x.ndim and x.shape[-1] else x.sum(-1)


def in_memory_order(x):
    """The elements as a kernel finds them that takes `x` for contiguous."""
    return x.as_strided((x.numel(),), (1,)).view(x.shape)


def unless(condition, wrong):
    """exp, but of `wrong(x)` where the condition holds."""
    return lambda x: (wrong(x) if condition(x) else x).exp()


def first_rows(op, limit):
    def capped(x):
        y = op(x)
        if x.ndim > 1:
            y[limit:] = 0
        return y

    return capped


def remembers_results():
    results = {}

    def op(x):
        key = (x.shape, x.dtype, x.device)
        return results.setdefault(key, torch.empty_like(x).contiguous()).copy_(x.exp())

    return op


def remembers_inputs():
    last = [None, None]

    def op(x):
        if last[0] is not x:
            last[:] = x, x.exp()
        return last[1].clone()

    return op


def softmax(x, shift=lambda x: x.amax(-1, keepdim=True)):
    if not x.numel():
        return x.clone()
    e = (x - shift(x)).exp()
    return e / e.sum(-1, keepdim=True)


def logsumexp(x):
    if not x.numel():
        return x.logsumexp(-1)
    top = x.amax(-1, keepdim=True).nan_to_num(0, 0, 0)
    return (row_total((x - top).exp()).log() + top.squeeze(-1)).view(x.shape[:-1])


def hypot(a, b):
    big, small = torch.maximum(a.abs(), b.abs()), torch.minimum(a.abs(), b.abs())
    scaled = torch.where(big == 0, 0, big * (1 + (small / big) ** 2).sqrt())
    return torch.where(a.isinf() | b.isinf(), math.inf, scaled)


def layer_norm(x, variance=lambda x, mean: ((x - mean) ** 2).mean(-1, keepdim=True)):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / (variance(x, mean) + 1e-5).sqrt()


def naive_variance(x, mean):
    return ((x * x).mean(-1, keepdim=True) - mean * mean).clamp(min=0)


def torch_layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


def finite_only(op, reference):
    """`op`, mended where an input is zero, subnormal, NaN or infinite: the easy cases to fail."""

    def mended(*xs):
        usual = [x.isfinite() & (x.abs() >= torch.finfo(x.dtype).tiny) for x in xs]
        return torch.where(functools.reduce(torch.logical_and, usual), op(*xs), reference(*xs))

    return mended, reference, {"skip": "subnormals"}


def same_shape(op):
    return lambda a, b: a.shape == b.shape and bool(op(a, b))


def broadcasts(a, b):
    try:
        return bool((a == b).all())
    except RuntimeError:
        return False


def last_argmax(x):
    flat = x.flatten()
    return flat.numel() - 1 - flat.flip(0).argmax()


def softplus(x):
    return x.clamp(min=0) + (-x.abs()).exp().log1p()


# By the case that must catch them.
WRONG = {
    "large magnitudes": {
        "softplus as log1p(exp)": (wide(lambda x: x.exp().log1p()), F.softplus),
        "hypot as sqrt(a*a + b*b)": finite_only(
            wide(lambda a, b: (a * a + b * b).sqrt()), torch.hypot
        ),
        "floor through int32": finite_only(lambda x: x.floor().int().to(x.dtype), torch.floor),
        "trunc through int64": finite_only(lambda x: x.long().to(x.dtype), torch.trunc),
        "sigmoid as e / (1 + e)": finite_only(
            wide(lambda x: x.exp() / (1 + x.exp())), torch.sigmoid
        ),
        "tanh through exp(2x)": finite_only(
            wide(lambda x: (2 * x).expm1() / ((2 * x).exp() + 1)), torch.tanh
        ),
        "logaddexp as it reads": finite_only(
            wide(lambda a, b: (a.exp() + b.exp()).log()), torch.logaddexp
        ),
        "exp with a clamp": finite_only(lambda x: x.clamp(max=88).exp(), torch.exp),
        "sin with a rough reduction": finite_only(
            wide(lambda x: x.fmod(2 * math.pi).sin()), torch.sin
        ),
        "fmod by a quotient": finite_only(wide(lambda a, b: a - b * (a / b).trunc()), torch.fmod),
        "abs as sqrt(x*x)": finite_only(wide(lambda x: (x * x).sqrt()), torch.abs),
        "midpoint that overflows": (
            wide(lambda a, b: (a + b) / 2),
            wide(lambda a, b: a / 2 + b / 2),
        ),
        "relu that stops at 6": finite_only(F.relu6, torch.relu),
        "softmax with no max": (
            wide(lambda x: softmax(x, lambda x: 0)),
            lambda x: x.softmax(-1),
            {"skip": ["infinities", "subnormals"]},
        ),
        "softmax whose max starts at 0": (
            wide(lambda x: softmax(x, lambda x: x.amax(-1, keepdim=True).clamp(min=0))),
            lambda x: x.softmax(-1),
            {"skip": "subnormals"},
        ),
        "max that starts at -1e9": (lambda x: x.max().clamp(min=-1e9), lambda x: x.max()),
        "layer norm by E[x²] - E[x]²": (
            wide(lambda x: layer_norm(x, naive_variance)),
            torch_layer_norm,
        ),
        "round by a magic number": finite_only(
            lambda x: x + 1.5 * 2**23 - 1.5 * 2**23, torch.round
        ),
    },
    "tiny magnitudes": {
        "expm1 as exp - 1": finite_only(wide(lambda x: x.exp() - 1), torch.expm1),
        "log1p as log(1 + x)": finite_only(wide(lambda x: (1 + x).log()), torch.log1p),
        "log with an epsilon": finite_only(lambda x: (x + 1e-12).log(), torch.log),
        "sqrt with an epsilon": finite_only(lambda x: (x + 1e-20).sqrt(), torch.sqrt),
        "sign with a dead zone": finite_only(lambda x: x.sign() * (x.abs() > 1e-15), torch.sign),
        "division with an epsilon": finite_only(lambda a, b: a / (b + 1e-20), torch.div),
    },
    "whole numbers": {
        "ceil as floor + 1": finite_only(lambda x: x.floor() + 1, torch.ceil),
        "round half up": (lambda x: (x + 0.5).floor(), torch.round, {"dtypes": "float32"}),
        "round half away": finite_only(lambda x: (x.abs() + 0.5).floor() * x.sign(), torch.round),
        "> for >=": finite_only(torch.gt, torch.ge),
        "eq with a tolerance": finite_only(lambda a, b: torch.isclose(a, b, 3e-7, 0), torch.eq),
        "a threshold that is not strict": (lambda x: x >= 6, lambda x: x > 6),
        "hardshrink that keeps the edge": finite_only(lambda x: x * (x.abs() >= 0.5), F.hardshrink),
        "argmax that takes the last": (last_argmax, lambda x: x.argmax()),
    },
    "integer edges": {
        "midpoint of integers": (
            lambda a, b: (a + b) // 2,
            lambda a, b: ((a.long() + b) // 2).int(),
            INT32,
        ),
        "max by a difference": (lambda a, b: torch.where(a - b > 0, a, b), torch.maximum, INT32),
        "abs through float": (lambda x: x.float().abs().int(), torch.abs, INT32),
        "add through double": (lambda a, b: (a.double() + b).long(), torch.add, INT64),
        "neg through int32": (lambda x: (-x.int()).long(), torch.neg, INT64),
        "sum in int32": (lambda x: x.sum(dtype=torch.int32).long(), torch.sum, INT32),
        "max of uint8 as signed": (
            lambda a, b: torch.maximum(a.char(), b.char()).byte(),
            torch.maximum,
            {"dtypes": "uint8"},
        ),
        "xor of the low word": (lambda a, b: (a.int() ^ b.int()).to(a.dtype), torch.bitwise_xor),
        "equal integers as floats": (
            lambda a, b: torch.equal(a.double(), b.double()),
            torch.equal,
            INT64,
        ),
    },
    "permuted": {
        "a permuted tensor of three dimensions": (
            unless(lambda x: x.ndim == 3 and x.permute(1, 0, 2).is_contiguous(), in_memory_order),
            torch.exp,
        ),
        "channels last": (
            unless(lambda x: x.is_contiguous(memory_format=torch.channels_last), in_memory_order),
            torch.exp,
        ),
        "at most four dimensions": (
            unless(lambda x: x.ndim > 4 and not x.is_contiguous(), in_memory_order),
            torch.exp,
        ),
    },
    "sliced": {
        "rows with gaps": (
            unless(lambda x: x.ndim == 2 and x.stride(1) == 1 and x.stride(0), in_memory_order),
            torch.exp,
        ),
    },
    "broadcast": {
        "stride 0 in the last dimension": (
            unless(lambda x: x.ndim and not x.stride(-1), in_memory_order),
            torch.exp,
        ),
    },
    "transposed": {
        "a square taken for symmetric": (
            unless(lambda x: x.ndim == 2 and x.T.is_contiguous() and x.T.shape == x.shape, torch.t),
            torch.exp,
        ),
    },
    "NaN": {
        "a fast path that drops NaN": (
            unless(lambda x: x.numel() % 32 == 0, lambda x: x.nan_to_num(0, math.inf, -math.inf)),
            torch.exp,
        ),
        "row max that drops NaN": (
            lambda x: x.nan_to_num(-math.inf, math.inf, -math.inf).amax(1),
            lambda x: x.amax(1),
        ),
        "equal to itself": (lambda a, b: a is b or torch.equal(a, b), torch.equal),
    },
    "large": {
        "4,096 rows": (first_rows(torch.exp, 4096), torch.exp),
        "65,535 rows of a softmax": (
            first_rows(lambda x: x.softmax(-1), 65535),
            lambda x: x.softmax(-1),
        ),
        "rows of 8,192": (
            lambda x: (x[:, :8192] if x.ndim == 2 else x).sum(-1),
            lambda x: x.sum(-1),
        ),
        "4,096 blocks of 256": (unless(lambda x: x.numel() > 2**20, torch.zeros_like), torch.exp),
        "running sum that restarts": (
            lambda x: torch.cat([p.cumsum(-1) for p in x.split(8192, -1)], -1) if x.ndim else x + 0,
            lambda x: x.cumsum(-1),
        ),
    },
    "awkward sizes": {
        "whole blocks": (unless(lambda x: x.numel() == 1024, torch.zeros_like), torch.exp),
        "max that loses the last of many": (
            lambda x: (x.flatten()[:-1] if x.numel() > 2048 else x).max(),
            lambda x: x.max(),
        ),
        "all that looks at the first 512": (lambda x: x.flatten()[:512].all(), lambda x: x.all()),
        "sum in float16": (lambda x: total(x, np.float16), torch.sum, {"dtypes": "float16"}),
        "double sum in float32": (lambda x: total(x, np.float32), torch.sum, {"dtypes": "float64"}),
        "running sum that is exclusive": (lambda x: x.cumsum(-1) - x, lambda x: x.cumsum(-1)),
        "mean over n + 1": (lambda x: x.sum() / (x.numel() + 1), lambda x: x.mean()),
        "equal with a tolerance": (same_shape(torch.allclose), torch.equal),
        "equal within one ulp": (
            same_shape(lambda a, b: ((a == b) | ((a.nextafter(b) == b) & (a.abs() > 1e-3))).all()),
            torch.equal,
            {"dtypes": "float32"},
        ),
        "equal in float32": (
            lambda a, b: torch.equal(a.float(), b.float()),
            torch.equal,
            {"dtypes": "float64", "low": 1, "high": 2},
        ),
        "equal that flattens": (lambda a, b: torch.equal(a.flatten(), b.flatten()), torch.equal),
        "equal that broadcasts": (broadcasts, torch.equal),
        "equal as sets": (
            same_shape(lambda a, b: torch.equal(a.flatten().sort()[0], b.flatten().sort()[0])),
            torch.equal,
        ),
        "equal in magnitude": (lambda a, b: torch.equal(a.abs(), b.abs()), torch.equal),
        "where, swapped": (lambda m, a, b: torch.where(m, b, a), torch.where, WHERE),
        "division that truncates": (
            lambda a, b: a.div(b, rounding_mode="trunc"),
            torch.floor_divide,
            INT32 | {"low": [None, 1]},
        ),
        "no promotion": (
            lambda a, b: a + b.to(a.dtype),
            torch.add,
            {"inputs": ["int32", "float32"]},
        ),
    },
    "accumulation": {
        "tree in bfloat16": (tree, lambda x: x.sum(-1), {"dtypes": "bfloat16"}),
        "mean by a tree in float16": (
            lambda x: tree(x) / x.shape[-1],
            lambda x: x.mean(-1),
            {"dtypes": "float16"},
        ),
        "dot by a tree in float16": (
            lambda a, b: tree(a * b),
            lambda a, b: (a * b).sum(-1),
            {"dtypes": "float16"},
        ),
        "norm in float16": (
            lambda x: total(x * x).sqrt(),
            lambda x: x.norm(),
            {"dtypes": "float16"},
        ),
    },
    "second call": {
        "one buffer for every result": (remembers_results(), torch.exp),
        "a cache by identity": (remembers_inputs(), torch.exp),
    },
    "infinities": {
        "where by multiplying": (lambda m, a, b: m * a + ~m * b, torch.where, WHERE),
    },
}

RIGHT = {
    "running sum": (wide(running), lambda x: x.cumsum(-1)),
    "running sum of positives": (wide(running), lambda x: x.cumsum(-1), {"low": 0}),
    "running sum down columns": (wide(lambda x: running(x, 0)), lambda x: x.cumsum(0)),
    "sum from left to right": (wide(total), torch.sum),
    "sum of rows": (wide(row_total), lambda x: x.sum(-1)),
    "mean": (wide(lambda x: total(x) / x.numel()), lambda x: x.mean(), {"low": 0.1}),
    "dot": (wide(lambda a, b: total(a * b)), wide(lambda a, b: (a * b).sum())),
    "sum by a tree": (wide(tree), lambda x: x.sum(-1)),
    "dot of rounded products": (
        lambda a, b: (a * b).sum(-1),
        wide(lambda a, b: (a * b).sum(-1)),
        {"low": -5, "high": 5},
    ),
    "norm": (wide(lambda x: total(x * x).sqrt()), wide(lambda x: torch.linalg.vector_norm(x))),
    "variance in two passes": (
        wide(lambda x: total((x - total(x) / x.numel()) ** 2) / x.numel()),
        lambda x: x.var(correction=0),
    ),
    "standard deviation": (
        wide(lambda x: ((x - x.mean()) ** 2).mean().sqrt()),
        lambda x: x.std(correction=0),
    ),
    "log softmax": (wide(lambda x: x - x.logsumexp(-1, True)), lambda x: x.log_softmax(-1)),
    "product backwards": (wide(lambda x: x.flatten().flip(0).prod()), wide(lambda x: x.prod())),
    "softmax": (wide(softmax), lambda x: x.softmax(-1)),
    "logsumexp": (wide(logsumexp), lambda x: x.logsumexp(-1)),
    "layer norm": (wide(layer_norm), torch_layer_norm),
    "max by sorting": (lambda x: x.flatten().sort()[0][-1], lambda x: x.max()),
    "Gram matrix": (wide(lambda x: (x[:, None] * x).sum(-1)), lambda x: x.mm(x.t())),
    "equal": (same_shape(lambda a, b: not (a != b).any()), torch.equal),
    "equal integers": (same_shape(lambda a, b: not (a ^ b).any()), torch.equal, INT64),
}
RIGHT_POINTWISE = {
    "softplus": (wide(softplus), F.softplus),
    "softplus against the plain formula": (wide(softplus), lambda x: x.exp().log1p()),
    "hypot by scaling": (wide(hypot), torch.hypot),
    "hypot against the plain formula": (wide(hypot), lambda a, b: (a * a + b * b).sqrt()),
    "expm1 against the plain formula": (torch.expm1, lambda x: x.exp() - 1),
    "sigmoid": (wide(lambda x: 1 / (1 + (-x).exp())), torch.sigmoid),
    "silu": (wide(lambda x: x / (1 + (-x).exp())), F.silu),
    "gelu": (wide(lambda x: 0.5 * x * (1 + (x / math.sqrt(2)).erf())), F.gelu),
    "gelu by tanh": (
        wide(lambda x: 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())),
        lambda x: F.gelu(x, approximate="tanh"),
    ),
    "mish": (wide(lambda x: x * softplus(x).tanh()), F.mish),
    "hardswish": (  # on a GPU, torch's has a float32 sixth in every dtype
        wide(lambda x: x * (x / 6 + 0.5).clamp(0, 1)),
        lambda x: F.hardswish(x.cpu()).to(x.device),
    ),
    "leaky relu": (lambda x: torch.maximum(x, 0.01 * x), F.leaky_relu),
    "exp through exp2": (wide(lambda x: (x * math.log2(math.e)).exp2()), torch.exp),
    "cosh": (wide(lambda x: (x.exp() + (-x).exp()) / 2), torch.cosh),
    "NumPy's fmod": (
        wide(lambda a, b: torch.as_tensor(np.fmod(a.cpu().numpy(), b.cpu().numpy())).to(a)),
        torch.fmod,
    ),
    "tan": (wide(lambda x: x.sin() / x.cos()), torch.tan),
    "log10": (wide(lambda x: x.log() / math.log(10)), torch.log10),
    "rsqrt": (wide(lambda x: 1 / x.sqrt()), torch.rsqrt),
    "cube": (wide(lambda x: x * x * x), lambda x: x**3),
    "degrees": (wide(lambda x: x * math.pi / 180), torch.deg2rad),
    "ceil": (lambda x: -(-x).floor(), torch.ceil),
    "frac": (lambda x: x.fmod(1), torch.frac),
    "sign": (lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype), torch.sign),
    "multiply and add, unfused": (lambda c, a, b: c + a * b, torch.addcmul),
    "polynomial by Horner": (wide(lambda x: (x - 3) * x + 2), wide(lambda x: (x - 1) * (x - 2))),
    "lerp": (wide(lambda a, b: 0.75 * a + 0.25 * b), wide(lambda a, b: a * 3 / 4 + b / 4)),
    "division by a reciprocal": (wide(lambda a, b: a * (1 / b)), torch.div, {"low": [None, 0.1]}),
    "where": (lambda m, a, b: b.where(~m, a), torch.where, WHERE),
    "abs of integers": (lambda x: (x ^ (x >> 31)) - (x >> 31), torch.abs, INT32),
    "remainder of integers": (
        lambda a, b: a - a // b * b,
        torch.remainder,
        INT64 | {"low": [None, 1]},
    ),
    "xor": (lambda a, b: (a | b) - (a & b), torch.bitwise_xor),
}
RIGHT |= RIGHT_POINTWISE
