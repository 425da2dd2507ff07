"""What a GPU refuses is an error on the CPU too; and lints, which compile on both."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch

import corpus
import th2aten as ta
from th2aten_cuda.cpu import checked
from th2aten_cuda.diagnostics import lint
from th2aten_cuda.diagnostics.user_code import UserCode
from th2aten_cuda.gpu import compatibility, nvrtc
from th2aten_cuda.source import labelled

needs_nvrtc = pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")


def raw(body="", before='extern "C" __global__', grid=(1,), block=(1,), most=None, **options):
    name = options.pop("name", "k")
    code = f"{before} void {name}(float* x) {{\n  {body}\n  x[0] = 1;\n}}"
    kernel = ta.RawKernel(f"{code} // {most}", name)  # CuPy keeps the limit with the code
    kernel.max_dynamic_shared_size_bytes = most
    return lambda x: kernel(grid, block, (x,), **options)


def each(operation, name="k", inputs="T x", **options):
    kernel = ta.ElementwiseKernel(inputs, "T y", operation, name, **options)
    return lambda x: kernel(x, x * 0)


def fold(term="value", join="a + b", last="total = a", names=("value", "total"), axis=None, n=32):
    kernel = ta.ReductionKernel(f"T {names[0]}", f"T {names[1]}", term, join, last, "0", "k")
    return lambda x: kernel(x.repeat(2, n), axis=axis)  # 32 is long enough for CUB


def array(kind, count):
    """A use that no compiler can do away with."""
    return f"{kind} float s[{count}]; s[(int)x[1]] = x[2]; x[3] = s[(int)x[2]];"


KERNEL = 'extern "C" __global__'
STDLIB = "#include <stdlib.h>\n"
TABLE = "__constant__ float table[%d] = {1, 2};\n" + KERNEL
BOUNDED = KERNEL + " __launch_bounds__(64)"
HELD = """float r[96];
  _Pragma("unroll") for (int k = 0; k < 96; k++) r[k] = ((volatile float*)x)[k % 4];
  __syncthreads();
  _Pragma("unroll") for (int k = 0; k < 96; k++) ((volatile float*)x)[k % 4] = r[k];"""
# The call, and words of the error. These need no NVRTC.
LIMITS = {
    "grid y": (raw(grid=(1, 65_536)), "65,536 blocks in y"),
    "grid z": (raw(grid=(1, 1, 65_536)), "65,536 blocks in z"),
    "block z": (raw(block=(1, 1, 65)), "65 threads in z"),
    "dynamic": (raw(shared_mem=49_153), "max_dynamic_shared_size_bytes = 49153"),
    "dynamic over its limit": (raw(shared_mem=2048, most=1024), "set to 1,024"),
    "dynamic over the card's": (raw(shared_mem=232_449, most=232_449), "232,448"),
}
BY_NVRTC = {
    "static": (raw(array("__shared__", 20_480)), "81,920 bytes of `__shared__`"),
    "both": (raw(array("__shared__", 1024), shared_mem=45_057), "beside 4,096"),
    "constant": (raw("x[1] = table[(int)x[2]];", TABLE % 16_385), "65,540 bytes"),
    "bounds": (raw(before=BOUNDED, block=(65,)), "at most 64"),
    "no global": (raw(before='extern "C"'), "__global__ void k("),
    "raw name": (raw(name="norm"), "called `norm` already"),
    "name": (each("y = x", "exp"), "called `exp` already"),
    "host function": (raw("x[1] = rand();", STDLIB + KERNEL), "`rand` is not declared"),
    "semicolon": (fold(last="total = a;"), "with no `;`"),
    "two lines": (fold(join="a +\n b", n=1), "on one line"),  # CUB's variant has no macro
    "comment": (fold("value  // as it is"), "swallows the `)`"),
    "comment on an operation": (each("y = x  // as it is"), "swallows the `;`"),
    "floor division": (each("y = i // 2"), "To divide, write `/`"),
    "in reduce_expr": (fold(join="a + b * j0l(0)"), "reduce_expr, line 1"),
    "in a template": (
        each("y = f(x)", preamble="template <class U>\nU f(U u) { return j0l(u); }"),
        "preamble, line 2",
    ),
    "Windows' line ends": (each("T t = x;\r\ny = j0l(t);"), "operation, line 2"),
    "own float3": (raw(before="struct float3 { float x; };\n" + KERNEL), "float3"),
    "option": (each("y = x", options=("-O3",)), "no option `-O3`"),
    "variable length": (raw(array("", "(int)x[0] + 9")), "constant value"),
    "local": (raw(array("", 140_000)), "allows 512 KB"),
    "registers": (raw(HELD, block=(1024,)), "registers each"),
}
FINE = {
    "grid": raw(grid=(1, 65_535)),
    "block": raw(block=(1, 1, 64)),
    "dynamic": raw(shared_mem=49_152),
    "dynamic, asked for": raw(shared_mem=232_448, most=232_448),
    "static": raw(array("__shared__", 12_288)),
    "both": raw(array("__shared__", 1024), shared_mem=45_056),
    "constant": raw("x[1] = table[(int)x[2]];", TABLE % 16_384),
    "bounds": raw(before=BOUNDED, block=(64,)),
    "registers": raw(HELD, block=(256,)),
    "guarded include": raw(before="#ifndef __CUDACC_RTC__\n#include <math.h>\n#endif\n" + KERNEL),
    "byte order mark": raw(before="\ufeff" + KERNEL),
    "own constant": raw("x[1] = M_PI;", "#define M_PI 3.14f\n" + KERNEL),
    "floats": each("y = pow(x, 0.5f) + max(x, 0.0f) + pow(x, 2) + M_PI - CUDART_INF_F"),
    "a double": each("double d = x; y = pow(d, 0.5)"),
    "words": each("y = x > 0 and not (x > 3) or x < -1;  // either end"),
    "raw input": each("y = x[_ind.size() - 1 - i]", inputs="raw T x"),
    "reduction": fold("exp(value)", last="total = sqrt(a)"),
}
REFUSED = LIMITS | BY_NVRTC


def forget():
    from th2aten_cuda.kernel_classes import generate
    from th2aten_cuda.kernel_classes import raw as raw_module

    for each_cache in (generate.elementwise, generate.reduction, raw_module._launch):
        each_cache.cache_clear()
    lint._warned.clear()
    lint.warn_of_lints.cache_clear()


def warnings_of(call, x=None, times=1):
    forget()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(times):
            call(torch.ones(4) if x is None else x)
    assert all(warning.filename == __file__ for warning in caught)
    return [str(warning.message) for warning in caught]


def refusal_of(call, x):
    with pytest.raises(ta.CompileError) as caught:
        call(x)
    return str(caught.value)


@needs_nvrtc
@pytest.mark.parametrize("case", corpus.sample(REFUSED, "block z", "dynamic", "static", "name"))
def test_it_is_refused_each_time_and_does_not_run(case):
    (call, words), x = REFUSED[case], torch.zeros(4)
    for _ in range(2):
        message = refusal_of(call, x)
        assert "would not" in message and words in message, message
    assert not x.any()


def test_without_nvrtc_it_says_so_once_and_checks_the_limits(monkeypatch):
    def calls(x):
        REFUSED["name"][0](x)
        for call, words in (REFUSED["block z"], REFUSED["dynamic"]):
            assert words in refusal_of(call, x)

    monkeypatch.setattr(compatibility, "trial_build", lambda launch: None)
    (message,) = warnings_of(calls)
    forget()
    assert "not checked" in message


@needs_nvrtc
@pytest.mark.parametrize("case", corpus.sample(FINE, "dynamic, asked for", "floats"))
def test_no_false_alarm(case):
    assert not warnings_of(FINE[case])


@needs_nvrtc
@pytest.mark.parametrize("case", ["block z", "name"])
def test_the_simulator_refuses_it(case):
    call, words = REFUSED[case]
    x = torch.zeros(4)
    for _ in range(2):
        with ta.simulate("record"), pytest.raises(ta.CompileError, match=words):
            call(x)
    assert not x.any()


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int8, torch.bool])
def test_cupys_text_compiles_for_other_dtypes(dtype):
    kernel = ta.ElementwiseKernel("T x, float32 a", "T y", "y = a > 0 ? x : y", "k")
    assert not warnings_of(lambda x: kernel(x, 2, x), torch.ones(4, dtype=dtype))


@needs_nvrtc
@pytest.mark.slow
def test_a_cached_trial_build_needs_no_cupy():
    call = "ta.ElementwiseKernel('T x', 'T y', 'y = j0l(x)')(torch.ones(2))"
    with pytest.raises(ta.CompileError, match="`j0l` is not declared"):
        exec(call)
    at_exit = "atexit.register(lambda: print('cupy' in sys.modules))"
    program = f"import atexit, sys, torch, th2aten as ta; {at_exit}; {call}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "False" and "`j0l` is not declared" in done.stderr


@needs_nvrtc
@pytest.mark.slow
def test_the_corpus_is_silent(monkeypatch):
    """Each launch is checked, and is not run."""
    prepare = checked.prepare

    def only_trials(launch, sanitize=True):
        return (lambda given: None) if sanitize else prepare(launch, sanitize)

    monkeypatch.setattr(checked, "prepare", only_trials)
    for name, case in corpus.RIGHT.items():
        call, arguments = case.bind(ta, corpus.SMALL), case.setup(corpus.SMALL).arguments()
        assert not warnings_of(lambda x, c=call, a=arguments: c(a)), name
    forget()


@pytest.mark.gpu
@pytest.mark.parametrize("case", REFUSED)
def test_a_gpu_does_refuse_it(case):
    call, _ = REFUSED[case]
    with pytest.raises(Exception, match=r"did not compile|did not start|CUDA_ERROR") as caught:
        call(torch.ones(4, device="cuda"))
        torch.cuda.synchronize()
    print(caught.value)
    on_cpu = refusal_of(call, torch.ones(4))
    if isinstance(caught.value, ta.CompileError):  # in the same words
        assert str(caught.value).partition(". ")[2] == on_cpu.partition("on a GPU. ")[2]
    elif "CUDA_ERROR" in on_cpu:
        assert str(caught.value).partition(":")[0] in on_cpu


def test_a_parameters_name_may_be_part_of_another_word(device):
    kernel = ta.ReductionKernel("T x", "T r", "exp(x)", "a + b", "r = sqrt(a)", "0", "k")
    x = torch.linspace(0, 1, 600, device=device).view(3, 200)
    for view, axis in [(x, None), (x, 1), (x.T, 0), (x, 0)]:  # CuPy gives the first three to CUB
        torch.testing.assert_close(kernel(view, axis=axis), view.exp().sum(axis).sqrt())


@pytest.mark.gpu
@pytest.mark.parametrize("case", FINE)
def test_a_gpu_does_run_it(case):
    assert not warnings_of(FINE[case], torch.ones(4, device="cuda"))
    torch.cuda.synchronize()


def lints_in(text, label="operation"):
    lint._warned.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lint.warn_of_lints(
            UserCode("k", "x y z n cols" * (label != "code") + labelled(label, text))
        )
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y = i // cols", "starts a comment"),
        ("y = x//2", "starts a comment"),
        ("y = (x + 1) // 2 * 2", "starts a comment"),
        ("y = (n + cols - 1) // cols;", "starts a comment"),
        ("y = x; if (x > 0) y = i // cols  // the row", "starts a comment"),
        ("y = x ^ 2", "exclusive or"),
        ("z = (x - y) ^ 2", "exclusive or"),
        ("T d = x - y; z = d^2 + x^2", "exclusive or"),
        ("y = 2 ^ x", "exclusive or"),
        ("y = x[i, n]", "x[i * columns + n]"),
        ("y = 0 < x < 1 ? x : 0", "0 < x && x < 1"),
        ("y, z = x, n", "two things at once"),
        ("y = 1 / 2 * x", "1.0f / 2"),
        ("y = pow(x, 1/3)", "1.0f / 3"),
    ],
)
def test_a_lint_that_compiles(text, words):
    assert words in lints_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "y = x  // a copy",
        "y = x  // copy",
        "y = x * 2  // 2x",
        "y = x * 0.5f  // x / 2",
        "y = x + n  // x + n",
        "y = i / cols;  // cols",
        "y = x  // 1\n  + z;  // 2",
        "y = x  // y = x;",
        "y = x > 0  // 0 or 1",
        "if (x < n)  // n\n  y = 0;\nelse  // x\n  y = 1",
        "#define HALF 2  // 2\ny = x",
        'printf("%d // 2", x)',
        "y = x ^ z",
        "y = x ^ 1",
        "y = x ^ 0x2",
        "y = (x ^ 2) & 3",
        "y = x ^ 2  // flip a bit",
        "y = x[i ^ 2]",
        "int other = i ^ 2; y = x[other]",
        "y = x[min(i, n)]",
        "auto [y, z] = f(x)",
        "y = x < n && n < z",
        "y = f<T>(x) < n",
        "int a, b = f(x, n); y = x, z = n",
        "y = x * 1 / 2 + 1.0f / 3 + 4 / 2 + 1e-1 / 2 + 1 / 2.0",
    ],
)
def test_ordinary_comments_and_bits_are_left_alone(text):
    assert not lints_in(text)


def test_lanes_are_not_data():
    assert not lints_in("int lane = threadIdx.x; float v = __shfl_sync(m, x[0], lane ^ 2);", "code")
    assert "exclusive or" in lints_in("y[i] = x[i] ^ 2;", "code")


def test_a_lint_warns_once_and_runs_as_c_reads_it(device):
    kernel = ta.ElementwiseKernel("int64 cols", "int64 y", "y = i // cols\n", "row")
    y = torch.zeros(4, dtype=torch.int64, device=device)
    (message,) = warnings_of(lambda y: kernel(2, y), y, times=2)
    assert "operation, line 1:  y = i // cols" in message
    assert np.array_equal(y.cpu(), [0, 1, 2, 3])
