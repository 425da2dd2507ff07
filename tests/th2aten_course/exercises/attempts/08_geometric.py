TRIES = "floorf(logf(u) / log1pf(-p)) + 1"

WRONG = {
    "inverse_cdf": [
        ("-logf", "logf", "the sign"),
        ("/ rate", "* rate", "rate = 4.*multiplies by the rate"),
        ("-logf(1 - u) / rate", "-logf(u)", "rate is not used"),
        ("-logf(1 - u) / rate", "1 - expf(-rate * u)", "not its inverse"),
        ("1 - u", "fmaxf(1 - u, 1e-4f)", r"Wrong: 2 of 1,028 elements\.$"),
        ("logf", "log2f", r"elements\.$"),
    ],
    "geometric_small_p": [
        (TRIES, "ceilf(logf(u) / log1pf(-p))", "u = 1.*is -?0 and should be 1.*rounding up"),
        ("log1pf(-p)", "logf(1 - p)", "p = 1e-07.*rounded to float32"),
        ("log1pf(-p)", "(p < 1e-6f ? -p : logf(1 - p))", "p = 0.0002"),
        ("log1pf(-p)", "-p", "only for small p"),
        (" + 1", "", "first try counts"),
        ("floorf", "(int)", r"p = 1e-09.*elements\.$"),
        ("logf(u)", "logf(fmaxf(u, 1e-7f))", r"Wrong: 1 of 1,029 elements\.$"),
    ],
}

ALSO_RIGHT = {
    "inverse_cdf": [
        ("1 - u", "u"),
        ("logf(1 - u)", "log1pf(-u)"),
        ("-logf(1 - u)", "logf(1 / (1 - u))"),
    ],
    "geometric_small_p": [
        (TRIES, "fmaxf(1, ceilf(logf(u) / log1pf(-p)))"),
        (TRIES, "floor(log(double(u)) / log(1.0 - p)) + 1"),
        (TRIES, "u == 1 ? 1 : ceilf(logf(u) * (1 / log1pf(-p)))"),
    ],
}
