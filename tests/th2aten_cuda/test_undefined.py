"""What CUDA leaves undefined raises, with or without ta.simulate. What only looks like it runs."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda.cpu import sandbox
from th2aten_cuda.cpu.sanitizer import step_limit

S = "__shared__ float s[64]; "
TILE = "__shared__ float q[8][8]; q[t / 8][t % 8] = t; __syncthreads(); "
MINIMUM = "float v = 1; for (int d = 16; d; d /= 2) v = fminf(v, __shfl_down_sync({}, v, d)); "
# Each line's kind of fault, and words of its message.
WRONG = {
    "y[0] += 1;": ("race", "atomicAdd"),
    S + "s[t] = x[i]; y[i] = s[63 - t];": ("race", "__syncthreads()"),
    "if (i) y[i] = y[i - 1];": ("race", "y[1]"),  # on zeros, so no order changes the values
    "if (i < 127) y[i] = y[i + 1] + 1;": ("race", "y[1]"),
    "if (y[0] < 9) atomicAdd(y, 1);": ("race", "among atomics"),
    "if (!t) { y[i] = 1; if (atomicAdd(y + 1, 1) == 1) y[2] = y[0] + y[64]; }": ("race", "fence"),
    "for (int c = t; c <= 64; c += 64) y[i - t + c] = i;": ("race", "one writer"),
    "float sum; for (int k = 0; k < 4; k++) sum += x[k]; y[i] = sum;": ("uninitialized", "`sum`"),
    "float a, top, b; a = b = x[i]; y[i] = fmaxf(top, a + b);": ("uninitialized", "`top`"),
    "float low; y[i] = fminf(low, -x[i] - 1);": ("uninitialized", "`low`"),
    "bool seen; if (x[i] < 0) seen = true; if (seen) y[i] = 1;": ("uninitialized", "`seen`"),
    "int at; y[i] = x[at];": ("uninitialized", "`at`"),
    S + "int slot; s[slot + 1] = t; __syncthreads(); y[i] = s[0];": ("uninitialized", "`slot`"),
    TILE + "for (int col; col < 1; col++) if (t > 7) y[i] = q[t / 8][col];": (
        "uninitialized",
        "`col`",
    ),
    "for (int j; j < 4; j++) y[i] += 1;": ("uninitialized", "`j`"),
    "float acc[4]; acc[t % 4] = 0; y[i] = acc[0];": ("uninitialized", "element of `acc`"),
    "y[i] = forgetful(x[i]);": ("uninitialized", "`total`"),
    "for (int k = 0; k < 2; k++) { float w; if (!k) w = 1; y[i] += w; }": ("uninitialized", "`w`"),
    "DECLARE(hidden); y[i] = hidden;": ("uninitialized", "A local variable"),
    'int shown; if (!i) printf("%d", shown);': ("uninitialized", "prints"),
    "float4 r; r.x = r.y = r.z = 1; if (i < 32) ((float4*)y)[i] = r;": ("uninitialized", "y[3]"),
    "__shared__ int c; atomicAdd(&c, 1); __syncthreads(); y[i] = c;": (
        "uninitialized",
        "updated c",
    ),
    S + "if (t < 9) s[t] = 1; __syncthreads(); float v = s[t]; if (t == 40) y[i] = v;": (
        "uninitialized",
        "read s[40]",
    ),
    S + "if (t >= 50) return; s[t] = 1; __syncthreads(); y[i] = s[63 - t];": (
        "uninitialized",
        "14 of the block's threads had returned",
    ),
    "float* p = new float[2]; y[i] = p[1]; delete[] p;": ("uninitialized", "allocated"),
    "if (t >= 20) return; " + MINIMUM.format("~0u") + "if (!t) y[i] = v;": (
        "uninitialized",
        "ended without making this call",
    ),
    "if (t < 20) { " + MINIMUM.format("0xfffff") + "if (!t) y[i] = v; }": (
        "uninitialized",
        "not in the mask",
    ),
    "if (!t) y[i] = __shfl_down_sync(~0u, x[i], 1);": ("uninitialized", "outside any `if`"),
    "if (!t) y[i] = __shfl_down_sync(~0u, x[i], 1); __syncthreads();": (
        "barrier",
        "out of the `if`",
    ),
    TILE + "if (t < 56) y[i] = q[t / 8][t % 8 + 1];": ("out-of-bounds", "inner index 8 in q"),
    TILE + "if (t > 7) y[i] = q[t / 8][t % 8 - 1];": ("out-of-bounds", "inner index -1 in q"),
    "if (!i) *(float4*)(y + 1) = make_float4(1, 2, 3, 4);": ("misaligned", "y[1]"),
    "int row = 50000 + t, at = row * 50000;\ny[i] = x[at];": ("out-of-bounds", "50,000 * 50,000"),
}
RIGHT = [
    "if (t >= 20) return; float v = 1; for (int d = 16; d; d /= 2) "
    "{ float u = __shfl_down_sync(~0u, v, d); if (t + d < 20) v = fminf(v, u); } y[i] = v;",
    "if (t < 16) { float v = 1; for (int d = 8; d; d /= 2) v += __shfl_down_sync(0xffff, v, d); "
    "if (!t) y[i] = v; }",
    "int first; if (t % 32 == 0) first = 7; y[i] = __shfl_sync(~0u, first, 0);",
    S + "if (t < 50) s[t] = 1; __syncthreads(); float v = s[t] * 2; if (t < 50) y[i] = v;",
    "__shared__ int n[64]; if (t < 9) n[t] = 1; __syncthreads(); "
    "int v = 7 / n[t]; if (t < 9) y[i] = v;",
    "float v; y[i] = v; y[i] = 1;",
    "float v[2]; sincosf(x[i], v, v + 1); y[i] = v[0] + v[1];",
    S + "float c; sincosf(x[i], s + t, &c); y[i] = s[t] + c;",
    "Padded p; p.a = 1, p.b = 2; if (i < 64) ((Padded*)y)[i] = p;",
    "y[i] = clock64() | 1;",
    TILE + "y[i] = q[0][t] + (&q[0][0])[t];",
    "__shared__ int b[2][4][8]; b[t / 32][0][t % 32] = t; __syncthreads(); y[i] = b[1][2][3];",
    "int hash = (i + 50000) * 1103515245; y[i] = x[hash & 127] + 1;",
    "char pad = t; float a[2] = {1, 2}; y[i] = ((float2*)a)->y + pad;",
    "y[i] = (t % 2 ? x : y)[i] + 1;",
    "y[0] = 1;",
]
BENIGN = [
    "if (!y[0] && x[i] > 9) y[0] = 1;",
    "if (i % 50 > *(int*)y) atomicMax((int*)y, i % 50);",
]
LINES = [*WRONG, *RIGHT, *BENIGN]
KERNEL = ta.RawKernel(
    "#define DECLARE(name) float name\nstruct Padded { short a; char b; int c = 0; };\n"
    "__device__ float forgetful(float v) { float total; return total + v; }\n"
    'extern "C" __global__ void k(float* y, const float* x, int which) {\n'
    "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
    + "".join(f"if (which == {k}) {{ {line} }}\n" for k, line in enumerate(LINES))
    + "}",
    "k",
)
modes = pytest.mark.parametrize("mode", [nullcontext, ta.simulate], ids=["checked", "simulated"])


@modes
@pytest.mark.parametrize("line", WRONG)
def test_it_raises_each_time_and_leaves_the_operands(line, mode):
    y, (kind, words) = torch.zeros(128), WRONG[line]
    for _ in range(2):
        with pytest.raises(ta.KernelFault) as caught, mode():
            KERNEL((2,), (64,), (y, torch.arange(128.0), LINES.index(line)))
        assert caught.value.kind == kind and words in str(caught.value), caught.value
    assert not y.any()


@modes
@pytest.mark.parametrize("line", RIGHT)
def test_right_code_runs(line, mode):
    with mode():
        KERNEL((2,), (64,), (y := torch.zeros(128), torch.arange(128.0), LINES.index(line)))
    assert y.view(torch.int32).any()


@pytest.mark.parametrize("line", BENIGN)
def test_a_race_that_cannot_change_the_result_is_a_fault_only_in_the_simulator(line):
    arguments = torch.zeros(128), torch.arange(128.0), LINES.index(line)
    with pytest.raises(ta.KernelFault, match="race"), ta.simulate():
        KERNEL((2,), (64,), arguments)
    KERNEL((2,), (64,), arguments)
    assert arguments[0].view(torch.int32).any()


def test_a_lane_that_does_not_exist():
    (line,) = (line for line in WRONG if line.startswith("if (t >= 20) return"))
    with pytest.raises(ta.KernelFault, match="does not exist in a block of 20"):
        KERNEL((1,), (20,), (torch.zeros(20), torch.zeros(20), LINES.index(line)))


def test_cupys_strings_are_sanitized_on_cupys_grid():
    x = torch.ones(64)
    with pytest.raises(ta.KernelFault, match="race"):
        ta.ElementwiseKernel("T x", "raw T y", "y[0] += x")(x, torch.zeros(1))
    unset = ta.ElementwiseKernel("T x", "T y", "T sum; y = sum + x")
    for kernel in unset, unset.tuned():
        with pytest.raises(ta.KernelFault, match="`sum`"):
            kernel(x)


LARGE = ta.RawKernel(
    """extern "C" __global__ void k(float* y, const int* at, int width, int which) {
      int i = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
      float v;
      if (which != 1 || blockIdx.x < gridDim.x - 1) v = i;
      if (which < 2) y[i] = v;
      if (which == 2) y[i == gridDim.x * blockDim.x - 1 ? 0 : i] = i;
      if (which == 3) y[at[i]] += 1;
      if (which == 4) atomicAdd(y + at[i], 1);
      if (which == 5 && row < 10) y[row * width + i] = i;
      if (which == 6) while (true) {}
    }""",
    "k",
)


@pytest.fixture
def runs(monkeypatch):
    """The outcome of each run in a sandbox."""
    found, run = [], sandbox.Sandbox.run
    monkeypatch.setattr(
        sandbox.Sandbox, "run", lambda *a, **k: found.append(run(*a, **k)) or found[-1]
    )
    return found


def test_a_large_launch_is_sampled_with_its_first_and_last_blocks(runs):
    y, at = torch.zeros(2**21), torch.zeros(1, dtype=torch.int32)
    LARGE((2**13,), (256,), (y, at, 0, 0))
    assert y.equal(torch.arange(2.0**21)) and 0 < runs[0].tracer.sample.head < 2**12
    for which, words in (1, "`v`"), (2, "race"):
        with pytest.raises(ta.KernelFault, match=f"(?s){words}.*block 8191|block 8191.*{words}"):
            LARGE((2**13,), (256,), (y, at, 0, which))


def test_a_clean_launch_is_sanitized_again_only_if_other_data_could_race(runs):
    def launch(which, at):
        runs.clear()
        LARGE((1,), (64,), (torch.zeros(64), at.int(), 0, which))
        return len(runs)

    distinct = torch.arange(64)
    assert launch(4, distinct) and not launch(4, distinct // 2)
    assert launch(3, distinct) and not launch(3, distinct)
    with pytest.raises(ta.KernelFault, match="race"):
        launch(3, distinct.clamp(max=62))


def test_arrays_that_overlap_make_it_another_launch():
    copy = ta.RawKernel(
        'extern "C" __global__ void k(int* y, int* x) { y[threadIdx.x] = x[threadIdx.x]; }', "k"
    )
    x = np.arange(128, dtype=np.int32)
    copy((1,), (32,), (x[:32], x[64:96]))
    with pytest.raises(ta.KernelFault, match="race"):
        copy((1,), (32,), (x[:32], x[4:36]))


def test_a_store_past_the_edge_of_a_row_is_told_so():
    with pytest.raises(ta.KernelFault, match="past the edge") as caught:
        LARGE((1, 1), (16, 16), (torch.zeros(12, 10), torch.zeros(1, dtype=torch.int32), 10, 5))
    assert "atomic" not in str(caught.value)


def test_a_step_limit_ends_an_empty_loop():
    arguments = torch.zeros(1), torch.zeros(1, dtype=torch.int32), 0, 6
    with pytest.raises(ta.KernelFault, match="while") as caught, step_limit(2**16):
        LARGE((1,), (1,), arguments)
    assert caught.value.kind == "endless"
