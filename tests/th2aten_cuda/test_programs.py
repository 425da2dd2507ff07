"""Whole programs: `th2aten cuda` and `%%cuda`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from th2aten_cuda.programs.run import run_program

PROGRAMS = Path(__file__).with_name("programs")
HELLO = """#include <stdio.h>
__global__ void hello(int n) { printf("%d of %d\\n", threadIdx.x, n); }
int main(int count, char** words) { hello<<<1, 2>>>(count); return cudaDeviceSynchronize(); }
"""


@pytest.fixture
def run(capfd):
    def run(*files, device="cpu", **options):
        status = run_program([PROGRAMS / file for file in files], device=device, **options)
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def run_text(run, tmp_path):
    def run_text(text, name="program.cu", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(tmp_path / name, **options)

    return run_text


@pytest.mark.slow
def test_the_shapes_of_real_code(run, device):
    files = "shapes.cu", "total.cu", "elsewhere.c"
    status, out, err = run(*files, defines=["SCALE=2"], arguments=["-x y"], device=device)
    assert out.splitlines() == [
        *("for the host alone 0 2 -x y", "x: 3 10 14 9", "2 x 4"),
        *("m: 9 17 25 33 12.5 20.5 28.5 36.5", "thread 1", "thread 1", "42 10", "7 10 9"),
        "11 5 70",
    ], err
    assert status == 3 and "th2aten" not in err


@pytest.mark.slow
def test_the_runtime_answers_as_a_gpus_does(run, device):
    _, out, err = run("codes.cu", device=device)
    assert out.replace("cudaError", "").splitlines() == [
        *("no blocks: InvalidValue", "2,048 threads: InvalidValue", "past its bound: InvalidValue"),
        *("70,000 in y: InvalidValue", "shared memory: InvalidValue"),
        *("a wait after that: cudaSuccess", "too long: InvalidValue"),
        *("wrong way in: InvalidValue", "wrong way out: InvalidValue"),
        *("both on the device: cudaSuccess", "likewise: cudaSuccess"),
        *("host to host: cudaSuccess", "one on the host: InvalidValue"),
        *("no symbol: InvalidSymbol", "host freed: InvalidValue", "freed twice: InvalidValue"),
        *("too much: MemoryAllocation", "device 99: InvalidDevice"),
        *("not recorded: InvalidResourceHandle", "9.0 132 232448 233472 32; 528 of 512; 12"),
        *("a wild write: IllegalAddress", "and ever after: IllegalAddress"),
    ], out + err


@pytest.mark.slow
def test_both_sides_use_managed_memory(run_text):
    text = """__managed__ int total = 1;
    __global__ void add(int* x) { atomicAdd(&total, x[threadIdx.x]++); }
    int main() {
      int* x;
      cudaMallocManaged(&x, 8);
      x[0] = 10, x[1] = 20, total *= 2;
      add<<<1, 2>>>(x);
      cudaDeviceSynchronize();
      printf("%d %d", total, x[1]);
    }"""
    assert run_text(text) == (0, "32 21", "")


CRASHED = ""
MISTAKES = {  # the kind, some words of the message, and what the program's last call gives
    "device_pointer": ("out-of-bounds", "pointer to device memory", CRASHED),
    "host_pointer": ("out-of-bounds", "x is a host pointer", "cudaErrorIllegalAddress"),
    "long_for_device": ("out-of-bounds", "destination has only 16", "cudaSuccess"),
    "long_for_host": ("out-of-bounds", "destination has only 32", "cudaSuccess"),
    "long_for_array": ("out-of-bounds", "source has only 16", "cudaSuccess"),
    "pointers_address": ("out-of-bounds", "destination has only 8", "cudaSuccess"),
    "plain_free": ("allocation", "goes to cudaFree", CRASHED),
    "no_wait_after_all": ("race", "cudaDeviceSynchronize", "cudaSuccess"),
    "wrong_way": ("copy", "source is on the host", "cudaSuccess"),
    "symbol_as_pointer": ("copy", "cudaMemcpyToSymbol", "cudaSuccess"),
    "freed_in_kernel": ("out-of-bounds", "x has been freed", "cudaErrorIllegalAddress"),
    "freed_in_copy": ("use-after-free", "freed here", "cudaSuccess"),
    "freed_on_host": ("use-after-free", "freed here", CRASHED),
    "unchecked_launch": ("launch", "2,048 threads", "cudaSuccess"),
    "unset_in_kernel": ("uninitialized", "x[0], which nothing has written", "cudaSuccess"),
    "unset_in_copy": ("uninitialized", "nothing has written", "cudaSuccess"),
    "overrun": ("out-of-bounds", "x has 16 elements", "cudaErrorIllegalAddress"),
    "race_behind_a_struct": ("race", "span[0]", "cudaSuccess"),
    "no_wait_for_kernel": ("race", "cudaDeviceSynchronize", "cudaSuccess"),
    "no_wait_for_copy": ("race", "cudaDeviceSynchronize", "cudaSuccess"),
    "null_pointer": ("crash", "null pointer", CRASHED),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_named_with_its_line(run, case):
    kind, words, last = MISTAKES[case]
    status, out, err = run("mistakes.cu", arguments=[case])
    lines = (PROGRAMS / "mistakes.cu").read_text().splitlines()
    number = next(k for k, line in enumerate(lines, 1) if case in line.partition("//")[2].split())
    assert err.startswith(f"th2aten: {kind} ") and words in err and err.count("th2aten:") == 1
    assert f"mistakes.cu, line {number}:  {lines[number - 1].strip()}" in err
    assert status == (139 if last == CRASHED else 1) and out.strip().endswith(last)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "words", "expected_status"),
    [
        ("right", None, 0),
        ("no_chevrons", "scale(x, 8);  // no_chevrons", 1),
        ("lost_output", "cudaDeviceSynchronize", 0),
        ("half_written", "16 of the 32 bytes", 0),
        ("checked_launch", "no blocks", 0),
        ("timed", "this CPU's", 0),
    ],
)
def test_what_else_it_says_it_says_once(run, case, words, expected_status):
    status, _, err = run("mistakes.cu", arguments=[case])
    assert status == expected_status and (err.count(words) == 1 if words else not err)


MAIN = "\nint main() { k<<<1, 1>>>(); }"
ERRORS = {
    "int f() { return 1; }\n__global__ void k() { f(); }" + MAIN: r"host function(?s:.*)line 2",
    "int n;\n__global__ void k() { n++; }" + MAIN: r"host variable(?s:.*)line 2",
    "__global__ void k() { cudaDeviceSynchronize(); }" + MAIN: "this is device code",
    "#define N  2\n__global__ void k() {  int   x = N ** 2; }" + MAIN: r"no `\*\*`.*\n.*x = N \*\*",
    "__global__ void k() {}\nint main() {\n  k<<<1, 1>>>(5);\n}": r"too many arg(?s:.*)line 3",
    "__global__ void k() { if (1) {\n}" + MAIN: r"never closed(?s:.*)line 1",
    "__global__ void k() {}\nint main() { k<<1, 1>>(); }": "three brackets",
    "_global_ void k() {}" + MAIN: "two `_`",
    "int main() {\n  int n = 1\n  return n;\n}": r"`;` is missing(?s:.*)line 2",
    "__global__ void k() {}": "no `main`",
    "void f();\nint main() { f(); }": "`f` is declared, but",
    '#include "absent.h"\nint main() {}': r"absent\.h(?s:.*)line 1",
    "#include <cublas_v2.h>\nint main() { cublasHandle_t h; }": "cuBLAS needs a GPU",
    '__global__ void k() { asm("bar.sync 0;"); }' + MAIN: "Inline PTX",
    """struct A { __device__ virtual int f() { return 1; } };
    __global__ void make(A** a) { *a = new A; }
    __global__ void use(A** a) { (*a)->f(); }
    int main() { A** a; cudaMalloc(&a, 8); make<<<1, 1>>>(a); use<<<1, 1>>>(a); }
    """: r"virtual call on an object that make made needs a GPU(?s:.*)line 3",
    "int main() { auto f = [] __device__(int) {}; }": "lambda in host code needs a GPU",
    "__global__ void k() { __shared__ float a[16384]; a[0] = 1; }" + MAIN: "49,152",
}


@pytest.mark.slow
@pytest.mark.parametrize("text", ERRORS)
def test_an_error_is_one_message_on_the_users_line(run_text, text):
    status, out, err = run_text(text)
    assert status == 1 and not out and re.search(ERRORS[text], err), err
    assert len(err.splitlines()) <= 5


@pytest.mark.slow
def test_a_file_as_people_save_it(run_text):
    text = f"// caf\xe9\n#include <curand.h>\n{HELLO}".replace("\n", "\r\n")
    for name, data in ("grün 1.cu", text.encode("utf-8-sig")), ("-a.cu", text.encode("latin-1")):
        assert run_text(data, name) == (0, "0 of 1\n1 of 1\n", "")
    status, _, err = run_text(HELLO.replace("threadIdx.x", "n / (n - 1)"), "grün 1.cu")
    assert status == 1 and "grün 1.cu, line 2" in err


def test_bad_input_is_refused_before_any_build(run, run_text):
    with pytest.raises(ValueError, match="UTF-16"):
        run_text(HELLO.encode("utf-16"))
    with pytest.raises(ValueError, match="no such file"):
        run("absent.cu")
    with pytest.raises(ValueError, match=r"must end in \.cu"):
        run("reduce.cuh")
    with pytest.raises(ValueError, match="go after `--`"):
        run("codes.cu", "1000")
    with pytest.raises(ValueError, match="NAME=VALUE"):
        run("codes.cu", defines=["1 2"])


@pytest.mark.slow
def test_a_report_counts_a_large_launch_on_some_of_its_blocks(run_text):
    text = """__global__ void strided(float* x) { x[(blockIdx.x * 256 + threadIdx.x) * 2] = 1; }
    int main() { float* x; cudaMalloc(&x, 1 << 26); strided<<<1 << 15, 256>>>(x); }"""
    status, _, err = run_text(text, report=True)
    assert status == 0 and "32,768 blocks of 256 threads" in err and "from a sample" in err
    assert f"{8 << 15:,} requests, {64 << 15:,} sectors" in err
    assert "Estimate for an H100" in err and "The limit is wasted sectors" in err


def test_the_command_needs_no_torch(tmp_path):
    (tmp_path / "hello.cu").write_text(HELLO)
    (tmp_path / "torch.py").write_text("raise ImportError")
    code = "from th2aten_course.cli import app; app()"
    command = [sys.executable, "-c", code, "cuda", "hello.cu", "--device", "cpu", "--", "-a", "b"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 of 3\n1 of 3\n", "")


@pytest.mark.slow
def test_a_cell_shows_its_output_and_fails_with_its_program(device, capsys):
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext th2aten")
    assert shell.run_cell(f"%%cuda --device {device} -- {{a}}\n{HELLO}").success
    assert capsys.readouterr().out == "0 of 2\n1 of 2\n"
    crashing = "%%cuda --device cpu\nint main() {\n  return *(volatile int*)0;\n}"
    assert not shell.run_cell(crashing).success
    assert "cell.cu, line 3" in capsys.readouterr().err
    assert not shell.run_cell("%%cuda --fast\nint main() {}").success
    assert "--fast: leave out" in capsys.readouterr().err
    InteractiveShell.clear_instance()
