COUNT = "if (i < n && coins[i]) atomicAdd(&count, 1);"

WRONG = {
    "block_reverse": [
        ("__syncthreads();", "__syncwarp();", "race"),
        ("63 - t", "64 - t", r"read s\[64\]"),
        ("s[t] = x[i]", "s[i] = x[i]", "out-of-bounds|race|uninitialized"),
        ("63 - t", "t", "nothing is reversed"),
    ],
    "heat_steps": [
        ("__syncthreads();\n    s[t] = mean", "__syncwarp();\n    s[t] = mean", "race"),
    ],
    "count_heads": [
        ("atomicAdd(&count, 1)", "count++", "race"),
        ("atomicAdd(total, count)", "*total += count", "race"),
        ("i < n && ", "", "out-of-bounds"),
        ("atomicAdd(&count, 1)", "atomicAdd(total, 1)", "atomics"),
    ],
    "warp_gaps": [
        ("__shfl_down_sync(0xffffffff, v, 1) - v", "v - __shfl_down_sync(~0u, v, 1)", "wrong way"),
        ("__shfl_down", "__shfl_up", "previous lane"),
        ("y[i] = __shfl", "y[i] = i % 32 == 31 ? 0 : __shfl", "lane 31"),
        (
            "__shfl_down_sync(0xffffffff, v, 1) - v",
            "i % 32 < 31 ? x[i + 1] - v : 0",
            r"load requests.*line 4.*line 5.*x\[i \+ 1\]",
        ),
    ],
}
ALSO_RIGHT = {
    "block_reverse": [
        (("s[t] = x[i]", "x[i] = s[63 - t]"), ("s[63 - t] = x[i]", "x[i] = s[t]")),
        (("s[t] = x[i]", "s[63 - t]"), ("float v = x[i ^ 63]", "v")),
    ],
    "heat_steps": [
        ("(s[left] + s[right]) / 2", "0.5f * s[right] + 0.5f * s[left]"),
        ("y[t] = s[t]", "__syncthreads(); y[t] = s[t]"),
    ],
    "count_heads": [
        (
            COUNT,
            "int here = __syncthreads_count(i < n && coins[i]); if (!threadIdx.x) count = here;",
        ),
        (COUNT, "if (i < n) atomicAdd(&count, coins[i]);"),
        ("if (threadIdx.x == 0) count = 0;", "count = 0;"),
    ],
    "warp_gaps": [
        ("__shfl_down_sync(0xffffffff, v, 1)", "__shfl_sync(~0u, v, min(i % 32 + 1, 31))"),
    ],
}
