"""A compile error quotes the user's line and names the mistake, alike under every compiler."""

import pickle
import re
import shutil
from importlib.util import find_spec

import pytest
import torch

import th2aten as ta
from th2aten_cuda.cpu import toolchain
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.gpu.trial_build import trial_build
from th2aten_cuda.kernel_classes.cupy_errors import invoke
from th2aten_cuda.kernel_classes.spec import KernelSpec
from th2aten_cuda.source import labelled


def raw(body, before="", name="k"):
    code = f'{before}extern "C" __global__ void k(float* x, int n) {{\n{body}\n}}'

    def call(x):
        ta.RawKernel(code, name)((1,), (1,), (x, 4))

    return call


def each(operation, inputs="T x", **options):
    return lambda x: ta.ElementwiseKernel(inputs, "T y", operation, "k", **options)(x, x)


def fold(term="v", join="a + b", last="total = a", identity="0"):
    kernel = ta.ReductionKernel("T v, T w", "T total", term, join, last, identity, "k")
    return lambda x: kernel(x, x)


# The call, words of the message, and how the text above the caret begins.
CASES = {
    "power": (each("y = x ** 2"), "C has no `**`", "** 2"),
    "power of a name": (raw("\tx[0] = x[1] ** n;"), "C has no `**`", "** n"),
    "sized at run time": (raw("__shared__ float s[n]; x[0] = s[0];"), "must be known", "[n]"),
    "no size": (raw("__shared__ float s[]; x[0] = s[0];"), "extern __shared__", "[]"),
    "no axis": (raw("x[threadIdx] = 1;"), "Pick one", "threadIdx"),
    "float index": (raw("x[n / 2.0] = 1;"), "must be an integer", "[n"),
    "old shuffle": (raw("x[0] = __shfl_down(1.f, 1);"), "`_sync`", "__shfl_down"),
    "caret": (each("y = x ^ 2"), "exclusive or", "^ 2"),
    "remainder": (each("y = x % 2"), "fmodf", "% 2"),
    "floor": (raw("int r = n // 2;\nx[r] = 1;"), "starts a comment", "// 2"),
    "floor in an index": (raw("x[n // 2] = 1;"), "starts a comment", "// 2"),
    "floor at the end": (each("y = x[i // 2]", "raw T x"), "starts a comment", "// 2"),
    "conditional": (each("y = x if x > 0 else 0"), "c ? a : b", "if x"),
    "numpy": (each("y = np.exp(x)"), "no prefix", "np.exp"),
    "pi": (each("y = x * math.pi"), "3.14159", "math.pi"),
    "comment": (each("# it's doubled\ny = 2 * x"), "`#` does not start", "# it"),
    "late comment": (raw("x[0] = 1;  # one"), "`#` does not start", "# one"),
    "return": (each("return x * 2"), "Assign to an output", "return"),
    "return in a kernel": (raw("return x[0];"), "through a pointer", "return"),
    "return in a term": (fold("return v"), "no `return`", "return"),
    "name": (raw("", name="scale"), "no kernel named `scale`", "k("),
    "elif": (each("if (x > 0) y = 1;\nelif (x < 0) y = 2;"), "else if", "elif"),
    "colon": (each("if x > 0:\n  y = 1"), "no colon", "if x"),
    "True": (each("y = True"), "`true`", "True"),
    "range": (raw("for k in range(n):\n  x[k] = 0;"), "k < n; k++", "for k"),
    "len": (raw("x[0] = len(x);"), "as an argument", "len"),
    "shape": (raw("x[0] = x.shape[0];"), "as an argument", "shape"),
    "method": (each("y = x.exp()"), "no methods", "exp()"),
    "two brackets": (raw("x[0][1] = 0;"), "row * columns", "[1]"),
    "no type": (each("t = x * 2; y = t"), "needs its type", "t = x"),
    "no type for an index": (raw("i = threadIdx.x; x[i] = 1;"), "`int` for an index", "i = "),
    "std": (each("y = std::vector<T>(3)[0]"), "only a part of `std::`", "std::"),
    "dtype": (raw("float32 t = 1;"), "NumPy's name", "float32"),
    "misspelt": (raw("x[threadidx.x] = 1;"), "mean `threadIdx`?", "threadidx"),
    "unknown": (each("y = x;\n/* é */ y += oops"), "`oops` is not declared", "oops"),
    "in a macro": (raw("x[0] = F(1);", "#define F(v) (v + oops)\n"), "`oops` is not", "oops"),
    "semicolon": (raw("float a = 1  // one\n\nx[0] = a;"), "`;` is missing", "  // one"),
    "last semicolon": (raw("x[0] = 1"), "`;` is missing", ""),
    "parenthesis": (each("y = exp((x + 1)"), "`(` is never closed", "((x"),
    "brace": (raw("  if (n) {\n    x[0] = 1;"), "`{` is never closed", "{"),
    "extra brace": (raw("x[0] = 1; }"), "has no `{`", "}"),
    "triton": (raw("int p = tl.program_id(0);"), "cannot call Python", "tl."),
    "numba": (raw("int i = cuda.grid(1);"), "cannot call Python", "cuda."),
    "def": (raw("", "@cuda.jit\ndef f(x):\n  pass\n"), "This is Python", "@cuda"),
    "launch": (raw("}\nvoid go(float* x) {\n  k<<<1, 32>>>(x, 4);"), "Python does", "<<<"),
    "host": (raw("}\nvoid go(float* x) {\n  cudaMemcpyToSymbol(x);"), "host code", "cudaMem"),
    "iostream": (raw("", "#include <iostream>\n"), "host code", "iostream"),
    "input": (each("x = 1; y = x"), "`x` is an input", "x = 1"),
    "input after output": (each("y = x; x = 1"), "`x` is an input", "x = 1"),
    "input in a chain": (each("y = x *= 2"), "`x` is an input", "x *= 2"),
    "input incremented": (each("y = ++x"), "`x` is an input", "++x"),
    "raw input": (each("y = 0; x[i] = y", "raw T x"), "`x` is an input", "x[i]"),
    "not raw": (each("y = x[i]"), "`raw T x`", "[i]"),
    "raw": (each("y = x + 1", "raw T x"), "`x[i]`", "x + 1"),
    "atomic": (raw("atomicAdd(x[0], 1.0f);"), "Put `&`", "x[0]"),
    "minus": (each("y = x − 1"), "not part of C", "−"),
    "scope": (fold(join="a + v"), "sees `a` and `b`", "v"),
    "statement": (fold("v * w;"), "one expression", ";"),
    "preamble": (each("y = f(x)", preamble="T f(T v) {\n  return v ** 2;\n}"), "`**`", "** 2"),
    "only declared": (raw("x[0] = f(1);", "__device__ float f(float);\n"), "nowhere", "f(float"),
}
GROUPS, CUB = "#include <cooperative_groups.h>\n", "#include <cub/cub.cuh>\n"
ON_THE_CPU = {
    "frame": (raw("float b[2000000];\nb[n] = 1; x[0] = b[(int)x[1]];"), "allows 512 KB", "b[2"),
    "ptx": (raw('asm("mov.u32 %0, %%laneid;" : "=r"(n)); x[0] = n;'), "(`asm`) needs a GPU", "asm"),
    "grid": (raw("cooperative_groups::this_grid().sync();", GROUPS), "across blocks", ""),
    "sort": (raw("cub::BlockRadixSort<int, 32, 2> s;", CUB), "CUB, beyond its", "BlockRadix"),
    "pipeline": (raw("", "#include <cuda_pipeline.h>\n"), "asynchronous copy", "cuda_pipe"),
    "thrust": (raw("", "#include <thrust/sort.h>\n"), "Thrust needs a GPU", "thrust/"),
    "texture": (raw("x[0] = tex2D<float>(n, 0, 0);"), "A texture or a surface needs", "tex2D"),
}


def failure(call, x):
    with pytest.raises(ta.CompileError) as caught:
        call(x)
    return caught.value


def pointed_at(message):
    """The quoted line from the caret on."""
    quoted, caret = re.search(r"(?m)^(    \w+, line \d+:.*)\n( *)\^$", message).groups()
    return quoted[len(caret) :]


def check(case, x):
    call, words, pointed = (CASES | ON_THE_CPU)[case]
    error = failure(call, x)
    message = str(error)
    assert words in message and len(message.splitlines()) <= 4, f"{message}\n\n{error.log}"
    assert pointed_at(message).startswith(pointed), message
    assert not re.search(r"\b_kernel|CArray|wrapper|host::|_raw_|\.cu\b|\.so\b", message)
    assert error.log


@pytest.fixture
def compiler(request, monkeypatch):
    if not (find_spec("ziglang") if request.param == "zig" else shutil.which(request.param)):
        pytest.skip(f"no {request.param}")
    monkeypatch.setenv("TH2ATEN_CXX", request.param)
    toolchain.compiler.cache_clear()
    yield
    toolchain.compiler.cache_clear()


@pytest.mark.parametrize("case", CASES | ON_THE_CPU)
def test_a_mistake_is_named(case):
    check(case, torch.ones(4))


# zig is a clang too: only its newer wording, its linker and its headers are its own.
BY_ZIG = [
    "power",
    "unknown",
    "input",
    "semicolon",
    "name",
    "only declared",
    "iostream",
    *ON_THE_CPU,
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "case"),
    [("clang++", case) for case in CASES | ON_THE_CPU] + [("zig", case) for case in BY_ZIG],
    indirect=["compiler"],
)
def test_other_compilers_name_it_too(case, compiler):
    check(case, torch.ones(4))


def test_the_form_of_a_message():
    error = failure(each("T t = x;\n    y = t ** 2"), torch.ones(4))
    what, quoted, caret, advice = str(error).splitlines()
    assert what.startswith("k did not compile.") and "powf" in advice
    assert quoted == "    operation, line 2:  y = t ** 2"
    assert caret == "                              ^"
    assert error._render_traceback_() == [f"CompileError: {error}"]
    assert pickle.loads(pickle.dumps(error)).log == error.log


@pytest.mark.parametrize(
    "body",
    [
        "float** p = &x; x[0] = 2 **x + oops;",
        "x[0] = (n ^ 2) + n % 2 + oops;  // x ** 2 if n else np.pi",
        'if (n) x[0] = oops; else if (n > 1) printf("# a if b else c"); else x[0] = 2;',
        "int range = 1, len = 2; x[n ? range : len] = oops;",
    ],
)
def test_valid_c_on_the_line_is_not_blamed(body):
    message = str(failure(raw(body), torch.ones(4)))
    assert message.startswith("k did not compile. `oops` is not declared.\n")
    assert message.endswith("^")


def test_what_has_no_name_is_told_in_the_compilers_words():
    message = str(failure(each("y = exp(x[i], 1, 2)", "raw T x"), torch.ones(4)))
    assert "The compiler says: " in message and "operation, line 1:  y = exp(" in message


def test_empty_code():
    with pytest.raises(ta.CompileError, match="no kernel named `k`"):
        ta.RawKernel("", "k")((1,), (1,), (torch.ones(1),))


def test_a_long_line_is_cut_around_the_caret():
    message = str(failure(each("y = " + "x + " * 99 + "oops" + " + x" * 99), torch.ones(4)))
    assert pointed_at(message).startswith("oops") and max(map(len, message.splitlines())) < 125


class CompileException(Exception):
    """What CuPy raises, from the text and the log that NVRTC gave here."""


def fail(error):
    raise error


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
@pytest.mark.parametrize("case", [case for case in CASES if case != "name"])
def test_nvrtc_names_it_too(case, monkeypatch):
    def fail_as_cupy_would(launch, where, *given):
        build = trial_build(launch)
        assert not build.compiled
        error = CompileException(build.log)
        error.source = build.text
        call = launch.cupy
        invoke(KernelSpec("k", call.parameters, True, (), call.texts), fail, [error])

    monkeypatch.setattr(ta.RawKernel, "parameter_types", lambda *arguments: None)
    monkeypatch.setattr("th2aten_cuda.kernel_classes.raw.run", fail_as_cupy_would)
    monkeypatch.setattr("th2aten_cuda.kernel_classes.call.run", fail_as_cupy_would)
    check(case, torch.ones(4))


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
@pytest.mark.parametrize("case", ["name", "floor", "brace", "extra brace", "launch", "iostream"])
def test_asking_nvrtc_for_the_parameters_fails_alike(case, monkeypatch):
    def ask(kernel, device):
        return nvrtc.parameters(labelled("code", kernel.code), kernel.name, 90)

    monkeypatch.setattr(ta.RawKernel, "parameter_types", ask)
    check(case, torch.ones(4))


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("case", CASES)
def test_a_gpu_names_it_too(case, library):
    import cupy

    check(case, torch.ones(4, device="cuda") if library == "torch" else cupy.ones(4, "float32"))


@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_cupys_own_errors_are_reworded():
    from cupy.cuda.compiler import CompileException

    kernel = ta.ElementwiseKernel("raw T x", "T y", "y = x[i, 0]", "two", loop_prep="int n = 1")
    assert kernel.cupy.in_params[0].raw
    with pytest.warns(UserWarning, match="one index"):
        invoke(kernel.spec, print, [])

    kernel = ta.ReductionKernel("T x", "T y", "exp(x) * oops", "a + b", "y = a", 0, "k")
    text = kernel.cupy.map_expr
    log = (
        f'k.cu(1): error: identifier "oops" is undefined\n  {text}\n  {" " * text.find("oops")}^\n'
    )
    with pytest.raises(ta.CompileError, match=r"map_expr, line 1:  exp\(x\)") as caught:
        invoke(kernel.spec, fail, [CompileException(log, text, "k.cu", ())])
    assert caught.value.log == log

    kernel = ta.RawKernel("__global__ void k(float* x) {}", "k")
    with pytest.raises(ta.CompileError, match='Put `extern "C"`'):
        invoke(kernel.spec, fail, [RuntimeError("CUDA_ERROR_NOT_FOUND: no such symbol")])
    with pytest.raises(KeyError):
        invoke(kernel.spec, fail, [KeyError("not the compiler's")])
