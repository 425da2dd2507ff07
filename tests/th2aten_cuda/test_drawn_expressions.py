"""Expressions drawn from CUDA's operators and intrinsics have the same values on the CPU and a GPU.

The differences that docs/kernels.md states are taken out: nothing is fused, subnormals are flushed,
all NaNs are one, and the last bits of a maths function are free.
"""

import random
import re

import numpy as np
import pytest

import th2aten as ta

TYPES = {"f": "float", "d": "double", "h": "__half", "b": "__nv_bfloat16"}
TYPES |= {"i": "int", "u": "unsigned", "s": "long long", "w": "unsigned long long"}
MODES = ["rn", "rz", "ru", "rd"]
ROWS, SEED = 256, 0


def each(pattern, names):
    return [pattern.replace("@", name) for name in names]


def of_reals(t, suffix, prefix, name):
    """The exact operations on float or double. In a form, `$f` stands for any float."""
    one = ["fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "sqrt", "logb"]
    two = ["fmod", "remainder", "copysign", "fdim"]
    forms = [
        *each("$_ @ $_", "+-*/"),
        *("-$_", "$_ < $_ ? $_ : $_", f"fma{suffix}($_, $_, $_)", f"ldexp{suffix}($_, $i % 99)"),
        *each(f"@{suffix}($_)", one),
        *each(f"@{suffix}($_, $_)", two),
        *each("@($_, $_) + 0", ["min", "max", f"fmin{suffix}", f"fmax{suffix}"]),  # of 0 and -0
        *(
            f"__{prefix}{op}_{mode}($_, $_)"
            for op in ["add", "sub", "mul", "div"]
            for mode in MODES
        ),
        *(f"__{prefix}{op}_{mode}($_)" for op in ["rcp", "sqrt"] for mode in MODES),
        *each(f"__fma{suffix}_@($_, $_, $_)", MODES),
        *each(f"__ll2{name}_@($s)", MODES),
        *each(f"__ull2{name}_@($w)", MODES),
        *each("$@", "fdiusw"),
    ]
    return [form.replace("$_", f"${t}") for form in forms]


def of_sixteen_bits(t, word):
    forms = [
        *each("$_ @ $_", "+-*"),
        *each("__h@($_, $_)", ["add_sat", "mul_sat", "max", "min", "max_nan", "min_nan"]),
        *each("__hfma@($_, $_, $_)", ["", "_sat", "_relu"]),
        *each("@($_)", ["__hneg", "__habs", "hfloor", "hceil", "htrunc", "hrint"]),
        f"__double2{word}($d)",
        *(
            f"__{name}2{word}_{mode}(${source})"
            for name, source in {"float": "f", "int": "i", "ll": "s", "ull": "w"}.items()
            for mode in MODES
        ),
    ]
    return [form.replace("$_", f"${t}") for form in forms]


def to_integer(name, sources="fdhb"):
    words = {"f": "float", "d": "double", "h": "half", "b": "bfloat16"}
    return [f"__{words[t]}2{name}_{mode}(${t})" for t in sources for mode in MODES]


LANES = ["add", "addss", "addus", "sub", "subss", "subus", "avgu", "cmpeq", "cmplts", "cmpgeu"]
LANES += ["mins", "maxu", "absdiffs", "absdiffu", "sadu"]
EXACT = {
    "f": [
        *of_reals("f", "f", "f", "float"),
        *("$h", "$b", "__saturatef($f)", "__frsqrt_rn($f)"),
        *each("__double2float_@($d)", MODES),
        *each("__int2float_@($i)", MODES),
    ],
    "d": [*of_reals("d", "", "d", "double"), "nextafter($d, $d)"],
    "h": of_sixteen_bits("h", "half"),
    "b": of_sixteen_bits("b", "bfloat16"),
    "i": [
        *to_integer("int"),
        *each("$@", "fdusw"),
        *each("$f @ $f", ["<", "<=", "==", "!="]),
        *each("__h@($h, $h)", ["lt", "ne", "geu"]),
        *each("!!@($f)", ["isnan", "isinf", "isfinite", "signbit"]),
        *each("@($i, $i)", ["min", "max", "__mul24", "__mulhi", "__hadd", "__rhadd"]),
        *each("@($u)", ["__popc", "__clz", "__ffs"]),
        *each("@($w)", ["__popcll", "__clzll", "__ffsll"]),
        *("ilogbf($f)", "ilogb($d)", "__hisinf($b)", "__float_as_int($f)", "__double2hiint($d)"),
        *("$i / ($i | 1)", "$i % ($i | 1)", "$i >> $u % 32", "__dp4a($i, $i, $i)"),
    ],
    "u": [
        *to_integer("uint"),
        *each("$@", "fdiw"),
        *each("$u @ $u", "+-*&|^"),
        *each("@($u, $u)", ["min", "__umul24", "__umulhi", "__uhadd", "__urhadd"]),
        *each("@($u, $u, $u)", ["__byte_perm", "__usad", "__dp4a", "__dp2a_lo", "__dp2a_hi"]),
        *each("__funnelshift_@($u, $u, $u)", ["l", "lc", "r", "rc"]),
        *(f"__v{name}{count}($u, $u)" for name in LANES for count in (2, 4)),
        *("~$u", "$u << $u % 32", "$u / ($u | 1)", "__brev($u)", "max($i, $u)"),
        *("__sad($i, $i, $u)", "__fns($u, $u % 32, $i % 5)", "__vabs2($u)", "__vneg4($u)"),
    ],
    "s": [
        *to_integer("ll"),
        *each("$@", "fdiw"),
        *each("@f($f)", ["llrint", "llround", "lrint", "lround"]),
        *each("@($d)", ["llrint", "llround", "lrint", "lround"]),
        *("__mul64hi($s, $s)", "llmin($s, $s)", "$s >> $u % 64", "$s % ($s | 1)"),
    ],
    "w": [
        *to_integer("ull"),
        *each("$@", "fdus"),
        *each("$w @ $w", "+-*^"),
        *("__umul64hi($w, $w)", "__brevll($w)", "$w / ($w | 1)", "$w << $u % 64"),
    ],
}
MATHS = "exp exp2 exp10 expm1 log log2 log10 log1p cbrt rsqrt rcbrt sin cos tan sinpi cospi asin"
MATHS += " acos atan sinh cosh tanh asinh acosh atanh erf erfc erfcx erfinv erfcinv normcdf"
MATHS += " normcdfinv lgamma tgamma cyl_bessel_i0 cyl_bessel_i1 j0 j1 y0 y1"
CLOSE = {
    t: [
        *each(f"@{suffix}(${t})", MATHS.split()),
        *each(f"@{suffix}(${t}, ${t})", ["pow", "atan2", "hypot", "rhypot"]),
        *each(f"@{suffix}($i % 4, ${t})", ["jn", "yn"]),
        f"norm3d{suffix}(${t}, ${t}, ${t})",
    ]
    for t, suffix in [("f", "f"), ("d", "")]
}
CLOSE["f"] += each("__@f($f)", ["exp", "exp10", "log", "log2", "log10"])
CLOSE["f"] += ["__sinf(fmodf($f, 3))", "__cosf(fmodf($f, 3))", "__fdividef($f, $f)"]
for t in "hb":
    CLOSE[t] = each(f"h@(${t})", ["exp", "exp2", "log", "log2", "sqrt", "rsqrt", "rcp"])
    CLOSE[t] += [f"${t} / ${t}"]
TOLERANCE = {"f": 2e-5, "d": 1e-11, "h": 2e-3, "b": 2e-2}

HEAD = """#include <cuda_bf16.h>
__device__ float as_f(float x) {
  return x != x ? __int_as_float(0x7fffffff) : fabsf(x) < 0x1p-126f ? x * 0 : x;
}
__device__ double as_d(double x) { return x != x ? __longlong_as_double(~0ull >> 1) : x; }
__device__ __half as_h(__half x) { return x; }
__device__ __nv_bfloat16 as_b(__nv_bfloat16 x) { return as_f(x); }
"""
HEAD += "".join(f"using as_{t} = {TYPES[t]};\n" for t in "iusw")


def drawn(seed, trees):
    """Each form on the inputs, then `trees` nested ones: (its type, if it is exact, its text)."""
    draw = random.Random(seed)

    def filled(t, form, depth):
        def operand(match):
            if depth and draw.random() < 0.7:
                return filled(match[1], draw.choice(EXACT[match[1]]), depth - 1)
            return f"{match[1]}{next(inputs) % 3}"

        inputs = iter(range(draw.randrange(3), 9))
        return f"as_{t}({re.sub(r'[$](.)', operand, form)})"

    forms = [(t, table is EXACT, f) for table in (EXACT, CLOSE) for t in table for f in table[t]]
    depths = [(form, 0) for form in forms] + [(draw.choice(forms), 3) for _ in range(trees)]
    return [(t, exact, filled(t, form, depth)) for (t, exact, form), depth in depths]


def inputs(seed):
    """Three reals and three integers to a row: special values, near ties, and random ones."""
    draw = np.random.default_rng(seed)
    special = [0, 0.5, 1, 1.5, 2, 2.5, 3, 1.0625, 1e-30, 1e30, 65504, 65520, np.inf, np.nan]
    special += [2.0**31, 2.0**32, 2.0**63, 2.0**64, 1 + 2**-11 + 2**-30, 1 + 2**-8 + 2**-40]
    kinds = [
        draw.choice(special, 3 * ROWS),
        draw.random(3 * ROWS),
        2 ** draw.normal(0, 6, 3 * ROWS),
    ]
    reals = np.choose(draw.integers(3, size=3 * ROWS), kinds) * draw.choice([1, -1], 3 * ROWS)
    bits = draw.integers(-(2**63), 2**63, 3 * ROWS) >> draw.choice([0, 20, 32, 48, 61], 3 * ROWS)
    edges = draw.choice([0, -1, 2**31, 2**31 - 1, -(2**63), (257 << 54) + 1], 3 * ROWS)
    return reals.reshape(ROWS, 3), np.where(draw.random(3 * ROWS) < 0.2, edges, bits).reshape(-1, 3)


def values(library, expressions, seed):
    """A row for each expression: integers as they are, and reals as the bits of a double."""
    names = [
        f"{TYPES[t]} {t}{k} = as_{t}({'reals' if t in 'fdhb' else 'integers'}[3 * row + {k}]);"
        for t in TYPES
        for k in range(3)
    ]
    stores = [
        f"out[{k * ROWS} + row] = "
        + (f"__double_as_longlong({text});" if t in "fdhb" else f"{text};")
        for k, (t, _, text) in enumerate(expressions)
    ]
    head = 'extern "C" __global__ void drawn(long long* out, double* reals, long long* integers) {'
    code = "\n".join([HEAD, head, "int row = threadIdx.x;", *names, *stores, "}"])
    out = library.zeros((len(expressions), ROWS), "int64")
    given = map(library.asarray, inputs(seed))
    ta.RawKernel(code, "drawn", ("--fmad=false",))((1,), (ROWS,), (out, *given))
    return np.array(out.tolist())


def differences(expressions, here, there, seed):
    """For each expression that differs, its first such row."""
    reals, integers = inputs(seed)
    for (t, exact, text), a, b in zip(expressions, here, there, strict=True):
        same = a == b
        if t in "fdhb":
            a, b = a.view("float64"), b.view("float64")
            same |= np.isnan(a) & np.isnan(b)
        if not exact:
            same |= np.isclose(a, b, TOLERANCE[t], TOLERANCE[t])
        for row in np.flatnonzero(~same)[:1]:
            yield f"{text} at {reals[row]}, {integers[row]}: {a[row]} here, {b[row]} on the GPU"


@pytest.mark.gpu
def test_the_cpu_gives_what_a_gpu_gives(monkeypatch):
    import cupy

    monkeypatch.setattr("th2aten_cuda.gpu.compatibility._refusal", lambda launch: None)  # slow
    expressions = drawn(SEED, trees=300)
    here, there = (values(library, expressions, SEED) for library in (np, cupy))
    found = list(differences(expressions, here, there, SEED))
    assert not found, "\n".join(found)
