"""Threads that cooperate: the same kernels, with CUDA's meaning, on the CPU and on a GPU."""

import numpy as np
import pytest
import torch

import th2aten as ta

LANE = np.arange(64) % 32
VALUE = 100 + np.arange(64)


def table(rows, device, threads=64, preamble="", **options):
    """Each row is C that sets `r`, given t, lane and v = 100 + t. Gives each thread's r."""
    body = "\n".join(
        f"{{ long long r = -1; {row}; out[{k} * {threads} + t] = r; }} __syncthreads();"
        for k, row in enumerate(rows)
    )
    code = f"""{preamble}
    extern "C" __global__ void k(long long* out) {{
      int t = threadIdx.x, lane = t % 32, v = 100 + t; const unsigned ALL = ~0u;
      {body}
    }}"""
    out = torch.zeros(len(rows), threads, dtype=torch.int64, device=device)
    ta.RawKernel(code, "k")((1,), (threads,), (out,), **options)
    return dict(zip(rows, out.tolist(), strict=True))


def assert_table(expected, device, threads=64, **options):
    wanted = {row: np.broadcast_to(values, threads).tolist() for row, values in expected.items()}
    assert table(list(expected), device, threads, **options) == wanted


def test_shuffles_and_votes(device):
    first, low = VALUE - LANE, LANE < 12
    assert_table(
        {
            "r = __shfl_sync(ALL, v, 3)": first + 3,
            "r = __shfl_sync(ALL, v, 11, 8)": VALUE - LANE % 8 + 3,
            "r = __shfl_sync(ALL, v, lane - 1)": first + (LANE - 1) % 32,
            "r = __shfl_up_sync(ALL, v, 2)": np.where(LANE < 2, VALUE, VALUE - 2),
            "r = __shfl_up_sync(ALL, v, 3, 8)": np.where(LANE % 8 < 3, VALUE, VALUE - 3),
            "r = __shfl_down_sync(ALL, v, 5)": np.where(LANE > 26, VALUE, VALUE + 5),
            "r = __shfl_down_sync(ALL, v, 1, 4)": np.where(LANE % 4 == 3, VALUE, VALUE + 1),
            "r = __shfl_xor_sync(ALL, v, 17)": first + (LANE ^ 17),
            "r = __shfl_xor_sync(ALL, v, 8, 8)": np.where(LANE & 8, VALUE - 8, VALUE),
            "r = __shfl_sync(ALL, v * 0x100000001ll, 0)": first * 0x100000001,
            "r = 2 * __shfl_xor_sync(ALL, v + 0.5, 1)": 2 * (first + (LANE ^ 1)) + 1,
            "if (lane < 12) r = __shfl_sync(0xfff, v, 7)": np.where(low, first + 7, -1),
            "r = lane & 1 ? __shfl_sync(0xaaaaaaaa, v, 1) : __shfl_sync(0x55555555, v, 2)": first
            + np.where(LANE & 1, 1, 2),
            "r = __ballot_sync(ALL, lane % 4 == 0)": 0x11111111,
            "if (lane < 12) r = __ballot_sync(0xfff, lane > 3)": np.where(low, 0xFF0, -1),
            "r = __any_sync(ALL, t == 40)": VALUE >= 132,
            "r = __all_sync(ALL, t != 40)": VALUE < 132,
            "r = __match_any_sync(ALL, lane / 8)": 0xFF << LANE // 8 * 8,
            "int all; r = __match_all_sync(ALL, t / 48, &all); r += all": (VALUE < 132) << 32,
            "r = __reduce_add_sync(ALL, lane)": 496,
            "r = __reduce_max_sync(ALL, -v)": -first,
            "r = __activemask()": 2**32 - 1,
            "if (lane < 12) r = __activemask()": np.where(low, 0xFFF, -1),
            "r = __syncthreads_count(t % 3 == 0)": 22,
            "r = __syncthreads_or(t == 63) + 2 * __syncthreads_or(0)": 1,
            "r = __syncthreads_and(t != 63) + 2 * __syncthreads_and(7)": 2,
        },
        device,
    )


def test_a_warp_that_shuffles_for_longer_than_its_turn(device):
    row = "r = 0; for (int k = 0; k < 600; k++) r += __shfl_xor_sync(ALL, v + k, 1)"
    assert_table({row: 600 * (VALUE ^ 1) + sum(range(600))}, device)


def test_a_last_warp_that_is_not_full(device):
    assert_table({"r = __ballot_sync(ALL, 1)": [2**32 - 1] * 32 + [255] * 8}, device, 40)


SHARING = """
#define SIDE 8
struct Pair { int a; float b; };
__constant__ int weights[] = {2, 3, 5, 7};
__device__ int counter, lookup[2] = {11, 13};
__shared__ int at_file_scope[64];
template <class T> __device__ T neighbour(T v) {
  __shared__ T s[64];
  s[threadIdx.x] = v;
  __syncthreads();
  T other = s[threadIdx.x ^ 63];
  __syncthreads();
  return other;
}
template <class T> __device__ T* dynamic() {
  extern __shared__ __align__(8) unsigned char bytes[];
  return (T*)bytes;
}"""


def test_shared_memory_in_all_its_forms(device):
    t = np.arange(64)
    sync = "; __syncthreads(); r = "
    assert_table(
        {
            f"__shared__ int s[SIDE][SIDE + 1]; s[t / 8][t % 8] = t{sync}s[t % 8][t / 8]": t % 8 * 8
            + t // 8,
            f"__shared__ int s[2][4][8]; (&s[0][0][0])[t] = v{sync}s[1][2][3]": 151,
            f"__shared__ int s[8][8]; s[0][t] = v{sync}s[7][7]": 163,
            f"static __shared__ int a, b[2]; if (!t) a = 4, b[1] = 5{sync}a * b[1]": 20,
            f"volatile __shared__ short s[64]; s[t] = v{sync}s[0]": 100,
            f"__shared__ Pair s[64]; s[t] = {{t, 0.5f}}{sync}s[9].a / s[9].b": 18,
            f"at_file_scope[t] = v{sync}at_file_scope[63 - t]": VALUE[::-1],
            "r = neighbour(v) + 1000 * neighbour(1.0 * t)": VALUE[::-1] + 1000 * t[::-1],
            "r = v; for (int k = 0; k < 3; k++) r = neighbour(r) + 1": VALUE[::-1] + 3,
            f"extern __shared__ int d[]; d[t] = v{sync}dynamic<int>()[t ^ 1]": VALUE[t ^ 1],
            f"extern __shared__ int rows[][8]; rows[t / 8][t % 8] = t{sync}rows[2][1]": 17,
            "r = weights[t % 4] * lookup[t / 32]": np.tile([2, 3, 5, 7], 16)
            * np.repeat([11, 13], 32),
            f"if (!t) counter = 0; __syncthreads(); atomicAdd(&counter, 2){sync}counter": 128,
        },
        device,
        preamble=SHARING,
        shared_mem=256,
    )


def test_every_atomic_on_every_type(device):
    def row(c_type, start, update):
        return (
            f"__shared__ {c_type} s; if (!t) s = {start}; __syncthreads(); "
            f"{update}; __syncthreads(); r = s"
        )

    expected = {row(c, 1, f"atomicAdd(&s, ({c})t)"): 2017 for c in ("float", "double")}
    for c in "int", "unsigned", "unsigned long long":
        expected |= {
            row(c, 1, "atomicAdd(&s, t)"): 2017,
            row(c, 500, "atomicMin(&s, v)"): 100,
            row(c, 0, "atomicMax(&s, v)"): 163,
            row(c, 255, "atomicAnd(&s, t | 128)"): 128,
            row(c, 0, "atomicOr(&s, t)"): 63,
            row(c, 5, "atomicXor(&s, t + 1)"): 69,
            row(c, 0, "atomicExch(&s, 9)"): 9,
            row(c, 40, "atomicCAS(&s, t, 1000 + t)"): 1040,
        }
    expected |= {
        row("int", 0, "atomicSub(&s, t)"): -2016,
        row("long long", 0, "atomicMin(&s, -v * (1ll << 33))"): -163 << 33,
        row("unsigned", 0, "atomicInc(&s, 9)"): 4,
        row("unsigned", 0, "atomicDec(&s, 9)"): 6,
        row("float", 0, "atomicExch(&s, 3.0f)"): 3,
        row("unsigned short", 7, "atomicCAS(&s, (unsigned short)t, (unsigned short)v)"): 107,
        row("int", 0, "atomicAdd_block(&s, 1)"): 64,
    }
    assert_table(expected, device)


def test_threads_that_wait_for_each_other_without_a_barrier(device):
    start = "__shared__ int flag, sum; if (!t) flag = sum = 0; __syncthreads(); "
    lock = "while (atomicCAS(&flag, 0, 1)) {} __threadfence(); *(volatile int*)&sum += t; "
    lock += "__threadfence(); atomicExch(&flag, 0); __syncthreads(); r = sum"
    in_step = "__shared__ volatile int s[128]; s[t] = t; s[t + 64] = 0; __syncthreads(); "
    in_step += "if (t < 32) for (int k = 32; k; k /= 2) s[t] += s[t + k]; __syncthreads(); r = s[0]"
    assert_table(
        {
            start + "if (t == 63) atomicExch(&flag, 7); while (!(r = *(volatile int*)&flag)) {}": 7,
            start + "if (t == 63) atomicExch(&flag, 7); while (!(r = atomicOr(&flag, 0))) {}": 7,
            start + lock: 2016,
            in_step: 2016,  # as the older tutorials end a reduction
        },
        device,
    )


def test_threads_that_have_returned_are_not_waited_for(device):
    code = """extern "C" __global__ void k(int* out, int n) {
      int t = threadIdx.y * blockDim.x + threadIdx.x;
      if (t >= n) return;
      out[blockIdx.x * 64 + t] = __syncthreads_count(1) + 100 * __popc(__ballot_sync(~0u, 1));
    }"""
    out = torch.zeros(3, 64, dtype=torch.int32, device=device)
    ta.RawKernel(code, "k")((3,), (16, 4), (out, 37))
    assert out.tolist() == [[3237] * 32 + [537] * 5 + [0] * 27] * 3


def test_cupys_syntax_around_an_operation(device):
    x = torch.tensor([1.0, -2, 3, 4], device=device)
    for word in "return", "break", "continue":
        kernel = ta.ElementwiseKernel("T x", "T y", f"if (x < 0) {{ y = 0; {word}; }} y = x;")
        assert kernel(x).tolist() == [1, 0, 3, 4]
    prepared = ta.ElementwiseKernel(
        "T x",
        "raw T total",
        "mine += x * FACTOR + threadIdx.x",
        loop_prep="T mine = 0",
        after_loop="atomicAdd(&total[0], mine)",
        options=("-DFACTOR=10",),
    )
    assert prepared(x, x.new_zeros(1)).tolist() == [66]
    place = ta.ElementwiseKernel(
        "raw T x",
        "T y",
        "y = 1000 * _ind.get()[0] + 100 * _ind.get()[1] + 10 * x.shape()[1] + x.strides()[0]",
        reduce_dims=False,
    )
    assert place(x.view(2, 2), x.new_zeros(2, 2)).tolist() == [[28, 128], [1028, 1128]]


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
def test_a_reduction_over_any_axes(device, axis):
    x = torch.arange(3 * 700 * 5.0, device=device).view(3, 700, 5) % 7
    dot = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "dot")
    assert torch.equal(dot(x, x[0], axis=axis), (x * x[0]).sum(axis))


def test_a_float_is_cast_as_on_a_gpu(device):
    x = torch.tensor([-3, 5e9, np.nan, 7.9, -1e30, 1e30], device=device)
    cast = ta.ElementwiseKernel("float32 x", "uint32 a, int32 b", "a = x; b = x")
    assert [result.tolist() for result in cast(x)] == [
        [0, 2**32 - 1, 0, 7, 0, 2**32 - 1],
        [-3, 2**31 - 1, 0, 7, -(2**31), 2**31 - 1],
    ]
    wide = ta.ElementwiseKernel("float32 x", "uint64 a, int64 b", "a = x; b = x")
    assert [result.tolist() for result in wide(x[[0, 1, 4, 5]])] == [
        [0, 5 * 10**9, 0, 2**64 - 1],
        [-3, 5 * 10**9, -(2**63), 2**63 - 1],
    ]


def test_text_that_only_a_cuda_compiler_would_expect(device):
    preamble = """#define FIXED(name) \\\r\n static __shared__ int name[64]\r
    #define DYNAMIC(name) extern __shared__ int name[]
    __constant__ int gamma = 2, index = 3;  // not extern __shared__
    __device__ int turns;
    __device__ int card() { static const int none[] = {0};
    #if __CUDA_ARCH__ >= 600
      return 1;
    #endif
      return none[0];
    }"""
    rows = {
        "FIXED(a); DYNAMIC(b); a[t] = b[t] = v; __syncthreads(); r = a[0] + b[1]": 201,
        "r = gamma * index": 6,
        "r = card()": 1,
        "int a; if (!lane) a = atomicAdd(&turns, 2); r = __shfl_sync(ALL, a, 0) % 2": 0,
    }
    assert_table(rows, device, preamble=preamble, shared_mem=256)


def test_numpy_records_are_structs():
    code = """struct P { float x; int n; };
    extern "C" __global__ void k(P* all, P one) { all[threadIdx.x].x = one.x * one.n; }"""
    record = np.dtype([("x", np.float32), ("n", np.int32)])
    every = np.zeros(3, record)
    ta.RawKernel(code, "k")((1,), (3,), (every, np.array((1.5, 4), record)))
    assert every.tolist() == [(6, 0)] * 3


TYPED = """typedef float real;
#define ARGUMENTS const float4* x, real* y, size_t count, int n, unsigned u, double d
extern "C" __global__ void typed(ARGUMENTS) { y[0] = x[0].w + count + n + u + d; }"""


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, "float64", "would misread float64"),
        (1, "int32", "would misread int32"),
        (2, 5.0, "would misread float64"),
        (2, np.int32(5), "would misread int32"),
        (3, 2**32 + 5, "int32, which cannot hold 4294967301"),
        (4, -1, "uint32, which cannot hold -1"),
        (5, 1, "would misread int64"),
    ],
)
def test_the_compiler_says_what_a_raw_kernel_takes(device, place, value, message):
    args = [torch.ones(4, device=device), torch.zeros(1, device=device), 5, -2, 3, 0.5]
    kernel = ta.RawKernel(TYPED, "typed")
    kernel((1,), (1,), args)
    assert args[1].item() == 7.5
    args[place] = args[place].to(getattr(torch, value)) if isinstance(value, str) else value
    with pytest.raises(TypeError, match=message):
        kernel((1,), (1,), args)
