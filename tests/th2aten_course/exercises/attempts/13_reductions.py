ALONG = "for (int col = lane; col < cols; col += 32) sum"

WRONG = {
    "tree_max": [
        ("-3.4e38f", "0", "spare threads hold 0"),
        ("-3.4e38f", "-1e9f", "should be"),
        ("s[t] = i < n", "if (i >= n) return; s[t] = i < n", "returned before the barrier"),
        ("half = 64", "half = 32", "should be"),
    ],
    "row_sums": [
        ("sum = warp_sum(sum);", "", "not joined"),
        ("sum = warp_sum", "if (lane == 0) sum = warp_sum", "lane 1.*every lane.*has none\\.$"),
        (
            ALONG,
            "int each = (cols + 31) / 32;"
            "for (int col = lane * each; col < min(cols, lane * each + each); col++) sum",
            "sectors",
        ),
        ("y[row] = sum", "atomicAdd(&y[row], sum)", "depends on what y held.*torch.empty"),
    ],
    "rms_norm": [
        (" / cols + 1e-6f", " + 1e-6f", "not divided"),
        (" + 1e-6f", "", "1e-6 is missing"),
        ("warp_sum(squares)", "squares", "should be"),
    ],
}
ALSO_RIGHT = {
    "tree_max": [("i < n ? x[i] : -3.4e38f", "x[min(i, n - 1)]"), ("fmaxf", "max")],
    "row_sums": [("if (lane == 0) y", "y"), ("lane == 0", "lane == 31")],
    "rms_norm": [(("= sqrtf", "/ root"), ("= rsqrtf", "* root"))],
}
