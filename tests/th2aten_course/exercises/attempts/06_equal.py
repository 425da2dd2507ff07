DIFFERS = "a[i] != b[i]"
STRINGS = ("x == y", "a && b", "same = a", '"true"')

WRONG = {
    "equal_reduction": [
        ('identity="true"', 'identity="false"', "starts out as unequal"),
        ("a && b", "a || b", "one true verdict is enough"),
        ("a && b", "a == b", "differences cancel"),
        ("a && b", "a", r"should be False\.$"),
        ("same = a", "same = !a", "inverted"),
        ("x == y", "fabsf(x - y) < 1e-6f", "tolerance"),
        ("x == y", "x - y == 0", "inf - inf"),
        ("x == y", "fabsf(x) == fabsf(y)", r"\[3\] against \[-3\].*False\.$"),
        ("x == y", "int(x * 1000) == int(y * 1000)", "next float"),
        (STRINGS, ("x != y", "a + b", "same = !a", '"0", reduce_type="char"'), "256 elements"),
    ],
    "equal_nan": [
        ("int i =", "if (a == b) return;\n  int i =", "same address.*never read"),
        (DIFFERS, "__float_as_int(a[i]) != __float_as_int(b[i])", r"-0\.0.*bits are compared"),
        (DIFFERS, "(a[i] < b[i] || a[i] > b[i])", "both false for a NaN"),
        (DIFFERS, "(isnan(a[i]) || a[i] < b[i] || a[i] > b[i])", r"\[1\] against \[nan\]"),
        (f" && {DIFFERS}) *differs = 1", f") *differs = {DIFFERS}", "race"),
        ("i < n && ", "", "out-of-bounds"),
        (f"i < n && {DIFFERS}", f"{DIFFERS} && i < n", "out-of-bounds"),
    ],
}

ALSO_RIGHT = {
    "equal_reduction": [
        ("a && b", "min(a, b)"),
        ("a && b", "a & b"),
        (STRINGS, ("x != y", "a || b", "same = !a", '"false"')),
    ],
    "equal_nan": [
        ("*differs = 1", "atomicAdd(differs, 1)"),
        ("*differs = 1", "atomicOr(differs, 1)"),
        (DIFFERS, "!(a[i] == b[i])"),
    ],
}
