INDEX = "blockIdx.x * 512 + k * 64 + threadIdx.x"

WRONG = {
    "eight_each": [
        (INDEX, "blockIdx.x * 512 + k + 8 * threadIdx.x", "sectors"),
        (INDEX, "blockIdx.x * 512 + k / 2 * 128 + 2 * threadIdx.x + k % 2", "sectors"),
        ("k * 64", "k * 32", "written|wrote"),
        ("if (i < n) ", "", "out-of-bounds"),
    ],
    "bank_passes": [
        (
            "{lane * stride for lane in range(32)}",
            "[j * stride for j in range(32)]",
            "share one read",
        ),
        ("k % 32 == bank", "k % 16 == bank", "should be"),
    ],
    "add_transposed": [
        ("[32][33]", "[32][32]", "32-way bank conflict"),
        ("[32][33]", "[32][34]", "2-way bank conflict"),
        ("+ tile[tx][ty]", "+ tile[ty][tx]", "should be"),
        ("+ tile[tx][ty]", "+ b[col * rows + row]", "sectors"),
        ("left + ty < cols && top + tx < rows", "top + ty < rows && left + tx < cols", "out-of-b"),
    ],
}
ALSO_RIGHT = {
    "eight_each": [(INDEX, "(k * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x")],
    "bank_passes": [
        (None, "def my_bank_passes(stride):\n    return 1 if stride == 0 else np.gcd(stride, 32)"),
    ],
    "add_transposed": [
        (("tile[ty][tx] =", "+ tile[tx][ty]"), ("tile[tx][ty] =", "+ tile[ty][tx]")),
        (
            ("[32][33]", "[ty][tx] =", "+ tile[tx][ty]"),
            ("[32][32]", "[ty][tx ^ ty] =", "+ tile[tx][ty ^ tx]"),
        ),
    ],
}
