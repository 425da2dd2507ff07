U = "(word >> 8) * 0x1p-24f"
BOTH = U + ";\n    hit = u < p;"

WRONG = {
    "philox_round": [
        ("ull *", "u *", r"r0\[0\] is 0x00000000 and should be 0x00000002.*64 bits"),
        ("B >> 32", "B << 32", r"high half reaches r0.*`>>` down\.$"),
        ('""",\n)', '""", preamble="u32 f() {\\n return nope; }")', "nope.*preamble, line 2"),
        ("(B >> 32) ^ c1", "(A >> 32) ^ c1", "A and B are swapped in r0"),
        (" ^ k1", "", r"r2\[0\].*key is not mixed into r2"),
        ("r3 = A", "r3 = B", r"r3\[0\] is 0x\w+ and should be 0x\w+\.$"),
        ("0xD2511F53ull * c0", "double(0xD2511F53) * c0", r"100 random.*elements\.$"),
        ("(B >> 32)", "__mulhi(0xCD9E8D57, c2)", r"r0\[0\]"),
    ],
    "bernoulli_one": [
        (U, "(word * 0x1p-32f + 0x1p-33f) * 0.9999f", "begins to hit at p = 0.9999"),
        (U, "(word >> 16) * 0x1p-16f", "Only 16 bits"),
        (U, "(word >> 12) * 0x1p-20f", "Only 20 bits"),
        (U, "(word >> 8) * 0x1p-24f * 0.999999f", "evenly"),
        (U, "fminf(word * 0x1p-32f, 0.99999f)", "begins to hit at p = 0.99999"),
        (U, "(word % 1000) / 1000.0f", "too few values"),
        (U, "word * 0x1p-32f", "word = 0xffffffff.*round up"),
        ("u < p", "u <= p", "p = 0.*u can be 0"),
        ("0x1p-24f", "0x1p-32f", r"100.0% were hits\.$"),
        ("u < p", "p == 1 || u < fminf(p, 0.999f)", "evenly"),
    ],
}

ALSO_RIGHT = {
    "philox_round": [
        ("(B >> 32)", "__umulhi(0xCD9E8D57, c2)"),
        (("unsigned long long", "r1 = B"), ("u64", "r1 = u32(B)")),
        (("unsigned long long", '""",\n)'), ("u64", '""", preamble="typedef unsigned long u64;")')),
        ("r1 = B", "r1 = B & 0xffffffff"),
    ],
    "bernoulli_one": [
        (BOTH, "word * 0x1p-32f + 0x1p-33f; hit = u <= p;"),
        (BOTH, "word * 0x1p-32f; hit = p == 1 || u < p;"),
        (U, "word * 0x1p-32f + 0x1p-33f; if (u == 1) u = 0"),
        (BOTH, "0; hit = word * 0x1p-32 < p;"),
        (BOTH, "1 - (word >> 8) * 0x1p-24f; hit = u <= p;"),
        ("word >> 8", "word & 0xffffff"),
        ("word >> 8", "word * 2654435761u >> 8"),
        (U, "__uint_as_float(0x3f800000 | word >> 9) - 1"),
        (U, "fminf(word * 0x1p-32f, 1 - 0x1p-24f)"),
    ],
}
