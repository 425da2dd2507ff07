RSUB = "y = other - alpha * float(x);"
PAIR = "x[j] = left - alpha * right;"

WRONG = {
    "rsub_alpha": [
        (RSUB, "y = float(float16(other)) - alpha * float(x);", "is inf.*other is rounded"),
        (RSUB, "y = alpha * other - float(x);", "is 19 and should be 8.*alpha scales other"),
        (RSUB, "y = other - float(float16(alpha * float(x)));", r"alpha \* x is rounded"),
        (RSUB, "y = other - float(float16(alpha)) * float(x);", "alpha has more digits.*rounded"),
        (RSUB, "y = int(other) - alpha * float(x);", r"negative numbers.*elements\.$"),
        (RSUB, "y = fminf(other - alpha * float(x), 65504);", "is 65504 and should be inf"),
    ],
    "inplace_overlap": [
        ("i > j", "i >= j", r"n = 9.*No thread wrote x\[4\]"),
        ("i > j", "i >= n", "race"),
        ("i > j", "i > n / 2", "race"),
        (PAIR, "x[j] = x[i] - alpha * right;", "left element is read after it was overwritten"),
        (PAIR, "__syncthreads();" + PAIR, "values are right.*barriers"),
        (
            ("i > j", PAIR, "x[i] = "),
            ("i >= n", "", "__syncthreads(); x[i] = "),
            "race.*Share out",
        ),
        ("n - 1 - i", "n - i", r"out-of-bounds.*x\[16\]"),
        (
            ("if (i > j) return;", PAIR),
            ("if (!i) for (; i <= j; i++, j--) {", PAIR + "}"),
            "wrote 16",
        ),
    ],
}

ALSO_RIGHT = {
    "rsub_alpha": [
        (RSUB, "y = fmaf(-alpha, x, other);"),
        (RSUB, "y = other - alpha * x;"),
        (RSUB, "y = double(other) - double(alpha) * float(x);"),
    ],
    "inplace_overlap": [("i > j", "i < j || i >= n"), (PAIR, "if (i != j) " + PAIR)],
}
