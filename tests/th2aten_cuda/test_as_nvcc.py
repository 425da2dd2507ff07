"""Kernels as people write them for nvcc run on both devices.

On the CPU each also goes through NVRTC, and what that refuses is an error.
"""

import math

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda import private_cupy
from th2aten_cuda.gpu import nvrtc, prelude

C_HEADERS = [
    "stdio",
    "math",
    "float",
    "stdint",
    "limits",
    "stdlib",
    "assert",
    "time",
    "string",
    "stddef",
]
HEADERS = [f"{name}.h" for name in C_HEADERS] + [f"c{name}" for name in C_HEADERS]
HEADERS += ["cuda.h", "cuda_runtime.h", "device_launch_parameters.h"]
HEADERS += [
    "algorithm",
    "array",
    "functional",
    "initializer_list",
    "limits",
    "type_traits",
    "utility",
]
INCLUDES = "".join(f"#include <{header}>\n" for header in HEADERS)


def values_of(device, expressions, before="", options=()):
    """Each as a double, in a kernel where f is 2.25f, d is 0.5, n is 4 and wide is 3L."""
    stores = "\n".join(f"out[{k}] = ({text});" for k, text in enumerate(expressions))
    code = f"""{before}
    __global__ void k(double* out, float f, double d, int n, long long wide) {{
      {stores}
    }}"""
    out = torch.zeros(len(expressions), dtype=torch.float64, device=device)
    ta.RawKernel(code, "k", options)((1,), (1,), (out, np.float32(2.25), 0.5, 4, 3))
    return dict(zip(expressions, out.tolist(), strict=True))


NAMED = """
namespace ops::inner { __global__ void fill(float* x) { x[threadIdx.x] = 1; } }
static __global__ void hidden(float* x) { x[threadIdx.x] = 2; }
namespace { __global__ void anonymous(float* x) { x[threadIdx.x] = 3; } }
namespace ops {
template <class T, int N> __global__ void __launch_bounds__(N) reversed(T* x) {
  __shared__ T tile[N];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  x[threadIdx.x] = tile[N - 1 - threadIdx.x];
}
}"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        pytest.param("ops::inner::fill", [1, 1], marks=pytest.mark.slow),
        pytest.param("hidden", [2, 2], marks=pytest.mark.slow),
        ("anonymous", [3, 3]),
        ("ops::reversed<float, 2>", [1, 0]),
    ],
)
def test_a_kernel_is_named_as_in_cpp(device, name, expected):
    x, kernel = torch.zeros(2, device=device), ta.RawKernel(NAMED, name)
    kernel((1,), (2,), (x,))
    assert x.tolist() == expected
    with pytest.raises(TypeError, match="`x` points at float32"):
        kernel((1,), (2,), (x.double(),))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ops::reversed", "names no one instance"),
        pytest.param("ops::reversed<2>", "names no one instance", marks=pytest.mark.slow),
        pytest.param("fill", "with its namespaces", marks=pytest.mark.slow),
        pytest.param("ops::oops", "no kernel named `ops::oops`", marks=pytest.mark.slow),
    ],
)
def test_a_wrong_name_is_explained(device, name, words):
    with pytest.raises(ta.CompileError, match=words):
        ta.RawKernel(NAMED, name)((1,), (2,), (torch.zeros(2, device=device),))


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_an_instance_is_held_to_its_own_limits():
    with pytest.raises(ta.CompileError, match="at most 2 were promised"):
        ta.RawKernel(NAMED, "ops::reversed<float, 2>")((1,), (3,), (torch.zeros(3),))


def test_the_c_library_needs_no_include_and_types_may_mix(device):
    expected = {
        "-INFINITY": -math.inf,
        "isnan(NAN) + isinf(HUGE_VAL) + isnan(n)": 2,
        "uint64_t(-1) >> 60": 15,
        "uint(-1) + ushort(65537) + int8_t(255)": 2**32 - 1,
        "std::uint8_t(257) + std::size_t(1) + sizeof(std::ptrdiff_t)": 10,
        "offsetof(float4, z)": 8,
        "clock_t(__CUDACC_VER_MAJOR__) >= 12 && CUDA_VERSION >= 12000": 1,
        "pow(f, d)": 1.5,
        "pow(n, n) + pow(d, 2.0f) + pow(f, wide)": 256.25 + 2.25**3,
        "max(f, 0) + min(d, n) + max(n, wide) + min(threadIdx.x + 9, wide)": 9.75,
        "sqrt(n) + fabs(-n) + floor(wide) + fmax(f, d) + fma(f, f, d)": 11.25 + 2.25**2 + 0.5,
        "std::sqrt(f) + std::pow(n, d) + std::abs(-n) + std::fmaxf(f, 0)": 9.75,
        # The sizes of the results. An int beside a float gives a float, as NVRTC has it.
        "sizeof pow(f, d) + sizeof pow(n, n) + sizeof pow(f, wide) + sizeof sqrt(n)": 32,
        "sizeof max(f, d) + sizeof max(n, wide) + sizeof fma(f, f, d)": 24,
        "sizeof pow(f, n) + sizeof max(f, n) + sizeof fmod(f, n) + sizeof std::exp(f)": 16,
        # The C library's macros, as g++'s preprocessor leaves them.
        '__builtin_inff() == __builtin_huge_val() && isnan(__builtin_nanf(""))': 1,
        "double(1.79769313486231570814527423731704357e+308L)": np.finfo("f8").max,
        "out != __null": 1,
    }
    assert values_of(device, expected) == expected


@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_the_preludes_constants_are_the_c_librarys():
    names = sorted(n for n in prelude.names() if n.isupper() and not n.endswith(("_C", "VERSION")))
    names.remove("NAN")
    values, sizes = (
        values_of("cpu", [form.format(name) for name in names]) for form in ("{}", "sizeof({})")
    )
    code = "".join(
        f'static_assert(double({name}) == {value!r} && sizeof({name}) == {size:.0f}, "{name}");\n'
        for (name, value), size in zip(values.items(), sizes.values(), strict=True)
    ).replace("== inf", "== INFINITY")
    flags = ["--std=c++11", nvrtc.DEVICE_BY_DEFAULT, *prelude.options(), *nvrtc.no_cache()]
    nvrtc.compile_text(code, "", flags)


@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_the_prelude_compiles_alone_as_cupy_first_has_it():
    for standard in "--std=c++11", "--std=c++17":
        options = *private_cupy.cupy_options(standard, *prelude.options()), "-arch=compute_90"
        assert ".version" in nvrtc.compile_text("", "", options).ptx


def test_the_headers_of_a_whole_program(device):
    before = f"""{INCLUDES}
    using namespace std;
    template <class T> __device__ enable_if_t<is_integral_v<T>, int> kind(T) {{ return 1; }}
    template <class T> __device__ enable_if_t<is_floating_point<T>::value, int> kind(T) {{
      return 2;
    }}
    template <size_t... K> __device__ int total(index_sequence<K...>) {{ return (K + ...); }}
    __device__ float swapped(float a, float b) {{
      std::array<float, 3> all = {{a, b}};
      std::swap(all[0], all.back());
      auto [x, y] = std::make_pair(std::move(all[2]), all.size());
      for (float each : all) x += 10 * each;
      return x + 100 * y;
    }}
    static_assert(is_same_v<common_type_t<int, float, char>, float>);
    static_assert(is_same_v<make_unsigned_t<decay_t<const long&>>, unsigned long>);
    static_assert(is_convertible_v<int, float> && !is_convertible_v<int, float*>);"""
    expected = {
        "kind(n) + 10 * kind(f)": 21,
        "total(make_index_sequence<5>())": 10,
        "swapped(1, 2)": 331,
        "std::min(n, 3) + std::max({1, n, 2}) + std::clamp(f, 0.f, 1.f)": 8,
        "max(NAN, f) + isnan(std::max(NAN, f))": 3.25,  # CUDA's own max drops a NaN
        "std::plus<>()(n, d) + std::multiplies<int>()(n, n)": 20.5,
        "numeric_limits<float>::lowest()": np.finfo("f4").min,
        "numeric_limits<float>::epsilon()": np.finfo("f4").eps,
        "numeric_limits<double>::min()": np.finfo("f8").tiny,
        "-numeric_limits<double>::infinity()": -math.inf,
        "numeric_limits<int16_t>::min() + numeric_limits<uint8_t>::max()": 255 - 2**15,
        'std::printf("%s", "") >= 0': 1,
    }
    assert values_of(device, expected, before) == expected


OWN_TYPES = """
typedef unsigned long long uint64_t;
typedef long int64_t;
typedef unsigned char uint;
"""
OWN = f"{OWN_TYPES}__device__ const float FLT_MAX = 7;\n#define INFINITY 1e30\n"


def test_a_kernels_own_definition_wins(device):
    expected = {"(A + B + C + N) / K": 2}
    macros = ("-DA=1", "-DB=1", "-DC=0", "-DN=2", "-DK=2")
    assert values_of(device, expected, INCLUDES, macros) == expected
    expected = {"sizeof(uint) + sizeof(uint32_t)": 5, "FLT_MAX": 7, "INFINITY": 1e30, "M_PI": 3}
    assert values_of(device, expected, OWN, options=("-DM_PI=3",)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("tuned", [False, True])
def test_cupys_strings_get_the_same(device, tuned):
    def made(kernel):
        return kernel.tuned() if tuned else kernel

    x = torch.full((600,), 4.0, device=device)  # long enough for CuPy to reduce it with CUB
    term = "pow(x, 0.5) + max(x, 0) + std::sqrt(int32_t(x)) + (x < INFINITY)"
    cases = [(term, "", (), 9), ("sizeof(uint)", OWN_TYPES, (), 1)]
    cases += [("std::min(x, T(N))", "#include <algorithm>\n#include <math.h>", ("-DN=3",), 3)]
    cases += [("N", "#ifndef N\n#define N 1\n#endif", ("-DN=3",), 3)]
    for text, preamble, options, value in cases:
        more = {"preamble": preamble, "options": options}
        each = made(ta.ElementwiseKernel("T x", "T y", f"y = {text}", "k", **more))
        fold = made(ta.ReductionKernel("T x", "T y", text, "a + b", "y = a", "0", "k", **more))
        assert each(x).unique().tolist() == [value] and fold(x) == 600 * value, text
    each = made(ta.ElementwiseKernel("T x", "T y", "y = T(pow(x, 0.5) + max(x, 0))", "k"))
    for dtype in (torch.float16, torch.bfloat16, torch.int32):
        assert each(x.to(dtype)).unique().tolist() == [6]


def test_dynamic_shared_memory_is_declared_in_any_way(device):
    code = """
    extern float __shared__ at_file_scope[];
    typedef float Row[2];
    typedef float Floats[];
    template <class T> __device__ T* typed() {
      extern __shared__ __align__(sizeof(T)) unsigned char bytes[];
      return reinterpret_cast<T*>(bytes);
    }
    template <class T> __global__ void k(T* out) {
      extern T __shared__ in_a_template[];
      extern volatile __shared__ Row rows[];
      __shared__ extern Floats by_typedef;
      static float __shared__ apart[4];
      int t = threadIdx.x;
      at_file_scope[t] = t, apart[t] = 10000 * t;
      __syncthreads();
      t = 3 - t;
      out[threadIdx.x] = in_a_template[t] + 10 * rows[t / 2][t % 2] + 100 * by_typedef[t]
                         + 1000 * typed<T>()[t] + apart[t];
    }"""
    out = torch.zeros(4, device=device)
    ta.RawKernel(code, "k<float>")((1,), (4,), (out,), shared_mem=16)
    assert out.tolist() == [33333, 22222, 11111, 0]


def test_messages_take_any_label():
    code = '#line 7 "my kernels/a-b.cuh"\n__global__ void k(float* x) {\n  x[0] = oops;\n}'
    with pytest.raises(ta.CompileError, match=r"my kernels/a-b.cuh, line 8:  x\[0\] = oops"):
        ta.RawKernel(code, "k")((1,), (1,), (torch.zeros(1),))
