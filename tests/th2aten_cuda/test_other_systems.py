"""The product's own build, for the other laptops in a room.

Windows runs under Wine and Arm under qemu, with a small C++ program in Python's place.
What is built for macOS is only built.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda import signature
from th2aten_cuda.cpu import fast, program, toolchain
from th2aten_cuda.cpu.job import FaultCode
from th2aten_cuda.estimator import native_library
from th2aten_cuda.files import CPU_RUNTIME
from th2aten_cuda.source import labelled

pytestmark = pytest.mark.slow

WINE, QEMU = ("wine",), ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
SYSTEMS = {
    "windows-zig": (("zig", "-target", "x86_64-windows-gnu"), WINE),
    "windows-mingw": (("x86_64-w64-mingw32-g++",), WINE),
    "arm-zig": (("zig", "-target", "aarch64-linux-gnu"), QEMU),
    "arm-gcc": (("aarch64-linux-gnu-g++",), QEMU),
}
CODE = r"""
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cmath>
#include <cstdint>
#include <cstdlib>
namespace cg = cooperative_groups;

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total;

__device__ __noinline__ int deeper(volatile int* above) {
  volatile int room[99];
  room[0] = *above;
  return deeper(room) + room[0];
}

__device__ int never_set(float a, int b, int c, int d, int e, int f, int g, int h, int j) {
  int unset[300];
  return unset[100 * b] + int(a) + b + c + d + e + f + g + h + j;
}

extern "C" __global__ void kernel(int* out, int which) {
  __shared__ int tile[256];
  extern __shared__ float dynamic[];
  int me = threadIdx.x, i = blockIdx.x * blockDim.x + me;
  float x = i * 0.25f;
  double y = i * 3.0;
  if (which == 0) {  // floats and integers stay in their registers while other threads run
    for (int turn = 0; turn < 3; turn++) {
      tile[me] = i + turn, dynamic[me] = x;
      __syncthreads();
      y += tile[255 - me] * weights[me % 4], x += dynamic[me ^ 1];
      __syncthreads();
    }
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    out[i] = y + 4 * x + cg::reduce(warp, me, cg::plus<int>());
    if (atomicAdd(&total, 1) % 512 == 511) printf("%d %.1f %lld", me, 1.5f, 1ll << 40);
    return;
  }
  if (which == 1 && i == 0) {
    for (int k = 0; k < 2; k++) out[99] = never_set(x, 2, 3, 4, 5, 6, 7, 8, 9);
    float one = which, s, c;
    sincospif(one / 6, &s, &c);
    double values[] = {erfinvf(one / 2), exp10f(one), j0f(one), yn(2, 1.0 * one), s, M_PI,
                       normcdf(one), hexp(__float2half(one)), __float2bfloat16(one / 3),
                       __fadd_ru(one, 1e-20f) > one ? 1.0 : 0.0, std::pow(one + 1, 0.5f),
                       rsqrtf(4 * one), sinpif(one / 2), cospi(1.0 * one)};
    for (double value : values) *out++ = rint(1000 * value);
    *out++ = unsigned(-3 * one), *out++ = int(5e9f * one), *out++ = int(sqrtf(-one));
    int far = 39 + which, wider = 60 + far;
    *out++ = 5u << far, *out++ = -5 >> far, *out++ = 5ull << far >> 39, *out++ = ~0ull >> wider;
    *out++ = 5u << (far & 31), *out++ = 1u << -which;
  }
  if (gridDim.x == 3 && me == 0) {  // two runners: the first is kept from taking block 1
    if (blockIdx.x == 0) while (!((volatile int*)out)[1]) {}
    if (blockIdx.x == 1) out[1] = 1;
    if (blockIdx.x == 2) for (;;) {}  // until block 1's fault stops it
  }
  __syncthreads();  // so that what follows happens on one of the small stacks
  if (which == 10) tile[me] = i, out[i] = tile[me ^ 1];
  if (i != 300) return;
  if (which == 2) out[512] = 1;
  if (which == 3) out[i] = tile[me + 212];
  if (which == 4) out[i] = 7 / out[0];
  if (which == 5) assert(out[0]);
  if (which == 6) out[i] = deeper(out);
  if (which == 7) ((void (*)())(uintptr_t)(out[0] + 64))();
  if (which == 8) __builtin_trap();
  if (which == 9) exit(1);
  if (which == -1) for (;;) {}
  if (which == -2) while (!*(volatile int*)out) __syncthreads();
  if (which == -3) for (;;) printf("x");
}"""
# What each case ends in, and a piece of the line that the fault points to.
FAULTS = {
    2: ("OUT_OF_BOUNDS", "out[512]"),
    3: ("OUT_OF_BOUNDS", "me + 212"),
    4: ("DIVISION", "7 /"),
    5: ("ASSERTION", "assert"),
    6: ("STACK", ""),
    7: ("CRASH", ""),
    8: ("CRASH", ""),
    9: ("ASSERTION", "exit"),
    **dict.fromkeys([-1, -2, -3], ("STOPPED", "")),
}


def build(tool, traced=False):
    return program.library(
        program.Build(labelled("code", CODE), "kernel", "kernel", traced=traced), tool
    )


def assert_describes_the_kernel(about):
    variables = {tuple(variable[:2]) for variable in about["variables"]}
    assert {("tile", "shared"), ("weights", "constant"), ("total", "global")} <= variables
    pointer, number = map(signature.decode, about["parameters"])
    assert (pointer.pointer, number.pointer, number.item) == (True, False, np.int32)
    assert any("out[512]" in CODE.splitlines()[line - 1] for _, line in about["sites"])


def cooperating():
    i = np.arange(512)
    me, x, y = i % 256, i * 0.25, i * 3.0
    for turn in range(3):
        x, y = x + x[i ^ 1], y + (i + 255 - 2 * me + turn) * (me % 4 + 1)
    return (y + 4 * x + me.reshape(-1, 32).sum(1).repeat(32)).tolist()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Wine gets a Windows of its own, which is gone afterwards."""
    prefix = tmp_path_factory.mktemp("wine")
    settings = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe="}
    variables = {**os.environ, **settings, "WINEPREFIX": str(prefix)}
    yield variables
    if any(prefix.iterdir()):
        subprocess.run(["wineserver", "--kill"], env=variables)
    shutil.rmtree(prefix, ignore_errors=True)


@pytest.mark.parametrize("traced", [False, True], ids=["checked", "traced"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_threads_take_turns_and_every_fault_is_survived(system, traced, tmp_path, environment):
    command, emulator = SYSTEMS[system]
    tool = toolchain.find(*command)
    if not tool or not shutil.which(emulator[0]) or not all(map(os.path.exists, emulator[2:])):
        pytest.skip(f"needs {command[0]} and {' '.join(emulator)}; see .ci/run")
    main, source = tmp_path / "main.exe", Path(__file__).with_name("stand_in_for_python.cpp")
    done = tool.run(*toolchain.FLAGS, "-I", CPU_RUNTIME, *tool.linking[1:], source, "-o", main)
    assert done.returncode == 0, done.stderr

    endings = FAULTS | ({10: ("RACE", "tile[me] = i,")} if traced else {})
    endings |= {} if traced else {f"+{case}": FAULTS[case] for case in (2, 6, 7)}
    library = build(tool, traced)
    copy = shutil.copy(library, tmp_path / f"copy{tool.suffix}")
    cases = [0, 1, *endings, 0]  # the first once more, after all that
    with open(tmp_path / "printed", "w+") as printed:  # Wine's services would hold a pipe open
        arguments = [*emulator, main, library, copy, *map(str, cases)]
        subprocess.run(arguments, env=environment, stdout=printed, timeout=200, check=True)
        printed.seek(0)
        about, first, maths, *faults, last = map(json.loads, printed)
    assert_describes_the_kernel(about)
    assert not about["may_be_copied"]
    assert first == last == [0, -1, "255 1.5 1099511627776", *cooperating()]
    assert maths[3:14] == [477, 10000, 765, -1651, 500, 3142, 841, 2719, 334, 1000, 1414]
    assert maths[3 + 99] == 0x7B7B7B7B + 44 or not traced
    assert maths[14:17] == [500, 1000, -1000]
    assert maths[17:20] == [0, 2**31 - 1, 0]
    assert maths[20:26] == [0, -1, 10, 0, 5 << 8, 0]
    for (kind, site, *_), (expected, piece) in zip(faults, endings.values(), strict=True):
        line = CODE.splitlines()[about["sites"][site][1] - 1] if site >= 0 else ""
        assert (FaultCode(kind).name, piece in line) == (expected, True), (piece, line)


@pytest.mark.parametrize("traced", [False, True], ids=["checked", "traced"])
@pytest.mark.parametrize("target", ["x86_64-macos", "aarch64-macos"])
def test_it_builds_for_macos(target, traced):
    library = build(toolchain.find("zig", "-target", target), traced).read_bytes()
    assert_describes_the_kernel(json.loads(re.findall(rb'\{"sites".*?\}', library)[0]))


@pytest.mark.parametrize("target", ["x86_64-macos", "aarch64-macos", "x86_64-windows-gnu"])
def test_the_ops_build(target, tmp_path):
    with ta.simulate() as sim:
        ta.geometric_(torch.empty(8), 0.5)
    launch, tool = sim.launches[-1].trace.launch, toolchain.find("zig", "-target", target)
    code = fast.HEAD + launch.source + fast.ENTRY % launch.name
    done = tool.compile(code, *fast.FLAGS, *tool.linking, "-o", tmp_path / f"op{tool.suffix}")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("target", ["aarch64-macos", "x86_64-windows-gnu"])
def test_the_estimator_builds(target):
    assert (
        b"visit_l2" in native_library.build(toolchain.find("zig", "-target", target)).read_bytes()
    )
