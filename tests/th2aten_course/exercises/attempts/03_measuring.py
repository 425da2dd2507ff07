START = "    op()\n    gpu.synchronize()\n    start"
BODY = "op()\n    gpu.synchronize()\n    return gpu.clock() - start"

WRONG = {
    "count_bytes": [
        ('"x.exp_()": 2 * n', '"x.exp_()": n', "4000 and should be 8000.*not traffic"),
        ('(0.5)": n', '(0.5)": 2 * n', "never read"),
        ("n * itemsize + 4 * n", "2 * n * itemsize", "itemsize = 2.*float32 whatever x is"),
        ('exp(x)": 2 * n * itemsize', 'exp(x)": 8 * n', "changes with the dtype"),
        ('exp(x)": 2 * n', 'exp(x)": 3 * n', r"12000 and should be 8000\.$"),
        ('exp(x)": 2 * n', 'exp(x)": 2 * (n + 1)', r"8008 and should be 8000\.$"),
        ('"x.exp_()"', '"exp_"', "dict with the key 'x.exp_"),
        ("4 * n", "4 * m", "NameError on line 7"),
    ],
    "async_timer": [
        (START, "    start", "earlier work is still queued.*queue still held work"),
        (START, "    gpu.synchronize()\n    start", "that compiles came after"),
        (START, "    op()\n    start", "idle GPU.*queue still held work"),
        ("gpu.synchronize()\n    return", "return", "5 µs.*still in the queue"),
        (BODY, "op()\n    " + BODY, r"called op\(\) 2 times"),
        ("gpu.clock() - start", "1e3 * (gpu.clock() - start)", r"for a kernel of 400 µs\.$"),
        ("gpu.clock()", "__import__('time').time()", "real clocks"),
        ("return gpu.clock() - start", "gpu.clock() - start", "number of seconds, not None"),
    ],
}

ALSO_RIGHT = {
    "count_bytes": [
        ('(x, y)": 2 * n * itemsize', '(x, y)": 2.0 * n * itemsize + 1'),
        ("n * itemsize + 4 * n", "np.int64(n) * (itemsize + torch.float32.itemsize)"),
    ],
    "async_timer": [
        (
            BODY,
            "[op() for _ in range(50)]\n    gpu.synchronize()\n"
            "    return np.float64(gpu.clock() - start) / 50",
        ),
        (START, "    gpu.synchronize()\n" + START),
    ],
}
