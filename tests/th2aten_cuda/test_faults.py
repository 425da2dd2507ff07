"""No mistake in a kernel costs the process, and none goes by in silence."""

import _thread
import contextlib
import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import th2aten as ta
from th2aten import philox
from th2aten_cuda.cpu import job, program, toolchain
from th2aten_cuda.gpu import compatibility

HELPERS = """struct Big { float a[5]; };
__device__ __noinline__ float total(Big b) { return b.a[0] + b.a[4]; }
__device__ __noinline__ Big big(float v) { return {{v, v, v, v, v}}; }
__device__ float deep(int n) { return n ? 1 + 2 * deep(n + 1) : 0; }
__device__ float sometimes(int n) { if (n < 0) return 1; }
__device__ float table[4];
"""
FAULTS = {
    "x[t + 1] = 1;": ("out-of-bounds", "Thread 7 of block 0 wrote x[8], but x has 8 elements"),
    "if (table[0] < 1) x[t + 9] = 1;": ("out-of-bounds", "wrote x[9]"),
    "x[t] = x[t - 1];": ("out-of-bounds", "Thread 0 of block 0 read x[-1]"),
    "x[t] = x[n * (1ll << 40)];": ("out-of-bounds", f"read x[{2**43}]"),
    "*(float*)(size_t)n = 1;": ("out-of-bounds", "wrote the address 0x8"),
    "atomicAdd(x + n, 1);": ("out-of-bounds", "atomically updated x[8]"),
    "((float4*)x)[t] = make_float4(1, 1, 1, 1);": (
        "out-of-bounds",
        "Thread 2 of block 0 wrote x[8]",
    ),
    "((Big*)x)[t] = big(1);": ("out-of-bounds", "wrote x[8]"),
    "x[0] = total(((Big*)x)[t]);": ("out-of-bounds", "read x[8]"),
    "memset(x, 0, 4 * n + 1);": ("out-of-bounds", "wrote x[8]"),
    "memcpy(x, x + 1, 4 * n);": ("out-of-bounds", "read x[8]"),
    "__shared__ float a[4], b[4]; b[0] = a[t] = 1;": ("out-of-bounds", "shared array a has 4"),
    "extern __shared__ float s[]; s[t] = 1;": ("out-of-bounds", "shared_mem=0 counts bytes"),
    "__shared__ int q[8]; int r[3] = {}; r[t] = q[t] = n; x[t] = r[n % 3];": (
        "out-of-bounds",
        "index 3 in r, which has 3",
    ),
    # Zeros, since a __device__ variable keeps its values for the cases that run later.
    "table[t] = 0;": ("out-of-bounds", "index 4 in table, which has 4"),
    "float* p = new float[n]; p[t + 1] = 1; x[t] = p[n - 1];": ("out-of-bounds", "Thread 7 of"),
    "float* p = (float*)malloc(n); free(p); x[t] = p[n / 8];": ("out-of-bounds", "Thread 0 of"),
    "free(x);": ("out-of-bounds", "no block of the heap"),
    "x[t] = n / t;": ("arithmetic", "Thread 0 of block 0 divided an integer by zero"),
    "x[t] = 5ull % (t - 3);": ("arithmetic", "Thread 3 of"),
    "assert(t < 6);": ("assertion", "Thread 6 of"),
    "if (t < 4) __syncwarp(); else __syncthreads();": (
        "barrier",
        "thread 4 of block 0 never comes",
    ),
    "if (t) __syncthreads(); else __syncthreads();": ("barrier", "waits at another"),
    "__syncwarp(1);": ("barrier", "leaves itself out"),
    "x[t] = deep(n);": ("stack-overflow", "recursion"),
    "__syncthreads(); if (t == 5) x[t] = deep(n);": ("stack-overflow", "Thread 5 of"),
    "x[t] = sometimes(n);": ("no-return", "without returning a value"),
    'printf("%s", (char*)(size_t)n);': ("crash", "was stopped"),
}
OTHERS = ["while (true) {}", "for (;;) __syncthreads();", 'for (;;) printf("%d", t);']
OTHERS += ['printf("%d of %.1f\\n", t, x[t]);', "x[t] = 1u << 4 * n;"]
LINES = [*FAULTS, *OTHERS]
CASES = "\n".join(f"if (which == {k}) {{ {line} }}" for k, line in enumerate(LINES))
KERNEL = ta.RawKernel(
    f'{HELPERS}extern "C" __global__ void mistake(float* x, int n, int which) {{\n'
    f"int t = threadIdx.x;\n{CASES}\n}}",
    "mistake",
)


def launch(line, x=None):
    KERNEL((1,), (8,), (torch.zeros(8) if x is None else x, 8, LINES.index(line)))


@pytest.mark.parametrize("line", FAULTS)
def test_a_mistake_is_a_fault_that_quotes_it_and_harms_nothing_else(line):
    memory = torch.full((40,), 7.0)
    with pytest.raises(ta.KernelFault) as caught:
        launch(line, memory[16:24])
    kind, words = FAULTS[line]
    assert caught.value.kind == kind
    assert words in str(caught.value)
    assert line in str(caught.value) or kind in ("stack-overflow", "no-return", "crash")
    assert memory[:16].eq(7).all() and memory[24:].eq(7).all()


@pytest.mark.parametrize("line", OTHERS[:3])
def test_an_interrupt_ends_an_endless_loop(line, capsys):
    launch(OTHERS[3])  # compiled before the clock starts
    threading.Timer(0.2, _thread.interrupt_main).start()  # as Jupyter does it on Windows
    with pytest.raises(KeyboardInterrupt) as caught:
        launch(line)
    (shown,) = caught.value._render_traceback_()
    assert "mistake was stopped, in block 0 of 1" in shown
    capsys.readouterr()
    launch(OTHERS[3], torch.arange(8.0))
    assert capsys.readouterr().out == "".join(f"{t} of {t}.0\n" for t in range(8))


def test_a_long_launch_shows_how_far_it_is(monkeypatch):
    class Interrupting(io.StringIO):
        def write(self, text):
            written = super().write(text)
            if "has run" in text:
                _thread.interrupt_main()
            return written

    monkeypatch.setattr(job, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt), contextlib.redirect_stderr(Interrupting()) as shown:
        launch(OTHERS[0])
    assert "mistake has run for 0 s, in block 0 of 1" in shown.getvalue()


def test_a_shift_by_the_whole_width_is_carried_out_with_one_warning(recwarn):
    for _ in range(2):
        launch(OTHERS[4])
    (warning,) = recwarn
    assert "shifted an integer of 32 bits by 32" in str(warning.message)


def test_faults_in_cupys_strings():
    x = torch.arange(300, dtype=torch.int32)
    with pytest.raises(
        ta.KernelFault, match=r"Thread 72 of block 1 divided(?s:.*)y = 1 / \(x - 200\)"
    ):
        ta.ElementwiseKernel("T x", "T y", "y = 1 / (x - 200)")(x)
    with pytest.raises(ta.KernelFault, match=r"read x\[300\]"):
        ta.ElementwiseKernel("T x", "T y", "y = *(&x + 1)")(x)
    with pytest.raises(IndexError, match=r"used x\[300\], but x has 300") as caught:
        ta.ElementwiseKernel("raw T x", "T y", "y = x[i + 1]")(x, torch.empty_like(x))
    assert caught.value.kind == "out-of-bounds"
    with pytest.raises(ta.KernelFault, match="reduce_expr, line 1:  a / b"):
        ta.ReductionKernel("T x", "T y", "x", "a / b", "y = a", "1")(x)


# Right code in unusual forms: what comes before the kernel, and its body.
UNUSUAL = {
    "own vector": (
        "struct float3 { float x, y, z; };\n"
        "float3 make_float3(float x, float y, float z) { return {x, y, z}; }",
        "*y = make_float3(1, 2, 3).z;",
    ),
    "own typedef": ("typedef struct { int x, y, z, w; } uchar4;", "*y = uchar4{1, 2, 3, 4}.z;"),
    "own uint": ("typedef unsigned long long uint;", "*y = sizeof(uint) - 5;"),
    "thread_local": ("thread_local int a = 1;", "static thread_local int b; *y = ++a + ++b;"),
    "the compiler's atomics": (
        "int n;",
        "__atomic_fetch_add(&n, 2, __ATOMIC_RELAXED); __sync_bool_compare_and_swap(&n, 2, 3);\n"
        "__sync_val_compare_and_swap(&n, 2, 9); __sync_synchronize();\n"
        "*y = __atomic_load_n(&n, __ATOMIC_SEQ_CST);",
    ),
    "the least integer over -1": (
        "",
        "int a = -2147483647 - 1 + int(*y), b = *y - 1; long long c = a * (1ll << 32);\n"
        "*y = (a / b == a) + (c / b == c) + (a % b == 0 && c % b == 0 && (a + 7) / b > 0);",
    ),
    "own fence": ("void __threadfence_block() {}", "__threadfence_block(); *y = 3;"),
    "own assert": ("void assert(bool) {}", "assert(false); *y = 3;"),
    "own variables": ("const float norm = 1; int clock = 2;", "*y = norm + clock;"),
    "own macros": ("#define call 1\n#define of 2", "*y = call + of;"),
    "new": ("", "float* p = new float[4]; p[int(*y)] = 3; *y = p[0]; delete[] p;"),
    "malloc": ("#include <stdlib.h>", "int* p = (int*)calloc(4, 4); *y = p[int(*y)] + 3; free(p);"),
    "the end of an array": (
        "",
        "float a[2][3] = {{1, 1, 1}}; int rows = 2 + *y;\n"
        "for (float* p = a[0]; p < &a[rows][0]; p++) *y += *p;",
    ),
}


@pytest.mark.filterwarnings("ignore:GPU compatibility was not checked")
@pytest.mark.slow
@pytest.mark.parametrize("case", UNUSUAL)
@pytest.mark.parametrize("compiler", ["c++", "clang++", "zig"])
def test_what_is_unusual_and_right_runs(case, compiler, monkeypatch):
    if not (tool := toolchain.find(compiler)):
        pytest.skip(f"{compiler} is not installed")
    monkeypatch.setattr(program, "compiler", lambda: tool)
    monkeypatch.setattr(compatibility, "trial_build", lambda launch: None)  # NVRTC refuses some
    before, body = UNUSUAL[case]
    code = f'{before}\nextern "C" __global__ void k(float* y) {{\n{body}\n}} // {compiler}'
    ta.RawKernel(code, "k")((1,), (1,), (y := torch.zeros(1),))
    assert y == 3


def test_the_heap_is_no_race_and_gives_null_when_it_is_full():
    code = """extern "C" __global__ void k(float* y) {
      float* own = (float*)malloc(8);
      own[1] = threadIdx.x;
      __syncthreads();
      y[threadIdx.x] = own[1] + !malloc((1ull << 40) + threadIdx.x);
      free(own);
    }"""
    with ta.simulate():
        ta.RawKernel(code, "k")((1,), (64,), (y := torch.zeros(64),))
    assert y.tolist() == list(range(1, 65))


def test_autograd_hears_of_what_a_faulty_kernel_wrote():
    x = torch.zeros(8)
    with pytest.raises(ta.KernelFault):
        launch("x[t + 1] = 1;", x)
    assert x._version == 1


def test_kernels_from_several_threads():
    kernel = ta.RawKernel(
        """extern "C" __global__ void flip(float* x) {
          __shared__ float s[64];
          s[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
          __syncthreads();
          x[blockIdx.x * 64 + threadIdx.x] = s[63 - threadIdx.x];
        }""",
        "flip",
    )
    inputs = [torch.rand(200, 64) for _ in range(16)]
    results = [x.clone() for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: kernel((200,), (64,), (x,)), results))
    assert all(torch.equal(x.flip(1), y) for x, y in zip(inputs, results, strict=True))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_while_the_locks_are_held_works():
    x, large = torch.ones(8), torch.zeros(2**20)  # which takes torch's threads
    double = ta.ElementwiseKernel("T x", "T y", "y = 2 * x")

    def work():
        ones = ta.bernoulli_(x, 1, generator=ta.Philox(1))
        return double(ones).sum() == 16 and ta.equal(large, large)

    assert work()
    with philox._reserving, job.worker.lock:
        if not (child := os.fork()):
            threading.Timer(20, os._exit, [2]).start()
            os._exit(0 if work() else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "trace",
    [
        lambda f, x: torch.jit.trace(f, x),
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
        lambda f, x: make_fx(f, tracing_mode="fake")(x),
    ],
    ids=["jit", "make_fx", "pre_dispatch", "fake"],
)
def test_tracing_is_refused_unless_the_op_is_registered(trace):
    x = torch.zeros(3)
    kernel = ta.ElementwiseKernel("T x", "T y", "y = 2 * x")
    for op in kernel, kernel.tuned():
        op(x)
        with pytest.raises(RuntimeError, match=r"cannot be traced.*lesson 09"):
            trace(as_function(op), x)
    assert trace(as_function(registered), x + 1)(x).tolist() == [1, 1, 1]


def as_function(op):
    return lambda x: op(x)


@torch.library.custom_op("th2aten_tests::exp", mutates_args=())
def registered(x: torch.Tensor) -> torch.Tensor:
    return ta.exp(x)


registered.register_fake(torch.empty_like)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["clang++", "zig"])
def test_the_other_compilers(compiler):
    if not toolchain.find(compiler):
        pytest.skip(f"{compiler} is not installed")
    files = [
        __file__,
        __file__.replace("faults", "threads"),
        __file__.replace("faults", "simulator"),
        __file__.replace("faults", "cuda_library")
        + "::test_a_shift_by_the_whole_width_or_more_shifts_every_bit_out",
        __file__.replace("faults", "cuda_library")
        + "::test_a_wide_shift_gives_a_gpus_value_or_a_fault",
    ]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "not slow and not gpu",
            "-n0",
            *files,
        ],
        env={**os.environ, "TH2ATEN_CXX": compiler, "PYTEST_ADDOPTS": ""},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout[-5000:]
