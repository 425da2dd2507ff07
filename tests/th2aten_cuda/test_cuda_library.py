"""CUDA's library of functions and types means on the CPU what it means on a GPU.

Each test puts many expressions into one kernel, since a compile costs more than all their values.
"""

import contextlib
import itertools
import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import torch
from scipy import special

import th2aten as ta

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on special values
INF, NAN = math.inf, math.nan
C_TYPES = {"float32": "float", "float64": "double", "int64": "long long"}
ROUNDINGS = {"rn": np.rint, "rz": np.trunc, "ru": np.ceil, "rd": np.floor}
INTEGERS = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}


def evaluate(device, expressions, inputs, dtype="float64", before="", inside="", block=(1,)):
    """Each expression's value at each row of `inputs`, whose columns are called x, y and z."""
    inputs = np.ascontiguousarray(np.reshape(inputs, (len(inputs), -1)))
    (count, width), T = inputs.shape, C_TYPES[inputs.dtype.name]
    names = ", ".join(f"{name} = in[i * {width} + {k}]" for k, name in enumerate("xyz"[:width]))
    stores = "\n".join(f"out[{k * count} + i] = ({text});" for k, text in enumerate(expressions))
    code = f"""{before}
    extern "C" __global__ void evaluate({C_TYPES[dtype]}* out, const {T}* in) {{
      int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      {T} {names};
      {inside}
      {stores}
    }}"""
    out = torch.zeros(len(expressions), count, dtype=getattr(torch, dtype), device=device)
    grid = (count // math.prod(block),)
    ta.RawKernel(code, "evaluate")(grid, block, (out, torch.from_numpy(inputs).to(device)))
    return dict(zip(expressions, out.cpu().numpy(), strict=True))


def assert_all(results, expected, inputs, rtol=0.0, atol=0.0):
    """Names every expression that is wrong, with its first wrong input. -0 is not 0."""
    wrong = []
    for text, got in results.items():
        want = np.broadcast_to(expected[text], got.shape).astype(got.dtype)
        right = got == want
        if got.dtype.kind == "f":
            right = np.isclose(got, want, rtol, atol, equal_nan=True)
            right &= (want != 0) | (np.signbit(got) == np.signbit(want)) | (atol > 0)
        wrong += [
            f"{text} at {inputs[k]}: {got[k]}, not {want[k]}" for k in np.where(~right)[0][:2]
        ]
    assert not wrong, "\n".join(wrong)


def pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2)), dtype)


def saturated(x, dtype):
    """The numbers `x`, none of them NaN, held to the range of `dtype`; as int64's bits."""
    info = np.iinfo(dtype)
    return np.array([int(min(max(v, info.min), info.max)) for v in x.tolist()], dtype).astype("i8")


def sinpi(x):
    whole = np.rint(x)
    return np.where(x == whole, 0 * x, (-1) ** whole * np.sin(np.pi * (x - whole)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_maths_functions_agree_with_scipy(device, dtype):
    values = [0, -0.0, 1e-30, 1e-5, 0.1, -0.3, 0.5, 0.51, 0.9, -0.999999, 1, -1, 1.5, 1.9999, 2]
    inputs = pairs([*values, 2.5, -3, 7.25, -8.5, 24, 30, 80, INF, -INF, NAN], dtype)
    x, y = inputs.astype("float64").T
    of_x = {
        **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log1p", "cbrt"]},
        **{name: getattr(special, name) for name in ["erf", "erfc", "erfcx", "exp10"]},
        "erfinv": lambda x: np.copysign(special.erfinv(x), x),
        "erfcinv": lambda x: special.erfcinv(x) + 0.0,
        "normcdf": special.ndtr,
        "normcdfinv": special.ndtri,
        "sinpi": sinpi,
        "cospi": lambda x: sinpi(0.5 - abs(np.fmod(x, 2))) + 0.0,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "rcbrt": lambda x: 1 / np.cbrt(x),
        "cyl_bessel_i0": lambda x: np.where(np.isinf(x), INF, special.i0(x)),
        "cyl_bessel_i1": lambda x: np.where(np.isinf(x) | (x == 0), x, special.i1(x)),
        "nearbyint": np.rint,
        "logb": lambda x: np.floor(np.log2(abs(x))),
    }
    length, suffixes = np.hypot(x, y), ["", "f"] if dtype == "float32" else [""]
    calls = {f"{name}@(x)": f(x) for name, f in of_x.items()} | {
        "pow@(x, y)": np.power(x, y),
        "pow@(x, 3)": x**3,
        "fdim@(x, y)": np.where(x <= y, 0, x - y),
        "rhypot@(x, y)": 1 / length,
        "norm3d@(x, y, y)": np.hypot(length, y),
        "rnorm4d@(x, y, x, y)": 1 / np.hypot(length, length),
        f"norm{suffixes[-1]}(2, &in[2 * i])": length,
        "ldexp@(x, 3)": 8 * x,
        "sincos@(x, &s, &c), s": np.sin(x),
        "sincospi@(x, &s, &c), c": of_x["cospi"](x),
        "modf@(x, &s)": np.modf(x)[0],
        "modf@(x, &s), s": np.modf(x)[1],
        "frexp@(x, &n)": np.frexp(x)[0],
        "frexp@(x, &n), n": np.frexp(x)[1],
        "remquo@(x, 2, &n)": [math.remainder(v, 2) if math.isfinite(v) else NAN for v in x],
    }
    expected = {text.replace("@", f): want for text, want in calls.items() for f in suffixes}
    expected = {text: np.asarray(want).astype(dtype) for text, want in expected.items()}
    expected |= {f"sizeof({name}(x))": inputs.itemsize for name in of_x}
    expected |= {"sizeof(pow(x, 2))": inputs.itemsize, "abs(x)": abs(x)}
    expected |= {
        "!!isnan(x)": np.isnan(x),
        "!!isinf(x)": np.isinf(x),
        "!!signbit(x)": np.signbit(x),
    }
    expected |= {"min(x, y) + 1": np.fmin(x, y) + 1, "max(x, y) + 1": np.fmax(x, y) + 1}
    results = evaluate(device, expected, inputs, inside="decltype(x) s, c; int n;")
    for text in results:  # CuPy flushes subnormals on a GPU
        results[text] = np.where(abs(results[text]) < 1e-37, 0 * results[text], results[text])
        expected[text] = np.where(abs(expected[text]) < 1e-37, 0 * expected[text], expected[text])
    assert_all(results, expected, inputs, rtol=2e-6 if dtype == "float32" else 2e-13)


def test_bessel_functions_and_fast_intrinsics(device):
    inputs = np.array([0.01, 0.3, 1, 2.5, 3], "float32")
    x = inputs.astype("float64")
    expected = {"jnf(3, x)": special.jv(3, x), "yn(2, (double)x)": special.yv(2, x)}
    for name in ["j0", "j1", "y0", "y1"]:
        for call in ["(x)", "f(x)", "((double)x)"]:
            expected[name + call] = getattr(special, name)(x)
    for name in ["exp", "log", "log2", "log10", "sin", "cos", "tan"]:
        expected[f"__{name}f(x)"] = getattr(np, name)(x)
    expected |= {
        "__exp10f(x)": 10**x,
        "__sincosf(x, &s, &c), c": np.cos(x),
        "__powf(x, 1.5f)": x**1.5,
        "__powf(-x, 2 + 0 * x)": NAN,  # it is exp2(y * log2(x))
        "__fdividef(1, x)": 1 / x,
        "__fdividef(3e38f, 2e38f + x)": 0,
        "__frsqrt_rn(x)": x**-0.5,
        "__saturatef(x - 0.2f)": np.clip(x - 0.2, 0, 1),
        "__saturatef(sqrtf(-x))": 0,
        "nextafter(x, 9.0f) > x": 1,
        "llrint(x)": np.rint(x),
        "lroundf(x)": np.floor(x + 0.5),
        **{"jnf(-1, x)": NAN, "jn(-1, (double)x)": NAN, "ynf(-2, x)": NAN},
        **{f"{name}(x * 1e30f) > 0": 1 for name in ["llrintf", "lrint", "llround", "lroundf"]},
        'printf("%s%%%.0d", "", 0)': 2,
    }
    results = evaluate(device, expected, inputs, inside="float s, c;")
    assert_all(results, expected, inputs, rtol=1e-5, atol=1e-6)


def rounded(exact, dtype, mode):
    """The Fraction `exact` as a number of `dtype`."""
    near = dtype(float(exact))
    near = min(near, dtype(ml_dtypes.finfo(dtype).max), key=abs) if near > 0 else near
    around = [np.nextafter(near, dtype(-INF)), near, np.nextafter(near, dtype(INF))]
    down = max(float(v) for v in around if float(v) <= exact)
    up = min(float(v) for v in around if float(v) >= exact)
    if mode == "rn":
        gap = (exact - Fraction(down)) - (Fraction(up) - exact)
        return float(near) if gap == 0 else down if gap < 0 else up
    return up if mode == "ru" or (mode == "rz" and exact < 0) else down


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_rounding_mode_rounds_its_own_way(device, dtype):
    inputs = pairs([1.25, -3.1, 1e-17, 0.7, -123456.789, 3e9], dtype)
    f, fma = ("f", "fmaf") if dtype == np.float32 else ("d", "fma")
    exact = {
        f"__{f}add_@(x, y)": lambda x, y: x + y,
        f"__{f}sub_@(x, 9)": lambda x, y: x - 9,
        f"__{f}mul_@(x, y)": lambda x, y: x * y,
        f"__{f}div_@(x, y)": lambda x, y: x / y,
        f"__{f}rcp_@(x)": lambda x, y: 1 / x,
        f"__{f}sqrt_@(fabs(x))": lambda x, y: Fraction(math.isqrt(int(abs(x) * 4**200)), 2**200),
        f"__{fma}_@(x, y, x)": lambda x, y: x * y + x,
        f"__ll2{C_TYPES[dtype.__name__]}_@((long long)x * 999999937)": (
            lambda x, y: Fraction(int(x) * 999999937)
        ),
    }
    rows = [(Fraction(x), Fraction(y)) for x, y in inputs.tolist()]
    expected = {
        text.replace("@", mode): [rounded(f(*row), dtype, mode) + 0.0 for row in rows]
        for text, f in exact.items()
        for mode in ROUNDINGS
    }
    for mode in ROUNDINGS:
        expected[f"__double2float_{mode}(x)"] = [rounded(x, np.float32, mode) for x, _ in rows]
    expected["x + y"] = inputs.sum(1)  # the usual rounding is back
    assert_all(evaluate(device, expected, inputs), expected, inputs)


def test_conversions_to_integers_saturate(device):
    inputs = np.array([0.5, 1.5, 2.5, -0.5, -1.5, -7, 2**31, -3e9, 5e9, 1e19, 1e30, INF, -INF])
    expected = {}
    for T, (name, dtype) in itertools.product(["float", "double"], INTEGERS.items()):
        x = inputs.astype("float32") if T == "float" else inputs
        for mode, f in ROUNDINGS.items():
            expected[f"__{T}2{name}_{mode}(x)"] = saturated(f(x), dtype)
        top = np.array(1 << np.iinfo(dtype).bits - 1, "u8").astype(dtype).astype("i8")
        narrow = T == "float" and "int" in name
        expected[f"__{T}2{name}_rn(sqrt(-1 - x * x))"] = 0 if narrow else top
    assert_all(evaluate(device, expected, inputs, "int64"), expected, inputs)


def test_integer_intrinsics(device):
    words = [0, 1, 5, 31, 32, 40, 0x7531, 0x800001, 0x7F80FF01, 2**31, 0xDEADBEEF, 2**32 - 1]
    inputs = pairs(words, "int64")

    def signed(x, bits=32):
        return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    def lanes(x, kind):
        return np.array([x], "u4").view(kind).astype("i8")

    exact = {
        "__popc(a)": lambda a, b: a.bit_count(),
        "__popcll(w)": lambda a, b: a.bit_count() + b.bit_count(),
        "__clz(a)": lambda a, b: 32 - a.bit_length(),
        "__clzll(w)": lambda a, b: 64 - (b << 32 | a).bit_length(),
        "__ffs(a)": lambda a, b: (a & -a).bit_length(),
        "__ffsll(w - a)": lambda a, b: (b << 32 & -b << 32).bit_length(),
        "__brev(a)": lambda a, b: int(f"{a:032b}"[::-1], 2),
        "__brevll(w)": lambda a, b: int(f"{b << 32 | a:064b}"[::-1], 2),
        "__fns(a, 0, 2)": lambda a, b: ((a & a - 1) & -(a & a - 1)).bit_length() - 1 & 2**32 - 1,
        "__byte_perm(a, b, 0x5410)": lambda a, b: b % 2**16 << 16 | a % 2**16,
        "__funnelshift_l(a, b, a)": lambda a, b: ((b << 32 | a) << a % 32 >> 32) % 2**32,
        "__funnelshift_lc(a, b, a)": lambda a, b: ((b << 32 | a) << min(a, 32) >> 32) % 2**32,
        "__funnelshift_r(a, b, a)": lambda a, b: ((b << 32 | a) >> a % 32) % 2**32,
        "__funnelshift_rc(a, b, a)": lambda a, b: ((b << 32 | a) >> min(a, 32)) % 2**32,
        "__mul24(a, b)": lambda a, b: signed(signed(a, 24) * signed(b, 24)),
        "__umul24(a, b)": lambda a, b: a % 2**24 * (b % 2**24) % 2**32,
        "__mulhi(a, b)": lambda a, b: signed(a) * signed(b) >> 32,
        "__umulhi(a, b)": lambda a, b: a * b >> 32,
        "__mul64hi(w, w)": lambda a, b: signed(b << 32 | a, 64) ** 2 >> 64,
        "__umul64hi(w, w)": lambda a, b: (b << 32 | a) ** 2 >> 64,
        "__hadd((int)a, (int)b)": lambda a, b: signed(a) + signed(b) >> 1,
        "__urhadd(a, b)": lambda a, b: a + b + 1 >> 1,
        "__sad(a, b, 3)": lambda a, b: (abs(signed(a) - signed(b)) + 3) % 2**32,
        "__usad(a, b, 0)": lambda a, b: abs(a - b),
        "__dp4a((int)a, (int)b, 3)": lambda a, b: lanes(a, "i1") @ lanes(b, "i1") + 3,
        "__dp4a(a, b, 3u)": lambda a, b: lanes(a, "u1") @ lanes(b, "u1") + 3,
        "__dp2a_hi((int)a, (int)b, 0)": lambda a, b: lanes(a, "i2") @ lanes(b, "i1")[2:],
        "__vsadu4(a, b)": lambda a, b: abs(lanes(a, "u1") - lanes(b, "u1")).sum(),
        "__vsadu2(a, b)": lambda a, b: abs(lanes(a, "u2") - lanes(b, "u2")).sum(),
        "min((int)a, b)": min,  # as unsigned
        "max((int)a, (int)b)": lambda a, b: max(signed(a), signed(b)),
        "umax(a, b)": max,
        "llabs(-x)": lambda a, b: a,
        "abs((signed char)a)": lambda a, b: abs(signed(a, 8)),
        "__float_as_uint(__int_as_float(a))": lambda a, b: a,
        "__double_as_longlong(__hiloint2double(b, a))": lambda a, b: b << 32 | a,
        "__double2hiint(__longlong_as_double(w))": lambda a, b: signed(b),
        "__ldg(in + 2 * i) + __ldcs(in + 2 * i + 1)": lambda a, b: a + b,
        "__stcs(out + i, out[i]), 1": lambda a, b: 1,
    }
    in_lanes = {
        "add": lambda a, b, t: a + b,
        "addss": lambda a, b, t: np.clip(a + b, t.min, t.max),
        "subus": lambda a, b, t: np.clip(a - b, t.min, t.max),
        "avgu": lambda a, b, t: (a + b + 1) // 2,
        "cmpeq": lambda a, b, t: -1 * (a == b),
        "cmpgts": lambda a, b, t: -1 * (a > b),
        "cmpleu": lambda a, b, t: -1 * (a <= b),
        "mins": lambda a, b, t: np.minimum(a, b),
        "maxu": lambda a, b, t: np.maximum(a, b),
        "absdiffs": lambda a, b, t: abs(a - b),
    }
    rows = inputs.tolist()
    expected = {text: [signed(int(f(*row)), 64) for row in rows] for text, f in exact.items()}
    for (name, f), count in itertools.product(in_lanes.items(), [2, 4]):
        kind = f"{'u' if name.endswith(('u', 'us')) else 'i'}{4 // count}"
        values = [f(lanes(a, kind), lanes(b, kind), np.iinfo(kind)) for a, b in rows]
        expected[f"__v{name}{count}(a, b)"] = np.concatenate(values).astype(kind).view("u4")
    inside = "unsigned a = x, b = y; unsigned long long w = (unsigned long long)b << 32 | a;"
    assert_all(evaluate(device, expected, inputs, "int64", inside=inside), expected, inputs)


def test_vector_types_have_their_size_and_alignment(device):
    sizes = {"char": 1, "short": 2, "int": 4, "longlong": 8}
    sizes |= {"u" + name: size for name, size in sizes.items()} | {"float": 4, "double": 8}
    expected = {}
    for (name, size), count in itertools.product(sizes.items(), [1, 2, 3, 4]):
        expected[f"sizeof({name}{count})"] = size * count
        expected[f"alignof({name}{count})"] = size if count == 3 else min(size * count, 16)
        arguments = ", ".join(f"x + {k}" for k in range(count))
        expected[f"make_{name}{count}({arguments}).{'xyzw'[count - 1]}"] = 7 + count - 1
    inputs = np.array([7])
    assert_all(evaluate(device, expected, inputs, "int64"), expected, inputs)


@pytest.mark.parametrize("word", ["half", "bfloat16"])
def test_sixteen_bit_floats(device, word):
    dtype, header, H = {
        "half": (np.float16, "cuda_fp16.h", "__half"),
        "bfloat16": (ml_dtypes.bfloat16, "cuda_bf16.h", "__nv_bfloat16"),
    }[word]
    inputs = pairs([0, -0.0, 0.1, -0.7, 1, 2.5, -3.3, 1001, 65519, 7e4, INF, -INF, NAN], "float32")
    x, y = inputs.T.astype("float64")

    def narrow(values):
        return np.asarray(values, "float64").astype(dtype).astype("float64")

    def directed(mode):
        return [rounded(Fraction(v), dtype, mode) if v and math.isfinite(v) else v for v in x]

    a, b = narrow(x), narrow(y)
    half_step = float(ml_dtypes.finfo(dtype).eps) / 2
    tiny = "1e-20f" if word == "bfloat16" else "1"  # too small for a double's sum to keep
    exact = {
        **{"a + b": narrow(a + b), "a - b": narrow(a - b), "a / b": narrow(a / b)},
        **{"a == b": a == b, "a != b": a != b, "a < b": a < b, "a >= b": a >= b},
        **{f"__float2{word}_{mode}(x)": directed(mode) for mode in ["rz", "ru", "rd"]},
        f"__float2{word}(x)": a,
        f"__double2{word}(1 + {half_step} + 1e-12 * (i + 1))": 1 + 2 * half_step,
        f"__hfma({H}(1 + {2 * half_step}), {H}(1.5f), {H}(-6e-8f * {tiny}))": 1.5 + 2 * half_step,
        f"__int2{word}_rn(i * 37)": narrow(np.arange(len(x)) * 37),
        f"__{word}2int_rd(a)": saturated(np.floor(np.where(a == a, a, 0)), np.int32),
        f"__{word}_as_ushort(a)": np.where(a == a, x.astype(dtype).view("u2"), 0x7FFF),
        "(signed char)a": saturated(np.where(a == a, a, 0), np.int8),
        "(bool)a": a != 0,
        "c = a, c += b, ++c": narrow(narrow(a + b) + 1),
        "__hmul(a, b)": narrow(a * b),
        "__hfma(a, b, a)": narrow(a * b + a),
        "__hadd_sat(a, b)": np.nan_to_num(np.clip(narrow(a + b), 0, 1)) + 0.0,
        "__hneg(a)": -a,
        "__habs(a)": abs(a),
        "__hmax(a, b)": np.where((a == 0) & (b == 0), a + b, np.fmax(a, b)),
        "__hne(a, b)": (a < b) | (a > b),
        "__hltu(a, b)": ~(a >= b),
        "__hisinf(a)": np.where(np.isinf(a), np.sign(a), 0),
        "hfloor(a)": np.floor(a),
        "__low2float(p * q)": narrow(a * b),
        "__hfma2(p, q, p).y": narrow(a * b + b),
        f"__{word}22float2(__hsub2(p, q)).y": narrow(b - a),
        "__hgt2(p, q).x": a > b,
        "__hbeq2(p, q)": a == b,
        f"__high2{word}(__{word}2{word}2(a))": a,
        f"__lows2{word}2(p, q).y": b,
        f"sizeof(a) + 10 * alignof({H}2)": 42,
        "cell[0] = p, atomicAdd(&cell[0].y, a), cell[0].y": narrow(a + b),
        "cell[0] = p, atomicAdd(cell, q).x": a,
        "cell[0].x": narrow(a + b),
    }
    if word == "bfloat16":  # just above a tie, by less than a double holds
        exact["__ll2bfloat16_rn((257ll << 54) + 1 + i)"] = 258 * 2.0**54
        exact["__ll2bfloat16_ru((1ll << 62) + 1 + i)"] = 258 * 2.0**54
    close = {"hexp(a)": np.exp(a), "hrsqrt(a)": 1 / np.sqrt(a), "h2log(p).y": np.log(b)}
    close = {text: narrow(want) for text, want in close.items()}
    inside = f"""{H} a = x, b = y, c;
      __shared__ {H}2 cell[1];
      {H}2 p = __floats2{word}2_rn(x, y), q = __lowhigh2highlow(p);"""
    texts = [f"float(({text}))" if "2int_" not in text else text for text in exact | close]
    results = evaluate(device, texts, inputs, before=f"#include <{header}>", inside=inside)
    results = dict(zip(exact | close, results.values(), strict=True))
    assert_all({text: results.pop(text) for text in exact}, exact, inputs)
    assert_all(results, close, inputs, rtol=2 * half_step)


@pytest.mark.parametrize("tuned", [False, True])
def test_a_double_is_rounded_to_float16_once(device, tuned):
    operation = "y = x; z = float16(x); w = 0.0f; w += x"
    kernel = ta.ElementwiseKernel("float64 x", "float16 y, float16 z, float16 w", operation)
    x = np.array([1 + 2**-11 + 2**-30, -1 - 3 * 2**-11 + 2**-40, 2**-25 + 2**-60, 1e300, NAN])
    for y in (kernel.tuned() if tuned else kernel)(torch.from_numpy(x).to(device)):
        np.testing.assert_array_equal(y.cpu(), x.astype("float16"))


def test_cooperative_groups(device):
    inputs = np.random.default_rng(0).integers(-99, 99, 128)
    i, tiles = np.arange(128), inputs.reshape(-1, 8)
    third = np.where(i % 3 == 0, inputs, 0).reshape(-1, 32)
    before = """
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;

    __device__ int meta(cg::coalesced_group group) {
      return group.meta_group_rank() + 10 * group.meta_group_size();
    }
    __device__ long long sum(cg::thread_group group, long long* room, long long x) {
      int rank = group.thread_rank();
      for (int step = group.size() / 2; step > 0; step /= 2) {
        room[rank] = x;
        group.sync();
        if (rank < step) x += room[rank + step];
        cg::sync(group);
      }
      return rank ? 0 : x;
    }"""
    inside = """
      __shared__ long long room[64];
      cg::thread_block block = cg::this_thread_block();
      cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
      auto tile = cg::tiled_partition<8>(warp);
      cg::thread_group four = cg::tiled_partition(block, 4);
      int active_rank = -1, active_sum = 0;
      if (i % 3 == 0) {
        cg::coalesced_group active = cg::coalesced_threads();
        active_rank = active.thread_rank();
        active_sum = cg::reduce(active, int(x), cg::plus<int>());
      }"""
    expected = {
        "block.thread_rank()": i % 64,
        "block.size() + block.group_index().x": 64 + i // 64,
        "block.thread_index().y": i % 64 // 16,
        "cg::this_grid().thread_rank() + cg::this_grid().size()": i + 128,
        "warp.meta_group_rank() + 10 * warp.meta_group_size()": i % 64 // 32 + 20,
        "tile.meta_group_rank() + 10 * tile.meta_group_size()": i % 32 // 8 + 40,
        "tile.thread_rank() + 10 * tile.size()": i % 8 + 80,
        "tile.shfl(x, 3)": tiles[:, 3].repeat(8),
        "tile.shfl_down(x, 3)": inputs[np.where(i % 8 < 5, i + 3, i)],
        "tile.shfl_up(x, 3)": inputs[np.where(i % 8 >= 3, i - 3, i)],
        "tile.shfl_xor(make_float4(0, 0, 0, x), 5).w": inputs[i ^ 5],
        "tile.ballot(x > 0)": ((tiles > 0) @ 2 ** np.arange(8)).repeat(8),
        "tile.any(x > 80)": (tiles > 80).any(1).repeat(8),
        "tile.all(x < 80)": (tiles < 80).all(1).repeat(8),
        "tile.match_any(i % 2)": 0x55 << i % 2,
        "cg::reduce(warp, x, cg::plus<long long>())": inputs.reshape(-1, 32).sum(1).repeat(32),
        "cg::reduce(tile, float(x), cg::less<float>())": tiles.min(1).repeat(8),
        "cg::reduce(tile, int(x), cg::greater<int>())": tiles.max(1).repeat(8),
        "cg::inclusive_scan(tile, x)": tiles.cumsum(1).ravel(),
        "cg::exclusive_scan(tile, x)": tiles.cumsum(1).ravel() - inputs,
        "cg::labeled_partition(warp, i % 4).thread_rank()": i % 32 // 4,
        "cg::binary_partition(warp, i % 32 < 5).size()": np.where(i % 32 < 5, 5, 27),
        "meta(cg::labeled_partition(warp, 7 - i % 4))": i % 4 + 40,
        "meta(cg::labeled_partition(tile, i % 8 < 3))": (i % 8 < 3) + 20,
        "meta(cg::binary_partition(tile, true))": 10,
        "active_rank": np.where(i % 3, -1, i % 32 // 3),
        "active_sum": np.where(i % 3, 0, third.sum(1).repeat(32)),
        "sum(block, room, x)": np.where(i % 64, 0, inputs.reshape(-1, 64).sum(1).repeat(64)),
        "sum(four, room + i % 64 / 4 * 4, x)": np.where(
            i % 4, 0, inputs.reshape(-1, 4).sum(1).repeat(4)
        ),
    }
    results = evaluate(device, expected, inputs, "int64", before, inside, block=(16, 4))
    assert_all(results, expected, inputs)


def test_constants_and_the_standard_library(device):
    headers = ["math_constants.h", *(f"cuda/std/{h}" for h in ["cstdint", "cfloat", "climits"])]
    headers += [f"cuda/std/{h}" for h in ["cmath", "limits", "type_traits"]]
    expected = {
        "CUDART_PI": math.pi,
        "CUDART_L2E_F": np.float32(1 / math.log(2)),
        "FLT_MAX": np.finfo("float32").max,
        "INT_MIN": -(2**31),
        "sizeof(lib::uint16_t)": 2,
        "lib::sqrt(x)": 3,
        "lib::isnan(x)": 0,
        "lib::numeric_limits<float>::lowest()": np.finfo("float32").min,
        "lib::numeric_limits<double>::epsilon()": 2**-52,
        "lib::numeric_limits<float>::infinity()": INF,
        "lib::numeric_limits<short>::min()": -32768,
        "lib::numeric_limits<unsigned>::max()": 2**32 - 1,
        "lib::is_same<lib::remove_cv_t<const float>, float>::value": 1,
        "lib::is_integral_v<float> + 2 * lib::is_signed_v<float>": 2,
        "sizeof(lib::conditional_t<lib::is_unsigned<int>::value, char, double>)": 8,
    }
    before = "".join(f"#include <{h}>\n" for h in headers) + "namespace lib = cuda::std;"
    inputs = np.array([9.0])
    assert_all(evaluate(device, expected, inputs, before=before), expected, inputs)


def test_a_warp_prints_in_step_even_under_a_lock(capsys):
    code = r"""__global__ void k(int* lock) {
      if (threadIdx.x == 0) printf("[");
      for (int row = 0; row < 2; row++) printf("%d", threadIdx.x);
      if (threadIdx.x == 0) printf("]");
      while (atomicCAS(lock, 0, 1)) {}
      printf(".");
      atomicExch(lock, 0);
    }"""
    ta.RawKernel(code, "k")((1,), (3,), (torch.zeros(1, dtype=torch.int32),))
    assert capsys.readouterr().out == "[012012]..."


def test_objects_in_raw_storage(device):
    code = """#include <new>
    #include <type_traits>
    struct Shape { __device__ virtual int sides() const = 0; };
    struct Square : Shape { __device__ int sides() const override { return 4; } };
    __global__ void k(int* y) {
      std::aligned_storage<sizeof(Square), alignof(Square)>::type room;
      Shape* shape = new (&room) Square;
      *y = shape->sides() + std::is_pod<int>::value + std::is_trivial_v<Square>;
    }"""
    ta.RawKernel(code, "k")((1,), (1,), (y := torch.zeros(1, dtype=torch.int32, device=device),))
    assert y == 5


ATOMIC_TYPES = """#include <cuda/atomic>
__global__ void k(int* out, float* total) {
  __shared__ int message;
  __shared__ cuda::atomic<int, cuda::thread_scope_block> ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  cuda::atomic_ref<int, cuda::thread_scope_device> count(out[0]), top(out[1]), first(out[2]);
  int zero = 0;
  count++, top.fetch_max(threadIdx.x);
  if (first.compare_exchange_strong(zero, 7)) count += 100;
  cuda::atomic_ref<float>(*total).fetch_add(0.5f, cuda::std::memory_order_relaxed);
  if (threadIdx.x == 63) message = 42, ready.store(1, cuda::memory_order_release);
  if (threadIdx.x == 0) {
    while (!ready.load(cuda::memory_order_acquire)) {}
    out[3] = message;
  }
}"""


def test_atomics_as_types(device):
    out, total = torch.zeros(4, dtype=torch.int32, device=device), torch.zeros(1, device=device)
    ta.RawKernel(ATOMIC_TYPES, "k")((1,), (64,), (out, total))
    assert out.tolist() == [164, 63, 7, 42] and total == 32


def test_a_relaxed_store_publishes_nothing():
    kernel = ta.RawKernel(ATOMIC_TYPES.replace("order_release", "order_relaxed"), "k")
    with pytest.raises(ta.KernelFault, match=r"race.*message"):
        kernel((1,), (64,), (torch.zeros(4, dtype=torch.int32), torch.zeros(1)))


def test_all_code_is_device_code(device):
    before = """// no mma here, and no asm
    #if __CUDA_ARCH__ >= 700
    #define RECENT 1
    #endif
    #ifndef TH2ATEN_CPU
    __device__ int one() { int x; asm("mov.s32 %0, 1;" : "=r"(x)); return x; }
    #else
    __device__ int one() { return 1; }
    #endif
    """
    value, x = "RECENT + one()", torch.ones(1, device=device)
    assert evaluate(device, [value], np.ones(1), before=before)[value] == 2
    each = ta.ElementwiseKernel("T x", "T y", f"y = {value}", preamble=before)
    total = ta.ReductionKernel("T x", "T y", value, "a + b", "y = a", 0, preamble=before)
    assert each(x) == each.tuned()(x) == total(x) == 2


def test_a_kernel_may_define_what_it_took_to_be_missing():
    before = """
    __device__ float erfinvf(float x) { return 1; }
    template <class T> __device__ T sinpi(T x) { return 2; }
    __device__ float norm(float2 v) { return 3; }
    __device__ int __clz(int x) { return 4; }
    __device__ float fdim(float x, float y) { return 5; }"""
    expected = {"erfinvf(x)": 1, "sinpi(x)": 2, "norm({x, x})": 3, "__clz(i)": 4, "fdim(x, x)": 5}
    inputs = np.array([0.5], "float32")
    assert_all(evaluate("cpu", expected, inputs, before=before), expected, inputs)


def test_constructing_a_shared_array_is_no_race():
    code = """#include <cuda_fp16.h>
    struct Pair { float a, b; __device__ Pair() {} };
    extern "C" __global__ void swap(float* x) {
      __shared__ half halves[32];
      __shared__ Pair pairs[32];
      halves[threadIdx.x] = pairs[threadIdx.x].a = x[threadIdx.x];
      __syncthreads();
      x[threadIdx.x] = float(halves[threadIdx.x ^ 1]) + pairs[threadIdx.x ^ 1].a;
    }"""
    x = torch.arange(32.0)
    with ta.simulate():
        ta.RawKernel(code, "swap")((1,), (32,), (x,))
    assert x.tolist() == [2 * (i ^ 1) for i in range(32)]


def test_a_stray_pointer_given_to_the_library_is_blamed_on_the_line_that_gave_it():
    calls = [
        "sincosf(a, &b, far)",
        "b = __ldg(far)",
        "__stcs(far, a)",
        "b = frexpf(a, (int*)far)",
        "b = normf(2, far)",
        "atomicAdd(far, a)",
        "atomicAdd((half*)far, half(a))",
        "*(half*)far += half(a)",
        "b = *(half*)far",
        "__trap()",
    ]
    cases = "".join(
        f"case {k}:\n x[1] = a;\n {c};\n x[2] = b;\n break;\n" for k, c in enumerate(calls)
    )
    code = f"""#include <cuda_fp16.h>
    extern "C" __global__ void stray(float* x, int which) {{
      float a = x[0], b = 0, *far = x + 1000;
      switch (which) {{ {cases} }}
    }}"""
    kernel, blamed = ta.RawKernel(code, "stray"), []
    for which in range(len(calls)):
        with pytest.raises(ta.KernelFault) as raised:
            kernel((1,), (1,), (torch.ones(3), np.int32(which)))
        blamed += re.findall(r"line \d+: +(.*);", str(raised.value))
    assert blamed == calls


def test_a_raw_index_is_blamed_on_its_own_line():
    operation = "T a = x[i];\nT b = x[i + far];\nT c = x[i + 2 * far];\ny = a + b + c;"
    kernel = ta.ElementwiseKernel("raw T x, int32 far", "T y", operation, "far")
    for far, line in [(9, "T b"), (5, "T c")]:
        with pytest.raises(IndexError, match=line):
            kernel(torch.ones(8), far, torch.ones(1))


@pytest.mark.filterwarnings("ignore:.*shifted an integer")
@pytest.mark.parametrize("how", [contextlib.nullcontext, ta.simulate])
def test_a_shift_by_the_whole_width_or_more_shifts_every_bit_out(how, device):
    """As PTX defines shl and shr. A count that the kernel masks must still wrap."""
    expected = {
        "(1u << n) - 1": lambda n: (2**n - 1) % 2**32,
        "u >> n": lambda n: 0xF0000005 >> n,
        "int(u) >> n": lambda n: (0xF0000005 - 2**32) >> n,
        "u | 1u << n": lambda n: (0xF0000005 | 1 << n) % 2**32,
        "u & ~(~0u << n)": lambda n: 0xF0000005 % 2**n,
        "u >> n & 1": lambda n: 0xF0000005 >> n & 1,
        "5ull << n >> 8": lambda n: (5 << n) % 2**64 >> 8,
        "-(long long)u >> n": lambda n: -0xF0000005 >> n,
        "u >> 32": lambda n: 0,
        "u >> (n & 31)": lambda n: 0xF0000005 >> n % 32,
        "__funnelshift_r(u, 0, n)": lambda n: 0xF0000005 >> n % 32,
    }
    lines = "".join(f"y[{k} * 70 + n] = {text};\n" for k, text in enumerate(expected))
    code = (
        f'extern "C" __global__ void k(long long* y, unsigned u) {{ int n = threadIdx.x; {lines} }}'
    )
    y = torch.zeros(len(expected), 70, dtype=torch.int64, device=device)
    with how() if device == "cpu" else contextlib.nullcontext():
        ta.RawKernel(code, "k")((1,), (70,), (y, np.uint32(0xF0000005)))
    for (text, right), row in zip(expected.items(), y.tolist(), strict=True):
        assert row == [right(n) for n in range(70)], text


@pytest.mark.filterwarnings("ignore:.*shifted an integer")
@pytest.mark.parametrize("how", [contextlib.nullcontext, ta.simulate])
@pytest.mark.parametrize(
    "text, right",
    [
        ("(unsigned __int128)5 << n >> 64", lambda n: (5 << n >> 64) % 2**64),
        ("(__uint128_t)5 << n >> 64", lambda n: (5 << n >> 64) % 2**64),
        ("(__uint128_t(5) << 100) >> n", lambda n: (5 << 100 >> n) % 2**64),
        ("5u << n /* no __int128 */", lambda n: (5 << n) % 2**32),
        ("n & 64 ? 5u << n : 5u >> n", lambda n: 0 if n & 64 else 5 >> n),
    ],
)
def test_a_shift_of_128_bits_is_told_by_its_type(text, right, how, monkeypatch):
    monkeypatch.setattr("th2aten_cuda.gpu.compatibility._refusal", lambda launch: None)
    code = f"__global__ void k(unsigned long long* y) {{ int n = threadIdx.x; y[n] = {text}; }}"
    with how():
        ta.RawKernel(code, "k")((1,), (120,), (y := np.zeros(120, np.uint64),))
    assert y.tolist() == [right(n) for n in range(120)]


@pytest.mark.filterwarnings("ignore:.*shifted an integer")
@pytest.mark.parametrize("how", [contextlib.nullcontext, ta.simulate])
@pytest.mark.parametrize(
    "text, count",
    [
        ("5u << n", 256),
        ("5ull << n", -250),
        ("(unsigned __int128)5 << n", 128),
        ("(5u << n) + ((unsigned __int128)5 << n >> 64)", 32),
    ],
)
def test_a_wide_shift_gives_a_gpus_value_or_a_fault(text, count, how, monkeypatch):
    """Which of the two depends on the compiler. A wrapped count would leave bits set."""
    monkeypatch.setattr("th2aten_cuda.gpu.compatibility._refusal", lambda launch: None)
    kernel = ta.RawKernel(f"__global__ void k(long long* y, int n) {{ *y = {text}; }}", "k")
    try:
        with how():
            kernel((1,), (1,), (y := np.ones(1, np.int64), count))
    except ta.KernelFault as fault:
        assert f"bits by {count}" in str(fault)
    else:
        assert y[0] == 0


def test_casts_out_of_range_do_not_disturb_one_another(device):
    code = """extern "C" __global__ void casts(long long* y, const float* x) {
      float a = x[0], b = x[1], c = x[2], d = x[3];
      *y++ = (unsigned)a;
      *y++ = (unsigned)a + 1;
      *y++ = (long long)a;
      *y++ = (unsigned)b;
      *y++ = (long long)b;
      *y++ = (int)a + (int)b;
      *y++ = (long long)(int)c - (int)b;
      *y++ = (unsigned char)a + 1000 * (int)d;
      for (int k = 0; k < 3; k++) *y++ = (unsigned long long)x[k] >> 1;
    }"""
    x = torch.tensor([-18.25, np.inf, -1e30, 2.5], device=device)
    y = torch.zeros(11, dtype=torch.int64, device=device)
    ta.RawKernel(code, "casts")((1,), (1,), (y, x))
    most = 2**63 - 1
    assert y.tolist() == [0, 1, -18, 2**32 - 1, most, 2**31 - 19, 1 - 2**32, 2000, 0, most, 0]
