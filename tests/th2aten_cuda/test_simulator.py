"""ta.simulate: its faults, its counters, its limits, and the library's own kernels under it."""

import _thread
import dataclasses
import re
import threading

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

import th2aten as ta
from every_loop import launches_go_to, operands, run_ops
from th2aten_cuda.files import CUDA_FILES
from th2aten_cuda.simulator import Simulation, TooLarge

SHARED = "__shared__ float s[64], u[64]; "
FILLED = SHARED + "s[t] = t; __syncthreads(); "
WRONG = {
    SHARED + "s[t] = 1; y[i] = s[t ^ 1];": "race",  # the values would come out right
    SHARED + "s[t] = t; __syncwarp(); y[i] = s[t ^ 32];": "race",
    SHARED + "s[t] = t; __syncwarp(t & 16 ? 0xffff0000 : 0xffff); y[i] = s[t ^ 16];": "race",
    SHARED + "s[t] = t; y[i] = __shfl_xor_sync(~0u, t, 1); y[i] = s[t ^ 1];": "race",
    SHARED + "if (t == 0) y[i] = s[5]; if (t == 63) s[5] = 1;": "race",
    FILLED + "y[i] = s[0]; if (t == 63) s[0] = 1;": "race",
    FILLED + "y[i] = s[0]; __syncwarp(); if (t == 63) s[0] = 1;": "race",
    "y[t] = i;": "race",
    "y[0] = 1; if (i == 127) y[1] = y[0];": "race",
    "if (i == 0) y[0] = 0; atomicAdd(y, 1);": "race",
    "if (i == 127) y[1] = y[0]; else atomicAdd(y, 1);": "race",
    "((char*)y)[i] = 1; if (i == 127) y[100] = y[0];": "race",
    "if (!t) { y[i] = 1; if (atomicAdd(y + 1, 1) == 1) y[2] = y[0]; }": "race",  # no fence
    # No barrier puts the other threads' fences before the atomic.
    "y[i] = 1; __threadfence(); if (t == 63) atomicAdd(&count, 0); if (i == 127) y[5]++;": "race",
    SHARED + "u[t] = 0; s[t + 1] = 1;": "out-of-bounds",
    "float v = x[i + 1]; if (i < 127) y[i] = v;": "out-of-bounds",
    "y[i] = ((const float2*)(x + 1))[t / 2].x;": "misaligned",
    "if (!i) *(float4*)(y + 2) = make_float4(1, 2, 3, 4);": "misaligned",
    SHARED + "if (t < 63) s[t] = 1; __syncthreads(); y[i] = s[t];": "uninitialized",
    SHARED + "if (!blockIdx.x) s[t] = 1; y[i] = s[t];": "uninitialized",  # the last block's is gone
    SHARED + "s[t] += 1; y[i] = s[t];": "uninitialized",
    "if (t < 32) wait(); else wait();": "barrier",
    "y[i] = 1 / (i - 70);": "arithmetic",
}
RIGHT = [
    SHARED + "s[t] = t; __syncwarp(); y[i] = s[t ^ 31];",
    SHARED + "s[t] = t; __syncwarp(3u << (t & 30)); __syncwarp(5u << (t & 29)); y[i] = s[t ^ 3];",
    SHARED + "s[t] = t; if (t >= 40) return; __syncthreads(); y[i] = s[63 - t];",
    "y[0] = 1;",
    "__shared__ Made made[64]; made[t].v = t; __syncthreads(); y[i] = made[63 - t].v;",
    "if (x[i] >= 0) *(volatile float*)y = 1;",
    "((char*)y)[i] = i;",
    "atomicAdd(y, x[i]); atomicExch(y + 1, i);",
    "y[i] = i; __syncthreads(); float v = y[i ^ 63]; __syncthreads(); y[i] = v;",
    "int* at = (int*)y; int old = *at; while (i > old) old = atomicCAS(at, old, i);",
    "if (!t) { y[i] = 1; __threadfence(); if (atomicAdd(y + 1, 1) == 1) y[2] = y[0] + y[64]; }",
    "if (!t) { y[i] = 1; __threadfence(); if (atomicAdd(y + 1, 1) == 1) y[1] = 0; }",
    "y[i] = 1; __threadfence(); __syncthreads(); if (!t && atomicAdd(&count, 1) % 2) y[0] = y[5];",
    "y[i] = 1; __threadfence(); __syncwarp(); if (t % 32 == 0 && atomicAdd(&count, 1) % 4 == 3)"
    " y[0] = y[5];",
    "if (t % 32 == 0) { while (atomicCAS((int*)y, 0, 1)) {} __threadfence(); } __syncwarp();"
    " y[1 + t % 32]++; __syncwarp(); if (t % 32 == 0) { __threadfence(); atomicExch(y, 0); }",
    "while (atomicCAS((int*)y, 0, 1)) {} __threadfence(); y[1]++;"
    " __threadfence(); atomicExch(y, 0);",
]
# Per warp: load requests and sectors, store requests and sectors, wavefronts and their ideal.
COUNTED = {
    "y[i] = x[i];": (1, 4, 1, 4, 0, 0),
    "y[i] = x[i] * x[i];": (1, 4, 1, 4, 0, 0),
    "y[i] = x[t % 32 * 4];": (1, 16, 1, 4, 0, 0),
    "y[i] = x[t % 32 + 1] + x[0];": (2, 6, 1, 4, 0, 0),
    "if (t % 32 < 8) ((float4*)y)[i / 32 * 8 + t % 32] = make_float4(1, 2, 3, 4);": (
        0,
        0,
        1,
        4,
        0,
        0,
    ),
    "float v = 0; for (int k = 0; k < 2; k++) if (t % 2 == k) v += x[i]; y[i] = v;": (
        2,
        8,
        1,
        4,
        0,
        0,
    ),
    "__shared__ float b[64][32]; b[t][0] = 1; __syncthreads(); y[i] = b[0][0];": (
        0,
        0,
        1,
        4,
        33,
        2,
    ),
    "__shared__ float p[64][33]; p[t][0] = 1; __syncthreads(); y[i] = p[t ^ 1][0];": (
        0,
        0,
        1,
        4,
        2,
        2,
    ),
}
LINES = [*WRONG, *RIGHT, *COUNTED]
KERNEL = ta.RawKernel(
    "struct Made { float v; __device__ Made() {} };\n"
    "__device__ int count;\n__device__ void wait() { __syncthreads(); }\n"
    'extern "C" __global__ void k(float* y, const float* x, int which) {\n'
    "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
    + "".join(f"if (which == {k}) {{ {line} }}\n" for k, line in enumerate(LINES))
    + "}",
    "k",
)


def simulated(line, faults="raise", y=None, x=None):
    y = torch.zeros(128) if y is None else y
    with ta.simulate(faults) as sim:
        KERNEL((2,), (64,), (y, torch.arange(128.0) if x is None else x, LINES.index(line)))
    return sim


@pytest.mark.parametrize("line", WRONG)
def test_a_fault_is_raised_or_recorded(line):
    y = torch.full((128,), 0.0)
    with pytest.raises(ta.KernelFault) as caught:
        simulated(line, y=y)
    assert caught.value.kind == WRONG[line]
    assert line in str(caught.value)
    assert not y.any()
    recorded = simulated(line, "record")
    assert recorded.faults[0].kind == WRONG[line] and len(recorded.launches) == 1


@pytest.mark.parametrize("line", RIGHT)
def test_right_code_raises_no_alarm(line):
    y = torch.zeros(128)
    assert simulated(line, y=y).faults == []
    assert y.view(torch.int32).any()


def test_a_race_names_both_lines_the_threads_and_the_element():
    code = """extern "C" __global__ void turn(float* y) {
      __shared__ float tile[4][8 + 1];
      tile[threadIdx.y][threadIdx.x] = 1;
      y[threadIdx.y * 8 + threadIdx.x] = tile[threadIdx.x / 2][threadIdx.y];
    }"""
    with pytest.raises(ta.KernelFault) as caught, ta.simulate():
        ta.RawKernel(code, "turn")((1,), (8, 4), (torch.zeros(32),))
    first, line_a, second, line_b, fix = str(caught.value).splitlines()
    assert first == "race in turn. Thread (0, 0) of block 0 wrote tile[0][0]:"
    assert "line 3:  tile[threadIdx.y]" in line_a and "line 4:  y[threadIdx.y" in line_b
    assert second.startswith("and thread (1, 0) of block 0 read it")
    assert "__syncthreads()" in fix


TOLD = {
    "__shared__ Pair p[2 * N]; p[t + 1].b = 1;": "wrote p[64], but the shared array p has 64 el",
    "__shared__ Pair one; one.b = t;": "wrote one:",
    "total = t;": "wrote total:",
    "__shared__ int c[2][4][8]; c[t / 32][t / 8 % 4][0] = t < 40 ? 0 : t;": "wrote c[1][1][0]:",
    "float own[4]; own[t - 1] = 1; y[t] = own[0];": "index -1 in own, which has 4 elements",
    "__shared__ int s[8]; int* q = s; q[t + 99] = 1; y[t] = 1;": "wrote s[99]",
    "y[t - 1] = 1;": "a negative one",
    "extern __shared__ float d[]; d[t] = 1;": "from shared_mem=",
    "((float4*)y)[t] = float4{};": "moves 4 elements at once",
    "if (t < 999) y[t * 99] = 1;": "The guard on this line",
    "y[t] = y[threadIdx.x - 1];": "read y[4294967295]",
    "if (!t && !blockIdx.x) total = 0;\n__syncthreads();\natomicAdd(&total, 1);": "first value",
    "__shared__ int r[64]; for (int b = 0; b < 2; b++) {\nr[t] = b;\n__syncthreads();\n"
    "which += r[t ^ 1]; }": "in a loop or in two calls of a function",
    "volatile float* v = y;\nif (t < 8) v[t] += v[t + 1];": "Put __syncwarp()",
    "atomicAdd(&total, 1);\ny[t] = total;": "use what the atomic returns",
    "if (y[0] < 9) atomicAdd(y, 1);": "safe only among atomics",
    "if (!t && !blockIdx.x) y[0] = 1;\nif (!t && atomicAdd(y + 1, 1) == 1)\ny[2] = y[0];": "fence",
}


@pytest.mark.parametrize("line", TOLD)
def test_a_message_names_the_element_as_declared_and_the_fix_that_fits(line):
    code = (
        "#define N 32\nstruct Pair { double a; int b; };\n__device__ int total;\n"
        'extern "C" __global__ void k(float* y, int which) { int t = threadIdx.x;\n'
        + "".join(f"if (which == {k}) {{ {text} }}\n" for k, text in enumerate(TOLD))
    )
    with pytest.raises(ta.KernelFault, match=re.escape(TOLD[line])), ta.simulate():
        ta.RawKernel(code + "}", "k")((2,), (64,), (torch.zeros(64), list(TOLD).index(line)))


def test_a_race_between_two_calls_of_a_function_is_not_blamed_on_a_loop():
    code = """__device__ float swapped(float v) {
      __shared__ float s[64];
      s[threadIdx.x] = v;
      __syncthreads();
      return s[threadIdx.x ^ 1];
    }
    __global__ void k(float* y) { y[threadIdx.x] = swapped(swapped(threadIdx.x) + 1); }"""
    with pytest.raises(ta.KernelFault, match="two calls of a function"), ta.simulate():
        ta.RawKernel(code, "k")((1,), (64,), (torch.zeros(64),))


def test_a_stray_read_is_put_down_to_its_own_array():
    (line,) = (line for line in WRONG if line.startswith("float v = x[i + 1]"))
    assert [(f.array, f.index) for f in simulated(line, "record").faults] == [("x", 128)]


def test_recording_goes_on_past_a_stray_write_and_harms_nothing():
    memory = torch.zeros(256)
    sim = simulated("y[i] = x[i];", "record", y=memory[:100])
    assert [(f.kind, f.array, f.index) for f in sim.faults] == [("out-of-bounds", "y", 100)]
    assert memory.tolist() == [*range(100), *[0] * 156]


@pytest.mark.parametrize("line", COUNTED)
def test_counters(line):
    launch = simulated(line).launches[-1]
    names = "load_requests load_sectors store_requests store_sectors shared_wavefronts"
    found = [getattr(launch, name) for name in [*names.split(), "shared_wavefronts_ideal"]]
    assert found == [4 * count for count in COUNTED[line]]


@pytest.mark.parametrize("make", [torch.zeros, lambda n: np.zeros(n, "float32")])
@pytest.mark.parametrize(("offset", "sectors"), [(0, 16), (1, 20), (8, 16)])
def test_addresses_count_from_the_start_of_the_storage(make, offset, sectors):
    y, x = make(128), make(200)[offset : offset + 128]
    assert simulated("y[i] = x[i];", y=y, x=x).launches[0].load_sectors == sectors


def test_the_report_says_what_the_counts_mean_and_the_plot_draws_a_warp():
    *_, strided, _, _, _, conflict, _ = COUNTED
    assert "use 8 of every 32 bytes" in repr(simulated(strided).launches[0])
    launch = simulated(conflict).launches[0]
    assert "a 32-way bank conflict" in launch._repr_html_()
    assert "b[t][0] = 1" in repr(launch)
    launch.plot()
    titles = " ".join(ax.get_title("left") for ax in plt.gcf().axes)
    plt.close()
    assert "32 different words" in titles and "4 sectors for 128 bytes" in titles
    with pytest.raises(ValueError, match="lines that touch memory"):
        launch.plot(line=1)
    assert "t % 32 &lt; 8" in simulated(list(COUNTED)[4])._repr_html_()


def test_cupys_classes_get_cupys_grid():
    x = torch.arange(3000.0).view(3, 1000)
    with ta.simulate() as sim:
        assert ta.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")(x).equal(2 * x)
        dot = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "dot")
        assert dot(x, x * 0 + 1, axis=1).equal(x.sum(1))
        assert dot(x, x * 0 + 1, axis=0).equal(x.sum(0))
        total = ta.ReductionKernel("T v", "T z", "v", "a + b", "z = a", "0", "cub")
        assert total(x, axis=1).equal(x.sum(1)) and total(x) == x.sum()
    shapes = [(launch.name, launch.grid[0], launch.block[0]) for launch in sim.launches]
    assert shapes[:3] == [("twice", 24, 128), ("dot", 3, 512), ("dot", 8, 512)]
    assert shapes[3:] == [("cub", 3, 256), ("cub", 2, 512)]  # one dense input goes to CUB


def test_too_much_is_refused_with_a_size_that_would_do():
    x = torch.zeros(2**23)
    with pytest.raises(TooLarge, match=r"8,388,608 threads.*try 65,536 elements"), ta.simulate():
        ta.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")(x)
    with pytest.raises(ValueError, match="raise"):
        ta.simulate("ignore")


def test_an_endless_loop_is_stopped_by_the_limit_or_by_an_interrupt():
    spin, x = ta.ElementwiseKernel("T x", "T y", "y = 1; while (x == 0) {}"), torch.zeros(5)
    with pytest.raises(TooLarge, match="never end"), Simulation(max_steps=2**20):
        spin(x, x.clone())
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt), ta.simulate():
        spin(x, y := x.clone())
    assert not y.any()
    with ta.simulate():
        assert spin(x + 1).tolist() == [1] * 5


@pytest.mark.gpu
def test_gpu_operands_are_refused():
    x, rng = torch.zeros(128, device="cuda"), ta.Philox(0)
    for call in (
        lambda: ta.exp(x),
        lambda: ta.exp(x, kernel="cupy"),
        lambda: ta.bernoulli_(x, generator=rng),
        lambda: KERNEL((2,), (64,), (x, x, 0)),
    ):
        with pytest.raises(ValueError, match="on the CPU"), ta.simulate():
            call()
    assert rng.offset == 0


# The library's own kernels


@pytest.mark.parametrize(
    ("rung", "which"),
    [
        pytest.param(rung, which, marks=[pytest.mark.slow] * ((rung, which) != ("tuned", 3)))
        for rung in ("before", "aten", "cupy", "tuned")
        for which in range(4)
    ],
)
def test_the_ops_have_no_fault_and_keep_their_values(rung, which):
    expected = run_ops(operands(torch.float32)[which], rung)
    with ta.simulate() as sim:
        results = run_ops(operands(torch.float32)[which], rung)
    torch.testing.assert_close(results, expected)
    assert len(sim.launches) >= len(results)


def barriers():
    """Each barrier in kernels/, but those whose comment says that they guard no data."""
    for path in sorted(CUDA_FILES.values()):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if re.search(r"__sync(threads|warp)\(\);", line) and "guards no data" not in line:
                yield path.name, number


def work_with_barriers():
    wide, ones = torch.rand(130, 70), torch.ones(9000)
    dot = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0")
    yield lambda: ta.exp(wide.t(), out=torch.empty(70, 130))
    yield lambda: ta.equal(wide.t().contiguous(), wide.t())
    yield lambda: ta.equal(ones, ones.clone(), kernel="before")
    yield lambda: dot(ones, ones)
    yield lambda: ta.ReductionKernel("T v", "T z", "v", "a + b", "z = a", "0")(
        ones.view(2, -1), axis=1
    )
    yield lambda: dot.tuned()(ones, ones)
    yield lambda: dot.tuned()(ones[:8000].view(20, 400), 1, axis=0)  # two threads to a column
    odd = torch.rand(273, 395).half()  # with tiles inside and at the edges
    yield lambda: ta.exp(odd.t(), out=odd.new_empty(395, 273))


def without(launch, file, number):
    """The launch with that barrier taken out, on one block so that its loops go round."""
    line = CUDA_FILES[file].read_text(encoding="utf-8").splitlines(keepends=True)
    edited = [*line[: number - 1], re.sub(r"__sync\w+\(\);", ";", line[number - 1]), *line[number:]]
    near = slice(max(number - 2, 0), number + 1)
    source = launch.source.replace("".join(line[near]), "".join(edited[near]))
    grid = (1, 1, 1) if "tiled" in launch.name else launch.grid
    return dataclasses.replace(launch, source=source, grid=grid)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "number"), list(barriers()))
def test_taking_out_a_barrier_is_noticed(file, number, monkeypatch):
    monkeypatch.setattr("th2aten_cuda.loops.shapes.SKEW_FROM", 2**16)
    sim = Simulation()
    with pytest.raises(ta.KernelFault, match="race"):
        for work in work_with_barriers():
            with launches_go_to(
                lambda launch, given: sim._run(without(launch, file, number), given)
            ):
                work()
