WRONG = {
    "least_time": [
        ("max(moving, computing)", "moving + computing", "they overlap"),
        ("2 * rows", "rows", "they are two"),
    ],
    "naive": [("row * inner + k", "row * cols + k", "out-of-bounds")],
    "coalesced": [
        (
            ("y * 32 + threadIdx.y", "x * 32 + threadIdx.x"),
            ("y * 32 + threadIdx.x", "x * 32 + threadIdx.y"),
            "sectors loaded",
        )
    ],
    "shared_tiles": [
        (("tile_b[ty][tx] =", "tile_b[k][tx]"), ("tile_b[tx][ty] =", "tile_b[tx][k]"), "bank")
    ],
    "register_tiles": [
        (("tx + 16 * j",), ("8 * tx + j",), "wavefronts"),
        (
            "p[i] = tile_a[ty + 16 * i][k]",
            "p[i] = a[(top + ty + 16 * i) * inner + k0 + k]",
            "sectors",
        ),
    ],
    "wide_loads": [
        (
            "FOUR(y[row * cols + left + 4 * tx]) = FOUR(sum[i][0]);\n"
            "    FOUR(y[row * cols + left + 64 + 4 * tx]) = FOUR(sum[i][4]);",
            "for (int j = 0; j < 8; j++)"
            " y[row * cols + left + j / 4 * 64 + 4 * tx + j % 4] = sum[i][j];",
            "store requests",
        )
    ],
    "prefetch": [("if (k0 + 8 < inner) ", "", "out-of-bounds")],
    "tensor_cores": [("fill_fragment(sum, 0.0f);", "", "uninitialized")],
    "tensor_tiles": [("[k], 40)", "[k], 32)", "uninitialized")],
}
ALSO_RIGHT = {
    "least_time": [("max(moving, computing)", "moving if moving > computing else computing")],
    "naive": [("k = 0; k < inner; k++", "k = inner - 1; k >= 0; k--")],
    "coalesced": [("blockIdx.x * 32", "blockIdx.x * blockDim.x")],
    "shared_tiles": [("tile_a[32][32]", "tile_a[32][33]")],
    "register_tiles": [("p[i] * q[j]", "tile_a[ty + 16 * i][k] * q[j]")],
    "wide_loads": [("i / 4 * 64 + 4 * ty + i % 4", "(i < 4 ? i : 60 + i) + 4 * ty")],
    "prefetch": [
        (
            "__syncthreads();\n    if (k0 + 8 < inner) fetch(k0 + 8);",
            "if (k0 + 8 < inner) fetch(k0 + 8);\n    __syncthreads();",
        )
    ],
    "tensor_cores": [("&a[top * inner + k]", "a + top * inner + k")],
    "tensor_tiles": [("[k], 40)", "[k], sizeof tile_a[0] / sizeof(half))")],
}
