TREE = "if (t < half) s[t] += s[t + half];"
PRODUCT = "sum += tile_a[ty][k] * tile_b[k][tx];"

WRONG = {
    "zip": [("n - 1 - i", "n - i", "out-of-bounds"), ("n - 1 - i", "i", "not reversed")],
    "halve": [
        ("gridDim.x * blockDim.x", "blockDim.x", "writ"),
        ("2 * i + 1", "2 * i", "should be"),
    ],
    "outer": [
        ("row < rows && col < cols", "row * cols + col < rows * cols", "out-of-bounds"),
        ("row * cols + col]", "col * rows + row]", "should be"),
    ],
    "three_point": [
        ("(i > 0 ? x[i - 1] : 0)", "(i > 0) * x[i - 1]", r"x\[-1\]"),
        ("i < n - 1", "i < n", "out-of-bounds"),
    ],
    "box_blur": [
        ("sum / count", "sum / 9", "divides by 9"),
        ("r * cols + c", "r * rows + c", "should be"),
    ],
    "window": [
        ("s[t + k]", "x[i + k]", "sectors"),
        ("t < 8", "t < 7", "uninitialized"),
    ],
    "dot": [
        ("atomicAdd(total, s[0])", "*total += s[0]", "race"),
        (
            ("half = 64", "if (t == 0) atomicAdd(total, s[0])"),
            ("half = 0", "atomicAdd(total, s[t])"),
            "atomics",
        ),
        ("s[t] = i < n ? a[i] * b[i] : 0", "if (i < n) s[t] = a[i] * b[i]", "uninitialized"),
    ],
    "calm_tree": [
        (
            "if (t < gap) s[t] += s[t + gap];",
            "int g = 128 / gap; if (t < gap) s[2 * g * t] += s[2 * g * t + g];",
            "conflict",
        ),
        (
            "if (t < gap) s[t] += s[t + gap];",
            "if (!t) for (int k = 0; k < gap; k++) s[k] += s[k + gap];",
            "wavefronts",
        ),
        (
            ("gap > 0", "if (t < gap) s[t] += s[t + gap];"),
            (
                "gap > 64",
                "if (!t) { float v = 0; for (int k = 0; k < 256; k++) v += s[k]; s[0] = v; }",
            ),
            "wavefronts",
        ),
    ],
    "running_sum": [
        ("y[t] = s[t]", "y[t] = s[t] - x[t]", "own element"),
        (
            ("gap = 1;", "y[t] = s[t];"),
            (
                "gap = 128;",
                "__syncthreads(); float v = 0; for (int k = 0; k <= t; k++) v += s[k]; y[t] = v;",
            ),
            "wavefronts",
        ),
    ],
    "keep_positive": [
        ("x[i] > 0", "x[i] >= 0", "zeros are kept"),
        ("atomicAdd(count, 1)", "(*count)++", "race"),
        (
            "y[atomicAdd(count, 1)] = x[i];",
            "{ atomicAdd(count, 1); y[i] = x[i]; }",
            "count is right",
        ),
    ],
    "byte_counts": [
        ("&mine[x[i]]", "&counts[x[i]]", "atomics"),
        (
            "bin < 256; bin += blockDim.x) mine",
            "bin < 64; bin += blockDim.x) mine",
            "uninitialized",
        ),
        ("atomicAdd(&counts[bin], mine[bin])", "counts[bin] += mine[bin]", "race"),
    ],
    "transpose": [
        ("[32][33]", "[32][32]", "32-way bank conflict"),
        ("= tile[tx][r]", "= x[(top + tx) * cols + left + r]", "sectors"),
        ("(left + r) * rows", "(left + r) * cols", "out-of-bounds|race|should be"),
    ],
    "matmul": [
        ("row * inner + k", "row * cols + k", "out-of-bounds"),
        ("float sum = 0", "float sum", "used `sum` before"),
    ],
    "tiled_matmul": [
        ("if (row < rows && col < cols) y", "y", "past the edge.*next row"),
        (
            "float sum = 0;",
            "float sum = 0; if (row >= rows || col >= cols) return;",
            "uninitialized",
        ),
        (
            PRODUCT,
            "if (row < rows && col < cols && k0 + k < inner)"
            " sum += a[row * inner + k0 + k] * tile_b[k][tx];",
            "sectors",
        ),
    ],
}
ALSO_RIGHT = {
    "zip": [("y[i] = a[i] * b[n - 1 - i]", "y[n - 1 - i] = a[n - 1 - i] * b[i]")],
    "halve": [("(x[2 * i] + x[2 * i + 1]) / 2", "0.5f * (((float2*)x)[i].x + ((float2*)x)[i].y)")],
    "outer": [("if (row < rows && col < cols) ", "if (row >= rows || col >= cols) return; ")],
    "three_point": [("(i > 0 ? x[i - 1] : 0)", "(i > 0) * x[max(i - 1, 0)]")],
    "box_blur": [("sum / count", "sum * (1 / count)")],
    "window": [("if (t < 8) s[64 + t] = x[i + 64]", "if (t >= 56) s[t + 8] = x[i + 8]")],
    "dot": [(TREE, "if (t % (128 / half) == 0) s[t] += s[t + 64 / half];")],
    "calm_tree": [("gap = 128; gap > 0; gap /= 2", "gap = blockDim.x >> 1; gap; gap >>= 1")],
    "running_sum": [("s[t] += earlier", "if (t >= gap) s[t] = s[t] + earlier")],
    "keep_positive": [
        ("y[atomicAdd(count, 1)] = x[i];", "{ int k = atomicAdd(count, 1); y[k] = x[i]; }")
    ],
    "byte_counts": [("atomicAdd(&counts[bin]", "if (mine[bin]) atomicAdd(&counts[bin]")],
    "transpose": [(("tile[r][tx] =", "= tile[tx][r]"), ("tile[tx][r] =", "= tile[r][tx]"))],
    "matmul": [
        (
            "sum += a[row * inner + k] * b[k * cols + col]",
            "sum = fmaf(a[row * inner + k], b[k * cols + col], sum)",
        )
    ],
    "tiled_matmul": [("k < 16;", "k < min(16, inner - k0);")],
}
