STRIDE = "for (int i = first; i < n; i += gridDim.x * blockDim.x)"
TAIL = "int i = 4 * packs + t;\n  if (i < n) y[i] = 2 * x[i];"
LOAD = "float4 v = ((const float4*)x)[t];"
STORE = "((float4*)y)[t] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);"

WRONG = {
    "grid_stride": [
        ("gridDim.x * blockDim.x", "blockDim.x", r"y\[8\] was written by.*and again"),
        ("i += gridDim.x * blockDim.x", "i++", "and again"),
        ("i += gridDim.x * blockDim.x", "i + gridDim.x * blockDim.x", "did not finish"),
        ("i < n", "i <= n", r"out-of-bounds.*\[40\]"),
        ("i < n", "i < n && i < first + 2048", r"No thread wrote y\[2048\]"),
        ("2 * x[i]", "2 * x[first]", r"y\[16\] is.*first element again"),
        (
            STRIDE,
            "int each = n / (gridDim.x * blockDim.x) + 1;"
            "for (int i = first * each; i < min(n, (first + 1) * each); i++)",
            r"values are right, but y\[1\]",
        ),
    ],
    "vector_tail": [
        (TAIL, "for (int i = 4 * packs; i < n; i++) y[i] = 2 * x[i];", r"y\[20\] was written"),
        ("4 * packs + t", "packs + t", r"y\[4\].*exactly one writer.*your tail\?$"),
        ("n / 4", "(n + 3) / 4", r"out-of-bounds.*\[23\]"),
        (TAIL, "if (t == packs) y[4 * t] = 2 * x[4 * t];", r"No thread wrote y\[21\]"),
        ("4 * packs + t", "4 * packs + threadIdx.x", "and again by thread 0 of block 1"),
        ("y[i] = 2 * x[i]", "y[i] = x[i]", "not doubled"),
        (
            (LOAD, STORE),
            ("float4 unused;", "for (int k = 4 * t; k < 4 * t + 4; k++) y[k] = 2 * x[k];"),
            "nothing moves as a float4",
        ),
    ],
}

ALSO_RIGHT = {
    "grid_stride": [
        (STRIDE, "for (size_t i = first; i < n; i = i + blockDim.x * gridDim.x)"),
        (
            STRIDE,
            "int step = gridDim.x * blockDim.x;"
            "for (int k = 0; k * step < n; k++) if (int i = first + k * step; i < n)",
        ),
    ],
    "vector_tail": [
        (TAIL, "if (t == packs) for (int i = 4 * t; i < n; i++) y[i] = 2 * x[i];"),
        (TAIL, "if (t < n % 4) y[n - 1 - t] = 2 * x[n - 1 - t];"),
        (TAIL, "if (t == 0) for (int i = n & ~3; i < n; i++) y[i] = x[i] + x[i];"),
    ],
}
