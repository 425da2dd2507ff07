INDEX = "blockIdx.x * blockDim.x + threadIdx.x"
LEAKY = "y = x > 0 ? x : slope * x;"
GUARDED = "if (i < n) y[i] = 2 * x[i];"

# A pattern that ends in $ shows that no cause is given.
WRONG = {
    "first_elementwise": [
        (LEAKY, "y = fmaxf(x, slope * x);", r"slope = 2\.\ny\[0\] is -2 and should be -4.*maximum"),
        (LEAKY, "y = x if x > 0 else slope * x", "did not compile"),
        (LEAKY, "y = x > 0 ? x : 0.1f * x;", "slope is fixed"),
        (LEAKY, "if (x > 0) y = x;", r"is nan.*x = -2.*No thread wrote y\[0\]"),
        (LEAKY, "if (x > 0) y = x; if (x < 0) y = slope * x;", r"x = 0.*Never written: 1 of"),
        ("y = x", "y += x", r"depends on what y held before the launch.*add to it\.$"),
        ("slope * x", "sqrtf(x)", r"is nan.*elements\.$"),
        ("x > 0", "x > 1e-6f", r"y\[5\] is 1e-31 and should be 1e-30.*elements\.$"),
        ("slope * x", "-fabsf(slope * x)", r"slope = -1\.5.*elements\.$"),
    ],
    "bounds_guard": [
        (GUARDED, "float v = x[i];\nif (i < n) y[i] = 2 * v;", r"out-of-bounds.*read x\[20\]"),
        (GUARDED, GUARDED + " else y[i] = y[i];", r"out-of-bounds.*y\[20\]"),
        ("if (i < n) ", "", r"n = 20.*out-of-bounds.*\[20\].*guard"),
        ("i < n", "i <= n", r"out-of-bounds.*\[20\]"),
        ("i < n", "i < n - 1", r"No thread wrote y\[19\].*elements\.$"),
        ("blockDim.x", "gridDim.x", r"y\[3\] was written by thread 3 of block 0, and.*writer\.$"),
        ("blockDim.x", "8", "n = 32"),
        (INDEX, "threadIdx.x * gridDim.x + blockIdx.x", "values are right.*thread 1 of block 0"),
        ("x[i]", "x[threadIdx.x]", r"y\[8\] is.*place in its block"),
        ("2 * x[i]", "int(2 * x[i])", r"elements\.$"),
        ("2 * x[i]", "2 * fabsf(x[i])", r"elements\.$"),
    ],
    "first_reduction": [
        ("d = sqrtf(a)", "sqrtf(a)", "d is nan.*never assigns to d"),
        ("sqrtf(a)", "a", "d is 25 and should be 5.*square root is missing"),
        ('identity="0"', 'identity="1"', "grouped.*identity"),
        ("sqrtf(a)", "sqrtf(a + 1e-12f)", r"should be 0\.$"),
        ("a + b", "a + b * b", "grouped.*map_expr"),
        ("a + b", "max(a, b)", "keeps the larger"),
        ("(x - y) * (x - y)", "x - y", "not squared"),
        ("(x - y) * (x - y)", "x * x - y * y", r"should be 5\.$"),
        ('identity="0"', 'identity="0", reduce_type="int"', "3,000 random"),
    ],
}

ALSO_RIGHT = {
    "first_elementwise": [
        (LEAKY, "if (x < 0) { y = x * slope; } else { y = x; } // done"),
        (LEAKY, "y = fmaxf(x, 0) + slope * fminf(x, 0);"),
    ],
    "bounds_guard": [
        (GUARDED, "if (i >= n) return; y[i] = x[i]; y[i] += x[i];"),
        ("const float* x, float* y, int n", "float* x, float* __restrict__ y, long long n"),
        (("float* y", "y[i]"), ("float* out", "out[i]")),
        (GUARDED, "float v = i < n ? x[i] : 0; __syncthreads(); if (i < n) y[i] = v * 2.0;"),
    ],
    "first_reduction": [
        ("(x - y) * (x - y)", "pow(x - y, 2)"),
        ('identity="0"', 'identity=0, reduce_type="double"'),
        (("(x - y) * (x - y)", "a + b", "sqrtf(a)"), ("fabsf(x - y)", "hypotf(a, b)", "a")),
    ],
}
