SOFTPLUS = "fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x)))"
SIGMOID = "grad_y / (1 + expf(-x))"

WRONG = {
    "softplus_forward": [
        (SOFTPLUS, "logf(1 + expf(x))", "is inf and should be 100.*overflows"),
        (SOFTPLUS, "x > 20 ? x : logf(1 + expf(x))", "x = -30.*log1pf"),
        (SOFTPLUS, "x > 5 ? x : log1pf(expf(x))", r"every step.*elements\.$"),
        (SOFTPLUS, "x > 20 ? x : x < -15 ? expf(x) : logf(1 + expf(x))", "every step"),
        (SOFTPLUS, "x < -20 ? 0 : " + SOFTPLUS, r"x = -30.*elements\.$"),
        (SOFTPLUS, "fmaxf(x, log1pf(expf(fminf(x, 20))))", "drops the NaN"),
    ],
    "softplus_backward": [
        (SIGMOID, "grad_y * expf(x) / (1 + expf(x))", "is nan.*inf / inf"),
        ("grad_x =", "if (x < 50) grad_x =", r"No thread wrote grad_x\[0\].*elements\.$"),
        (SIGMOID, "1 / (1 + expf(-x))", "chain rule"),
        (SIGMOID, "grad_y * (1 - 1 / (1 + expf(x)))", "x = -30.*subtraction"),
        (SIGMOID, "x > 10 ? grad_y : " + SIGMOID, r"every step.*elements\.$"),
        ("-x", "x", "sign of x"),
        ("grad_y / ", "fabsf(grad_y) / ", r"elements\.$"),
    ],
}

ALSO_RIGHT = {
    "softplus_forward": [
        (SOFTPLUS, "x > 20 ? x : log1pf(expf(x))"),
        (SOFTPLUS, "x > 0 ? x + logf(1 + expf(-x)) : log1p(exp(double(x)))"),
    ],
    "softplus_backward": [
        (SIGMOID, "grad_y * (x > 20 ? 1 : expf(x) / (1 + expf(x)))"),
        (SIGMOID, "grad_y * expf(-log1pf(expf(-x)))"),
    ],
}
